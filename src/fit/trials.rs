//! The highest Z on each null sky. A GPU draws its own skies, and the host draws the same ones for other back ends.

use super::Fitter;
use super::field::Field;
use super::outcome::{Extras, Outcome};
use super::sky::{NullCounts, Sky};
use super::window::{Task, Workspace};
use crate::backend::null_fits::{Centre, NullFits, Refit, RingPlace};
use crate::backend::runs::PackedRun;
use crate::backend::trials::{Baseline, index};
use crate::backend::{Backend, Cpu, Measurement, relative_error};
use crate::background::RingArea;
use crate::error::try_resize;
use crate::parallel::{chunks, try_fold};
use crate::{Error, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The values of all the skies that the host draws together.
const VALUES_TOGETHER: usize = 1 << 22;
/// The skies for which a window is read once.
const HOST_SKIES: usize = 64;
const DEVICE_SKIES: usize = 1 << 12;
/// Many skies fill a GPU, so a window can be small.
const WINDOW_CENTRES: usize = 1 << 15;
/// A faulty driver would not show in the output, so the CPU repeats so many skies in one window.
const REPEATED_SKIES: usize = 8;

/// Some skies on some rows.
struct Part<'a> {
    fitter: &'a Fitter<'a>,
    rows: Range<usize>,
    means: Option<&'a [f64]>,
    seed: u64,
    first_sky: u64,
}

