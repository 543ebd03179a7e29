//! The form in which back ends get their discs.

use std::ops::Range;

/// Centres that share one list of runs. A patch of several rows has no drift.
pub struct Patch<'a> {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The denominator of each edge's drift and phase.
    pub period: i32,
    /// In order of row. They do not overlap, and may reach past the map's rows and past their ends.
    pub runs: &'a [Run],
}

/// Consecutive pixels of a disc.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// From the centre's row.
    pub row: isize,
    pub start: Edge,
    /// Just after the last pixel.
    pub end: Edge,
}

/// An end of a run. Where two rows differ in spacing, it drifts as the centre moves along. A ratio of
/// integers holds that exactly on HEALPix, and gives the same column on any device.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// From the centre's column, in the patch's first column.
    pub offset: isize,
    /// Times the patch's width, at most [`Edge::MAX_TRAVEL`].
    pub drift: i32,
    /// From 0 to below the period.
    pub phase: i32,
}

impl Edge {
    /// Leaves room in an i32 for the lanes past a patch's end.
    pub const MAX_TRAVEL: usize = 1 << 26;

    /// The offset for the centre so many columns into its patch.
    #[inline]
    pub fn offset_at(self, step: usize, period: i32) -> isize {
        self.advanced(step, period).offset
    }

    /// The same edge in a patch that starts so many columns later.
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
