//! Disc sums on the device. They pass from shader to shader there, and the host gets a copy of their digits only
//! if it needs the sums of every pixel.

use super::batch::{INPUT_BYTES, RESULT_BYTES, read_results};
use super::buffer::{Growing, MAX_BINDING_BYTES};
use super::device::failure;
use super::submission::Submission;
use super::upload::Parameters;
use super::{Gpu, Shader};
use crate::Result;
use crate::backend::constants::{ONE_ALPHA, RING_SUMS_WITH_ALPHA, TWO_ACCEPTANCES, VARYING_ALPHA};
use crate::backend::patch_list::PatchList;
use crate::backend::sums::{
    Digits, MAX_TERMS, Rule, Tile, UploadedTile, Wanted, WindowResult, WindowResults,
};
use crate::backend::{MAX_COUNT, Measurement};
use crate::parallel::chunks;
use crate::sky::{Footprint, Window};
use bytemuck::Zeroable;
use std::ops::Range;
use wgpu::{BufferUsages as Usage, MapMode};

const WORD: usize = size_of::<i32>();
/// So that a column plus an offset fits an i32.
const MAX_PLANE_LEN: usize = 1 << 29;
/// The runs that one submission visits, at about a second on the slowest GPU.
const MAX_VISITS: usize = 1 << 30;
/// Finding one pixel's sums on the host means going through all patches.
const MAX_PATCHES_ON_DEMAND: usize = 1 << 11;

#[derive(Default)]
pub(super) struct TileBuffers {
    row_starts: Growing,
    pages: Vec<Growing>,
}

#[derive(Default)]
pub(super) struct WindowBuffers {
    background: PatchList,
    sums: Growing,
    inputs: Growing,
    results: Growing,
    /// By radius.
    downloads: Vec<Downloads>,
}

#[derive(Default)]
struct Downloads {
    digit_sums: Growing,
    results: Growing,
}

/// A window's commands. They go in one submission unless that would run too long.
struct Commands<'a> {
    submission: Submission<'a>,
    visits: usize,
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

/// A tile that is on the device.
pub(super) struct GpuTile<'a> {
    gpu: &'a Gpu,
    tile: &'a Tile<'a>,
    buffers: TileBuffers,
    row_starts: wgpu::Buffer,
    /// Each holds the same part of every plane of prefix sums.
    pages: Vec<(Range<usize>, wgpu::Buffer)>,
}

impl<'a> GpuTile<'a> {
    pub fn new(gpu: &'a Gpu, tile: &'a Tile) -> Result<Self> {
        let (device, memory) = (&gpu.device, tile.memory);
        if memory.plane_len() > MAX_PLANE_LEN {
            return Err(failure("the rows under one disc exceed its limit of 2^29 pixels"));
        }
        let mut buffers = gpu.tiles.take().unwrap_or_default();
        let starts =
            (tile.held.start..=tile.held.end).map(|row| tile.rows.pixels(tile.held.start..row).len() as u32);
        let row_starts =
            buffers.row_starts.holding(device, &starts.collect::<Vec<_>>(), Usage::STORAGE).clone();

        let planes = memory.digit_count();
        let parts = chunks(0..memory.plane_len(), MAX_BINDING_BYTES / WORD / planes.max(1));
        buffers.pages.resize_with(parts.len(), Growing::default);
        let mut pages = vec![];
        for (part, page) in parts.zip(&mut buffers.pages) {
            let page = page.at_least(device, planes * part.len() * WORD, Usage::STORAGE | Usage::COPY_DST);
            for plane in 0..planes {
                device.write(page, plane * part.len() * WORD, &memory.prefixes(plane)[part.clone()]);
            }
            Submission::new(device).run(&[])?;
            pages.push((part, page.clone()));
        }
        Ok(Self { gpu, tile, buffers, row_starts, pages })
    }

