//! The maps that can be written.

use crate::backend::{Measurement, Pixels};
use crate::fits::Sample;
use crate::parallel::chunks;
use crate::stats::{self, TILE};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// A map of the output. It is displayed as its HDU's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "snake_case")]
pub enum Quantity {
    /// Li & Ma's significance
    ZPl,
    /// The exact binomial significance
    ZBi,
    /// n_on - alpha n_off
    Excess,
    /// alpha n_off
    Background,
    /// Counts in the on region
    NOn,
    /// Counts in the off region
    NOff,
    /// On exposure over off exposure
    Alpha,
    /// The excess's error downwards, by profile likelihood
    ErrLo,
    /// Its error upwards
    ErrHi,
    /// The upper limit on the signal
    UpperLimit,
}

impl Quantity {
    /// Whether it is written as float64 where float32 would round it.
    pub(super) fn is_count(self) -> bool {
        matches!(self, Self::NOn | Self::NOff)
    }

    /// Whether it is an error or a limit.
    pub fn is_interval(self) -> bool {
        matches!(self, Self::ErrLo | Self::ErrHi | Self::UpperLimit)
    }

    /// Whether it comes from the back end, and not straight from the pixel's inputs.
    pub(super) fn is_significance(self) -> bool {
        matches!(self, Self::ZPl | Self::ZBi)
    }
}

/// Pixels as plain f64 arrays, over which simple loops vectorise.
#[derive(Default)]
pub(super) struct Widened([Vec<f64>; 3]);

impl Widened {
    pub fn fill(&mut self, pixels: Pixels, len: usize) {
        for (wide, values) in self.0.iter_mut().zip([pixels.n_on, pixels.n_off, pixels.alpha]) {
            wide.resize(len, 0.0);
            values.copy_to(wide);
        }
    }

    /// n_on, n_off and alpha as read.
    #[inline(always)]
    pub fn iter(&self, range: Range<usize>) -> impl Iterator<Item = [f64; 3]> {
        let [n_on, n_off, alpha] = &self.0;
        let counts = n_on[range.clone()].iter().zip(&n_off[range.clone()]);
        counts.zip(&alpha[range]).map(|((&n_on, &n_off), &alpha)| [n_on, n_off, alpha])
    }

    /// Fills `out` with a quantity that is no significance, and says whether `T` held it exactly.
    pub fn derive<T: Sample>(&self, quantity: Quantity, limit_sigma: f64, out: &mut [T]) -> bool {
        dispatch!(Level::new(), _ => match quantity {
            Quantity::Excess => self.each(out, |pixel| stats::excess(pixel.n_on, pixel.n_off, pixel.alpha)),
            Quantity::Background => self.each(out, |pixel| pixel.alpha * pixel.n_off),
            Quantity::NOn => self.each(out, |pixel| pixel.n_on),
            Quantity::NOff => self.each(out, |pixel| pixel.n_off),
            Quantity::Alpha => self.each(out, |pixel| pixel.alpha),
            Quantity::ErrLo => self.profile(out, -1.0, false),
            Quantity::ErrHi => self.profile(out, 1.0, false),
            Quantity::UpperLimit => self.profile(out, limit_sigma, true),
            Quantity::ZPl | Quantity::ZBi => self.each(out, |_| f64::NAN),
        })
    }

    #[inline(always)]
    fn profile<T: Sample>(&self, out: &mut [T], sigmas: f64, adds_excess: bool) -> bool {
        for (part, out) in chunks(0..out.len(), TILE).zip(out.chunks_mut(TILE)) {
            let mut tile = [[f64::NAN; TILE]; 3];
            for (index, [n_on, n_off, alpha]) in self.iter(part).enumerate() {
                if let Some(pixel) = Measurement::new(n_on, n_off, alpha) {
                    [tile[0][index], tile[1][index], tile[2][index]] = [pixel.n_on, pixel.n_off, pixel.alpha];
                }
            }
            for (index, (out, distance)) in
                out.iter_mut().zip(stats::profile_distances(tile, sigmas)).enumerate()
            {
                let excess = if adds_excess {
                    stats::excess(tile[0][index], tile[1][index], tile[2][index])
                } else {
                    0.0
                };
                *out = T::from_f64(excess + distance);
            }
        }
        false
    }

    #[inline(always)]
    fn each<T: Sample>(&self, out: &mut [T], value: impl Fn(Measurement) -> f64) -> bool {
        let mut exact = true;
        for ([n_on, n_off, alpha], out) in self.iter(0..out.len()).zip(out) {
            let value = Measurement::new(n_on, n_off, alpha).map_or(f64::NAN, &value);
            *out = T::from_f64(value);
            exact &= value.is_nan() | (out.to_f64() == Some(value));
        }
        exact
    }
}
