//! The data from which every back end simulates null skies.
//!
//! The lanes of a vector, and the threads of a warp, are different skies at the same pixel. So they share
//! one distribution and one disc, and nothing is gathered. Every count is kept as its deviation from one
//! baseline sky, which stays small and exact however high the counts are.

mod samplers;
mod segments;
mod weights;

pub(crate) use super::constants::{SEGMENT, SKIES};
pub(crate) use samplers::{Binomial, Sampler, Samplers};
pub(crate) use segments::{Segment, Segments, index};
pub(crate) use weights::{OffSum, Weights};

use super::Measurement;
use crate::observer::Control;
use crate::stats;

/// Counts of the baseline sky, in one pixel or summed round one.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Baseline {
    pub n_on: f32,
    pub n_off: f32,
    /// n_on - alpha n_off, computed in f64 before rounding.
    pub excess: f32,
    /// 0 if there is nothing to draw or to test.
    pub alpha: f32,
}

impl From<Measurement> for Baseline {
    fn from(Measurement { n_on, n_off, alpha }: Measurement) -> Self {
        let excess = stats::excess(n_on, n_off, alpha);
        Self { n_on: n_on as f32, n_off: n_off as f32, excess: excess as f32, alpha: alpha as f32 }
    }
}

/// Some rows of centres and all that their discs reach, laid out for a back end to simulate.
pub struct NullTile<'a> {
    /// The first pixel of each row, and then the number of pixels.
    pub(crate) row_starts: Vec<u32>,
    pub(crate) samplers: Samplers,
    pub(crate) weights: Weights,
    pub(crate) segments: Segments,
    /// For each hypothesis in turn, the baseline sky's sums round each centre.
    pub(crate) baseline: Vec<Baseline>,
    pub(crate) first_centre: usize,
    pub(crate) centres: usize,
    pub(crate) control: Control<'a>,
}

impl NullTile<'_> {
    /// Prefix sums start again in each row, from a slot that holds 0.
    pub(crate) fn first_slot(&self, row: usize) -> usize {
        self.row_starts[row] as usize + row
    }

    pub(crate) fn row_count(&self) -> usize {
        self.row_starts.len() - 1
    }

    pub(crate) fn hypothesis_count(&self) -> usize {
        self.baseline.len() / self.centres
    }

    /// Reports that `skies` more skies are done, and fails if the job was interrupted.
    pub(crate) fn advance(&self, skies: usize) -> crate::Result<()> {
        self.control.observer.advance(skies * self.centres);
        self.control.proceed()
    }
}

/// Consecutive skies, from a multiple of [`SKIES`] on.
pub struct Skies<'a> {
    pub(crate) seed: u64,
    pub(crate) first: u64,
    /// Each sky's highest Z_Bi so far.
    pub(crate) maxima: &'a mut [[f32; SKIES]],
}
