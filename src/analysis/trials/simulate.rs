//! Taking all null skies through one band after another, so that memory does not grow with the map.

use super::SkyRange;
use super::null::Null;
use super::rehearsal::Rehearsal;
use super::ring_model::RingModel;
use crate::analysis::sweep::Sweep;
use crate::backend::sums::Rule;
use crate::backend::trials::SKIES;
use crate::backend::{Backend, Cpu, Kind, NullBand, Skies, relative_error};
use crate::error::try_resize;
use crate::sky::{Discs, Rows};
use crate::{Error, Result};

/// The rows that a band shares with its neighbours are drawn twice, which at this size costs little.
const BAND_CENTRES: usize = 1 << 20;
/// Where a whole group of skies is held at once.
const BAND_LAYERS: usize = 1 << 17;
/// Without discs, any rows will do.
const ROW_PIXELS: usize = 256;

impl Null<'_> {
    /// Each sky's highest Z_Bi.
    pub fn simulate(&self, backend: &dyn Backend, range: SkyRange) -> Result<Vec<f32>> {
        let (geometry, control) = (self.source.geometry, self.source.control);
        let (rows, single_pixels);
        let sweep = if let Some(sweep) = &self.flow.sweep {
            sweep
        } else {
            let starts = (0..geometry.plane_pixels()).step_by(ROW_PIXELS);
            rows = Rows::Uneven(starts.chain([geometry.plane_pixels()]).collect());
            let rule = self.source.inputs.scalar_alpha().map_or(Rule::VaryingAlpha, Rule::OneAlpha);
            single_pixels = Sweep::new(rule, &rows, vec![Discs::CENTRES], None, control)?;
            &single_pixels
        };
        let model = RingModel::new(self)?;

        let skipped = range.first_sky as usize % SKIES;
        let (wanted, mut maxima) = (skipped..skipped + range.skies as usize, vec![]);
        try_resize(&mut maxima, wanted.end.next_multiple_of(SKIES))?.fill(f32::NEG_INFINITY);
        let is_reference = backend.kind() == Kind::Reference;
        let skies = if is_reference { wanted.len() } else { maxima.len() };
        control.observer.start(geometry.whole().len().saturating_mul(skies));
        let bands =
            sweep.bands(if self.layer_count() > 1 { BAND_LAYERS / self.layer_count() } else { BAND_CENTRES });
        for plane in 0..geometry.planes() {
            let means = model.as_ref().map(|model| model.means(plane)).transpose()?;
            for plan in &bands {
                let pixels = self.pixels(plane, sweep.rows.pixels(plan.held()), means.as_deref())?;
                let first_law = ((plane * geometry.plane_pixels() + pixels.first) * pixels.layers) as u64;
                // A ring's pixels are on and off at once, so none can be drawn higher than the others. Nominal
                // skies that are judged as nominal stand in for that.
                let systematic = if pixels.is_ring { 0.0 } else { self.job.alpha_systematic };
                let band = Rehearsal { sweep, plan, pixels, first_law, systematic, control };
                let (seed, first) = (range.seed, range.first_sky - skipped as u64);
                if is_reference {
                    band.in_f64((seed, range.first_sky), &mut maxima[wanted.clone()])?;
                } else if self.layer_count() > 1 {
                    band.sky_by_sky((seed, first), &mut maxima)?;
                } else {
                    let skies = Skies { seed, first, maxima: maxima.as_chunks_mut().0 };
                    simulate_and_check(backend, &band.prepare(self.job.radii.is_empty())?, skies)?;
                }
            }
        }
        maxima.truncate(wanted.end);
        maxima.drain(..skipped);
        Ok(maxima)
    }
}

/// Nothing in the output would show that a GPU's driver has spoilt the skies. So the CPU repeats the last group
/// of them, on bands up to the first that has on counts.
fn simulate_and_check(
    backend: &dyn Backend,
    band: &NullBand,
    Skies { seed, first, maxima }: Skies,
) -> Result<()> {
    let (last, mut expected) = (maxima.len() - 1, [[f32::NEG_INFINITY; SKIES]]);
    let is_checked = backend.kind() == Kind::Gpu && maxima[last] == expected[0];
    backend.simulate(band, Skies { seed, first, maxima })?;
    if is_checked {
        Cpu::default()
            .simulate(band, Skies { seed, first: first + (last * SKIES) as u64, maxima: &mut expected })?;
        // Now and then a draw at a step of its distribution differs by one count.
        let pairs = maxima[last].into_iter().zip(expected[0]);
        if pairs.filter(|&(found, expected)| relative_error(found.into(), expected.into()) > 1e-3).count()
            > SKIES / 8
        {
            return Err(Error::Device(format!("{}: its null skies differ from the CPU's", backend.device())));
        }
    }
    Ok(())
}
