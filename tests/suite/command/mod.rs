//! The job, from files to a file.

mod backgrounds;
mod cubes;
mod damaged;
mod discs;
mod engine;
pub mod gpu;
mod healpix;
mod images;
mod main_job;
mod mutations;
mod safety;
mod same_sky;

use crate::Test;
use crate::support::Folder;

pub const ON_THE_HOST: &[&[Test<Folder>]] = &[
    main_job::TESTS,
    engine::TESTS,
    images::TESTS,
    backgrounds::TESTS,
    cubes::TESTS,
    discs::TESTS,
    healpix::TESTS,
    same_sky::TESTS,
    damaged::TESTS,
    safety::TESTS,
    mutations::TESTS,
];

/// The usual job, on what [`Folder::put_pair`] writes.
const PAIR: &str = "--on on.fits --off off.fits --alpha 0.2";
