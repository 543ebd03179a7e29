//! A block: the part of a map that is read, evaluated or written at one time.

use crate::parallel::chunks;
use std::ops::Range;

/// A range of pixels in each of a range of planes. In memory, its values lie plane after plane.
#[derive(Clone, Debug)]
pub struct Block {
    pub planes: Range<usize>,
    pub pixels: Range<usize>,
}

impl Block {
    pub fn len(&self) -> usize {
        self.planes.len() * self.pixels.len()
    }

    /// The plane and the pixel of the value at `index`.
    pub fn position(&self, index: usize) -> (usize, usize) {
        (self.planes.start + index / self.pixels.len(), self.pixels.start + index % self.pixels.len())
    }

    /// Splits into blocks of at most `planes` planes and `pixels` pixels, in file order.
    pub fn split(self, planes: usize, pixels: usize) -> impl Iterator<Item = Self> + Send {
        let across = self.pixels.len().div_ceil(pixels.max(1));
        let total = across * self.planes.len().div_ceil(planes.max(1));
        let blocks = chunks(self.planes, planes).flat_map(move |planes| {
            chunks(self.pixels.clone(), pixels).map(move |pixels| Self { planes: planes.clone(), pixels })
        });
        // `take` gives the iterator a size hint, so that a small map starts no more threads than it has blocks.
        blocks.take(total)
    }

    /// The block's index ranges in an image: one for each plane, or a single one if it covers whole planes.
    pub fn image_ranges(&self, plane_pixels: usize) -> impl Iterator<Item = Range<usize>> {
        let together = if self.pixels.len() == plane_pixels { self.planes.len() } else { 1 };
        chunks(self.planes.clone(), together).map(move |planes| {
            planes.start * plane_pixels + self.pixels.start..(planes.end - 1) * plane_pixels + self.pixels.end
        })
    }
}
