//! The effective exposure of any block of pixels.
//!
//! The dispersion, the PSF and the shape of a disc change slowly across a map, so each is found once for a small
//! rectangle of centres. The rectangles lie on a fixed grid, and so the result does not depend on the blocks.

use super::Response;
use super::data_flags::DataFlags;
use super::instrument::{Folded, Instrument};
use super::outlines::Outlines;
use super::spectrum::Band;
use super::stencil::{Rectangle, Stencil, each_uniform};
use crate::Result;
use crate::dataset::{BlockBuffers, BlockReader, Columns, InputMaps, OffKind};
use crate::error::{bad, try_resize};
use crate::maps::Block;
use crate::parallel::chunks;
use crate::sky::{Patch, Run, STRIP, Window};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Pixels that are read at a time.
const PART: usize = 1 << 15;
/// Planes of the counts whose flags are held at a time.
const PLANES: usize = 16;
/// One PSF and one dispersion serve a square of centres with a side in this range.
const CELL_SIDES: [usize; 2] = [4, 128];
/// The most pixels in all the discs that are outlined together.
const OUTLINED_PIXELS: f64 = 1e6;

/// One thread's results and memory.
#[derive(Default)]
pub struct EffectiveExposure {
    /// For each of the response's discs, the values of the latest block.
    by_disc: Vec<Vec<f32>>,
    /// The same for one window.
    sums: Vec<Vec<f32>>,
    inputs: Inputs,
    scratch: Scratch,
}

/// What one dataset has in a window, for some planes of its counts.
#[derive(Default)]
struct Inputs {
    planes: Vec<(usize, Vec<Band>)>,
    /// By plane, over all the pixels that the discs reach.
    flags: Vec<DataFlags>,
    reached: Range<usize>,
    /// Over the window, for each of `exposed_planes`.
    exposure: Vec<f32>,
    exposed_planes: Range<usize>,
    buffers: BlockBuffers,
    columns: Columns,
    raw: Vec<u8>,
}

#[derive(Default)]
struct Scratch {
    stencil: Stencil,
    outlines: Outlines,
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

impl EffectiveExposure {
    /// The latest block's values under a hypothesis, in cm2 s. They are NaN where a source would give no counts.
    pub fn of(&self, hypothesis: usize) -> &[f32] {
        &self.by_disc[hypothesis.min(self.by_disc.len() - 1)]
    }

    /// If `only` lists some pixels, in rising order, the others may be left out.
    pub fn fill(&mut self, response: &Response, block: &Block, only: Option<&[usize]>) -> Result<()> {
        self.by_disc.resize_with(response.discs.len(), Vec::new);
        self.by_disc.iter_mut().for_each(Vec::clear);
        for plane in block.planes.clone() {
            for window in response.windows(block.pixels.clone()) {
                self.sum(response, plane, &window, only)?;
                let [start, end] = [block.pixels.start, block.pixels.end]
                    .map(|end| end.clamp(window.pixels.start, window.pixels.end) - window.pixels.start);
                for (out, sums) in self.by_disc.iter_mut().zip(&self.sums) {
                    out.extend(sums[start..end].iter().map(|&sum| if sum > 0.0 { sum } else { f32::NAN }));
                }
            }
        }
        Ok(())
    }

    /// Adds up the datasets, and the planes that make `plane`.
    fn sum(
        &mut self,
        response: &Response,
        plane: usize,
        window: &Window,
        only: Option<&[usize]>,
    ) -> Result<()> {
        let Self { sums, inputs, scratch, .. } = self;
        let Response { dataset, rows, discs, .. } = response;
        sums.resize_with(discs.len(), Vec::new);
        for sums in sums.iter_mut() {
            sums.clear();
            sums.resize(window.pixels.len(), 0.0);
        }
        let reaches = discs.iter().map(|discs| discs.reach(window.rows.clone()));
        let held =
            reaches.reduce(|one, other| one.join(other)).map_or(window.rows.clone(), |reach| reach.rows);
        inputs.reached = if response.has_rows { rows.pixels(held.clone()) } else { window.pixels.clone() };
        let footprints: Vec<_> = discs.iter().map(|discs| discs.within(rows, held.clone())).collect();

        for (maps, instrument) in dataset.inputs.iter().zip(&response.instruments) {
            scratch.outlines.start(inputs.reached.clone());
            for planes in chunks(dataset.summed_planes.clone().unwrap_or(plane..plane + 1), PLANES) {
                inputs.read(response, maps, instrument, planes, window)?;
                for (footprint, sums) in footprints.iter().zip(sums.iter_mut()) {
                    let term = Term { response, instrument, window, inputs, only };
                    footprint.patches(window, &mut |patch| term.add_patch(&patch, scratch, sums));
                }
            }
        }
        Ok(())
    }
}

impl Response<'_> {
    /// The pixels that are worked out along with this one.
    pub fn window_of(&self, pixel: usize) -> Range<usize> {
        self.windows(pixel..pixel + 1).first().map_or(pixel..pixel + 1, |window| window.pixels.clone())
    }

