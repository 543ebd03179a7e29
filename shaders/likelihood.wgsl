// Li & Ma's significance, which is also the first term of Z_Bi.

// Two counts, and the shares p and q of their sum that the null hypothesis gives them.
struct Split {
    a: f32,
    b: f32,
    p: f32,
    q: f32,
    // a - (a + b) p to full precision.
    residual: f32,
}

// A model gets ample off counts for its background, which takes both significances to their limits.
fn new_split(n_on: f32, n_off: f32, alpha: f32, excess: f32) -> Split {
    if alpha < MODEL_ALPHA_BELOW {
        let background = alpha * n_off;
        let ample = max(max(n_on, background), 1.0) * AMPLE_OFF_COUNTS;
        return Split(n_on, ample, background / ample, 1.0, excess);
    }
    let q = 1.0 / (alpha + 1.0);
    return Split(n_on, n_off, alpha * q, q, excess * q);
}

// Equation 17's bracket as two terms that are never negative, so that nothing cancels.
fn ln_likelihood_ratio(split: Split) -> f32 {
    let n = split.a + split.b;
    return deviance(split.a, n * split.p, split.residual) + deviance(split.b, n * split.q, -split.residual);
}

fn signed_root(ln_ratio: f32, residual: f32) -> f32 {
    let root = sqrt(ln_ratio + ln_ratio);
    return select(select(root, -root, residual < 0.0), 0.0, residual == 0.0);
}
