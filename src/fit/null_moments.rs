//! The root of TS is normal only with many counts, so fits to a few null skies give the background check its expectation.

use super::Fitter;
use crate::dataset::Dataset;
use std::ops::Range;

/// The background check's null skies have about so many centres and counts, or more. They cover at least a sixteenth
/// of the map.
const CHECKED_CENTRES: usize = 1 << 15;
const CHECKED_COUNTS: f64 = 5000.0;
const MOST_CHECK_SKIES: usize = 16;
/// No trial has a sky of such a number.
const FIRST_CHECK_SKY: u64 = 1 << 63;

/// The number of values of Z, and the sums of their first, second and fourth powers.
#[derive(Clone, Copy, Default)]
pub struct NullMoments(pub [f64; 4]);

impl NullMoments {
    pub(super) fn add(&mut self, z: f32) {
        let z = f64::from(z);
        self.merge(&Self([1.0, z, z * z, z.powi(4)]));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, other)| *sum += other);
    }
}

pub(super) fn check_stride(dataset: &Dataset, layers: usize) -> usize {
    let (pixels, sample) = (dataset.geometry.plane_pixels(), dataset.sample(|pixels| pixels.n_on));
    let counts = sample.iter().sum::<f64>() / sample.len() as f64 * pixels as f64 * layers as f64;
    pixels.div_ceil(CHECKED_CENTRES).min((counts / CHECKED_COUNTS) as usize).clamp(1, 16)
}

impl Fitter<'_> {
    /// Each is a seed and a sky's number.
    pub(super) fn skies_for_check(&self, rows: &Range<usize>) -> impl Iterator<Item = [u64; 2]> + use<> {
        let pixels = self.response.dataset.geometry.plane_pixels();
        let is_sampled = (rows.start / rows.len()).is_multiple_of(self.check_stride);
        let skies = if is_sampled { (CHECKED_CENTRES / pixels).clamp(1, MOST_CHECK_SKIES) } else { 0 };
        (0..skies as u64).map(|sky| [0, FIRST_CHECK_SKY + sky])
    }
}
