//! The amplitude at which the likelihood is highest. Weights are scaled so that the largest is 1.

use super::events::Gathered;
use crate::backend::constants::*;
use crate::backend::cpu::logarithm::deviance;
use crate::backend::fit::{FitTile, Group};
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::{i32x16, prelude::*};

pub(super) struct Problem<S: Simd, const HAS_RING: bool> {
    /// The first six are those of `RingTerms`.
    pub shift: Lanes<S>,
    shift_rest: Lanes<S>,
    ring_counts: Lanes<S>,
    pub per_count: Lanes<S>,
    pub per_background: Lanes<S>,
    pub ring_scale: Lanes<S>,
    /// The centres that are in the map, and have something to fit.
    pub is_wanted: Mask<S>,
    pub source_counts: Lanes<S>,
    /// What the counts times their weights come to with no source.
    expected: Lanes<S>,
    /// The slope of ln L at an amplitude of 0.
    first_slope: Lanes<S>,
    /// 0 for a known background.
    pub mean_weight: Lanes<S>,
    /// No pixel's expected counts are negative between these amplitudes.
    lowest: Lanes<S>,
    pub highest: Lanes<S>,
}

pub(super) struct Best<S: Simd> {
    pub amplitude: Lanes<S>,
    pub z: Lanes<S>,
    pub error: Lanes<S>,
    /// Of ln L. The slope is 0 unless the amplitude is at a bound.
    pub slope: Lanes<S>,
    pub curvature: Lanes<S>,
    pub converged: Mask<S>,
}

/// Sums over the counts at one amplitude, where `ratio` is a pixel's background over its expected counts.
#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    /// Of the weight times the ratio, and of its square.
    plain: Lanes<S>,
    plain_squares: Lanes<S>,
    /// The same with the mean weight taken from the weight.
    centred: Lanes<S>,
    curvature: Lanes<S>,
    /// Of the centred weight squared, times the ratio.
    bend: Lanes<S>,
    /// The rise in ln L from 0, less the amplitude times the slope. Each of its terms is positive.
    rise: Lanes<S>,
}

