//! Exact significance maps for gamma-ray astronomy: Li & Ma's Z_PL and the binomial Z_Bi.
//!
//! [`z_pl`], [`z_bi`] and [`significance`] work on ndarray views, [`analysis::run`] on FITS files, and
//! [`stats`] on one measurement. [`calculator`] compares recipes and plans observations.

// Each module uses only those below it.
#[cfg(feature = "python")]
mod python;

pub mod cli;

pub mod selftest;

pub mod calculator;

pub mod arrays;

pub mod analysis;

pub mod backend;

pub mod stats;

mod maps;

mod sky;

mod fits;

mod plot;

mod target;

mod distinct;
mod error;
mod memory;
mod observer;
mod parallel;

pub use arrays::{significance, z_bi, z_pl};
pub use error::{Error, Result};
pub use observer::Observer;
