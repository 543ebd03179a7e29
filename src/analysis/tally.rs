//! Gathering the summary's figures as the blocks go by.

use super::outlet::Evaluated;
use super::summary::{AtRadius, Null, Peak};
use crate::backend::Measurement;
use crate::maps::{Block, Geometry};
use crate::sky::Radius;
use crate::stats;
use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, prelude::*};

/// At one radius.
#[derive(Default)]
pub(super) struct Tally {
    pub valid: usize,
    moments: Moments,
    highest: Option<Highest>,
}

/// Of Z_PL, over pixels with counts.
#[derive(Clone, Copy, Default)]
struct Moments {
    pixels: usize,
    sum: f64,
    sum_of_squares: f64,
}

#[derive(Clone, Copy)]
struct Highest {
    /// The plane and the pixel: among equals the first wins, whichever thread finds it.
    place: (usize, usize),
    measurement: Measurement,
    z_pl: f32,
    z_bi: f32,
}

impl Tally {
    /// `usable` is empty if nothing is excluded.
    pub fn watch(&mut self, block: &Block, Evaluated { pixels, z_pl, z_bi }: Evaluated, usable: &[bool]) {
        let (valid, mut moments, highest) = scan(z_pl, z_bi);
        if usable.contains(&false) {
            let kept = z_pl.iter().zip(usable).map(|(&z, &usable)| if usable { z } else { f32::NAN });
            moments = scan(&kept.collect::<Vec<_>>(), z_bi).1;
        }
        self.valid += valid;
        self.moments.add(moments);
        if highest > f32::NEG_INFINITY
            && self.highest.is_none_or(|best| highest >= best.z_bi)
            && let Some(index) = z_bi.iter().position(|&z| z == highest)
            && let Some(measurement) = Measurement::at(pixels, index)
        {
            self.offer(Highest {
                place: block.position(index),
                measurement,
                z_pl: z_pl[index],
                z_bi: highest,
            });
        }
    }

    fn offer(&mut self, other: Highest) {
        let beats =
            |best: Highest| other.z_bi > best.z_bi || (other.z_bi == best.z_bi && other.place < best.place);
        if self.highest.is_none_or(beats) {
            self.highest = Some(other);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.valid += other.valid;
        self.moments.add(other.moments);
        other.highest.into_iter().for_each(|highest| self.offer(highest));
    }

    pub fn at(&self, radius: Option<Radius>, geometry: &Geometry) -> AtRadius {
        let radius = radius.unwrap_or(Radius::Degrees(0.0));
        let peak = self.highest.map(|Highest { place, measurement, z_pl, z_bi }| Peak {
            location: geometry.locate(place),
            position: geometry.position(place.1),
            radius,
            measurement,
            excess: stats::excess(measurement.n_on, measurement.n_off, measurement.alpha),
            z_pl,
            z_bi,
        });
        let Moments { pixels, sum, sum_of_squares } = self.moments;
        let mean = sum / pixels as f64;
        let variance = sum_of_squares / pixels as f64 - mean * mean;
        AtRadius { radius, peak, null: Null { pixels, mean: mean as f32, std: variance.abs().sqrt() as f32 } }
    }
}

impl Moments {
    fn add(&mut self, other: Self) {
        self.pixels += other.pixels;
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
    }
}

/// The pixels with data, the moments, and the highest Z_Bi.
fn scan(z_pl: &[f32], z_bi: &[f32]) -> (usize, Moments, f32) {
    let ((z_pl, pl_rest), (z_bi, bi_rest)) = (z_pl.as_chunks(), z_bi.as_chunks());
    let padded = |rest: &[f32]| [std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(f32::NAN))];
    dispatch!(Level::new(), simd => {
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
        let pixels = (valid - empty).reduce_sum() as usize;
        let moments = Moments { pixels, sum: sum.reduce_sum(), sum_of_squares: squares.reduce_sum() };
        (valid.reduce_sum() as usize, moments, highest.reduce_max())
    })
}
