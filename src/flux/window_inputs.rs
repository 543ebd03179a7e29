//! Reading the exposure and the data's gaps, for all the pixels that a window's discs reach.

use super::Response;
use super::instrument::Instrument;
use super::source_counts::SourceCounts;
use super::spectrum::Band;
use super::squares::{on_grid, squares};
use crate::Result;
use crate::backend::Measurement;
use crate::backend::sums::Summands;
use crate::dataset::{BlockBuffers, BlockReader, Columns, InputMaps, OffKind};
use crate::error::{bad, try_resize};
use crate::maps::Block;
use crate::parallel::chunks;
use crate::sky::{Rows, STRIP, Window};
use fearless_simd::{Level, dispatch};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What one dataset has, for some planes of its counts.
#[derive(Default)]
pub struct Inputs {
    pub planes: Vec<PlaneInputs>,
    /// 1 where any plane that was read has data, since it was last cleared.
    pub covered: SourceCounts,
    pub exposure: Exposure,
    buffers: BlockBuffers,
    columns: Columns,
}

#[derive(Default)]
pub struct PlaneInputs {
    pub number: usize,
    pub bands: Vec<Band>,
    pub counts: SourceCounts,
    /// Those of the exposure's planes, for each cell of the dispersion that the latest rows have met.
    weights: FxHashMap<usize, Vec<(usize, f64)>>,
}

/// Some planes of the exposure, in its own unit.
#[derive(Default)]
pub struct Exposure {
    pub planes: Range<usize>,
    pixels: Range<usize>,
    values: Vec<f32>,
    raw: Vec<u8>,
}

impl Exposure {
    /// A value that is no exposure becomes NaN.
    pub fn read(&mut self, response: &Response, instrument: &Instrument, pixels: Range<usize>) -> Result<()> {
        self.pixels = pixels.clone();
        let block = Block { planes: self.planes.clone(), pixels };
        let values = try_resize(&mut self.values, block.len())?;
        instrument.exposure.read(&block, &mut self.raw, values)?;
        let is_bad = |value: f32| (value < 0.0) | (value == f32::INFINITY);
        if dispatch!(Level::new(), _ => values.iter().fold(false, |any, &value| any | is_bad(value))) {
            if let Some(index) = values.iter().position(|&value| value < 0.0).filter(|_| response.is_required)
            {
                let location =
                    response.dataset.geometry.without_planes().locate((0, block.position(index).1));
                return Err(bad!(
                    "{}: {location}: the exposure {:e} is negative",
                    instrument.exposure.spec,
                    values[index]
                ));
            }
            values.iter_mut().filter(|value| is_bad(**value)).for_each(|value| *value = f32::NAN);
        }
        response.control.proceed()
    }

    #[inline(always)]
    pub fn at(&self, plane: usize, pixels: Range<usize>) -> &[f32] {
        let before = (plane - self.planes.start) * self.pixels.len();
        &self.values[before + pixels.start - self.pixels.start..][..pixels.len()]
    }
}

/// It is shown a plane, some of its pixels, and their counts as they are read.
type Visit<'a> = &'a mut dyn FnMut(usize, Range<usize>, Summands);

impl Inputs {
    /// The most planes to read at a time.
    pub const PLANES: usize = 16;

    pub fn read(
        &mut self,
        response: &Response,
        (maps, instrument): (&InputMaps, &Instrument),
        planes: Range<usize>,
        reached: &Window,
        visit: Visit,
    ) -> Result<()> {
        self.planes.resize_with(planes.len(), PlaneInputs::default);
        for (plane, number) in self.planes.iter_mut().zip(planes) {
            (plane.number, plane.bands) = (number, instrument.bands(number));
            plane.counts.clear(reached.pixels.clone());
        }
        let bands = self.planes.iter().flat_map(|plane| &plane.bands);
        let used = bands.flat_map(|band| band.exposure).map(|(plane, _)| plane);
        self.exposure.planes = used.clone().min().unwrap_or(0)..used.max().unwrap_or(0) + 1;

        // The rows of HEALPix differ in length, so they make no squares.
        let height = if let Rows::Even { .. } = response.rows { STRIP } else { 1 };
        for rows in on_grid(reached.rows.clone(), height) {
            let width = response.rows.pixels(rows.start..rows.start + 1).len();
            let columns = reached.columns.start..reached.columns.end.min(width);
            let pixels = response.rows.start(rows.start) + columns.start
                ..response.rows.start(rows.end - 1) + columns.end;
            self.exposure.read(response, instrument, pixels.clone())?;
            self.planes.iter_mut().for_each(|plane| plane.weights.clear());
            let side = response.square_side(
                instrument.dispersion.as_ref().and_then(|dispersion| dispersion.0.cell_degrees()),
            );
            squares([columns, rows], side.unwrap_or(f64::INFINITY))
                .for_each(|square| self.fold(response, instrument, square));
            self.blank_gaps(response, maps, pixels, visit)?;
        }
        Ok(())
    }

    /// Folds the exposure with the spectrum and the dispersion.
    fn fold(
        &mut self,
        Response { rows: all_rows, .. }: &Response,
        instrument: &Instrument,
        [columns, rows]: [Range<usize>; 2],
    ) {
        let in_row = |row| all_rows.start(row) + columns.start..all_rows.start(row) + columns.end;
        let cell =
            instrument.dispersion_cell(in_row(rows.start.midpoint(rows.end)).start + columns.len() / 2);
        for plane in &mut self.planes {
            let weights = plane
                .weights
                .entry(cell)
                .or_insert_with(|| instrument.exposure_weights(plane.number, &plane.bands, cell));
            dispatch!(Level::new(), _ => for pixels in rows.clone().map(in_row) {
                let counts = plane.counts.at(pixels.clone());
                for &(exposed, weight) in &*weights {
                    let exposure = self.exposure.at(exposed, pixels.clone());
                    counts.iter_mut().zip(exposure).for_each(|(count, value)| *count += weight as f32 * value);
                }
            });
        }
    }

    fn blank_gaps(
        &mut self,
        response: &Response,
        maps: &InputMaps,
        pixels: Range<usize>,
        visit: Visit,
    ) -> Result<()> {
        let Response { dataset, control, .. } = *response;
        for plane in &mut self.planes {
            let block = |plane: usize| Block { planes: plane..plane + 1, pixels: pixels.clone() };
            // With one model for all planes, a pixel has data in all of them or in none.
            let read = if let OffKind::Model { shared_by: 2.. } = maps.off_kind {
                BlockReader { dataset, excluded: &[], control }.read(&block(0), &mut self.buffers)?
            } else {
                maps.read(&block(plane.number), &mut self.buffers.read)?
            };
            visit(plane.number, pixels.clone(), read);
            let (counts, covered) = (plane.counts.at(pixels.clone()), self.covered.at(pixels.clone()));
            for part in chunks(0..pixels.len(), 1024) {
                self.columns.fill(read.pixels.slice(part.clone()), part.len());
                let outputs = counts[part.clone()].iter_mut().zip(&mut covered[part.clone()]);
                dispatch!(Level::new(), _ => for ((count, covered), [n_on, n_off, alpha]) in outputs.zip(self.columns.iter(0..part.len())) {
                    let has_data = Measurement::new(n_on, n_off, alpha).is_some();
                    *count = if has_data { *count } else { 0.0 };
                    *covered = if has_data { 1.0 } else { *covered };
                });
            }
        }
        Ok(())
    }
}