    /// Records commands that replace these planes of `sums`. Says whether `list` then has all of the window's discs.
    fn sum(
        &self,
        footprint: &Footprint,
        window: &Window,
        planes: Range<usize>,
        sums: &wgpu::Buffer,
        list: &mut PatchList,
        commands: &mut Commands<'a>,
    ) -> Result<bool> {
        let (device, tile, len) = (&self.gpu.device, self.tile, window.pixels.len());
        list.clear();
        list.wraps = footprint.wraps();
        if planes.is_empty() {
            return Ok(true);
        }
        let [start, bytes] = [planes.start, planes.len()].map(|planes| (planes * len * WORD) as u64);
        commands.submission.encoder.clear_buffer(sums, start, Some(bytes));

        let mut record = |list: &PatchList| {
            let patches = device.holding(&list.patches, Usage::STORAGE);
            let runs = device.holding(&list.runs, Usage::STORAGE);
            for (portion, (part, page)) in
                list.portions.iter().flat_map(|portion| self.pages.iter().map(move |page| (portion, page)))
            {
                if commands.visits > MAX_VISITS {
                    commands.submit(self)?;
                }
                let parameters = [
                    portion.patches.start,
                    portion.patches.end,
                    portion.centres,
                    list.wraps.into(),
                    tile.held.len(),
                    tile.place(&window.pixels).start,
                    len,
                    planes.start,
                    part.start,
                    part.len(),
                ];
                let uniform = device.holding(&parameters.map(|word| word as u32), Usage::UNIFORM);
                let bindings = [&uniform, page, &self.row_starts, &patches, &runs, sums];
                commands.submission.dispatch(Shader::Sums, &bindings, [portion.centres, planes.len()]);
                commands.visits += portion.visits;
            }
            // The lists stay on the device until they have been used.
            if list.is_full() { commands.submit(self) } else { Ok(()) }
        };
        let (mut outcome, mut is_whole) = (Ok(()), true);
        footprint.wrapping_patches(window, &mut |patch| {
            if list.is_full() {
                outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| record(list));
                list.clear();
                is_whole = false;
            }
            list.add(&patch, tile.held.start, planes.len());
        });
        outcome.and_then(|()| record(list)).map(|()| is_whole)
    }

    /// Whether the significances alone tell the host all that it needs of most pixels: that is so if the sums
    /// cannot exceed a limit, lack an alpha, or take in an excluded pixel.
    fn can_keep_sums(&self) -> bool {
        let memory = self.tile.memory;
        matches!(self.tile.rule, Rule::OneAlpha(_))
            && memory.digits[0].planes().is_empty()
            && memory.largest_sum <= MAX_COUNT
    }

    /// The shaders know nothing of pixels without data, so those are blanked here.
    fn read_results(
        &self,
        download: &wgpu::Buffer,
        window: &Window,
        outcome: &mut WindowResult,
    ) -> Result<()> {
        let (sums, out) = outcome.for_evaluation();
        if let Rule::OneAlpha(_) = self.tile.rule {
            return read_results(download, Some(self.tile.has_data(window)), out);
        }
        let has_data: Vec<_> = (0..out.len()).map(|index| Measurement::at(sums, index).is_some()).collect();
        read_results(download, Some(&has_data), out)
    }

    fn rule_parameters(&self, len: usize, pixels: u32) -> RuleParameters {
        let (rule, alpha) = match self.tile.rule {
            Rule::OneAlpha(alpha) => (ONE_ALPHA, alpha),
            Rule::VaryingAlpha => (VARYING_ALPHA, 1.0),
            Rule::RingSumsWithAlpha => (RING_SUMS_WITH_ALPHA, 1.0),
            Rule::RingSumsWithAcceptances | Rule::OwnRing => (TWO_ACCEPTANCES, 1.0),
        };
        let digits = std::array::from_fn(|term| {
            self.tile.memory.digits.get(term).copied().unwrap_or(Digits::zeroed())
        });
        RuleParameters { digits, len: len as u32, pixels, alpha, rule: [rule; 4] }
    }
}

