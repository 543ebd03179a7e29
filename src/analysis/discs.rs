//! A job's options for discs and rings, and how they must go together.

use super::inputs::Inputs;
use super::{Counts, Factor, Job};
use crate::backend::sums::Rule;
use crate::sky::Radius;
use crate::{Error, Result};

/// Below this, iterated exclusion removes so many upward fluctuations that it lowers the background.
const MIN_THRESHOLD: f32 = 3.0;

/// What each pixel of an off map holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OffPixels {
    /// Its own events, as from off runs or time scrambling. They are summed over the disc
    Independent,
    /// The sum over a ring round it, as from gammapy's ring maker. It is not summed again
    Ring,
}

/// The on counts round each pixel that serve as its off counts.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    /// Pixels at this distance are in.
    pub inner: Radius,
    /// So are those at this one.
    pub outer: Radius,
    /// Whether to exclude sources as they are found.
    pub iteration: Option<Iteration>,
}

/// Exclude what is significant, and repeat until nothing more is.
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    /// For Z_Bi at any radius; at least 3.
    pub threshold: f32,
    /// How far round such a pixel to exclude. By default twice the largest radius, or 2 pixels.
    pub margin: Option<Radius>,
}

impl Iteration {
    pub(super) fn margin_for(self, radii: &[Radius]) -> Radius {
        let largest = radii.iter().copied().max_by(|one, other| one.value().total_cmp(&other.value()));
        self.margin.unwrap_or(largest.unwrap_or(Radius::Pixels(1.0)).times(2.0))
    }
}

macro_rules! misuse {
    ($($message:tt)*) => { Err(Error::Usage(format!($($message)*))) };
}

impl Job {
    pub(super) fn ring(&self) -> Option<&Ring> {
        if let Counts::Ring { ring, .. } = &self.counts { Some(ring) } else { None }
    }

    pub(super) fn iteration(&self) -> Option<Iteration> {
        self.ring()?.iteration
    }

    pub(super) fn has_exclusion(&self) -> bool {
        self.exclusion.is_some() || self.iteration().is_some()
    }

    /// Without discs there is one: the pixel alone.
    pub(super) fn radius_count(&self) -> usize {
        self.radii.len().max(1)
    }

    /// By its place; 0 without discs.
    pub(super) fn radius(&self, place: usize) -> Radius {
        self.radii.get(place).copied().unwrap_or(Radius::Degrees(0.0))
    }

    pub(super) fn has_sums(&self) -> bool {
        !self.radii.is_empty() || self.ring().is_some()
    }

    fn alpha_is_a_number(&self) -> bool {
        let Counts::Maps { alpha, .. } = &self.counts else { return false };
        alpha.factors().into_iter().flatten().all(|(_, factor)| matches!(factor, Factor::Number(_)))
    }

    /// `None` if no off map is summed.
    pub(super) fn off_pixels_in_force(&self) -> Option<OffPixels> {
        let matters = !self.radii.is_empty() && self.ring().is_none();
        matters.then_some(self.off_pixels.unwrap_or(OffPixels::Independent))
    }

    pub(super) fn rule(&self, inputs: &Inputs) -> Rule {
        match self.off_pixels_in_force() {
            None => Rule::OwnRing,
            Some(OffPixels::Independent) => inputs.scalar_alpha().map_or(Rule::VaryingAlpha, Rule::OneAlpha),
            Some(OffPixels::Ring) if inputs.sums_acceptance => Rule::RingSumsWithAcceptances,
            Some(OffPixels::Ring) => Rule::RingSumsWithAlpha,
        }
    }

    /// Fails with [`Error::Usage`].
    pub(super) fn check_discs(&self) -> Result<()> {
        let of_ring = self.ring().into_iter().flat_map(|ring| [ring.inner, ring.outer]);
        let mut all = self
            .radii
            .iter()
            .copied()
            .chain(of_ring)
            .chain(self.iteration().and_then(|iteration| iteration.margin));
        if let Some(radius) = all.find(|radius| !(radius.value() > 0.0 && radius.value().is_finite())) {
            return misuse!("a radius must be a positive number, not {radius}");
        }
        let Some(&Ring { inner, outer, iteration }) = self.ring() else {
            if self.radii.is_empty() || self.off_pixels.is_some() || self.alpha_is_a_number() {
                return Ok(());
            }
            return misuse!(
                "--radius needs --off-pixels here, because files do not say what their off pixels hold. Give \
                 '--off-pixels ring' if each is already a sum over a ring (gammapy's ring maker, H.E.S.S. \
                 software), or '--off-pixels independent' if each counts its own events (off runs, time \
                 scrambling). Summing ring sums again overstates a source, and not summing independent pixels \
                 understates it"
            );
        };
        if let Some(radius) = self.radii.iter().chain([&outer]).find(|radius| radius.unit() != inner.unit()) {
            misuse!(
                "{inner} and {radius} cannot be compared; give --ring and --radius all as angles or all in pixels"
            )
        } else if outer.value() <= inner.value() {
            misuse!("the ring's outer radius, {outer}, must exceed its inner one, {inner}")
        } else if let Some(radius) =
            self.radii.iter().find(|radius| radius.value() * (1.0 + 2e-5) >= inner.value())
        {
            misuse!("the ring's inner radius, {inner}, must exceed the disc's radius, {radius}")
        } else if self.off_pixels == Some(OffPixels::Independent) {
            misuse!("--ring makes ring sums, so its off pixels are not independent")
        } else if let Some(Iteration { threshold, .. }) = iteration
            && !(MIN_THRESHOLD..f32::INFINITY).contains(&threshold)
        {
            misuse!(
                "--exclude-above must be finite and at least {MIN_THRESHOLD}, not {threshold}; less would bias the background"
            )
        } else {
            Ok(())
        }
    }
}
