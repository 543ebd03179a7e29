//! The runs' responses added up: the exposure on the counts' pixels, and the dispersion and the PSF on a coarse grid.

use super::Binned;
use super::field::{Coverage, FieldImage, View, add_up};
use super::grid;
use super::response::{ByOffset, ResponseAxes, RunResponse};
use crate::Result;
use crate::maps::Geometry;
use crate::sky::{Frame, Radius};
use std::ops::Range;

/// In degrees. Cells are larger where there would be more of them than this.
const CELL: f64 = 0.3;
const MAX_CELLS: f64 = 8000.0;
/// The weight of a run in a cell that it only nearly reaches. gammapy interpolates towards such cells.
const BEYOND_WEIGHT: f32 = 1e-4;

/// A function on each cell of a coarse grid, as the mean over the runs weighted by their exposures.
pub struct MeanResponse {
    /// By true energy, then by the function's own bins, and then by cell.
    pub values: Vec<f32>,
    /// By true energy, and then by cell.
    pub exposure: Vec<f32>,
}

impl Binned<'_> {
    fn responses(&self) -> Vec<(View, &RunResponse)> {
        self.runs.iter().filter_map(|run| View::of(&run.run).zip(run.response.as_ref())).collect()
    }

    /// In m2 s, at these bins of true energy.
    pub fn exposure(&self, axes: &ResponseAxes, bins: Range<usize>) -> Result<Vec<f32>> {
        let (responses, energies) = (self.responses(), axes.true_energies.bins.len());
        let summed = add_up(responses.len(), [bins.len(), self.pixels], self.control, |number| {
            let (view, RunResponse { exposure: ByOffset { offsets, values, .. }, .. }) = &responses[number];
            let (values, field) = (self.scratch.read(values)?, self.coverage.field(view));
            let image = FieldImage::new(bins.len(), |place, out| {
                for (node, weight) in offsets.extrapolated(view.offset(place)) {
                    out.iter_mut()
                        .zip(&values[node * energies + bins.start..])
                        .for_each(|(out, &value)| *out += weight * f64::from(value));
                }
                out.iter_mut().for_each(|out| *out = out.max(0.0));
            });
            let values = image.sample(&field);
            Ok((field, values, ()))
        });
        summed.map(|(exposure, _)| exposure)
    }

    /// A grid that holds every run, and its cells near them.
    pub fn coarse_grid(&self) -> Result<(Geometry, Coverage)> {
        let frame =
            if self.geometry.frame() == Some(Frame::Galactic.name()) { Frame::Galactic } else { Frame::Icrs };
        let views =
            |cell: f64| self.responses().iter().map(|(view, _)| view.widened(1.5 * cell)).collect::<Vec<_>>();
        let cells = grid::image(frame, None, None, CELL, &views(CELL))?.plane_pixels() as f64;
        let cell = CELL * (cells / MAX_CELLS).sqrt().max(1.0);
        let geometry = grid::image(frame, None, None, cell, &views(cell))?;
        let coverage = Coverage::new(&geometry, &geometry.locator()?, &views(cell), self.control)?;
        Ok((geometry, coverage))
    }

    /// `function` picks it from a run's response, and has `len` bins of its own.
    pub fn mean_response(
        &self,
        (geometry, coverage): &(Geometry, Coverage),
        axes: &ResponseAxes,
        len: usize,
        function: fn(&RunResponse) -> Option<&ByOffset>,
    ) -> Result<MeanResponse> {
        let (responses, energies, cells) =
            (self.responses(), axes.true_energies.bins.len(), geometry.plane_pixels());
        let cell = geometry.in_degrees(Radius::Pixels(1.0));
        let (mut values, _) =
            add_up(responses.len(), [energies * (len + 1), cells], self.control, |number| {
                let (view, response) = &responses[number];
                let (wide, Some(own)) = (view.widened(1.5 * cell), function(response)) else {
                    return Ok(Default::default());
                };
                let field = coverage.field(&wide);
                let offsets = field.places.iter().map(|place| wide.offset(place.map(f64::from)));
                let weighted = self.weighted(
                    &response.exposure,
                    own,
                    &offsets.collect::<Vec<_>>(),
                    view.offset([1.0, 0.0]),
                    len,
                )?;
                Ok((field, weighted, ()))
            })?;
        let exposure = values.split_off(energies * len * cells);
        for (planes, exposure) in values.chunks_mut(len * cells).zip(exposure.chunks(cells)) {
            for plane in planes.chunks_mut(cells) {
                plane
                    .iter_mut()
                    .zip(exposure)
                    .for_each(|(value, exposure)| *value /= exposure.max(f32::MIN_POSITIVE));
            }
        }
        Ok(MeanResponse { values, exposure })
    }

    /// A run's part of both lists of a [`MeanResponse`], for cells at these offsets.
    fn weighted(
        &self,
        exposure: &ByOffset,
        function: &ByOffset,
        offsets: &[f64],
        max_offset: f64,
        len: usize,
    ) -> Result<Vec<f32>> {
        let (exposures, values) =
            (self.scratch.read(&exposure.values)?, self.scratch.read(&function.values)?);
        let (energies, cells) = (exposures.len() / exposure.offsets.bins.len(), offsets.len());
        let mut out = vec![0.0; energies * (len + 1) * cells];
        for (cell, &offset) in offsets.iter().enumerate() {
            let [in_exposure, in_function] =
                [exposure, function].map(|own| own.offsets.interpolated(offset.min(max_offset)));
            for energy in 0..energies {
                let seen: f64 = in_exposure
                    .iter()
                    .map(|&(node, weight)| weight * f64::from(exposures[node * energies + energy]))
                    .sum();
                let seen = seen as f32 * if offset > max_offset { BEYOND_WEIGHT } else { 1.0 };
                for (node, weight) in in_function {
                    let (own, weight) =
                        (&values[(node * energies + energy) * len..][..len], seen * weight as f32);
                    // An offset at which a table has no PSF must not dilute the others.
                    if function.has_gaps && own.iter().all(|&value| value == 0.0) {
                        continue;
                    }
                    out[energy * len * cells + cell..]
                        .iter_mut()
                        .step_by(cells)
                        .zip(own)
                        .for_each(|(out, own)| *out += weight * own);
                    out[(energies * len + energy) * cells + cell] += weight;
                }
            }
        }
        Ok(out)
    }
}
