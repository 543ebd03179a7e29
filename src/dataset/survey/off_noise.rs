//! Whether neighbouring off pixels count their own events.

use super::each_stretch;
use crate::backend::Measurement;
use crate::dataset::input_maps::InputMaps;
use crate::stats::is_whole;

#[derive(Clone, Copy, PartialEq)]
pub enum OffNoise {
    /// They differ as independent counts do, or more.
    Independent,
    /// They are whole and noisy, but differ far less than that and less than distant ones, as sums over rings do.
    Shared,
    /// They are too few, fractional, or a model with no noise.
    Unknown,
}

/// What a sample of the off map shows.
#[derive(Clone, Copy)]
pub struct OffSample {
    pub noise: OffNoise,
    /// Of a pixel.
    pub mean_count: f64,
    /// The background over the off counts.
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

/// A ring that has moved so many pixels has lost far more of its events than after one.
const FAR: usize = 11;

/// The square of a second difference over its Poisson variance, which a slope does not change.
#[derive(Default)]
struct Scatter {
    /// Those that hold counts.
    triples: f64,
    sum: f64,
}

impl Scatter {
    fn add(&mut self, counts: &[f64], step: usize) {
        for [before, own, after] in counts.windows(2 * step + 1).map(|row| [row[0], row[step], row[2 * step]])
        {
            if before + own + after > 0.5 {
                self.triples += 1.0;
                // The limit keeps the ends of rows and the edges of runs from outweighing all else.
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
    /// Of three neighbours in a row, and of three pixels far apart.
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
        // For independent counts the mean is from 0.8 to 1, and its standard error is less than this.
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
