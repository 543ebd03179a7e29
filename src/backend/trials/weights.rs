//! How a disc's off count follows from the on counts that were drawn.

use crate::Result;
use crate::backend::constants::{OFF_IN_RING, OFF_IS_REST, OFF_IS_WEIGHTED};
use crate::error::bad;

/// Bits kept of the smallest alpha: enough that rounding moves no Z by more than 1e-6 of itself.
const ALPHA_BITS: i32 = 19;

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum OffSum {
    /// The off count loses what the on count gains.
    Rest = OFF_IS_REST,
    /// The off count loses each pixel's gain, times that pixel's alpha over the disc's alpha.
    Weighted = OFF_IS_WEIGHTED,
    /// The off count gains what the usable pixels of the ring gain.
    Ring = OFF_IN_RING,
}

/// The terms that are summed: the deviations, and then the deviations times each digit of a weight.
pub(crate) struct Weights {
    pub off_sum: OffSum,
    /// Each sampler's weight, as `digit_count` consecutive digits.
    pub digits: Vec<i32>,
    pub digit_count: usize,
    /// The unit of digit `d` is `2^(exponent + d bits)`.
    pub exponent: i32,
    pub bits: i32,
    /// Whether every sum fits 16 bits, so that two skies share a word.
    pub is_packed: bool,
}

impl Weights {
    /// A sum of deviations stays below 2 to this power, but for a chance of 2^-64 (Bernstein's inequality).
    pub fn sum_bits(most_counts: f32, most_samplers: usize) -> i32 {
        // A baseline count is within 1 of its mean.
        let rounding = most_samplers as f32;
        (10.0 * (most_counts + rounding).sqrt() + 32.0 + rounding).log2().ceil() as i32
    }

    pub fn rest(sum_bits: i32) -> Self {
        let is_packed = sum_bits < 16;
        Self { off_sum: OffSum::Rest, digits: vec![], digit_count: 0, exponent: 0, bits: 0, is_packed }
    }

    pub fn ring(usable: impl Iterator<Item = bool>, sum_bits: i32) -> Self {
        let digits = usable.map(i32::from).collect();
        Self { off_sum: OffSum::Ring, digits, digit_count: 1, ..Self::rest(sum_bits) }
    }

    /// Weights from each sampler's alpha, which must be 0 for a sampler with no events.
    pub fn alphas(alphas: impl Iterator<Item = f64> + Clone, sum_bits: i32) -> Result<Self> {
        let extend = |[least, most]: [f64; 2], alpha: f64| [least.min(alpha), most.max(alpha)];
        let [least, most] = alphas.clone().filter(|&alpha| alpha > 0.0).fold([f64::MAX, 0.0], extend);
        if least >= most {
            return Ok(Self::rest(sum_bits));
        }
        let bits = 31 - sum_bits;
        if bits < 1 {
            return Err(bad!("a disc has too many pixels to be simulated"));
        }
        let exponent = least.log2().floor() as i32 - ALPHA_BITS;
        let whole = |alpha: f64| (alpha * 2_f64.powi(-exponent)).round();
        let digit_count = (whole(most).log2() as i32 / bits + 1) as usize;
        let base = f64::from(1 << bits);
        let digits = alphas.flat_map(|alpha| {
            let mut rest = whole(alpha);
            (0..digit_count).map(move |_| {
                let higher = (rest / base).floor();
                (std::mem::replace(&mut rest, higher) - higher * base) as i32
            })
        });
        let digits = digits.collect();
        Ok(Self { off_sum: OffSum::Weighted, digits, digit_count, exponent, bits, is_packed: false })
    }

    #[inline(always)]
    pub fn unit(&self, digit: usize) -> f32 {
        f32::from_bits(((127 + self.exponent + digit as i32 * self.bits) as u32) << 23)
    }

    /// The planes of prefix sums that one term takes. Each has two words for every four skies.
    pub fn planes_per_term(&self) -> usize {
        if self.is_packed { 1 } else { 2 }
    }

    pub fn plane_count(&self) -> usize {
        (1 + self.digit_count) * self.planes_per_term()
    }
}
