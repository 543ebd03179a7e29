//! Places that are far below the background. They are found as the hot spots of a map of depths.

use super::PeakFinder;
use crate::Result;
use crate::backend::sums::Evaluated;
use crate::backend::{Measurement, Pixels, Significances, Values};
use crate::dataset::Columns;
use crate::error::try_resize;
use crate::estimator::{Estimation, Sink};
use crate::output_file::Destination;
use crate::parallel::Pool;
use crate::stats;
use crate::tiling::EvaluatedBlock;

pub struct DeficitFinder<'a> {
    estimation: &'a Estimation<'a>,
    /// Its Z_Bi are depths: the exact significances of so few counts, as positive numbers.
    pub depths: PeakFinder<'a>,
    buffers: Pool<Buffers>,
}

#[derive(Default)]
struct Buffers {
    sums: Columns,
    shifted: [Vec<f64>; 3],
    z_pl: Vec<f32>,
    /// By hypothesis.
    depths: Vec<Vec<f32>>,
}

/// The counts whose Z_Bi is the normal quantile of P(N <= n_on): one event moves from off to on. A systematic
/// takes the lowest alpha. With no off event to move, there can be no deficit.
fn shifted([n_on, n_off, alpha]: [f64; 3], systematic: f64) -> Option<Measurement> {
    let Measurement { n_on, n_off, alpha } = Measurement::new(n_on, n_off, alpha * (1.0 - systematic))?;
    (n_off >= 1.0).then_some(Measurement { n_on: n_on + 1.0, n_off: n_off - 1.0, alpha })
}

/// One pixel's depth, in f64.
pub(super) fn depth(measurement: [f64; 3], systematic: f64) -> f32 {
    let z_bi = |Measurement { n_on, n_off, alpha }| stats::z_bi(n_on, n_off, alpha);
    shifted(measurement, systematic).map_or(f32::NEG_INFINITY, |pixel| -z_bi(pixel.at_limit()) as f32)
}

impl<'a> DeficitFinder<'a> {
    pub fn new(estimation: &'a Estimation, destination: Destination<'a>) -> Result<Self> {
        Ok(Self { estimation, depths: PeakFinder::new(estimation, destination)?, buffers: Pool::default() })
    }
}

impl Sink for DeficitFinder<'_> {
    fn take(&self, results: &EvaluatedBlock) -> Result<()> {
        let (len, systematic) = (results.block.len(), self.estimation.estimator.alpha_systematic);
        self.buffers.with(|Buffers { sums, shifted: columns, z_pl, depths }| {
            depths.resize_with(results.by_hypothesis.len(), Vec::new);
            for (evaluated, depths) in results.by_hypothesis.iter().zip(&mut *depths) {
                if !results.fits.is_empty() {
                    *depths = evaluated.z_pl.iter().map(|z| -z).collect();
                    continue;
                }
                sums.fill(evaluated.sums.all()?, len);
                let [n_on, n_off, alpha] = columns.each_mut().map(|column| try_resize(column, len));
                let (n_on, n_off, alpha) = (n_on?, n_off?, alpha?);
                for (index, pixel) in sums.iter(0..len).enumerate() {
                    [n_on[index], n_off[index], alpha[index]] = shifted(pixel, systematic)
                        .map_or([f64::NAN, 0.0, 1.0], |pixel| [pixel.n_on, pixel.n_off, pixel.alpha]);
                }
                let alpha = match evaluated.sums.all()?.alpha {
                    Values::Scalar(alpha) => Values::Scalar(alpha * (1.0 - systematic)),
                    _ => Values::F64(alpha),
                };
                let (pixels, depths) = (
                    Pixels { n_on: Values::F64(n_on), n_off: Values::F64(n_off), alpha },
                    try_resize(depths, len)?,
                );
                let out = Significances { z_pl: try_resize(z_pl, len)?, z_bi: Some(depths) };
                self.estimation.backend.evaluate(pixels, out)?;
                depths.iter_mut().for_each(|z| *z = -*z);
            }
            let pairs = results.by_hypothesis.iter().zip(&*depths);
            let by_hypothesis: Vec<_> =
                pairs.map(|(evaluated, depths)| Evaluated { z_bi: &depths[..len], ..*evaluated }).collect();
            self.depths.take(&EvaluatedBlock { by_hypothesis: &by_hypothesis, ..*results })
        })
    }

    fn needs_all_sums(&self) -> bool {
        true
    }
}
