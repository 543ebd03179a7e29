//! Disc sums on the device. They pass from shader to shader there; the host gets a copy of their digits
//! for the output maps and the checks.

use super::buffer::{Growing, MAX_BINDING_BYTES};
use super::device::failure;
use super::patches::PatchList;
use super::submission::Submission;
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::{ONE_ALPHA, RING_SUMS_WITH_ALPHA, TWO_ACCEPTANCES, VARYING_ALPHA};
use crate::backend::sums::{Band, Digits, MAX_TERMS, Outcomes, Rule, Summer};
use crate::backend::{Measurement, Significances};
use crate::parallel::chunks;
use crate::sky::{Footprint, Window};
use bytemuck::Zeroable;
use std::ops::Range;
use wgpu::{BufferUsages as Usage, MapMode};

const WORD: usize = size_of::<i32>();
/// So that a column plus an offset fits an i32.
const MAX_PLANE_LEN: usize = 1 << 29;

#[derive(Default)]
pub(super) struct BandBuffers {
    row_starts: Growing,
    pages: Vec<Growing>,
}

#[derive(Default)]
pub(super) struct WindowBuffers {
    list: PatchList,
    uniform: Growing,
    patches: Growing,
    runs: Growing,
    sums: Growing,
    download: Growing,
}

/// The `Parameters` of shaders/rule.wgsl.
#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
#[repr(C)]
struct RuleParameters {
    digits: [Digits; MAX_TERMS],
    len: u32,
    pixels: u32,
    alpha: f64,
    rule: [u32; 4],
}

/// A band that is on the device.
pub(super) struct GpuSummer<'a> {
    gpu: &'a Gpu,
    band: &'a Band<'a>,
    buffers: BandBuffers,
    row_starts: wgpu::Buffer,
    /// Each holds the same part of every plane of prefix sums.
    pages: Vec<(Range<usize>, wgpu::Buffer)>,
}

impl<'a> GpuSummer<'a> {
    pub fn new(gpu: &'a Gpu, band: &'a Band) -> Result<Self> {
        let (device, stored) = (&gpu.device, band.stored);
        if stored.plane_len() > MAX_PLANE_LEN {
            return Err(failure("the rows under one disc exceed its limit of 2^29 pixels"));
        }
        let mut buffers = gpu.bands.take().unwrap_or_default();
        let starts =
            (band.held.start..=band.held.end).map(|row| band.rows.pixels(band.held.start..row).len() as u32);
        let row_starts =
            buffers.row_starts.holding(device, &starts.collect::<Vec<_>>(), Usage::STORAGE).clone();

        let planes = stored.digit_count();
        let parts = chunks(0..stored.plane_len(), MAX_BINDING_BYTES / WORD / planes.max(1));
        buffers.pages.resize_with(parts.len(), Growing::default);
        let mut pages = vec![];
        for (part, page) in parts.zip(&mut buffers.pages) {
            let page = page.at_least(device, planes * part.len() * WORD, Usage::STORAGE | Usage::COPY_DST);
            for plane in 0..planes {
                let prefixes = bytemuck::cast_slice(&stored.prefixes(plane)[part.clone()]);
                device.queue.write_buffer(page, (plane * prefixes.len()) as u64, prefixes);
            }
            Submission::new(device).run(&[])?;
            pages.push((part, page.clone()));
        }
        Ok(Self { gpu, band, buffers, row_starts, pages })
    }

