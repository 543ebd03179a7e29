//! The distribution of Z on a logarithmic axis, beside the unit normal.

use super::axis::{Axis, draw_axes};
use super::canvas::{Canvas, Colour, Panel, Text};

const BIN_WIDTH: f64 = 0.25;
/// The first and the last bin take in all that is further out than this.
const LIMIT: f64 = 10.0;
pub const HISTOGRAM_BINS: usize = (2.0 * LIMIT / BIN_WIDTH) as usize + 2;

const BARS: Colour = [132, 165, 205, 255];
const BEYOND: Colour = [60, 95, 150, 255];
const NORMAL: Colour = [205, 50, 40, 255];

#[inline(always)]
pub fn histogram_bin(z: f32) -> u8 {
    // Adding this leaves a small whole number in the low bits, and unlike a cast it vectorises.
    const ALIGN: f32 = (1 << 23) as f32;
    let bin = (z / BIN_WIDTH as f32).floor() + (LIMIT / BIN_WIDTH + 1.0) as f32;
    (bin.clamp(0.0, (HISTOGRAM_BINS - 1) as f32) + ALIGN).to_bits() as u8
}

pub fn draw(canvas: &mut Canvas, panel: Panel, counts: &[usize; HISTOGRAM_BINS], label: &str) {
    let start = |bin: usize| (bin as f64 - 1.0) * BIN_WIDTH - LIMIT;
    let filled = || (0..HISTOGRAM_BINS).filter(|&bin| counts[bin] > 0);
    let low = filled().map(start).fold(-5.0, f64::min) - 0.5;
    let high = filled().map(start).fold(5.0, f64::max) + BIN_WIDTH + 0.5;
    let normal = |z: f64| {
        counts.iter().sum::<usize>() as f64 * BIN_WIDTH * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
    };
    // In decades, with room at the top for the legend.
    let tallest = filled().map(|bin| counts[bin] as f64).fold(normal(0.0).max(10.0), f64::max);
    let (bottom, top) = (-0.3, 1.28 * tallest.log10() + 0.1);
    let at =
        |z: f64, count: f64| panel.at([(z - low) / (high - low), (count.log10() - bottom) / (top - bottom)]);

    let beyond = [0, HISTOGRAM_BINS - 1];
    for bin in filled() {
        let [left, y] = at(start(bin), counts[bin] as f64);
        let right = at(start(bin + 1), 1.0)[0];
        canvas.fill(
            [left.round(), y],
            [right.round(), panel.bottom()],
            if beyond.contains(&bin) { BEYOND } else { BARS },
        );
    }
    let points: Vec<_> = (-700..=700)
        .map(|step| f64::from(step) / 100.0)
        .filter(|z| (low..high).contains(z) && normal(*z).log10() > bottom)
        .map(|z| at(z, normal(z)))
        .collect();
    canvas.lines(points.array_windows().copied(), 2.4, NORMAL);
    let decade = |power: usize| {
        let digits = power.to_string().into_bytes().into_iter();
        let raised: String =
            digits.filter_map(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(usize::from(digit - b'0'))).collect();
        (
            (power as f64 - bottom) / (top - bottom),
            if power < 2 { format!("{}", 1 + 9 * power) } else { format!("10{raised}") },
        )
    };
    draw_axes(
        canvas,
        panel,
        [(Axis::Linear([low, high]).ticks(), label), ((0..=top as usize).map(decade).collect(), "Pixels")],
    );

    let overflows = beyond.iter().any(|&bin| counts[bin] > 0);
    let legend =
        [("pixels with counts", BARS, 7.0), ("unit normal", NORMAL, 1.2), ("all beyond ±10", BEYOND, 7.0)];
    for (row, (words, colour, half)) in (0_u8..).zip(&legend[..2 + usize::from(overflows)]) {
        let (x, y) = (panel.left + 14.0, panel.top + 20.0 + 24.0 * f32::from(row));
        canvas.fill([x, y - half], [x + 26.0, y + half], *colour);
        canvas.text(words, [x + 36.0, y], Text { size: 18.0, ..Text::TICK.anchored(0.0) });
    }
}
