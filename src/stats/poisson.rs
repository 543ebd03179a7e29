//! Poisson chances, as logarithms and as significances.

use super::binomial::stirling_error;
use super::likelihood::deviance;
use super::z_bi;
use std::f64::consts::TAU;

/// The logarithm of the chance of exactly `count`.
pub(crate) fn ln_poisson(count: f64, mean: f64) -> f64 {
    if count == 0.0 {
        -mean
    } else {
        -deviance(count, mean, count - mean) - 0.5 * (TAU * count).ln() - stirling_error(count)
    }
}

/// The normal quantile of the chance of fewer than `count` events, for a positive mean.
/// Computed as the binomial test with 2^120 off counts, which makes the background exact.
pub(crate) fn z_poisson(count: f64, mean: f64) -> f64 {
    const OFF_COUNTS: f64 = (1_u128 << 120) as f64;
    z_bi(count, OFF_COUNTS, mean / OFF_COUNTS)
}
