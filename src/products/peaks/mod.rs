//! Finding hot spots, and the highest pixel under each hypothesis.

mod bit_fill;
mod candidates;
mod flood_fill;
mod hot_spots;
mod page;
mod page_cache;
mod thresholded_map;

pub use candidates::{GROW_Z, SOURCE_Z};
pub use flood_fill::{FloodFill, PeakSearch, PixelSet, Step};
pub use thresholded_map::ThresholdedMap;

use super::Strip;
use crate::Result;
use crate::estimator::{Estimation, Sink};
use crate::output_file::Destination;
use crate::parallel::Pool;
use crate::tiling::EvaluatedBlock;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use std::cmp::Ordering;

/// One pixel under one hypothesis.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub struct PeakPixel {
    pub index: usize,
    /// n_on, n_off and alpha.
    pub measurement: [f64; 3],
    pub z_pl: f32,
    pub z_bi: f32,
    /// An index into the estimator's hypotheses.
    pub hypothesis: u32,
}

impl PeakPixel {
    fn new(strip: &Strip, hypothesis: usize, index: usize) -> Self {
        let evaluated = &strip.by_hypothesis[hypothesis];
        let measurement = evaluated.sums.at(index).map_or([f64::NAN; 3], |at| [at.n_on, at.n_off, at.alpha]);
        let (z_pl, z_bi) = (evaluated.z_pl[index], evaluated.z_bi[index]);
        Self { index: strip.first + index, measurement, z_pl, z_bi, hypothesis: hypothesis as u32 }
    }

    /// Orders by falling Z_Bi. Ties go by pixel and hypothesis, so the order does not depend on the threads.
    pub fn rank(&self, other: &Self) -> Ordering {
        other
            .z_bi
            .total_cmp(&self.z_bi)
            .then({ self.index }.cmp(&{ other.index }))
            .then(self.hypothesis.cmp(&other.hypothesis))
    }
}

pub struct PeakFinder<'a> {
    pub map: ThresholdedMap<'a>,
    tallies: Pool<Tally>,
}

#[derive(Default)]
pub struct Tally {
    /// The number of pixels that have a significance.
    pub valid_pixels: usize,
    /// The highest pixel under each hypothesis.
    pub highest: Vec<Option<PeakPixel>>,
    /// The lowest Z_PL under any hypothesis.
    pub lowest: Option<PeakPixel>,
}

impl<'a> PeakFinder<'a> {
    pub fn new(estimation: &Estimation<'a>, destination: Destination<'a>) -> Result<Self> {
        Ok(Self { map: ThresholdedMap::new(estimation, destination)?, tallies: Pool::default() })
    }

    /// Merges the threads' tallies. Call it once, after the last block.
    pub fn tally(&self) -> Tally {
        self.tallies.drain().fold(Tally::default(), |mut all, part| {
            all.valid_pixels += part.valid_pixels;
            all.offer_lowest(part.lowest);
            part.highest.into_iter().enumerate().for_each(|(hypothesis, pixel)| all.offer(hypothesis, pixel));
            all
        })
    }
}

impl Sink for PeakFinder<'_> {
    fn take(&self, results: &EvaluatedBlock) -> Result<()> {
        Strip::all(results.block, self.map.geometry, results.by_hypothesis).try_for_each(|strip| {
            self.tallies.with(|tally| tally.add(&strip));
            self.map.add(&strip)
        })
    }
}

impl Tally {
    fn add(&mut self, strip: &Strip) {
        for (hypothesis, evaluated) in strip.by_hypothesis.iter().enumerate() {
            let Extremes { valid, highest, lowest } = scan(evaluated.z_bi, evaluated.z_pl);
            self.valid_pixels += if hypothesis == 0 { valid } else { 0 };
            let best = self.highest.get(hypothesis).copied().flatten();
            let may_win = highest > f32::NEG_INFINITY && best.is_none_or(|best| highest >= best.z_bi);
            let index = may_win.then(|| evaluated.z_bi.iter().position(|&z| z == highest)).flatten();
            self.offer(hypothesis, index.map(|index| PeakPixel::new(strip, hypothesis, index)));

            let may_win = self.lowest.is_none_or(|best| (lowest, strip.first) <= (best.z_pl, best.index));
            let index = may_win.then(|| evaluated.z_pl.iter().position(|&z| z == lowest)).flatten();
            self.offer_lowest(index.map(|index| PeakPixel::new(strip, hypothesis, index)));
        }
    }

    fn offer_lowest(&mut self, pixel: Option<PeakPixel>) {
        let key = |pixel: &PeakPixel| (pixel.z_pl, pixel.index, pixel.hypothesis);
        self.lowest = self
            .lowest
            .into_iter()
            .chain(pixel)
            .reduce(|best, other| if key(&other) < key(&best) { other } else { best });
    }

    fn offer(&mut self, hypothesis: usize, pixel: Option<PeakPixel>) {
        self.highest.resize(self.highest.len().max(hypothesis + 1), None);
        self.highest[hypothesis] = self.highest[hypothesis].into_iter().chain(pixel).min_by(PeakPixel::rank);
    }
}

/// The number of Z_Bi that are not NaN, the highest Z_Bi and the lowest Z_PL.
struct Extremes {
    valid: usize,
    highest: f32,
    lowest: f32,
}

fn scan(z_bi: &[f32], z_pl: &[f32]) -> Extremes {
    let ((bi_groups, bi_rest), (pl_groups, pl_rest)) = (z_bi.as_chunks(), z_pl.as_chunks());
    dispatch!(Level::new(), simd => {
        let mut highest = f32x16::splat(simd, bi_rest.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let mut lowest = f32x16::splat(simd, pl_rest.iter().copied().fold(f32::INFINITY, f32::min));
        for (z_bi, z_pl) in bi_groups.iter().zip(pl_groups) {
            let (z_bi, z_pl) = (f32x16::load_array_ref(simd, z_bi), f32x16::load_array_ref(simd, z_pl));
            highest = z_bi.simd_gt(highest).select(z_bi, highest);
            lowest = z_pl.simd_lt(lowest).select(z_pl, lowest);
        }
        let valid = z_bi.iter().map(|z| u32::from(!z.is_nan())).fold(0, u32::wrapping_add) as usize;
        Extremes { valid, highest: highest.reduce_max(), lowest: lowest.reduce_min() }
    })
}
