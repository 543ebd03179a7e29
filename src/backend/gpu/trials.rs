//! Null skies on the device. A batch of them is drawn, scanned and searched there; only maxima come back.

use super::buffer::Growing;
use super::device::{Device, failure};
use super::submission::Submission;
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::DISPATCH_WIDTH;
use crate::backend::trials::{NullBand, Skies};
use crate::parallel::chunks;
use std::ops::Range;
use std::time::{Duration, Instant};
use wgpu::{BufferUsages as Usage, MapMode};

/// A batch grows to this size, and beyond it only to give each thread of a warp its own quad of skies.
const BATCH_BYTES: usize = 1 << 27;
const WARP: usize = 32;
/// What a small card can spare.
const MAX_BATCH_BYTES: usize = 1 << 29;
/// Runs that the threads of one dispatch go through: a fraction of a second on a laptop.
const MAX_VISITS: usize = 1 << 26;
/// Submissions grow until they take this long, which hides their cost and is far from a watchdog's two seconds.
const SUBMISSION_TIME: Duration = Duration::from_millis(40);
const MAX_SUBMISSION_SKIES: usize = 1 << 22;
/// llvmpipe silently ends a thread's loops after some number of turns.
const MAX_SOFTWARE_TURNS: usize = 30_000;
/// Stands for the -inf of a sky with no on count, since WGSL may assume that every float is finite.
const NO_MAXIMUM: f32 = -1e18;

#[derive(Default)]
pub(super) struct TrialBuffers {
    prefixes: Growing,
    batches: Growing,
    laws: Growing,
    thresholds: Growing,
    digits: Growing,
    row_starts: Growing,
    segments: Growing,
    runs: Growing,
    typical: Growing,
    maxima: Growing,
    download: Growing,
}

/// That of shaders/trials.wgsl.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Parameters {
    seed: u64,
    first_quad: u64,
    first_law: u64,
    quad_bits: u32,
    items: [u32; 2],
    slot_count: u32,
    row_count: u32,
    off_sum: u32,
    digit_count: u32,
    exponent: i32,
    bits: i32,
    is_packed: u32,
    set_len: u32,
    radius_count: u32,
    first_centre: u32,
    centres: u32,
}

impl Parameters {
    fn new(band: &NullBand, seed: u64, quads: usize) -> Self {
        let (laws, weights) = (&band.laws, &band.weights);
        Self {
            seed,
            first_quad: 0,
            first_law: laws.first_number,
            quad_bits: quads.ilog2(),
            items: [0; 2],
            slot_count: band.first_slot(band.row_count()) as u32,
            row_count: band.row_count() as u32,
            off_sum: weights.off_sum as u32,
            digit_count: weights.digit_count as u32,
            exponent: weights.exponent,
            bits: weights.bits,
            is_packed: weights.is_packed.into(),
            set_len: band.segments.set_len as u32,
            radius_count: band.radius_count() as u32,
            first_centre: band.first_centre as u32,
            centres: band.centres as u32,
        }
    }
}

