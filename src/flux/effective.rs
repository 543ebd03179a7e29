//! The effective exposure of any block of pixels, as a sum over datasets and planes.

use super::Response;
use super::convolution::{Convolution, Scratch};
use super::source_counts::SourceCounts;
use super::squares::{MOST_SIDE, on_grid};
use super::window_inputs::Inputs;
use crate::Result;
use crate::maps::Block;
use crate::parallel::chunks;
use crate::sky::{STRIP, Window};
use std::ops::Range;

/// The pixels of a window, where there are no rows.
const PART: usize = 1 << 15;

/// One thread's results and memory.
#[derive(Default)]
pub struct EffectiveExposure {
    /// For each hypothesis, the values of the latest block.
    by_disc: Vec<Vec<f32>>,
    /// The same for one window.
    sums: Vec<Vec<f32>>,
    inputs: Inputs,
    /// The sum of all planes that have no PSF.
    without_psf: SourceCounts,
    scratch: Scratch,
}

impl EffectiveExposure {
    /// The latest block's values under a hypothesis, in cm2 s. They are NaN where a source would give no counts.
    pub fn of(&self, hypothesis: usize) -> &[f32] {
        &self.by_disc[hypothesis]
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
        let Self { sums, inputs, without_psf, scratch, .. } = self;
        let Response { dataset, rows, discs, .. } = response;
        sums.resize_with(discs.len(), Vec::new);
        for sums in sums.iter_mut() {
            sums.clear();
            sums.resize(window.pixels.len(), 0.0);
        }
        let reaches = discs.iter().map(|discs| discs.reach(window.rows.clone()));
        let held =
            reaches.reduce(|one, other| one.join(other)).map_or(window.rows.clone(), |reach| reach.rows);
        let footprints: Vec<_> = discs.iter().map(|discs| discs.within(rows, held.clone())).collect();
        let reached = if response.has_rows { response.window(held) } else { window.clone() };
        let convolution = Convolution { response, window, only };
        inputs.covered.clear(reached.pixels.clone());
        without_psf.clear(reached.pixels.clone());

        for (maps, instrument) in dataset.inputs.iter().zip(&response.instruments) {
            scratch.outlines.start(reached.pixels.clone());
            for planes in chunks(dataset.summed_planes.clone().unwrap_or(plane..plane + 1), Inputs::PLANES) {
                inputs.read(response, (maps, instrument), planes, &reached, &mut |_, _, _| ())?;
                let Some(psf) = &instrument.psf else {
                    inputs.planes.iter().for_each(|plane| add(&mut without_psf.values, &plane.counts.values));
                    continue;
                };
                inputs.exposure.read(response, instrument, window.pixels.clone())?;
                for (footprint, sums) in footprints.iter().zip(sums.iter_mut()) {
                    footprint.patches(window, &mut |patch| {
                        convolution.add_with_psf(&patch, (instrument, psf), inputs, scratch, sums)
                    });
                }
            }
        }
        for (footprint, sums) in footprints.iter().zip(sums).filter(|_| !response.method.psf) {
            if response.has_rows {
                footprint.patches(window, &mut |patch| {
                    convolution.add_mean(&patch, [without_psf, &inputs.covered], scratch, sums)
                });
            } else {
                add(sums, &without_psf.values);
            }
        }
        Ok(())
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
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
            let (step, len) = (MOST_SIDE, self.dataset.geometry.plane_pixels());
            let whole_squares = pixels.start / step * step..pixels.end.next_multiple_of(step).min(len);
            return chunks(whole_squares, PART).map(window).collect();
        }
        let mut rows = self.rows.row_of(pixels.start)..self.rows.row_of(pixels.end - 1) + 1;
        // On an image, the rows of a strip share their stencils.
        if !self.dataset.geometry.is_healpix() {
            rows = rows.start / STRIP * STRIP..rows.end.next_multiple_of(STRIP).min(self.rows.count());
        }
        on_grid(rows, STRIP).map(|rows| self.window(rows)).collect()
    }

    pub fn window(&self, rows: Range<usize>) -> Window {
        Window { columns: 0..usize::MAX, pixels: self.rows.pixels(rows.clone()), rows }
    }
}
