//! The buffers for one dispatch. They are slow to allocate, so each set serves many.

use super::Shader;
use super::device::{Device, failure};
use super::submission::Submission;
use super::upload::Parameters;
use crate::Result;
use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::{Pixels, Significances};
use fearless_simd::{Level, dispatch};
use wgpu::{BufferUsages as Usage, MapMode};

pub(super) const INPUT_BYTES: usize = size_of::<[f32; 4]>();
pub(super) const RESULT_BYTES: usize = size_of::<[f32; 2]>();

pub(super) struct Batch {
    /// In pixels.
    pub capacity: usize,
    /// Mapped whenever the batch is idle.
    upload: wgpu::Buffer,
    uniform: wgpu::Buffer,
    inputs: wgpu::Buffer,
    table: wgpu::Buffer,
    results: wgpu::Buffer,
    download: wgpu::Buffer,
    /// What `table` holds.
    grid: Option<Grid>,
    /// The length of each plane in `inputs`.
    pixels: u32,
}

impl Batch {
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        let capacity = capacity.next_power_of_two().max(GRID_PIXELS);
        let upload = device.buffer((capacity * INPUT_BYTES) as u64, Usage::MAP_WRITE | Usage::COPY_SRC);
        let uniform = device.buffer(size_of::<Parameters>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let inputs = device.buffer((capacity * INPUT_BYTES) as u64, Usage::STORAGE | Usage::COPY_DST);
        let table = device.buffer((GRID_PIXELS * RESULT_BYTES) as u64, Usage::STORAGE | Usage::COPY_DST);
        let results = device.buffer((capacity * RESULT_BYTES) as u64, Usage::STORAGE | Usage::COPY_SRC);
        let download = device.buffer((capacity * RESULT_BYTES) as u64, Usage::MAP_READ | Usage::COPY_DST);
        Submission::new(device).run(&[(&upload, MapMode::Write)])?;
        Ok(Self { capacity, upload, uniform, inputs, table, results, download, grid: None, pixels: 0 })
    }

    /// Uploads, computes and downloads in one submission. The inputs stay on the device.
    pub fn evaluate(&mut self, device: &Device, pixels: Pixels, out: Significances) -> Result<()> {
        let grid = pixels.table_alpha().map(Grid::new);
        if let Some(grid) = grid.filter(|&grid| self.grid != Some(grid)) {
            let mut submission = grid.with_pixels(|pairs| self.upload(device, pairs, GRID_PIXELS, None))?;
            self.dispatch(&mut submission);
            submission.encoder.copy_buffer_to_buffer(&self.results, 0, &self.table, 0, self.table.size());
            submission.run(&[(&self.upload, MapMode::Write)])?;
            self.grid = Some(grid);
        }

        let mut submission = self.upload(device, pixels, out.len(), grid)?;
        self.dispatch(&mut submission);
        submission.download(&self.results, &self.download, out.len() * RESULT_BYTES);
        submission.run(&[(&self.upload, MapMode::Write), (&self.download, MapMode::Read)])?;
        read_results(&self.download, None, out)?;
        device.check()
    }

    /// Fills the upload buffer, and records its transfer.
    fn upload<'a>(
        &mut self,
        device: &'a Device,
        pixels: Pixels,
        len: usize,
        table: Option<Grid>,
    ) -> Result<Submission<'a>> {
        let parameters = Parameters::new(pixels, len, table);
        let mut view = self.upload.get_mapped_range_mut(..parameters.input_bytes()).map_err(failure)?;
        parameters.write_inputs(pixels, len, &mut view.slice(..));
        drop(view);
        self.upload.unmap();
        device.write(&self.uniform, 0, &[parameters]);
        device.traffic().bytes_up += parameters.input_bytes();
        self.pixels = parameters.pixels;

        let mut submission = Submission::new(device);
        submission.encoder.copy_buffer_to_buffer(&self.upload, 0, &self.inputs, 0, parameters.input_bytes());
        Ok(submission)
    }

    /// Records the shader's run on the inputs that are on the device.
    pub fn dispatch(&self, submission: &mut Submission) {
        let buffers = [&self.uniform, &self.inputs, &self.table, &self.results];
        submission.dispatch(Shader::Significance, &buffers, [self.pixels as usize, 1]);
    }
}

/// Copies the shader's results from a mapped buffer, with NaN for the pixels that have no data, and unmaps it.
pub(super) fn read_results(
    download: &wgpu::Buffer,
    has_data: Option<&[bool]>,
    out: Significances,
) -> Result<()> {
    let view = download.get_mapped_range(..(out.len() * RESULT_BYTES) as u64).map_err(failure)?;
    let pairs: &[[f32; 2]] = bytemuck::try_cast_slice(&view).map_err(failure)?;
    dispatch!(Level::new(), _ => match (out.z_bi, has_data) {
        (None, _) => out.z_pl.iter_mut().zip(pairs).for_each(|(z_pl, pair)| *z_pl = pair[0]),
        (Some(z_bi), None) => {
            out.z_pl.iter_mut().zip(z_bi).zip(pairs).for_each(|((z_pl, z_bi), pair)| [*z_pl, *z_bi] = *pair);
        }
        (Some(z_bi), Some(has_data)) => {
            for (((z_pl, z_bi), pair), &has_data) in out.z_pl.iter_mut().zip(z_bi).zip(pairs).zip(has_data) {
                [*z_pl, *z_bi] = pair.map(|z| if has_data { z } else { f32::NAN });
            }
        }
    });
    drop(view);
    download.unmap();
    Ok(())
}
