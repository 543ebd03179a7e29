//! From the counts for unit flux in each pixel to those in each disc of a window.

use super::Response;
use super::instrument::{FoldedPsf, Instrument};
use super::outlines::Outlines;
use super::psf::Psf;
use super::source_counts::SourceCounts;
use super::squares::{MOST_SIDE, Rectangle, squares};
use super::stencil::{Stencil, each_uniform};
use super::window_inputs::Inputs;
use crate::sky::{Patch, Run, Window};
use std::ops::Range;

/// The most pixels in all the discs that are outlined together.
const OUTLINED_PIXELS: f64 = 1e6;

/// One thread's memory.
#[derive(Default)]
pub struct Scratch {
    pub outlines: Outlines,
    stencil: Stencil,
    /// Whether `outlines` has the current discs, and not `stencil`.
    is_outlined: bool,
    folded: FoldedPsf,
    mean_exposure: Vec<f64>,
    shares: Vec<f32>,
    row_sums: [Vec<f32>; 2],
}

pub struct Convolution<'a> {
    pub response: &'a Response<'a>,
    pub window: &'a Window,
    /// If it lists some pixels, in rising order, the others may be left out.
    pub only: Option<&'a [usize]>,
}

impl Convolution<'_> {
    /// Adds each pixel of the discs, times its share of the PSF. `inputs` must hold the window's exposure.
    pub fn add_with_psf(
        &self,
        patch: &Patch,
        (instrument, psf): (&Instrument, &Psf),
        inputs: &Inputs,
        scratch: &mut Scratch,
        sums: &mut [f32],
    ) {
        self.each_square(patch, Some(psf), scratch, |[columns, rows], scratch| {
            let exposure = &inputs.exposure;
            scratch.mean_exposure.clear();
            scratch.mean_exposure.extend(exposure.planes.clone().map(|plane| {
                f64::from(
                    rows.clone()
                        .map(|row| sum_of_finite(exposure.at(plane, self.pixels(&columns, row))))
                        .sum::<f32>(),
                )
            }));
            let cells = instrument
                .cells(self.pixels(&columns, rows.start.midpoint(rows.end)).start + columns.len() / 2);
            for plane in &inputs.planes {
                let mean_of = |plane: usize| scratch.mean_exposure[plane - exposure.planes.start];
                let is_known =
                    instrument.fold_psf(psf, plane.number, &plane.bands, cells, mean_of, &mut scratch.folded);
                let shares =
                    if scratch.is_outlined { &scratch.outlines.shares } else { &scratch.stencil.shares };
                shares.evaluate(&scratch.folded.within, &mut scratch.shares);
                if !is_known {
                    scratch.shares.fill(1.0);
                }
                for row in rows.clone() {
                    self.sum_row(&plane.counts, (columns.clone(), row), scratch, 0);
                    for (sum, &counts) in self.part(sums, &columns, row).iter_mut().zip(&scratch.row_sums[0])
                    {
                        *sum += if is_known || counts == 0.0 { counts } else { f32::NAN };
                    }
                }
            }
        });
    }

    /// Adds the mean over the pixels that are `covered`, as if a source filled its disc evenly.
    pub fn add_mean(
        &self,
        patch: &Patch,
        [counts, covered]: [&SourceCounts; 2],
        scratch: &mut Scratch,
        sums: &mut [f32],
    ) {
        self.each_square(patch, None, scratch, |[columns, rows], scratch| {
            scratch.shares.clear();
            scratch
                .shares
                .resize(scratch.stencil.runs.iter().map(|(_, run)| run.len()).sum::<usize>().max(1), 1.0);
            for row in rows {
                self.sum_row(counts, (columns.clone(), row), scratch, 0);
                self.sum_row(covered, (columns.clone(), row), scratch, 1);
                let [counts, pixels] = &scratch.row_sums;
                for ((sum, counts), pixels) in
                    self.part(sums, &columns, row).iter_mut().zip(counts).zip(pixels)
                {
                    *sum += counts / pixels.max(1.0);
                }
            }
        });
    }

    /// Draws the discs of each wanted square of the patch, and visits it.
    fn each_square(
        &self,
        patch: &Patch,
        psf: Option<&Psf>,
        scratch: &mut Scratch,
        mut visit: impl FnMut(Rectangle, &mut Scratch),
    ) {
        let (Response { dataset, rows, plane, .. }, whole) =
            (self.response, [patch.columns.clone(), patch.rows.clone()]);
        let side =
            self.response.square_side(psf.and_then(|psf| psf.irf.cell_degrees())).unwrap_or(MOST_SIDE as f64);
        let squares = |centres, side| squares(centres, side).filter(|square| self.is_wanted(square));
        scratch.is_outlined = dataset.geometry.is_healpix() || patch.runs.iter().any(Run::drifts);
        match psf.zip(plane.as_ref()) {
            _ if !self.is_wanted(&whole) => {}
            _ if scratch.is_outlined => {
                let disc_pixels: usize =
                    patch.runs.iter().map(|run| run.end.offset.abs_diff(run.start.offset) + 1).sum();
                for [columns, centre_rows] in squares(whole, side.min(OUTLINED_PIXELS / disc_pixels as f64)) {
                    for row in centre_rows {
                        scratch.outlines.find_runs(rows, patch, columns.clone(), row);
                        psf.inspect(|psf| scratch.outlines.weigh(&dataset.geometry, psf));
                        visit([columns.clone(), row..row + 1], scratch);
                    }
                }
            }
            Some((psf, plane)) => each_uniform(plane, whole, &mut |centres| {
                if self.is_wanted(&centres) {
                    scratch.stencil.take_runs(patch);
                    scratch.stencil.weigh(plane, &centres, psf);
                    squares(centres, side).for_each(|square| visit(square, scratch));
                }
            }),
            None => {
                scratch.stencil.take_runs(patch);
                squares(whole, side).for_each(|square| visit(square, scratch));
            }
        }
    }

    /// Fills one of the scratch's `row_sums`.
    fn sum_row(
        &self,
        counts: &SourceCounts,
        (columns, row): (Range<usize>, usize),
        scratch: &mut Scratch,
        which: usize,
    ) {
        let Scratch { outlines, stencil, is_outlined, shares, row_sums, .. } = scratch;
        if *is_outlined {
            counts.in_outlines(self.pixels(&columns, row), outlines, shares, &mut row_sums[which]);
        } else {
            counts.in_stencil(&self.response.rows, (columns, row), stencil, shares, &mut row_sums[which]);
        }
    }

    fn is_wanted(&self, [columns, rows]: &Rectangle) -> bool {
        self.only.is_none_or(|only| {
            rows.clone().map(|row| self.pixels(columns, row)).any(|pixels| {
                only.get(only.partition_point(|&pixel| pixel < pixels.start))
                    .is_some_and(|next| pixels.contains(next))
            })
        })
    }

    fn pixels(&self, columns: &Range<usize>, row: usize) -> Range<usize> {
        let start = self.response.rows.start(row);
        start + columns.start..start + columns.end
    }

    /// `sums` has a value for each pixel of the window.
    fn part<'b>(&self, sums: &'b mut [f32], columns: &Range<usize>, row: usize) -> &'b mut [f32] {
        &mut sums[self.pixels(columns, row).start - self.window.pixels.start..][..columns.len()]
    }
}

fn sum_of_finite(values: &[f32]) -> f32 {
    values.iter().map(|&value| if value.is_finite() { value } else { 0.0 }).fold(0.0, f32::algebraic_add)
}
