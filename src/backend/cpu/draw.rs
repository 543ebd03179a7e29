//! Binomial counts by inversion: a draw is the highest count whose Z_Bi is at most a normal variate.
//! A table or a series nearly always finds that count; otherwise Z_Bi itself is evaluated.

use super::binomial::{z_bi, z_pl};
use super::likelihood::Split;
use super::logarithm::ln;
use super::random::{Random, Words};
use super::tail::{Tail, quantile};
use crate::backend::constants::{
    BEYOND_TABLE, CENTRAL_MIDDLE, EXTREME_WORDS, NO_TABLE, PER_WORD, central_quantile,
};
use crate::backend::lanes::{Lanes, Mask};
use crate::backend::trials::{Baseline, Sampler, Samplers};
use fearless_simd::{i32x16, prelude::*};

/// Draws one sampler's count in each sky of a group, less its baseline count.
#[inline(always)]
pub(super) fn draw<S: Simd>(simd: S, samplers: &Samplers, index: usize, random: Random) -> Words<S> {
    let (sampler, number) = (&samplers.all[index], samplers.first_number + index as u64);
    if sampler.baseline.alpha == 0.0 {
        return [i32x16::splat(simd, 0); 4];
    }
    let words = random.words(simd, number, 0);
    let mut deviations = [i32x16::splat(simd, sampler.lowest); 4];
    let [a, b, c, d] = words;
    let has_extremes = (a.max(b).max(c.max(d)).simd_gt(i32::MAX - EXTREME_WORDS)
        | a.min(b).min(c.min(d)).simd_lt(i32::MIN + EXTREME_WORDS))
    .any_true();
    if sampler.table_len != NO_TABLE {
        let table = &samplers.thresholds[sampler.table_start as usize..][..sampler.table_len as usize];
        // Two vectors at a time stay in AVX2's registers.
        for first in [0, 2] {
            for &threshold in table {
                deviations[first] -= words[first].simd_gt(threshold).to_vector();
                deviations[first + 1] -= words[first + 1].simd_gt(threshold).to_vector();
            }
        }
        if !has_extremes {
            return deviations;
        }
    }
    invert(simd, sampler, words, has_extremes.then_some((random, number)), deviations)
}

/// Draws by bisection on Z_Bi: for all words without a table, else only for those in the extreme tails.
#[inline(never)]
fn invert<S: Simd>(
    simd: S,
    sampler: &Sampler,
    words: Words<S>,
    extremes: Option<(Random, u64)>,
    mut deviations: Words<S>,
) -> Words<S> {
    simd.vectorize(
        #[inline(always)]
        || {
            let mut normals = normal(words);
            if let Some((random, number)) = extremes {
                for ((normal, word), next) in normals.iter_mut().zip(words).zip(random.words(simd, number, 1))
                {
                    *normal = is_extreme(word).select(extreme_normal(word, next), *normal);
                }
            }
            let mut bounds = bracket(sampler.baseline, normals);
            if sampler.table_len != NO_TABLE {
                for index in 0..4 {
                    let (looked_up, zero) =
                        (deviations[index].to_float::<Lanes<S>>(), Lanes::splat(simd, 0.0));
                    let doubt = is_extreme(words[index]).select(zero + BEYOND_TABLE, zero);
                    bounds[index] = [looked_up - doubt, looked_up + doubt];
                }
            }
            for index in 0..4 {
                deviations[index] = bisect(sampler.baseline, normals[index], bounds[index]).to_int();
            }
            deviations
        },
    )
}

/// How many 32-bit values lie beyond this random word, in the same tail.
#[inline(always)]
fn words_beyond<S: Simd>(word: i32x16<S>) -> i32x16<S> {
    word ^ (word >> 31) ^ i32::MAX
}

#[inline(always)]
fn is_extreme<S: Simd>(word: i32x16<S>) -> Mask<S> {
    words_beyond(word).simd_lt(EXTREME_WORDS)
}

/// Normal variates from uniform words, where `i32::MIN` is the lowest. Not valid for extreme words.
#[inline(always)]
fn normal<S: Simd>(words: Words<S>) -> [Lanes<S>; 4] {
    // In stages, so that the processor has other vectors to work on while it waits for one.
    let mut values = [Lanes::splat(words[0].simd, 0.0); 4];
    for index in 0..4 {
        let tail = words_beyond(words[index]).to_float::<Lanes<S>>().mul_add(PER_WORD, 0.5 * PER_WORD);
        values[index] = -ln(tail * tail.mul_add(-4.0, 4.0)) - CENTRAL_MIDDLE;
    }
    for index in 0..4 {
        let x = words[index].to_float::<Lanes<S>>().mul_add(2.0 * PER_WORD, PER_WORD);
        values[index] = x * central_quantile(values[index]);
    }
    values
}

/// The normal variate for an extreme word. The `next` word resolves the tail down to 2^-63.
#[inline(always)]
fn extreme_normal<S: Simd>(word: i32x16<S>, next: i32x16<S>) -> Lanes<S> {
    let fine = ((next & i32::MAX).to_float::<Lanes<S>>() + 0.5) * (2.0 * PER_WORD);
    let tail = (words_beyond(word).to_float::<Lanes<S>>() + fine) * PER_WORD;
    quantile(Tail { value: ln(tail), is_p_bi: word.simd_gt(-1) })
}

/// The lowest and the highest deviation that a variate can give, from the Cornish-Fisher series and twice
/// Giles's (2016) bound on what it leaves out.
#[inline(always)]
fn bracket<S: Simd>(baseline: Baseline, normals: [Lanes<S>; 4]) -> [[Lanes<S>; 2]; 4] {
    let q = 1.0 / (baseline.alpha + 1.0);
    let p = baseline.alpha * q;
    let variance = (baseline.n_on + baseline.n_off) * p * q;
    let (sigma, inverse) = (variance.sqrt(), 1.0 / variance);
    let skew = (q - p) * (1.0 / 6.0);
    let third = sigma * inverse * (1.0 / 72.0);
    let mut bounds = [[normals[0]; 2]; 4];
    for (bounds, normal) in bounds.iter_mut().zip(normals) {
        let square = normal * normal;
        let odd = square.mul_add(-(1.0 + 2.0 * p * q) * third, sigma + (14.0 * p * q - 2.0) * third);
        let deviation = normal.mul_add(odd, square.mul_add(skew, 0.5 - skew - baseline.excess * q));
        let doubt = square.mul_add(square + 2.0, 4.0) * (inverse * (1.0 / 80.0));
        *bounds = [(deviation - doubt).floor(), (deviation + doubt).floor()];
    }
    bounds
}

#[inline(always)]
fn bisect<S: Simd>(baseline: Baseline, normal: Lanes<S>, [low, high]: [Lanes<S>; 2]) -> Lanes<S> {
    let (simd, Baseline { n_on, n_off, excess, alpha }) = (normal.simd, baseline);
    let (mut low, mut high) = (low.max(-n_on).min(n_off), high.max(-n_on).min(n_off));
    while low.simd_lt(high).any_true() {
        let (is_open, middle) = (low.simd_lt(high), ((low + high + 1.0) * 0.5).floor());
        let q = Lanes::splat(simd, 1.0 / (alpha + 1.0));
        let split = Split {
            a: middle + n_on,
            b: n_off - middle,
            p: q * alpha,
            q,
            residual: q.mul_add(excess, middle),
        };
        let is_reached = z_bi(simd, &split, z_pl(split), is_open).simd_le(normal);
        low = (is_open & is_reached).select(middle, low);
        high = (is_open & !is_reached).select(middle - 1.0, high);
    }
    low
}
