//! The maps that follow from n_on, n_off and alpha with no back end: the excess, its errors and the like.

use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::{MODEL_ALPHA, Measurement, Pixels};
use crate::dataset::Columns;
use crate::estimator::Estimator;
use crate::fits::Sample;
use crate::job::Quantity;
use crate::parallel::chunks;
use crate::stats::{self, CHUNK, LEAST_ERROR, SENSITIVITY_SIGMA};
use fearless_simd::{Level, dispatch};

/// The quantities that take an iteration.
#[derive(Clone, Copy)]
enum Solved {
    LowerError,
    UpperError,
    UpperLimit,
    Sensitivity,
}

/// One thread's copy of a block's sums.
#[derive(Default)]
pub struct Derived {
    columns: Columns,
    /// With a single alpha, a cache of each [`Solved`] quantity for small whole counts. An entry is 0 until it is first needed.
    known: Option<(Grid, [Vec<f64>; 4])>,
}

impl Derived {
    pub fn fill(&mut self, pixels: Pixels, len: usize) {
        let grid = pixels.scalar_alpha().map(Grid::new);
        if self.known.as_ref().map(|(known, _)| *known) != grid {
            self.known = grid.map(|grid| (grid, Default::default()));
        }
        self.columns.fill(pixels, len);
        self.columns.clean();
    }

    /// Fills `out` with any quantity but Z_PL and Z_Bi, and a flux in counts. Returns true if `T` is known to hold it exactly.
    pub fn derive<T: Sample>(&mut self, quantity: Quantity, estimator: &Estimator, out: &mut [T]) -> bool {
        dispatch!(Level::new(), _ => match quantity {
            Quantity::Excess | Quantity::Flux => self.each(out, |pixel| stats::excess(pixel.n_on, pixel.n_off, pixel.alpha)),
            Quantity::Background => self.each(out, Measurement::background),
            Quantity::NOn => self.each(out, |pixel| pixel.n_on),
            Quantity::NOff => self.each(out, |pixel| pixel.shown().n_off),
            Quantity::Alpha => self.each(out, |pixel| pixel.shown().alpha),
            Quantity::FluxErr => self.each(out, |pixel| {
                let variance = pixel.n_on + pixel.alpha * pixel.background();
                variance.sqrt().max(LEAST_ERROR) + estimator.alpha_systematic * pixel.background()
            }),
            Quantity::ErrLo => self.solve(out, Solved::LowerError, estimator),
            Quantity::ErrHi => self.solve(out, Solved::UpperError, estimator),
            Quantity::UpperLimit | Quantity::FluxUl => self.solve(out, Solved::UpperLimit, estimator),
            Quantity::Sensitivity => self.solve(out, Solved::Sensitivity, estimator),
            Quantity::ZPl | Quantity::ZBi | Quantity::Ts => self.each(out, |_| f64::NAN),
        })
    }

    /// With a systematic the likelihood is flat over the allowed alphas. So an upper bound uses the lowest alpha,
    /// and a lower bound or a detection the highest.
    #[inline(always)]
    fn solve<T: Sample>(&mut self, out: &mut [T], which: Solved, estimator: &Estimator) -> bool {
        let sigmas = match which {
            Solved::LowerError | Solved::Sensitivity => -1.0,
            Solved::UpperError => 1.0,
            Solved::UpperLimit => estimator.limit_sigma,
        };
        let solver = |chunk| match which {
            Solved::Sensitivity => stats::excesses_for(chunk, SENSITIVITY_SIGMA),
            _ => stats::profile_distances(chunk, sigmas),
        };
        let systematic = estimator.alpha_systematic;
        let factor = 1.0 - systematic.copysign(sigmas);
        // The excess at the shifted alpha less the nominal one, as a share of the shifted background.
        let shift = systematic / factor;
        // Against a model, an upper error or limit depends on n_on alone, and the others on the model itself.
        let has_model = self.known.as_ref().is_some_and(|(grid, _)| grid.alpha == MODEL_ALPHA);
        let mut known = self.known.as_mut().filter(|_| !has_model || sigmas > 0.0);
        for (part, out) in chunks(0..out.len(), CHUNK).zip(out.chunks_mut(CHUNK)) {
            let ([n_on, n_off, alpha], mut chunk) = (self.columns.slices(part), [[f64::NAN; CHUNK]; 3]);
            for index in 0..out.len().min(CHUNK) {
                chunk[0][index] = n_on[index];
                chunk[1][index] =
                    if (alpha[index] == MODEL_ALPHA) & (sigmas > 0.0) { 0.0 } else { n_off[index] };
                chunk[2][index] = factor * alpha[index];
            }
            let distances = match &mut known {
                Some((grid, known)) => remembered(*grid, &mut known[which as usize], &chunk, solver),
                None => solver(chunk),
            };
            for index in 0..out.len().min(CHUNK) {
                let start = if let Solved::UpperLimit = which {
                    stats::excess(n_on[index], n_off[index], chunk[2][index])
                } else {
                    shift * chunk[2][index] * n_off[index]
                };
                out[index] = T::from_f64(start + distances[index]);
            }
        }
        false
    }

    #[inline(always)]
    fn each<T: Sample>(&self, out: &mut [T], value: impl Fn(Measurement) -> f64) -> bool {
        let mut exact = true;
        for ([n_on, n_off, alpha], out) in self.columns.iter(0..out.len()).zip(out) {
            let value = value(Measurement { n_on, n_off, alpha });
            *out = T::from_f64(value);
            exact &= value.is_nan() | (out.to_f64() == Some(value));
        }
        exact
    }
}

/// `solver` with a cache in `known`. The results are identical.
#[inline(always)]
fn remembered(
    grid: Grid,
    known: &mut Vec<f64>,
    chunk: &[[f64; CHUNK]; 3],
    solver: impl Fn([[f64; CHUNK]; 3]) -> [f64; CHUNK],
) -> [f64; CHUNK] {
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
        distances = solver(*chunk);
        let pairs = places.into_iter().zip(distances).filter(|&(place, _)| place < NO_DATA);
        pairs.for_each(|(place, distance)| known[place] = distance);
    }
    distances
}
