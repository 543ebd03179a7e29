//! A histogram of the highest Z in each simulated background-only sky, with the real map's peak marked.

use super::axis::Axis;
use super::canvas::{Canvas, Panel};
use super::histogram::{BARS, LINE, Tallies};

const BINS: usize = 40;

pub struct Maxima<'a> {
    /// The maximum of each simulated sky, highest first.
    pub values: &'a [f32],
    pub peak: Option<f32>,
}

impl Maxima<'_> {
    pub fn draw(&self, canvas: &mut Canvas, panel: Panel) {
        let finite = &self.values[..self.values.partition_point(|z| z.is_finite())];
        let [most, least] = [finite.first(), finite.last()].map(|z| z.copied().map_or_default(f64::from));
        let span = (most - least).max(1.0);
        // A far peak would squeeze the distribution into one bar.
        let peak = self.peak.map(f64::from);
        let shown = peak.filter(|peak| (least - span..most + span).contains(peak));
        let (low, high) =
            (shown.unwrap_or(least).min(least) - span / 10.0, shown.unwrap_or(most).max(most) + span / 10.0);
        let edge = |bin: usize| low + (high - low) * bin as f64 / BINS as f64;
        let from = |bin: usize| finite.partition_point(|&z| f64::from(z) >= edge(bin));
        let counts: Vec<_> = (0..BINS).map(|bin| from(bin) - from(bin + 1)).collect();

        let tallies = Tallies::new(
            panel,
            Axis::Linear([low, high]),
            counts.iter().copied().fold(10, usize::max) as f64,
            2,
        );
        for (bin, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            tallies.bar(canvas, [edge(bin), edge(bin + 1)], count, BARS);
        }
        let mut legend = vec![(format!("{} null skies", self.values.len()), BARS, 7.0)];
        if let Some(peak) = peak {
            let x = tallies.at(peak, 1.0)[0];
            canvas.lines(shown.map(|_| [[x, panel.top + 60.0], [x, panel.bottom()]]), 2.4, LINE);
            let place = if shown.is_some() { "" } else { ", off the scale" };
            legend.push((format!("the peak, {peak:.1}σ{place}").replace('-', "−"), LINE, 1.2));
        }
        tallies.finish(canvas, ["Highest Z of each sky (σ)", "Skies"], &legend);
    }
}
