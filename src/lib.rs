//! Exact significance maps for gamma-ray astronomy.

pub mod backend;
pub mod stats;

mod error;
mod parallel;

pub use error::{Error, Result};
