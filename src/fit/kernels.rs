//! The kernels of a window's centres, in batches for a back end.
//!
//! Neighbouring centres share a kernel as long as that moves no part of the PSF by more than a few percent. A fit is a
//! valid test with any kernel, so that costs only a little sensitivity.

use super::radial::RadialKernel;
use super::{Fitter, Shape, Source};
use crate::Result;
use crate::backend::fit::{FIT_GROUP, Group, Kernel, KernelRun, Kernels};
use crate::flux::{FoldedPsf, Outlines, Rectangle, Stencil, each_uniform, on_grid, squares};
use crate::parallel::chunks;
use crate::sky::{Patch, Radius, Run, STRIP};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// A batch is handed on once it has so many shares.
const BATCH_SHARES: usize = 1 << 22;
/// Where rows differ in scale, the rim of a shared kernel is off by at most this share of its radius.
const MAX_SHEAR: f64 = 0.03;
/// No share is below this part of its layer's largest, since a share of 0 would mark a pixel as outside the kernel.
const LEAST_SHARE: f32 = 1e-10;

/// One thread's memory.
#[derive(Default)]
pub struct Drawings {
    batch: Kernels,
    /// One of each for each of the dataset's inputs, whose PSFs have their own bins.
    stencils: Vec<Stencil>,
    outlines: Vec<Outlines>,
    /// For each layer, its PSF in the latest `cells` of each input.
    psfs: Vec<LayerPsf>,
    cells: Vec<[usize; 2]>,
}

#[derive(Default)]
struct LayerPsf {
    folded: FoldedPsf,
    /// The latest shares. The first so many are the outlines' table by distance, which serves many kernels.
    shares: Vec<f32>,
    table_len: usize,
}

pub struct KernelMaker<'a> {
    pub fitter: &'a Fitter<'a>,
    pub drawings: &'a mut Drawings,
    /// The rows that the back end has.
    pub held: Range<usize>,
    /// For each pixel of those rows.
    pub is_wanted: &'a [bool],
    pub visit: &'a mut dyn FnMut(&Kernels) -> Result<()>,
}

