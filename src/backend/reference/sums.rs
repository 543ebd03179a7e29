//! Adds up each disc pixel by pixel in f64, without the integer digits that other back ends sum.

use super::Reference;
use crate::Result;
use crate::backend::Backend;
use crate::backend::sums::{MAX_TERMS, Tile, UploadedTile, Wanted, WindowResults};
use crate::sky::{Footprint, Window};
use std::ops::Range;

pub(super) struct ReferenceTile<'a>(pub &'a Tile<'a>);

impl UploadedTile for ReferenceTile<'_> {
    fn evaluate(&self, window: &Window, wanted: Wanted, out: &mut WindowResults) -> Result<()> {
        Reference::sum(self.0, window, out)?;
        out.by_hypothesis.iter_mut().filter(|_| wanted != Wanted::Sums).try_for_each(|outcome| {
            let (pixels, significances) = outcome.for_evaluation();
            Reference.evaluate(pixels, significances)
        })
    }
}

impl Reference {
    /// Sets n_on, n_off and alpha under each hypothesis.
    pub(crate) fn sum(tile: &Tile, window: &Window, out: &mut WindowResults) -> Result<()> {
        let len = window.pixels.len();
        let mut sums: [_; MAX_TERMS] = std::array::from_fn(|_| vec![0.0; len]);
        if let Some(background) = &tile.background {
            sum_terms(tile, background, window, tile.terms(false), &mut sums);
        }
        for (discs, outcome) in tile.discs.iter().zip(out.prepare(tile, len)?.1) {
            sum_terms(tile, discs, window, tile.terms(true), &mut sums);
            outcome.combine(tile.rule, 0..len, sums.each_ref().map(Vec::as_slice), tile.has_data(window));
        }
        tile.control.proceed()
    }
}

fn sum_terms(
    tile: &Tile,
    footprint: &Footprint,
    window: &Window,
    terms: Range<usize>,
    sums: &mut [Vec<f64>],
) {
    footprint.patches(window, &mut |patch| {
        let centres =
            patch.rows.clone().flat_map(|row| patch.columns.clone().map(move |column| (row, column)));
        for (row, column) in centres.take_while(|_| tile.control.proceed().is_ok()) {
            let runs = patch.runs.iter().filter_map(|run| {
                let row = row.checked_add_signed(run.row).filter(|&row| row < tile.rows.count())?;
                let stored = tile.place(&tile.rows.pixels(row..row + 1));
                let [start, end] = [run.start, run.end].map(|edge| {
                    let offset = edge.offset_at(column - patch.columns.start, patch.period);
                    stored.start + column.saturating_add_signed(offset).min(stored.len())
                });
                Some(start..end)
            });
            for term in terms.clone().filter(|&term| !tile.memory.digits[term].planes().is_empty()) {
                let values = runs.clone().flat_map(|run| &tile.memory.terms[term][run]);
                sums[term][tile.rows.start(row) + column - window.pixels.start] = compensated_sum(values);
            }
        }
    });
}

/// Compensates for each addition's rounding, which at 1e12 counts would otherwise show in Z.
fn compensated_sum<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    let (sum, lost) = values.fold((0.0, 0.0), |(sum, lost): (f64, f64), value| {
        let next = sum + value;
        let added = next - sum;
        (next, lost + ((sum - (next - added)) + (value - added)))
    });
    sum + lost
}
