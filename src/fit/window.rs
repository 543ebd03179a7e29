//! Fitting some rows, on the observed sky and on null skies.

use super::Fitter;
use super::field::Field;
use super::kernels::{Drawings, KernelMaker};
use super::null_moments::NullMoments;
use super::outcome::{Extras, Outcome};
use super::ring_sums::Rings;
use super::sky::{NullCounts, Sky};
use crate::Result;
use crate::backend::fit::{FIT_GROUP, Kernels};
use crate::backend::{Backend, FitTile, Fitted};
use crate::background::RingArea;
use crate::sky::STRIP;
use crate::tiling::Fits;
use std::ops::Range;
use std::sync::PoisonError;

/// One thread's memory.
#[derive(Default)]
pub struct Workspace {
    pub field: Field,
    drawings: Drawings,
    /// Those of [`FitTile`].
    skies: Vec<f32>,
}

/// What one window adds to the summary.
#[derive(Clone, Default)]
pub struct Tally {
    pub unconverged: usize,
    /// For each hypothesis.
    pub null: Vec<NullMoments>,
}

/// One call of a back end, or more if the kernels are many.
pub struct Task<'a> {
    pub backend: &'a dyn Backend,
    pub rows: Range<usize>,
    /// If it lists some pixels, only their groups are fitted.
    pub only: Option<&'a [usize]>,
    /// The extras are for the first sky.
    pub skies: &'a [Sky],
    pub extras: Extras,
}

type TileVisit<'a> = dyn FnMut(usize, &FitTile, &[Option<usize>]) -> Result<()> + 'a;

impl Fitter<'_> {
    /// Fits these pixels under each hypothesis. If `only` lists some, the others may be left out; else the window also
    /// counts for [`Self::tally`].
    pub fn evaluate(
        &self,
        backend: &dyn Backend,
        pixels: Range<usize>,
        only: Option<&[usize]>,
        extras: Extras,
        area: RingArea,
    ) -> Result<Vec<Fits>> {
        let (all_rows, blank) = (&self.response.rows, || vec![f32::NAN; pixels.len()]);
        let rows = all_rows.row_of(pixels.start)..all_rows.row_of(pixels.end - 1) + 1;
        let mut all: Vec<_> =
            self.sources.iter().map(|_| Fits { z: blank(), fluxes: [(); 4].map(|()| blank()) }).collect();
        let mut tally = Tally { unconverged: 0, null: vec![NullMoments::default(); all.len()] };
        self.workspaces.with(|workspace| {
            workspace.field.read(self, rows.clone(), area)?;
            let field = &workspace.field;
            let mut skies = vec![Sky::observed(field, self.background)];
            for name in self.skies_for_check(&rows).filter(|_| only.is_none()) {
                skies.push(NullCounts::new(self, field, None).draw(name));
            }
            self.run(
                workspace,
                Task { backend, rows, only, skies: &skies, extras },
                &mut |hypothesis, sky, pixel, outcome| match outcome {
                    _ if !pixels.contains(&pixel) => {}
                    Outcome::Found { z, .. } if sky > 0 => tally.null[hypothesis].add(z),
                    Outcome::Found { z, fluxes } => {
                        let (fits, index) = (&mut all[hypothesis], pixel - pixels.start);
                        fits.z[index] = z;
                        fits.fluxes.iter_mut().zip(fluxes).for_each(|(values, value)| values[index] = value);
                    }
                    Outcome::Unconverged => tally.unconverged += usize::from(sky == 0),
                    Outcome::NoData => {}
                },
            )
        })?;
        if only.is_none() {
            self.tallies.lock().unwrap_or_else(PoisonError::into_inner).insert(pixels.start, tally);
        }
        Ok(all)
    }

    /// The pixels that are fitted along with this one, if it is wanted alone.
    pub fn window_of(&self, pixel: usize) -> Range<usize> {
        let rows = &self.response.rows;
        let first = rows.row_of(pixel) / STRIP * STRIP;
        rows.pixels(first..rows.count().min(first + STRIP))
    }

    /// The fits that did not converge, and for each hypothesis the moments of Z on an empty sky.
    pub fn tally(&self) -> (usize, Vec<NullMoments>) {
        let (tallies, mut null) = (
            self.tallies.lock().unwrap_or_else(PoisonError::into_inner),
            vec![NullMoments::default(); self.sources.len()],
        );
        tallies
            .values()
            .for_each(|tally| null.iter_mut().zip(&tally.null).for_each(|(all, own)| all.merge(own)));
        (tallies.values().map(|tally| tally.unconverged).sum(), null)
    }

    /// The workspace must have read the rows that the task reaches. `visit` gets a hypothesis, a sky, a pixel and its fit.
    pub(super) fn run(
        &self,
        workspace: &mut Workspace,
        task: Task,
        visit: &mut dyn FnMut(usize, usize, usize, Outcome),
    ) -> Result<()> {
        let mut out = vec![];
        self.each_tile(workspace, &task, &mut |hypothesis, tile, pixels| {
            out.clear();
            out.resize(tile.slots() * task.skies.len(), Fitted::default());
            task.backend.fit(tile, &mut out)?;
            for (sky, fits) in out.chunks(tile.slots()).enumerate() {
                let extras = if sky == 0 { task.extras } else { Extras::default() };
                for (slot, (fitted, pixel)) in (sky * tile.slots()..).zip(fits.iter().zip(pixels)) {
                    if let Some(pixel) = *pixel {
                        visit(hypothesis, sky, pixel, Outcome::new(fitted, tile.rings.get(slot), extras));
                    }
                }
            }
            Ok(())
        })
    }

    /// Likewise. `visit` gets a hypothesis, a tile, and for each of its slots the pixel, if that is wanted.
    pub(super) fn each_tile(
        &self,
        workspace: &mut Workspace,
        task: &Task,
        visit: &mut TileVisit,
    ) -> Result<()> {
        let (Workspace { field, drawings, skies }, all_rows) = (workspace, &self.response.rows);
        let first = all_rows.start(field.rows.start);
        let mut is_wanted: Vec<_> =
            field.inputs.covered.values.iter().map(|&covered| covered > 0.0 && task.only.is_none()).collect();
        task.only
            .into_iter()
            .flatten()
            .for_each(|pixel| is_wanted[pixel - first] = field.inputs.covered.values[pixel - first] > 0.0);
        skies.clear();
        task.skies.iter().for_each(|sky| sky.narrow(field, skies));
        let (rings, mut pixels) = (Rings::new(self, field, task.rows.clone(), task.skies), vec![]);
        let [limit_rise, sensitivity_rise] = task.extras.rises().map(|rise| rise as f32);
        for (hypothesis, source) in self.sources.iter().enumerate() {
            let mut fit_batch = |kernels: &Kernels| {
                pixels.clear();
                for group in &kernels.groups {
                    let start = all_rows.start(field.rows.start + group.row as usize) + group.column as usize;
                    let is_own =
                        |&pixel: &usize| pixel < start + group.len as usize && is_wanted[pixel - first];
                    pixels.extend((start..start + FIT_GROUP).map(|pixel| Some(pixel).filter(is_own)));
                }
                let (layers, control, rings) =
                    (&field.layers, self.response.control, &rings.with_kernels(kernels));
                visit(
                    hypothesis,
                    &FitTile { layers, kernels, skies, rings, limit_rise, sensitivity_rise, control },
                    &pixels,
                )
            };
            let held = field.rows.clone();
            KernelMaker { fitter: self, drawings, held, is_wanted: &is_wanted, visit: &mut fit_batch }
                .run(source, task.rows.clone())?;
        }
        Ok(())
    }
}
