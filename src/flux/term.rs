//! One dataset's term of the effective exposure: the counts for unit flux, times the PSF's share in each disc.
//!
//! The dispersion, the PSF and the shape of a disc change slowly across a map, so each is found once for a small
//! rectangle of centres. The rectangles lie on a fixed grid, and so the result does not depend on the threads.

use super::Response;
use super::instrument::{Folded, Instrument};
use super::outlines::Outlines;
use super::stencil::{Rectangle, Stencil, each_uniform};
use super::window_inputs::Inputs;
use crate::parallel::chunks;
use crate::sky::{Patch, Run, Window};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// One PSF and one dispersion serve a square of centres with a side in this range.
pub(super) const CELL_SIDES: [usize; 2] = [4, 128];
/// The most pixels in all the discs that are outlined together.
const OUTLINED_PIXELS: f64 = 1e6;

#[derive(Default)]
pub(super) struct Scratch {
    stencil: Stencil,
    pub outlines: Outlines,
    folded: Folded,
    mean_exposure: Vec<f64>,
    pixel_shares: Vec<f32>,
    disc_shares: Vec<f32>,
    counts: Vec<f32>,
}

/// Which of the scratch's drawings has the discs.
#[derive(Clone, Copy)]
enum Shape {
    /// None is needed without a PSF.
    Centre,
    Stencil,
    Outlines,
}

/// What some planes of one dataset add to a window's effective exposure.
pub(super) struct Term<'a> {
    pub response: &'a Response<'a>,
    pub instrument: &'a Instrument<'a>,
    pub window: &'a Window,
    pub inputs: &'a Inputs,
    /// If it lists some pixels, in rising order, the others may be left out.
    pub only: Option<&'a [usize]>,
}

