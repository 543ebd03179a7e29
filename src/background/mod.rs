//! Where the off counts come from. Each kind of background has its own checks, its rule for sums, and its null sky.

mod exclusion;
mod null_model;
mod ring_means;
mod widening;

pub use exclusion::Exclusion;
pub use null_model::{NullModel, NullPixels, SkyBuffers};
pub use ring_means::RingMeans;
pub use widening::{Widener, WideningSummary};

use crate::Result;
use crate::backend::sums::Rule;
use crate::dataset::{BackgroundSpecs, Dataset, OffNoise, OffSample};
use crate::error::misuse;
use crate::job::{Factor, Iteration, Job, OffPixels, Ring, check_option};
use crate::observer::Control;
use crate::sky::Discs;
use std::sync::atomic::AtomicBool;

/// Below this, iterated exclusion removes so many upward fluctuations that it lowers the background.
const MIN_THRESHOLD: f32 = 3.0;

/// What the rings of a job have come to, after iterated exclusion and widening.
#[derive(Clone, Copy, Default)]
pub struct RingArea<'a> {
    /// A flag for every pixel of the map, or none.
    pub excluded: &'a [AtomicBool],
    /// `None` if there are no rings, or if all have the size that was given.
    pub widened: Option<&'a Discs>,
}

#[derive(Clone, Copy)]
pub enum Background {
    /// An off map whose pixels count their own events, as the user has said or as a number for alpha implies.
    OffCounts { is_implied: bool },
    /// An off map whose pixels are sums over rings that were made elsewhere.
    RingSums,
    /// The on counts in a ring round each pixel.
    Ring(Ring),
    /// The expected counts, which are taken as exact.
    Model,
}

impl Background {
    /// Fails if the job leaves its background in doubt, or if that does not suit the job's other options.
    pub fn new(job: &Job, specs: &BackgroundSpecs) -> Result<Self> {
        let alpha_is_a_number = match specs {
            BackgroundSpecs::Ring(ring, _) => return check_ring(ring, job).map(|()| Self::Ring(*ring)),
            BackgroundSpecs::Model(_) if job.off_pixels.is_some() => {
                return Err(misuse!(
                    "`off_pixels` has no effect with a background model, which has no off pixels"
                ));
            }
            BackgroundSpecs::Model(_) => return Ok(Self::Model),
            BackgroundSpecs::Off(_, alpha) => {
                alpha.factors().into_iter().flatten().all(|(_, factor)| matches!(factor, Factor::Number(_)))
            }
        };
        let summing = if job.fit.is_some() { "`psf`" } else { "`radius`" };
        match job.off_pixels {
            Some(OffPixels::Ring) if job.trials.is_some() => Err(misuse!(
                "`trials` cannot simulate ring sums that were made elsewhere, because the events that they share \
                 are unknown. Have skymap make them from the on map: give `ring`, `acceptance_on` and \
                 `exclusion` in place of the off map. For a dataset, add `ring`"
            )),
            Some(OffPixels::Ring) => Ok(Self::RingSums),
            None if (!job.radii.is_empty() || job.fit.is_some()) && !alpha_is_a_number => Err(misuse!(
                "{summing} needs `off_pixels` here, because files do not say what their off pixels hold. Give \
                 `off_pixels=ring` if each is already a sum over a ring (gammapy's ring maker, H.E.S.S. \
                 software), or `off_pixels=independent` if each counts its own events (off runs, time \
                 scrambling). Summing ring sums again overstates a source, and not summing independent pixels \
                 understates it"
            )),
            stated => Ok(Self::OffCounts { is_implied: stated.is_none() }),
        }
    }

    pub fn ring(self) -> Option<Ring> {
        if let Self::Ring(ring) = self { Some(ring) } else { None }
    }

    pub fn is_model(self) -> bool {
        matches!(self, Self::Model)
    }

