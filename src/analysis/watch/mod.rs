//! What watches the blocks go by, and what is concluded from it at the end.
//!
//! Here a pixel's index counts through all planes.

mod background;
mod by_plane;
mod cause;
mod flags;
mod flood;
mod heights;
mod hot_spots;
mod neighbourhood;
mod page;
mod patches;
mod picture;
mod prediction;
mod relief;
mod spread;
mod summits;
mod surroundings;
mod tally;
mod verify;
mod vicinity;

pub(super) use background::check_background;
pub(super) use cause::{holes_alarm, off_pixels_alarm};
pub(super) use flags::Inspector;
pub use flags::{Flag, Flags};
pub(super) use flood::Search;
pub(super) use picture::Picture;
pub(super) use relief::{Relief, Spot, Surveyor};
pub use verify::{Difference, Verification};
pub(super) use {spread::Spread, tally::Tally};

use crate::backend::Pixels;
use crate::backend::sums::Sums;
use crate::maps::{Block, Geometry};
use std::ops::Range;

/// Some pixels at one radius.
#[derive(Clone, Copy)]
pub(super) struct Evaluated<'a> {
    pub sums: Sums<'a>,
    pub z_pl: &'a [f32],
    pub z_bi: &'a [f32],

    /// Whether the disc has no excluded pixel. Empty if none has.
    pub is_clear: &'a [bool],
}

impl<'a> Evaluated<'a> {
    pub fn new((pixels, z_pl, z_bi): (Pixels<'a>, &'a [f32], &'a [f32]), is_clear: &'a [bool]) -> Self {
        Self { sums: Sums::All(pixels), z_pl, z_bi, is_clear }
    }

    fn slice(self, range: Range<usize>) -> Self {
        let [z_pl, z_bi] = [self.z_pl, self.z_bi].map(|z| &z[range.clone()]);
        let is_clear = self.is_clear.get(range.clone()).unwrap_or_default();
        Self { sums: self.sums.slice(range), z_pl, z_bi, is_clear }
    }
}

/// No data is NaN, and only a pixel with no counts at all has 0 and minus infinity.
#[inline(always)]
fn holds_counts(z_pl: f32, z_bi: f32) -> bool {
    (z_pl.abs() > 0.0) | (z_bi > f32::NEG_INFINITY)
}

/// Consecutive pixels at every radius.
pub(super) struct Strip<'a> {
    first: usize,
    by_radius: Vec<Evaluated<'a>>,
}

impl<'a> Strip<'a> {
    pub fn all(
        block: &Block,
        geometry: &Geometry,
        by_radius: &[Evaluated<'a>],
    ) -> impl Iterator<Item = Self> {
        block.image_ranges(geometry.plane_pixels()).scan(0, move |done, range| {
            let part = *done..*done + range.len();
            *done = part.end;
            Some(Self {
                first: range.start,
                by_radius: by_radius.iter().map(|all| all.slice(part.clone())).collect(),
            })
        })
    }

    fn len(&self) -> usize {
        self.by_radius[0].z_pl.len()
    }
}
