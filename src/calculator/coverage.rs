//! Coverage: how often a recipe reaches a claimed significance when there is no signal.

use super::{Case, Study};
use crate::{Observer, Result};

/// The floor of `z_true`. Below it, the probability is too close to 1 to survive rounding.
const LOWEST: f64 = -6.0;

/// The true significance of one case's claim.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Coverage {
    /// The recipe, background, tau and claim.
    #[serde(flatten)]
    pub case: Case,
    /// The chance of reaching the claim with no signal, as a significance. If this is below the claim, the recipe
    /// overstates. Counts for which the recipe is undefined do not reach the claim.
    pub z_true: f64,
}

/// The coverage of every case, ordered by claim, recipe, tau and background.
pub fn coverage(study: &Study, observer: &dyn Observer) -> Result<Vec<Coverage>> {
    study.each(1, observer, |case, staircase| {
        Ok(vec![Coverage {
            case,
            z_true: (-xsf::ndtri_exp(staircase.ln_chance(case.background, 0.0)?)).max(LOWEST),
        }])
    })
}
