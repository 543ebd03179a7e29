//! Null skies, against distributions and random numbers that the tests make themselves.

mod agreement;
mod calibration;
mod command;
mod enumeration;
mod samplers;

use crate::support::{Folder, Written, run_only_on};
use crate::{AnyBackend, Test};
use skymap::analysis::{Counts, Factor, Job, MapSpec, OffPixels, Radius, Ring, Summary, Trials};
use skymap::backend::Kind;

pub const ON_EVERY_BACKEND: &[&[Test<AnyBackend>]] = &[samplers::TESTS, enumeration::TESTS];
pub const AGAINST_THE_REFERENCE: &[Test<AnyBackend>] = agreement::TESTS;
pub const ON_THE_HOST: &[&[Test<Folder>]] = &[samplers::host::TESTS, calibration::TESTS, command::TESTS];

/// The summary, and each sky's highest Z_Bi.
fn simulate(folder: &Folder, backend: &AnyBackend, job: Job, trials: Trials) -> (Summary, Vec<f64>) {
    let trials = Some(Trials { save: Some(folder.path("maxima.fits")), ..trials });
    let summary = run_only_on(backend, Job { trials, ..job });
    (summary, maxima(folder, "maxima.fits"))
}

fn maxima(folder: &Folder, name: &str) -> Vec<f64> {
    // CFITSIO reads a float32 infinity as itself.
    Written::open(&folder.path(name), serde_json::Value::Null).image("SKY_MAXIMA")
}

fn skies(count: u64) -> Trials {
    Trials { count, seed: 0x1234_5678_9abc_def0, ..Trials::default() }
}

/// The reference is a thousand times slower.
fn affordable(backend: &AnyBackend, count: u64) -> u64 {
    if backend.kind() == Kind::Reference { count / 20 } else { count }
}

/// on.fits and off.fits, with this alpha.
fn with_alpha(folder: &Folder, alpha: Factor) -> Job {
    Job { off_pixels: Some(OffPixels::Independent), ..folder.job_with(alpha) }
}

/// on.fits, with rings of these radii in pixels.
fn with_ring(folder: &Folder, acceptance: Factor, radii: [f64; 2]) -> Job {
    let ring = Ring { inner: Radius::Pixels(radii[0]), outer: Radius::Pixels(radii[1]), iteration: None };
    Job {
        counts: Counts::Ring { on: MapSpec::parse(folder.path("on.fits")), acceptance, ring },
        ..folder.job()
    }
}

/// on.fits, against this model.
fn with_model(folder: &Folder, axes: &[usize], model: &[f64]) -> Job {
    let (on, model) = (MapSpec::parse(folder.path("on.fits")), map(folder, "model.fits", axes, model));
    Job { counts: Counts::Model { on, model }, ..folder.job() }
}

fn map(folder: &Folder, name: &str, axes: &[usize], values: &[f64]) -> MapSpec {
    folder.put_image(name, axes, values);
    MapSpec::parse(folder.path(name))
}

fn ln_binomial(count: f64, events: f64, alpha: f64) -> f64 {
    let ways = xsf::gammaln(events + 1.0) - xsf::gammaln(count + 1.0) - xsf::gammaln(events - count + 1.0);
    ways + count * alpha.ln() - events * alpha.ln_1p()
}
