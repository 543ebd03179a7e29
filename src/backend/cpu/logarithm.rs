//! Logarithms of ratios that keep their relative accuracy as the ratio nears 1.

use crate::backend::constants::{LN_2, NEARLY_ZERO, atanh_rest};
use crate::backend::lanes::Lanes;
use fearless_simd::{i32x16, prelude::*};

/// `top / bottom = 2^octaves (1 + s) / (1 - s)` with |s| <= 0.2.
struct Reduced<S: Simd> {
    /// `octaves ln 2`.
    ln_scale: Lanes<S>,
    /// `bottom 2^octaves`.
    scaled: Lanes<S>,
    /// `top - scaled`.
    gap: Lanes<S>,
    s: Lanes<S>,
}

#[inline(always)]
fn reduce<S: Simd>(top: Lanes<S>, bottom: Lanes<S>, difference: Lanes<S>) -> Reduced<S> {
    // A float's bits are nearly its logarithm, in units of 2^-23 octaves.
    let (top_bits, bottom_bits): (i32x16<S>, i32x16<S>) = (top.bitcast(), bottom.bitcast());
    let shift = (top_bits - bottom_bits + (1 << 22)) & (-1 << 23);
    let scaled: Lanes<S> = (bottom_bits + shift).bitcast();
    let gap = shift.simd_eq(0).select(difference, top - scaled);
    let ln_scale = shift.to_float::<Lanes<S>>() * (LN_2 / 8_388_608.0);
    Reduced { ln_scale, scaled, gap, s: gap / (top + scaled) }
}

/// `ln(top / bottom)`, given `top - bottom` to full precision.
#[inline(always)]
fn ln_ratio_from<S: Simd>(top: Lanes<S>, bottom: Lanes<S>, difference: Lanes<S>) -> Lanes<S> {
    let Reduced { ln_scale, s, .. } = reduce(top, bottom, difference);
    s.mul_add(atanh_rest(s * s).mul_add(s * s, 2.0), ln_scale)
}

#[inline(always)]
pub(super) fn ln_ratio<S: Simd>(top: Lanes<S>, bottom: Lanes<S>) -> Lanes<S> {
    ln_ratio_from(top, bottom, top - bottom)
}

/// `ln(1 + x)`.
#[inline(always)]
pub(super) fn ln_1p<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    ln_ratio_from(x + 1.0, Lanes::splat(x.simd, 1.0), x)
}

#[inline(always)]
pub(super) fn ln<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    ln_ratio(x, Lanes::splat(x.simd, 1.0))
}

/// `count ln(count / mean) - residual`, where `residual` is `count - mean` to full precision.
#[inline(always)]
pub(super) fn deviance<S: Simd>(count: Lanes<S>, mean: Lanes<S>, residual: Lanes<S>) -> Lanes<S> {
    let count = count.max(NEARLY_ZERO);
    let Reduced { ln_scale, scaled, gap, s } = reduce(count, mean, residual);
    // The logarithm's first term, 2 count s, is gap + gap s. The gap cancels the residual algebraically.
    let whole_octaves = count.mul_add(ln_scale, mean - scaled);
    s.mul_add(deviance_slope(count, gap, s), whole_octaves)
}

/// A residual below this share of the mean needs no range reduction, which starts at a ratio of 4/3.
pub(super) const UNREDUCED_BELOW: f32 = 0.24;

/// The same bits as [`deviance`] at half the cost, for residuals below [`UNREDUCED_BELOW`] of the mean.
#[inline(always)]
pub(super) fn unreduced_deviance<S: Simd>(count: Lanes<S>, mean: Lanes<S>, residual: Lanes<S>) -> Lanes<S> {
    let s = residual / (count + mean);
    s * deviance_slope(count, residual, s)
}

#[inline(always)]
fn deviance_slope<S: Simd>(count: Lanes<S>, gap: Lanes<S>, s: Lanes<S>) -> Lanes<S> {
    (count * (s * s)).mul_add(atanh_rest(s * s), gap)
}
