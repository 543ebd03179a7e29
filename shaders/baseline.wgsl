// Null skies are kept as deviations from one baseline sky, four at a time.

struct Baseline {
    n_on: f32,
    n_off: f32,
    excess: f32,
    alpha: f32,
}

// These two take the place of an index, which would move a vector from registers to memory.
fn first_of(flags: vec4<bool>) -> vec4<bool> {
    return flags & !vec4(false, flags.x, any(flags.xy), any(flags.xyz));
}

fn pick(values: vec4f, only: vec4<bool>) -> f32 {
    return select(select(values.w, values.z, only.z), select(values.y, values.x, only.x), any(only.xy));
}
