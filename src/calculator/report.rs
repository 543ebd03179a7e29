//! Formats the calculator's results as text.

use super::{Case, Coverage, Needed, Point, Power};
use crate::backend::Measurement;
use crate::products::brief;
use crate::stats::{PValue, Recipe};
use serde::Serialize;
use std::fmt::{self, Display, Formatter};

/// A coverage report with more rows than this is summarised.
const MAX_ROWS: usize = 60;

impl Display for Point {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Measurement { n_on, n_off, alpha } = self.measurement;
        let [on, off, ratio, tau, background, error] =
            [n_on, n_off, alpha, alpha.recip(), alpha * n_off, alpha * n_off.sqrt()].map(brief);
        let [excess, err_lo, err_hi, limit] =
            [self.excess, self.errors[0], self.errors[1], self.upper_limit].map(brief);
        if self.measurement.has_model() {
            writeln!(f, "n_on {on}; background b = {background}, taken as exact")?;
        } else {
            writeln!(
                f,
                "n_on {on}, n_off {off}, alpha {ratio} (tau {tau}); background b = {background} ± {error}"
            )?;
        }
        writeln!(
            f,
            "excess s = {excess} -{err_lo} +{err_hi}; upper limit {limit} at {} sigma\n",
            self.limit_sigma
        )?;
        for &(recipe, z) in &self.significances {
            let value = if z.is_nan() { "undefined".into() } else { format!("{z:.3}") };
            let chance = if Recipe::RECOMMENDED.contains(&recipe) {
                format!("p = {}; ", PValue::of(z))
            } else {
                String::new()
            };
            let name = match (recipe, self.measurement.has_model()) {
                (Recipe::ZBi, true) => "exact Poisson test",
                (Recipe::ZPl, true) => "Cash",
                _ => recipe.name(),
            };
            writeln!(f, "{recipe:12} {value:>9}  {name:31}  {chance}{}", recipe.verdict())?;
        }
        if self.significances.iter().any(|(_, z)| z.is_nan()) {
            writeln!(
                f,
                "\nA recipe is undefined where it would divide by 0 or take the background to be exactly 0."
            )?;
        }
        Ok(())
    }
}

const CASE_HEADING: &str = "recipe       background       tau  claim";

impl Display for Case {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "{:12} {:10} {:9} {:6}",
            self.recipe,
            brief(self.background),
            brief(self.tau),
            brief(self.claim)
        )
    }
}

#[derive(Serialize)]
pub struct CoverageReport {
    pub results: Vec<Coverage>,
}

impl Display for CoverageReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // By enough to show in the four decimals that are printed.
        let overstates = |result: &Coverage| result.z_true < result.case.claim - 5e-5;
        if self.results.len() <= MAX_ROWS {
            writeln!(f, "{CASE_HEADING}    z_true")?;
            for result @ Coverage { case, z_true } in &self.results {
                writeln!(f, "{case} {z_true:9.4}{}", if overstates(result) { "  overstates" } else { "" })?;
            }
        } else {
            writeln!(f, "The lowest z_true of each recipe and where it is. `json` lists every case.\n")?;
            writeln!(f, "{CASE_HEADING}    lowest    median  overstates in")?;
            let is_alike = |one: &Coverage, other: &Coverage| {
                (one.case.recipe, one.case.claim) == (other.case.recipe, other.case.claim)
            };
            for mut results in self.results.chunk_by(is_alike).map(<[_]>::to_vec) {
                results.sort_by(|one, other| one.z_true.total_cmp(&other.z_true));
                let (Coverage { case, z_true }, median) = (results[0], results[results.len() / 2].z_true);
                let short = results.partition_point(overstates);
                writeln!(f, "{case} {z_true:9.4} {median:9.4}  {short} of {} cases", results.len())?;
            }
        }
        writeln!(f, "\nz_true is the chance of reaching the claim with no signal, as a significance.")?;
        writeln!(f, "An outcome for which a recipe is undefined counts as making no claim.")
    }
}

#[derive(Serialize)]
pub struct PowerReport {
    /// The power at each given signal or, if none was given, at each needed signal.
    results: Vec<Power>,
    needed: Vec<Needed>,
    #[serde(skip)]
    signals: Vec<f64>,
}

impl PowerReport {
    pub fn new(mut results: Vec<Power>, needed: Vec<Needed>, signals: Vec<f64>) -> Self {
        if signals.is_empty() {
            results.extend(needed.iter().map(|&Needed { case, signal, power, .. }| Power {
                case,
                signal,
                power,
            }));
        }
        Self { results, needed, signals }
    }
}

impl Display for PowerReport {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.signals.is_empty() {
            writeln!(f, "{CASE_HEADING}     signal     power")?;
            for Power { case, signal, power } in &self.results {
                let power = if *power < 1e-3 { format!("{power:.2e}") } else { format!("{power:.5}") };
                writeln!(f, "{case} {:10} {power:>9}", brief(*signal))?;
            }
            writeln!(f)?;
        }
        let shown =
            |value: f64| if value.is_nan() { "out of reach".into() } else { brief(value).to_string() };
        writeln!(f, "{CASE_HEADING}  for a power of, needs a signal of")?;
        for Needed { case, power, signal, exposure } in &self.needed {
            writeln!(f, "{case} {:14}% {:>18}", brief(100.0 * power), shown(*signal))?;
            for (&given, &factor) in self.signals.iter().zip(exposure) {
                let times = if factor.is_nan() { "" } else { " times as long" };
                writeln!(
                    f,
                    "{:42}or for a signal of {}, an exposure {}{times}",
                    "",
                    brief(given),
                    shown(factor)
                )?;
            }
        }
        if self.needed.iter().any(|needed| needed.signal.is_nan()) {
            writeln!(
                f,
                "\nAn outcome for which a recipe is undefined makes no claim, however large the signal is."
            )?;
        }
        Ok(())
    }
}
