//! One flux for several annuli, each with on and off counts and a free background. Fluxes here are the source's counts
//! in all annuli.

use super::annuli::Annulus;
use crate::backend::constants::*;
use crate::backend::cpu::logarithm::{deviance, ln_1p};
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;

/// An annulus at one flux, with its likeliest background.
#[derive(Clone, Copy)]
struct Profile<S: Simd> {
    /// The expected counts.
    on: Lanes<S>,
    off: Lanes<S>,
    /// The counts over those, or that ratio's limit where none are expected.
    on_ratio: Lanes<S>,
    off_ratio: Lanes<S>,
    /// Of ln L in the source's counts. It is `on_ratio - 1` to full precision.
    slope: Lanes<S>,
}

/// With no counts the slope jumps at a flux of 0, so the side is kept apart from the size.
#[derive(Clone, Copy)]
struct Flux<S: Simd> {
    size: Lanes<S>,
    is_negative: Mask<S>,
}

/// What a search looks for.
#[derive(Clone, Copy)]
enum Goal {
    /// The size of the best flux.
    Best,
    /// The distance from that flux at which -ln L has risen by so much.
    Limit(f32),
    /// The flux that is expected to raise ln L by so much.
    Sensitivity(f32),
}

impl<S: Simd> Flux<S> {
    #[inline(always)]
    fn signed(self, value: Lanes<S>) -> Lanes<S> {
        self.is_negative.select(-value, value)
    }
}

impl<S: Simd> Annulus<S> {
    /// A negative flux is a positive one in the off region, which keeps every sum here from cancelling.
    #[inline(always)]
    fn profile(&self, flux: Flux<S>) -> Profile<S> {
        let (Self { n_on, n_off, alpha, excess, source }, Flux { size, is_negative }) = (*self, flux);
        let (zero, per_alpha) = (Lanes::splat(size.simd, 0.0), 1.0 / alpha);
        let share = is_negative.select(zero + 1.0, alpha) / (alpha + 1.0);
        let signal = size * source * is_negative.select(per_alpha, zero + 1.0);
        let (linear, product) =
            (share.mul_add(n_on + n_off, -signal), share * is_negative.select(n_on, n_off) * signal);
        let root = (linear.abs() + linear.mul_add(linear, product * 4.0).sqrt()) * 0.5;
        let background = linear.simd_lt(0.0).select(product / root.max(NEARLY_ZERO), root);
        let on = is_negative.select(background * alpha, background + signal);
        let off = is_negative.select(background + signal, background * per_alpha);

        let variance = (alpha * alpha).mul_add(off, on);
        let slope = (excess - flux.signed(size * source)) / variance.max(NEARLY_ZERO);
        let slope = variance.simd_gt(0.0).select(slope, is_negative.select(per_alpha, zero - 1.0));
        let on_ratio = on.simd_gt(0.0).select(n_on / on.max(NEARLY_ZERO), slope + 1.0);
        let off_ratio = off.simd_gt(0.0).select(n_off / off.max(NEARLY_ZERO), 1.0 - alpha * slope);
        Profile { on, off, on_ratio, off_ratio, slope }
    }

    /// How far ln L at `other` lies below its tangent at `best`. No two likelihoods are subtracted.
    #[inline(always)]
    fn below_tangent(&self, best: Profile<S>, other: Profile<S>) -> Lanes<S> {
        let change = other.slope - best.slope;
        let on_change = best.on_ratio.simd_lt(0.5).select(other.on_ratio - best.on_ratio, change);
        let off_change =
            best.off_ratio.simd_lt(0.5).select(other.off_ratio - best.off_ratio, -self.alpha * change);
        deviance(self.n_on, (best.on_ratio * other.on).max(NEARLY_ZERO), other.on * on_change)
            + deviance(self.n_off, (best.off_ratio * other.off).max(NEARLY_ZERO), other.off * off_change)
    }

    /// A term of the function whose root is the goal, and of its slope. The function rises with `at`.
    #[inline(always)]
    fn terms(&self, goal: Goal, best: Flux<S>, at: Lanes<S>) -> [Lanes<S>; 2] {
        let Self { n_off, alpha, source, .. } = *self;
        match goal {
            Goal::Best => {
                let own = self.profile(Flux { size: at, ..best });
                let least_ratio = 1.0 - INSIDE_BOUND;
                let flatness = own.on / own.on_ratio.max(least_ratio)
                    + alpha * alpha * own.off / own.off_ratio.max(least_ratio);
                [-best.signed(source * own.slope), source * source / flatness.max(NEARLY_ZERO)]
            }
            Goal::Limit(_) => {
                let (flux, best) = (best.signed(best.size) + at, self.profile(best));
                let own = self.profile(Flux { size: flux.abs(), is_negative: flux.simd_lt(0.0) });
                [self.below_tangent(best, own) - best.slope * source * at, -source * own.slope]
            }
            Goal::Sensitivity(_) => {
                let residual = source * at / (alpha + 1.0);
                let off = (n_off + residual).max(NEARLY_ZERO);
                let on = (alpha * off).max(NEARLY_ZERO);
                [
                    deviance(on + residual, on, residual) + deviance(n_off, off, -residual),
                    source * ln_1p(residual / on),
                ]
            }
        }
    }
}