impl Term<'_> {
    fn is_wanted(&self, [columns, rows]: &Rectangle) -> bool {
        self.only.is_none_or(|only| {
            rows.clone().map(|row| self.response.rows.start(row)).any(|start| {
                let next = only.get(only.partition_point(|&pixel| pixel < start + columns.start));
                next.is_some_and(|&pixel| pixel < start + columns.end)
            })
        })
    }

    pub fn add_patch(&self, patch: &Patch, scratch: &mut Scratch, sums: &mut [f32]) {
        let (Response { plane, has_rows, dataset, .. }, psf) = (self.response, &self.instrument.psf);
        let plane = plane.filter(|_| !patch.runs.iter().any(Run::drifts));
        let cell_side = match (has_rows, self.instrument.cell_size()) {
            (true, Some(size)) => {
                (dataset.geometry.in_pixels(size) / 2.0).max(CELL_SIDES[0] as f64).min(CELL_SIDES[1] as f64)
            }
            (false, None) if psf.is_none() => f64::INFINITY,
            (_, None) => CELL_SIDES[1] as f64,
            // Consecutive pixels need not be neighbours.
            (false, Some(_)) => 1.0,
        };
        let whole = [patch.columns.clone(), patch.rows.clone()];
        let squares = |centres, side| squares(centres, side).filter(|square| self.is_wanted(square));
        match (psf, plane) {
            _ if !self.is_wanted(&whole) => {}
            (None, _) => squares(whole, cell_side)
                .for_each(|square| self.add_square(square, Shape::Centre, scratch, sums)),
            (Some(psf), Some(plane)) => each_uniform(&plane, whole, &mut |centres| {
                if self.is_wanted(&centres) {
                    scratch.stencil.draw(&plane, patch, &centres, psf);
                }
                squares(centres, cell_side)
                    .for_each(|square| self.add_square(square, Shape::Stencil, scratch, sums));
            }),
            (Some(psf), None) => {
                let disc_pixels: usize =
                    patch.runs.iter().map(|run| run.end.offset.abs_diff(run.start.offset) + 1).sum();
                for [columns, rows] in squares(whole, cell_side.min(OUTLINED_PIXELS / disc_pixels as f64)) {
                    for row in rows {
                        scratch.outlines.draw(
                            &dataset.geometry,
                            &self.response.rows,
                            patch,
                            columns.clone(),
                            row,
                            psf,
                        );
                        self.add_square([columns.clone(), row..row + 1], Shape::Outlines, scratch, sums);
                    }
                }
            }
        }
    }

    fn add_square(&self, [columns, rows]: Rectangle, shape: Shape, scratch: &mut Scratch, sums: &mut [f32]) {
        let (Self { instrument, window, inputs, .. }, all_rows) = (self, &self.response.rows);
        let Scratch { stencil, outlines, folded, mean_exposure, pixel_shares, disc_shares, counts } = scratch;
        let first_pixel = |row| all_rows.start(row) + columns.start;
        let exposure = |plane: usize, row: usize| {
            let before = (plane - inputs.exposed_planes.start) * window.pixels.len();
            &inputs.exposure[before + first_pixel(row) - window.pixels.start..][..columns.len()]
        };
        mean_exposure.clear();
        mean_exposure.extend(inputs.exposed_planes.clone().filter(|_| instrument.psf.is_some()).map(
            |plane| f64::from(rows.clone().map(|row| sum_of_finite(exposure(plane, row))).sum::<f32>()),
        ));
        let mean_of =
            |plane: usize| mean_exposure.get(plane - inputs.exposed_planes.start).copied().unwrap_or(0.0);
        let cells = instrument.cells(first_pixel(rows.start.midpoint(rows.end)) + columns.len() / 2);
        disc_shares.resize(columns.len(), 0.0);
        counts.resize(columns.len(), 0.0);

        for ((plane, bands), flags) in inputs.planes.iter().zip(&inputs.flags) {
            instrument.fold((*plane, bands), cells, mean_of, folded);
            match shape {
                Shape::Centre => {}
                Shape::Stencil => stencil.shares.evaluate(&folded.within, pixel_shares),
                Shape::Outlines => outlines.shares.evaluate(&folded.within, pixel_shares),
            }
            for row in rows.clone() {
                match shape {
                    Shape::Centre => flags.at_centres(first_pixel(row), disc_shares),
                    Shape::Stencil => {
                        flags.in_stencil(all_rows, [columns.start, row], stencil, pixel_shares, disc_shares)
                    }
                    Shape::Outlines => {
                        flags.in_outlines(first_pixel(row), outlines, pixel_shares, disc_shares)
                    }
                }
                let sums = &mut sums[first_pixel(row) - window.pixels.start..];
                dispatch!(Level::new(), _ => {
                    counts.fill(0.0);
                    for &(plane, weight) in &folded.exposure {
                        counts.iter_mut().zip(exposure(plane, row)).for_each(|(count, value)| *count += weight as f32 * value);
                    }
                    // Where either factor is 0, it does not matter if the other is unknown.
                    for ((sum, &count), &share) in sums.iter_mut().zip(&*counts).zip(&*disc_shares) {
                        let share = if share > 1.0 { 1.0 } else { share };
                        *sum += if (count == 0.0) | (share == 0.0) { 0.0 } else { count * share };
                    }
                });
            }
        }
    }
}

fn sum_of_finite(values: &[f32]) -> f32 {
    values.iter().map(|&value| if value.is_finite() { value } else { 0.0 }).fold(0.0, f32::algebraic_add)
}

/// `range`, cut at the multiples of `step`.
pub(super) fn on_grid(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    chunks(range.start / step * step..range.end, step).map(move |part| part.start.max(range.start)..part.end)
}

/// Some columns and rows, cut by a grid whose side is the power of two at or below `side`.
fn squares([columns, rows]: Rectangle, side: f64) -> impl Iterator<Item = Rectangle> {
    let side = 1 << (side as usize).max(1).ilog2();
    on_grid(rows, side)
        .flat_map(move |rows| on_grid(columns.clone(), side).map(move |columns| [columns, rows.clone()]))
}
