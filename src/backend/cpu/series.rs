//! Z_Bi where both counts are large, as Z_PL less a correction. This is Temme's uniform expansion of
//! the incomplete beta function, inverted, so no p-value is formed and none can underflow.

use super::likelihood::Split;
use super::logarithm::ln_ratio;
use crate::backend::constants::*;
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;

/// Only the `wanted` lanes of the result mean anything.
#[inline(always)]
pub(super) fn z_from_series<S: Simd>(split: &Split<S>, z_pl: Lanes<S>, wanted: Mask<S>) -> Lanes<S> {
    let (a, b) = (split.a, split.b);
    // The expansion is in 1 / m, where m = a b / (a + b).
    let inverse_m = (a + b) / (a * b);
    let inverse_root_m = inverse_m.sqrt();
    let skew = (a - b) / (a + b);
    let eta = -z_pl * inverse_root_m;

    let mut correction = sum_terms(near_terms(eta, skew), inverse_m);
    let far = eta.abs().simd_ge(NEAR_BELOW) & wanted;
    if far.any_true() {
        correction = far.select(sum_terms(far_terms(*split, eta, inverse_m), inverse_m), correction);
    }
    correction.mul_add(-inverse_root_m, z_pl)
}

#[inline(always)]
fn sum_terms<S: Simd>([c1, c2, c3]: [Lanes<S>; 3], inverse_m: Lanes<S>) -> Lanes<S> {
    c3.mul_add(inverse_m, c2).mul_add(inverse_m, c1)
}

#[inline(always)]
fn near_terms<S: Simd>(eta: Lanes<S>, skew: Lanes<S>) -> [Lanes<S>; 3] {
    let c1_high = c1_eta4(skew).mul_add(eta, c1_eta3(skew)).mul_add(eta, c1_eta2(skew));
    let c1 = c1_high.mul_add(eta, c1_eta1(skew)).mul_add(eta, c1_eta0(skew));
    let c2 = c2_eta2(skew).mul_add(eta, c2_eta1(skew)).mul_add(eta, c2_eta0(skew));
    [c1, c2, c3_eta0(skew)]
}

/// The closed forms of docs/accuracy.md. A `d` before a name is its derivative in eta.
#[inline(always)]
fn far_terms<S: Simd>(split: Split<S>, eta: Lanes<S>, inverse_m: Lanes<S>) -> [Lanes<S>; 3] {
    let Split { a, b, p, q, residual } = split;
    let (mean_over_a, mean_over_b) = (p * b * inverse_m, q * a * inverse_m);
    let k = 1.0 / ((a + b) * inverse_m);
    let v = -residual * inverse_m;
    let inverse_eta = 1.0 / eta;
    let g = eta / (v * v);
    let h = g * mean_over_a;
    let dh = h * (inverse_eta - mean_over_b * (h + g));

    let c1 = ln_ratio(v.abs(), eta.abs() * mean_over_b) * inverse_eta;
    let dc1 = (h - inverse_eta - c1) * inverse_eta;
    let ddc1 = (inverse_eta.mul_add(inverse_eta, dh) - (dc1 + dc1)) * inverse_eta;
    let c2 = (c1.mul_add(c1 * -0.5, dc1) - (k - 1.0) * (1.0 / 12.0)) * inverse_eta;
    let dc2 = (c1.mul_add(-dc1, ddc1) - c2) * inverse_eta;
    let c3 = dc1.mul_add(dc1 * -0.5, c1.mul_add(-c2, dc2)) * inverse_eta;
    [c1, c2, c3]
}
