//! The maps that can be written.

use super::Job;
use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::{Measurement, Pixels};
use crate::fits::Sample;
use crate::parallel::chunks;
use crate::stats::{self, TILE};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// A map of the output. It is displayed as its HDU's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "snake_case")]
pub enum Quantity {
    /// Li & Ma's significance
    ZPl,
    /// The exact binomial significance
    ZBi,
    /// n_on - alpha n_off
    Excess,
    /// alpha n_off
    Background,
    /// Counts in the on region
    NOn,
    /// Counts in the off region
    NOff,
    /// On exposure over off exposure
    Alpha,
    /// The excess's error downwards, by profile likelihood
    ErrLo,
    /// Its error upwards
    ErrHi,
    /// The upper limit on the signal
    UpperLimit,
}

impl Quantity {
    /// Whether it is written as float64 where float32 would round it.
    pub(super) fn is_count(self) -> bool {
        matches!(self, Self::NOn | Self::NOff)
    }

    /// Whether it is an error or a limit.
    pub fn is_interval(self) -> bool {
        matches!(self, Self::ErrLo | Self::ErrHi | Self::UpperLimit)
    }

    /// Whether it comes from the back end, and not straight from the pixel's inputs.
    pub(super) fn is_significance(self) -> bool {
        matches!(self, Self::ZPl | Self::ZBi)
    }
}

/// The upper limit's place among the three distances.
const LIMIT: usize = 2;

/// Pixels as plain f64 arrays, over which simple loops vectorise.
#[derive(Default)]
pub(super) struct Widened {
    columns: [Vec<f64>; 3],
    /// If all pixels have shared one alpha: the distances to the two errors and to the limit for small whole
    /// counts, or 0 where they have not yet been needed.
    known: Option<(Grid, [Vec<f64>; 3])>,
}

impl Widened {
    pub fn fill(&mut self, pixels: Pixels, len: usize) {
        let grid = pixels.scalar_alpha().map(Grid::new);
        if self.known.as_ref().map(|(known, _)| *known) != grid {
            self.known = grid.map(|grid| (grid, Default::default()));
        }
        for (wide, values) in self.columns.iter_mut().zip([pixels.n_on, pixels.n_off, pixels.alpha]) {
            wide.resize(len, 0.0);
            values.copy_to(wide);
        }
    }

    /// n_on, n_off and alpha as read.
    #[inline(always)]
    pub fn iter(&self, range: Range<usize>) -> impl Iterator<Item = [f64; 3]> {
        let [n_on, n_off, alpha] = &self.columns;
        let counts = n_on[range.clone()].iter().zip(&n_off[range.clone()]);
        counts.zip(&alpha[range]).map(|((&n_on, &n_off), &alpha)| [n_on, n_off, alpha])
    }

    /// Fills `out` with a quantity that is no significance, and says whether `T` held it exactly.
    pub fn derive<T: Sample>(&mut self, quantity: Quantity, job: &Job, out: &mut [T]) -> bool {
        dispatch!(Level::new(), _ => match quantity {
            Quantity::Excess => self.each(out, |pixel| stats::excess(pixel.n_on, pixel.n_off, pixel.alpha)),
            Quantity::Background => self.each(out, |pixel| pixel.alpha * pixel.n_off),
            Quantity::NOn => self.each(out, |pixel| pixel.n_on),
            Quantity::NOff => self.each(out, |pixel| pixel.n_off),
            Quantity::Alpha => self.each(out, |pixel| pixel.alpha),
            Quantity::ErrLo => self.profile(out, 0, -1.0, job.alpha_systematic),
            Quantity::ErrHi => self.profile(out, 1, 1.0, job.alpha_systematic),
            Quantity::UpperLimit => self.profile(out, LIMIT, job.limit_sigma, job.alpha_systematic),
            Quantity::ZPl | Quantity::ZBi => self.each(out, |_| f64::NAN),
        })
    }

    /// With a systematic, the likelihood is level over the allowed alphas. So a higher signal is judged at the
    /// lowest of them, and a lower one at the highest.
    #[inline(always)]
    fn profile<T: Sample>(&mut self, out: &mut [T], which: usize, sigmas: f64, systematic: f64) -> bool {
        let factor = 1.0 - systematic.copysign(sigmas);
        // From the nominal excess to that at this alpha, as a share of the background there.
        let shift = systematic / factor;
        for (part, out) in chunks(0..out.len(), TILE).zip(out.chunks_mut(TILE)) {
            let mut tile = [[f64::NAN; TILE]; 3];
            for (index, [n_on, n_off, alpha]) in self.iter(part).enumerate().take(TILE) {
                let pixel = Measurement::new(n_on, n_off, alpha);
                [tile[0][index], tile[1][index], tile[2][index]] =
                    pixel.map_or([f64::NAN; 3], |pixel| [pixel.n_on, pixel.n_off, factor * pixel.alpha]);
            }
            let distances = match &mut self.known {
                Some((grid, known)) => remembered(*grid, &mut known[which], &tile, sigmas),
                None => stats::profile_distances(tile, sigmas),
            };
            for (index, (out, distance)) in out.iter_mut().zip(distances).enumerate() {
                let [n_on, n_off, alpha] = [tile[0][index], tile[1][index], tile[2][index]];
                let start =
                    if which == LIMIT { stats::excess(n_on, n_off, alpha) } else { shift * alpha * n_off };
                *out = T::from_f64(start + distance);
            }
        }
        false
    }

    #[inline(always)]
    fn each<T: Sample>(&self, out: &mut [T], value: impl Fn(Measurement) -> f64) -> bool {
        let mut exact = true;
        for ([n_on, n_off, alpha], out) in self.iter(0..out.len()).zip(out) {
            let value = Measurement::new(n_on, n_off, alpha).map_or(f64::NAN, &value);
            *out = T::from_f64(value);
            exact &= value.is_nan() | (out.to_f64() == Some(value));
        }
        exact
    }
}

/// Like [`stats::profile_distances`], and with the same bits.
#[inline(always)]
fn remembered(grid: Grid, known: &mut Vec<f64>, tile: &[[f64; TILE]; 3], sigmas: f64) -> [f64; TILE] {
    // After the grid come a place for no data, and one for other counts that stays 0.
    const NO_DATA: usize = GRID_PIXELS;
    if known.is_empty() {
        *known = vec![0.0; GRID_PIXELS + 2];
        known[NO_DATA] = f64::NAN;
    }
    // Plain loops, since a closure here would be left out of the chosen instruction set.
    let (mut places, mut distances) = ([0; TILE], [0.0; TILE]);
    for index in 0..TILE {
        let other = NO_DATA + usize::from(!tile[0][index].is_nan());
        places[index] = grid.index(tile[0][index], tile[1][index]).unwrap_or(other);
    }
    for index in 0..TILE {
        distances[index] = known[places[index]];
    }
    if distances.contains(&0.0) {
        distances = stats::profile_distances(*tile, sigmas);
        let pairs = places.into_iter().zip(distances).filter(|&(place, _)| place < NO_DATA);
        pairs.for_each(|(place, distance)| known[place] = distance);
    }
    distances
}