/// One dispatch of every batch.
struct Step {
    shader: Shader,
    items: Range<usize>,
    uniform: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

pub(super) fn simulate(gpu: &Gpu, band: &NullBand, skies: Skies) -> Result<()> {
    let (device, maxima) = (&gpu.device, skies.maxima.as_flattened_mut());
    let turns = search_turns(band);
    if !gpu.is_hardware && most_turns(band, turns) > MAX_SOFTWARE_TURNS {
        return Err(failure(
            "the map or its discs are too large for null skies on a software adapter; use --backend cpu",
        ));
    }
    let quad_bytes = band.first_slot(band.row_count()) * band.weights.plane_count() * size_of::<[i32; 2]>();
    let quads =
        (BATCH_BYTES / quad_bytes).max(WARP).min(device.binding_bytes().min(MAX_BATCH_BYTES) / quad_bytes);
    // With four batches or more, the last wastes little.
    let quads =
        1 << quads.min(maxima.len().next_power_of_two().min(MAX_SUBMISSION_SKIES) / 16).max(1).ilog2();
    let batch_skies = 4 * quads;
    let most_skies = maxima.len().next_multiple_of(batch_skies).min(MAX_SUBMISSION_SKIES);

    let mut buffers = gpu.trials.take().unwrap_or_default();
    let TrialBuffers {
        prefixes,
        batches,
        laws,
        thresholds,
        digits,
        row_starts,
        segments,
        runs,
        typical,
        maxima: keys,
        download,
    } = &mut buffers;
    let prefixes = prefixes.at_least(device, device.fit(quads * quad_bytes)?, Usage::STORAGE);
    let batches = batches.holding(device, &[0_u32], Usage::STORAGE);
    let row_starts = upload(row_starts, device, &band.row_starts)?;
    let keys = keys.at_least(device, 4 * most_skies, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
    let download = download.at_least(device, 4 * most_skies, Usage::MAP_READ | Usage::COPY_DST);
    let for_draw = [
        upload(laws, device, &band.laws.all)?,
        upload(thresholds, device, &band.laws.thresholds)?,
        upload(digits, device, &band.weights.digits)?,
    ];
    let for_search = [
        row_starts,
        upload(segments, device, &band.segments.all)?,
        upload(runs, device, &band.segments.runs)?,
        upload(typical, device, &band.typical)?,
        keys,
    ];
    let step = |shader, items, own: &[&wgpu::Buffer]| {
        let uniform = device.buffer(size_of::<Parameters>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let bindings = device.bind(shader, 0, &[&[&uniform, prefixes, batches], own].concat());
        Step { shader, items, uniform, bindings }
    };
    let mut steps = vec![
        step(Shader::Draw, 0..band.laws.all.len(), &for_draw),
        step(Shader::Scan, 0..band.row_count() * band.weights.plane_count(), &[row_starts]),
    ];
    let searches = chunks(0..2 * band.segments.all.len() / band.segments.set_len, MAX_VISITS / turns / quads);
    steps.extend(searches.map(|items| step(Shader::Search, items, &for_search)));

    let parameters = Parameters::new(band, skies.seed, quads);
    // A batch with several searches is too long for one submission, and so comes alone.
    let (first, later) = steps.split_at(steps.len().min(3));
    let (mut done, mut submission_skies) = (0, if later.is_empty() { 2 * batch_skies } else { batch_skies });
    while done < maxima.len() {
        let (started, first_quad) = (Instant::now(), (skies.first + done as u64) / 4);
        let end = maxima.len().min(done + submission_skies);
        let part = &mut maxima[done..end];
        let so_far: Vec<_> = part.iter().map(|z| reordered(z.max(NO_MAXIMUM).to_bits())).collect();
        device.queue.write_buffer(keys, 0, bytemuck::cast_slice(&so_far));
        device.queue.write_buffer(batches, 0, &[0; 4]);
        for Step { items, uniform, .. } in &steps {
            let own = Parameters { first_quad, items: [items.start as u32, items.end as u32], ..parameters };
            device.queue.write_buffer(uniform, 0, bytemuck::bytes_of(&own));
        }
        let mut submission = record(device, first, part.len().div_ceil(batch_skies), quads);
        for search in later.chunks(1) {
            std::mem::replace(&mut submission, record(device, search, 1, quads)).run(&[])?;
            band.control.proceed()?;
        }
        submission.encoder.copy_buffer_to_buffer(keys, 0, download, 0, size_of_val(part) as u64);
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

        band.advance(part.len())?;
        done = end;
        if later.is_empty() && started.elapsed() < SUBMISSION_TIME {
            submission_skies = most_skies.min(2 * submission_skies);
        }
    }
    gpu.trials.give_back(buffers);
    device.check()
}

fn upload<'a>(
    buffer: &'a mut Growing,
    device: &Device,
    values: &[impl bytemuck::Pod],
) -> Result<&'a wgpu::Buffer> {
    device.fit(size_of_val(values))?;
    Ok(buffer.holding(device, values, Usage::STORAGE))
}

fn record<'a>(device: &'a Device, steps: &[Step], batches: usize, quads: usize) -> Submission<'a> {
    let mut submission = Submission::new(device);
    submission.dispatch_all((0..batches).flat_map(|_| steps).map(|step| {
        let threads = step.items.len() * quads;
        (step.shader, &step.bindings, [threads.min(DISPATCH_WIDTH), threads.div_ceil(DISPATCH_WIDTH)])
    }));
    submission
}

/// From a float's bits to an integer that sorts like the float, and back.
fn reordered(bits: u32) -> u32 {
    bits ^ ((bits.cast_signed() >> 31).cast_unsigned() >> 1)
}

/// The most runs that a searching thread goes through.
fn search_turns(band: &NullBand) -> usize {
    let sets = band.segments.all.chunks(band.segments.set_len);
    let runs =
        sets.map(|set| set.iter().map(|segment| (segment.end_run - segment.first_run) as usize + 1).sum());
    runs.fold(1, usize::max) * band.weights.plane_count()
}

/// The most turns that the loops of any thread take.
fn most_turns(band: &NullBand, search_turns: usize) -> usize {
    // A draw takes few. A search may also need Z_Bi, which has a loop of its own, for four skies of four centres.
    const Z_BI_TURNS: usize = 4 * 4 * 12;
    let scan = band.row_starts.array_windows().map(|[start, end]| (end - start) / 4).fold(0, u32::max);
    (scan as usize).max(search_turns + band.radius_count() * Z_BI_TURNS)
}
