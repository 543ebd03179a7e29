//! Runs long work on its own thread, while the calling thread handles Python's signals.

use crate::job::Spelling;
use crate::{Observer, Result};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(50);

#[derive(Default)]
struct SharedProgress {
    should_stop: AtomicBool,
    total: AtomicUsize,
    done: AtomicUsize,
    warnings: Mutex<Vec<String>>,
}

impl Observer for SharedProgress {
    fn warn(&self, message: &str) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.iter().any(|earlier| earlier == message) {
            warnings.push(message.into());
        }
    }

    fn start(&self, pixels: usize) {
        self.done.store(0, Relaxed);
        self.total.store(pixels, Relaxed);
    }

    fn advance(&self, pixels: usize) {
        self.done.fetch_add(pixels, Relaxed);
    }

    fn should_stop(&self) -> bool {
        self.should_stop.load(Relaxed)
    }
}

/// `progress` is called now and then with the fraction done. An exception from it or from a signal handler
/// stops the work. Warnings become Python warnings at the end.
pub fn interruptibly<T: Send>(
    py: Python<'_>,
    progress: Option<&Bound<PyAny>>,
    work: impl FnOnce(&dyn Observer) -> Result<T> + Send,
) -> PyResult<T> {
    let (shared, (alive, ended)) = (SharedProgress::default(), mpsc::channel::<()>());
    let outcome = std::thread::scope(|scope| {
        let (shared, ended) = (&shared, Mutex::new(ended));
        let is_running = || {
            ended.lock().is_ok_and(|ended| ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout))
        };
        let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
            let _alive = alive;
            work(shared)
        })?;
        let mut raised = Ok(());
        while raised.is_ok() && py.detach(is_running) {
            let share = shared.done.load(Relaxed) as f64 / shared.total.load(Relaxed).max(1) as f64;
            let report = |progress: &Bound<PyAny>| progress.call1((share.min(1.0),)).map(drop);
            raised = py.check_signals().and_then(|()| progress.map_or(Ok(()), report));
        }
        shared.should_stop.store(raised.is_err(), Relaxed);
        let outcome = py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        raised.map(|()| outcome)
    })?;
    for message in shared.warnings.into_inner().unwrap_or_else(PoisonError::into_inner) {
        py.import("skymap._report")?.call_method1("warn", (Spelling::Python.apply(&message),))?;
    }
    Ok(outcome?)
}
