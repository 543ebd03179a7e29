// The counts of null skies. A table or a series nearly always tells which count to draw, and Z_Bi settles the rest.

struct Sampler {
    baseline: Baseline,
    table_start: u32,
    table_len: u32,
    lowest: i32,
    slot: u32,
}

@group(0) @binding(3) var<storage, read> samplers: array<Sampler>;
// Each table starts a new vector, and its last is filled up with thresholds that no word exceeds.
@group(0) @binding(4) var<storage, read> thresholds: array<vec4i>;
@group(0) @binding(5) var<storage, read> digits: array<i32>;

// Leaves each term of a pixel in its slot, for scan.wgsl to add up.
fn work(id: vec3u) {
    let pixel = task(id).x;
    let quad = task(id).y;
    if pixel >= parameters.end_item {
        return;
    }
    let sampler = samplers[pixel];
    var deviations = vec4i();
    if sampler.baseline.alpha > 0.0 {
        let quad_number = advanced(parameters.first_quad, (batch.count << parameters.quad_bits) + quad);
        deviations = draw(sampler, advanced(parameters.first_sampler, pixel), quad_number);
    }
    for (var term = 0u; term <= parameters.digit_count; term++) {
        var words = deviations;
        if term > 0 {
            words *= digits[pixel * parameters.digit_count + term - 1];
        }
        if parameters.is_packed != 0 {
            prefixes[place(term, sampler.slot, quad)] = words.xy + (words.zw << vec2(16));
        } else {
            prefixes[place(2 * term, sampler.slot, quad)] = words.xy;
            prefixes[place(2 * term + 1, sampler.slot, quad)] = words.zw;
        }
    }
}

// Each sky's count, less the baseline one.
fn draw(sampler: Sampler, number: vec2u, quad: vec2u) -> vec4i {
    let leading = words(parameters.seed, quad, number, 0);
    var deviations = vec4(sampler.lowest);
    let has_extremes = any(is_extreme(leading));
    if sampler.table_len != NO_TABLE {
        for (var index = sampler.table_start / 4; 4 * index < sampler.table_start + sampler.table_len; index++) {
            let four = thresholds[index];
            deviations += vec4i(leading > four.xxxx) + vec4i(leading > four.yyyy);
            deviations += vec4i(leading > four.zzzz) + vec4i(leading > four.wwww);
        }
        if !has_extremes {
            return deviations;
        }
    }
    var normals = vec4(normal(leading.x), normal(leading.y), normal(leading.z), normal(leading.w));
    if has_extremes {
        normals = select(normals, extreme_normal(leading, words(parameters.seed, quad, number, 1)), is_extreme(leading));
    }
    return invert(sampler, leading, normals, deviations);
}

// For all words if the sampler has no table, or else for the extreme ones.
fn invert(sampler: Sampler, leading: vec4i, normals: vec4f, looked_up: vec4i) -> vec4i {
    let doubt = select(vec4f(), vec4(BEYOND_TABLE), is_extreme(leading));
    var bounds = mat2x4(vec4f(looked_up) - doubt, vec4f(looked_up) + doubt);
    if sampler.table_len == NO_TABLE {
        bounds = bracket(sampler.baseline, normals);
    }
    return vec4i(bisect(sampler.baseline, normals, bounds));
}
