//! The values of pixels.

mod exact;
mod host;
mod properties;
mod rules;

use crate::support::Folder;
use crate::{AnyBackend, Test};
use skymap::backend::{Backend, Pixels, Significances, Values};

pub const ON_EVERY_BACKEND: &[&[Test<AnyBackend>]] = &[exact::TESTS, rules::TESTS, properties::TESTS];
pub const ON_THE_HOST: &[&[Test<Folder>]] = &[host::TESTS];

/// n_on, n_off and alpha.
type Case = [f64; 3];

/// Z_PL and Z_Bi of each pixel.
fn evaluate_pixels(backend: &dyn Backend, pixels: Pixels, len: usize) -> Vec<[f32; 2]> {
    let (mut z_pl, mut z_bi) = (vec![7.0; len], vec![7.0; len]);
    backend.evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) }).unwrap();
    z_pl.into_iter().zip(z_bi).map(Into::into).collect()
}

fn with_pixels<T>(cases: &[Case], action: impl FnOnce(Pixels) -> T) -> T {
    let columns = [0, 1, 2].map(|column| cases.iter().map(|case| case[column]).collect::<Vec<_>>());
    let [n_on, n_off, alpha] = columns.each_ref().map(|column| Values::F64(column));
    action(Pixels { n_on, n_off, alpha })
}

fn evaluate(backend: &dyn Backend, cases: &[Case]) -> Vec<[f32; 2]> {
    with_pixels(cases, |pixels| evaluate_pixels(backend, pixels, cases.len()))
}

/// The promised accuracy of Z_PL and Z_Bi.
fn tolerances([n_on, n_off, _]: Case) -> [f64; 2] {
    let small_fraction = [n_on, n_off].iter().any(|count| *count < 8.0 && count.fract() != 0.0);
    [1e-5, if small_fraction { 1e-4 } else { 1e-5 }]
}

#[track_caller]
fn assert_accurate(case: Case, found: [f32; 2], exact: [f64; 2]) {
    for ((found, exact), tolerance) in found.into_iter().zip(exact).zip(tolerances(case)) {
        assert!(
            crate::support::error(found.into(), exact) <= tolerance,
            "{case:?} gives {found}, not {exact}"
        );
    }
}
