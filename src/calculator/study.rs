//! The cases that coverage and power are worked out for.

use super::staircase::Staircase;
use crate::error::bad;
use crate::observer::Control;
use crate::parallel::{cores, try_map};
use crate::stats::Recipe;
use crate::{Observer, Result};
use std::ops::RangeInclusive;

/// The allowed range of a mean count, on or off.
pub(super) const MEANS: RangeInclusive<f64> = 1e-9..=1e9;
const MAX_RESULTS: usize = 1_000_000;

/// The parameters of a coverage or power calculation. Every combination of them is evaluated.
#[derive(Clone, Debug)]
pub struct Study {
    /// The recipes to compare.
    pub recipes: Vec<Recipe>,
    /// True mean backgrounds in the on region.
    pub backgrounds: Vec<f64>,
    /// Off exposures over the on exposure.
    pub taus: Vec<f64>,
    /// Significances to be reached.
    pub claims: Vec<f64>,
}

/// One combination of a [`Study`]'s parameters.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Case {
    /// The recipe.
    pub recipe: Recipe,
    /// The true mean background in the on region.
    pub background: f64,
    /// The off exposure over the on exposure.
    pub tau: f64,
    /// The significance to be reached.
    pub claim: f64,
}

/// `count` values from `first` to `last`, spaced logarithmically, or linearly if `first` is 0.
pub fn spaced([first, last]: [f64; 2], count: usize) -> Vec<f64> {
    let value = |fraction: f64| {
        if first == 0.0 { last * fraction } else { first.powf(1.0 - fraction) * last.powf(fraction) }
    };
    // Rounding must not take a value past either end, where it could fail the range check.
    let within =
        |value: f64| if value.is_nan() { value } else { value.max(first.min(last)).min(first.max(last)) };
    (0..count).map(|step| within(value(step as f64 / (count.max(2) - 1) as f64))).collect()
}

pub(super) fn require(
    name: &str,
    values: impl IntoIterator<Item = f64>,
    limits: RangeInclusive<f64>,
) -> Result<()> {
    let outside = values.into_iter().find(|value| !limits.contains(value));
    outside.map_or(Ok(()), |value| {
        Err(bad!("{name} must be from {:e} to {:e}, not {value:?}", limits.start(), limits.end()))
    })
}

impl Study {
    /// Runs `work` on every case, ordered by claim, recipe, tau and background. Each call gives `per_case` results.
    pub(super) fn each<T: Send>(
        &self,
        per_case: usize,
        observer: &dyn Observer,
        work: impl Fn(Case, &mut Staircase) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let sizes = [self.recipes.len(), self.backgrounds.len(), self.taus.len(), self.claims.len()];
        let cases = sizes.into_iter().fold(1, usize::saturating_mul);
        if !(1..=MAX_RESULTS).contains(&cases.saturating_mul(per_case.max(1))) {
            return Err(bad!("there must be from 1 to {MAX_RESULTS} combinations of recipes and values"));
        }
        require("the background", self.backgrounds.iter().copied(), MEANS)?;
        require("tau", self.taus.iter().copied(), 1e-6..=1e6)?;
        require("the claim", self.claims.iter().copied(), 0.01..=1000.0)?;
        let off_means =
            self.taus.iter().flat_map(|tau| self.backgrounds.iter().map(move |background| tau * background));
        require("tau times the background", off_means, 0.0..=*MEANS.end())?;

        let control = Control { observer, threads: cores().get() };
        let recipes =
            self.claims.iter().flat_map(|&claim| self.recipes.iter().map(move |&recipe| (claim, recipe)));
        let lines: Vec<_> = recipes
            .flat_map(|(claim, recipe)| self.taus.iter().map(move |&tau| (claim, recipe, tau)))
            .collect();
        observer.start(cases);
        let lines = try_map(lines.into_iter(), control.threads, |(claim, recipe, tau)| {
            let (mut staircase, mut results) = (Staircase::new(recipe, tau, claim, control), vec![]);
            for &background in &self.backgrounds {
                results.extend(work(Case { recipe, background, tau, claim }, &mut staircase)?);
                observer.advance(1);
                control.proceed()?;
            }
            Ok::<_, crate::Error>(results)
        })?;
        Ok(lines.into_iter().flatten().collect())
    }
}
