//! The background check: is Z_PL distributed as it would be on an empty sky with these counts?

mod by_plane;
mod compare;
mod diagnosis;
mod expected_moments;
mod faint_sources;
mod moments;
mod source_mask;

pub use compare::check_background;
pub use diagnosis::{holes_alarm, off_pixels_alarm};
pub use moments::Moments;
pub use source_mask::SourceMask;

use super::Strip;
use super::peaks::ThresholdedMap;
use crate::Result;
use crate::estimator::{Estimation, Sink};
use crate::maps::Geometry;
use crate::output_file::Destination;
use crate::parallel::Pool;
use crate::tiling::EvaluatedBlock;
use serde::Serialize;

/// The sink that gathers the moments for the background check.
pub struct BackgroundChecker<'a> {
    geometry: &'a Geometry,
    has_ring: bool,
    /// With a systematic on alpha, the check's sources are found in this second map, at the nominal alpha.
    pub nominal_map: Option<ThresholdedMap<'a>>,
    parts: Pool<Gathered>,
}

#[derive(Default)]
pub struct Gathered {
    /// One for each hypothesis.
    pub moments: Vec<Moments>,
    /// Counted only with a ring: the pixels with data, even if their ring has none, and the excluded ones.
    pub pixels_with_data: usize,
    pub excluded: usize,
}

impl<'a> BackgroundChecker<'a> {
    pub fn new(estimation: &Estimation<'a>, destination: Destination<'a>) -> Result<Self> {
        let needs_nominal = estimation.estimator.alpha_systematic > 0.0 && !estimation.has_exclusion();
        Ok(Self {
            geometry: &estimation.dataset.geometry,
            has_ring: estimation.estimator.background.ring().is_some(),
            nominal_map: needs_nominal.then(|| ThresholdedMap::new(estimation, destination)).transpose()?,
            parts: Pool::default(),
        })
    }

    /// Merges the threads' results. Call it once, after the last block.
    pub fn gathered(&self) -> Gathered {
        self.parts.drain().fold(Gathered::default(), |mut all, part| {
            all.moments.resize_with(part.moments.len(), Moments::default);
            all.moments.iter_mut().zip(part.moments).for_each(|(moments, part)| moments.merge(part));
            all.pixels_with_data += part.pixels_with_data;
            all.excluded += part.excluded;
            all
        })
    }
}

impl Sink for BackgroundChecker<'_> {
    fn take(&self, results: &EvaluatedBlock) -> Result<()> {
        self.parts.with(|part| {
            if let Some((tile, window)) = results.summed_on.filter(|_| self.has_ring) {
                for (&has_data, &usable) in tile.has_data(window).iter().zip(tile.usable(window)) {
                    part.pixels_with_data += usize::from(has_data);
                    part.excluded += usize::from(has_data & !usable);
                }
            }
            part.moments.resize_with(results.nominal.len(), Moments::default);
            Strip::all(results.block, self.geometry, results.nominal).try_for_each(|strip| {
                for (hypothesis, moments) in part.moments.iter_mut().enumerate() {
                    moments.add(&strip, hypothesis, self.geometry);
                }
                self.nominal_map.iter().try_for_each(|map| map.add(&strip))
            })
        })
    }
}

/// The background check's result: the moments of Z_PL at the nominal alpha, over discs that hold counts and
/// avoid the exclusion or, without one, the hot spots. The moments are NaN if there is no such disc.
#[derive(Clone, Debug, Serialize)]
pub struct BackgroundCheck {
    /// The number of pixels that were checked.
    pub pixels: usize,
    /// The number of pixels left out for being near hot spots.
    pub near_sources: usize,
    /// The mean of Z_PL.
    pub mean: f32,
    /// The standard deviation, or width, of Z_PL.
    pub std: f32,
    /// The mean that an empty sky with the same total counts would give.
    pub expected_mean: f32,
    /// The standard deviation that such a sky would give.
    pub expected_std: f32,
    /// Whether the mean or the width is more than 3 standard errors from its expected value.
    pub is_off: bool,
    /// What is wrong and its likely cause, if the background cannot be trusted.
    pub alarm: Option<String>,
    /// The planes of a cube that fail when checked alone, counted from 1.
    pub failed_planes: Vec<usize>,
}

impl BackgroundCheck {
    /// Corrects `z` to a background with the expected mean and width. Never raises it: a background that came
    /// out low or narrow is no reason to claim more.
    pub(super) fn rescale(&self, z: f32) -> f32 {
        if self.corrected(z) > z { z } else { self.corrected(z) }
    }

    /// The same for a deficit, which is never made deeper.
    pub(super) fn rescale_deficit(&self, z: f32) -> f32 {
        if self.corrected(z) < z { z } else { self.corrected(z) }
    }

    fn corrected(&self, z: f32) -> f32 {
        self.expected_mean + (z - self.mean) * (self.expected_std / self.std).min(1.0)
    }

    /// Replaces any earlier alarm. On a cube, `plane` is the one at fault.
    pub(super) fn raise(&mut self, alarm: String, plane: Option<usize>) {
        self.alarm = Some(plane.map(|plane| format!("in plane {plane}, {alarm}")).unwrap_or(alarm));
        self.failed_planes.extend(plane);
        self.failed_planes.sort_unstable();
        self.failed_planes.dedup();
    }
}
