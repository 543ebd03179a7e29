//! Why a job did not finish.

use std::fmt::Display;

/// Each message is one line that names the file, where there is one, and the cause. An option is named in
/// backticks, as `off_pixels` or `off_pixels=ring`.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad input.
    #[error("{0}")]
    Input(String),
    /// A file could not be read or written.
    #[error("{0}")]
    File(String, std::io::ErrorKind),
    /// Options that do not go together.
    #[error("{0}")]
    Usage(String),
    /// The GPU is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// The [`crate::Observer`] asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error::Input`] from a format string.
macro_rules! bad {
    ($($message:tt)*) => { $crate::Error::Input(format!($($message)*)) };
}
pub(crate) use bad;

/// An [`Error::Usage`] from a format string.
macro_rules! misuse {
    ($($message:tt)*) => { $crate::Error::Usage(format!($($message)*)) };
}
pub(crate) use misuse;

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::File(error.to_string(), error.kind())
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        bad!("not enough memory")
    }
}

pub(crate) trait Context<T> {
    /// Says what an [`Error::Input`] or an [`Error::File`] is about.
    fn about(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn about(self, subject: impl Display) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error::Input(cause) => bad!("{subject}: {cause}"),
            Error::File(cause, kind) => Error::File(format!("{subject}: {cause}"), kind),
            other => other,
        })
    }
}

/// Room in a buffer whose length comes from a file, failing instead of aborting if memory is short. If it
/// has to grow it starts again as zeros, whose pages cost nothing until some thread uses them.
pub(crate) fn try_resize<T: bytemuck::Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        *buffer = vec![];
        *buffer = bytemuck::try_zeroed_vec(len).map_err(|()| bad!("not enough memory"))?;
    }
    Ok(&mut buffer[..len])
}
