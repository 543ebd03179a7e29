//! The significances, excess and upper limit of one on/off measurement.

use crate::Result;
use crate::backend::{MAX_ALPHA, MAX_COUNT, MIN_ALPHA, MIN_MODEL, Measurement};
use crate::error::{bad, misuse};
use crate::stats::{self, PValue, Recipe};
use serde::ser::SerializeMap;

/// What is known of the background.
#[derive(Clone, Copy, Debug)]
pub enum Background {
    /// n_off and alpha.
    Counts(f64, f64),
    /// A background estimate b and its error, equivalent to tau = b / error² and n_off = b tau.
    Estimate(f64, f64),
    /// The expected counts, taken as exact.
    Model(f64),
}

impl Background {
    /// From whichever of n_off, alpha, tau, the estimate, its error and the model are given.
    pub(crate) fn from_parts([n_off, alpha, tau, estimate, error, model]: [Option<f64>; 6]) -> Self {
        if let Some(model) = model {
            return Self::Model(model);
        }
        let alpha = alpha.or(tau.map(f64::recip)).unwrap_or(f64::NAN);
        let counts =
            Self::Counts(n_off.or(estimate.map(|estimate| estimate / alpha)).unwrap_or(f64::NAN), alpha);
        estimate.zip(error).map_or(counts, |(estimate, error)| Self::Estimate(estimate, error))
    }

    /// The measurement with this background and `n_on`. Fails if a value is out of range.
    pub fn measurement(self, n_on: f64) -> Result<Measurement> {
        let (n_off, alpha) = match self {
            Self::Model(model) if (MIN_MODEL..=MAX_COUNT).contains(&model) => {
                let n_on = Self::Counts(1.0, 1.0).measurement(n_on)?.n_on;
                return Ok(Measurement::with_model(n_on, model));
            }
            Self::Model(model) => {
                return Err(bad!("the model must be from {MIN_MODEL:e} to {MAX_COUNT:e}, not {model:?}"));
            }
            Self::Counts(n_off, alpha) => (n_off, alpha),
            Self::Estimate(estimate, error) if estimate > 0.0 && error > 0.0 => {
                ((estimate / error).powi(2), error * error / estimate)
            }
            Self::Estimate(estimate, error) => {
                return Err(bad!(
                    "the background and its error must be positive, not {estimate} and {error}"
                ));
            }
        };
        if !(MIN_ALPHA..=MAX_ALPHA).contains(&alpha) {
            return Err(bad!(
                "alpha and tau must be from {MIN_ALPHA:e} to {MAX_ALPHA:e}, and alpha is {alpha:?}"
            ));
        }
        for (name, count) in [("n_on", n_on), ("n_off", n_off)] {
            if !(0.0..=MAX_COUNT).contains(&count) {
                return Err(bad!("{name} must be from 0 to {MAX_COUNT:e}, not {count:?}"));
            }
        }
        // `Measurement::new` sets tiny counts to 0, as in a map. A positive estimate must not become 0 that way.
        let measurement = Measurement::new(n_on, n_off, alpha);
        let kept =
            measurement.filter(|measurement| measurement.n_off > 0.0 || matches!(self, Self::Counts(..)));
        kept.ok_or_else(|| bad!("the background's error is over 30 times the background itself"))
    }
}

/// The results for one measurement. Serialises to the command's JSON output.
#[derive(Clone, Debug)]
pub struct Point {
    /// The counts and alpha.
    pub measurement: Measurement,
    /// Each recipe's Z, or NaN where it is undefined.
    pub significances: Vec<(Recipe, f64)>,
    /// n_on - alpha n_off.
    pub excess: f64,
    /// The lower and upper errors on the excess.
    pub errors: [f64; 2],
    /// The upper limit on the signal.
    pub upper_limit: f64,
    /// The confidence level of the upper limit, in sigma.
    pub limit_sigma: f64,
}

/// Evaluates one measurement with each of `recipes`. Fails if a value is out of range.
pub fn point(n_on: f64, background: Background, recipes: &[Recipe], limit_sigma: f64) -> Result<Point> {
    crate::job::check_limit_sigma(limit_sigma)?;
    let measurement = background.measurement(n_on)?;
    let Measurement { n_on, n_off, alpha } = measurement.at_limit();
    let (excess, distance) =
        (stats::excess(n_on, n_off, alpha), |sigmas| stats::profile_distance(n_on, n_off, alpha, sigmas));
    Ok(Point {
        measurement,
        significances: suitable(recipes, measurement)?
            .into_iter()
            .map(|recipe| (recipe, recipe.z(n_on, n_off, alpha)))
            .collect(),
        excess,
        // With no counts on a model, the mean is at its bound of 0 already.
        errors: [if measurement.has_model() && n_on == 0.0 { 0.0 } else { distance(-1.0) }, distance(1.0)],
        upper_limit: excess + distance(limit_sigma),
        limit_sigma,
    })
}

/// With a model only the two recommended recipes are kept, since the others differ in how they treat its error.
pub(super) fn suitable(recipes: &[Recipe], measurement: Measurement) -> Result<Vec<Recipe>> {
    let suits = |recipe: &Recipe| !measurement.has_model() || Recipe::RECOMMENDED.contains(recipe);
    let kept: Vec<_> = recipes.iter().copied().filter(suits).collect();
    if kept.is_empty() && !recipes.is_empty() {
        return Err(misuse!("with a model the recipes are z_bi, the exact Poisson test, and z_pl, Cash's"));
    }
    Ok(kept)
}

/// The key of a recipe's p-value, such as `p_bi` for `z_bi`. Only recommended recipes have one.
pub(super) fn p_key(recipe: Recipe) -> Option<String> {
    Recipe::RECOMMENDED.contains(&recipe).then(|| recipe.to_string().replace("z_", "p_"))
}

impl serde::Serialize for Point {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let Measurement { n_on, n_off, alpha } = self.measurement.shown();
        let inputs = [
            ("n_on", n_on),
            ("n_off", n_off),
            ("alpha", alpha),
            ("tau", alpha.recip()),
            ("background", self.measurement.background()),
        ];
        inputs.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        for &(recipe, z) in &self.significances {
            map.serialize_entry(&recipe, &z)?;
            if let Some(key) = p_key(recipe) {
                map.serialize_entry(&key, &PValue::of(z).value())?;
                map.serialize_entry(&format!("log10_{key}"), &PValue::of(z).log10)?;
            }
        }
        let undefined: Vec<_> =
            self.significances.iter().filter(|(_, z)| z.is_nan()).map(|(recipe, _)| recipe).collect();
        map.serialize_entry("undefined", &undefined)?;
        let [err_lo, err_hi] = self.errors;
        let signal = [
            ("excess", self.excess),
            ("err_lo", err_lo),
            ("err_hi", err_hi),
            ("upper_limit", self.upper_limit),
            ("limit_sigma", self.limit_sigma),
        ];
        signal.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}
