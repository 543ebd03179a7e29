//! Rings whose size differs from pixel to pixel. Back ends see only smaller patches.

use super::{Discs, Footprint, Patch, Reach, Run};
use crate::sky::{Rows, Window};
use std::ops::Range;

pub(super) struct Widened {
    sizes: Vec<Discs>,
    choices: Vec<u8>,
    /// For each row, a bit for each size that is chosen in it.
    in_rows: Vec<u32>,
}

pub(super) struct WidenedTile<'a> {
    /// Those that some pixel of the tile has chosen, with their numbers.
    sizes: Vec<(u8, Footprint<'a>)>,
    choices: &'a [u8],
    rows: &'a Rows,
}

impl Widened {
    pub fn new(sizes: Vec<Discs>, choices: Vec<u8>, rows: &Rows) -> Self {
        let in_row =
            |row| choices[rows.pixels(row..row + 1)].iter().fold(1, |bits, choice| bits | 1 << choice);
        Self { in_rows: (0..rows.count()).map(in_row).collect(), sizes, choices }
    }

    fn chosen(&self, rows: Range<usize>) -> impl Iterator<Item = (u8, &Discs)> {
        let bits = self.in_rows[rows].iter().fold(0, |all, own| all | own);
        (0..).zip(&self.sizes).filter(move |(size, _)| bits >> size & 1 == 1)
    }

    pub fn reach(&self, rows: Range<usize>) -> Reach {
        self.chosen(rows.clone()).last().map_or(&self.sizes[0], |(_, widest)| widest).reach(rows)
    }

    pub fn tile<'a>(&'a self, rows: &'a Rows, held: Range<usize>) -> WidenedTile<'a> {
        let sizes = self.chosen(held.clone()).map(|(size, discs)| (size, discs.within(rows, held.clone())));
        WidenedTile { sizes: sizes.collect(), choices: &self.choices, rows }
    }
}

impl WidenedTile<'_> {
    pub fn patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        let choices = &self.choices[window.pixels.clone()];
        for &(size, ref footprint) in self.sizes.iter().filter(|(size, _)| choices.contains(size)) {
            footprint.patches(window, &mut |patch| {
                let in_row = |row: usize| {
                    &choices[self.rows.start(row) + patch.columns.start - window.pixels.start..]
                        [..patch.columns.len()]
                };
                if !patch.columns.is_empty() {
                    split(&patch, in_row, size, visit);
                }
            });
        }
    }
}

/// Visits the parts of a patch whose centres have chosen `size`.
fn split<'a>(patch: &Patch, in_row: impl Fn(usize) -> &'a [u8], size: u8, visit: &mut dyn FnMut(Patch)) {
    let mut rows = patch.rows.start..patch.rows.start;
    while rows.end < patch.rows.end {
        let choices = in_row(rows.end);
        rows = rows.end
            ..(rows.end + 1..patch.rows.end).find(|&row| in_row(row) != choices).unwrap_or(patch.rows.end);
        let mut step = 0;
        for same in choices.chunk_by(|one, next| one == next) {
            if same[0] == size {
                let advanced = |run: &Run| {
                    let [start, end] = [run.start, run.end].map(|edge| edge.advanced(step, patch.period));
                    Run { row: run.row, start, end }
                };
                let moved: Option<Vec<_>> =
                    patch.runs.iter().any(Run::drifts).then(|| patch.runs.iter().map(advanced).collect());
                let (first, runs) = (patch.columns.start + step, moved.as_deref().unwrap_or(patch.runs));
                visit(Patch {
                    rows: rows.clone(),
                    columns: first..first + same.len(),
                    period: patch.period,
                    runs,
                });
            }
            step += same.len();
        }
    }
}
