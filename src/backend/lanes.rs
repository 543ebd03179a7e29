//! Turns pixels into the f32 inputs of the kernels, sixteen at a time, for the CPU and the GPU alike.

use super::constants::NOISE_BELOW;
use super::pixels::{Pixels, Values};
use fearless_simd::{f32x16, f64x8, mask32x16, prelude::*};

/// One width for all instruction sets. On narrower ones it gives the processor independent chains.
pub(crate) const LANES: usize = 16;
pub(crate) type Lanes<S> = f32x16<S>;
pub(crate) type Mask<S> = mask32x16<S>;

/// The kernels' inputs. Where `valid` is false the rest is arbitrary.
#[derive(Clone, Copy)]
pub(crate) struct Prepared<S: Simd> {
    pub n_on: Lanes<S>,
    pub n_off: Lanes<S>,
    pub alpha: Lanes<S>,
    /// Formed in f64: in f32 its rounding would cost 4e-5 in Z at 1e7 counts.
    pub excess: Lanes<S>,
    pub valid: Mask<S>,
}

/// Prepares the pixels from `start` on.
#[inline(always)]
pub(crate) fn prepare<S: Simd>(simd: S, pixels: &Pixels, start: usize) -> Prepared<S> {
    let (n_on, wide_on) = load(simd, pixels.n_on, start);
    let (n_off, wide_off) = load(simd, pixels.n_off, start);
    let (alpha, wide_alpha) = load(simd, pixels.alpha, start);
    let low = wide_alpha.0.mul_add(-wide_off.0, wide_on.0);
    let high = wide_alpha.1.mul_add(-wide_off.1, wide_on.1);
    let mut excess = low.narrow(high);
    let valid = excess.is_finite() & alpha.simd_gt(0.0);

    let zero = Lanes::splat(simd, 0.0);
    let (no_on, no_off) = (n_on.simd_lt(NOISE_BELOW), n_off.simd_lt(NOISE_BELOW));
    let (n_on, n_off) = (no_on.select(zero, n_on), no_off.select(zero, n_off));
    // With one count gone nothing cancels, and the noise must not stay in the excess.
    excess = (no_on | no_off).select(n_on - alpha * n_off, excess);
    Prepared { n_on, n_off, alpha, excess, valid }
}

/// Sixteen values, rounded to f32 and in full.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: Values, start: usize) -> (Lanes<S>, (f64x8<S>, f64x8<S>)) {
    match values {
        Values::Scalar(value) => {
            let wide = f64x8::splat(simd, value);
            (Lanes::splat(simd, value as f32), (wide, wide))
        }
        Values::F32(values) => {
            let narrow = Lanes::from_slice(simd, &values[start..start + LANES]);
            (narrow, narrow.widen())
        }
        Values::F64(values) => {
            let (low, high) = values[start..start + LANES].split_at(LANES / 2);
            let wide = (f64x8::from_slice(simd, low), f64x8::from_slice(simd, high));
            (wide.0.narrow(wide.1), wide)
        }
    }
}

/// The pixels after a run's last whole group of lanes, filled up with no data.
pub(crate) struct Remainder {
    values: [[f64; LANES]; 3],
    /// It stays a scalar, so that these pixels take the same path as the others.
    scalar_alpha: Option<f64>,
}

impl Remainder {
    pub fn new(pixels: Pixels, len: usize) -> Self {
        let start = len - len % LANES;
        let values = [pixels.n_on, pixels.n_off, pixels.alpha].map(|values| {
            std::array::from_fn(|lane| if start + lane < len { values.get(start + lane) } else { f64::NAN })
        });
        Self { values, scalar_alpha: pixels.scalar_alpha() }
    }

    pub fn pixels(&self) -> Pixels<'_> {
        let [n_on, n_off, alpha] = self.values.each_ref().map(|values| Values::F64(values));
        Pixels { n_on, n_off, alpha: self.scalar_alpha.map_or(alpha, Values::Scalar) }
    }
}
