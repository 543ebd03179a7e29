//! Exact significance maps for gamma-ray astronomy: Li & Ma's Z_PL and the binomial Z_Bi.
//!
//! [`z_pl`], [`z_bi`] and [`significance`] work on ndarray views, [`analysis::run`] on FITS files, and
//! [`stats`] on one measurement. [`calculator`] compares recipes and plans observations.

#![cfg_attr(test, allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking"))]

// Each module uses only those in the groups below its own.
#[cfg(feature = "python")]
mod python;

pub mod cli;

pub mod arrays;
pub mod calculator;
pub mod selftest;

pub mod analysis;

mod products;

mod trials;

mod estimator;

mod events;
mod fit;

mod background;
mod flux;

mod dataset;
mod tiling;

mod job;
mod regions;

mod maps;

mod operand;

pub mod backend;

mod plot;
mod sky;

mod fits;
pub mod stats;

mod output_file;

mod storage;

mod lists;
mod memory;
mod observer;
mod parallel;

mod error;

pub use arrays::{significance, z_bi, z_pl};
pub use error::{Error, Result};
pub use observer::Observer;