impl Fitter<'_> {
    /// Text that differs if the fits to a null sky would. Its numbers are rounded, since machines differ in the last digits.
    pub fn describe(&self) -> Result<String> {
        let (rows, mut text) = (&self.response.rows, String::from("fit"));
        text.extend(
            self.sources
                .iter()
                .map(|source| format!(" {} {} {}", source.extension, source.cut, source.radius)),
        );
        for row in [1, 2, 3].map(|quarter| quarter * rows.count() / 4) {
            let window = rows.pixels(row..row + 1);
            let only: Vec<_> = window.clone().step_by(window.len().div_ceil(8)).collect();
            for fits in self.evaluate(
                &Cpu::default(),
                window.clone(),
                Some(&only),
                Extras::default(),
                RingArea::default(),
            )? {
                text.extend(only.iter().map(|pixel| format!(" {:.2}", fits.z[pixel - window.start])));
            }
        }
        Ok(text)
    }

    /// The highest Z of each of these skies. `means` is as for [`NullCounts::new`].
    pub fn maxima(
        &self,
        backend: &dyn Backend,
        seed: u64,
        skies: Range<u64>,
        means: Option<&[f64]>,
        area: RingArea,
    ) -> Result<Vec<f32>> {
        let (rows, control, count) =
            (&self.response.rows, self.response.control, (skies.end - skies.start) as usize);
        let mut maxima = vec![];
        try_resize(&mut maxima, count)?.fill(f32::NEG_INFINITY);
        let (maxima, is_checked) = (Mutex::new(maxima), AtomicBool::new(false));
        control.observer.start(rows.start(rows.count()).saturating_mul(count));
        let windows = rows.groups(0..rows.count(), self.window_pixels(WINDOW_CENTRES));
        let tasks = chunks(0..count, if backend.refitter().is_some() { DEVICE_SKIES } else { HOST_SKIES })
            .flat_map(|skies| windows.iter().map(move |window| (window, skies.clone())));
        try_fold(tasks, backend.schedule(control.threads).threads, |(), (window, own)| {
            let first_sky = skies.start + own.start as u64;
            let part = Part { fitter: self, rows: window.clone(), means, seed, first_sky };
            let mut highest = vec![f32::NEG_INFINITY; own.len()];
            self.workspaces.with(|workspace| {
                workspace.field.read(self, window.clone(), area)?;
                let Some(device) = backend.refitter() else {
                    return part.draw_on_host(backend, workspace, &mut highest);
                };
                part.draw_on_device(backend, device, workspace, &mut highest)?;
                if highest[0].is_finite() && !is_checked.swap(true, Relaxed) {
                    part.check(backend, workspace, &highest)?;
                }
                Ok(())
            })?;
            control.observer.advance(rows.pixels(window.clone()).len() * own.len());
            let mut maxima = maxima.lock().unwrap_or_else(PoisonError::into_inner);
            maxima[own].iter_mut().zip(highest).for_each(|(maximum, own)| *maximum = maximum.max(own));
            Ok::<_, Error>(())
        })?;
        Ok(maxima.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Part<'_> {
    fn task<'a>(&self, backend: &'a dyn Backend, skies: &'a [Sky]) -> Task<'a> {
        Task { backend, rows: self.rows.clone(), only: None, skies, extras: Extras::default() }
    }

    fn draw_on_host(
        &self,
        backend: &dyn Backend,
        workspace: &mut Workspace,
        maxima: &mut [f32],
    ) -> Result<()> {
        for own in chunks(0..maxima.len(), VALUES_TOGETHER / workspace.field.on.len()) {
            let counts = NullCounts::new(self.fitter, &workspace.field, self.means);
            let skies: Vec<_> =
                own.clone().map(|sky| counts.draw([self.seed, self.first_sky + sky as u64])).collect();
            let maxima = &mut maxima[own];
            self.fitter.run(
                workspace,
                self.task(backend, &skies),
                &mut |_, sky, _, outcome| match outcome {
                    Outcome::Found { z, .. } => maxima[sky] = maxima[sky].max(z),
                    // It could have been the highest.
                    Outcome::Unconverged => maxima[sky] = f32::MAX,
                    Outcome::NoData => {}
                },
            )?;
        }
        Ok(())
    }

    fn draw_on_device(
        &self,
        backend: &dyn Backend,
        device: &dyn Refit,
        workspace: &mut Workspace,
        maxima: &mut [f32],
    ) -> Result<()> {
        let (baseline, skies) = self.for_device(&workspace.field)?;
        self.fitter.each_tile(workspace, &self.task(backend, &[baseline]), &mut |_, tile, pixels| {
            let centre = |(slot, pixel): (usize, &Option<usize>)| {
                let ring = tile
                    .rings
                    .get(slot)
                    .map(|sums| (sums, skies.rings[tile.kernels.place(tile.layers, slot)]));
                pixel.map_or_default(|_| Centre::new(ring))
            };
            device.refit(tile, &skies, &pixels.iter().enumerate().map(centre).collect::<Vec<_>>(), maxima)
        })
    }

    /// The baseline sky, and how the others deviate from it.
    fn for_device(&self, field: &Field) -> Result<(Sky, NullFits)> {
        let (response, len) = (self.fitter.response, field.layers.len());
        let (counts, mut on) = (NullCounts::new(self.fitter, field, self.means), vec![]);
        let mut skies = NullFits { seed: self.seed, first_sky: self.first_sky, ..NullFits::default() };
        for index in 0..field.on.len() {
            let binomial = counts.binomial(index / len, index % len);
            let n_on = binomial.mean().round();
            on.push(n_on);
            skies.samplers.push(Baseline::from(Measurement {
                n_on,
                n_off: binomial.events - n_on,
                alpha: binomial.alpha,
            }));
            skies.places.push((field.usable.get(index) == Some(&true)).into());
        }
        skies.places.resize(on.len() + len, 0);
        for row in field.rows.clone() {
            let numbers = &mut skies.places[on.len()..][field.places(row)];
            numbers
                .iter_mut()
                .zip(response.rows.start(row)..)
                .for_each(|(number, pixel)| *number = pixel as u32);
        }
        if let Some(rings) = &field.rings {
            skies.rings.resize(len, RingPlace::default());
            rings.within(&response.rows, field.rows.clone()).patches(
                &response.window(self.rows.clone()),
                &mut |patch| {
                    let runs = [0, patch.runs.len()].map(|more| (skies.ring_runs.len() + more) as u32);
                    skies.ring_runs.extend(patch.runs.iter().map(PackedRun::from));
                    for row in patch.rows.clone() {
                        for (step, ring) in
                            (0..).zip(&mut skies.rings[field.places(row)][patch.columns.clone()])
                        {
                            *ring = RingPlace { step, period: patch.period, runs };
                        }
                    }
                },
            );
            index(skies.ring_runs.len())?;
        }
        Ok((Sky::simulated(field, on), skies))
    }

    fn check(&self, backend: &dyn Backend, workspace: &mut Workspace, found: &[f32]) -> Result<()> {
        let mut expected = vec![f32::NEG_INFINITY; found.len().min(REPEATED_SKIES)];
        self.draw_on_host(&Cpu::default(), workspace, &mut expected)?;
        // Allow a few differences: rounding can move a draw by one count.
        let differs =
            |&(&found, &expected): &(&f32, &f32)| relative_error(found.into(), expected.into()) > 1e-2;
        if found.iter().zip(&expected).filter(differs).count() > REPEATED_SKIES / 4 {
            return Err(Error::Device(format!("{}: its null skies differ from the CPU's", backend.device())));
        }
        Ok(())
    }
}
