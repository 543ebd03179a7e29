//! The calculator from Python.

use super::interrupt::interruptibly;
use super::keywords::Keywords;
use super::{Report, report};
use crate::calculator::{self, Background, PowerOptions, StudyOptions, Values, parse_values};
use crate::error::misuse;
use crate::job::{Job, one_of};
use crate::lists::distinct;
use clap::ValueEnum;
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[derive(FromPyObject)]
enum Numbers {
    Text(String),
    List(Vec<f64>),
}

impl Keywords<'_> {
    /// A keyword's list of numbers. `default` is written as on the command line, and is empty for none.
    fn values(&self, name: &str, default: &str) -> PyResult<Option<Values>> {
        let given =
            self.get(
                name,
                "one number or more, or a range such as \"0.5:1000:50\"",
                |numbers| match numbers {
                    Numbers::Text(text) => parse_values(&text).ok(),
                    Numbers::List(numbers) => (!numbers.is_empty()).then_some(Values(numbers)),
                },
            )?;
        Ok(given.or_else(|| parse_values(default).ok()))
    }

    fn required_values(&self, name: &str, default: &str) -> PyResult<Values> {
        Ok(self.values(name, default)?.ok_or_else(|| misuse!("{name}= is required"))?)
    }

    fn study(&self) -> PyResult<StudyOptions> {
        Ok(StudyOptions {
            background: self.required_values("background", "")?,
            tau: self.values("tau", "")?,
            alpha: self.values("alpha", "")?,
            claim: self.required_values("claim", StudyOptions::CLAIM)?,
            recipes: self.choices("recipes")?.unwrap_or_default(),
            plot: self.path("plot")?,
            overwrite: self.flag("overwrite")?,
        })
    }
}

#[pyfunction]
pub fn point(keywords: Bound<'_, PyDict>) -> PyResult<Report<'_>> {
    let (py, keywords) = (keywords.py(), Keywords(keywords));
    let names = ["n_on", "n_off", "alpha", "tau", "background", "background_error", "model"];
    let [n_on, n_off, alpha, tau, estimate, error, model] = names.map(|name| keywords.number(name));
    let parts @ [n_off, alpha, tau, estimate, error, model] =
        [n_off?, alpha?, tau?, estimate?, error?, model?];
    one_of([("n_off=", n_off), ("background=", estimate), ("model=", model)])?;
    one_of([("alpha=", alpha), ("tau=", tau), ("background_error=", error), ("model=", model)])?;
    if n_off.and(error).is_some() {
        return Err(misuse!("background_error= cannot be used with n_off=").into());
    }
    let recipes = keywords.choices("recipes")?.unwrap_or(vec![ValueEnum::value_variants()]);
    let limit_sigma = keywords.number("limit_sigma")?.unwrap_or(Job::LIMIT_SIGMA);
    let n_on = one_of([("n_on=", n_on?)])?;
    report(
        py,
        calculator::point(n_on, Background::from_parts(parts), &distinct(recipes.concat()), limit_sigma)?,
    )
}

#[pyfunction]
pub fn coverage(keywords: Bound<'_, PyDict>) -> PyResult<Report<'_>> {
    let (py, study) = (keywords.py(), Keywords(keywords).study()?);
    report(py, interruptibly(py, None, |observer| study.coverage(observer))?)
}

#[pyfunction]
pub fn power(keywords: Bound<'_, PyDict>) -> PyResult<Report<'_>> {
    let (py, keywords) = (keywords.py(), Keywords(keywords));
    let options = PowerOptions {
        signal: keywords.values("signal", "")?,
        power: keywords.required_values("power", PowerOptions::POWERS)?,
        study: keywords.study()?,
    };
    report(py, interruptibly(py, None, |observer| options.run(observer))?)
}
