// What the shaders for PSF fits share. The types are those of src/backend/fit.rs and src/backend/gpu/fit.rs.

struct Parameters {
    layer_count: u32,
    layer_len: u32,
    row_count: u32,
    slots: u32,
    limit_rise: f32,
    sensitivity_rise: f32,
    // The rest is for null skies.
    seed: vec2u,
    first_sky: vec2u,
    has_off_pixels: u32,
    has_ring: u32,
}

struct Group {
    row: u32,
    column: u32,
    len: u32,
    first_run: u32,
    end_run: u32,
    first_share: u32,
    pixels: u32,
}

struct KernelRun {
    row: i32,
    column: i32,
    len: u32,
}

struct Fit {
    // The results, which until the end are in the scaled weights.
    z: f32,
    amplitude: f32,
    error: f32,
    limit: f32,
    limit_rest: f32,
    sensitivity: f32,
    source_counts: f32,
    converged: f32,
    // The ring's terms.
    shift: f32,
    shift_rest: f32,
    ring_counts: f32,
    per_count: f32,
    per_background: f32,
    ring_scale: f32,
    // What one dispatch leaves for the next.
    stage: u32,
    steps: u32,
    scale: f32,
    first_slope: f32,
    slope: f32,
    low: f32,
    high: f32,
    least: f32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
