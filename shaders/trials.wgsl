// What the three shaders for null skies share. A thread works on a quad of four skies, and its neighbours
// on other quads at the same pixel. The types are those of src/backend/trials.

struct Parameters {
    seed: vec2u,
    // The first quad's number, and the first sampler's.
    first_quad: vec2u,
    first_sampler: vec2u,
    // A batch has 2^quad_bits quads.
    quad_bits: u32,
    // The pixels, rows or half segments that this dispatch works on.
    first_item: u32,
    end_item: u32,
    slot_count: u32,
    row_count: u32,
    // The scan gives each row to 2^row_part_bits threads.
    row_part_bits: u32,
    digit_count: u32,
    exponent: i32,
    bits: i32,
    is_packed: u32,
    set_len: u32,
    hypothesis_count: u32,
    first_centre: u32,
    centres: u32,
}

struct Batch {
    // The batches that have been drawn. Counting them here lets one submission hold many.
    count: u32,
    // For each quad, a copy of its maxima from before this dispatch. It can be read without atomics.
    maxima: array<vec4i>,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
// By plane, then slot, then quad.
@group(0) @binding(1) var<storage, read_write> prefixes: array<vec2i>;
@group(0) @binding(2) var<storage, read_write> batch: Batch;

// A thread's item and its quad.
fn task(id: vec3u) -> vec2u {
    let thread = id.y * DISPATCH_WIDTH + id.x;
    return vec2(parameters.first_item + (thread >> parameters.quad_bits), thread & ((1u << parameters.quad_bits) - 1));
}

fn place(plane: u32, slot: u32, quad: u32) -> u32 {
    return ((plane * parameters.slot_count + slot) << parameters.quad_bits) + quad;
}
