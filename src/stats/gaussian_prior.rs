//! Z_N: the Poisson tail, averaged over a normal prior on the background that is cut at 0.
//!
//! The Poisson tail at mean m is the chance that a Gamma(n_on) variable t is below m. So its average is the mean
//! over t of the prior's tail beyond t, with no incomplete gamma function. The integral is over v = ln(t / n_on).

use super::exp_rest;
use super::poisson::ln_poisson;
use super::quadrature::integrate_to_infinity;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use xsf::{erfcx, log_ndtr, ndtri_exp};

/// If the peak's logarithm is below minus this, rounding hides the integrand's shape, so its width is the area.
const HUGE_LOGARITHM: f64 = 1e7;

/// Z_N. `background` and `error` must be positive.
pub(super) fn z_n(n_on: f64, background: f64, error: f64) -> f64 {
    if n_on == 0.0 {
        return f64::NEG_INFINITY;
    }
    let is_excess = n_on > background;
    let (ln_cut, ln_kept) = (log_ndtr(-background / error), log_ndtr(background / error));
    // Integrate the smaller tail: the integrand then peaks at the prior's edge, however sharp that is.
    let ln_integrand = |v: f64| {
        // `width` is t / error, and `beyond` is (t - background) / error, in whichever form cancels less.
        let width = n_on * v.exp() / error;
        let beyond = if v < -1.0 {
            width - background / error
        } else {
            (n_on - background + n_on * v.exp_m1()) / error
        };
        let ln_prior = if is_excess {
            log_ndtr(-beyond)
        } else if width * (1.0 + background / error) < 1e-4 {
            width.ln() - (beyond - width / 2.0).powi(2) / 2.0 - TAU.ln() / 2.0
        } else {
            // The share of the prior's tail that lies below 0. Far out, use erfcx, as the two logarithms would cancel.
            let scaled = |x: f64| erfcx(x * FRAC_1_SQRT_2);
            let ln_share = if beyond < -5.0 {
                width * (beyond - width / 2.0) + (scaled(background / error) / scaled(-beyond)).ln()
            } else {
                ln_cut - log_ndtr(beyond)
            };
            log_ndtr(beyond) + (-ln_share.exp_m1()).ln()
        };
        ln_prior - n_on * exp_rest(v)
    };
    let ends = [background.min(error * n_on).min(n_on) / 10.0, 10.0 * (n_on + background + 1.0)];
    let peak = highest(ln_integrand, ends.map(|t| (t / n_on).ln()));
    let top = ln_integrand(peak);

    let area = |side: f64| {
        let fallen = |distance: f64| top - ln_integrand(peak + side * distance);
        let mut widths = std::iter::successors(
            Some(0.01 * (error / (n_on + background)).min(1.0 / n_on.sqrt())),
            |width| Some(width * 4.0),
        );
        let width = widths.by_ref().take(100).find(|&width| fallen(width) > 0.5).unwrap_or(1.0);
        if top < -HUGE_LOGARITHM {
            width
        } else {
            integrate_to_infinity(|distance| (-fallen(distance)).exp(), width)
        }
    };
    let ln_tail = top + (area(-1.0) + area(1.0)).ln() + ln_poisson(n_on, n_on) + n_on.ln() - ln_kept;
    ndtri_exp(ln_tail.min(0.0)) * if is_excess { -1.0 } else { 1.0 }
}

/// The position of a unimodal function's maximum, by golden-section search.
fn highest(function: impl Fn(f64) -> f64, [mut near, mut far]: [f64; 2]) -> f64 {
    const SHORT: f64 = 0.381_966_011_250_105;
    let mut best = near + SHORT * (far - near);
    let mut top = function(best);
    for _ in 0..90 {
        let other = best + SHORT * (far - best);
        let value = function(other);
        if value > top { (near, best, top) = (best, other, value) } else { (near, far) = (other, near) }
    }
    best
}
