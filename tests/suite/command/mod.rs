//! The job, from files to a file.

mod background_check;
mod backgrounds;
mod cubes;
mod damaged;
mod datasets;
mod deficits;
mod discs;
mod engine;
mod events;
mod false_sources;
mod fits;
mod flags;
mod fluxes;
pub mod gpu;
mod healpix;
mod hot_spots;
mod images;
mod intervals;
mod lost_alphas;
mod main_job;
mod models;
mod mutations;
mod outputs;
mod released;
mod safety;
mod same_sky;

use crate::Test;
use crate::support::Folder;

pub const ON_THE_HOST: &[&[Test<Folder>]] = &[
    main_job::TESTS,
    engine::TESTS,
    images::TESTS,
    backgrounds::TESTS,
    models::TESTS,
    datasets::TESTS,
    fluxes::TESTS,
    fits::TESTS,
    events::TESTS,
    deficits::TESTS,
    cubes::TESTS,
    discs::TESTS,
    hot_spots::TESTS,
    background_check::TESTS,
    flags::TESTS,
    false_sources::TESTS,
    lost_alphas::TESTS,
    released::TESTS,
    intervals::TESTS,
    outputs::TESTS,
    healpix::TESTS,
    same_sky::TESTS,
    damaged::TESTS,
    safety::TESTS,
    mutations::TESTS,
];

/// The usual job, on what [`Folder::put_pair`] writes.
const PAIR: &str = "--on on.fits --off off.fits --alpha 0.2";