impl KernelMaker<'_> {
    /// Makes and visits the kernels of these rows.
    pub fn run(&mut self, source: &Source, rows: Range<usize>) -> Result<()> {
        let response = self.fitter.response;
        self.drawings.batch.clear();
        self.drawings.cells.clear();
        match &source.shape {
            Shape::Image(image) => {
                let mut kernel = self.start_kernel(image.runs.iter().copied());
                kernel.pixels = (image.shares.len() / self.fitter.layers.len()) as u32;
                self.drawings.batch.shares.extend(&image.shares);
                self.drawings.batch.shares.chunks_mut(kernel.pixels as usize).for_each(raise_least);
                self.add_groups(kernel, [0..response.rows.pixels(0..1).len(), rows]);
            }
            Shape::Radial(radial) => {
                let Drawings { stencils, outlines, .. } = &mut *self.drawings;
                stencils.resize_with(response.instruments.len(), Stencil::default);
                outlines.resize_with(response.instruments.len(), Outlines::default);
                outlines
                    .iter_mut()
                    .for_each(|outlines| outlines.start(response.rows.pixels(self.held.clone())));
                let (footprint, mut outcome) =
                    (radial.discs.within(&response.rows, self.held.clone()), Ok(()));
                for strip in on_grid(rows, STRIP) {
                    footprint.patches(&response.window(strip), &mut |patch| {
                        if outcome.is_ok() {
                            outcome = self.add_patch(radial, source.cut, &patch);
                        }
                    });
                }
                outcome?;
            }
        }
        self.hand_on(0)
    }

    fn hand_on(&mut self, from_shares: usize) -> Result<()> {
        let batch = &mut self.drawings.batch;
        if batch.shares.len() >= from_shares && !batch.groups.is_empty() {
            (self.visit)(batch)?;
            batch.clear();
        }
        Ok(())
    }

    fn add_patch(&mut self, radial: &RadialKernel, cut: Radius, patch: &Patch) -> Result<()> {
        let (fitter, response) = (self.fitter, self.fitter.response);
        let cell_degrees = response
            .instruments
            .iter()
            .filter_map(|own| own.psf.as_ref()?.irf.cell_degrees())
            .reduce(f64::min);
        let side =
            response.square_side(cell_degrees).map_or(f64::INFINITY, |side| side.max(FIT_GROUP as f64));
        let whole = [patch.columns.clone(), patch.rows.clone()];
        let Some(plane) = response.plane.as_ref().filter(|_| !patch.runs.iter().any(Run::drifts)) else {
            let edges = patch.runs.iter().flat_map(|run| [run.start, run.end]);
            let drift =
                edges.map(|edge| f64::from(edge.drift.abs()) / f64::from(patch.period)).fold(0.0, f64::max);
            let columns = 1.0 + 2.0 * MAX_SHEAR * response.dataset.geometry.in_pixels(cut) / drift;
            for [columns, rows] in squares(whole, side.min(columns)) {
                rows.into_iter()
                    .try_for_each(|row| self.add_outlined(radial, patch, columns.clone(), row))?;
            }
            return Ok(());
        };
        let mut uniform = vec![];
        each_uniform(plane, whole, &mut |centres| uniform.push(centres));
        for centres in uniform.into_iter().filter(|centres| self.wants_any(centres)).collect::<Vec<_>>() {
            for (input, stencil) in self.drawings.stencils.iter_mut().enumerate() {
                stencil.take_runs(patch);
                radial.psf(fitter, input).inspect(|psf| stencil.weigh(plane, &centres, psf));
            }
            for square in squares(centres, side).filter(|square| self.wants_any(square)).collect::<Vec<_>>() {
                let runs =
                    patch.runs.iter().filter(|run| run.end.offset > run.start.offset).map(|run| KernelRun {
                        row: run.row as i32,
                        column: run.start.offset as i32,
                        len: (run.end.offset - run.start.offset) as u32,
                    });
                let kernel = self.start_kernel(runs);
                self.finish_kernel(radial, kernel, square, false)?;
            }
        }
        Ok(())
    }

    /// These centres share their middle one's kernel, unless it would then run past the end of some row.
    fn add_outlined(
        &mut self,
        radial: &RadialKernel,
        patch: &Patch,
        columns: Range<usize>,
        row: usize,
    ) -> Result<()> {
        let (fitter, response, middle) =
            (self.fitter, self.fitter.response, columns.start.midpoint(columns.end));
        let stays_inside = |run: &Run| {
            let Some(own) = row.checked_add_signed(run.row).filter(|&own| own < response.rows.count()) else {
                return true;
            };
            let [start, end] =
                [run.start, run.end].map(|edge| edge.offset_at(middle - patch.columns.start, patch.period));
            let [first, last] = [columns.start as isize + start, columns.end as isize + end - 2];
            let len = response.rows.pixels(own..own + 1).len() as isize;
            let is_on_sky =
                |column: isize| response.plane.is_none_or(|plane| plane.is_on_sky(column as f64, own as f64));
            start >= end
                || last < 0
                || first >= len
                || (first >= 0 && last < len && is_on_sky(first) && is_on_sky(last))
        };
        if !self.wants_any(&[columns.clone(), row..row + 1]) {
            return Ok(());
        } else if columns.len() > 1 && !patch.runs.iter().all(stays_inside) {
            return [columns.start..middle, middle..columns.end]
                .into_iter()
                .try_for_each(|half| self.add_outlined(radial, patch, half, row));
        }
        for (input, outlines) in self.drawings.outlines.iter_mut().enumerate() {
            outlines.find_runs(&response.rows, patch, middle..middle + 1, row);
            radial.psf(fitter, input).inspect(|psf| outlines.weigh(&response.dataset.geometry, psf));
        }
        let runs = self.drawings.outlines[0].runs.iter().map(|(_, pixels)| {
            let own = response.rows.row_of(pixels.start);
            let column = (pixels.start - response.rows.start(own)) as i32 - middle as i32;
            KernelRun { row: own as i32 - row as i32, column, len: pixels.len() as u32 }
        });
        let kernel = self.start_kernel(runs.collect::<Vec<_>>().into_iter());
        self.finish_kernel(radial, kernel, [columns, row..row + 1], true)
    }

    fn start_kernel(&mut self, own: impl Iterator<Item = KernelRun>) -> Kernel {
        let Kernels { runs, shares, .. } = &mut self.drawings.batch;
        let first_run = runs.len();
        runs.extend(own);
        let pixels = runs[first_run..].iter().map(|run| run.len).sum();
        Kernel {
            first_run: first_run as u32,
            end_run: runs.len() as u32,
            first_share: shares.len() as u32,
            pixels,
        }
    }

    /// Adds each layer's shares, from the outlines or else from the stencils.
    fn finish_kernel(
        &mut self,
        radial: &RadialKernel,
        kernel: Kernel,
        centres: Rectangle,
        is_outlined: bool,
    ) -> Result<()> {
        let (fitter, response) = (self.fitter, self.fitter.response);
        let Drawings { batch, stencils, outlines, psfs, cells: latest_cells } = &mut *self.drawings;
        let [column, row] = centres.each_ref().map(|range| range.start.midpoint(range.end));
        let cells: Vec<_> =
            response.instruments.iter().map(|own| own.cells(response.rows.start(row) + column)).collect();
        psfs.resize_with(fitter.layers.len(), LayerPsf::default);
        for (number, (layer, LayerPsf { folded, shares, table_len })) in
            fitter.layers.iter().zip(psfs).enumerate()
        {
            if latest_cells.get(layer.input) != Some(&cells[layer.input]) {
                radial.fold(fitter, number, cells[layer.input], folded);
                *table_len = 0;
            }
            let first = batch.shares.len();
            if is_outlined {
                let outlines = &outlines[layer.input];
                shares.truncate(std::mem::replace(table_len, outlines.table_len));
                outlines.shares.evaluate_rest(&folded.within, shares);
                batch.shares.extend(outlines.places.iter().map(|&place| shares[place as usize]));
            } else {
                *table_len = 0;
                stencils[layer.input].shares.evaluate(&folded.within, shares);
                batch.shares.extend_from_slice(shares);
            }
            raise_least(&mut batch.shares[first..]);
        }
        *latest_cells = cells;
        self.add_groups(kernel, centres);
        self.hand_on(BATCH_SHARES)
    }

    fn add_groups(&mut self, kernel: Kernel, [columns, rows]: Rectangle) {
        for (row, columns) in
            rows.flat_map(|row| chunks(columns.clone(), FIT_GROUP).map(move |columns| (row, columns)))
        {
            if self.wants_any(&[columns.clone(), row..row + 1]) {
                let (row, column, len) =
                    ((row - self.held.start) as u32, columns.start as u32, columns.len() as u32);
                self.drawings.batch.groups.push(Group { row, column, len, kernel });
            }
        }
    }

    fn wants_any(&self, [columns, rows]: &Rectangle) -> bool {
        let all_rows = &self.fitter.response.rows;
        rows.clone().any(|row| {
            self.is_wanted[all_rows.pixels(self.held.start..row).len()..][columns.clone()].contains(&true)
        })
    }
}

/// A layer whose PSF is empty gets shares so small that it adds nothing to the fit.
fn raise_least(shares: &mut [f32]) {
    dispatch!(Level::new(), _ => {
        // Positive floats sort like their bits, and whole numbers vectorise.
        let largest = shares.iter().fold(LEAST_SHARE.to_bits() as i32, |largest, share| largest.max(share.to_bits() as i32));
        let least = LEAST_SHARE * f32::from_bits(largest as u32);
        shares.iter_mut().for_each(|share| *share = if *share > least { *share } else { least });
    });
}