    /// Replaces these planes of `sums`.
    fn sum(
        &self,
        footprint: &Footprint,
        window: &Window,
        planes: Range<usize>,
        (buffers, sums): (&mut WindowBuffers, &wgpu::Buffer),
    ) -> Result<()> {
        let (device, len) = (&self.gpu.device, window.pixels.len());
        if planes.is_empty() {
            return Ok(());
        }
        let mut clearing = Submission::new(device);
        clearing.encoder.clear_buffer(
            sums,
            (planes.start * len * WORD) as u64,
            Some((planes.len() * len * WORD) as u64),
        );
        let mut clearing = Some(clearing);

        let WindowBuffers { list, uniform, patches, runs, .. } = buffers;
        let mut outcome = Ok(());
        let mut flush = |list: &mut PatchList| {
            let patches = patches.holding(device, &list.patches, Usage::STORAGE);
            let runs = runs.holding(device, &list.runs, Usage::STORAGE);
            for (part, page) in &self.pages {
                let (rows, first) = (self.band.held.len(), self.band.place(&window.pixels).start);
                let parameters = [
                    list.centres,
                    list.patches.len(),
                    rows,
                    first,
                    len,
                    planes.start,
                    part.start,
                    part.len(),
                ];
                let uniform = uniform.holding(device, &parameters.map(|word| word as u32), Usage::UNIFORM);
                let mut submission = clearing.take().unwrap_or_else(|| Submission::new(device));
                let bindings = [uniform, page, &self.row_starts, patches, runs, sums];
                submission.dispatch(Shader::Sums, &bindings, [list.centres, planes.len()]);
                if outcome.is_ok() {
                    outcome = self.band.control.proceed().and_then(|()| submission.run(&[]));
                }
            }
            list.clear();
        };
        footprint
            .patches(window, &mut |patch| list.add(&patch, self.band.held.start, planes.len(), &mut flush));
        flush(list);
        outcome
    }

    fn rule_parameters(&self, len: usize, pixels: u32) -> RuleParameters {
        let (rule, alpha) = match self.band.rule {
            Rule::OneAlpha(alpha) => (ONE_ALPHA, alpha),
            Rule::VaryingAlpha => (VARYING_ALPHA, 1.0),
            Rule::RingSumsWithAlpha => (RING_SUMS_WITH_ALPHA, 1.0),
            Rule::RingSumsWithAcceptances | Rule::OwnRing => (TWO_ACCEPTANCES, 1.0),
        };
        let digits = std::array::from_fn(|term| {
            self.band.stored.digits.get(term).copied().unwrap_or(Digits::zeroed())
        });
        RuleParameters { digits, len: len as u32, pixels, alpha, rule: [rule; 4] }
    }
}

impl Summer for GpuSummer<'_> {
    fn evaluate(&self, window: &Window, out: &mut Outcomes) -> Result<()> {
        let (device, band, len) = (&self.gpu.device, self.band, window.pixels.len());
        let bytes = band.stored.digit_count() * len * WORD;
        let (mut buffers, mut batch) = (self.gpu.windows.take().unwrap_or_default(), self.gpu.batch(len)?);
        let sums =
            buffers.sums.at_least(device, bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST).clone();
        if let Some(background) = &band.background {
            self.sum(background, window, band.planes(false), (&mut buffers, &sums))?;
        }
        for (discs, outcome) in band.discs.iter().zip(out.prepare(band, len)?.1) {
            self.sum(discs, window, band.planes(true), (&mut buffers, &sums))?;
            let download = buffers.download.at_least(device, bytes, Usage::MAP_READ | Usage::COPY_DST);
            let mut submission = Submission::new(device);
            submission.encoder.copy_buffer_to_buffer(&sums, 0, download, 0, bytes as u64);
            let (inputs, pixels) = batch.inputs_for(device, len);
            let uniform =
                buffers.uniform.holding(device, &[self.rule_parameters(len, pixels)], Usage::UNIFORM);
            submission.dispatch(Shader::Rule, &[uniform, &sums, inputs], [len, 1]);
            batch.finish(device, submission, (download, MapMode::Read), outcome.for_evaluation().1)?;

            let digit_sums = download.get_mapped_range(..).map_err(failure)?;
            outcome.combine_digits(band, window, bytemuck::try_cast_slice(&digit_sums).map_err(failure)?);
            drop(digit_sums);
            download.unmap();
            let (pixels, Significances { z_pl, z_bi }) = outcome.for_evaluation();
            for values in [Some(z_pl), z_bi].into_iter().flatten() {
                for (index, z) in values.iter_mut().enumerate() {
                    *z = if Measurement::at(pixels, index).is_some() { *z } else { f32::NAN };
                }
            }
        }
        self.gpu.windows.give_back(buffers);
        self.gpu.batches.give_back(batch);
        Ok(())
    }
}

impl Drop for GpuSummer<'_> {
    fn drop(&mut self) {
        self.gpu.bands.give_back(std::mem::take(&mut self.buffers));
    }
}
