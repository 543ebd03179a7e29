//! Li & Ma's profile likelihood significance.

use super::{excess, exp_rest};

/// Equation 17 of Li & Ma (1983), with the sign of the excess.
///
/// ```
/// assert!((skymap::stats::z_pl(5.0, 0.0, 0.2) - 4.232917988).abs() < 1e-9);
/// ```
pub fn z_pl(n_on: f64, n_off: f64, alpha: f64) -> f64 {
    let excess = excess(n_on, n_off, alpha);
    (2.0 * ln_likelihood_ratio(n_on, n_off, alpha, excess)).sqrt().copysign(excess)
}

/// The log likelihood ratio in equation 17, as two terms that are never negative, so that nothing cancels.
pub(super) fn ln_likelihood_ratio(n_on: f64, n_off: f64, alpha: f64, excess: f64) -> f64 {
    let mean_off = (n_on + n_off) / (1.0 + alpha);
    let residual = excess / (1.0 + alpha);
    deviance(n_on, alpha * mean_off, residual) + deviance(n_off, mean_off, -residual)
}

/// `count ln(count / mean) - residual`, where `residual` is `count - mean` to full precision.
pub(crate) fn deviance(count: f64, mean: f64, residual: f64) -> f64 {
    if count == 0.0 {
        mean
    } else if residual.abs() < 0.5 * count {
        count * exp_rest((-residual / count).ln_1p())
    } else {
        count * (count / mean).ln() - residual
    }
}
