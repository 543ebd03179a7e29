//! Threefry-4x32-20 (Salmon, Moraes, Dror and Shaw, 2011). It needs no wide multiplication, which WGSL lacks.

use crate::backend::constants::KEY_PARITY;
use fearless_simd::{i32x16, prelude::*, u32x16};

/// Lane `l` of vector `v` is for sky `4 l + v` of a group.
pub(crate) type Words<S> = [i32x16<S>; 4];

/// The random numbers of one group of skies.
#[derive(Clone, Copy)]
pub(crate) struct Random {
    pub seed: u64,
    /// A multiple of 64.
    pub first_sky: u64,
}

impl Random {
    /// The leading 32 bits of each sky's uniform number for a sampler, or at `depth` 1 the next 32.
    #[inline(always)]
    pub fn words<S: Simd>(self, simd: S, sampler: u64, depth: u32) -> Words<S> {
        let (quad, [low, high]) = (self.first_sky / 4, [self.seed as u32, (self.seed >> 32) as u32]);
        let key = [low, high, depth, 0, KEY_PARITY ^ low ^ high ^ depth];
        let mut x = [
            u32x16::from_fn(simd, |lane| lane as u32) + (quad as u32).wrapping_add(key[0]),
            u32x16::splat(simd, ((quad >> 32) as u32).wrapping_add(key[1])),
            u32x16::splat(simd, (sampler as u32).wrapping_add(key[2])),
            u32x16::splat(simd, ((sampler >> 32) as u32).wrapping_add(key[3])),
        ];
        x = inject(first_rounds(x), key, 1);
        x = inject(second_rounds(x), key, 2);
        x = inject(first_rounds(x), key, 3);
        x = inject(second_rounds(x), key, 4);
        x = inject(first_rounds(x), key, 5);
        [x[0].bitcast(), x[1].bitcast(), x[2].bitcast(), x[3].bitcast()]
    }
}

#[inline(always)]
fn first_rounds<S: Simd>(x: [u32x16<S>; 4]) -> [u32x16<S>; 4] {
    round(round(round(round(x, 10, 26), 11, 21), 13, 27), 23, 5)
}

#[inline(always)]
fn second_rounds<S: Simd>(x: [u32x16<S>; 4]) -> [u32x16<S>; 4] {
    round(round(round(round(x, 6, 20), 17, 11), 25, 10), 18, 20)
}

#[inline(always)]
fn round<S: Simd>([a, b, c, d]: [u32x16<S>; 4], first: u32, second: u32) -> [u32x16<S>; 4] {
    let (a, c) = (a + b, c + d);
    [a, (d << second | d >> (32 - second)) ^ c, c, (b << first | b >> (32 - first)) ^ a]
}

#[inline(always)]
fn inject<S: Simd>([a, b, c, d]: [u32x16<S>; 4], key: [u32; 5], turn: usize) -> [u32x16<S>; 4] {
    let last = key[(turn + 3) % 5].wrapping_add(turn as u32);
    [a + key[turn % 5], b + key[(turn + 1) % 5], c + key[(turn + 2) % 5], d + last]
}
