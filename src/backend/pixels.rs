//! What goes into a back end and what comes out.

use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// The largest count that the back ends take. f64 holds whole numbers exactly to nine times this.
pub const MAX_COUNT: f64 = 1e15;
/// The smallest alpha that the back ends take, other than 0 for no data.
pub const MIN_ALPHA: f64 = 1e-20;
/// The largest alpha that the back ends take.
pub const MAX_ALPHA: f64 = 1e20;

/// The alpha that marks a background model, whose n_off is the model over this. Back ends then give the limits of
/// Z_PL and Z_Bi as alpha goes to 0: the Cash and the exact Poisson significance. It is 2^-68, so it rounds nothing.
pub const MODEL_ALPHA: f64 = 1.0 / (1_u128 << 68) as f64;
/// The smallest model that is no noise from an FFT. One count on such noise would be 7 sigma.
pub const MIN_MODEL: f64 = 1e-12;

/// One quantity over a run of pixels, in the precision that it came in.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// The same value in every pixel.
    Scalar(f64),
    /// One value for each pixel.
    F32(&'a [f32]),
    /// One value for each pixel.
    F64(&'a [f64]),
}

impl Values<'_> {
    /// The value in one pixel.
    #[inline]
    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::Scalar(value) => value,
            Self::F32(values) => f64::from(values[index]),
            Self::F64(values) => values[index],
        }
    }

    /// Fills `out` with the values of as many pixels.
    pub(crate) fn copy_to(self, out: &mut [f64]) {
        dispatch!(Level::new(), _ => match self {
            Self::Scalar(value) => out.fill(value),
            Self::F32(values) => out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into()),
            Self::F64(values) => out.copy_from_slice(&values[..out.len()]),
        });
    }

    /// The values in part of the run.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Scalar(_) => self,
            Self::F32(values) => Self::F32(&values[range]),
            Self::F64(values) => Self::F64(&values[range]),
        }
    }
}

/// A run of pixels.
///
/// NaN or infinity anywhere, or an alpha of 0, is no data. Otherwise counts lie above -0.5 and at
/// most at [`MAX_COUNT`], and alpha lies from [`MIN_ALPHA`] to [`MAX_ALPHA`]. Back ends do not check
/// that; [`crate::analysis`] does. For a background model, see [`MODEL_ALPHA`].
#[derive(Clone, Copy, Debug)]
pub struct Pixels<'a> {
    /// Counts in the on region.
    pub n_on: Values<'a>,
    /// Counts in the off region.
    pub n_off: Values<'a>,
    /// On exposure over off exposure.
    pub alpha: Values<'a>,
}

impl Pixels<'_> {
    /// alpha, if a table of small whole counts could serve. A model is no count.
    pub(crate) fn table_alpha(self) -> Option<f64> {
        self.scalar_alpha().filter(|_| !self.has_model())
    }

    pub(crate) fn has_model(self) -> bool {
        self.scalar_alpha() == Some(MODEL_ALPHA)
    }

    /// Part of the run.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self {
            n_on: self.n_on.slice(range.clone()),
            n_off: self.n_off.slice(range.clone()),
            alpha: self.alpha.slice(range),
        }
    }

    /// alpha, if all pixels share it.
    pub(crate) fn scalar_alpha(self) -> Option<f64> {
        match self.alpha {
            Values::Scalar(alpha) => Some(alpha),
            _ => None,
        }
    }
}

/// Room for the results of a run of pixels. Its length is the length of the run.
#[derive(Debug)]
pub struct Significances<'a> {
    /// Li & Ma's significance.
    pub z_pl: &'a mut [f32],
    /// The binomial significance. `None` saves its cost on the CPU.
    pub z_bi: Option<&'a mut [f32]>,
}

impl Significances<'_> {
    pub(crate) fn len(&self) -> usize {
        self.z_pl.len()
    }

    #[inline]
    pub(crate) fn slice(&mut self, range: Range<usize>) -> Significances<'_> {
        Significances {
            z_pl: &mut self.z_pl[range.clone()],
            z_bi: self.z_bi.as_deref_mut().map(|z_bi| &mut z_bi[range]),
        }
    }
}
