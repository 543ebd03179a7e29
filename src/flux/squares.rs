//! The dispersion and the PSF change slowly across a map, so each is found once for a small square of pixels.
//! The squares lie on a fixed grid, and so the result does not depend on the threads.

use super::Response;
use crate::parallel::chunks;
use crate::sky::Radius;
use std::ops::Range;

/// Columns and rows.
pub type Rectangle = [Range<usize>; 2];

const LEAST_SIDE: f64 = 4.0;
pub const MOST_SIDE: usize = 128;

impl Response<'_> {
    /// In pixels, for an IRF whose cells have this size. `None` if it has no cells.
    pub fn square_side(&self, cell_degrees: Option<f64>) -> Option<f64> {
        let half_cell = self.dataset.geometry.in_pixels(Radius::Degrees(cell_degrees?)) / 2.0;
        // Without rows, consecutive pixels need not be neighbours.
        Some(if self.has_rows { half_cell.max(LEAST_SIDE).min(MOST_SIDE as f64) } else { 1.0 })
    }
}

/// `range`, cut at the multiples of `step`.
pub fn on_grid(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    chunks(range.start / step * step..range.end, step).map(move |part| part.start.max(range.start)..part.end)
}

/// A rectangle, cut by a grid whose side is the power of two at or below `side`.
pub fn squares([columns, rows]: Rectangle, side: f64) -> impl Iterator<Item = Rectangle> {
    let side = 1 << (side as usize).max(1).ilog2();
    on_grid(rows, side)
        .flat_map(move |rows| on_grid(columns.clone(), side).map(move |columns| [columns, rows.clone()]))
}
