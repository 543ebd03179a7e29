//! The exact binomial test, by integrating the beta density.
//!
//! The kernels use a series and a continued fraction. Quadrature shares no step with either, so it
//! cannot share their mistakes.

use super::likelihood::ln_likelihood_ratio;
use super::quadrature::integrate_to_infinity;
use super::{excess, exp_rest};
use std::f64::consts::TAU;

/// The normal quantile of `1 - p_Bi`, where `p_Bi = I_p(n_on, n_off + 1)` and
/// `p = alpha / (1 + alpha)`. Finite however small `p_Bi` is, and `-inf` without on counts.
///
/// ```
/// assert!((skymap::stats::z_bi(1000.0, 100.0, 0.2) - 54.279517774).abs() < 1e-9);
/// ```
pub fn z_bi(n_on: f64, n_off: f64, alpha: f64) -> f64 {
    if n_on == 0.0 {
        return f64::NEG_INFINITY;
    }
    let (a, b) = (n_on, n_off + 1.0);
    let (p, q) = (alpha / (1.0 + alpha), 1.0 / (1.0 + alpha));
    let excess = excess(n_on, n_off, alpha) - alpha;

    // In the variable logit(t) the density is t^a (1 - t)^b / B(a, b), which has one peak. Take the
    // tail that leads from t = p away from that peak, in units of the density at p.
    let ln_density = ln_peak_density(a, b) - ln_likelihood_ratio(a, b, alpha, excess);
    if excess >= 0.0 {
        -xsf::ndtri_exp(ln_density + tail_area(a + b, p, q, excess * q).ln())
    } else {
        xsf::ndtri_exp(ln_density + tail_area(a + b, q, p, -excess * q).ln())
    }
}

/// The area under the density on one side of `p`, where it is 1 and its logarithm falls at `slope`.
fn tail_area(n: f64, p: f64, q: f64, slope: f64) -> f64 {
    let density = |distance: f64| {
        // Both branches are ln(p exp(-q distance) + q exp(p distance)). The first would overflow.
        let bend = if p * distance < 100.0 {
            (p * exp_rest(-q * distance) + q * exp_rest(p * distance)).ln_1p()
        } else {
            p * distance + (q + p * (-distance).exp()).ln()
        };
        (-slope * distance - n * bend).exp()
    };
    integrate_to_infinity(density, 1.0 / (slope + (n * p * q).sqrt()))
}

fn ln_peak_density(a: f64, b: f64) -> f64 {
    0.5 * (a * b / (a + b) / TAU).ln() + stirling_error(a + b) - stirling_error(a) - stirling_error(b)
}

/// `ln Gamma(x)` minus Stirling's formula. Large `x` uses a series, as the subtraction would lose all digits.
pub(super) fn stirling_error(x: f64) -> f64 {
    if x < 30.0 {
        xsf::gammaln(x) - (x - 0.5) * x.ln() + x - 0.5 * TAU.ln()
    } else {
        (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * x * x)) / (x * x)) / x
    }
}
