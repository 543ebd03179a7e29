//! Errors and limits on the excess, by profile likelihood.
//!
//! With the background profiled out, a larger signal has the means `n_on (1 + u)` and `n_off / (1 + x)`,
//! where `x = alpha u / (1 + u)`. Newton's method finds the `u` at which the likelihood has fallen enough.
//! A smaller signal is the same problem with on and off exchanged.

use fearless_simd::{Level, dispatch, f64x8, prelude::*, u64x8};

/// Groups of lanes that take each step together, so that the processor can overlap their divisions.
const GROUPS: usize = 4;
pub(crate) const CHUNK: usize = 8 * GROUPS;

/// The relative step in `u` at which to stop. The result is stationary in `u`, so its error is about the square.
const CLOSE_ENOUGH: f64 = 1e-4;
/// Stands in for an infinite `u`, the solution when n_on = 0 (or n_off = 0, for a smaller signal).
const MAX_U: f64 = 1e10;
const MAX_STEPS: usize = 60;

/// How far the signal is from the excess where -2 ln L has risen by `sigmas²`: above it for positive
/// `sigmas`, and below it for negative.
///
/// ```
/// use skymap::stats::profile_distance;
/// assert!((profile_distance(5.0, 0.0, 0.2, -1.0) - 1.915916).abs() < 1e-6);
/// assert!((profile_distance(5.0, 0.0, 0.2, 1.0) - 2.581106).abs() < 1e-6);
/// ```
pub fn profile_distance(n_on: f64, n_off: f64, alpha: f64, sigmas: f64) -> f64 {
    profile_distances([[n_on; CHUNK], [n_off; CHUNK], [alpha; CHUNK]], sigmas)[0]
}

/// [`profile_distance`] for `CHUNK` measurements at once. NaN gives NaN.
pub(crate) fn profile_distances([n_on, n_off, alpha]: [[f64; CHUNK]; 3], sigmas: f64) -> [f64; CHUNK] {
    let fall = sigmas * sigmas / 2.0;
    dispatch!(Level::new(), simd => if sigmas > 0.0 {
        distances_above(simd, [n_on, n_off, alpha], fall)
    } else {
        let in_off_counts = distances_above(simd, [n_off, n_on, alpha.map(f64::recip)], fall);
        std::array::from_fn(|index| in_off_counts[index] * alpha[index])
    })
}

#[inline(always)]
fn distances_above<S: Simd>(simd: S, inputs: [[f64; CHUNK]; 3], fall: f64) -> [f64; CHUNK] {
    let zero = f64x8::splat(simd, 0.0);
    let mut lanes = [[zero; 4]; GROUPS];
    for (group, lanes) in lanes.iter_mut().enumerate() {
        for (lanes, input) in lanes.iter_mut().zip(&inputs) {
            *lanes = f64x8::from_slice(simd, &input[8 * group..][..8]);
        }
        // Both first guesses are too low. Start from the larger, so that Newton's steps cannot overshoot by much.
        let [a, b, alpha, _] = *lanes;
        let spread = alpha * alpha * b;
        let (parabolic, linear) = ((2.0 * fall / (a + spread)).sqrt(), (fall - spread * 0.5) / a);
        lanes[3] = linear.simd_gt(parabolic).select(linear, parabolic).min(MAX_U);
    }

    let (mut distances, mut is_open) = ([0.0; CHUNK], [true; GROUPS]);
    for _ in 0..MAX_STEPS {
        for (group, [a, b, alpha, u]) in lanes.iter_mut().enumerate() {
            if !is_open[group] {
                continue;
            }
            let (a, b, alpha) = (*a, *b, *alpha);
            let per_on = 1.0 / (*u + 1.0);
            let (lambda, x) = (*u * per_on, alpha * *u * per_on);
            let lost = x / (x + 1.0);
            let ((on_ratio, on_rest), (off_ratio, off_rest)) = (ln_1p_parts(*u), ln_1p_parts(x));
            let fallen = a * (*u * on_ratio - on_rest) + b * (lost * off_ratio + off_rest);
            // The signal moves by 1 / lambda for each unit that ln L falls.
            (a * *u + alpha * b * lost + (fall - fallen) / lambda)
                .store_slice(&mut distances[8 * group..][..8]);

            // A Newton step on the square root of the fall in ln L, which is nearly linear. `step` is relative to `u`.
            let slope = a * *u * lambda + b * lost * lost * per_on;
            let step = ((fallen * fall).sqrt() - fallen) * 2.0 / slope;
            let moves = step.abs().simd_gt(CLOSE_ENOUGH) & (u.simd_lt(MAX_U) | step.simd_lt(0.0));
            *u = moves.select((*u * (step + 1.0).max(0.25)).min(MAX_U), *u);
            is_open[group] = moves.any_true();
        }
        if is_open == [false; GROUPS] {
            break;
        }
    }
    distances
}

/// `z = y / (2 + y)` and `ln(1 + y) - 2 z` for y >= 0. From these the deviances follow without cancelling.
#[inline(always)]
pub(super) fn ln_1p_parts<S: Simd>(y: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    const MANTISSA: u64 = (1 << 52) - 1;
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let root_half = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    // 1 + y is 2^exponent times a number between the roots of 1/2 and of 2.
    let bits: u64x8<S> = (y + 1.0).bitcast();
    let shifted = bits - root_half;
    let reduced: f64x8<S> = ((shifted & MANTISSA) + root_half).bitcast();
    let exponent: f64x8<S> = ((shifted >> 52) | TWO_TO_52.to_bits()).bitcast();
    let exponent = exponent - TWO_TO_52;

    let (z, is_small) = (y / (y + 2.0), exponent.simd_eq(0.0));
    let s = is_small.select(z, (reduced - 1.0) / (reduced + 1.0));
    let mut series = f64x8::splat(y.simd, 2.0 / 15.0);
    for power in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        series = series.mul_add(s * s, 2.0 / power);
    }
    (z, (s * s * s).mul_add(series, exponent.mul_add(std::f64::consts::LN_2, (s - z) * 2.0)))
}
