//! The effective exposure of any block of pixels, as a sum over datasets and planes.

use super::Response;
use super::term::{CELL_SIDES, Scratch, Term, on_grid};
use super::window_inputs::{Inputs, PART};
use crate::Result;
use crate::maps::Block;
use crate::parallel::chunks;
use crate::sky::{STRIP, Window};
use std::ops::Range;

/// Planes of the counts whose flags are held at a time.
const PLANES: usize = 16;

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
            let (step, len) = (CELL_SIDES[1], self.dataset.geometry.plane_pixels());
            let whole_squares = pixels.start / step * step..pixels.end.next_multiple_of(step).min(len);
            return chunks(whole_squares, PART).map(window).collect();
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
