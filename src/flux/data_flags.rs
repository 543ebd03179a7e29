//! Which pixels of a plane have data, and how much of a PSF those hold in each disc.

use super::outlines::Outlines;
use super::stencil::Stencil;
use crate::backend::{Measurement, Pixels};
use crate::dataset::Columns;
use crate::parallel::chunks;
use crate::sky::Rows;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

#[derive(Default)]
pub(super) struct DataFlags {
    first_pixel: usize,
    /// 1 where a pixel has data, and 0 elsewhere.
    flags: Vec<u8>,
    has_gaps: bool,
}

impl DataFlags {
    pub fn start(&mut self, first_pixel: usize) {
        self.flags.clear();
        (self.first_pixel, self.has_gaps) = (first_pixel, false);
    }

    /// Takes in the next `len` pixels.
    pub fn extend(&mut self, pixels: Pixels, len: usize, columns: &mut Columns) {
        let start = self.flags.len();
        self.flags.resize(start + len, 0);
        for part in chunks(0..len, 1024) {
            columns.fill(pixels.slice(part.clone()), part.len());
            let flags = self.flags[start..][part.clone()].iter_mut().zip(columns.iter(0..part.len()));
            dispatch!(Level::new(), _ => for (flag, [n_on, n_off, alpha]) in flags {
                *flag = Measurement::new(n_on, n_off, alpha).is_some().into();
            });
        }
        self.has_gaps |= self.flags[start..].contains(&0);
    }

    /// The flags of those columns of a row that exist, and the first such column.
    #[inline(always)]
    fn in_row(&self, rows: &Rows, row: isize, columns: Range<isize>) -> (&[u8], isize) {
        let Some(row) = usize::try_from(row).ok().filter(|&row| row < rows.count()) else { return (&[], 0) };
        let (pixels, held) =
            (rows.pixels(row..row + 1), self.first_pixel..self.first_pixel + self.flags.len());
        let [start, end] = [columns.start, columns.end].map(|column| {
            (pixels.start + (column.max(0) as usize).min(pixels.len())).clamp(held.start, held.end)
        });
        (&self.flags[start - held.start..end.max(start) - held.start], start as isize - pixels.start as isize)
    }

    /// With no PSF, a source lies wholly in its own pixel.
    pub fn at_centres(&self, first_pixel: usize, out: &mut [f32]) {
        let flags = &self.flags[first_pixel - self.first_pixel..];
        dispatch!(Level::new(), _ => out.iter_mut().zip(flags).for_each(|(out, &flag)| *out = flag.into()));
    }

    /// For consecutive centres from `column` of `row`. `shares` has those of the stencil's pixels.
    pub fn in_stencil(
        &self,
        rows: &Rows,
        [column, row]: [usize; 2],
        stencil: &Stencil,
        mut shares: &[f32],
        out: &mut [f32],
    ) {
        let (column, len, mut in_whole_runs) = (column as isize, out.len() as isize, 0.0);
        out.fill(0.0);
        dispatch!(Level::new(), _ => for (offset, run) in &stencil.runs {
            let shares = shares.split_off(..run.len()).unwrap_or_default();
            let touched = column + run.start..column + run.end + len - 1;
            let (flags, first) = self.in_row(rows, row as isize + offset, touched.clone());
            if flags.len() == touched.len() && !(self.has_gaps && flags.contains(&0)) {
                in_whole_runs += shares.iter().copied().fold(0.0, f32::algebraic_add);
            } else if flags.contains(&1) {
                for (lead, share) in (touched.start - first..).zip(shares) {
                    let out = out.get_mut((-lead).max(0) as usize..).unwrap_or_default();
                    let flags = flags.get(lead.max(0) as usize..).unwrap_or_default();
                    out.iter_mut().zip(flags).for_each(|(out, &flag)| *out += share * f32::from(flag));
                }
            }
        });
        out.iter_mut().for_each(|out| *out += in_whole_runs);
    }

    /// For consecutive centres from `first_pixel`, which are all that `outlines` has drawn.
    pub fn in_outlines(&self, first_pixel: usize, outlines: &Outlines, shares: &[f32], out: &mut [f32]) {
        let mut places = &outlines.places[..];
        out.fill(0.0);
        for (centre, run) in &outlines.runs {
            let pixels = places
                .split_off(..run.len())
                .unwrap_or_default()
                .iter()
                .zip(&self.flags[run.start - self.first_pixel..]);
            let held = pixels.map(|(&place, &flag)| if flag == 1 { shares[place as usize] } else { 0.0 });
            out[centre - first_pixel] += held.sum::<f32>();
        }
    }
}
