//! Double-exponential quadrature on a half line.

/// Each halving of the step about doubles the correct digits, so the result is far better than this.
const CONVERGED: f64 = 1e-9;
const MAX_HALVINGS: usize = 12;
/// The first node is at 1e-17 of the width: the area before it is below rounding.
const START: f64 = -3.5;

/// The integral from 0 to infinity of a function that falls from 1, in the end exponentially,
/// over a distance of roughly `width`.
pub(super) fn integrate_to_infinity(function: impl Fn(f64) -> f64, width: f64) -> f64 {
    // With x = width exp(t - exp(-t)) the integrand vanishes so fast at both ends that the
    // trapezoid rule in t converges exponentially.
    let sum_nodes = |first: f64, step: f64| -> f64 {
        (0..)
            .map(|index| {
                let t = first + step * f64::from(index);
                let x = width * (t - (-t).exp()).exp();
                (function(x), x * (1.0 + (-t).exp()))
            })
            .take_while(|&(value, _)| value > 1e-18)
            .map(|(value, weight)| value * weight * step)
            .sum()
    };
    let mut step = 0.25;
    let mut area = sum_nodes(START, step);
    for _ in 0..MAX_HALVINGS {
        let between = sum_nodes(START + step / 2.0, step);
        let converged = (between - area).abs() < CONVERGED * area;
        area = (area + between) / 2.0;
        step /= 2.0;
        if converged {
            break;
        }
    }
    area
}
