//! Li & Ma's significance, which is also the first term of Z_Bi.

use super::logarithm::{UNREDUCED_BELOW, deviance, unreduced_deviance};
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

#[inline(always)]
pub(super) fn signed_root<S: Simd>(ln_ratio: Lanes<S>, residual: Lanes<S>) -> Lanes<S> {
    let root = (ln_ratio + ln_ratio).sqrt().copysign(residual);
    residual.simd_eq(0.0).select(Lanes::splat(root.simd, 0.0), root)
}
