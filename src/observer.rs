//! How a running job talks to whoever started it.

use crate::{Error, Result};

/// Called from any of a job's threads. `()` ignores everything.
pub trait Observer: Sync {
    /// Something that the user should know, though the job goes on.
    fn warn(&self, _message: &str) {}

    /// Evaluation starts, or starts again, on so many pixels, rows or cases.
    fn start(&self, _pixels: usize) {}

    /// So many more are done.
    fn advance(&self, _pixels: usize) {}

    /// Asked often. True ends the job with [`Error::Interrupted`] and leaves no file behind.
    fn should_stop(&self) -> bool {
        false
    }
}

impl Observer for () {}

/// What long steps need from their caller.
#[derive(Clone, Copy)]
pub(crate) struct Control<'a> {
    pub observer: &'a dyn Observer,
    pub threads: usize,
}

impl Control<'_> {
    /// For short work on the caller's own thread.
    pub const SILENT: Self = Self { observer: &(), threads: 1 };

    pub fn proceed(self) -> Result<()> {
        if self.observer.should_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