impl<'a> Commands<'a> {
    fn submit(&mut self, uploaded: &GpuTile<'a>) -> Result<()> {
        self.visits = 0;
        std::mem::replace(&mut self.submission, Submission::new(&uploaded.gpu.device)).run(&[])?;
        uploaded.tile.control.proceed()
    }
}

impl UploadedTile for GpuTile<'_> {
    fn evaluate(&self, window: &Window, wanted: Wanted, out: &mut WindowResults) -> Result<()> {
        let (device, tile, len) = (&self.gpu.device, self.tile, window.pixels.len());
        let (sum_bytes, parameters) =
            (tile.memory.digit_count() * len * WORD, Parameters::with_alpha_plane(len));
        let padded = parameters.pixels as usize;
        let mut buffers = self.gpu.windows.take().unwrap_or_default();
        let WindowBuffers { background, sums, inputs, results, downloads } = &mut buffers;
        let sums = sums.at_least(device, sum_bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let inputs = inputs.at_least(device, padded * INPUT_BYTES, Usage::STORAGE);
        let results = results.at_least(device, padded * RESULT_BYTES, Usage::STORAGE | Usage::COPY_SRC);
        let for_rule = device.holding(&[self.rule_parameters(len, parameters.pixels)], Usage::UNIFORM);
        let for_significance = device.holding(&[parameters], Usage::UNIFORM);
        downloads.resize_with(tile.discs.len(), Downloads::default);

        let mut commands = Commands { submission: Submission::new(device), visits: 0 };
        if let Some(footprint) = &tile.background {
            self.sum(footprint, window, tile.planes(false), sums, background, &mut commands)?;
        }
        let outcomes = out.prepare(tile, len)?.1;
        let (mut to_map, readable) = (vec![], Usage::MAP_READ | Usage::COPY_DST);
        for ((discs, outcome), downloads) in tile.discs.iter().zip(&mut *outcomes).zip(downloads) {
            let is_whole =
                self.sum(discs, window, tile.planes(true), sums, &mut outcome.discs, &mut commands)?;
            outcome.is_on_demand = wanted == Wanted::Significances
                && self.can_keep_sums()
                && is_whole
                && outcome.discs.patches.len() <= MAX_PATCHES_ON_DEMAND;
            let submission = &mut commands.submission;
            if !outcome.is_on_demand {
                let download = downloads.digit_sums.at_least(device, sum_bytes, readable);
                submission.download(sums, download, sum_bytes);
                to_map.push((download, MapMode::Read));
            }
            if wanted != Wanted::Sums {
                submission.dispatch(Shader::Rule, &[&for_rule, sums, inputs], [len, 1]);
                // With an alpha for each pixel no table is read, so any buffer can stand for it.
                submission.dispatch(
                    Shader::Significance,
                    &[&for_significance, inputs, inputs, results],
                    [padded, 1],
                );
                let download = downloads.results.at_least(device, len * RESULT_BYTES, readable);
                submission.download(results, download, len * RESULT_BYTES);
                to_map.push((download, MapMode::Read));
            }
        }
        commands.submission.run(&to_map)?;

        let mut downloads = to_map.into_iter().map(|(download, _)| download);
        for outcome in outcomes {
            if !outcome.is_on_demand
                && let Some(download) = downloads.next()
            {
                let digit_sums = download.get_mapped_range(..).map_err(failure)?;
                outcome.combine_digits(tile, window, bytemuck::try_cast_slice(&digit_sums).map_err(failure)?);
                drop(digit_sums);
                download.unmap();
            }
            if wanted != Wanted::Sums
                && let Some(download) = downloads.next()
            {
                self.read_results(download, window, outcome)?;
            }
        }
        self.gpu.windows.give_back(buffers);
        device.check()
    }
}

impl Drop for GpuTile<'_> {
    fn drop(&mut self) {
        self.gpu.tiles.give_back(std::mem::take(&mut self.buffers));
    }
}
