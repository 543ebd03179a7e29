//! The null skies of PSF fits on the device. They are drawn, summed in rings and fitted there; only maxima come back.

use super::device::failure;
use super::fit::{Fit, Fitting, MAX_VISITS, Parameters, RESULTS, read_back, require_turns};
use super::submission::Submission;
use super::trials::{reordered, upload};
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::FIT_GROUP;
use crate::backend::fit::FitTile;
use crate::backend::null_fits::{Centre, NullFits, Refit};
use wgpu::BufferUsages as Usage;

/// Enough fits in one dispatch to fill a large GPU.
const MOST_FITS: usize = 1 << 20;
const MOST_SKIES: usize = 1 << 12;
/// A draw's loop takes at most so many turns.
const DRAW_TURNS: usize = 12;
/// Below the key of every float.
const NO_MAXIMUM: u32 = 1 << 31;

impl Refit for Gpu {
    fn refit(&self, tile: &FitTile, skies: &NullFits, centres: &[Centre], maxima: &mut [f32]) -> Result<()> {
        let (device, layers, slots) = (&self.device, tile.layers, tile.slots());
        let mut buffers = self.fits.take().unwrap_or_default();
        let fitting = Fitting::new(self, tile, &mut buffers.inputs)?;
        let widest = layers.row_starts.array_windows().map(|[start, next]| next - start).max().unwrap_or(0);
        let ring_runs = skies.rings.iter().map(|ring| ring.runs[1] - ring.runs[0]).max();
        let ring_turns = ring_runs.map_or(0, |runs| (runs as usize + fitting.turns).max(widest as usize));
        require_turns(self, ring_turns.max(DRAW_TURNS * layers.count))?;

        let [sky_bytes, total_bytes, fit_bytes] =
            [4 * layers.sky_len(), 8 * layers.len(), size_of::<Fit>() * slots];
        let room =
            device.binding_bytes().min(2 * Self::MAX_BINDING_BYTES) / device.fit(sky_bytes.max(fit_bytes))?;
        let together = (MOST_FITS.min(MAX_VISITS / fitting.turns.max(1)) / slots).min(room);
        let together = together.clamp(1, MOST_SKIES).min(maxima.len().max(1));

        let [samplers, places, baseline, on_baseline, ring_runs, totals, keys] = &mut buffers.for_null_skies;
        let (samplers, places) =
            (upload(samplers, device, &skies.samplers)?, upload(places, device, &skies.places)?);
        let (baseline, centres) =
            (upload(baseline, device, tile.skies)?, upload(on_baseline, device, centres)?);
        let ring_runs = upload(ring_runs, device, &skies.ring_runs)?;
        let totals = totals.at_least(device, together * total_bytes, Usage::STORAGE);
        let drawn = buffers.skies.at_least(device, together * sky_bytes, Usage::STORAGE | Usage::COPY_DST);
        let fits = buffers.fits.at_least(device, together * fit_bytes, RESULTS);
        let keys = keys.at_least(device, 8 * together, RESULTS);
        let download = buffers.download.at_least(device, 8 * together, Usage::MAP_READ | Usage::COPY_DST);
        let [_, row_starts, groups, runs, _] = fitting.inputs;

        for (first_sky, maxima) in (skies.first_sky..).step_by(together).zip(maxima.chunks_mut(together)) {
            let (mut own, count): (Parameters, _) = (fitting.parameters, maxima.len());
            (own.seed, own.first_sky) = (skies.seed, first_sky);
            let (parameters, mut submission) =
                (&device.holding(&[own], Usage::UNIFORM), Submission::new(device));
            let for_draw = [parameters, samplers, places, baseline, drawn, totals];
            submission.dispatch(Shader::FitDraw, &for_draw, [layers.len(), count]);
            if !tile.rings.is_empty() {
                submission.dispatch(
                    Shader::FitScan,
                    &[parameters, row_starts, totals],
                    [layers.row_starts.len(), count],
                );
            }
            let for_start = [parameters, totals, row_starts, groups, runs, centres, ring_runs, fits];
            submission.dispatch(Shader::FitStart, &for_start, [slots, count]);
            fitting.iterate(submission, [parameters, drawn, fits], count, |mut submission| {
                device.write(keys, 0, &vec![[NO_MAXIMUM, 0]; count]);
                submission.dispatch(Shader::FitMaxima, &[parameters, fits, keys], [slots / FIT_GROUP, count]);
                let found = read_back(submission, [keys, download], count, <[[u32; 2]]>::to_vec)?;
                for (maximum, &[key, _]) in
                    maxima.iter_mut().zip(&found).filter(|(_, found)| found[0] != NO_MAXIMUM)
                {
                    let z = f32::from_bits(reordered(key));
                    if !z.is_finite() {
                        return Err(failure(format_args!("a null sky's maximum is {z}")));
                    }
                    *maximum = maximum.max(z);
                }
                Ok(found.iter().all(|&[_, is_unfinished]| is_unfinished == 0))
            })?;
            tile.control.proceed()?;
        }
        self.fits.give_back(buffers);
        Ok(())
    }
}
