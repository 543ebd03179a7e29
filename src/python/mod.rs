//! `skymap._native`, which python/skymap wraps. Its signatures are in python/skymap/_native.pyi.

mod array;
mod interrupt;

use crate::arrays::{Statistic, Stored, evaluate, write_stand_in};
use crate::cli::{self, Answer};
use crate::error::{Context, bad};
use crate::observer::Control;
use crate::parallel::cores;
use crate::target::Target;
use crate::{Error, Result};
use array::{Borrowed, broadcast};
use interrupt::interruptibly;
use numpy::{PyArrayDyn, PyArrayMethods};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use pythonize::pythonize;
use std::collections::HashMap;
use std::ffi::OsString;

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Fewer elements take less time than handing over the interpreter would.
const KEEP_GIL_BELOW: usize = 1 << 9;
/// Fewer are done before anyone could press Ctrl-C.
const WATCH_FROM: usize = 1 << 22;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) | Error::Usage(message) => PyValueError::new_err(message),
            Error::File(message, kind) => std::io::Error::new(kind, message).into(),
            Error::Device(message) => PyOSError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// `None` if an operand must be converted first.
#[pyfunction]
fn statistic<'py>(
    is_binomial: bool,
    n_on: &Bound<'py, PyAny>,
    n_off: &Bound<'py, PyAny>,
    alpha: &Bound<'py, PyAny>,
    threads: Option<i64>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, statistic) = (n_on.py(), if is_binomial { Statistic::ZBi } else { Statistic::ZPl });
    let [Some(n_on), Some(n_off), Some(alpha)] = [n_on, n_off, alpha].map(Borrowed::new) else {
        return Ok(None);
    };
    let borrowed = [n_on, n_off, alpha];
    let shape = broadcast(&borrowed);
    let transposed = shape.len() > 1 && borrowed.iter().all(|array| array.reads_well_transposed(shape.len()));
    let operands = borrowed.each_ref().map(|array| array.operand(transposed));
    let operands = operands.each_ref().map(|operand| &**operand);
    // numpy's own call raises MemoryError where the crate's would panic.
    let array = EMPTY.import(py, "numpy", "empty")?.call1((
        &shape,
        numpy::dtype::<f32>(py),
        if transposed { "F" } else { "C" },
    ))?;
    let mut written = array.cast::<PyArrayDyn<f32>>()?.try_readwrite()?;
    let mut view = written.as_array_mut();
    let out = view.as_slice_memory_order_mut().unwrap_or_default();

    let len = out.len();
    let mut work = |control: Control| evaluate(statistic, operands, (&shape, transposed), out, control);
    let threads = threads.map_or(cores().get(), |threads| usize::try_from(threads).unwrap_or(0));
    if threads == 0 {
        return Err(bad!("threads must be at least 1").into());
    }
    if len < KEEP_GIL_BELOW {
        work(Control { observer: &(), threads })?;
    } else if len < WATCH_FROM {
        py.detach(|| work(Control { observer: &(), threads }))?;
    } else {
        interruptibly(py, None, |observer| work(Control { observer, threads }))?;
    }
    drop(written);
    Ok(Some(if shape.is_empty() { array.get_item(())? } else { array }))
}

/// Writes an array, broadcast to `shape`, as a FITS file.
#[pyfunction]
fn write_array(
    path: PathBuf,
    array: &Bound<PyAny>,
    shape: Vec<usize>,
    cards: &str,
    ordering: Option<&str>,
) -> PyResult<()> {
    let borrowed =
        Borrowed::new(array).ok_or_else(|| bad!("an array must hold real numbers, on at most 32 axes"))?;
    let operand = borrowed.operand(false);
    interruptibly(array.py(), None, |observer| {
        let control = Control { observer, threads: cores().get() };
        write_stand_in(&path, (&*operand, &shape), (cards.as_bytes(), ordering), control)
    })
}

/// The command's answer to these arguments, as its JSON has it and as text.
#[pyfunction]
fn answer<'py>(
    py: Python<'py>,
    arguments: Vec<OsString>,
    stand_ins: HashMap<PathBuf, PathBuf>,
    progress: Option<&Bound<'py, PyAny>>,
) -> PyResult<(Bound<'py, PyAny>, String)> {
    let answer: Answer = interruptibly(py, progress, |observer| cli::answer(arguments, stand_ins, observer))?;
    match answer.mismatch() {
        Some(message) => Err(PyRuntimeError::new_err(message)),
        None => Ok((pythonize(py, &answer)?, answer.to_string())),
    }
}

/// An output's bytes, unpacked, and where its maps lie in them.
#[pyfunction]
fn read_output(py: Python<'_>, path: PathBuf) -> PyResult<(Bound<'_, PyBytes>, Bound<'_, PyAny>)> {
    let Stored { file, layers } = interruptibly(py, None, |observer| {
        Stored::open(&path, Control { observer, threads: 1 }).about(path.display())
    })?;
    let len = file.bytes.metadata()?.len() as usize;
    let bytes = PyBytes::new_with(py, len, |bytes| Ok(py.detach(|| file.bytes.read_exact_at(bytes, 0))?))?;
    Ok((bytes, pythonize(py, &layers)?))
}

/// As the command writes a file: whole or not at all, and gzipped if its name says so.
#[pyfunction]
fn write_file(
    py: Python<'_>,
    path: PathBuf,
    bytes: &[u8],
    overwrite: bool,
    inputs: Vec<PathBuf>,
) -> PyResult<()> {
    interruptibly(py, None, |observer| -> Result<()> {
        let target = Target::check(&path, overwrite, inputs.iter().map(PathBuf::as_path))?;
        let staged = target.stage_with(|out| out.write_all(bytes))?;
        crate::target::Staged::publish(vec![staged.packed(Control { observer, threads: 1 })?])
    })
}

/// Fails as the command would before it starts.
#[pyfunction]
fn check_output(path: PathBuf, overwrite: bool, inputs: Vec<PathBuf>) -> Result<()> {
    Target::check(&path, overwrite, inputs.iter().map(PathBuf::as_path)).map(drop)
}

/// The file that a MAP as typed is in, and what follows its name.
#[pyfunction]
fn split_map(typed: OsString) -> (OsString, OsString) {
    let spec = crate::maps::MapSpec::parse(typed);
    (spec.path.clone().into(), crate::maps::MapSpec { path: PathBuf::new(), ..spec }.typed())
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{answer, check_output, main, read_output, split_map, statistic, write_array, write_file};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
