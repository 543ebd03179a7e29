// Logarithms of ratios that keep their relative accuracy as the ratio nears 1. WGSL's own `log`
// promises only an absolute error there.

// top / bottom = 2^octaves (1 + s) / (1 - s) with |s| <= 0.2.
struct Reduced {
    // octaves ln 2.
    ln_scale: f32,
    // bottom 2^octaves.
    scaled: f32,
    // top - scaled.
    gap: f32,
    s: f32,
}

fn reduce(top: f32, bottom: f32, difference: f32) -> Reduced {
    // A float's bits are nearly its logarithm, in units of 2^-23 octaves.
    let shift = (bitcast<i32>(top) - bitcast<i32>(bottom) + (1 << 22)) & (-1 << 23);
    let scaled = bitcast<f32>(bitcast<i32>(bottom) + shift);
    let gap = select(top - scaled, difference, shift == 0);
    return Reduced(f32(shift) * (LN_2 / 8388608.0), scaled, gap, gap / (top + scaled));
}

// ln(top / bottom), given top - bottom to full precision.
fn ln_ratio_from(top: f32, bottom: f32, difference: f32) -> f32 {
    let reduced = reduce(top, bottom, difference);
    let s = reduced.s;
    return reduced.ln_scale + s * (2.0 + s * s * atanh_rest(s * s));
}

fn ln_ratio(top: f32, bottom: f32) -> f32 {
    return ln_ratio_from(top, bottom, top - bottom);
}

// ln(1 + x).
fn ln_1p(x: f32) -> f32 {
    return ln_ratio_from(x + 1.0, 1.0, x);
}

fn ln(x: f32) -> f32 {
    return ln_ratio(x, 1.0);
}

// count ln(count / mean) - residual, where residual is count - mean to full precision.
fn deviance(count_or_zero: f32, mean: f32, residual: f32) -> f32 {
    let count = max(count_or_zero, NEARLY_ZERO);
    let reduced = reduce(count, mean, residual);
    let s = reduced.s;
    // The logarithm's first term, 2 count s, is gap + gap s. Its gap cancels the residual on paper.
    // The select stops a compiler that reassociates from adding the small term to the mean.
    let whole_octaves = select(count * reduced.ln_scale + (mean - reduced.scaled), 0.0, reduced.ln_scale == 0.0);
    return whole_octaves + s * (reduced.gap + count * (s * s) * atanh_rest(s * s));
}
