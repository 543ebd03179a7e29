//! The null skies of PSF fits, as a device takes them to draw and fit them by itself. As for discs, each count is a
//! deviation from one baseline sky.

use super::constants::{EXTREME_WORDS, SKIES};
use super::cpu::Random;
use super::fit::{FitTile, RingSums, RingTerms};
use super::runs::PackedRun;
use super::trials::Baseline;
use crate::Result;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// A back end that needs no counts from the host.
pub trait Refit {
    /// Raises each sky's maximum to its highest Z, or to `f32::MAX` if a fit does not converge. The tile's one sky is
    /// the baseline, and there is a centre for each of its slots.
    fn refit(&self, tile: &FitTile, skies: &NullFits, centres: &[Centre], maxima: &mut [f32]) -> Result<()>;
}

/// The skies from `first_sky` on.
#[derive(Default)]
pub struct NullFits {
    pub(crate) seed: u64,
    pub(crate) first_sky: u64,
    /// For each place of each layer.
    pub(crate) samplers: Vec<Baseline>,
    /// For each place of each layer, 1 if a ring may use it; then for each place of one layer, its pixel's number.
    pub(crate) places: Vec<u32>,
    /// For each place of a layer; or empty if there is no ring.
    pub(crate) rings: Vec<RingPlace>,
    pub(crate) ring_runs: Vec<PackedRun>,
}

/// Where a centre's ring is among [`NullFits::ring_runs`].
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RingPlace {
    /// The number of its patch's columns before it.
    pub step: u32,
    pub period: i32,
    pub runs: [u32; 2],
}

/// One centre on the baseline sky.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Centre {
    terms: RingTerms,
    /// In the ring and the kernel.
    counts: f32,
    is_wanted: u32,
    ring: RingPlace,
}

impl Centre {
    /// The default is one that is not fitted.
    pub(crate) fn new(ring: Option<(&RingSums, RingPlace)>) -> Self {
        let (sums, place) = ring.map_or_default(|(sums, place)| (*sums, place));
        let is_wanted = (ring.is_none() || sums.ring_background > 0.0).into();
        Self { terms: sums.terms(), counts: sums.counts as f32, is_wanted, ring: place }
    }
}

/// For some pixels of one layer of one sky, the share of all draws that exceed each one's. shaders/fit_draw.wgsl has the
/// same random numbers.
pub(crate) fn uniforms([seed, sky]: [u64; 2], layer: usize, pixels: Range<usize>, out: &mut Vec<f64>) {
    const WORDS: f64 = (1_u64 << 32) as f64;
    out.clear();
    dispatch!(Level::new(), simd => for first in (pixels.start / SKIES * SKIES..pixels.end).step_by(SKIES) {
        // The generator's lanes are pixels here, and its sampler is the sky.
        let random = Random { seed, first_sky: ((layer as u64) << 34) + first as u64 };
        let words = random.words(simd, sky, 0);
        let words: [[i32; 16]; 4] = [words[0].into(), words[1].into(), words[2].into(), words[3].into()];
        for place in first.max(pixels.start) - first..SKIES.min(pixels.end - first) {
            let word = words[place % 4][place / 4];
            let mut fraction = 0.5;
            if !(i32::MIN + EXTREME_WORDS..=i32::MAX - EXTREME_WORDS).contains(&word) {
                let outwards = (f64::from(random.words(simd, sky, 1)[place % 4][place / 4] & i32::MAX) + 0.5) * 2.0 / WORDS;
                fraction = if word < 0 { 1.0 - outwards } else { outwards };
            }
            out.push(((f64::from(i32::MAX) - f64::from(word) + fraction) / WORDS).min(1.0 - f64::EPSILON));
        }
    });
}
