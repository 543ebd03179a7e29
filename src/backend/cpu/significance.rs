//! The CPU kernel's entry point: picks the table, the series or the tail formulas for each pixel.
//!
//! A branch is skipped only when no lane wants it, so a pixel's bits never depend on its neighbours.

use super::likelihood::{Split, ln_cash_ratio, ln_likelihood_ratio, signed_root};
use super::queue::TailQueue;
use super::series::z_from_series;
use super::table::Table;
use crate::backend::constants::SERIES_FROM;
use crate::backend::lanes::{LANES, Lanes, Mask, prepare};
use crate::backend::pixels::{Pixels, Significances};
use fearless_simd::prelude::*;

/// Groups of lanes that go through each stage together. The processor overlaps the iterations of a short
/// loop, but in one long loop it would wait on every division.
pub(super) const CHUNK: usize = 16;

/// Evaluates all whole groups of lanes.
#[inline(always)]
pub(super) fn significance<S: Simd>(simd: S, pixels: Pixels, table: Option<&Table>, mut out: Significances) {
    let end = out.len() - out.len() % LANES;
    let mut chunk = Chunk::new(simd);
    let mut start = 0;
    let mut groups = CHUNK;
    while start < end {
        if let Some(table) = table {
            let found = table.look_up(simd, pixels.slice(start..end), out.slice(start..end));
            start += found;
            // After a table hit, compute one group and try it again. After misses, try it ever less often.
            groups = if found > 0 { 1 } else { CHUNK.min(2 * groups) };
        }
        let range = start..end.min(start + groups * LANES);
        start = range.end;
        let out = out.slice(range.clone());
        chunk.load(simd, pixels.slice(range), out.len() / LANES);
        chunk.z_pl(simd, pixels.has_model(), out.z_pl.as_chunks_mut().0);
        if let Some(z_bi) = out.z_bi {
            chunk.z_bi(simd, out.z_pl.as_chunks().0, z_bi.as_chunks_mut().0);
        }
    }
}

struct Chunk<S: Simd> {
    splits: [Split<S>; CHUNK],
    valid: [Mask<S>; CHUNK],
    ln_ratios: [Lanes<S>; CHUNK],
    tails: TailQueue<S>,
}

impl<S: Simd> Chunk<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            splits: [Split { a: zero, b: zero, p: zero, q: zero, residual: zero }; CHUNK],
            valid: [Mask::splat(simd, false); CHUNK],
            ln_ratios: [zero; CHUNK],
            tails: TailQueue::new(simd),
        }
    }

    #[inline(always)]
    fn load(&mut self, simd: S, pixels: Pixels, groups: usize) {
        for group in 0..groups.min(CHUNK) {
            let pixel = prepare(simd, &pixels, group * LANES);
            self.splits[group] = Split::new(pixel.n_on, pixel.n_off, pixel.alpha, pixel.excess);
            self.valid[group] = pixel.valid;
        }
    }

    #[inline(always)]
    fn z_pl(&mut self, simd: S, has_model: bool, out: &mut [[f32; LANES]]) {
        for group in 0..out.len().min(CHUNK) {
            self.ln_ratios[group] = if has_model {
                ln_cash_ratio(self.splits[group])
            } else {
                ln_likelihood_ratio(self.splits[group])
            };
        }
        for (group, out) in (0..CHUNK).zip(out) {
            let z = signed_root(self.ln_ratios[group], self.splits[group].residual);
            self.valid[group].select(z, Lanes::splat(simd, f32::NAN)).store_array(out);
        }
    }

    #[inline(always)]
    fn z_bi(&mut self, simd: S, z_pl: &[[f32; LANES]], out: &mut [[f32; LANES]]) {
        for ((group, out), z_pl) in (0..CHUNK).zip(out.iter_mut()).zip(z_pl) {
            let (split, valid) = (&self.splits[group], self.valid[group]);
            let large = split.a.min(split.b).simd_ge(SERIES_FROM) & valid;
            if large.all_true() {
                z_from_series(split, Lanes::load_array_ref(simd, z_pl), large).store_array(out);
                continue;
            }
            let mut z = valid.select(Lanes::splat(simd, f32::NEG_INFINITY), Lanes::splat(simd, f32::NAN));
            if large.any_true() {
                z = large.select(z_from_series(split, Lanes::load_array_ref(simd, z_pl), large), z);
            }
            z.store_array(out);
            let small = split.a.simd_gt(0.0) & valid & !large;
            if small.any_true() {
                self.tails.push(group, small, split);
            }
        }
        self.tails.drain_into(simd, out);
    }
}
