//! Null skies on the device. A batch of them is drawn, scanned and searched there; only maxima come back.

use super::buffer::Growing;
use super::device::{Device, failure};
use super::dispatches::{BatchPlan, Dispatch, MAX_SUBMISSION_SKIES};
use super::submission::Submission;
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::DISPATCH_WIDTH;
use crate::backend::trials::{NullTile, Skies};
use std::time::{Duration, Instant};
use wgpu::{BufferUsages as Usage, MapMode};

/// Submissions grow until they take this long, which hides their cost and is far from a watchdog's two seconds.
const SUBMISSION_TIME: Duration = Duration::from_millis(40);
/// llvmpipe silently ends a thread's loops after some number of turns.
pub(super) const MAX_SOFTWARE_TURNS: usize = 30_000;
/// Stands for the -inf of a sky with no on count, since WGSL may assume that every float is finite.
const NO_MAXIMUM: f32 = -1e18;
/// Where the floors start in the `Batch` of shaders/trials.wgsl.
const FLOORS_OFFSET: usize = 16;

#[derive(Default)]
pub(super) struct TrialBuffers {
    prefixes: Growing,
    batch: Growing,
    samplers: Growing,
    thresholds: Growing,
    digits: Growing,
    row_starts: Growing,
    segments: Growing,
    runs: Growing,
    baseline: Growing,
    maxima: Growing,
    download: Growing,
}

/// That of shaders/trials.wgsl.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Parameters {
    seed: u64,
    first_quad: u64,
    first_sampler: u64,
    quad_bits: u32,
    items: [u32; 2],
    slot_count: u32,
    row_count: u32,
    row_part_bits: u32,
    digit_count: u32,
    exponent: i32,
    bits: i32,
    is_packed: u32,
    set_len: u32,
    hypothesis_count: u32,
    first_centre: u32,
    centres: u32,
}

impl Parameters {
    fn new(tile: &NullTile, seed: u64, plan: &BatchPlan) -> Self {
        let (samplers, weights) = (&tile.samplers, &tile.weights);
        Self {
            seed,
            first_quad: 0,
            first_sampler: samplers.first_number,
            quad_bits: plan.quads.ilog2(),
            items: [0; 2],
            slot_count: tile.first_slot(tile.row_count()) as u32,
            row_count: tile.row_count() as u32,
            row_part_bits: plan.row_parts.ilog2(),
            digit_count: weights.digit_count as u32,
            exponent: weights.exponent,
            bits: weights.bits,
            is_packed: weights.is_packed.into(),
            set_len: tile.segments.set_len as u32,
            hypothesis_count: tile.hypothesis_count() as u32,
            first_centre: tile.first_centre as u32,
            centres: tile.centres as u32,
        }
    }
}

/// One dispatch of every batch.
struct Step<'a> {
    dispatch: &'a Dispatch,
    uniform: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

