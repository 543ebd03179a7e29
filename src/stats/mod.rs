//! The statistics in plain f64: the definition that the fast back ends are checked against.
//!
//! Counts must be finite and not negative, and alpha finite and positive. The back ends handle other values.

mod binomial;
mod gaussian_prior;
mod interval;
mod likelihood;
mod p_value;
mod poisson;
mod quadrature;
mod recipe;
mod root;
mod sensitivity;

pub use binomial::z_bi;
pub use interval::profile_distance;
pub(crate) use interval::{CHUNK, profile_distances};
pub(crate) use likelihood::deviance;
pub use likelihood::z_pl;
pub use p_value::PValue;
pub(crate) use poisson::{ln_poisson, z_poisson};
pub use recipe::Recipe;
pub(crate) use root::{root_between, root_from};
pub(crate) use sensitivity::excesses_for;

/// The Z_PL that a source at the sensitivity is expected to have.
pub(crate) const SENSITIVITY_SIGMA: f64 = 5.0;
/// The upper error on no counts, where the usual formula gives 0.
pub(crate) const LEAST_ERROR: f64 = 0.5;

/// `n_on - alpha n_off`, rounded once: at high counts the two terms share most of their digits.
#[inline]
pub fn excess(n_on: f64, n_off: f64, alpha: f64) -> f64 {
    (-alpha).mul_add(n_off, n_on)
}

/// `exp(x) - 1 - x`, which cancels near 0 if taken as written.
fn exp_rest(x: f64) -> f64 {
    if x.abs() > 0.01 {
        return x.exp_m1() - x;
    }
    let inverse_factorials = [2.0, 6.0, 24.0, 120.0, 720.0, 5040.0].map(f64::recip);
    x * x * inverse_factorials.iter().rev().fold(0.0, |sum, c| sum * x + c)
}

/// Whether `count` is a whole number, allowing for float32 rounding. NaN (no data) passes.
pub(crate) fn is_whole(count: f64) -> bool {
    (count - count.round()).abs() <= 1e-5 + 3e-7 * count || count.is_nan()
}
