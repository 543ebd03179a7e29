//! The distribution of Z on a logarithmic axis, beside the unit normal.

use super::axis::{Axis, draw_axes};
use super::canvas::{Canvas, Colour, Panel, Text};

const BIN_WIDTH: f64 = 0.25;
/// The first and last bins collect all values beyond this |Z|.
const LIMIT: f64 = 10.0;
pub const HISTOGRAM_BINS: usize = (2.0 * LIMIT / BIN_WIDTH) as usize + 2;

pub(super) const BARS: Colour = [132, 165, 205, 255];
const BEYOND: Colour = [60, 95, 150, 255];
pub(super) const LINE: Colour = [205, 50, 40, 255];

#[inline(always)]
pub fn histogram_bin(z: f32) -> u8 {
    // Adding 2^23 leaves a small integer in the low bits, and unlike a cast it vectorises.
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
    let beyond = [0, HISTOGRAM_BINS - 1];
    let legend =
        [("pixels with counts", BARS, 7.0), ("unit normal", LINE, 1.2), ("all beyond ±10", BEYOND, 7.0)];
    let legend = &legend[..2 + usize::from(beyond.iter().any(|&bin| counts[bin] > 0))];
    let tallest = filled().map(|bin| counts[bin] as f64).fold(normal(0.0).max(10.0), f64::max);
    let tallies = Tallies::new(panel, Axis::Linear([low, high]), tallest, legend.len());

    for bin in filled() {
        let colour = if beyond.contains(&bin) { BEYOND } else { BARS };
        tallies.bar(canvas, [start(bin), start(bin + 1)], counts[bin], colour);
    }
    let points: Vec<_> = (-700..=700)
        .map(|step| f64::from(step) / 100.0)
        .filter(|z| (low..high).contains(z) && normal(*z).log10() > Tallies::BOTTOM)
        .map(|z| tallies.at(z, normal(z)))
        .collect();
    canvas.lines(points.array_windows().copied(), 2.4, LINE);
    tallies.finish(canvas, [label, "Pixels"], legend);
}

/// A panel for counts on a logarithmic axis.
pub(super) struct Tallies {
    panel: Panel,
    across: Axis,
    /// The log10 of the count at the top of the panel.
    top: f64,
}

impl Tallies {
    const BOTTOM: f64 = -0.3;
    const LEGEND_ROW: f32 = 24.0;

    /// Leaves room at the top for a legend.
    pub fn new(panel: Panel, across: Axis, tallest: f64, legend_rows: usize) -> Self {
        let filled = 1.0 - (16.0 + Self::LEGEND_ROW * legend_rows as f32) / panel.height;
        Self { panel, across, top: Self::BOTTOM + (tallest.log10() - Self::BOTTOM) / f64::from(filled) }
    }

    fn height(&self, decades: f64) -> f64 {
        (decades - Self::BOTTOM) / (self.top - Self::BOTTOM)
    }

    pub fn at(&self, z: f64, count: f64) -> [f32; 2] {
        self.panel.at([self.across.fraction(z), self.height(count.log10())])
    }

    pub fn bar(&self, canvas: &mut Canvas, edges: [f64; 2], count: usize, colour: Colour) {
        let [[left, y], [right, _]] = edges.map(|z| self.at(z, count as f64));
        canvas.fill([left.round(), y], [right.round(), self.panel.bottom()], colour);
    }

    /// Draws the axes and the legend. A legend row is its text, its colour and half the height of its swatch.
    pub fn finish(
        &self,
        canvas: &mut Canvas,
        [across, up]: [&str; 2],
        legend: &[(impl AsRef<str>, Colour, f32)],
    ) {
        let decade = |power: usize| {
            let digits = power.to_string().into_bytes().into_iter();
            let raised: String =
                digits.filter_map(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(usize::from(digit - b'0'))).collect();
            (
                self.height(power as f64),
                if power < 2 { format!("{}", 1 + 9 * power) } else { format!("10{raised}") },
            )
        };
        let decades = (0..=self.top as usize).map(decade).collect();
        draw_axes(canvas, self.panel, [(self.across.ticks(), across), (decades, up)]);
        for (row, (words, colour, half)) in (0_u8..).zip(legend) {
            let (x, y) = (self.panel.left + 14.0, self.panel.top + 20.0 + Self::LEGEND_ROW * f32::from(row));
            canvas.fill([x, y - half], [x + 26.0, y + half], *colour);
            canvas.text(words.as_ref(), [x + 36.0, y], Text { size: 18.0, ..Text::TICK.anchored(0.0) });
        }
    }
}
