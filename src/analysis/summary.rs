//! What a job found, gathered as the blocks go by.

use super::{Quantity, Verification};
use crate::backend::{Kind, Measurement, Pixels};
use crate::maps::{Block, Geometry, Location};
use crate::stats;
use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, prelude::*};
use serde::Serialize;

/// The outcome of a job. Serialised, it is the command's JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The back end that made the output.
    pub backend: Kind,
    /// Its adapter or instruction set.
    pub device: String,
    /// The output's shape, in words.
    pub shape: String,
    /// In all planes together.
    pub pixels: usize,
    /// Those with data in every input.
    pub valid_pixels: usize,
    /// The highest Z_Bi; `None` if no pixel has an on count.
    pub peak: Option<Peak>,
    /// How Z_PL is spread.
    pub null: Null,
    /// If it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// The file written; `None` if verification failed.
    pub output: Option<String>,
    /// Its maps.
    pub maps: Vec<Quantity>,
    /// From start to finish.
    pub seconds: f64,
}

/// One pixel. Its significances are local: they do not allow for the number of places searched.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Peak {
    /// Where it is.
    #[serde(flatten)]
    pub location: Location,
    /// Its counts and alpha.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// n_on - alpha n_off.
    pub excess: f64,
    /// Li & Ma's significance.
    pub z_pl: f32,
    /// The binomial significance.
    pub z_bi: f32,
}

/// Z_PL over the pixels that hold any count, sources included. NaN if there are none.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Null {
    /// How many there are.
    pub pixels: usize,
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub std: f32,
}

#[derive(Default)]
pub(super) struct Tally {
    pub valid: usize,
    with_counts: usize,
    sum: f64,
    sum_of_squares: f64,
    /// With its plane and pixel: among equals the first wins, whichever thread finds it.
    peak: Option<((usize, usize), Peak)>,
}

impl Tally {
    pub fn watch(&mut self, geometry: &Geometry, block: &Block, pixels: Pixels, z_pl: &[f32], z_bi: &[f32]) {
        let highest = dispatch!(Level::new(), simd => self.accumulate(simd, z_pl, z_bi));
        if highest > f32::NEG_INFINITY
            && self.peak.is_none_or(|(_, peak)| highest >= peak.z_bi)
            && let Some(index) = z_bi.iter().position(|&z| z == highest)
            && let Some(measurement) = Measurement::at(pixels, index)
        {
            let position = block.position(index);
            let excess = stats::excess(measurement.n_on, measurement.n_off, measurement.alpha);
            self.offer(
                position,
                Peak {
                    location: geometry.locate(position),
                    measurement,
                    excess,
                    z_pl: z_pl[index],
                    z_bi: highest,
                },
            );
        }
    }

    /// Returns the highest Z_Bi.
    #[inline(always)]
    fn accumulate<S: Simd>(&mut self, simd: S, z_pl: &[f32], z_bi: &[f32]) -> f32 {
        let ((z_pl, pl_rest), (z_bi, bi_rest)) = (z_pl.as_chunks(), z_bi.as_chunks());
        let padded = |rest: &[f32]| [std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN))];
        let mut highest = f32x16::splat(simd, f32::NEG_INFINITY);
        let [mut valid, mut empty] = [i32x16::splat(simd, 0); 2];
        let [mut sum, mut squares] = [f64x8::splat(simd, 0.0); 2];
        for (z_pl, z_bi) in [(z_pl, z_bi), (&padded(pl_rest), &padded(bi_rest))] {
            for (z_pl, z_bi) in z_pl.iter().zip(z_bi) {
                let (z_pl, z_bi) = (f32x16::load_array_ref(simd, z_pl), f32x16::load_array_ref(simd, z_bi));
                let has_data = z_pl.simd_eq(z_pl);
                // A true lane is -1. Only a pixel with no counts at all has this pair of values.
                valid -= has_data.to_vector();
                empty -= (z_pl.simd_eq(0.0) & z_bi.simd_eq(f32::NEG_INFINITY)).to_vector();
                highest = z_bi.simd_gt(highest).select(z_bi, highest);
                let (low, high) = has_data.select(z_pl, f32x16::splat(simd, 0.0)).widen();
                sum += low + high;
                squares += low.mul_add(low, high * high);
            }
        }
        self.valid += valid.reduce_sum() as usize;
        self.with_counts += (valid - empty).reduce_sum() as usize;
        self.sum += sum.reduce_sum();
        self.sum_of_squares += squares.reduce_sum();
        highest.reduce_max()
    }

    fn offer(&mut self, position: (usize, usize), peak: Peak) {
        if self
            .peak
            .is_none_or(|(first, best)| peak.z_bi > best.z_bi || (peak.z_bi == best.z_bi && position < first))
        {
            self.peak = Some((position, peak));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.valid += other.valid;
        self.with_counts += other.with_counts;
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
        if let Some((position, peak)) = other.peak {
            self.offer(position, peak);
        }
    }

    pub fn peak(&self) -> Option<Peak> {
        self.peak.map(|(_, peak)| peak)
    }

    pub fn null(&self) -> Null {
        let mean = self.sum / self.with_counts as f64;
        let variance = self.sum_of_squares / self.with_counts as f64 - mean * mean;
        Null { pixels: self.with_counts, mean: mean as f32, std: variance.abs().sqrt() as f32 }
    }
}
