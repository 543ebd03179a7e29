// Picks each pixel's regime. The host puts the constants and polynomials of
// src/backend/constants.rs and the other shaders in front of this file.

struct Parameters {
    // The length of each plane of `inputs`.
    pixels: u32,
    // 0 when alpha is the fourth plane of `inputs`.
    alpha: f32,
    // The shape of `table`; 0 when there is none.
    n_on_limit: f32,
    n_off_limit: f32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
// Planes of n_on (negative for no data), n_off, excess and perhaps alpha.
@group(0) @binding(1) var<storage, read> inputs: array<f32>;
// This shader's own results for small whole counts at the scalar alpha.
@group(0) @binding(2) var<storage, read> table: array<vec2u>;
// Z_PL and Z_Bi as bits, since WGSL may assume that no float is NaN or infinite.
@group(0) @binding(3) var<storage, read_write> results: array<vec2u>;

const NAN_BITS = 0x7fc00000u;
const MINUS_INFINITY_BITS = 0xff800000u;

fn work(id: vec3u) {
    let pixels = parameters.pixels;
    if id.x >= pixels {
        return;
    }
    var alpha = parameters.alpha;
    if alpha == 0.0 {
        alpha = inputs[3 * pixels + id.x];
    }
    results[id.x] = significance(inputs[id.x], inputs[pixels + id.x], inputs[2 * pixels + id.x], alpha);
}

fn significance(n_on: f32, n_off: f32, excess: f32, alpha: f32) -> vec2u {
    if n_on < 0.0 {
        return vec2(NAN_BITS);
    }
    if whole_below(n_on, parameters.n_on_limit) && whole_below(n_off, parameters.n_off_limit) {
        return table[u32(n_on * parameters.n_off_limit + n_off)];
    }
    let split = new_split(n_on, n_off, alpha, excess);
    let z = z_pl(split);
    if n_on == 0.0 {
        return vec2(bitcast<u32>(z), MINUS_INFINITY_BITS);
    }
    return bitcast<vec2u>(vec2(z, z_bi(split, z)));
}

fn whole_below(count: f32, limit: f32) -> bool {
    return count < limit && count == floor(count);
}