    /// They cover these pixels, and perhaps more.
    fn windows(&self, pixels: Range<usize>) -> Vec<Window> {
        if !self.has_rows {
            let window = |part: Range<usize>| Window { rows: 0..1, columns: part.clone(), pixels: part };
            return chunks(pixels, PART).map(window).collect();
        }
        let mut rows = self.rows.row_of(pixels.start)..self.rows.row_of(pixels.end - 1) + 1;
        // On an image, the rows of a strip share their stencils.
        if !self.dataset.geometry.is_healpix() {
            rows = rows.start / STRIP * STRIP..rows.end.next_multiple_of(STRIP).min(self.rows.count());
        }
        let window = |rows: Range<usize>| Window {
            columns: 0..usize::MAX,
            pixels: self.rows.pixels(rows.clone()),
            rows,
        };
        on_grid(rows, STRIP).map(window).collect()
    }
}

impl Inputs {
    fn read(
        &mut self,
        response: &Response,
        maps: &InputMaps,
        instrument: &Instrument,
        planes: Range<usize>,
        window: &Window,
    ) -> Result<()> {
        let Response { dataset, control, .. } = *response;
        self.planes = planes.clone().map(|plane| (plane, instrument.bands(plane))).collect();
        self.flags.resize_with(planes.len(), DataFlags::default);
        for (flags, plane) in self.flags.iter_mut().zip(planes) {
            flags.start(self.reached.start);
            for pixels in chunks(self.reached.clone(), PART) {
                let len = pixels.len();
                // With one model for all planes, a pixel has data in all of them or in none.
                let read = if let OffKind::Model { shared_by: 2.. } = maps.off_kind {
                    BlockReader { dataset, excluded: &[], control }
                        .read(&Block { planes: 0..1, pixels }, &mut self.buffers)
                } else {
                    maps.read(&Block { planes: plane..plane + 1, pixels }, &mut self.buffers.read)
                };
                flags.extend(read?.pixels, len, &mut self.columns);
                control.proceed()?;
            }
        }

        let used = self
            .planes
            .iter()
            .flat_map(|(_, bands)| bands)
            .flat_map(|band| band.exposure)
            .map(|(plane, _)| plane);
        self.exposed_planes = used.clone().min().unwrap_or(0)..used.max().unwrap_or(0) + 1;
        let block = Block { planes: self.exposed_planes.clone(), pixels: window.pixels.clone() };
        let values = try_resize(&mut self.exposure, block.len())?;
        instrument.exposure.read(&block, &mut self.raw, values)?;
        if dispatch!(Level::new(), _ => values.iter().fold(false, |any, &value| any | (value < 0.0))) {
            if let Some(index) = values.iter().position(|&value| value < 0.0).filter(|_| response.is_required)
            {
                let location = dataset.geometry.without_planes().locate((0, block.position(index).1));
                return Err(bad!(
                    "{}: {location}: the exposure {:e} is negative",
                    instrument.exposure.spec,
                    values[index]
                ));
            }
            values.iter_mut().filter(|value| **value < 0.0).for_each(|value| *value = f32::NAN);
        }
        Ok(())
    }
}

/// What some planes of one dataset add to a window's effective exposure.
struct Term<'a> {
    response: &'a Response<'a>,
    instrument: &'a Instrument<'a>,
    window: &'a Window,
    inputs: &'a Inputs,
    only: Option<&'a [usize]>,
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

    fn add_patch(&self, patch: &Patch, scratch: &mut Scratch, sums: &mut [f32]) {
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
                scratch.stencil.draw(&plane, patch, &centres, psf);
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
fn on_grid(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    chunks(range.start / step * step..range.end, step).map(move |part| part.start.max(range.start)..part.end)
}

/// Some columns and rows, cut by a grid whose side is the power of two at or below `side`.
fn squares([columns, rows]: Rectangle, side: f64) -> impl Iterator<Item = Rectangle> {
    let side = 1 << (side as usize).max(1).ilog2();
    on_grid(rows, side)
        .flat_map(move |rows| on_grid(columns.clone(), side).map(move |columns| [columns, rows.clone()]))
}
