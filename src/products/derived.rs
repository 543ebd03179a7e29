//! The maps that follow from n_on, n_off and alpha with no back end: the excess, its errors and the like.

use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::{Measurement, Pixels};
use crate::dataset::Columns;
use crate::estimator::Estimator;
use crate::fits::Sample;
use crate::job::Quantity;
use crate::parallel::chunks;
use crate::stats::{self, CHUNK};
use fearless_simd::{Level, dispatch};

/// The upper limit's index among the three profile distances, after the lower and the upper error.
const LIMIT: usize = 2;

/// One thread's copy of a block's sums.
#[derive(Default)]
pub struct Derived {
    columns: Columns,
    /// With a single alpha, a cache of the distances to the two errors and the limit for small whole counts.
    /// An entry is 0 until it is first needed.
    known: Option<(Grid, [Vec<f64>; 3])>,
}

impl Derived {
    pub fn fill(&mut self, pixels: Pixels, len: usize) {
        let grid = pixels.table_alpha().map(Grid::new);
        if self.known.as_ref().map(|(known, _)| *known) != grid {
            self.known = grid.map(|grid| (grid, Default::default()));
        }
        self.columns.fill(pixels, len);
    }

    /// Fills `out` with any quantity but Z_PL and Z_Bi. Returns true if `T` is known to hold it exactly.
    pub fn derive<T: Sample>(&mut self, quantity: Quantity, estimator: &Estimator, out: &mut [T]) -> bool {
        dispatch!(Level::new(), _ => match quantity {
            Quantity::Excess => self.each(out, |pixel| stats::excess(pixel.n_on, pixel.n_off, pixel.alpha)),
            Quantity::Background => self.each(out, Measurement::background),
            Quantity::NOn => self.each(out, |pixel| pixel.n_on),
            Quantity::NOff => self.each(out, |pixel| pixel.shown().n_off),
            Quantity::Alpha => self.each(out, |pixel| pixel.shown().alpha),
            Quantity::ErrLo => self.profile(out, 0, -1.0, estimator.alpha_systematic),
            Quantity::ErrHi => self.profile(out, 1, 1.0, estimator.alpha_systematic),
            Quantity::UpperLimit => self.profile(out, LIMIT, estimator.limit_sigma, estimator.alpha_systematic),
            Quantity::ZPl | Quantity::ZBi => self.each(out, |_| f64::NAN),
        })
    }

    /// An error or the upper limit, by profile likelihood. With a systematic the likelihood is flat over the
    /// allowed alphas, so an upper bound uses the lowest alpha and a lower bound the highest.
    #[inline(always)]
    fn profile<T: Sample>(&mut self, out: &mut [T], which: usize, sigmas: f64, systematic: f64) -> bool {
        let factor = 1.0 - systematic.copysign(sigmas);
        // The excess at the shifted alpha less the nominal one, as a share of the shifted background.
        let shift = systematic / factor;
        for (part, out) in chunks(0..out.len(), CHUNK).zip(out.chunks_mut(CHUNK)) {
            let mut chunk = [[f64::NAN; CHUNK]; 3];
            for (index, [n_on, n_off, alpha]) in self.columns.iter(part).enumerate().take(CHUNK) {
                let pixel = Measurement::new(n_on, n_off, alpha);
                [chunk[0][index], chunk[1][index], chunk[2][index]] =
                    pixel.map_or([f64::NAN; 3], |pixel| [pixel.n_on, pixel.n_off, factor * pixel.alpha]);
            }
            let distances = match &mut self.known {
                Some((grid, known)) => remembered(*grid, &mut known[which], &chunk, sigmas),
                None => stats::profile_distances(chunk, sigmas),
            };
            for (index, (out, distance)) in out.iter_mut().zip(distances).enumerate() {
                let [n_on, n_off, alpha] = [chunk[0][index], chunk[1][index], chunk[2][index]];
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
        for ([n_on, n_off, alpha], out) in self.columns.iter(0..out.len()).zip(out) {
            let value = Measurement::new(n_on, n_off, alpha).map_or(f64::NAN, &value);
            *out = T::from_f64(value);
            exact &= value.is_nan() | (out.to_f64() == Some(value));
        }
        exact
    }
}

/// [`stats::profile_distances`] with a cache in `known`. The results are identical.
#[inline(always)]
fn remembered(grid: Grid, known: &mut Vec<f64>, chunk: &[[f64; CHUNK]; 3], sigmas: f64) -> [f64; CHUNK] {
    // Two entries follow the grid: NaN for no data, and a permanent 0 for counts outside the grid.
    const NO_DATA: usize = GRID_PIXELS;
    if known.is_empty() {
        *known = vec![0.0; GRID_PIXELS + 2];
        known[NO_DATA] = f64::NAN;
    }
    // Plain loops, since a closure here would be left out of the chosen instruction set.
    let (mut places, mut distances) = ([0; CHUNK], [0.0; CHUNK]);
    for index in 0..CHUNK {
        let other = NO_DATA + usize::from(!chunk[0][index].is_nan());
        places[index] = grid.index(chunk[0][index], chunk[1][index]).unwrap_or(other);
    }
    for index in 0..CHUNK {
        distances[index] = known[places[index]];
    }
    if distances.contains(&0.0) {
        distances = stats::profile_distances(*chunk, sigmas);
        let pairs = places.into_iter().zip(distances).filter(|&(place, _)| place < NO_DATA);
        pairs.for_each(|(place, distance)| known[place] = distance);
    }
    distances
}
