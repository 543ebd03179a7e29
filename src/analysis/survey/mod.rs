//! What a job learns of its inputs before it starts, because files do not say it.

mod acceptance;
mod gaps;
mod lost_alphas;
mod off_noise;
mod plane_weights;

pub(super) use off_noise::{OffNoise, OffSample};

use super::inputs::{Inputs, ReadBuffers};
use super::{Job, OffPixels};
use crate::backend::sums::Summands;
use crate::maps::{Block, Geometry};
use crate::observer::Control;
use crate::{Error, Result};
use std::hash::BuildHasher;

/// The sample is so many stretches of consecutive pixels.
const STRETCHES: usize = 48;
const STRETCH_PIXELS: usize = 256;

/// Sets how the inputs are to be read, or refuses a guess about them that they contradict.
pub(super) fn survey(job: &Job, inputs: &mut Inputs, control: Control) -> Result<()> {
    if inputs.has_acceptances {
        inputs.acceptance_noise = [acceptance::noise(inputs, 0)?, acceptance::noise(inputs, 1)?];
    }
    if inputs.off.is_some() && inputs.scalar_alpha().is_none() {
        inputs.restored_alphas = lost_alphas::restore(inputs, control)?;
    }
    inputs.sums_acceptance = job.ring().is_some()
        || (job.off_pixels_in_force() == Some(OffPixels::Ring) && acceptance::has_shape(inputs, control)?);
    if let Some(planes) = job.sum_planes.as_ref().filter(|_| inputs.sums_acceptance) {
        inputs.plane_weights = plane_weights::find(inputs, planes.resolve(inputs)?, control)?;
    }
    let is_guessed = job.off_pixels.is_none() && job.off_pixels_in_force().is_some();
    if let Some(off) = inputs.off.as_ref().filter(|_| is_guessed)
        && OffSample::of(inputs).noise == OffNoise::Shared
    {
        return Err(Error::Usage(format!(
            "--radius needs --off-pixels here, because neighbouring pixels of {} differ far less than independent \
             counts do. Give '--off-pixels ring' if each is already a sum over a ring, or '--off-pixels \
             independent' to sum them all the same",
            off.spec
        )));
    }
    Ok(())
}

/// All of a small map, or else stretches at places that follow no pattern of the map's.
fn stretches(geometry: &Geometry) -> impl Iterator<Item = Block> + use<> {
    let pixels = geometry.plane_pixels();
    let in_plane = pixels.div_ceil(STRETCH_PIXELS);
    let all = in_plane * geometry.planes();
    crate::parallel::chunks(0..all, all.div_ceil(STRETCHES)).map(move |among| {
        let chosen = among.start + rustc_hash::FxBuildHasher.hash_one(among.start) as usize % among.len();
        let (plane, first) = (chosen / in_plane, chosen % in_plane * STRETCH_PIXELS);
        Block { planes: plane..plane + 1, pixels: first..pixels.min(first + STRETCH_PIXELS) }
    })
}

/// Shows `visit` each stretch and its length. One with a fault is left for the job, which names the first.
fn each_stretch(inputs: &Inputs, mut visit: impl FnMut(Summands, usize)) {
    let mut buffers = ReadBuffers::default();
    for block in stretches(&inputs.geometry) {
        _ = inputs.read(&block, &mut buffers).map(|summands| visit(summands, block.len()));
    }
}
