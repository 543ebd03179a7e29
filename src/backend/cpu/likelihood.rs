//! Li & Ma's significance, which is also the first term of Z_Bi.

use super::logarithm::{UNREDUCED_BELOW, deviance, unreduced_deviance};
use crate::backend::constants::{AMPLE_OFF_COUNTS, MODEL_ALPHA_BELOW};
use crate::backend::lanes::Lanes;
use fearless_simd::prelude::*;

/// Two counts, and the shares `p` and `q` of their sum that the null hypothesis gives them.
#[derive(Clone, Copy)]
pub(super) struct Split<S: Simd> {
    pub a: Lanes<S>,
    pub b: Lanes<S>,
    pub p: Lanes<S>,
    pub q: Lanes<S>,
    /// `a - (a + b) p` to full precision.
    pub residual: Lanes<S>,
}

impl<S: Simd> Split<S> {
    /// A model gets ample off counts for its background, which takes both significances to their limits.
    #[inline(always)]
    pub fn new(n_on: Lanes<S>, n_off: Lanes<S>, alpha: Lanes<S>, excess: Lanes<S>) -> Self {
        let q = 1.0 / (alpha + 1.0);
        let split = Self { a: n_on, b: n_off, p: alpha * q, q, residual: excess * q };
        let is_model = alpha.simd_lt(MODEL_ALPHA_BELOW);
        if !is_model.any_true() {
            return split;
        }
        let background = alpha * n_off;
        let ample = n_on.max(background).max(1.0) * AMPLE_OFF_COUNTS;
        Self { b: is_model.select(ample, n_off), p: is_model.select(background / ample, split.p), ..split }
    }
}

/// The bracket in Li & Ma's equation 17, as two terms that are never negative, so that nothing cancels.
#[inline(always)]
pub(super) fn ln_likelihood_ratio<S: Simd>(split: Split<S>) -> Lanes<S> {
    let Split { a, b, p, q, residual } = split;
    let (mean_a, mean_b) = ((a + b) * p, (a + b) * q);
    if residual.abs().simd_ge(mean_a.min(mean_b) * UNREDUCED_BELOW).any_true() {
        deviance(a, mean_a, residual) + deviance(b, mean_b, -residual)
    } else {
        unreduced_deviance(a, mean_a, residual) + unreduced_deviance(b, mean_b, -residual)
    }
}

/// The same for a model, whose second term is below f32's rounding.
#[inline(always)]
pub(super) fn ln_cash_ratio<S: Simd>(Split { a, b, p, residual, .. }: Split<S>) -> Lanes<S> {
    let mean = (a + b) * p;
    if residual.abs().simd_ge(mean * UNREDUCED_BELOW).any_true() {
        deviance(a, mean, residual)
    } else {
        unreduced_deviance(a, mean, residual)
    }
}

#[inline(always)]
pub(super) fn signed_root<S: Simd>(ln_ratio: Lanes<S>, residual: Lanes<S>) -> Lanes<S> {
    let root = (ln_ratio + ln_ratio).sqrt().copysign(residual);
    residual.simd_eq(0.0).select(Lanes::splat(root.simd, 0.0), root)
}
