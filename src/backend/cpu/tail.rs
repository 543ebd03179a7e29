//! Z_Bi where a count is small, whole or not: the logarithm of one tail of the beta distribution,
//! then its normal quantile.

use super::likelihood::Split;
use super::logarithm::{ln, ln_1p, ln_ratio};
use crate::backend::constants::*;
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;

/// An intermediate value for one tail: p_Bi where `is_p_bi`, and 1 - p_Bi elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Tail<S: Simd> {
    pub value: Lanes<S>,
    pub is_p_bi: Mask<S>,
}

/// The arguments of `p_Bi = I_p(n_on, n_off + 1)`.
#[inline(always)]
pub(super) fn beta_split<S: Simd>(counts: Split<S>) -> Split<S> {
    Split { b: counts.b + 1.0, residual: counts.residual - counts.p, ..counts }
}

/// The continued fraction for the tail that leads away from the peak, where it converges fast.
#[inline(always)]
pub(super) fn oriented_fraction<S: Simd>(split: Split<S>) -> Tail<S> {
    let Split { a, b, p, q, residual } = split;
    let is_p_bi = (q - p).mul_add(0.5, residual).simd_ge(0.0);
    let oriented = Split {
        a: is_p_bi.select(a, b),
        b: is_p_bi.select(b, a),
        p: is_p_bi.select(p, q),
        q: is_p_bi.select(q, p),
        residual: is_p_bi.select(residual, -residual),
    };
    Tail { value: continued_fraction(oriented), is_p_bi }
}

#[inline(always)]
pub(super) fn ln_tail<S: Simd>(split: Split<S>, ln_likelihood_ratio: Lanes<S>, fraction: Tail<S>) -> Tail<S> {
    let mut is_p_bi = fraction.is_p_bi;
    let Split { a, b, p, .. } = split;
    let stirling_rise = stirling_error(a + b) - stirling_error(b);
    let ln_fraction = ln_ratio((a * b / (a + b)).sqrt(), fraction.value);
    let ln_tail_but_a = ln_fraction + (stirling_rise - LN_ROOT_TWO_PI) - ln_likelihood_ratio;
    let mut ln_tail = ln_tail_but_a - stirling_error(a);

    let below_one = a.simd_lt(POWER_SERIES_N_ON_BELOW);
    if below_one.any_true() {
        // The fitted Stirling error starts at 1, so step down from a + 1.
        let error_above = stirling_error(a + 1.0);
        let error = (a + 0.5).mul_add(ln_ratio(a + 1.0, a), error_above - 1.0);
        ln_tail = below_one.select(ln_tail_but_a - error, ln_tail);

        let slow =
            below_one & ((a + b) * p).simd_lt(POWER_SERIES_MEAN_BELOW) & p.simd_lt(POWER_SERIES_P_BELOW);
        let stirling_rises = stirling_rise - (error_above - stirling_error(Lanes::splat(a.simd, 1.0)));
        let ln_p_bi = power_series(split) + stirling_rises;
        let complement = ln_p_bi.simd_gt(COMPLEMENT_ABOVE);
        ln_tail = slow.select(complement.select(ln(-ln_p_bi * exp_slope(ln_p_bi)), ln_p_bi), ln_tail);
        is_p_bi = slow.select(!complement, is_p_bi);
    }
    Tail { value: ln_tail, is_p_bi }
}

/// `p^a q^b / (B(a, b) I_p(a, b))` in DiDonato and Morris's form, which takes the residual as given.
#[inline(always)]
fn continued_fraction<S: Simd>(split: Split<S>) -> Lanes<S> {
    let Split { a, b, p, q, residual } = split;
    let mut rest = Lanes::splat(a.simd, 0.0);
    let mut ratio = (a + FRACTION_DEPTH as f32) / (a + (2 * FRACTION_DEPTH + 1) as f32);
    for level in (1..=FRACTION_DEPTH).rev() {
        let j = level as f32;
        let inverse = 1.0 / (a + (2.0 * j - 1.0));
        let step = (b - j) * p * (inverse * j);
        let denominator = ratio.mul_add((q + 1.0).mul_add(j, residual + 1.0), step + j);
        ratio = (a + (j - 1.0)) * inverse;
        rest = ratio * ((a + b + (j - 1.0)) * p) * step / (denominator + rest);
    }
    ratio.mul_add(residual + 1.0, rest)
}

/// `ln I_p(a, b)` without its Stirling errors. Every term shrinks with `a`, so `1 - I_p` stays accurate.
#[inline(always)]
fn power_series<S: Simd>(split: Split<S>) -> Lanes<S> {
    let Split { a, b, p, .. } = split;
    let mut term = Lanes::splat(a.simd, 1.0);
    let mut sum = Lanes::splat(a.simd, 0.0);
    for index in 1..=POWER_SERIES_TERMS {
        let j = index as f32;
        term *= (j - b) * p * (1.0 / j);
        sum += term / (a + j);
    }
    a * ln((a + b) * p) + (b - 0.5) * ln_1p(a / b) - (a + 0.5) * ln_1p(a) + ln_1p(a * sum)
}

/// `ln Gamma(x)` less Stirling's formula, for x >= 1.
#[inline(always)]
fn stirling_error<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let inverse = 1.0 / x;
    stirling_rest(inverse) * inverse
}

/// Z from the logarithm of its tail.
#[inline(always)]
pub(super) fn quantile<S: Simd>(ln_tail: Tail<S>) -> Lanes<S> {
    let r = (ln_tail.value * -2.0).sqrt();
    let z = r + quantile_rest(1.0 / r.sqrt() - QUANTILE_CENTRE);
    ln_tail.is_p_bi.select(z, -z)
}