struct Search<'a, S: Simd> {
    annuli: &'a [Annulus<S>],
    best: Flux<S>,
    /// About the error on the flux.
    step: Lanes<S>,
    converged: Mask<S>,
}

impl<S: Simd> Search<'_, S> {
    /// Newton's method within a shrinking bracket. The result is 0 for lanes that are not open.
    #[inline(always)]
    fn root(&mut self, goal: Goal, guess: Lanes<S>, mut is_open: Mask<S>) -> Lanes<S> {
        let zero = Lanes::splat(guess.simd, 0.0);
        let (mut at, mut low, mut high) = (is_open.select(guess, zero), zero, zero + LARGEST_STEP);
        for _ in 0..MAX_FIT_STEPS {
            let (mut value, mut slope) = (zero, zero);
            if let Goal::Limit(rise) | Goal::Sensitivity(rise) = goal {
                value -= rise;
            }
            for annulus in self.annuli {
                let terms = annulus.terms(goal, self.best, at);
                (value, slope) = (value + terms[0], slope + terms[1]);
            }
            let is_short = value.simd_lt(0.0);
            (low, high) = (is_short.select(at, low), is_short.select(high, at));
            let furthest = at.mul_add(16.0, self.step);
            let newton = (at - value / slope.max(value.abs() / LARGEST_STEP).max(NEARLY_ZERO)).min(furthest);
            // A longer step could go back and forth across a bend.
            let next = (newton - at).abs().simd_le((high - low) * 0.5).select(newton, (low + high) * 0.5);
            let moved = (next - at).abs();
            at = is_open.select(next, at);
            is_open &=
                !(moved.simd_le(next * CONVERGED_ROOT) | (moved * value.abs()).simd_le(CONVERGED_ROOT_GAIN));
            if !is_open.any_true() {
                break;
            }
        }
        self.converged &= !is_open;
        at
    }
}

/// The fields of `Fitted`. There must be an annulus.
#[inline(always)]
pub(super) fn fit<S: Simd>(
    annuli: &mut [Annulus<S>],
    [limit_rise, sensitivity_rise]: [f32; 2],
) -> [Lanes<S>; 8] {
    let zero = Lanes::splat(annuli[0].source.simd, 0.0);
    let (mut source_counts, mut variance) = (zero, zero + 1.0);
    for annulus in &*annuli {
        source_counts += annulus.source;
        variance += (annulus.alpha * annulus.alpha).mul_add(annulus.n_off, annulus.n_on);
    }
    let (is_wanted, scale) = (source_counts.simd_gt(0.0), 1.0 / source_counts.max(NEARLY_ZERO));
    let [mut rising, mut falling, mut excess, mut squares] = [zero; 4];
    for annulus in &mut *annuli {
        annulus.source *= scale;
        rising += annulus.source * annulus.profile(Flux { size: zero, is_negative: !is_wanted }).slope;
        falling += annulus.source * annulus.profile(Flux { size: zero, is_negative: is_wanted }).slope;
        excess += annulus.source * annulus.excess;
        squares += annulus.source * annulus.source;
    }
    let (best, step) = (Flux { size: zero, is_negative: rising.simd_le(0.0) }, variance.sqrt());
    let mut search = Search { annuli, best, step, converged: Mask::splat(zero.simd, true) };
    let guess = (best.signed(excess) / squares.max(NEARLY_ZERO)).max(step * 0.1);
    search.best.size = search.root(Goal::Best, guess, rising.simd_gt(0.0) | falling.simd_lt(0.0));

    let (best, flux) = (search.best, best.signed(search.best.size) + 0.0);
    let [mut rise, mut spread, mut response] = [zero; 3];
    for annulus in search.annuli {
        let (own, square) = (annulus.profile(best), annulus.alpha * annulus.alpha);
        rise += annulus.below_tangent(own, annulus.profile(Flux { size: zero, ..best }));
        rise += own.slope * annulus.source * flux;
        // The flux is nearly a weighted sum of the excesses, and its error is that sum's.
        let weight = annulus.source * step / square.mul_add(own.off, own.on).max(LEAST_ERROR * LEAST_ERROR);
        spread += weight * weight * square.mul_add(annulus.n_off, annulus.n_on);
        response += weight * annulus.source;
    }
    let (z, error) =
        (best.signed((rise.max(0.0) * 2.0).sqrt()) + 0.0, spread.sqrt() / response.max(NEARLY_ZERO));
    let [mut limit, mut sensitivity] = [zero; 2];
    if limit_rise > 0.0 {
        limit = flux + search.root(Goal::Limit(limit_rise), step * (2.0 * limit_rise).sqrt(), is_wanted);
    }
    if sensitivity_rise > 0.0 {
        sensitivity = search.root(Goal::Sensitivity(sensitivity_rise), step * 6.0, is_wanted);
    }
    let converged = search.converged.select(zero + 1.0, zero);
    [z, flux * scale, error * scale, limit * scale, zero, sensitivity * scale, source_counts, converged]
}
