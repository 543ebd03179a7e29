//! The upper limit and the sensitivity of a fit.

use super::events::Gathered;
use super::solve::{Best, Problem};
use crate::backend::constants::*;
use crate::backend::cpu::logarithm::{deviance, ln_1p};
use crate::backend::fit::{FitTile, Group, RunInMap};
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;

/// `x - ln(1 + x)`.
#[inline(always)]
fn above_logarithm<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    deviance(Lanes::splat(x.simd, 1.0), x + 1.0, -x)
}

/// The rise in ln L, for each count of the background, that is expected where a source adds this share of it.
#[inline(always)]
fn expected_rise<S: Simd>(share: Lanes<S>) -> Lanes<S> {
    deviance(share + 1.0, Lanes::splat(share.simd, 1.0), share)
}

impl<S: Simd, const HAS_RING: bool> Problem<S, HAS_RING> {
    /// `Fitted::limit` and `Fitted::limit_rest`, by Newton's method within a shrinking bracket.
    #[inline(always)]
    pub fn limit(
        &self,
        gathered: &Gathered<S>,
        best: &Best<S>,
        rise: f32,
        converged: &mut Mask<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        let zero = Lanes::splat(best.z.simd, 0.0);
        let (mut low, mut high) = (zero, self.highest - best.amplitude);
        let downhill = (-best.slope).max(0.0);
        let first = (2.0 * rise)
            / (downhill + downhill.mul_add(downhill, best.curvature * (2.0 * rise)).sqrt()).max(NEARLY_ZERO);
        let (mut distance, mut rest, mut is_open) = (first.min(high * 0.5), zero, self.is_wanted);
        let least = distance * CONVERGED_LIMIT;
        for _ in 0..MAX_FIT_STEPS {
            let (mut fall, mut steepness, mut curvature) = (-best.slope * distance, -best.slope, zero);
            for index in 0..gathered.len + usize::from(HAS_RING) {
                let (counts, weight) = self.event(gathered, index);
                let centred = self.centred(weight);
                let slope = centred / best.amplitude.mul_add(centred, 1.0);
                let change = (distance * slope).max(-INSIDE_BOUND);
                let moved = slope / (change + 1.0);
                fall = counts.mul_add(above_logarithm(change), fall);
                steepness = (counts * moved).mul_add(change, steepness);
                curvature = (counts * moved).mul_add(moved, curvature);
            }
            // At a fixed flux, the total counts are likeliest at this share above their own.
            let amplitude = best.amplitude + distance;
            let surplus = (amplitude * steepness * self.per_count).max(-INSIDE_BOUND);
            let total = fall + above_logarithm(surplus) / self.per_count.max(NEARLY_ZERO);
            let total_steepness =
                (surplus / (surplus + 1.0)).mul_add(amplitude.mul_add(curvature, steepness), steepness);

            let is_short = total.simd_lt(rise);
            (low, high) = (is_short.select(distance, low), is_short.select(high, distance));
            let newton = distance + (rise - total) / total_steepness.max(NEARLY_ZERO);
            let next = (newton.simd_ge(low) & newton.simd_le(high)).select(newton, (low + high) * 0.5);
            let step = next - distance;
            rest = is_open.select(rise - step.mul_add(steepness, fall), rest);
            distance = is_open.select(next, distance);
            is_open &= !step.abs().simd_le((distance * CONVERGED_LIMIT).max(least));
            if !is_open.any_true() {
                break;
            }
        }
        *converged &= !is_open;
        (best.amplitude + distance, rest)
    }

    /// By Newton's method on the root of the expected rise in ln L. The weights are multiplied by `scale`.
    /// `over_guess` is the latest result over its first guess. It changes slowly across a map, which saves steps.
    #[inline(always)]
    pub fn sensitivity(
        &self,
        tile: &FitTile,
        (group, runs): (&Group, &[RunInMap]),
        scale: Lanes<S>,
        over_guess: &mut Lanes<S>,
        converged: &mut Mask<S>,
    ) -> Lanes<S> {
        let (simd, (weights, backgrounds)) = (scale.simd, tile.layers.planes());
        let wanted = tile.sensitivity_rise / self.ring_scale;
        let per_source = wanted / self.source_counts.max(NEARLY_ZERO);
        let guess = per_source.sqrt().mul_add(2.0, per_source * 0.25);
        let (mut amplitude, mut is_open) = (guess * *over_guess, self.is_wanted);
        for _ in 0..MAX_FIT_STEPS {
            let mean = amplitude * self.mean_weight;
            let ring = 1.0 / self.per_background.max(NEARLY_ZERO);
            let (mut rise, mut slope) = (-ring * expected_rise(mean), -ring * mean * ln_1p(mean));
            for (layer, run) in
                (0..tile.layers.count).flat_map(|layer| runs.iter().map(move |run| (layer, run)))
            {
                let (shares, place) = (
                    &tile.kernels.shares(group.kernel, layer)[run.pixels.clone()],
                    layer * tile.layers.len() + run.place,
                );
                let pixels = backgrounds[place..].array_windows().zip(weights[place..].array_windows());
                for (&share, (backgrounds, weights)) in shares.iter().zip(pixels) {
                    let background = Lanes::load_array_ref(simd, backgrounds);
                    let excess = Lanes::load_array_ref(simd, weights) * share * scale * amplitude;
                    let own = expected_rise(excess);
                    rise = background.mul_add(own, rise);
                    slope = (background * excess).mul_add((own + excess) / (excess + 1.0), slope);
                }
            }
            let step = (((wanted * rise).sqrt() - rise) * 2.0 / slope).max(-0.75);
            amplitude = is_open.select(step.mul_add(amplitude, amplitude), amplitude);
            is_open &= !step.abs().simd_le(CONVERGED_SENSITIVITY);
            if !is_open.any_true() {
                break;
            }
        }
        *converged &= !is_open;
        *over_guess = (self.is_wanted & !is_open).select(amplitude / guess, *over_guess);
        amplitude
    }
}
