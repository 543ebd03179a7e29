//! Comparing a back end's results with the f64 reference.

use crate::Result;
use crate::backend::fit::FIT_TOLERANCE;
use crate::backend::{Reference, WindowResults, relative_error};
use crate::estimator::{Estimation, Sink};
use crate::fit::Extras;
use crate::maps::Location;
use crate::parallel::Pool;
use crate::tiling::EvaluatedBlock;
use serde::Serialize;
use std::cmp::Reverse;

/// How far a run is from the reference.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verification {
    /// The number of pixels that differ by more than the tolerance.
    pub mismatches: usize,
    /// The largest difference in Z_PL.
    pub z_pl: Difference,
    /// The largest difference in Z_Bi.
    pub z_bi: Difference,
}

/// The worst pixel for one statistic.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Difference {
    /// Relative to max(1, |Z|).
    pub max_error: f64,
    /// `None` if every pixel agrees exactly.
    #[serde(flatten)]
    pub location: Option<Location>,
}

/// Sums and evaluates each block again in f64.
pub struct Verifier<'a> {
    estimation: &'a Estimation<'a>,
    /// Each thread's tally, and its buffer for the reference's sums.
    parts: Pool<(Tally, WindowResults)>,
}

#[derive(Default)]
struct Tally {
    mismatches: usize,
    /// For Z_PL and Z_Bi.
    worst: [Worst; 2],
}

/// Among equal errors the first pixel ranks highest, whichever thread finds it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Worst {
    error: f64,
    plane_and_pixel: Reverse<(usize, usize)>,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.mismatches += other.mismatches;
        for (worst, other) in self.worst.iter_mut().zip(other.worst) {
            *worst = if other > *worst { other } else { *worst };
        }
    }
}

impl<'a> Verifier<'a> {
    pub fn new(estimation: &'a Estimation) -> Self {
        Self { estimation, parts: Pool::default() }
    }

    pub fn finish(self) -> Verification {
        let mut all = Tally::default();
        self.parts.drain().for_each(|(part, _)| all.add(part));
        let [z_pl, z_bi] = all.worst.map(|Worst { error, plane_and_pixel: Reverse(position) }| Difference {
            max_error: error,
            location: (error > 0.0).then(|| self.estimation.dataset.geometry.locate(position)),
        });
        Verification { mismatches: all.mismatches, z_pl, z_bi }
    }
}

impl Sink for Verifier<'_> {
    fn take(
        &self,
        &EvaluatedBlock { block, by_hypothesis, fits, summed_on, .. }: &EvaluatedBlock,
    ) -> Result<()> {
        let Estimation { estimator, fitter, control, .. } = self.estimation;
        if let Some(fitter) = fitter {
            let all: Vec<_> = block.pixels.clone().collect();
            let exact = fitter.evaluate(
                &Reference,
                block.pixels.clone(),
                Some(&all),
                Extras::default(),
                self.estimation.ring_area(),
            )?;
            let pairs =
                fits.iter().zip(&exact).flat_map(|(found, exact)| found.z.iter().zip(&exact.z).enumerate());
            for (index, (&found, &exact)) in pairs {
                let error = relative_error(found.into(), exact.into());
                let worst =
                    [Worst { error, plane_and_pixel: Reverse(block.position(index)) }, Worst::default()];
                self.parts.with(|(tally, _)| {
                    tally.add(Tally { mismatches: usize::from(error > FIT_TOLERANCE), worst })
                });
            }
            return Ok(());
        }
        self.parts.with(|(tally, exact_sums)| {
            summed_on.map_or(Ok(()), |(tile, window)| Reference::sum(tile, window, exact_sums))?;
            for (hypothesis, found) in by_hypothesis.iter().enumerate() {
                let exact = summed_on
                    .map(|(tile, window)| exact_sums.by_hypothesis[hypothesis].evaluated(tile, window));
                let pixels = exact.unwrap_or(*found).sums.all()?;
                let values = Reference::values(pixels, block.len(), estimator.alpha_systematic);
                for (index, exact) in values.enumerate() {
                    let (errors, is_within) =
                        Reference::compare(pixels, index, [found.z_pl[index], found.z_bi[index]], exact);
                    let plane_and_pixel = Reverse(block.position(index));
                    let worst = errors.map(|error| Worst { error, plane_and_pixel });
                    tally.add(Tally { mismatches: usize::from(!is_within), worst });
                    control.proceed()?;
                }
            }
            Ok(())
        })
    }
}
