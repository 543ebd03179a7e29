//! Making input files, running the command and reading its output, all without skymap's own code.

mod files;
mod folder;
mod output;

pub use files::{Hdu, TAN, empty_primary, image, table};
pub use folder::Folder;
pub use output::Written;

/// Relative to max(1, |exact|); infinite unless values that are not finite are alike.
pub fn error(found: f64, exact: f64) -> f64 {
    if found == exact || (found.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    let error = (found - exact).abs() / exact.abs().max(1.0);
    if error.is_nan() { f64::INFINITY } else { error }
}

#[track_caller]
pub fn assert_close(found: &[f64], exact: &[f64], tolerance: f64) {
    assert_eq!(found.len(), exact.len());
    for (index, (&found, &exact)) in found.iter().zip(exact).enumerate() {
        assert!(error(found, exact) <= tolerance, "value {index} is {found}, not {exact}");
    }
}

/// Whole counts below `limit` with no pattern that a misplaced pixel could keep.
pub fn counts(seed: u64, len: usize, limit: u32) -> Vec<f64> {
    use rand::prelude::*;
    let mut random = StdRng::seed_from_u64(seed);
    (0..len).map(|_| random.random_range(0..limit).into()).collect()
}
