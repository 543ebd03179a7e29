// Threefry-4x32-20 (Salmon, Moraes, Dror and Shaw, 2011). It needs no wide multiplication, which WGSL lacks.

// The leading bits of each sky's uniform number for a sampler; or with a `depth` of 1, the next bits.
fn words(seed: vec2u, quad: vec2u, sampler: vec2u, depth: u32) -> vec4i {
    let key = vec4(seed, depth, 0);
    let parity = KEY_PARITY ^ seed.x ^ seed.y ^ depth;
    var x = vec4(quad, sampler) + key;
    x = inject(first_rounds(x), vec4(key.yzw, parity), 1);
    x = inject(second_rounds(x), vec4(key.zw, parity, key.x), 2);
    x = inject(first_rounds(x), vec4(key.w, parity, key.xy), 3);
    x = inject(second_rounds(x), vec4(parity, key.xyz), 4);
    x = inject(first_rounds(x), key, 5);
    return bitcast<vec4i>(x);
}

fn first_rounds(x: vec4u) -> vec4u {
    return mix_round(mix_round(mix_round(mix_round(x, 10, 26), 11, 21), 13, 27), 23, 5);
}

fn second_rounds(x: vec4u) -> vec4u {
    return mix_round(mix_round(mix_round(mix_round(x, 6, 20), 17, 11), 25, 10), 18, 20);
}

fn mix_round(x: vec4u, first: u32, second: u32) -> vec4u {
    let sums = x.xz + x.yw;
    let mixed = ((x.yw << vec2(first, second)) | (x.yw >> (32 - vec2(first, second)))) ^ sums;
    return vec4(sums.x, mixed.y, sums.y, mixed.x);
}

fn inject(x: vec4u, key: vec4u, turn: u32) -> vec4u {
    return x + key + vec4(0, 0, 0, turn);
}

// A 64-bit number, low word first, plus a small one.
fn advanced(number: vec2u, step: u32) -> vec2u {
    return vec2(number.x + step, number.y + u32(number.x + step < step));
}
