//! The chance that a signal reaches a claim, and what it takes to make that chance large.

use super::study::{MEANS, require};
use super::{Case, Study};
use crate::{Observer, Result};

/// For one case and signal.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Power {
    /// Which.
    #[serde(flatten)]
    pub case: Case,
    /// The true mean signal in the on region.
    pub signal: f64,
    /// The chance that the recipe reaches the claim.
    pub power: f64,
}

/// What one case needs for a chosen power. A value is NaN if no mean count within the limits will do.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Needed {
    /// Which.
    #[serde(flatten)]
    pub case: Case,
    /// The chosen chance.
    pub power: f64,
    /// The mean signal that has it.
    pub signal: f64,
    /// For each given signal: the factor on the exposure, and so on signal and background alike.
    pub exposure: Vec<f64>,
}

/// In order of claim, recipe, tau, background and signal.
pub fn power(study: &Study, signals: &[f64], observer: &dyn Observer) -> Result<Vec<Power>> {
    require("the signal", signals.iter().copied(), 0.0..=*MEANS.end())?;
    study.each(signals.len(), observer, |case, staircase| {
        let power =
            |&signal| Ok(Power { case, signal, power: staircase.ln_chance(case.background, signal)?.exp() });
        signals.iter().map(power).collect()
    })
}

/// In order of claim, recipe, tau, background and power.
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
            // As a normal quantile, power is nearly straight in the signal and in the root of the exposure.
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

/// Where a rising function of a positive number passes 0, at most at `most`.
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
    // The Illinois method: false position, which halves the value at an end that stays.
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
