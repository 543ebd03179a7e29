//! PSF fits, with a group's centres in the lanes. shaders/fit.wgsl is the twin of `solve` and `limits`.
//!
//! Only pixels with counts enter the iteration, so they are first gathered from a list. The sums that need every
//! pixel are made once for all skies.

mod events;
mod limits;
mod solve;

use crate::Result;
use crate::backend::constants::FIT_GROUP;
use crate::backend::fit::{FitTile, Fitted, Group};
use crate::backend::lanes::Lanes;
use events::{Events, Gathered, ReversedKernel, sparse_source_counts};
use fearless_simd::{Level, Simd, dispatch, prelude::*};
use solve::Problem;

pub(super) fn fit(level: Level, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    let sparse = sparse_source_counts(tile.layers);
    let skies: Vec<_> = (0..tile.sky_count()).map(|sky| Events::new(tile.layers, tile.sky(sky))).collect();
    dispatch!(level, simd => {
        let (mut reversed, mut gathered) = (ReversedKernel::default(), Gathered::new(simd));
        for (number, group) in tile.kernels.groups.iter().enumerate() {
            reversed.load(tile, group.kernel);
            let (sparse_counts, largest) = convolve(simd, tile, group, &sparse);
            // With the largest weight at 1, no square can overflow.
            let scale = 1.0 / largest.max(1e-30);
            for (sky, events) in skies.iter().enumerate() {
                let first = sky * tile.slots() + number * FIT_GROUP;
                let mut problem = Problem::new(simd, tile, first);
                gathered.gather(simd, tile, group, (events, &reversed), scale, &problem);
                problem.take(&mut gathered, sparse_counts * scale);
                let best = problem.solve(&gathered.events);
                let (zero, mut converged) = (Lanes::splat(simd, 0.0), best.converged);
                let (mut limit, mut limit_rest, mut sensitivity) = (zero, zero, zero);
                if sky == 0 && tile.limit_rise > 0.0 {
                    (limit, limit_rest) = problem.limit(&gathered.events, &best, tile.limit_rise, &mut converged);
                }
                if sky == 0 && tile.sensitivity_rise > 0.0 {
                    sensitivity = problem.sensitivity(tile, group, scale, &mut converged);
                }
                let fields = [
                    best.z,
                    best.amplitude * scale,
                    best.error * scale,
                    limit * scale,
                    limit_rest,
                    sensitivity * scale,
                    problem.source_counts * largest,
                    converged.select(zero + 1.0, zero),
                ];
                for (lane, out) in out[first..first + group.len as usize].iter_mut().enumerate() {
                    let values: &mut [f32; 8] = bytemuck::cast_mut(out);
                    for field in 0..8 {
                        values[field] = fields[field][lane];
                    }
                }
            }
            tile.control.proceed()?;
        }
        Ok(())
    })
}

/// The source's counts in the pixels of low background, and the largest weight of any pixel.
#[inline(always)]
fn convolve<S: Simd>(simd: S, tile: &FitTile, group: &Group, sparse: &[f32]) -> (Lanes<S>, Lanes<S>) {
    let (zero, weights) = (Lanes::splat(simd, 0.0), tile.layers.planes().0);
    let (mut total, mut largest) = (zero, zero);
    for (shares, place) in tile.runs_in_map(group) {
        // Each run has a sum of its own, which keeps the rounding small and lets the processor overlap runs.
        let (mut in_run, mut largest_in_run) = (zero, zero);
        let pixels = sparse[place..].array_windows().zip(weights[place..].array_windows());
        for (&share, (counts, weights)) in shares.iter().zip(pixels) {
            in_run = Lanes::load_array_ref(simd, counts).mul_add(share, in_run);
            largest_in_run = largest_in_run.max(Lanes::load_array_ref(simd, weights) * share);
        }
        (total, largest) = (total + in_run, largest.max(largest_in_run));
    }
    (total, largest)
}
