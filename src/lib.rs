//! Exact significance maps for gamma-ray astronomy: Li & Ma's Z_PL and the binomial Z_Bi.
//!
//! [`significance`] works on arrays, [`analysis::run`] on FITS files, and [`stats`] on one
//! measurement. [`calculator`] compares recipes and plans observations.

// Each module uses only those below it.
pub mod cli;

pub mod calculator;

pub mod analysis;

pub mod backend;

pub mod stats;

mod maps;

mod sky;

mod fits;

mod plot;

mod target;

mod error;
mod memory;
mod observer;
mod parallel;

pub use analysis::significance;
pub use error::{Error, Result};
pub use observer::Observer;
