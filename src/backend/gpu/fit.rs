//! PSF fits on the device.

use super::buffer::Growing;
use super::device::{Device, failure};
use super::submission::Submission;
use super::trials::{MAX_SOFTWARE_TURNS, upload};
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::{ANNULI, FIT_DONE, FIT_GROUP, MAX_FIT_STEPS, MAX_POOLS};
use crate::backend::fit::{FitTile, Fitted, RingTerms};
use wgpu::{Buffer, BufferUsages as Usage, MapMode};

/// Most fits need no more dispatches than this, so the host looks at them only so often.
const DISPATCHES: usize = 12;
/// The pixels that all threads go through in one submission: a fraction of a second on a laptop.
pub(super) const MAX_VISITS: usize = 1 << 31;
pub(super) const RESULTS: Usage = Usage::STORAGE.union(Usage::COPY_SRC).union(Usage::COPY_DST);

#[derive(Default)]
pub(super) struct FitBuffers {
    pub inputs: [Growing; 5],
    pub skies: Growing,
    pub fits: Growing,
    pub download: Growing,
    pub for_null_skies: [Growing; 7],
}

/// That of shaders/fit_types.wgsl.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Parameters {
    sizes: [u32; 4],
    rises: [f32; 2],
    pub seed: u64,
    pub first_sky: u64,
    has_off_pixels: u32,
    has_ring: u32,
}

/// Likewise.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Fit {
    fitted: Fitted,
    ring: RingTerms,
    stage: u32,
    rest: [u32; 7],
}

/// A tile whose layers and kernels are on the device.
pub(super) struct Fitting<'a> {
    device: &'a Device,
    tile: &'a FitTile<'a>,
    /// The most that one thread's loops take in one dispatch.
    pub turns: usize,
    pub parameters: Parameters,
    /// The layers' values and row starts, and the kernels' groups, runs and shares.
    pub inputs: [&'a Buffer; 5],
}

impl<'a> Fitting<'a> {
    pub fn new(gpu: &'a Gpu, tile: &'a FitTile, buffers: &'a mut [Growing; 5]) -> Result<Self> {
        let (device, FitTile { layers, kernels, .. }) = (&gpu.device, tile);
        let sizes = kernels.groups.iter().map(|group| group.kernel);
        let turns = sizes.map(|kernel| kernel.pixels + 2 * (kernel.end_run - kernel.first_run)).max();
        let mut turns = turns.unwrap_or(0) as usize * layers.count;
        if layers.has_off_pixels {
            turns = 2 * turns + 3 * (MAX_FIT_STEPS as usize + 1) * (ANNULI * layers.count.min(MAX_POOLS) + 2);
        }
        require_turns(gpu, turns)?;
        let [values, row_starts, groups, runs, shares] = buffers;
        let inputs = [
            upload(values, device, &layers.values)?,
            upload(row_starts, device, &layers.row_starts)?,
            upload(groups, device, &kernels.groups)?,
            upload(runs, device, &kernels.runs)?,
            upload(shares, device, &kernels.shares)?,
        ];
        let parameters = Parameters {
            sizes: [layers.count, layers.len(), layers.row_starts.len() - 1, tile.slots()]
                .map(|size| size as u32),
            rises: tile.rises(0),
            has_off_pixels: layers.has_off_pixels.into(),
            has_ring: (!tile.rings.is_empty()).into(),
            ..Parameters::default()
        };
        Ok(Self { device, tile, turns, parameters, inputs })
    }

    /// Adds steps of the fits of so many skies to `submission` and to further ones, until `finish` finds them done.
    /// `finish` must run the submission.
    pub fn iterate(
        &self,
        mut submission: Submission<'a>,
        [parameters, skies, fits]: [&Buffer; 3],
        sky_count: usize,
        mut finish: impl FnMut(Submission) -> Result<bool>,
    ) -> Result<()> {
        let ([values, row_starts, groups, runs, shares], slots) = (self.inputs, self.tile.slots());
        let (shader, most) =
            if self.tile.layers.has_off_pixels { (Shader::OnOffFit, 1) } else { (Shader::Fit, DISPATCHES) };
        let bindings =
            self.device.bind(shader, 0, &[parameters, values, skies, row_starts, groups, runs, shares, fits]);
        let together = (MAX_VISITS / (self.turns * slots * sky_count).max(1)).clamp(1, most);
        for _ in (0..3 * MAX_FIT_STEPS as usize + 2).step_by(together) {
            (0..together).for_each(|_| submission.dispatch_bound(shader, &bindings, [slots, sky_count]));
            if finish(submission)? {
                return self.device.check();
            }
            self.tile.control.proceed()?;
            submission = Submission::new(self.device);
        }
        Err(failure("it left some fits unfinished"))
    }
}

pub(super) fn require_turns(gpu: &Gpu, turns: usize) -> Result<()> {
    if !gpu.is_hardware && turns > MAX_SOFTWARE_TURNS {
        return Err(failure(
            "the kernel or the map is too large for a fit on a software adapter; use `backend=cpu`",
        ));
    }
    Ok(())
}

/// Runs the submission, and gives `read` the first `len` values of a buffer.
pub(super) fn read_back<T: bytemuck::Pod, R>(
    mut submission: Submission,
    [from, download]: [&Buffer; 2],
    len: usize,
    read: impl FnOnce(&[T]) -> R,
) -> Result<R> {
    submission.download(from, download, len * size_of::<T>());
    submission.run(&[(download, MapMode::Read)])?;
    let view = download.get_mapped_range(..(len * size_of::<T>()) as u64).map_err(failure)?;
    let found = read(bytemuck::try_cast_slice(&view).map_err(failure)?);
    drop(view);
    download.unmap();
    Ok(found)
}

pub(super) fn fit(gpu: &Gpu, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    let (device, mut buffers) = (&gpu.device, gpu.fits.take().unwrap_or_default());
    let fitting = Fitting::new(gpu, tile, &mut buffers.inputs)?;
    let groups = &tile.kernels.groups;
    let is_centre = |slot: usize| slot % FIT_GROUP < groups[slot % tile.slots() / FIT_GROUP].len as usize;
    let start = |slot| Fit {
        ring: tile.ring_terms(slot),
        stage: if is_centre(slot) { 0 } else { FIT_DONE },
        ..Fit::default()
    };
    let starts: Vec<_> = (0..out.len()).map(start).collect();
    let bytes = device.fit(size_of_val(&starts[..]))?;
    let download = buffers.download.at_least(device, bytes, Usage::MAP_READ | Usage::COPY_DST);
    let fits = buffers.fits.holding(device, &starts, RESULTS);
    let parameters = device.holding(&[fitting.parameters], Usage::UNIFORM);
    let bound = [&parameters, upload(&mut buffers.skies, device, tile.skies)?, fits];
    fitting.iterate(Submission::new(device), bound, tile.sky_count(), |submission| {
        read_back(submission, [fits, download], starts.len(), |found: &[Fit]| {
            out.iter_mut().zip(found).for_each(|(out, fit)| *out = fit.fitted);
            found.iter().all(|fit| fit.stage == FIT_DONE)
        })
    })?;
    gpu.fits.give_back(buffers);
    tile.control.proceed()
}
