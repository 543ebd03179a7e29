//! The moments of Z_PL over discs that hold counts and no excluded pixel. The sums are kept by cells of
//! consecutive pixels, so that hot spots can be left out once they are known.

use crate::backend::Measurement;
use crate::backend::sums::Evaluated;
use crate::fit::NullMoments;
use crate::maps::Geometry;
use crate::products::{Strip, holds_counts};
use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, prelude::*};
use std::hash::BuildHasher;

const MAX_CELLS: usize = 1 << 17;
const SAMPLES: usize = 1 << 12;
/// A cube gets more samples, up to this limit, so that each plane can be checked alone.
const MAX_SAMPLES: usize = 1 << 15;
const SAMPLES_IN_PLANE: usize = 512;
/// The most groups that a cube's planes are checked in. With more, each would have too few samples.
const MAX_PARTS: usize = 512;

/// The sums of Z_PL, and a sample of the pixels, under one hypothesis.
#[derive(Default)]
pub struct Moments {
    /// One list for each strip, so that merging copies no cells.
    pub cells: Vec<Vec<Cell>>,
    /// Sampled pixels, each with the number of its cell.
    pub samples: Vec<(u32, Measurement)>,
    /// For a fit, whose expected moments do not follow from the samples.
    pub simulated: NullMoments,
}

/// The sums of Z_PL over a cell, or over the part of it that is in one strip.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub number: u32,
    pub pixels: u32,
    pub sum: f64,
    pub sum_of_squares: f64,
}

/// The base 2 logarithm of a cell's size: 1 pixel on a small map, else at least 128 so that SIMD pays.
pub fn cell_bits(pixels: usize) -> u32 {
    if pixels <= MAX_CELLS { 0 } else { pixels.div_ceil(MAX_CELLS).next_power_of_two().ilog2().max(7) }
}

pub fn planes_in_part(geometry: &Geometry) -> usize {
    geometry.planes().div_ceil(MAX_PARTS)
}

impl Moments {
    pub(super) fn add(&mut self, strip: &Strip, hypothesis: usize, geometry: &Geometry) {
        let pixels = geometry.whole().len();
        let (evaluated, first, end) =
            (&strip.by_hypothesis[hypothesis], strip.first, strip.first + strip.len());
        let bits = cell_bits(pixels);
        let mut cells = Vec::with_capacity((strip.len() >> bits) + 2);
        dispatch!(Level::new(), simd => for number in first >> bits..end.div_ceil(1 << bits) {
            let part = (number << bits).max(first) - first..((number + 1) << bits).min(end) - first;
            let cell = Cell { number: number as u32, ..moments(simd, evaluated, part) };
            cells.extend((cell.pixels > 0).then_some(cell));
        });
        self.cells.push(cells);

        // Sample one pixel from each stretch, chosen by a hash so as not to follow any pattern in the map.
        let stretch = pixels.div_ceil((SAMPLES_IN_PLANE * geometry.planes()).clamp(SAMPLES, MAX_SAMPLES));
        for number in first / stretch..end.div_ceil(stretch) {
            let chosen = number * stretch + rustc_hash::FxBuildHasher.hash_one(number) as usize % stretch;
            if (first..end).contains(&chosen) && is_checked(evaluated, chosen - first) {
                self.samples
                    .extend(evaluated.sums.at(chosen - first).map(|pixel| ((chosen >> bits) as u32, pixel)));
            }
        }
    }

    pub fn on_counts(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|(_, pixel)| pixel.n_on)
    }

    pub fn merge(&mut self, other: Self) {
        self.cells.extend(other.cells);
        self.samples.extend(other.samples);
    }

    /// Splits the cells into `parts`. `part_of` maps a cell's number to its part, or to `None` to drop it.
    pub fn split(&self, parts: usize, part_of: impl Fn(u32) -> Option<usize>) -> Vec<Self> {
        let mut all: Vec<_> = (0..parts).map(|_| Self { cells: vec![vec![]], ..Self::default() }).collect();
        for &cell in self.cells.iter().flatten() {
            part_of(cell.number).inspect(|&part| all[part].cells[0].push(cell));
        }
        for &sample in &self.samples {
            part_of(sample.0).inspect(|&part| all[part].samples.push(sample));
        }
        all
    }
}

#[inline(always)]
fn is_checked(evaluated: &Evaluated, index: usize) -> bool {
    holds_counts(evaluated.z_pl[index], evaluated.z_bi[index])
        && evaluated.is_clear.get(index) != Some(&false)
}

#[inline(always)]
fn moments<S: Simd>(simd: S, evaluated: &Evaluated, mut part: std::ops::Range<usize>) -> Cell {
    let mut cell = Cell::default();
    if part.len() >= 16 && !evaluated.is_clear.get(part.clone()).is_some_and(has_false) {
        let (z_pl, z_bi) =
            (evaluated.z_pl[part.clone()].as_chunks().0, evaluated.z_bi[part.clone()].as_chunks().0);
        let (mut pixels, [mut sum, mut squares]) = (i32x16::splat(simd, 0), [f64x8::splat(simd, 0.0); 2]);
        for (z_pl, z_bi) in z_pl.iter().zip(z_bi) {
            let (z_pl, z_bi) = (f32x16::load_array_ref(simd, z_pl), f32x16::load_array_ref(simd, z_bi));
            let holds_counts = z_pl.abs().simd_gt(0.0) | z_bi.simd_gt(f32::NEG_INFINITY);
            // A true lane is -1.
            pixels -= holds_counts.to_vector();
            let (low, high) = holds_counts.select(z_pl, f32x16::splat(simd, 0.0)).widen();
            sum += low + high;
            squares += low.mul_add(low, high * high);
        }
        cell = Cell {
            pixels: pixels.reduce_sum() as u32,
            sum: sum.reduce_sum(),
            sum_of_squares: squares.reduce_sum(),
            ..cell
        };
        part.start += 16 * z_pl.len();
    }
    for z in part.filter(|&index| is_checked(evaluated, index)).map(|index| f64::from(evaluated.z_pl[index]))
    {
        cell = Cell {
            pixels: cell.pixels + 1,
            sum: cell.sum + z,
            sum_of_squares: cell.sum_of_squares + z * z,
            ..cell
        };
    }
    cell
}

/// With no early exit, so that it vectorises.
#[inline(always)]
fn has_false(flags: &[bool]) -> bool {
    !flags.iter().fold(true, |all, &flag| all & flag)
}
