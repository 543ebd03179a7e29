// Makes the inputs of significance.wgsl from the sums of a rule's terms, which are those of
// src/backend/sums/rule.rs.

// Digit d of a term is in plane `first_plane + d`, and counts 2^(exponent + d bits).
struct Digits {
    @align(16) first_plane: u32,
    count: u32,
    exponent: i32,
    bits: i32,
}

struct Parameters {
    digits: array<Digits, MAX_TERMS>,
    // The length of each plane of `sums`, and of `inputs`.
    len: u32,
    pixels: u32,
    // An f64, for ONE_ALPHA.
    alpha: vec2u,
    rule: u32,
}

@group(0) @binding(0) var<uniform> parameters: Parameters;
@group(0) @binding(1) var<storage, read> sums: array<i32>;
// Planes of n_on, n_off, excess and alpha. The host blanks the pixels that have no data.
@group(0) @binding(2) var<storage, read_write> inputs: array<f32>;

fn work(id: vec3u) {
    if id.x >= parameters.len {
        return;
    }
    let pixel = combine(id.x);
    for (var plane = 0u; plane < 4; plane++) {
        inputs[plane * parameters.pixels + id.x] = pixel[plane];
    }
}

fn term(number: u32, pixel: u32) -> Wide {
    let digits = parameters.digits[number];
    var sum = Wide();
    for (var digit = digits.count; digit > 0; digit--) {
        let value = sums[(digits.first_plane + digit - 1) * parameters.len + pixel];
        sum = add(sum, from_integer(value, digits.exponent + i32(digit - 1) * digits.bits));
    }
    return sum;
}

fn combine(pixel: u32) -> vec4f {
    let on = positive_part(term(1, pixel));
    let one = from_integer(1, 0);
    switch parameters.rule {
        case ONE_ALPHA: {
            return from_counts(on, term(2, pixel), from_f64(parameters.alpha), one);
        }
        case VARYING_ALPHA: {
            let background = term(2, pixel);
            let weight = term(3, pixel);
            let weighted_alpha = term(4, pixel);
            // With no weight there are no counts, and alpha changes no significance.
            let n_off = ratio(multiply(background, weight), weighted_alpha);
            return prepared(narrow(on), n_off, narrow(subtract(on, background)), ratio(weighted_alpha, weight));
        }
        case RING_SUMS_WITH_ALPHA: {
            let background = term(2, pixel);
            let alphas = term(3, pixel);
            let off = term(4, pixel);
            if narrow(off) >= NOISE_BELOW && is_positive(background) {
                return from_counts(on, off, background, off);
            }
            return from_counts(on, off, alphas, one);
        }
        default: {
            let acceptance_on = term(2, pixel);
            let acceptance_off = term(4, pixel);
            return from_counts(on, term(3, pixel), acceptance_on, acceptance_off);
        }
    }
}

// alpha is `top / bottom`.
fn from_counts(on: Wide, off: Wide, top: Wide, bottom: Wide) -> vec4f {
    let excess = ratio(subtract(multiply(on, bottom), multiply(top, off)), bottom);
    return prepared(narrow(on), narrow(off), excess, ratio(top, bottom));
}

// The twin of `prepare` in src/backend/lanes.rs.
fn prepared(on: f32, off: f32, excess: f32, alpha: f32) -> vec4f {
    let n_on = select(on, 0.0, on < NOISE_BELOW);
    let n_off = select(off, 0.0, off < NOISE_BELOW);
    let safe_alpha = select(alpha, 1.0, alpha == 0.0);
    return vec4(n_on, n_off, select(excess, n_on - safe_alpha * n_off, n_on == 0.0 || n_off == 0.0), safe_alpha);
}
