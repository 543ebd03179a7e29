//! The counts that a source of unit flux would give if all its photons fell into one pixel, and their sums over discs.

use super::outlines::Outlines;
use super::stencil::Stencil;
use crate::sky::Rows;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// One value for each of some consecutive pixels. It is 0 where there is no data.
#[derive(Default)]
pub struct SourceCounts {
    first_pixel: usize,
    pub values: Vec<f32>,
}

impl SourceCounts {
    pub fn clear(&mut self, pixels: Range<usize>) {
        self.first_pixel = pixels.start;
        self.values.clear();
        self.values.resize(pixels.len(), 0.0);
    }

    pub fn at(&mut self, pixels: Range<usize>) -> &mut [f32] {
        &mut self.values[pixels.start - self.first_pixel..][..pixels.len()]
    }

    /// Some columns of a row, with 0 beyond the map. `None` if there is no such row.
    #[inline(always)]
    fn in_row<'a>(
        &'a self,
        rows: &Rows,
        row: isize,
        columns: Range<isize>,
        padded: &'a mut Vec<f32>,
    ) -> Option<&'a [f32]> {
        let row = usize::try_from(row).ok().filter(|&row| row < rows.count())?;
        let line = self
            .values
            .get(rows.start(row).checked_sub(self.first_pixel)?..rows.start(row + 1) - self.first_pixel)?;
        let [start, end] =
            [columns.start, columns.end].map(|column| (column.max(0) as usize).min(line.len()));
        if end - start == columns.len() {
            return Some(&line[start..end]);
        }
        padded.clear();
        padded.resize((-columns.start).clamp(0, columns.len() as isize) as usize, 0.0);
        padded.extend_from_slice(&line[start..end]);
        padded.resize(columns.len(), 0.0);
        Some(padded)
    }

    /// For some centres of a row, the sums of the values times the `shares` of the stencil's pixels.
    pub fn in_stencil(
        &self,
        rows: &Rows,
        (columns, row): (Range<usize>, usize),
        stencil: &Stencil,
        shares: &[f32],
        out: &mut Vec<f32>,
    ) {
        // So many centres stay in registers while the shares go by.
        dispatch!(Level::new(), _ => match columns.len() {
            ..=24 => self.convolve::<8>(rows, (columns, row), stencil, shares, out),
            _ => self.convolve::<64>(rows, (columns, row), stencil, shares, out),
        });
    }

    #[inline(always)]
    fn convolve<const N: usize>(
        &self,
        rows: &Rows,
        (columns, row): (Range<usize>, usize),
        stencil: &Stencil,
        mut shares: &[f32],
        out: &mut Vec<f32>,
    ) {
        let (first, len, mut padded) = (columns.start as isize, columns.len().next_multiple_of(N), vec![]);
        out.clear();
        out.resize(len, 0.0);
        for (offset, run) in stencil.runs.iter().filter(|(_, run)| !run.is_empty()) {
            let shares = shares.split_off(..run.len()).unwrap_or_default();
            let touched = first + run.start..first + run.end + len as isize - 1;
            let Some(line) = self.in_row(rows, row as isize + offset, touched, &mut padded) else { continue };
            for (group, out) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
                let mut sums = *out;
                for (share, values) in shares.iter().zip(line[group * N..].array_windows::<N>()) {
                    for lane in 0..N {
                        sums[lane] += share * values[lane];
                    }
                }
                *out = sums;
            }
        }
        out.truncate(columns.len());
    }

    /// The same for consecutive centres, which are all that `outlines` has drawn.
    pub fn in_outlines(
        &self,
        centres: Range<usize>,
        outlines: &Outlines,
        shares: &[f32],
        out: &mut Vec<f32>,
    ) {
        let mut places = &outlines.places[..];
        out.clear();
        out.resize(centres.len(), 0.0);
        for (centre, run) in &outlines.runs {
            let pixels = places
                .split_off(..run.len())
                .unwrap_or_default()
                .iter()
                .zip(&self.values[run.start - self.first_pixel..]);
            out[centre - centres.start] +=
                pixels.map(|(&place, value)| shares[place as usize] * value).sum::<f32>();
        }
    }
}
