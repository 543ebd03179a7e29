//! The small whole counts whose results are worth tabulating when all pixels share one alpha.

use super::pixels::{MODEL_ALPHA, Pixels, Values};

const INDEX_BITS: u32 = 16;
pub(crate) const GRID_PIXELS: usize = 1 << INDEX_BITS;

/// All pairs of whole counts below two limits. A pair's index is `n_on * n_off_limit + n_off`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    pub alpha: f64,
    pub n_on_limit: u32,
    pub n_off_limit: u32,
}

impl Grid {
    /// Shaped like the background, where n_on is near alpha n_off. A model has no off counts to tabulate.
    pub fn new(alpha: f64) -> Self {
        if alpha == MODEL_ALPHA {
            return Self { alpha, n_on_limit: 1 << INDEX_BITS, n_off_limit: 1 };
        }
        let n_on_bits = ((f64::from(INDEX_BITS) + alpha.log2()) / 2.0).round() as u32;
        let n_on_bits = n_on_bits.clamp(5, INDEX_BITS - 5);
        Self { alpha, n_on_limit: 1 << n_on_bits, n_off_limit: 1 << (INDEX_BITS - n_on_bits) }
    }

    #[inline(always)]
    pub fn index(self, n_on: f64, n_off: f64) -> Option<usize> {
        let is_in = |count: f64, limit: u32| (count < f64::from(limit)) & (count == count.floor());
        // Adding this leaves a small whole number in the low bits, and unlike a cast it vectorises.
        let index = (n_on * f64::from(self.n_off_limit) + n_off + (1_u64 << 52) as f64).to_bits() as usize
            % GRID_PIXELS;
        (is_in(n_on, self.n_on_limit) & is_in(n_off, self.n_off_limit)).then_some(index)
    }

    /// Calls `evaluate` with every pair, in order of index.
    pub fn with_pixels<T>(self, evaluate: impl FnOnce(Pixels) -> T) -> T {
        let pairs = (0..self.n_on_limit)
            .flat_map(|n_on| (0..self.n_off_limit).map(move |n_off| (n_on as f32, n_off as f32)));
        let (n_on, n_off): (Vec<f32>, Vec<f32>) = pairs.unzip();
        evaluate(Pixels {
            n_on: Values::F32(&n_on),
            n_off: Values::F32(&n_off),
            alpha: Values::Scalar(self.alpha),
        })
    }
}
