//! The form in which back ends get their discs.

use std::ops::Range;

/// A rectangle of disc centres that share one list of runs. If it has several rows, its edges do not drift.
pub struct Patch<'a> {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The denominator of each edge's drift and phase.
    pub period: i32,
    /// The disc, in order of row. Runs do not overlap, and may lie partly or wholly outside the map.
    pub runs: &'a [Run],
}

/// Consecutive pixels of a disc.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The offset from the centre's row.
    pub row: isize,
    pub start: Edge,
    /// Just after the last pixel.
    pub end: Edge,
}

/// An end of a run. Where two rows differ in pixel spacing, its offset drifts as the centre moves along its row.
/// The drift is a ratio of integers, which is exact on HEALPix and gives the same column on any device.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The offset from the centre's column, for a centre in the patch's first column.
    pub offset: isize,
    /// The change of offset per column, in units of 1 / period. Times the patch's width, at most [`Edge::MAX_TRAVEL`].
    pub drift: i32,
    /// The fractional part of the offset, in units of 1 / period: from 0 to period - 1.
    pub phase: i32,
}

impl Edge {
    /// The limit on drift times width. It leaves room in an i32 for SIMD lanes that run past a patch's end.
    pub const MAX_TRAVEL: usize = 1 << 26;

    /// The offset for the centre that is `step` columns into the patch.
    #[inline]
    pub fn offset_at(self, step: usize, period: i32) -> isize {
        self.advanced(step, period).offset
    }

    /// The same edge in a patch that starts `columns` columns later.
    #[inline]
    pub fn advanced(self, columns: usize, period: i32) -> Self {
        let travel = self.drift * columns as i32 + self.phase;
        Self {
            offset: self.offset + travel.div_euclid(period) as isize,
            phase: travel.rem_euclid(period),
            ..self
        }
    }
}

impl Run {
    #[inline]
    pub(super) fn rigid(row: isize, offsets: Range<isize>) -> Self {
        let edge = |offset| Edge { offset, drift: 0, phase: 0 };
        Self { row, start: edge(offsets.start), end: edge(offsets.end) }
    }

    #[inline]
    pub fn drifts(&self) -> bool {
        self.start.drift != 0 || self.end.drift != 0
    }
}

impl<'a> Patch<'a> {
    pub(super) fn rigid(rows: Range<usize>, columns: Range<usize>, runs: &'a [Run]) -> Self {
        Self { rows, columns, period: 1, runs }
    }
}
