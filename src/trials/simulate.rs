//! Simulates all null skies one tile at a time, so that memory does not grow with the map.

use super::SkyRange;
use super::tile::TrialTile;
use crate::backend::trials::SKIES;
use crate::backend::{Backend, Cpu, Kind, NullTile, Skies, relative_error};
use crate::background::{NullModel, RingMeans};
use crate::dataset::BlockReader;
use crate::error::try_resize;
use crate::fit::Fitter;
use crate::sky::{Discs, Rows};
use crate::tiling::Tiling;
use crate::{Error, Result};

/// Centres in a tile. Rows shared with its neighbours are drawn twice, which at this size costs little.
const TILE_CENTRES: usize = 1 << 20;
/// Pixels times layers in a tile of several layers. It is smaller, as a whole group of skies is held at once.
const TILE_LAYERS: usize = 1 << 17;
/// The row length without discs, where any split into rows will do.
const ROW_PIXELS: usize = 256;

/// Each sky's highest Z_Bi, or in a fit its highest Z_PL.
pub(super) fn maxima(
    null: &NullModel,
    fitter: Option<&Fitter>,
    backend: &dyn Backend,
    range: SkyRange,
) -> Result<Vec<f32>> {
    let BlockReader { dataset, control, .. } = null.reader;
    let (geometry, layers) = (&dataset.geometry, null.layer_count());
    let single_pixels;
    let tiling = if dataset.surface.is_some() {
        null.tiling
    } else {
        let starts = (0..geometry.plane_pixels()).step_by(ROW_PIXELS);
        let rows = Rows::Uneven(starts.chain([geometry.plane_pixels()]).collect());
        single_pixels =
            Tiling::new(null.background.rule(dataset), geometry, rows, vec![Discs::CENTRES], None, control)?;
        &single_pixels
    };
    let ring_means = RingMeans::new(null)?;
    if let Some(fitter) = fitter {
        let means = ring_means.map(|ring| ring.means(0)).transpose()?;
        return fitter.maxima(
            backend,
            range.seed,
            range.first_sky..range.end(),
            means.as_deref(),
            null.ring_area(),
        );
    }

    // Skies are drawn in whole groups, except by the reference.
    let is_reference = backend.kind() == Kind::Reference;
    let group = if is_reference { 1 } else { SKIES };
    let (skipped, mut maxima) = (range.first_sky as usize % group, vec![]);
    let (seed, first, end) = (range.seed, range.first_sky - skipped as u64, skipped + range.skies as usize);
    try_resize(&mut maxima, end.next_multiple_of(group))?.fill(f32::NEG_INFINITY);
    control.observer.start(geometry.whole().len().saturating_mul(maxima.len()));
    let plans = tiling.tiles(if layers > 1 { TILE_LAYERS / layers } else { TILE_CENTRES });
    for plane in 0..geometry.planes() {
        let means = ring_means.as_ref().map(|ring| ring.means(plane)).transpose()?;
        for plan in &plans {
            let pixels = null.pixels(plane, tiling.rows.pixels(plan.held()), means.as_deref())?;
            let first_sampler = ((plane * geometry.plane_pixels() + pixels.first) * layers) as u64;
            // With a ring each pixel serves as both on and off, so alpha cannot be raised for the draw.
            // Such skies are drawn and evaluated at the nominal alpha.
            let systematic = if pixels.is_ring() { 0.0 } else { null.alpha_systematic };
            let tile = TrialTile { tiling, plan, pixels, first_sampler, systematic, control };
            if is_reference || layers > 1 {
                tile.sky_by_sky(backend, seed, first, &mut maxima)?;
            } else {
                let skies = Skies { seed, first, maxima: maxima.as_chunks_mut().0 };
                simulate_and_check(backend, &tile.prepare(null.radii.is_empty())?, skies)?;
            }
        }
    }
    maxima.truncate(end);
    maxima.drain(..skipped);
    Ok(maxima)
}

/// Simulates a tile. A faulty GPU driver would not show in the output, so the CPU repeats the last group of
/// skies, on each tile up to the first that has on counts.
fn simulate_and_check(
    backend: &dyn Backend,
    tile: &NullTile,
    Skies { seed, first, maxima }: Skies,
) -> Result<()> {
    let (last, mut expected) = (maxima.len() - 1, [[f32::NEG_INFINITY; SKIES]]);
    let is_checked = backend.kind() == Kind::Gpu && maxima[last] == expected[0];
    backend.simulate(tile, Skies { seed, first, maxima })?;
    if is_checked {
        Cpu::default()
            .simulate(tile, Skies { seed, first: first + (last * SKIES) as u64, maxima: &mut expected })?;
        // Allow a few differences: rounding can move a draw by one count.
        let pairs = maxima[last].into_iter().zip(expected[0]);
        if pairs.filter(|&(found, expected)| relative_error(found.into(), expected.into()) > 1e-3).count()
            > SKIES / 8
        {
            return Err(Error::Device(format!("{}: its null skies differ from the CPU's", backend.device())));
        }
    }
    Ok(())
}
