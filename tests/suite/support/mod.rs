//! Making input files, running the command and reading its output, all without skymap's own code.

mod files;
mod folder;
mod output;

pub use files::{Hdu, TAN, empty_primary, image, table};
pub use folder::Folder;
pub use output::Written;

use skymap::analysis::{Job, Summary, run_on};
use skymap::backend::{Backend, Choice, Kind};

/// With `Choice::Auto`, the CPU would take over from a GPU that fails, and the test would pass.
#[track_caller]
pub fn run_only_on(backend: &(dyn Backend + 'static), job: Job) -> Summary {
    let choice = match backend.kind() {
        Kind::Gpu => Choice::Gpu,
        Kind::Cpu => Choice::Cpu,
        Kind::Reference => Choice::Reference,
    };
    let summary = run_on(&Job { backend: choice, ..job }, &(), backend).unwrap();
    assert_eq!((summary.backend, summary.device.as_str()), (backend.kind(), backend.device()));
    summary
}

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

/// A mean of 0 or NaN is its own count.
pub fn poisson(seed: u64, len: usize, mean: impl Fn(usize) -> f64) -> Vec<f64> {
    use rand::prelude::*;
    let mut random = StdRng::seed_from_u64(seed);
    let mut draw = |mean: f64| rand_distr::Poisson::new(mean).map_or(mean, |law| law.sample(&mut random));
    (0..len).map(|index| draw(mean(index))).collect()
}

/// For a square image: each pixel's sum over those between two distances from it.
pub fn ring_sums(side: usize, [inner, outer]: [isize; 2], values: &[f64]) -> Vec<f64> {
    let square = (-outer..=outer).flat_map(|dy| (-outer..=outer).map(move |dx| (dx, dy)));
    let ring: Vec<_> =
        square.filter(|(dx, dy)| (inner * inner..=outer * outer).contains(&(dx * dx + dy * dy))).collect();
    let sum = |index: usize| {
        let shifted = |place: usize, by| place.checked_add_signed(by).filter(|&place| place < side);
        let pixels = ring.iter().filter_map(|&(dx, dy)| {
            Some(shifted(index / side % side, dy)? * side + shifted(index % side, dx)?)
        });
        pixels.map(|pixel| values[index - index % (side * side) + pixel]).sum()
    };
    (0..values.len()).map(sum).collect()
}

/// In a square image or a cube of them.
pub fn distance(side: usize, index: usize, [x, y]: [f64; 2]) -> f64 {
    ((index % side) as f64 - x).hypot((index / side % side) as f64 - y)
}
