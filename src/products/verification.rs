//! Comparing a back end's results with the f64 reference.

use crate::Result;
use crate::backend::{Measurement, Reference, TOLERANCE, WindowResults, relative_error};
use crate::estimator::{Estimation, Sink};
use crate::maps::Location;
use crate::parallel::Pool;
use crate::tiling::EvaluatedBlock;
use serde::Serialize;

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
    /// Each thread's findings, and its buffer for the reference's sums.
    parts: Pool<(Verification, WindowResults)>,
}

impl<'a> Verifier<'a> {
    pub fn new(estimation: &'a Estimation) -> Self {
        Self { estimation, parts: Pool::default() }
    }

    pub fn finish(self) -> Verification {
        self.parts.drain().fold(Verification::default(), |mut all, (part, _)| {
            all.mismatches += part.mismatches;
            for (worst, other) in [(&mut all.z_pl, part.z_pl), (&mut all.z_bi, part.z_bi)] {
                *worst = if other.max_error > worst.max_error { other } else { *worst };
            }
            all
        })
    }
}

impl Sink for Verifier<'_> {
    fn take(&self, &EvaluatedBlock { block, by_hypothesis, summed_on, .. }: &EvaluatedBlock) -> Result<()> {
        let Estimation { estimator, dataset, control, .. } = self.estimation;
        self.parts.with(|(verification, exact_sums)| {
            summed_on.map_or(Ok(()), |(tile, window)| Reference::sum(tile, window, exact_sums))?;
            for (hypothesis, found) in by_hypothesis.iter().enumerate() {
                let exact = summed_on
                    .map(|(tile, window)| exact_sums.by_hypothesis[hypothesis].evaluated(tile, window));
                let pixels = exact.unwrap_or(*found).sums.all()?;
                for (index, [z_pl, z_bi]) in
                    Reference::values(pixels, block.len(), estimator.alpha_systematic).enumerate()
                {
                    let errors = [
                        relative_error(found.z_pl[index].into(), z_pl),
                        relative_error(found.z_bi[index].into(), z_bi),
                    ];
                    let z_bi_tolerance =
                        Measurement::at(pixels, index).map_or(TOLERANCE, Measurement::z_bi_tolerance);
                    verification.mismatches +=
                        usize::from(errors[0] > TOLERANCE || errors[1] > z_bi_tolerance);
                    for (worst, max_error) in
                        [&mut verification.z_pl, &mut verification.z_bi].into_iter().zip(errors)
                    {
                        if max_error > worst.max_error {
                            *worst = Difference {
                                max_error,
                                location: Some(dataset.geometry.locate(block.position(index))),
                            };
                        }
                    }
                    control.proceed()?;
                }
            }
            Ok(())
        })
    }
}
