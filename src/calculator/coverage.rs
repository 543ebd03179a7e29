//! What a claimed significance is really worth.

use super::{Case, Study};
use crate::{Observer, Result};

/// A chance any nearer to 1 is lost in the rounding of its sum.
const LOWEST: f64 = -6.0;

/// For one case.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Coverage {
    /// Which.
    #[serde(flatten)]
    pub case: Case,
    /// The chance that the recipe reaches the claim with no signal, as a significance. Below the claim,
    /// the recipe overstates. An outcome for which it is undefined makes no claim.
    pub z_true: f64,
}

/// In order of claim, recipe, tau and background.
pub fn coverage(study: &Study, observer: &dyn Observer) -> Result<Vec<Coverage>> {
    study.each(1, observer, |case, staircase| {
        Ok(vec![Coverage {
            case,
            z_true: (-xsf::ndtri_exp(staircase.ln_chance(case.background, 0.0)?)).max(LOWEST),
        }])
    })
}
