//! Sums of on and off counts in the annuli of a kernel. A background for each pixel would take up all the counts of a
//! sparse map.

use crate::backend::constants::{ANNULI, FULL_POOL, MAX_POOLS, NEARLY_ZERO, NOISE_BELOW};
use crate::backend::fit::{FitTile, Group, Kernel, RunInMap, annulus_of};
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;
use std::ops::Range;

/// One annulus of one pool of layers. Lanes that have no such annulus have no counts.
#[derive(Clone, Copy)]
pub(super) struct Annulus<S: Simd> {
    pub n_on: Lanes<S>,
    pub n_off: Lanes<S>,
    pub alpha: Lanes<S>,
    pub excess: Lanes<S>,
    /// For unit flux.
    pub source: Lanes<S>,
}

/// Consecutive pixels of one of a kernel's runs that lie in one annulus.
struct Stretch {
    run: usize,
    pixels: Range<usize>,
    annulus: usize,
}

pub(super) struct Annuli<'a, S: Simd> {
    tile: &'a FitTile<'a>,
    kernel: Option<Kernel>,
    /// For each layer.
    stretches: Vec<Vec<Stretch>>,
    runs: Vec<RunInMap>,
    all: Vec<Annulus<S>>,
}

impl<'a, S: Simd> Annuli<'a, S> {
    pub fn new(tile: &'a FitTile) -> Self {
        Self { tile, kernel: None, stretches: vec![], runs: vec![], all: vec![] }
    }

    pub fn load(&mut self, group: &Group) {
        let kernels = self.tile.kernels;
        kernels.runs_in_map(self.tile.layers, group, &mut self.runs);
        if self.kernel.replace(group.kernel) == Some(group.kernel) {
            return;
        }
        self.stretches.resize_with(self.tile.layers.count, Vec::new);
        for (layer, stretches) in self.stretches.iter_mut().enumerate() {
            let (shares, mut first) = (kernels.shares(group.kernel, layer), 0);
            let peak = shares.iter().copied().fold(0.0, f32::max);
            stretches.clear();
            for (run, own) in kernels.runs(group.kernel).iter().enumerate() {
                let shares = &shares[first..first + own.len as usize];
                for part in shares.chunk_by(|&one, &next| annulus_of(one, peak) == annulus_of(next, peak)) {
                    let annulus = annulus_of(part[0], peak);
                    stretches.push(Stretch { run, pixels: first..first + part.len(), annulus });
                    first += part.len();
                }
            }
        }
    }

    /// For the group that was loaded.
    #[inline(always)]
    pub fn sum(&mut self, simd: S, sky: usize) -> &mut [Annulus<S>] {
        let (zero, terms) = (Lanes::splat(simd, 0.0), self.tile.annulus_terms(sky));
        let (mut pool, mut pools) = ([[zero; 7]; ANNULI], zero + 1.0);
        self.all.clear();
        // The highest energies come first, so that the sparse planes are pooled with each other.
        for layer in (0..self.tile.layers.count).rev() {
            self.add_layer(terms, layer, &mut pool);
            let off_counts = pool[0][3] + pool[1][3] + pool[2][3] + pool[3][3];
            let is_full = off_counts.simd_ge(FULL_POOL) & pools.simd_lt(MAX_POOLS as f32);
            let ends = is_full | Mask::splat(simd, layer == 0);
            if ends.any_true() {
                for sums in &mut pool {
                    self.all.push(Annulus::new(*sums, ends));
                    for sum in sums {
                        *sum = ends.select(zero, *sum);
                    }
                }
                pools = ends.select(pools + 1.0, pools);
            }
        }
        &mut self.all
    }

    #[inline(always)]
    fn add_layer(&self, terms: [&[f32]; 7], layer: usize, pool: &mut [[Lanes<S>; 7]; ANNULI]) {
        let (simd, mut runs) = (pool[0][0].simd, &self.runs[..]);
        let shares = self.tile.kernels.shares(self.kernel.unwrap_or_default(), layer);
        for stretch in &self.stretches[layer] {
            if runs.first().is_some_and(|run| run.number < stretch.run) {
                runs = &runs[1..];
            }
            let Some(run) = runs.first().filter(|run| run.number == stretch.run) else { continue };
            let mut sums = [Lanes::splat(simd, 0.0); 7];
            let pixels = stretch.pixels.start.max(run.pixels.start)..stretch.pixels.end.min(run.pixels.end);
            let first = layer * self.tile.layers.len() + run.place + (pixels.start - run.pixels.start);
            for (place, &share) in (first..).zip(shares.get(pixels).unwrap_or_default()) {
                for term in 0..7 {
                    let values = Lanes::from_slice(simd, &terms[term][place..place + 16]);
                    sums[term] += if term == 0 { values * share } else { values };
                }
            }
            for (all, own) in pool[stretch.annulus].iter_mut().zip(sums) {
                *all += own;
            }
        }
    }
}

impl<S: Simd> Annulus<S> {
    /// The sums are of `FitTile::annulus_terms`.
    #[inline(always)]
    fn new(
        [source, weight, weighted_alpha, _, on, excess, background]: [Lanes<S>; 7],
        ends: Mask<S>,
    ) -> Self {
        let (zero, is_used) = (Lanes::splat(source.simd, 0.0), ends & source.simd_gt(0.0));
        let alpha = is_used.select(weighted_alpha / weight.max(NEARLY_ZERO), zero + 1.0);
        let off = background / alpha;
        let (has_on, has_off) = (is_used & on.simd_ge(NOISE_BELOW), is_used & off.simd_ge(NOISE_BELOW));
        let (n_on, n_off) = (has_on.select(on, zero), has_off.select(off, zero));
        let excess = (has_on & has_off).select(excess, n_on - alpha * n_off);
        Self { n_on, n_off, alpha, excess, source: is_used.select(source, zero) }
    }
}
