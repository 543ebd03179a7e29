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
            let mut lead = |background, signal| Ok(staircase.ln_chance(background, signal)?.exp() - power);
            // Roughly the signal that is needed. It grows as the root of the exposure.
            let rough = claim * (background * (1.0 + 1.0 / tau)).sqrt();
            let signal = solve(|signal| lead(background, signal), rough, *MEANS.end())?;
            let exposure = |&given: &f64| {
                let most = MEANS.end() / (background + given).max(tau * background);
                let start = (rough / given).powi(2);
                // Far beyond the limits, a search would take long to say so.
                if start > 4.0 * most {
                    Ok(f64::NAN)
                } else {
                    solve(|factor| lead(factor * background, factor * given), start, most)
                }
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
    let mut high = start.clamp(1e-6_f64.min(most), most);
    while function(high)? < 0.0 {
        if high == most {
            return Ok(f64::NAN);
        }
        high = most.min(2.0 * high);
    }
    let mut low = high / 2.0;
    while function(low)? >= 0.0 {
        if low < 1e-12 {
            return Ok(0.0);
        }
        (low, high) = (low / 2.0, low);
    }
    // By false position, with a halving at every third step in case one end sticks.
    let mut ends = [(low, function(low)?), (high, function(high)?)];
    for step in 0..100 {
        let [(low, below), (high, above)] = ends;
        let next = low + (high - low) * if step % 3 == 2 { 0.5 } else { below / (below - above) };
        let value = function(next)?;
        if value.abs() < 1e-10 || high - low < 1e-9 * high {
            return Ok(next);
        }
        ends[usize::from(value >= 0.0)] = (next, value);
    }
    Ok(ends[1].0)
}
