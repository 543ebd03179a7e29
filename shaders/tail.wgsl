// Z_Bi where a count is small, whole or not: the logarithm of one tail of the beta distribution,
// then its normal quantile.

// A step on the way to p_Bi, or else to 1 - p_Bi.
struct Tail {
    value: f32,
    is_p_bi: bool,
}

fn z_from_tail(counts: Split) -> f32 {
    let split = beta_split(counts);
    return quantile(ln_tail(split, ln_likelihood_ratio(split), oriented_fraction(split)));
}

// The arguments of p_Bi = I_p(n_on, n_off + 1).
fn beta_split(counts: Split) -> Split {
    return Split(counts.a, counts.b + 1.0, counts.p, counts.q, counts.residual - counts.p);
}

// The fraction converges fast for the tail that leads away from the peak.
fn oriented_fraction(split: Split) -> Tail {
    let is_p_bi = split.residual + 0.5 * (split.q - split.p) >= 0.0;
    var oriented = split;
    if !is_p_bi {
        oriented = Split(split.b, split.a, split.q, split.p, -split.residual);
    }
    return Tail(continued_fraction(oriented), is_p_bi);
}

fn ln_tail(split: Split, ln_likelihood_ratio: f32, fraction: Tail) -> Tail {
    let a = split.a;
    let b = split.b;
    let stirling_rise = stirling_error(a + b) - stirling_error(b);
    let ln_fraction = ln_ratio(sqrt(a * b / (a + b)), fraction.value);
    let ln_tail_but_a = ln_fraction + (stirling_rise - LN_ROOT_TWO_PI) - ln_likelihood_ratio;
    if a >= POWER_SERIES_N_ON_BELOW {
        return Tail(ln_tail_but_a - stirling_error(a), fraction.is_p_bi);
    }

    // The fitted Stirling error starts at 1, so step down from a + 1.
    let error_above = stirling_error(a + 1.0);
    let slow = (a + b) * split.p < POWER_SERIES_MEAN_BELOW && split.p < POWER_SERIES_P_BELOW;
    if !slow {
        let error = (a + 0.5) * ln_ratio(a + 1.0, a) + (error_above - 1.0);
        return Tail(ln_tail_but_a - error, fraction.is_p_bi);
    }

    let stirling_rises = stirling_rise - (error_above - stirling_error(1.0));
    let ln_p_bi = power_series(split) + stirling_rises;
    if ln_p_bi > COMPLEMENT_ABOVE {
        return Tail(ln(-ln_p_bi * exp_slope(ln_p_bi)), false);
    }
    return Tail(ln_p_bi, true);
}

// p^a q^b / (B(a, b) I_p(a, b)) in DiDonato and Morris's form, which takes the residual as given.
fn continued_fraction(split: Split) -> f32 {
    let a = split.a;
    let b = split.b;
    var rest = 0.0;
    var ratio = (a + f32(FRACTION_DEPTH)) / (a + f32(2 * FRACTION_DEPTH + 1));
    for (var level = FRACTION_DEPTH; level >= 1; level--) {
        let j = f32(level);
        let inverse = 1.0 / (a + (2.0 * j - 1.0));
        let step = (b - j) * split.p * (inverse * j);
        let denominator = step + j + ratio * (split.residual + 1.0 + j * (split.q + 1.0));
        ratio = (a + (j - 1.0)) * inverse;
        rest = ratio * ((a + b + (j - 1.0)) * split.p) * step / (denominator + rest);
    }
    return ratio * (split.residual + 1.0) + rest;
}

// ln I_p(a, b) but for its Stirling errors. Every term shrinks with a, so 1 - I_p survives.
fn power_series(split: Split) -> f32 {
    let a = split.a;
    let b = split.b;
    var term = 1.0;
    var sum = 0.0;
    for (var index = 1u; index <= POWER_SERIES_TERMS; index++) {
        let j = f32(index);
        term *= (j - b) * split.p * (1.0 / j);
        sum += term / (a + j);
    }
    return a * ln((a + b) * split.p) + (b - 0.5) * ln_1p(a / b) - (a + 0.5) * ln_1p(a) + ln_1p(a * sum);
}

// ln Gamma(x) less Stirling's formula, for x >= 1.
fn stirling_error(x: f32) -> f32 {
    let inverse = 1.0 / x;
    return stirling_rest(inverse) * inverse;
}

// Z from the logarithm of its tail.
fn quantile(ln_tail: Tail) -> f32 {
    let r = sqrt(-2.0 * ln_tail.value);
    let z = r + quantile_rest(inverseSqrt(r) - QUANTILE_CENTRE);
    return select(-z, z, ln_tail.is_p_bi);
}