    /// What sets the level of the background, in words.
    pub fn scale_name(self) -> &'static str {
        if self.is_model() { "the model" } else { "alpha" }
    }

    /// The fraction to which that level is known. Fails if the job gives it for another kind of background.
    pub fn systematic(self, job: &Job) -> Result<f64> {
        let options =
            [("`alpha_systematic`", job.alpha_systematic), ("`model_systematic`", job.model_systematic)];
        let [(own, fraction), (other, unused)] =
            if self.is_model() { [options[1], options[0]] } else { options };
        if unused != 0.0 {
            return Err(misuse!(
                "{other} does not suit this background, which rests on {}; give {own}",
                self.scale_name()
            ));
        }
        if fraction != 0.0 && job.fit.is_some() {
            return Err(misuse!("{own} cannot be used with `psf`"));
        }
        check_option(own, fraction, 0.0..1.0, "a fraction from 0 to below 1, such as 0.02 for 2%")
            .map(|()| fraction)
    }

    pub fn iteration(self) -> Option<Iteration> {
        self.ring()?.iteration
    }

    /// `None` if there is no off map.
    pub fn off_pixels(self) -> Option<OffPixels> {
        match self {
            Self::OffCounts { .. } => Some(OffPixels::Independent),
            Self::RingSums => Some(OffPixels::Ring),
            Self::Ring(_) | Self::Model => None,
        }
    }

    /// Prepares the dataset for sums. Fails if off pixels that were assumed independent look like ring sums.
    pub fn prepare(self, dataset: &mut Dataset, control: Control) -> Result<()> {
        match (self, &dataset.maps().off) {
            _ if dataset.surface.is_none() => Ok(()),
            (Self::Ring(_), _) => dataset.use_acceptance(control),
            (Self::RingSums, _) if dataset.acceptance_has_shape(control)? => dataset.use_acceptance(control),
            (Self::OffCounts { is_implied: true }, Some(off))
                if OffSample::of(dataset.maps()).noise == OffNoise::Shared =>
            {
                Err(misuse!(
                    "`radius` or `psf` needs `off_pixels` here, because neighbouring pixels of {} differ far less than \
                     independent counts do. Give `off_pixels=ring` if each is already a sum over a ring, or \
                     `off_pixels=independent` to sum them all the same",
                    off.spec
                ))
            }
            _ => Ok(()),
        }
    }

    /// What is summed, and how the sums make n_on, n_off and alpha.
    pub fn rule(self, dataset: &Dataset) -> Rule {
        match self {
            Self::OffCounts { .. } | Self::Model => {
                dataset.scalar_alpha().map_or(Rule::VaryingAlpha, Rule::OneAlpha)
            }
            Self::RingSums if dataset.maps().sums_acceptance => Rule::RingSumsWithAcceptances,
            Self::RingSums => Rule::RingSumsWithAlpha,
            Self::Ring(_) => Rule::OwnRing,
        }
    }

    /// The ring round each pixel, if there is one.
    pub fn rings(self, dataset: &Dataset, control: Control) -> Result<Option<Discs>> {
        self.ring().map(|ring| dataset.discs(Some(ring.inner), ring.outer, control)).transpose()
    }
}

fn check_ring(&Ring { inner, outer, iteration }: &Ring, job: &Job) -> Result<()> {
    let radii = &job.radii;
    if let Some(radius) = radii.iter().chain([&outer]).find(|radius| radius.unit() != inner.unit()) {
        Err(misuse!(
            "{inner} and {radius} cannot be compared; give `ring` and `radius` all as angles or all in pixels"
        ))
    } else if outer.value() <= inner.value() {
        Err(misuse!("the ring's outer radius, {outer}, must exceed its inner one, {inner}"))
    } else if let Some(radius) = radii.iter().find(|radius| radius.value() * (1.0 + 2e-5) >= inner.value()) {
        Err(misuse!("the ring's inner radius, {inner}, must exceed the disc's radius, {radius}"))
    } else if job.off_pixels == Some(OffPixels::Independent) {
        Err(misuse!("`ring` makes ring sums, so its off pixels are not independent"))
    } else if let Some(Iteration { threshold, .. }) = iteration
        && !(MIN_THRESHOLD..f32::INFINITY).contains(&threshold)
    {
        Err(misuse!(
            "`exclude_above` must be finite and at least {MIN_THRESHOLD}, not {threshold}; less would bias the background"
        ))
    } else {
        Ok(())
    }
}
