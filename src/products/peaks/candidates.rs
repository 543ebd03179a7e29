//! Finds the pixels that may be hot spots, judging by one strip alone.

use super::bit_fill::{self, Verdict};
use crate::sky::Adjacency;
use fearless_simd::{Level, dispatch};

/// The background check masks each peak of `SOURCE_Z` or more, grown over the pixels above `GROW_Z`, whatever
/// the job's threshold is. A lower `SOURCE_Z` would mask the background's own fluctuations.
pub const SOURCE_Z: f32 = 5.0;
pub const GROW_Z: f32 = 2.0;

/// A strip's highest Z_Bi in each pixel, over all hypotheses.
pub struct ZValues<'a> {
    pub adjacency: &'a Adjacency<'a>,
    pub first: usize,
    pub z_values: &'a [f32],
}

/// Compares two (Z, pixel) pairs. On a plateau the first pixel counts as the highest.
#[inline]
pub fn is_above(one: (f32, usize), other: (f32, usize)) -> bool {
    one.0 > other.0 || (one.0 == other.0 && one.1 < other.1)
}

impl ZValues<'_> {
    /// Whether the pixel is a local maximum, and is not known to lie on the slope of a higher peak.
    pub fn is_candidate(&self, index: usize, prominence: f32) -> bool {
        let (top, mut is_highest) = (self.z_values[index], true);
        if let Some(size) = self.adjacency.image_size() {
            let read = |start: usize, out: &mut [f32]| {
                let known = start.max(self.first)..(start + out.len()).min(self.first + self.z_values.len());
                if !known.is_empty() {
                    out[known.start - start..][..known.len()]
                        .copy_from_slice(&self.z_values[known.start - self.first..][..known.len()]);
                }
            };
            // Fill only above `GROW_Z`, so that the higher peak's source mask is sure to cover this pixel.
            let level = bit_fill::level(top, prominence).max(GROW_Z);
            if top > GROW_Z
                && bit_fill::flood(size, (top, self.first + index), level, read) == Verdict::ReachesHigher
            {
                return false;
            }
        }
        self.adjacency.each(self.first + index, |other| {
            let other = other.wrapping_sub(self.first);
            is_highest &= self.z_values.get(other).is_none_or(|&z| !is_above((z, other), (top, index)));
        });
        is_highest
    }

    /// Copies the Z values of `part` to `out`. On an image, most pixels with a higher neighbour become NaN:
    /// a fast first cut where many pixels are high.
    pub fn local_maxima(&self, part: std::ops::Range<usize>, out: &mut Vec<f32>) {
        out.clear();
        out.extend_from_slice(&self.z_values[part.clone()]);
        let Some([width, height]) = self.adjacency.image_size().filter(|&[width, _]| width > 16) else {
            return;
        };
        for row in (self.first + part.start) / width..(self.first + part.end).div_ceil(width) {
            let rows =
                [(row % height > 0).then(|| row - 1), Some(row), ((row + 1) % height > 0).then_some(row + 1)];
            for (other, column) in
                rows.into_iter().flatten().flat_map(|other| [0, 1, 2].map(|column| (other, column)))
            {
                // Skip the first and last columns, and pixels whose neighbour is outside the strip.
                let (own, theirs) = (row * width + 1, other * width + column);
                let from =
                    (self.first + part.start).saturating_sub(own).max(self.first.saturating_sub(theirs));
                let to = (self.first + part.end)
                    .saturating_sub(own)
                    .min((self.first + self.z_values.len()).saturating_sub(theirs));
                let len = to.min(width - 2).saturating_sub(from);
                if len > 0 {
                    let out = &mut out[own + from - self.first - part.start..][..len];
                    let others = &self.z_values[theirs + from - self.first..][..len];
                    dispatch!(Level::new(), _ => out.iter_mut().zip(others).for_each(|(z, &other)| *z = if other > *z { f32::NAN } else { *z }));
                }
            }
        }
    }
}
