//! PSF fits on the device.

use super::buffer::Growing;
use super::device::failure;
use super::submission::Submission;
use super::trials::{MAX_SOFTWARE_TURNS, upload};
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::{FIT_DONE, FIT_GROUP, MAX_FIT_STEPS};
use crate::backend::fit::{FitTile, Fitted, RingTerms};
use wgpu::{BufferUsages as Usage, MapMode};

/// Most fits need no more dispatches than this, so the host looks at them only so often.
const DISPATCHES: usize = 12;
/// The pixels that all threads go through in one submission: a fraction of a second on a laptop.
const MAX_VISITS: usize = 1 << 31;

#[derive(Default)]
pub(super) struct FitBuffers {
    inputs: [Growing; 6],
    fits: Growing,
    download: Growing,
}

/// That of shaders/fit.wgsl.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Parameters {
    sizes: [u32; 4],
    rises: [f32; 2],
}

/// Likewise.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Fit {
    fitted: Fitted,
    ring: RingTerms,
    stage: u32,
    rest: [u32; 7],
}

pub(super) fn fit(gpu: &Gpu, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    let (device, FitTile { layers, kernels, .. }, slots) = (&gpu.device, tile, tile.slots());
    let turns = kernels
        .groups
        .iter()
        .map(|group| group.kernel.pixels + 2 * (group.kernel.end_run - group.kernel.first_run));
    let turns = turns.max().unwrap_or(0) as usize * layers.count;
    if !gpu.is_hardware && turns > MAX_SOFTWARE_TURNS {
        return Err(failure("the kernel is too large for a fit on a software adapter; use `backend=cpu`"));
    }
    let is_centre = |slot: usize| slot % FIT_GROUP < kernels.groups[slot % slots / FIT_GROUP].len as usize;
    let start = |slot| Fit {
        ring: tile.ring_terms(slot),
        stage: if is_centre(slot) { 0 } else { FIT_DONE },
        ..Fit::default()
    };
    let starts: Vec<_> = (0..out.len()).map(start).collect();
    let bytes = device.fit(size_of_val(&starts[..]))?;

    let mut buffers = gpu.fits.take().unwrap_or_default();
    let FitBuffers { inputs: [values, skies, row_starts, groups, runs, shares], fits, download } =
        &mut buffers;
    let sizes = [layers.count, layers.len(), layers.row_starts.len() - 1, slots].map(|size| size as u32);
    let parameters = Parameters { sizes, rises: [tile.limit_rise, tile.sensitivity_rise] };
    let fits = fits.holding(device, &starts, Usage::STORAGE | Usage::COPY_SRC);
    let download = download.at_least(device, bytes, Usage::MAP_READ | Usage::COPY_DST);
    let bound = [
        &device.holding(&[parameters], Usage::UNIFORM),
        upload(values, device, &layers.values)?,
        upload(skies, device, tile.skies)?,
        upload(row_starts, device, &layers.row_starts)?,
        upload(groups, device, &kernels.groups)?,
        upload(runs, device, &kernels.runs)?,
        upload(shares, device, &kernels.shares)?,
        fits,
    ];
    let bindings = device.bind(Shader::Fit, 0, &bound);

    let together = (MAX_VISITS / (turns * out.len()).max(1)).clamp(1, DISPATCHES);
    for _ in (0..3 * MAX_FIT_STEPS as usize + 2).step_by(together) {
        let mut submission = Submission::new(device);
        (0..together)
            .for_each(|_| submission.dispatch_bound(Shader::Fit, &bindings, [slots, tile.sky_count()]));
        submission.download(fits, download, bytes);
        submission.run(&[(download, MapMode::Read)])?;
        let view = download.get_mapped_range(..bytes as u64).map_err(failure)?;
        let found: &[Fit] = bytemuck::try_cast_slice(&view).map_err(failure)?;
        let is_done = found.iter().all(|fit| fit.stage == FIT_DONE);
        if is_done {
            out.iter_mut().zip(found).for_each(|(out, fit)| *out = fit.fitted);
        }
        drop(view);
        download.unmap();
        tile.control.proceed()?;
        if is_done {
            gpu.fits.give_back(buffers);
            return device.check();
        }
    }
    Err(failure("it left some fits unfinished"))
}
