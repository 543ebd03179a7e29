//! Fitting some rows, on the observed sky and on null skies.

use super::field::Field;
use super::kernels::{Drawings, KernelMaker};
use super::null_skies::NullMoments;
use super::off_pixels::{self, OffSky};
use super::outcome::{Extras, Outcome};
use super::{Fitter, ring_sums};
use crate::Result;
use crate::backend::fit::{FIT_GROUP, Kernels, RingSums};
use crate::backend::{Backend, FitTile, Fitted};
use crate::background::Background;
use crate::sky::STRIP;
use crate::tiling::Fits;
use fearless_simd::{Level, dispatch};
use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::AtomicBool;

/// One thread's memory.
#[derive(Default)]
pub struct Workspace {
    pub field: Field,
    drawings: Drawings,
    /// Those of [`FitTile`].
    skies: Vec<f32>,
}

/// The on counts at each place of each layer of a field.
pub struct Sky {
    pub on: Vec<f64>,
    /// For ring sums that were made elsewhere, their counts at each place of one layer. Else it is empty.
    pub ring_counts: Vec<f64>,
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

impl Fitter<'_> {
    /// Fits these pixels under each hypothesis. If `only` lists some, the others may be left out; else the window also
    /// counts for [`Self::tally`]. `excluded` has a flag for every pixel of the map, or none.
    pub fn evaluate(
        &self,
        backend: &dyn Backend,
        pixels: Range<usize>,
        only: Option<&[usize]>,
        extras: Extras,
        excluded: &[AtomicBool],
    ) -> Result<Vec<Fits>> {
        let (all_rows, blank) = (&self.response.rows, || vec![f32::NAN; pixels.len()]);
        let rows = all_rows.row_of(pixels.start)..all_rows.row_of(pixels.end - 1) + 1;
        let mut all: Vec<_> =
            self.sources.iter().map(|_| Fits { z: blank(), fluxes: [(); 4].map(|()| blank()) }).collect();
        let mut tally = Tally { unconverged: 0, null: vec![NullMoments::default(); all.len()] };
        self.workspaces.with(|workspace| {
            workspace.field.read(self, self.reach(rows.clone()), excluded)?;
            let field = &workspace.field;
            let ring_counts = if let Background::RingSums = self.background {
                ring_sums::in_given_rings(field).into_iter().next()
            } else {
                None
            };
            let mut skies = vec![Sky { on: field.on.clone(), ring_counts: ring_counts.unwrap_or_default() }];
            skies.extend(
                self.skies_for_check(&rows)
                    .filter(|_| only.is_none())
                    .map(|sky| self.null_sky(field, None, sky)),
            );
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
        let (Workspace { field, drawings, skies: narrow }, all_rows) = (workspace, &self.response.rows);
        let first = all_rows.start(field.rows.start);
        let mut is_wanted: Vec<_> =
            field.inputs.covered.values.iter().map(|&covered| covered > 0.0 && task.only.is_none()).collect();
        task.only
            .into_iter()
            .flatten()
            .for_each(|pixel| is_wanted[pixel - first] = field.inputs.covered.values[pixel - first] > 0.0);
        let solver = Solver::new(self, field, &task, narrow);
        for (hypothesis, source) in self.sources.iter().enumerate() {
            let mut fit_batch = |kernels: &Kernels| {
                solver.fit(kernels, &mut |sky, slot, outcome| {
                    let group = &kernels.groups[slot / FIT_GROUP];
                    let pixel = all_rows.start(field.rows.start + group.row as usize)
                        + group.column as usize
                        + slot % FIT_GROUP;
                    if slot % FIT_GROUP < group.len as usize && is_wanted[pixel - first] {
                        visit(hypothesis, sky, pixel, outcome);
                    }
                })
            };
            let held = field.rows.clone();
            KernelMaker { fitter: self, drawings, held, is_wanted: &is_wanted, visit: &mut fit_batch }
                .run(source, task.rows.clone())?;
        }
        Ok(())
    }
}

/// A task's skies in the form that their background needs.
struct Solver<'a> {
    fitter: &'a Fitter<'a>,
    field: &'a Field,
    task: &'a Task<'a>,
    /// Those of [`FitTile`]; or else there are `off_skies`.
    narrow: &'a [f32],
    off_skies: Vec<OffSky>,
    /// For each place of a layer, the background in its ring and then each sky's counts. Empty for a known background.
    rings: Vec<Vec<f64>>,
}

impl<'a> Solver<'a> {
    fn new(fitter: &'a Fitter, field: &'a Field, task: &'a Task, narrow: &'a mut Vec<f32>) -> Self {
        let (mut off_skies, mut rings) = (vec![], vec![]);
        narrow.clear();
        for Sky { on, .. } in task.skies {
            if let Background::OffCounts { .. } = fitter.background {
                off_skies.push(OffSky::new(field, fitter.background.rule(fitter.response.dataset), on));
                continue;
            }
            dispatch!(Level::new(), _ => {
                narrow.extend(on.iter().map(|&on| on as f32));
                narrow.extend(on.iter().zip(&field.background).map(|(on, background)| (on - background) as f32));
            });
        }
        if let Some(discs) = &fitter.ring {
            let all = [&field.background].into_iter().chain(task.skies.iter().map(|sky| &sky.on));
            rings.extend(
                all.map(|values| ring_sums::in_rings(fitter, discs, field, task.rows.clone(), values)),
            );
        } else if let Background::RingSums = fitter.background {
            let [_, acceptance] = ring_sums::in_given_rings(field);
            rings
                .extend([acceptance].into_iter().chain(task.skies.iter().map(|sky| sky.ring_counts.clone())));
        }
        Self { fitter, field, task, narrow, off_skies, rings }
    }

