//! The reference back end in plain f64, and the tolerances that the other back ends must meet.

mod annuli;
mod draw;
mod fit;
mod sums;

use super::constants::{MODEL_ALPHA_BELOW, NOISE_BELOW};
use super::{Backend, FitTile, Fitted, Kind, MODEL_ALPHA, Pixels, Significances, Tile, UploadedTile};
use crate::Result;
use crate::stats;
use std::collections::HashMap;

/// The f64 back end: some thousand times slower than the others, and right to 1e-9.
#[derive(Default)]
pub struct Reference;

/// One pixel that has data, with noise in its counts set to 0.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Measurement {
    /// Counts in the on region.
    pub n_on: f64,
    /// Counts in the off region.
    pub n_off: f64,
    /// On exposure over off exposure.
    pub alpha: f64,
}

impl Measurement {
    /// `None` if the pixel has no data.
    #[inline]
    pub fn new(n_on: f64, n_off: f64, alpha: f64) -> Option<Self> {
        let denoise = |count: f64| if is_noise(count) { 0.0 } else { count };
        let has_data = n_on.is_finite() & n_off.is_finite() & alpha.is_finite() & (alpha > 0.0);
        has_data.then_some(Self { n_on: denoise(n_on), n_off: denoise(n_off), alpha })
    }

    /// Counts against a background that is known exactly.
    pub fn with_model(n_on: f64, model: f64) -> Self {
        Self { n_on, n_off: model / MODEL_ALPHA, alpha: MODEL_ALPHA }
    }

    /// Whether the background is known exactly.
    pub fn has_model(self) -> bool {
        self.alpha == MODEL_ALPHA
    }

    /// The counts that are expected with no source.
    pub fn background(self) -> f64 {
        self.alpha * self.n_off
    }

    /// For the formulas of [`stats`]: a model gets so many off counts that f64 cannot tell them from infinity.
    pub(crate) fn at_limit(self) -> Self {
        let factor = if self.alpha < MODEL_ALPHA_BELOW.into() { MODEL_ALPHA } else { 1.0 };
        Self { n_off: self.n_off / factor, alpha: self.alpha * factor, ..self }
    }

    /// As users see it: a model has NaN for n_off and alpha.
    pub(crate) fn shown(self) -> Self {
        if self.has_model() { Self { n_off: f64::NAN, alpha: f64::NAN, ..self } } else { self }
    }

    /// The pixel at `index`.
    pub fn at(pixels: Pixels, index: usize) -> Option<Self> {
        Self::new(pixels.n_on.get(index), pixels.n_off.get(index), pixels.alpha.get(index))
    }

    /// [`TOLERANCE`], or ten times that where a count is a fraction below 8.
    pub fn z_bi_tolerance(self) -> f64 {
        let is_small_fraction = |count: f64| count < 8.0 && count.fract() != 0.0;
        if is_small_fraction(self.n_on) || is_small_fraction(self.n_off) {
            10.0 * TOLERANCE
        } else {
            TOLERANCE
        }
    }
}

/// Whether a count is rounding noise. Compared in f32, as in the kernels, so that all agree at the limit.
#[inline(always)]
pub(crate) fn is_noise(count: f64) -> bool {
    (count as f32) < NOISE_BELOW
}

/// Every back end is within this of the exact Z, as measured by [`relative_error`].
pub const TOLERANCE: f64 = 1e-5;

/// `|z - exact| / max(1, |exact|)`. Equal infinities agree, as do two NaNs; any other pair that is
/// not finite is infinitely wrong.
pub fn relative_error(z: f64, exact: f64) -> f64 {
    if z == exact || (z.is_nan() && exact.is_nan()) {
        0.0
    } else if z.is_finite() && exact.is_finite() {
        (z - exact).abs() / exact.abs().max(1.0)
    } else {
        f64::INFINITY
    }
}

impl Reference {
    /// The errors of one pixel's Z_PL and Z_Bi, and whether both are within the promised accuracy.
    pub(crate) fn compare(
        pixels: Pixels,
        index: usize,
        found: [f32; 2],
        exact: [f64; 2],
    ) -> ([f64; 2], bool) {
        let errors = [0, 1].map(|statistic| relative_error(found[statistic].into(), exact[statistic]));
        let z_bi_tolerance = Measurement::at(pixels, index).map_or(TOLERANCE, Measurement::z_bi_tolerance);
        (errors, errors[0] <= TOLERANCE && errors[1] <= z_bi_tolerance)
    }

    /// Z_PL and Z_Bi of each of `len` pixels, before rounding to f32, with alpha known to within a fraction.
    pub fn values(pixels: Pixels, len: usize, systematic: f64) -> impl Iterator<Item = [f64; 2]> {
        // Count maps repeat few pairs of counts many times.
        let mut known = HashMap::new();
        (0..len).map(move |index| match Measurement::at(pixels, index).map(Measurement::at_limit) {
            None => [f64::NAN; 2],
            Some(Measurement { n_on, n_off, alpha }) => {
                *known.entry([n_on, n_off, alpha].map(f64::to_bits)).or_insert_with(|| {
                    let (lowest, highest) = (alpha * (1.0 - systematic), alpha * (1.0 + systematic));
                    let nearest = (n_on / n_off).max(lowest).min(highest);
                    [stats::z_pl(n_on, n_off, nearest), stats::z_bi(n_on, n_off, highest)]
                })
            }
        })
    }
}

impl Backend for Reference {
    fn kind(&self) -> Kind {
        Kind::Reference
    }

    fn device(&self) -> &str {
        "f64"
    }

    fn evaluate(&self, pixels: Pixels, mut out: Significances) -> Result<()> {
        for (index, [z_pl, z_bi]) in Self::values(pixels, out.len(), 0.0).enumerate() {
            out.z_pl[index] = z_pl as f32;
            if let Some(out) = &mut out.z_bi {
                out[index] = z_bi as f32;
            }
        }
        Ok(())
    }

    fn fit(&self, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
        fit::fit(tile, out)
    }

    fn upload<'a>(&'a self, tile: &'a Tile) -> Result<Box<dyn UploadedTile + 'a>> {
        Ok(Box::new(sums::ReferenceTile(tile)))
    }
}

#[cfg(test)]
mod tests {
    use super::relative_error;

    #[test]
    fn comparison_treats_infinities_and_nan_strictly() {
        let values = [f64::NAN, f64::NEG_INFINITY, f64::INFINITY, 1.0];
        for (row, left) in values.into_iter().enumerate() {
            for (column, right) in values.into_iter().enumerate() {
                assert_eq!(relative_error(left, right), if row == column { 0.0 } else { f64::INFINITY });
            }
        }
        assert_eq!([relative_error(0.5, 0.25), relative_error(-9.0, -8.0)], [0.25, 0.125]);
    }
}
