//! Skies with no source, which are drawn on the host and fitted on the back end. The root of TS is normal only with many
//! counts, so they give the background check its expectation as well as the trials their maxima.

use super::field::Field;
use super::outcome::{Extras, Outcome};
use super::window::{Sky, Task};
use super::{Fitter, ring_sums};
use crate::Result;
use crate::backend::trials::Binomial;
use crate::backend::{Backend, Cpu};
use crate::background::Background;
use crate::dataset::Dataset;
use crate::error::try_resize;
use crate::parallel::{chunks, try_fold};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The background check's null skies have about so many centres and counts, or more. They cover at least a sixteenth
/// of the map.
const CHECKED_CENTRES: usize = 1 << 15;
const CHECKED_COUNTS: f64 = 5000.0;
const MOST_CHECK_SKIES: usize = 16;
/// No trial has a sky of such a number.
const FIRST_CHECK_SKY: u64 = 1 << 63;
/// The values of all the skies that are fitted together, and the most such skies.
const VALUES_TOGETHER: usize = 1 << 22;
const MOST_TOGETHER: usize = 64;

/// The number of values of Z, and the sums of their first, second and fourth powers.
#[derive(Clone, Copy, Default)]
pub struct NullMoments(pub [f64; 4]);

impl NullMoments {
    pub(super) fn add(&mut self, z: f32) {
        let z = f64::from(z);
        self.merge(&Self([1.0, z, z * z, z.powi(4)]));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, other)| *sum += other);
    }
}

/// A seed and a sky's number.
type SkyName = (u64, u64);

pub(super) fn check_stride(dataset: &Dataset, layers: usize) -> usize {
    let (pixels, sample) = (dataset.geometry.plane_pixels(), dataset.sample(|pixels| pixels.n_on));
    let counts = sample.iter().sum::<f64>() / sample.len() as f64 * pixels as f64 * layers as f64;
    pixels.div_ceil(CHECKED_CENTRES).min((counts / CHECKED_COUNTS) as usize).clamp(1, 16)
}

impl Fitter<'_> {
    pub(super) fn skies_for_check(&self, rows: &Range<usize>) -> impl Iterator<Item = SkyName> + use<> {
        let pixels = self.response.dataset.geometry.plane_pixels();
        let is_sampled = (rows.start / rows.len()).is_multiple_of(self.check_stride);
        let skies = if is_sampled { (CHECKED_CENTRES / pixels).clamp(1, MOST_CHECK_SKIES) } else { 0 };
        (0..skies as u64).map(|sky| (0, FIRST_CHECK_SKY + sky))
    }

    /// `means` has the expected counts of each pixel of the map in all layers, if they are not the field's background.
    /// Each count depends on the sky's name, its layer and its pixel alone.
    pub(super) fn null_sky(&self, field: &Field, means: Option<&[f64]>, (seed, number): SkyName) -> Sky {
        let (all_rows, len, mut on) = (&self.response.rows, field.layers.len(), vec![0.0; field.on.len()]);
        let uniform = |layer: usize, pixel: usize| {
            let name =
                [number, (layer * all_rows.start(all_rows.count()) + pixel) as u64].map(u64::to_le_bytes);
            ((xxh3_64_with_seed(name.as_flattened(), seed) >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
        };
        let acceptance = if let Background::RingSums = self.background {
            ring_sums::in_given_rings(field).into_iter().last()
        } else {
            None
        };
        let mut ring_counts = acceptance.unwrap_or_default();
        for row in field.rows.clone() {
            let pixels = || field.places(row).zip(all_rows.start(row)..);
            let scale = |(place, pixel): (usize, usize)| {
                means.map_or(1.0, |means| {
                    means[pixel] / field.background[place..].iter().step_by(len).sum::<f64>()
                })
            };
            let scales: Vec<_> = pixels().map(scale).collect();
            for layer in 0..field.layers.count {
                for ((place, pixel), scale) in pixels().zip(&scales) {
                    let index = layer * len + place;
                    on[index] = match self.background {
                        _ if field.background[index] == 0.0 => 0.0,
                        Background::OffCounts { .. } => Binomial {
                            events: (field.on[index] + field.off[index]).round(),
                            alpha: field.alpha[index],
                        }
                        .quantile(uniform(layer, pixel)),
                        _ => {
                            Binomial::poisson_quantile(scale * field.background[index], uniform(layer, pixel))
                        }
                    };
                }
            }
            for (place, pixel) in pixels().filter(|_| matches!(self.background, Background::RingSums)) {
                ring_counts[place] =
                    Binomial::poisson_quantile(ring_counts[place], uniform(field.layers.count, pixel));
            }
        }
        Sky { on, ring_counts }
    }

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
            for fits in self.evaluate(&Cpu::default(), window.clone(), Some(&only), Extras::default(), &[])? {
                text.extend(only.iter().map(|pixel| format!(" {:.2}", fits.z[pixel - window.start])));
            }
        }
        Ok(text)
    }

    /// The highest Z of each of these skies. `means` is as for [`Self::null_sky`], and `excluded` as for [`Self::evaluate`].
    pub fn maxima(
        &self,
        backend: &dyn Backend,
        seed: u64,
        skies: Range<u64>,
        means: Option<&[f64]>,
        excluded: &[AtomicBool],
    ) -> Result<Vec<f32>> {
        let (rows, control, count) =
            (&self.response.rows, self.response.control, (skies.end - skies.start) as usize);
        let mut maxima = vec![];
        try_resize(&mut maxima, count)?.fill(f32::NEG_INFINITY);
        let (maxima, schedule) = (Mutex::new(maxima), backend.schedule(control.threads));
        control.observer.start(rows.start(rows.count()).saturating_mul(count));
        let windows = rows.groups(0..rows.count(), self.window_pixels(backend.schedule(1).block_pixels));
        let tasks = chunks(0..count, MOST_TOGETHER)
            .flat_map(|skies| windows.iter().map(move |window| (window, skies.clone())));
        try_fold(tasks, schedule.threads, |(), (window, part)| {
            self.workspaces.with(|workspace| -> Result<()> {
                workspace.field.read(self, self.reach(window.clone()), excluded)?;
                for part in chunks(part, VALUES_TOGETHER / workspace.field.on.len()) {
                    let drawn: Vec<_> = part
                        .clone()
                        .map(|sky| self.null_sky(&workspace.field, means, (seed, skies.start + sky as u64)))
                        .collect();
                    let mut highest = vec![f32::NEG_INFINITY; part.len()];
                    let task = Task {
                        backend,
                        rows: window.clone(),
                        only: None,
                        skies: &drawn,
                        extras: Extras::default(),
                    };
                    self.run(workspace, task, &mut |_, sky, _, outcome| match outcome {
                        Outcome::Found { z, .. } => highest[sky] = highest[sky].max(z),
                        // It could have been the highest.
                        Outcome::Unconverged => highest[sky] = f32::MAX,
                        Outcome::NoData => {}
                    })?;
                    let mut maxima = maxima.lock().unwrap_or_else(PoisonError::into_inner);
                    maxima[part.clone()]
                        .iter_mut()
                        .zip(highest)
                        .for_each(|(maximum, own)| *maximum = maximum.max(own));
                    control.observer.advance(rows.pixels(window.clone()).len() * part.len());
                }
                Ok(())
            })
        })?;
        Ok(maxima.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