    /// `visit` gets a sky, a centre's place among those of all groups, and its fit.
    fn fit(&self, kernels: &Kernels, visit: &mut dyn FnMut(usize, usize, Outcome)) -> Result<()> {
        let (Self { field, task, .. }, control) = (self, self.fitter.response.control);
        let extras = |sky: usize| if sky == 0 { task.extras } else { Extras::default() };
        let mut annuli = Default::default();
        for (sky, off_sky) in self.off_skies.iter().enumerate() {
            for (number, group) in kernels.groups.iter().enumerate() {
                off_sky.annuli(field, kernels, group, &mut annuli);
                (number * FIT_GROUP..)
                    .zip(&annuli)
                    .for_each(|(slot, own)| visit(sky, slot, off_pixels::fit(own, extras(sky))));
                control.proceed()?;
            }
        }
        if self.narrow.is_empty() {
            return Ok(());
        }
        let ([limit_rise, sensitivity_rise], rings) =
            (task.extras.rises().map(|rise| rise as f32), self.ring_sums(kernels));
        let tile = FitTile {
            layers: &field.layers,
            kernels,
            skies: self.narrow,
            rings: &rings,
            limit_rise,
            sensitivity_rise,
            control,
        };
        let mut out = vec![Fitted::default(); tile.slots() * task.skies.len()];
        task.backend.fit(&tile, &mut out)?;
        for (sky, fits) in out.chunks(tile.slots()).enumerate() {
            for (slot, fitted) in fits.iter().enumerate() {
                visit(sky, slot, Outcome::new(fitted, rings.get(sky * tile.slots() + slot), extras(sky)));
            }
        }
        Ok(())
    }

    /// Those of [`FitTile`].
    fn ring_sums(&self, kernels: &Kernels) -> Vec<RingSums> {
        let Some((ring_backgrounds, ring_counts)) = self.rings.split_first() else { return vec![] };
        let (layers, mut all) = (&self.field.layers, vec![]);
        let backgrounds = ring_sums::in_kernels(layers, kernels, &self.field.background);
        for (sky, ring_counts) in self.task.skies.iter().zip(ring_counts) {
            let counts = ring_sums::in_kernels(layers, kernels, &sky.on);
            all.extend((0..counts.len()).map(|slot| {
                let group = &kernels.groups[slot / FIT_GROUP];
                let place =
                    (layers.row_starts[group.row as usize] + group.column) as usize + slot % FIT_GROUP;
                let (ring_counts, ring_background) =
                    (ring_counts[place].max(0.0), ring_backgrounds[place].max(0.0));
                RingSums {
                    ring_counts,
                    ring_background,
                    counts: ring_counts + counts[slot],
                    background: ring_background + backgrounds[slot],
                }
            }));
        }
        all
    }
}
