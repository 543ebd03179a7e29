//! Surveys the inputs before a job starts, for properties that the files do not state.

mod acceptance;
mod gaps;
mod lost_alphas;
mod off_noise;
mod plane_weights;

pub use off_noise::{OffNoise, OffSample};

use super::Dataset;
use super::input_maps::{InputMaps, ReadBuffers};
use crate::Result;
use crate::backend::sums::Summands;
use crate::backend::{Pixels, Values};
use crate::maps::{Block, Geometry};
use crate::observer::Control;
use std::hash::BuildHasher;

/// The inputs are sampled in this many stretches of consecutive pixels.
const STRETCHES: usize = 48;
const STRETCH_PIXELS: usize = 256;

/// Finds the acceptances that are only noise, and the alphas that gammapy has lost.
pub(super) fn mend_alphas(inputs: &mut InputMaps, control: Control) -> Result<()> {
    if inputs.has_acceptances {
        inputs.acceptance_noise = [acceptance::noise(inputs, 0)?, acceptance::noise(inputs, 1)?];
    }
    if inputs.off.is_some() && inputs.scalar_alpha().is_none() {
        inputs.restored_alphas = lost_alphas::restore(inputs, control)?;
    }
    Ok(())
}

impl Dataset<'_> {
    /// Whether the on acceptance is the shape of the background, and not merely the numerator of alpha.
    pub fn acceptance_has_shape(&self, control: Control) -> Result<bool> {
        // The acceptances of different datasets have no common scale.
        Ok(self.inputs.len() == 1 && acceptance::has_shape(self.maps(), control)?)
    }

    /// The finite values of one input, in rising order, at a sample of the first dataset's pixels.
    pub fn sample(&self, input: fn(Pixels) -> Values) -> Vec<f64> {
        let mut values = vec![];
        each_stretch(self.maps(), |summands, len| {
            let first = values.len();
            values.resize(first + len, 0.0);
            input(summands.pixels).copy_to(&mut values[first..]);
        });
        values.retain(|value: &f64| value.is_finite());
        values.sort_by(f64::total_cmp);
        values
    }

    /// Makes later reads supply the on acceptance as the background's shape.
    pub fn use_acceptance(&mut self, control: Control) -> Result<()> {
        let are_several = self.inputs.len() > 1;
        let planes = self.summed_planes.clone().or(are_several.then(|| 0..self.geometry.planes()));
        for inputs in &mut self.inputs {
            inputs.sums_acceptance = true;
            if let Some(planes) = planes.clone() {
                inputs.plane_weights = plane_weights::find(inputs, planes, are_several, control)?;
            }
        }
        Ok(())
    }
}

/// The blocks to sample: all of a small map, or else stretches chosen by a hash.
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

/// Calls `visit` with each stretch and its length. Skips bad stretches: the main pass reports the first fault.
fn each_stretch(inputs: &InputMaps, mut visit: impl FnMut(Summands, usize)) {
    let mut buffers = ReadBuffers::default();
    for block in stretches(&inputs.geometry) {
        _ = inputs.read(&block, &mut buffers).map(|summands| visit(summands, block.len()));
    }
}
