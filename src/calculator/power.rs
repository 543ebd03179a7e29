//! Power: the chance that a signal reaches a claimed significance, and the signal or exposure that this needs.

use super::study::{MEANS, require};
use super::{Case, Study};
use crate::{Observer, Result};

/// The power for one case and one signal.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Power {
    /// The recipe, background, tau and claim.
    #[serde(flatten)]
    pub case: Case,
    /// The true mean signal in the on region.
    pub signal: f64,
    /// The chance that the recipe reaches the claim.
    pub power: f64,
}

/// The signal or exposure that one case needs for a chosen power. NaN where no allowed mean count is enough.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Needed {
    /// The recipe, background, tau and claim.
    #[serde(flatten)]
    pub case: Case,
    /// The required chance of reaching the claim.
    pub power: f64,
    /// The mean signal that gives this power.
    pub signal: f64,
    /// For each given signal, the exposure factor that gives this power. It scales both signal and background.
    pub exposure: Vec<f64>,
}

/// The power for every case and signal, ordered by claim, recipe, tau, background and signal.
pub fn power(study: &Study, signals: &[f64], observer: &dyn Observer) -> Result<Vec<Power>> {
    require("the signal", signals.iter().copied(), 0.0..=*MEANS.end())?;
    study.each(signals.len(), observer, |case, staircase| {
        let power =
            |&signal| Ok(Power { case, signal, power: staircase.ln_chance(case.background, signal)?.exp() });
        signals.iter().map(power).collect()
    })
}

/// The signal and exposure needed for each of `powers`, ordered by claim, recipe, tau, background and power.
pub fn needed(
    study: &Study,
    signals: &[f64],
    powers: &[f64],
    observer: &dyn Observer,
) -> Result<Vec<Needed>> {
    require("the signal", signals.iter().copied(), 0.0..=*MEANS.end())?;
    require("the power", powers.iter().copied(), 1e-6..=0.999_999)?;
    study.each(powers.len() * signals.len().max(1), observer, |case, staircase| {
        let Case { background, tau, claim, .. } = case;
        let mut needed = vec![];
        for &power in powers {
            // The normal quantile of the power is nearly linear in the signal and in the square root of the exposure.
            let mut lead = |background, signal| {
                Ok(xsf::ndtri_exp(staircase.ln_chance(background, signal)?).clamp(-40.0, 8.0)
                    - xsf::ndtri(power))
            };
            let rough = (claim + xsf::ndtri(power)).max(0.1) * (background * (1.0 + 1.0 / tau)).sqrt();
            let signal = solve(|signal| lead(background, signal), rough, *MEANS.end())?;
            let exposure = |&given: &f64| {
                let most = (MEANS.end() / (background + given).max(tau * background)).sqrt().max(1.0);
                if rough / given > 2.0 * most {
                    return Ok(f64::NAN);
                }
                Ok(solve(|root| lead(root * root * background, root * root * given), rough / given, most)?
                    .powi(2))
            };
            needed.push(Needed {
                case,
                power,
                signal,
                exposure: signals.iter().map(exposure).collect::<Result<_>>()?,
            });
        }
        Ok(needed)
    })
}

/// The positive root of an increasing function, searched for from `start`. NaN if the root is above `most`.
fn solve(mut function: impl FnMut(f64) -> Result<f64>, start: f64, most: f64) -> Result<f64> {
    let mut at = |place: f64| function(place).map(|value| (place, value));
    let mut latest = at(start.clamp(1e-6, most))?;
    let (mut other, mut stride) = (latest, 1.02_f64);
    while (latest.1 < 0.0) == (other.1 < 0.0) {
        if latest.1 < 0.0 && latest.0 == most {
            return Ok(f64::NAN);
        } else if latest.0 < 1e-12 {
            return Ok(0.0);
        }
        let next = if latest.1 < 0.0 { most.min(latest.0 * stride) } else { latest.0 / stride };
        (other, latest, stride) = (latest, at(next)?, stride.powi(3).min(4.0));
    }
    // The Illinois method: false position, halving the value at an endpoint that is kept.
    for _ in 0..100 {
        if latest.1.abs() < 1e-8 || (latest.0 - other.0).abs() < 1e-10 * latest.0 {
            break;
        }
        let next = at(latest.0 - latest.1 * (latest.0 - other.0) / (latest.1 - other.1))?;
        other = if (next.1 < 0.0) == (latest.1 < 0.0) { (other.0, other.1 / 2.0) } else { latest };
        latest = next;
    }
    Ok(latest.0)
}
