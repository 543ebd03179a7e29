//! Judges from their noise whether off pixels are independent or share events.

use super::each_stretch;
use crate::backend::Measurement;
use crate::dataset::input_maps::InputMaps;
use crate::stats::is_whole;

#[derive(Clone, Copy, PartialEq)]
pub enum OffNoise {
    /// Neighbours differ as much as independent counts do, or more.
    Independent,
    /// Whole, noisy counts whose neighbours differ far less than distant pixels do, as with ring sums.
    Shared,
    /// The counts are too few, fractional, or a model with no noise.
    Unknown,
}

/// What a sample of the off map shows.
#[derive(Clone, Copy)]
pub struct OffSample {
    pub noise: OffNoise,
    /// The mean off count of a pixel.
    pub mean_count: f64,
    /// The total background over the total off counts.
    pub mean_alpha: f64,
}

impl OffSample {
    pub fn of(inputs: &InputMaps) -> Self {
        let (mut sums, mut counts) = (Sums::default(), vec![]);
        each_stretch(inputs, |summands, len| {
            counts.clear();
            for pixel in (0..len).map(|index| Measurement::at(summands.pixels, index)) {
                counts.push(pixel.map_or(f64::NAN, |pixel| pixel.n_off));
                pixel.inspect(|pixel| sums.add_pixel(pixel));
            }
            sums.add_neighbours(&counts);
        });
        Self {
            noise: sums.noise(),
            mean_count: sums.counts / sums.pixels,
            mean_alpha: sums.background / sums.counts,
        }
    }
}

/// Rings this many pixels apart share far fewer events than neighbouring rings do.
const FAR: usize = 11;

/// The mean of a squared second difference over its Poisson variance. A slope in the map does not affect it.
#[derive(Default)]
struct Scatter {
    /// The number of triples of pixels that hold counts.
    triples: f64,
    sum: f64,
}

impl Scatter {
    fn add(&mut self, counts: &[f64], step: usize) {
        for [before, own, after] in counts.windows(2 * step + 1).map(|row| [row[0], row[step], row[2 * step]])
        {
            if before + own + after > 0.5 {
                self.triples += 1.0;
                // The cap keeps jumps at row ends and at the edges of observations from dominating.
                self.sum += ((before - 2.0 * own + after).powi(2) / (2.0 * (before + own + after))).min(2.5);
            }
        }
    }

    fn mean(&self) -> f64 {
        self.sum / self.triples
    }
}

#[derive(Default)]
struct Sums {
    pixels: f64,
    fractions: f64,
    counts: f64,
    background: f64,
    /// From triples of adjacent pixels; `far` is from triples `FAR` apart.
    near: Scatter,
    far: Scatter,
    /// How often a rise follows a fall, or a fall a rise.
    turns: f64,
}

impl Sums {
    fn add_pixel(&mut self, pixel: &Measurement) {
        self.pixels += 1.0;
        self.fractions += f64::from(!is_whole(pixel.n_off));
        self.counts += pixel.n_off;
        self.background += pixel.alpha * pixel.n_off;
    }

    fn add_neighbours(&mut self, counts: &[f64]) {
        self.near.add(counts, 1);
        self.far.add(counts, FAR);
        let mut slope = 0.0;
        for step in counts.array_windows().map(|[own, next]| next - own).filter(|step| step.abs() > 0.5) {
            self.turns += f64::from(slope * step < 0.0);
            slope = step;
        }
    }

    fn noise(&self) -> OffNoise {
        // For independent counts the scatter is 0.8 to 1, with a standard error below `error`.
        let (scatter, error) = (self.near.mean(), 1.2 / self.near.triples.sqrt());
        if self.fractions > 0.01 * self.pixels || self.turns <= 0.03 * self.near.triples {
            OffNoise::Unknown
        } else if scatter < 0.55_f64.min(0.8 - 7.0 * error).min(self.far.mean() / 1.5) {
            OffNoise::Shared
        } else if scatter > 0.7_f64.max(0.55 + 3.0 * error) {
            OffNoise::Independent
        } else {
            OffNoise::Unknown
        }
    }
}
