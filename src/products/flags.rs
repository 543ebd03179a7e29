//! Signs that a hot spot may not be a real source.

use super::background_check::SourceMask;
use super::neighbourhood::{Neighbourhood, Totals};
use super::peaks::PeakPixel;
use crate::Result;
use crate::background::Background;
use crate::dataset::BlockReader;
use crate::dataset::{OffNoise, OffSample};
use crate::estimator::Estimator;
use crate::parallel::try_fold;
use std::sync::OnceLock;
use strum::VariantArray;

/// A sign that a hot spot may not be a real source. It is displayed as its name in the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Flag {
    /// It has pixels with no off counts, where its neighbours have many.
    NoOffCounts,
    /// It lies in a high region that is too wide to be a source.
    TooWide,
    /// Its disc touches the edge of the data.
    Edge,
}

/// A hot spot's flags. They are displayed and serialised as names separated by commas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags([bool; Flag::VARIANTS.len()]);

impl Flags {
    /// Whether `flag` is set.
    pub fn contains(self, flag: Flag) -> bool {
        self.0[flag as usize]
    }

    /// Whether no flag is set.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The length of the text with every flag set.
    pub(super) fn most_bytes() -> usize {
        Self([true; _]).to_string().len()
    }
}

impl std::fmt::Display for Flags {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let words: Vec<_> =
            Flag::VARIANTS.iter().filter(|&&flag| self.contains(flag)).map(Flag::to_string).collect();
        f.write_str(&words.join(","))
    }
}

impl serde::Serialize for Flags {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The chance of falsely finding a hole in the off counts, anywhere in a sound map.
const FALSE_HOLE: f64 = 1e-3;

/// Sets the flags of hot spots by reading the inputs round them.
pub struct Inspector<'a> {
    estimator: &'a Estimator,
    reader: BlockReader<'a>,
    source_mask: &'a SourceMask,
    sample: OnceLock<OffSample>,
}

impl<'a> Inspector<'a> {
    pub fn new(estimator: &'a Estimator, reader: BlockReader<'a>, source_mask: &'a SourceMask) -> Self {
        Self { estimator, reader, source_mask, sample: OnceLock::new() }
    }

    pub fn off_sample(&self) -> OffSample {
        *self.sample.get_or_init(|| OffSample::of(self.reader.dataset.maps()))
    }

    /// The flags of each spot, in order.
    pub fn flags(&self, spots: &[PeakPixel]) -> Result<Vec<Flags>> {
        let mut flags = vec![Flags::default(); spots.len()];
        // Go in pixel order, so that neighbouring spots share cached pages.
        let mut by_place: Vec<_> = spots.iter().zip(&mut flags).collect();
        by_place.sort_unstable_by_key(|(spot, _)| spot.index);
        let size = (spots.len() / 16).clamp(32, 1 << 12);
        try_fold(by_place.chunks_mut(size), self.reader.control.threads, |(), part| {
            let mut neighbourhood = Neighbourhood::new(self.reader);
            part.iter_mut().try_for_each(|(spot, flags)| {
                self.inspect(spot, &mut neighbourhood).map(|found| **flags = found)
            })
        })?;
        Ok(flags)
    }

    fn inspect(&self, spot: &PeakPixel, neighbourhood: &mut Neighbourhood) -> Result<Flags> {
        let radius = self
            .reader
            .dataset
            .geometry
            .in_pixels(self.estimator.hypotheses[spot.hypothesis as usize].radius());
        let mut within = |reach| neighbourhood.within(spot.index, reach);
        let touching = within(radius + 1.5)?;
        let (mut has_hole, mut is_at_edge) = (false, touching.is_cut);
        if self.reader.dataset.maps().off.is_some() && touching.zeros > 0.0 {
            let (disc, around) = (within(radius)?, within(2.0 * radius + 2.0)?);
            // Zeros in both the on and the off map mean no data, not a hole in the off counts.
            let has_on_counts =
                |part: Totals| part.on_at_zeros > 0.5 * part.zeros * around.background / around.pixels;
            has_hole = (self.has_too_many_zeros(disc, around) && has_on_counts(disc))
                || self.is_in_gap((disc, radius), within)?;
            is_at_edge |= self.has_too_many_zeros(touching, around) && touching.on_at_zeros == 0.0;
        }
        Ok(Flags([has_hole, self.source_mask.is_too_wide(spot.index), is_at_edge]))
    }

    /// Whether zeros are too unlikely for chance. `surprise(are_independent)` is their -ln p at one place.
    fn is_no_accident(&self, surprise: impl Fn(bool) -> f64) -> bool {
        let least = (self.reader.dataset.geometry.whole().len() as f64 / FALSE_HOLE).ln();
        // Neighbouring ring sums are 0 together, so several zeros are no more evidence than one.
        let are_independent = || {
            !matches!(self.estimator.background, Background::RingSums)
                && self.off_sample().noise != OffNoise::Shared
        };
        surprise(false) > least || (surprise(true) > least && are_independent())
    }

    /// Whether `part` has more zero off counts than the rate `around` allows. Needs a well-filled off map.
    fn has_too_many_zeros(&self, part: Totals, around: Totals) -> bool {
        let mean = around.off_rate();
        // Chernoff's bound, for an expected number of pixels times exp(-mean).
        let chernoff = part.zeros * (mean + (part.zeros / part.pixels).ln() - 1.0);
        part.zeros > 0.0
            && self.is_no_accident(|independent| if independent { chernoff } else { mean - part.pixels.ln() })
    }

    /// Whether the largest circle that has no off counts should have had many, to judge by what lies beyond it.
    fn is_in_gap(
        &self,
        (disc, radius): (Totals, f64),
        mut within: impl FnMut(f64) -> Result<Totals>,
    ) -> Result<bool> {
        let (mut gap, mut gap_reach) = if disc.off == 0.0 { (disc, radius) } else { (within(0.0)?, 0.0) };
        if gap.zeros == 0.0 {
            return Ok(false);
        }
        let is_wanting = |gap: Totals, mean: f64| {
            self.is_no_accident(|independent| if independent { mean * gap.pixels } else { mean })
        };
        // A circle largely inside the hole understates the rate, so raise it towards the map's mean.
        let rate_beyond = |rate: f64| self.off_sample().mean_count.min(3.0 * rate).max(rate);
        for reach in std::iter::successors(Some(gap_reach), |reach| Some(1.5 * reach + 1.5)).skip(1) {
            let around = within(reach)?;
            if around.zeros == around.pixels {
                (gap, gap_reach) = (around, reach);
                if reach > 16.0 * (radius + 2.0) {
                    return Ok(is_wanting(gap, self.off_sample().mean_count));
                }
            } else if is_wanting(gap, rate_beyond(around.off_rate())) {
                return Ok(true);
            } else if reach > 3.0 * gap_reach + 2.0 {
                break;
            }
        }
        Ok(false)
    }
}
