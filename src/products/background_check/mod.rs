//! The background check: is Z_PL spread as it would be on an empty sky with these counts?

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

/// Gathers what the check needs.
pub struct BackgroundChecker<'a> {
    geometry: &'a Geometry,
    has_ring: bool,
    /// With a systematic on alpha, the check finds its own sources at the nominal alpha.
    pub nominal_map: Option<ThresholdedMap<'a>>,
    parts: Pool<Gathered>,
}

#[derive(Default)]
pub struct Gathered {
    /// By hypothesis.
    pub moments: Vec<Moments>,
    /// With a ring: the pixels that have data, even if their rings do not, and those of them that are excluded.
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

    /// Once all pixels have been taken in.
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

/// The check's result: Z_PL at the nominal alpha, over discs that hold counts and are clear of excluded
/// pixels, or without those of hot spots. NaN if there are none.
#[derive(Clone, Debug, Serialize)]
pub struct BackgroundCheck {
    /// How many there are.
    pub pixels: usize,
    /// How many more were left out for being near hot spots.
    pub near_sources: usize,
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub std: f32,
    /// The mean that an empty sky with the same total counts would give.
    pub expected_mean: f32,
    /// The same for the standard deviation.
    pub expected_std: f32,
    /// Whether the mean or the width is more than 3 standard errors from that.
    pub is_off: bool,
    /// What is wrong and its likely cause, if the background cannot be trusted.
    pub alarm: Option<String>,
    /// Those of a cube that fail when checked alone, from 1.
    pub failed_planes: Vec<usize>,
}

impl BackgroundCheck {
    /// What this would have been, had the background the expected mean and width. A background that came out
    /// low or narrow is no reason to claim more.
    pub(super) fn rescale(&self, z: f32) -> f32 {
        let rescaled = self.expected_mean + (z - self.mean) * (self.expected_std / self.std).min(1.0);
        if rescaled > z { z } else { rescaled }
    }

    /// In place of any earlier alarm. The plane is that of a cube.
    pub(super) fn raise(&mut self, alarm: String, plane: Option<usize>) {
        self.alarm = Some(plane.map(|plane| format!("in plane {plane}, {alarm}")).unwrap_or(alarm));
        self.failed_planes.extend(plane);
        self.failed_planes.sort_unstable();
        self.failed_planes.dedup();
    }
}