impl<S: Simd, const HAS_RING: bool> Problem<S, HAS_RING> {
    /// For the group whose results start at `first_slot`.
    #[inline(always)]
    pub fn new(simd: S, tile: &FitTile, group: &Group, first_slot: usize) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let mut terms = [zero, zero, zero, zero, zero, zero + 1.0];
        for lane in 0..if HAS_RING { FIT_GROUP } else { 0 } {
            let own: [f32; 6] = bytemuck::cast(tile.ring_terms(first_slot + lane));
            for term in 0..6 {
                terms[term][lane] = own[term];
            }
        }
        let [shift, shift_rest, ring_counts, per_count, per_background, ring_scale] = terms;
        Self {
            shift,
            shift_rest,
            ring_counts,
            per_count,
            per_background,
            ring_scale,
            is_wanted: Lanes::from_fn(simd, |lane| lane as f32).simd_lt(group.len as f32),
            source_counts: zero,
            expected: zero,
            first_slope: zero,
            mean_weight: zero,
            lowest: zero,
            highest: zero,
        }
    }

    #[inline(always)]
    pub fn take(&mut self, gathered: &Gathered<S>, sparse_counts: Lanes<S>) {
        let scale = self.shift + 1.0 + self.shift_rest;
        self.source_counts = sparse_counts + gathered.dense_counts;
        self.is_wanted &= self.source_counts.simd_gt(0.0);
        self.expected = (scale * self.source_counts).max(NEARLY_ZERO);
        self.first_slope =
            gathered.residuals - scale * sparse_counts - self.shift_rest * gathered.dense_counts;
        self.mean_weight = self.source_counts * self.per_background;
        self.lowest = -INSIDE_BOUND / (1.0 - self.mean_weight).max(1.0 - INSIDE_BOUND);
        self.highest = INSIDE_BOUND / self.mean_weight.max(NEARLY_ZERO);
    }

    /// The gathered pixels, and after them the ring: its counts, and its weights.
    #[inline(always)]
    pub fn event(&self, gathered: &Gathered<S>, index: usize) -> (Lanes<S>, Lanes<S>) {
        let zero = Lanes::splat(self.shift.simd, 0.0);
        let Some((counts, weights)) = gathered.get(index) else {
            return (self.ring_counts, zero);
        };
        let (counts, bits): (_, i32x16<S>) = (Lanes::splat(zero.simd, counts), weights.bitcast());
        (if HAS_RING { bits.simd_lt(0).select(zero, counts) } else { counts }, weights)
    }

    #[inline(always)]
    pub fn centred(&self, weights: Lanes<S>) -> Lanes<S> {
        if HAS_RING { weights - self.mean_weight } else { weights }
    }

    #[inline(always)]
    fn sums<const WITH_RISE: bool>(&self, gathered: &Gathered<S>, amplitude: Lanes<S>) -> Sums<S> {
        let zero = Lanes::splat(amplitude.simd, 0.0);
        let mut sums =
            Sums { plain: zero, plain_squares: zero, centred: zero, curvature: zero, bend: zero, rise: zero };
        for index in 0..gathered.len + usize::from(HAS_RING) {
            let (counts, weight) = self.event(gathered, index);
            let centred = self.centred(weight);
            let ratio = 1.0 / amplitude.mul_add(centred, 1.0);
            let (plain, slope) = (weight * ratio, centred * ratio);
            sums.plain = counts.mul_add(plain, sums.plain);
            sums.plain_squares = (counts * plain).mul_add(plain, sums.plain_squares);
            sums.centred = counts.mul_add(slope, sums.centred);
            sums.curvature = (counts * slope).mul_add(slope, sums.curvature);
            sums.bend = (counts * slope).mul_add(centred, sums.bend);
            if WITH_RISE {
                let excess = amplitude * centred;
                sums.rise = (counts * ratio).mul_add(deviance(excess + 1.0, zero + 1.0, excess), sums.rise);
            }
        }
        sums
    }

    /// Near the background it comes from the residuals, since the plain sums would cancel.
    #[inline(always)]
    fn slope(&self, sums: &Sums<S>, amplitude: Lanes<S>) -> Lanes<S> {
        let direct = self.per_background.simd_gt(0.0).select(sums.centred, sums.centred - self.source_counts);
        self.first_slope
            .abs()
            .simd_lt(self.expected)
            .select(amplitude.mul_add(-sums.bend, self.first_slope), direct)
    }

    /// The curvature, less the part that the total counts take up. Of its two forms, this is the one that does not cancel.
    #[inline(always)]
    fn spread(&self, sums: &Sums<S>, slope: Lanes<S>, background_left: Lanes<S>) -> Lanes<S> {
        let taken = sums.plain * sums.plain * self.per_count;
        let plain = (sums.plain_squares - taken) / (background_left * background_left);
        let centred = sums.curvature - slope * slope * self.per_count;
        (taken + taken).simd_lt(sums.plain_squares).select(plain, centred).max(0.0)
    }

    /// Newton's method on 1 / `Sums::plain`, which is concave and nearly straight.
    #[inline(always)]
    pub fn solve(&self, gathered: &Gathered<S>) -> Best<S> {
        let zero = Lanes::splat(self.shift.simd, 0.0);
        let (mut amplitude, mut is_open) = (zero, self.is_wanted);
        for steps in 0..MAX_FIT_STEPS {
            let [plain, squares] = gathered.moments;
            let sums = if steps == 0 && !HAS_RING {
                Sums {
                    plain,
                    plain_squares: squares,
                    centred: plain,
                    curvature: squares,
                    bend: squares,
                    rise: zero,
                }
            } else {
                self.sums::<false>(gathered, amplitude)
            };
            let (slope, background_left) =
                (self.slope(&sums, amplitude), amplitude.mul_add(-self.mean_weight, 1.0));
            let spread = self.spread(&sums, slope, background_left).max(NEARLY_ZERO);
            let step = (slope * (sums.plain / self.expected) / spread).min(LARGEST_STEP).max(-LARGEST_STEP);
            let brake = (step * self.mean_weight) / background_left + 1.0;
            let next =
                (brake.simd_gt(0.0) & sums.plain.simd_gt(0.0)).select(amplitude + step / brake, self.lowest);
            let next = next.max(self.lowest).min(self.highest);
            // Steps are also small beside a bound, but there they grow.
            let (moved, to_bound) = (
                (next - amplitude).abs(),
                (amplitude + 1.0 - amplitude * self.mean_weight).min(background_left),
            );
            let is_small =
                moved.simd_le((amplitude.abs() * CONVERGED_STEP).min(to_bound * amplitude.max(1.0) * 0.25));
            // Beside a nearly empty ring, the likelihood is flat and the steps shrink slowly.
            let least_gain = (background_left * background_left).min(1.0) * CONVERGED_GAIN;
            amplitude = is_open.select(next, amplitude);
            is_open &= !(is_small | (moved * slope.abs()).simd_le(least_gain));
            if !is_open.any_true() {
                break;
            }
        }

        let sums = self.sums::<true>(gathered, amplitude);
        let slope = self.slope(&sums, amplitude);
        let spread = self.spread(&sums, slope, amplitude.mul_add(-self.mean_weight, 1.0));
        Best {
            amplitude,
            z: (amplitude.mul_add(slope, sums.rise).max(0.0) * 2.0).sqrt().copysign(amplitude),
            error: sums.plain / self.expected * spread.sqrt() / sums.curvature.max(NEARLY_ZERO),
            slope,
            curvature: sums.curvature,
            converged: !is_open,
        }
    }
}
