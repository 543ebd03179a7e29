//! Comparing a back end's results with the f64 reference.

use crate::Result;
use crate::backend::{Measurement, Pixels, Reference, TOLERANCE, relative_error};
use crate::maps::{Block, Geometry, Location};
use crate::observer::Control;
use serde::Serialize;

/// How far a run is from the reference.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verification {
    /// Pixels that are further off than promised.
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

impl Verification {
    pub(in crate::analysis) fn watch(
        &mut self,
        geometry: &Geometry,
        block: &Block,
        pixels: Pixels,
        (results, systematic): ([&[f32]; 2], f64),
        control: Control,
    ) -> Result<()> {
        for (index, exact) in Reference::values(pixels, block.len(), systematic).enumerate() {
            let errors =
                [0, 1].map(|statistic| relative_error(results[statistic][index].into(), exact[statistic]));
            let z_bi_tolerance =
                Measurement::at(pixels, index).map_or(TOLERANCE, Measurement::z_bi_tolerance);
            self.mismatches += usize::from(errors[0] > TOLERANCE || errors[1] > z_bi_tolerance);
            for (worst, max_error) in [&mut self.z_pl, &mut self.z_bi].into_iter().zip(errors) {
                if max_error > worst.max_error {
                    *worst = Difference { max_error, location: Some(geometry.locate(block.position(index))) };
                }
            }
            control.proceed()?;
        }
        Ok(())
    }

    pub(in crate::analysis) fn merge(&mut self, other: &Self) {
        self.mismatches += other.mismatches;
        for (worst, other) in [(&mut self.z_pl, other.z_pl), (&mut self.z_bi, other.z_bi)] {
            if other.max_error > worst.max_error {
                *worst = other;
            }
        }
    }
}
