//! The buffers for one dispatch. They are slow to allocate, so each set serves many.

use super::Shader;
use super::device::{Device, failure};
use super::submission::Submission;
use super::upload::Parameters;
use crate::Result;
use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::{Pixels, Significances};
use wgpu::{BufferUsages as Usage, MapMode};

const INPUT_BYTES: u64 = size_of::<[f32; 4]>() as u64;
const RESULT_BYTES: u64 = size_of::<[f32; 2]>() as u64;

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
        let upload = device.buffer(capacity as u64 * INPUT_BYTES, Usage::MAP_WRITE | Usage::COPY_SRC);
        let uniform = device.buffer(size_of::<Parameters>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let inputs = device.buffer(capacity as u64 * INPUT_BYTES, Usage::STORAGE | Usage::COPY_DST);
        let table = device.buffer(GRID_PIXELS as u64 * RESULT_BYTES, Usage::STORAGE | Usage::COPY_DST);
        let results = device.buffer(capacity as u64 * RESULT_BYTES, Usage::STORAGE | Usage::COPY_SRC);
        let download = device.buffer(capacity as u64 * RESULT_BYTES, Usage::MAP_READ | Usage::COPY_DST);
        device.wait(&[(&upload, MapMode::Write)])?;
        Ok(Self { capacity, upload, uniform, inputs, table, results, download, grid: None, pixels: 0 })
    }

    /// Uploads, computes and downloads in one submission. The inputs stay on the device.
    pub fn evaluate(&mut self, device: &Device, pixels: Pixels, out: Significances) -> Result<()> {
        let grid = pixels.scalar_alpha().map(Grid::new);
        if let Some(grid) = grid.filter(|&grid| self.grid != Some(grid)) {
            let mut submission = grid.with_pixels(|pairs| self.upload(device, pairs, GRID_PIXELS, None))?;
            self.dispatch(&mut submission);
            submission.encoder.copy_buffer_to_buffer(&self.results, 0, &self.table, 0, self.table.size());
            submission.run(&[(&self.upload, MapMode::Write)])?;
            self.grid = Some(grid);
        }

        let submission = self.upload(device, pixels, out.len(), grid)?;
        self.finish(device, submission, (&self.upload, MapMode::Write), out)
    }

    /// Runs the commands that make the inputs, then computes and downloads. Maps one more buffer meanwhile.
    pub fn finish(
        &self,
        device: &Device,
        mut submission: Submission,
        to_map: (&wgpu::Buffer, MapMode),
        out: Significances,
    ) -> Result<()> {
        let result_bytes = out.len() as u64 * RESULT_BYTES;
        self.dispatch(&mut submission);
        submission.encoder.copy_buffer_to_buffer(&self.results, 0, &self.download, 0, result_bytes);
        submission.run(&[to_map, (&self.download, MapMode::Read)])?;

        let view = self.download.get_mapped_range(..result_bytes).map_err(failure)?;
        let pairs: &[[f32; 2]] = bytemuck::try_cast_slice(&view).map_err(failure)?;
        for (column, values) in [Some(out.z_pl), out.z_bi].into_iter().flatten().enumerate() {
            values.iter_mut().zip(pairs).for_each(|(z, pair)| *z = pair[column]);
        }
        drop(view);
        self.download.unmap();
        device.check()
    }

    /// For another shader to fill with so many pixels: the inputs, and the length of their four planes.
    pub fn inputs_for(&mut self, device: &Device, len: usize) -> (&wgpu::Buffer, u32) {
        self.set_parameters(device, Parameters::with_alpha_plane(len));
        (&self.inputs, self.pixels)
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
        self.set_parameters(device, parameters);

        let mut submission = Submission::new(device);
        submission.encoder.copy_buffer_to_buffer(&self.upload, 0, &self.inputs, 0, parameters.input_bytes());
        Ok(submission)
    }

    fn set_parameters(&mut self, device: &Device, parameters: Parameters) {
        device.queue.write_buffer(&self.uniform, 0, bytemuck::bytes_of(&parameters));
        self.pixels = parameters.pixels;
    }

    /// Records the shader's run on the inputs that are on the device.
    pub fn dispatch(&self, submission: &mut Submission) {
        let buffers = [&self.uniform, &self.inputs, &self.table, &self.results];
        submission.dispatch(Shader::Significance, &buffers, [self.pixels as usize, 1]);
    }
}
