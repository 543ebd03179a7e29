//! A Python call's keywords as typed values, with errors in Python's words.

use crate::error::misuse;
use crate::lists;
use clap::ValueEnum;
use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};

pub struct Keywords<'py>(pub Bound<'py, PyDict>);

/// A keyword that takes one value, or several.
#[derive(FromPyObject)]
enum Words {
    One(String),
    Several(Vec<String>),
}

#[derive(FromPyObject)]
enum Whole {
    Exact(u64),
    /// Such as 1e4.
    Float(f64),
}

impl Keywords<'_> {
    /// `None` and `False` leave a keyword out. If the value has another type, or `convert` refuses it, the error says
    /// what is `wanted`.
    pub fn get<T: for<'py> FromPyObjectOwned<'py>, U>(
        &self,
        name: &str,
        wanted: &str,
        convert: impl FnOnce(T) -> Option<U>,
    ) -> PyResult<Option<U>> {
        let is_given = |value: &Bound<PyAny>| !value.is_none() && !value.is(PyBool::new(value.py(), false));
        let Some(value) = self.0.get_item(name)?.filter(is_given) else { return Ok(None) };
        match value.extract().ok().and_then(convert) {
            None => Err(misuse!("{name}= must be {wanted}, not {:.60}", value.repr()?.to_string()).into()),
            converted => Ok(converted),
        }
    }

    pub fn number(&self, name: &str) -> PyResult<Option<f64>> {
        self.get(name, "a number", Some)
    }

    pub fn whole(&self, name: &str) -> PyResult<Option<u64>> {
        self.get(name, "a whole number from 0", |whole| match whole {
            Whole::Exact(whole) => Some(whole),
            Whole::Float(number) => crate::job::exactly_whole(number),
        })
    }

    pub fn flag(&self, name: &str) -> PyResult<bool> {
        self.0.get_item(name)?.map_or(Ok(false), |value| value.is_truthy())
    }

    pub fn path(&self, name: &str) -> PyResult<Option<std::path::PathBuf>> {
        self.get(name, "a file's name", Some)
    }

    pub fn choice<T: ValueEnum>(&self, name: &str) -> PyResult<Option<T>> {
        self.get(name, &format!("one of {}", names::<T>()), |word: String| T::from_str(&word, true).ok())
    }

    /// Several values of an enum, from a list or from text with commas.
    pub fn choices<T: ValueEnum>(&self, name: &str) -> PyResult<Option<Vec<&'static [T]>>> {
        self.get(name, &format!("all, or some of {}", names::<T>()), |words| {
            let text = match words {
                Words::One(text) => text,
                Words::Several(words) => words.join(","),
            };
            text.split(',').map(|word| lists::named(word.trim())).collect()
        })
    }
}

fn names<T: ValueEnum>() -> String {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>().join(", ")
}
