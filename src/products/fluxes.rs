//! The fluxes of single pixels, for the tables.

use super::derived::Derived;
use super::peaks::PeakPixel;
use crate::Result;
use crate::backend::{Pixels, Values};
use crate::estimator::Estimation;
use crate::fit::Extras;
use crate::flux::EffectiveExposure;
use crate::job::Quantity;
use crate::maps::Block;
use crate::parallel::{Pool, try_map};
use rustc_hash::FxHashMap;

/// A point source's flux over the analysed energies, in cm-2 s-1.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Flux {
    /// The excess as a flux.
    pub flux: f32,
    /// Its error.
    pub flux_err: f32,
    /// Its upper limit.
    pub flux_ul: f32,
    /// The flux whose expected counts give a Z_PL of 5.
    pub sensitivity: f32,
}

/// The values that the maps have, keyed by pixel and hypothesis. Empty if no exposure is known.
pub(super) fn fluxes(estimation: &Estimation, spots: &[PeakPixel]) -> Result<FxHashMap<(usize, u32), Flux>> {
    let Some(response) = estimation.response else { return Ok(FxHashMap::default()) };
    let (pixels, buffers) =
        (estimation.dataset.geometry.plane_pixels(), Pool::<(EffectiveExposure, Derived)>::default());
    let window_of =
        |pixel| estimation.fitter.map_or_else(|| response.window_of(pixel), |fitter| fitter.window_of(pixel));
    let block_of = |spot: &PeakPixel| (spot.index / pixels, window_of(spot.index % pixels));
    let mut spots = spots.to_vec();
    spots.sort_unstable_by_key(|spot| spot.index);

    let measure = |spots: &[PeakPixel]| {
        buffers.with(|(exposure, derived)| -> Result<Vec<_>> {
            let (plane, window) = block_of(&spots[0]);
            let only: Vec<_> = spots.iter().map(|spot| spot.index % pixels).collect();
            if let Some(fitter) = estimation.fitter {
                let extras =
                    Extras { limit_sigma: Some(estimation.estimator.limit_sigma), sensitivity: true };
                let fits = fitter.evaluate(
                    estimation.backend,
                    window.clone(),
                    Some(&only),
                    extras,
                    estimation.ring_area(),
                )?;
                let values = |spot: &PeakPixel| {
                    fits[spot.hypothesis as usize]
                        .fluxes
                        .each_ref()
                        .map(|values| values[spot.index - window.start])
                };
                return Ok(spots.iter().map(|spot| keyed(spot, values(spot))).collect());
            }
            exposure.fill(
                response,
                &Block { planes: plane..plane + 1, pixels: window.clone() },
                Some(&only),
            )?;
            let columns = [0, 1, 2]
                .map(|column| spots.iter().map(|spot| { spot.measurement }[column]).collect::<Vec<_>>());
            let [n_on, n_off, alpha] = columns.each_ref().map(|column| Values::F64(column));
            derived.fill(Pixels { n_on, n_off, alpha }, spots.len());
            let counts = Quantity::FLUXES.map(|quantity| {
                let mut counts = vec![0.0_f32; spots.len()];
                derived.derive(quantity, estimation.estimator, &mut counts);
                counts
            });
            let flux = |(row, spot): (usize, &PeakPixel)| {
                let exposure = exposure.of(spot.hypothesis as usize)[spot.index % pixels - window.start];
                keyed(spot, counts.each_ref().map(|counts| counts[row] / exposure))
            };
            Ok(spots.iter().enumerate().map(flux).collect())
        })
    };
    let by_block = spots.chunk_by(|one, next| block_of(one) == block_of(next));
    Ok(try_map(by_block, estimation.control.threads, measure)?.into_iter().flatten().collect())
}

fn keyed(spot: &PeakPixel, [flux, flux_err, flux_ul, sensitivity]: [f32; 4]) -> ((usize, u32), Flux) {
    ((spot.index, spot.hypothesis), Flux { flux, flux_err, flux_ul, sensitivity })
}
