//! Where a rising function passes 0.

/// Relative to the first bracket.
const TOLERANCE: f64 = 1e-10;
const MAX_STEPS: usize = 200;

/// From `start` up to `end`, in steps that grow from `step`. It is `end` if the function stays below 0.
pub(crate) fn root_from(function: &dyn Fn(f64) -> f64, start: f64, mut step: f64, end: f64) -> f64 {
    let mut low = start;
    while low + step < end && function(low + step) < 0.0 {
        (low, step) = (low + step, 4.0 * step);
    }
    root_between(function, low, (low + step).min(end))
}

/// By the Illinois method, with a bisection whenever that stalls. It is the nearer end if there is no root between them.
pub(crate) fn root_between(function: &dyn Fn(f64) -> f64, low: f64, high: f64) -> f64 {
    let (mut ends, mut values) = ([low, high], [function(low), function(high)]);
    if values[0] >= 0.0 || values[1] <= 0.0 {
        return if values[0] >= 0.0 { low } else { high };
    }
    let (mut latest, mut earlier_width) = (2, high - low);
    for step in 1..=MAX_STEPS {
        let width = ends[1] - ends[0];
        let stalls = step % 4 == 0 && width > 0.5 * std::mem::replace(&mut earlier_width, width);
        let secant = ends[0] + width * values[0] / (values[0] - values[1]);
        let next = if stalls || !(secant > ends[0] && secant < ends[1]) {
            ends[0].midpoint(ends[1])
        } else {
            secant
        };
        let value = function(next);
        if value == 0.0 || width < TOLERANCE * (high - low) {
            return next;
        }
        let side = usize::from(value > 0.0);
        (ends[side], values[side]) = (next, value);
        values[1 - side] *= if std::mem::replace(&mut latest, side) == side { 0.5 } else { 1.0 };
    }
    ends[0].midpoint(ends[1])
}
