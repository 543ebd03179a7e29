// Binomial counts by inversion: a draw is the highest count whose Z_Bi is at most a normal variate.

// How many words lie further out on the same side.
fn words_beyond(word: vec4i) -> vec4i {
    return word ^ (word >> vec4(31)) ^ vec4(0x7fffffff);
}

fn is_extreme(word: vec4i) -> vec4<bool> {
    return words_beyond(word) < vec4(EXTREME_WORDS);
}

// A word counts from the lowest i32. An extreme one's result means nothing.
fn normal(word: i32) -> f32 {
    let tail = (f32(words_beyond(vec4(word)).x) + 0.5) * PER_WORD;
    let x = (f32(word) + 0.5) * (2.0 * PER_WORD);
    return x * central_quantile(-ln(tail * (4.0 - 4.0 * tail)) - CENTRAL_MIDDLE);
}

// The next word resolves the tail to 2^-63.
fn extreme_normal(word: vec4i, next: vec4i) -> vec4f {
    let fine = (vec4f(next & vec4(0x7fffffff)) + 0.5) * (2.0 * PER_WORD);
    let tail = (vec4f(words_beyond(word)) + fine) * PER_WORD;
    return vec4(
        quantile(Tail(ln(tail.x), word.x >= 0)),
        quantile(Tail(ln(tail.y), word.y >= 0)),
        quantile(Tail(ln(tail.z), word.z >= 0)),
        quantile(Tail(ln(tail.w), word.w >= 0)),
    );
}

// The lowest and the highest deviation that a variate can give, from the Cornish-Fisher series and twice
// Giles's (2016) bound on what it leaves out.
fn bracket(baseline: Baseline, normal: vec4f) -> mat2x4f {
    let q = 1.0 / (baseline.alpha + 1.0);
    let p = baseline.alpha * q;
    let variance = (baseline.n_on + baseline.n_off) * p * q;
    let sigma = sqrt(variance);
    let square = normal * normal;
    let skew = (q - p) * (1.0 / 6.0);
    let third = 1.0 / (72.0 * sigma);
    let odd = sigma + (14.0 * p * q - 2.0) * third - square * ((1.0 + 2.0 * p * q) * third);
    let deviation = normal * odd + (square * skew + (0.5 - skew - baseline.excess * q));
    let doubt = (square * (square + 2.0) + 4.0) / (80.0 * variance);
    return mat2x4(floor(deviation - doubt), floor(deviation + doubt));
}

fn bisect(baseline: Baseline, normal: vec4f, bounds: mat2x4f) -> vec4f {
    var low = clamp(bounds[0], vec4(-baseline.n_on), vec4(baseline.n_off));
    var high = clamp(bounds[1], vec4(-baseline.n_on), vec4(baseline.n_off));
    let q = 1.0 / (baseline.alpha + 1.0);
    // One sky at a time, since few are in doubt. The limit is ample, and holds however a GPU rounds.
    for (var turn = 0; turn < 128 && any(low < high); turn++) {
        let sky = first_of(low < high);
        let middle = floor((pick(low, sky) + pick(high, sky) + 1.0) * 0.5);
        let residual = baseline.excess * q + middle;
        let split = Split(baseline.n_on + middle, baseline.n_off - middle, baseline.alpha * q, q, residual);
        if z_bi(split, z_pl(split)) <= pick(normal, sky) {
            low = select(low, vec4(middle), sky);
        } else {
            high = select(high, vec4(middle - 1.0), sky);
        }
    }
    return low;
}
