//! The runs' responses added up: the exposure on the counts' pixels, and the dispersion and the PSF on a coarse grid.

use super::Binned;
use super::field::{Coverage, LANES, View, add_up, as_planes};
use super::grid;
use super::response::{ByOffset, ResponseAxes, RunResponse};
use crate::Result;
use crate::maps::Geometry;
use crate::sky::{Frame, Radius, dot};
use fearless_simd::{Level, dispatch};
use rstar::RTree;
use rstar::primitives::GeomWithData;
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

    /// A function from some pixels to their exposure in m2 s, at one true energy after another.
    pub fn exposure(&self, axes: &ResponseAxes) -> Result<impl Fn(Range<usize>) -> Vec<f32> + Sync> {
        let (energies, mut runs) = (axes.true_energies.bins.len(), vec![]);
        let groups = energies.div_ceil(LANES);
        for (view, RunResponse { exposure: ByOffset { offsets, values, .. }, .. }) in self.responses() {
            let mut by_offset = vec![[0.0; LANES]; groups * offsets.bins.len()];
            for (out, own) in by_offset.chunks_mut(groups).zip(self.scratch.read(values)?.chunks(energies)) {
                out.as_flattened_mut()[..energies].copy_from_slice(own);
            }
            runs.push((view, offsets.by(|offset| 2.0 * (offset / 2.0).sin()), by_offset));
        }
        let pointings = RTree::bulk_load(
            (0..)
                .zip(&runs)
                .map(|(run, (view, ..))| GeomWithData::<_, usize>::new(view.pointing, run))
                .collect(),
        );
        let reach = runs.iter().map(|(view, ..)| view.chord()).fold(0.0, f64::max);
        Ok(move |pixels: Range<usize>| {
            let mut sums = vec![[0.0_f32; LANES]; groups * pixels.len()];
            for (own, middle, spread) in self.plan.coverage.stretches(pixels.clone()) {
                let mut near: Vec<_> = pointings
                    .locate_within_distance(middle, (reach + spread).powi(2))
                    .map(|run| run.data)
                    .collect();
                // The order of the additions must not depend on the tree.
                near.sort_unstable();
                dispatch!(Level::new(), _ => for (view, chords, by_offset) in near.into_iter().map(|run| &runs[run]) {
                    let sums = sums[groups * (own.start - pixels.start)..].chunks_exact_mut(groups);
                    for (sums, &direction) in sums.zip(&self.plan.coverage.directions[own.clone()]).filter(|(_, own)| view.contains(**own)) {
                        let chord = (2.0 - 2.0 * dot(view.pointing, direction)).max(0.0).sqrt();
                        let [(below, lower), (above, upper)] = chords.extrapolated(chord);
                        let nodes = by_offset[below * groups..].iter().zip(&by_offset[above * groups..]);
                        for (sums, (below, above)) in sums.iter_mut().zip(nodes) {
                            for lane in 0..LANES {
                                sums[lane] += (lower as f32 * below[lane] + upper as f32 * above[lane]).max(0.0);
                            }
                        }
                    }
                });
            }
            as_planes(sums.as_flattened(), groups * LANES, 0..energies)
        })
    }

    /// A grid that holds every run, and its cells near them.
    pub fn coarse_grid(&self) -> Result<(Geometry, Coverage)> {
        let frame = if self.plan.geometry.frame() == Some(Frame::Galactic.name()) {
            Frame::Galactic
        } else {
            Frame::Icrs
        };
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
            add_up(responses.len(), [cells, energies * (len + 1)], self.control, |number| {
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
        let (width, bins) = (energies * (len + 1), energies * len);
        for (functions, exposures) in values.chunks_mut(width).map(|cell| cell.split_at_mut(bins)) {
            for (function, exposure) in functions.chunks_mut(len).zip(exposures) {
                function.iter_mut().for_each(|value| *value /= exposure.max(f32::MIN_POSITIVE));
            }
        }
        Ok(MeanResponse {
            values: as_planes(&values, width, 0..bins),
            exposure: as_planes(&values, width, bins..width),
        })
    }

    /// For each cell at these offsets, a run's function times its exposure, and then that exposure.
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
        for (out, &offset) in out.chunks_mut(energies * (len + 1)).zip(offsets) {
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
                    out[energy * len..].iter_mut().zip(own).for_each(|(out, own)| *out += weight * own);
                    out[energies * len + energy] += weight;
                }
            }
        }
        Ok(out)
    }
}
