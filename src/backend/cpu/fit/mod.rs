//! PSF fits, with a group's centres in the lanes. shaders/fit.wgsl is the twin of `solve` and `limits`, and
//! shaders/annuli.wgsl and on_off.wgsl of the fit to off pixels.
//!
//! Only pixels with counts enter the iteration, so they are first gathered from a list. The sums that need every
//! pixel are made once for all skies.

mod annuli;
mod convolve;
mod events;
mod limits;
mod on_off;
mod solve;

use crate::Result;
use crate::backend::constants::FIT_GROUP;
use crate::backend::fit::{FitTile, Fitted};
use crate::backend::lanes::Lanes;
use annuli::Annuli;
use convolve::Convolver;
use events::{Events, Gathered, ReversedKernel};
use fearless_simd::{Level, dispatch, prelude::*};
use solve::Problem;

pub(super) fn fit(level: Level, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    if tile.layers.has_off_pixels {
        fit_to_off_pixels(level, tile, out)
    } else if tile.rings.is_empty() {
        fit_with::<false>(level, tile, out)
    } else {
        fit_with::<true>(level, tile, out)
    }
}

fn fit_with<const HAS_RING: bool>(level: Level, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    let (mut convolver, mut runs) = (Convolver::new(tile.layers), vec![]);
    let skies: Vec<_> = (0..tile.sky_count()).map(|sky| Events::new(tile.layers, tile.sky(sky))).collect();
    dispatch!(level, simd => {
        let (mut reversed, mut gathered) = (ReversedKernel::default(), Gathered::new(simd));
        let mut over_guess = Lanes::splat(simd, 1.0);
        for (number, group) in tile.kernels.groups.iter().enumerate() {
            if reversed.load(tile, group.kernel) {
                convolver.load(tile, group.kernel);
            }
            tile.kernels.runs_in_map(tile.layers, group, &mut runs);
            let sparse_counts = convolver.sparse_counts(simd, tile, group, &runs);
            let largest = convolver.largest_weight(simd, tile, group, &runs);
            // With the largest weight at 1, no square can overflow.
            let scale = 1.0 / largest.max(1e-30);
            for (sky, events) in skies.iter().enumerate() {
                let first = sky * tile.slots() + number * FIT_GROUP;
                let mut problem = Problem::<_, HAS_RING>::new(simd, tile, group, first);
                gathered.gather(simd, tile, group, (events, &reversed), scale, problem.shift);
                problem.take(&gathered, sparse_counts * scale);
                let best = problem.solve(&gathered);
                let (zero, mut converged) = (Lanes::splat(simd, 0.0), best.converged);
                let (mut limit, mut limit_rest, mut sensitivity) = (zero, zero, zero);
                if sky == 0 && tile.limit_rise > 0.0 {
                    (limit, limit_rest) = problem.limit(&gathered, &best, tile.limit_rise, &mut converged);
                }
                if sky == 0 && tile.sensitivity_rise > 0.0 {
                    sensitivity = problem.sensitivity(tile, (group, &runs), scale, &mut over_guess, &mut converged);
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
                store(fields, &mut out[first..first + group.len as usize]);
            }
            tile.control.proceed()?;
        }
        Ok(())
    })
}

fn fit_to_off_pixels(level: Level, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    dispatch!(level, simd => {
        let mut annuli = Annuli::new(tile);
        for (number, group) in tile.kernels.groups.iter().enumerate() {
            annuli.load(group);
            for sky in 0..tile.sky_count() {
                let fields = on_off::fit(annuli.sum(simd, sky), tile.rises(sky));
                store(fields, &mut out[sky * tile.slots() + number * FIT_GROUP..][..group.len as usize]);
            }
            tile.control.proceed()?;
        }
        Ok(())
    })
}

/// The fields are those of [`Fitted`], in order.
#[inline(always)]
fn store<S: Simd>(fields: [Lanes<S>; 8], out: &mut [Fitted]) {
    for (lane, out) in out.iter_mut().enumerate() {
        let values: &mut [f32; 8] = bytemuck::cast_mut(out);
        for field in 0..8 {
            values[field] = fields[field][lane];
        }
    }
}