pub(super) fn simulate(gpu: &Gpu, tile: &NullTile, skies: Skies) -> Result<()> {
    let (device, maxima) = (&gpu.device, skies.maxima.as_flattened_mut());
    let plan = BatchPlan::new(tile, maxima.len(), device.binding_bytes());
    if !gpu.is_hardware && plan.most_turns(tile) > MAX_SOFTWARE_TURNS {
        return Err(failure(
            "the map or its discs are too large for null skies on a software adapter; use `backend=cpu`",
        ));
    }
    let batch_skies = 4 * plan.quads;
    let most_skies = maxima.len().next_multiple_of(batch_skies).min(MAX_SUBMISSION_SKIES);

    let mut buffers = gpu.trials.take().unwrap_or_default();
    let TrialBuffers {
        prefixes,
        batch,
        samplers,
        thresholds,
        digits,
        row_starts,
        segments,
        runs,
        baseline,
        maxima: keys,
        download,
    } = &mut buffers;
    let prefixes = prefixes.at_least(device, device.fit(plan.bytes)?, Usage::STORAGE);
    let batch = batch.at_least(device, FLOORS_OFFSET + 4 * batch_skies, Usage::STORAGE | Usage::COPY_DST);
    let row_starts = upload(row_starts, device, &tile.row_starts)?;
    let keys = keys.at_least(device, 4 * most_skies, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
    let download = download.at_least(device, 4 * most_skies, Usage::MAP_READ | Usage::COPY_DST);
    let for_draw = [
        upload(samplers, device, &tile.samplers.all)?,
        upload(thresholds, device, &tile.samplers.thresholds)?,
        upload(digits, device, &tile.weights.digits)?,
    ];
    let for_search = [
        row_starts,
        upload(segments, device, &tile.segments.all)?,
        upload(runs, device, &tile.segments.runs)?,
        upload(baseline, device, &tile.baseline)?,
        keys,
    ];
    let step = |dispatch @ &Dispatch { shader, .. }| {
        let own: &[_] = match shader {
            Shader::Draw => &for_draw,
            Shader::Scan => &[row_starts],
            _ => &for_search,
        };
        let uniform = device.buffer(size_of::<Parameters>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let bindings = device.bind(shader, 0, &[&[&uniform, prefixes, batch], own].concat());
        Step { dispatch, uniform, bindings }
    };
    let steps: Vec<_> = plan.dispatches.iter().map(step).collect();

    let parameters = Parameters::new(tile, skies.seed, &plan);
    let (mut done, mut submission_skies) = (0, if plan.is_long { batch_skies } else { 2 * batch_skies });
    while done < maxima.len() {
        let (started, first_quad) = (Instant::now(), (skies.first + done as u64) / 4);
        let end = maxima.len().min(done + submission_skies);
        let part = &mut maxima[done..end];
        let so_far: Vec<_> = part.iter().map(|z| reordered(z.max(NO_MAXIMUM).to_bits())).collect();
        device.write(keys, 0, &so_far);
        device.write(batch, 0, &[0_u32]);
        for Step { dispatch: Dispatch { items, .. }, uniform, .. } in &steps {
            let items = [items.start as u32, items.end as u32];
            device.write(uniform, 0, &[Parameters { first_quad, items, ..parameters }]);
        }
        let mut submission = Submission::new(device);
        for first_sky in (0..part.len()).step_by(batch_skies) {
            for Step { dispatch: Dispatch { shader, threads, .. }, bindings, .. } in &steps {
                if let Shader::Search { .. } = shader {
                    if plan.is_long {
                        std::mem::replace(&mut submission, Submission::new(device)).run(&[])?;
                        tile.control.proceed()?;
                    }
                    let [from, to, bytes] =
                        [4 * first_sky, FLOORS_OFFSET, 4 * batch_skies].map(|bytes| bytes as u64);
                    submission.encoder.copy_buffer_to_buffer(keys, from, batch, to, bytes);
                }
                let grid = [DISPATCH_WIDTH.min(*threads), threads.div_ceil(DISPATCH_WIDTH)];
                submission.dispatch_bound(*shader, bindings, grid);
            }
        }
        submission.download(keys, download, size_of_val(part));
        submission.run(&[(download, MapMode::Read)])?;
        let view = download.get_mapped_range(..).map_err(failure)?;
        for (maximum, &key) in part.iter_mut().zip(bytemuck::try_cast_slice(&view).map_err(failure)?) {
            let z = f32::from_bits(reordered(key));
            if !z.is_finite() {
                return Err(failure(format_args!("a null sky's maximum is {z}")));
            }
            *maximum = if z > NO_MAXIMUM { z } else { f32::NEG_INFINITY };
        }
        drop(view);
        download.unmap();

        tile.advance(part.len())?;
        done = end;
        if !plan.is_long && started.elapsed() < SUBMISSION_TIME {
            submission_skies = most_skies.min(2 * submission_skies);
        }
    }
    gpu.trials.give_back(buffers);
    device.check()
}

pub(super) fn upload<'a>(
    buffer: &'a mut Growing,
    device: &Device,
    values: &[impl bytemuck::Pod],
) -> Result<&'a wgpu::Buffer> {
    device.fit(size_of_val(values))?;
    Ok(buffer.holding(device, values, Usage::STORAGE))
}

/// From a float's bits to an integer that sorts like the float, and back.
pub(super) fn reordered(bits: u32) -> u32 {
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() >> 1)
}
