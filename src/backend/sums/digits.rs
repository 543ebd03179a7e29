//! Floating-point values as a few whole digits each, which add up without rounding.

use super::PAD;
use fearless_simd::{Level, dispatch, f64x8, i32x16, prelude::*, u64x8};
use std::ops::Range;

/// The last bit of a smaller value could not be scaled to 1.
pub(super) const SMALLEST: f64 = 1e-280;

/// The bits that some values use.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    lowest_bit: f64,
    pub largest: f64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { lowest_bit: f64::INFINITY, largest: 0.0 }
    }
}

impl Extent {
    #[inline(always)]
    pub(super) fn of<S: Simd>(simd: S, values: &[[f64; 8]]) -> Self {
        let (zero, infinity) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::INFINITY));
        let (mut lowest_bit, mut largest) = (infinity, zero);
        for values in values {
            let size = f64x8::load_array_ref(simd, values).abs();
            let bits: u64x8<S> = size.bitcast();
            let cleared: f64x8<S> = (bits & (bits - 1)).bitcast();
            // A power of two has lost a bit of its exponent instead, and is its own lowest bit.
            let bit = (cleared + cleared).simd_gt(size).select(size - cleared, size);
            lowest_bit = lowest_bit.min(size.simd_eq(zero).select(infinity, bit));
            largest = largest.max(size);
        }
        Self { lowest_bit: lowest_bit.reduce_min(), largest: largest.reduce_max() }
    }

    pub fn join(self, other: Self) -> Self {
        Self { lowest_bit: self.lowest_bit.min(other.lowest_bit), largest: self.largest.max(other.largest) }
    }
}

/// How one term's values are cut up: digit `d` counts `2^(exponent + d bits)`. Values that are all 0
/// have no digit, and small whole counts have one.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Digits {
    /// The lowest digit's place among those of all terms.
    first_plane: u32,
    count: u32,
    exponent: i32,
    /// Few enough that the sum over a disc fits an i32.
    bits: i32,
}

impl Digits {
    /// `None` if so many pixels leave no bit for a digit.
    pub(super) fn new(first_plane: usize, extent: Extent, summed_pixels: usize) -> Option<Self> {
        let bits = Some(31 - summed_pixels.next_power_of_two().ilog2() as i32).filter(|&bits| bits > 0)?;
        let [lowest, highest] =
            [extent.lowest_bit, extent.largest].map(|value| (value.to_bits() >> 52) as i32 - 1023);
        let count = if extent.largest > 0.0 { (highest - lowest) / bits + 1 } else { 0 };
        Some(Self { first_plane: first_plane as u32, count: count as u32, exponent: lowest, bits })
    }

    pub fn planes(self) -> Range<usize> {
        self.first_plane as usize..(self.first_plane + self.count) as usize
    }

    fn unit(self, plane: usize) -> i32 {
        self.exponent + (plane as i32 - self.first_plane as i32) * self.bits
    }

    /// Fills a row of one digit's prefix sums, which is longer than `values` by twice [`PAD`].
    pub(super) fn accumulate(self, plane: usize, values: &[f64], row: &mut [i32]) {
        // Adding this leaves a small whole number in the low bits.
        const ALIGN: f64 = (3_u64 << 51) as f64;
        // From here up a value has no bit in this digit. Without the limit it could become infinite.
        const BEYOND: f64 = (1_u128 << 90) as f64;
        let (scale, base, per_base) = (power(-self.unit(plane)), power(self.bits), power(-self.bits));
        let (before, sums) = row.split_at_mut(PAD + 1);
        let (sums, after) = sums.split_at_mut(values.len());
        let total = dispatch!(Level::new(), simd => {
            for (digit, value) in sums.iter_mut().zip(values) {
                let scaled = value * scale;
                let whole = if scaled.abs() < BEYOND { scaled.trunc() } else { 0.0 };
                *digit = (whole - (whole * per_base).trunc() * base + ALIGN).to_bits() as i32;
            }
            running_sums(simd, sums)
        });
        before.fill(0);
        after.fill(total);
    }

    /// From the sums of each digit, lowest first, to the sums of the values.
    pub(super) fn join<'a>(self, sums: impl DoubleEndedIterator<Item = &'a [i32]>, out: &mut [f64]) {
        dispatch!(Level::new(), _ => {
            out.fill(0.0);
            for (plane, sums) in self.planes().rev().zip(sums.rev()) {
                let unit = power(self.unit(plane));
                out.iter_mut().zip(sums).for_each(|(out, &sum)| *out += f64::from(sum) * unit);
            }
        });
    }
}

/// In place, and wrapping. Returns the last.
#[inline(always)]
fn running_sums<S: Simd>(simd: S, values: &mut [i32]) -> i32 {
    let ((groups, rest), mut total) = (values.as_chunks_mut(), 0_i32);
    for group in groups {
        let mut sums = i32x16::load_array_ref(simd, group);
        sums += sums.shift_elements_right::<1>(0);
        sums += sums.shift_elements_right::<2>(0);
        sums += sums.shift_elements_right::<4>(0);
        sums += sums.shift_elements_right::<8>(0);
        (sums + total).store_array(group);
        total = total.wrapping_add(sums[15]);
    }
    for value in rest {
        total = total.wrapping_add(*value);
        *value = total;
    }
    total
}

fn power(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}
