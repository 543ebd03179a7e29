//! `skymap._native`, which python/skymap wraps. Its signatures are in python/skymap/_native.pyi.

mod array;
mod calculator;
mod cluster;
mod interrupt;
mod job;
mod keywords;

use crate::arrays::{Operands, Statistic};
use crate::error::bad;
use crate::job::Spelling;
use crate::observer::Control;
use crate::parallel::cores;
use crate::{Error, cli};
use array::{Borrowed, broadcast, empty};
use interrupt::interruptibly;
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;
use std::ffi::OsString;

/// Below this many elements, releasing the GIL takes longer than the work.
const KEEP_GIL_BELOW: usize = 1 << 9;
/// Below this many elements, the work ends too soon to need checks for Ctrl-C.
const INTERRUPTIBLE_FROM: usize = 1 << 22;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = Spelling::Python.apply(&error.to_string());
        match error {
            Error::Input(_) | Error::Usage(_) => PyValueError::new_err(message),
            Error::File(_, kind) => std::io::Error::new(kind, message).into(),
            Error::Device(_) => PyOSError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// Z_PL or Z_Bi of each element; `None` if Python must convert an operand first.
/// `hidden` has a byte for each result in C order, non-zero if it is masked.
#[pyfunction]
fn statistic<'py>(
    is_binomial: bool,
    n_on: &Bound<'py, PyAny>,
    n_off: &Bound<'py, PyAny>,
    alpha: &Bound<'py, PyAny>,
    hidden: Option<PyReadonlyArray1<u8>>,
    threads: Option<i64>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, statistic) = (n_on.py(), if is_binomial { Statistic::ZBi } else { Statistic::ZPl });
    let [Some(n_on), Some(n_off), Some(alpha)] = [n_on, n_off, alpha].map(Borrowed::new) else {
        return Ok(None);
    };
    let borrowed = [n_on, n_off, alpha];
    let shape = broadcast(&borrowed);
    let transposed = shape.len() > 1
        && hidden.is_none()
        && borrowed.iter().all(|array| array.reads_well_transposed(shape.len()));
    let operands = borrowed.each_ref().map(|array| array.operand(transposed));
    let hidden = hidden.as_ref().map(|hidden| hidden.as_slice()).transpose()?;
    let arrays = operands.each_ref().map(|operand| &**operand);
    let operands = Operands { arrays, hidden, shape: &shape, are_transposed: transposed };
    let array = empty::<f32>(py, &shape, transposed)?;
    let mut written = array.try_readwrite()?;
    let mut view = written.as_array_mut();
    let out = view.as_slice_memory_order_mut().unwrap_or_default();

    let len = out.len();
    let mut work = |control: Control| operands.evaluate(statistic, out, control);
    let threads = threads.map_or(cores().get(), |threads| usize::try_from(threads).unwrap_or(0));
    if threads == 0 {
        return Err(bad!("threads must be at least 1").into());
    }
    if len < KEEP_GIL_BELOW {
        work(Control { observer: &(), threads })?;
    } else if len < INTERRUPTIBLE_FROM {
        py.detach(|| work(Control { observer: &(), threads }))?;
    } else {
        interruptibly(py, None, |observer| work(Control { observer, threads }))?;
    }
    drop(written);
    Ok(Some(if shape.is_empty() { array.get_item(())? } else { array.into_any() }))
}

/// A result as the command's JSON in Python objects, and as the command's text.
type Report<'py> = (Bound<'py, PyAny>, String);

fn report(py: Python<'_>, answer: impl serde::Serialize + std::fmt::Display) -> PyResult<Report<'_>> {
    Ok((pythonize::pythonize(py, &answer)?, answer.to_string()))
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::calculator::{coverage, point, power};
    #[pymodule_export]
    use super::cluster::fit_tile;
    #[pymodule_export]
    use super::job::{Results, analyse, check_outputs, split_map, write_file};
    #[pymodule_export]
    use super::{main, statistic};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
