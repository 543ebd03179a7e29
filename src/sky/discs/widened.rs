//! Rings whose size differs from pixel to pixel. Back ends see only smaller patches.

use super::{Discs, Footprint, Patch, Run};
use crate::sky::{Rows, Window};
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(super) struct Widened<'a> {
    /// Those that some pixel of the tile has chosen, with their numbers.
    sizes: Vec<(u8, Footprint<'a>)>,
    choices: &'a [AtomicU8],
    rows: &'a Rows,
}

impl<'a> Widened<'a> {
    pub fn new(sizes: &'a [Discs], choices: &'a [AtomicU8], rows: &'a Rows, held: Range<usize>) -> Self {
        let chosen = choices[rows.pixels(held.clone())]
            .iter()
            .fold(0_u32, |bits, choice| bits | 1 << choice.load(Relaxed));
        let sizes = (0..).zip(sizes).filter(|(size, _)| chosen >> size & 1 == 1);
        Self {
            sizes: sizes.map(|(size, discs)| (size, discs.within(rows, held.clone()))).collect(),
            choices,
            rows,
        }
    }

    pub fn patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        let choices: Vec<_> =
            self.choices[window.pixels.clone()].iter().map(|choice| choice.load(Relaxed)).collect();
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
