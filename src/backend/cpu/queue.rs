//! Packs pixels with small counts into full groups of lanes for the tail formulas, which cost the most.
//! In a sparse map most pixels have no on count and do not need them.

use super::likelihood::{Split, ln_likelihood_ratio};
use super::significance::CHUNK;
use super::tail::{Tail, beta_split, ln_tail, oriented_fraction, quantile};
use crate::backend::lanes::{LANES, Lanes, Mask};
use fearless_simd::prelude::*;

/// One spare group, since a whole group is stored or loaded at any position.
type Packed = [f32; (CHUNK + 1) * LANES];

pub(super) struct TailQueue<S: Simd> {
    /// The fields of a `Split`.
    fields: [Packed; 5],
    len: usize,
    /// For each group that has queued pixels: its index, their lanes, and their position in the queue.
    origins: [(usize, Mask<S>, usize); CHUNK],
    origin_count: usize,
    stages: [(Lanes<S>, Tail<S>); CHUNK],
    z: Packed,
}

impl<S: Simd> TailQueue<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let (zero, none) = (Lanes::splat(simd, 0.0), Mask::splat(simd, false));
        let stages = [(zero, Tail { value: zero, is_p_bi: none }); CHUNK];
        Self {
            fields: [[1.0; _]; _],
            len: 0,
            origins: [(0, none, 0); _],
            origin_count: 0,
            stages,
            z: [0.0; _],
        }
    }

    #[inline(always)]
    pub fn push(&mut self, group: usize, wanted: Mask<S>, counts: &Split<S>) {
        let Split { a, b, p, q, residual } = beta_split(*counts);
        for (field, values) in self.fields.iter_mut().zip([a, b, p, q, residual]) {
            values.compress(wanted).store_slice(&mut field[self.len..][..LANES]);
        }
        self.origins[self.origin_count] = (group, wanted, self.len);
        self.origin_count += 1;
        self.len += wanted.to_bitmask().count_ones() as usize;
    }

    /// Evaluates the queue and puts each Z_Bi where its pixel came from.
    #[inline(always)]
    pub fn drain_into(&mut self, simd: S, out: &mut [[f32; LANES]]) {
        let groups = 0..self.len.div_ceil(LANES).min(CHUNK);
        for group in groups.clone() {
            self.stages[group].0 = ln_likelihood_ratio(self.split(simd, group));
        }
        for group in groups.clone() {
            self.stages[group].1 = oriented_fraction(self.split(simd, group));
        }
        for group in groups.clone() {
            let (ln_ratio, fraction) = self.stages[group];
            self.stages[group].1 = ln_tail(self.split(simd, group), ln_ratio, fraction);
        }
        for group in groups {
            quantile(self.stages[group].1).store_slice(&mut self.z[group * LANES..][..LANES]);
        }
        for &(group, wanted, position) in &self.origins[..self.origin_count] {
            let z = Lanes::from_slice(simd, &self.z[position..][..LANES]);
            z.expand_merge(wanted, out[group]).store_array(&mut out[group]);
        }
        (self.len, self.origin_count) = (0, 0);
    }

    #[inline(always)]
    fn split(&self, simd: S, group: usize) -> Split<S> {
        let mut values = [Lanes::splat(simd, 0.0); 5];
        for (values, field) in values.iter_mut().zip(&self.fields) {
            *values = Lanes::from_slice(simd, &field[group * LANES..][..LANES]);
        }
        let [a, b, p, q, residual] = values;
        Split { a, b, p, q, residual }
    }
}
