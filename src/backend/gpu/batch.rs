//! The buffers for one dispatch. They are slow to allocate, so each set serves many.

use super::device::{Device, failure};
use super::upload::Parameters;
use crate::Result;
use crate::backend::constants::WORKGROUP_SIZE;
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
    bindings: wgpu::BindGroup,
    /// What `table` holds.
    grid: Option<Grid>,
    /// The length of each plane in `inputs`.
    pixels: u32,
}

impl Batch {
    pub fn new(device: &Device, capacity: usize) -> Result<Self> {
        let capacity = capacity.next_power_of_two().max(GRID_PIXELS);
        let buffer = |size, usage: Usage| {
            let mapped_at_creation = false;
            device.handle.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation,
            })
        };
        let upload = buffer(capacity as u64 * INPUT_BYTES, Usage::MAP_WRITE | Usage::COPY_SRC);
        let uniform = buffer(size_of::<Parameters>() as u64, Usage::UNIFORM | Usage::COPY_DST);
        let inputs = buffer(capacity as u64 * INPUT_BYTES, Usage::STORAGE | Usage::COPY_DST);
        let table = buffer(GRID_PIXELS as u64 * RESULT_BYTES, Usage::STORAGE | Usage::COPY_DST);
        let results = buffer(capacity as u64 * RESULT_BYTES, Usage::STORAGE | Usage::COPY_SRC);
        let download = buffer(capacity as u64 * RESULT_BYTES, Usage::MAP_READ | Usage::COPY_DST);
        let entries: Vec<_> = (0..)
            .zip([&uniform, &inputs, &table, &results])
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &device.pipeline.get_bind_group_layout(0);
        let bindings = device.handle.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        device.run(device.encoder(), &[(&upload, MapMode::Write)])?;
        Ok(Self {
            capacity,
            upload,
            uniform,
            inputs,
            table,
            results,
            download,
            bindings,
            grid: None,
            pixels: 0,
        })
    }

    /// Uploads, computes and downloads in one submission. The inputs stay on the device.
    pub fn evaluate(&mut self, device: &Device, pixels: Pixels, out: Significances) -> Result<()> {
        let grid = pixels.scalar_alpha().map(Grid::new);
        if let Some(grid) = grid.filter(|&grid| self.grid != Some(grid)) {
            let mut encoder = grid.with_pixels(|pairs| self.record(device, pairs, GRID_PIXELS, None))?;
            encoder.copy_buffer_to_buffer(&self.results, 0, &self.table, 0, self.table.size());
            device.run(encoder, &[(&self.upload, MapMode::Write)])?;
            self.grid = Some(grid);
        }

        let result_bytes = out.len() as u64 * RESULT_BYTES;
        let mut encoder = self.record(device, pixels, out.len(), grid)?;
        encoder.copy_buffer_to_buffer(&self.results, 0, &self.download, 0, result_bytes);
        device.run(encoder, &[(&self.upload, MapMode::Write), (&self.download, MapMode::Read)])?;

        let view = self.download.get_mapped_range(..result_bytes).map_err(failure)?;
        let pairs: &[[f32; 2]] = bytemuck::try_cast_slice(&view).map_err(failure)?;
        for (column, values) in [Some(out.z_pl), out.z_bi].into_iter().flatten().enumerate() {
            values.iter_mut().zip(pairs).for_each(|(z, pair)| *z = pair[column]);
        }
        drop(view);
        self.download.unmap();
        device.check()
    }

    /// Fills the upload buffer, and records its transfer and the dispatch.
    fn record(
        &mut self,
        device: &Device,
        pixels: Pixels,
        len: usize,
        table: Option<Grid>,
    ) -> Result<wgpu::CommandEncoder> {
        let parameters = Parameters::new(pixels, len, table);
        let mut view = self.upload.get_mapped_range_mut(..parameters.input_bytes()).map_err(failure)?;
        parameters.write_inputs(pixels, len, &mut view.slice(..));
        drop(view);
        self.upload.unmap();
        device.queue.write_buffer(&self.uniform, 0, bytemuck::bytes_of(&parameters));
        self.pixels = parameters.pixels;

        let mut encoder = device.encoder();
        encoder.copy_buffer_to_buffer(&self.upload, 0, &self.inputs, 0, parameters.input_bytes());
        self.dispatch(device, &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default()));
        Ok(encoder)
    }

    /// Runs the shader on the inputs that are on the device.
    pub fn dispatch(&self, device: &Device, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&device.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(self.pixels.div_ceil(WORKGROUP_SIZE), 1, 1);
    }
}
