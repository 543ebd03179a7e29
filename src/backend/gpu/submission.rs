//! Commands whose every workgroup is accounted for. Metal reports no failures, and other drivers may miss some,
//! so a lost dispatch would otherwise leave the previous block's values in a map.

use super::Shader;
use super::device::{Device, failure};
use crate::Result;
use crate::backend::constants::{COUNTERS, WORKGROUP_SIZE};
use wgpu::{BufferUsages as Usage, MapMode};

/// The counters of shaders/entry.wgsl, and the way back for them.
pub(super) struct Counters {
    on_device: wgpu::Buffer,
    download: wgpu::Buffer,
    bindings: [Option<wgpu::BindGroup>; Shader::ALL.len()],
}

pub(super) struct Submission<'a> {
    device: &'a Device,
    pub encoder: wgpu::CommandEncoder,
    counters: Counters,
    /// Like the counters, it wraps.
    workgroups: u32,
}

impl<'a> Submission<'a> {
    pub fn new(device: &'a Device) -> Self {
        let buffer = |usage| device.buffer(size_of::<[u32; COUNTERS]>() as u64, usage | Usage::COPY_DST);
        let counters = device.counters.take().unwrap_or_else(|| Counters {
            on_device: buffer(Usage::STORAGE | Usage::COPY_SRC),
            download: buffer(Usage::MAP_READ),
            bindings: Default::default(),
        });
        let encoder = device.handle.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        Self { device, encoder, counters, workgroups: 0 }
    }

    /// Records a shader's run over so many threads by so many, with its buffers in order of binding.
    pub fn dispatch(&mut self, shader: Shader, buffers: &[&wgpu::Buffer], threads: [usize; 2]) {
        self.dispatch_bound(shader, &self.device.bind(shader, 0, buffers), threads);
    }

    /// The same with buffers that are bound already.
    pub fn dispatch_bound(&mut self, shader: Shader, bindings: &wgpu::BindGroup, threads: [usize; 2]) {
        let (device, Counters { on_device, bindings: counting, .. }) = (self.device, &mut self.counters);
        let counting = counting[shader.index()].get_or_insert_with(|| device.bind(shader, 1, &[on_device]));
        let [width, height] = [(threads[0] as u32).div_ceil(WORKGROUP_SIZE), threads[1] as u32];
        self.workgroups = self.workgroups.wrapping_add(width.wrapping_mul(height));

        let mut pass = self.encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        pass.set_pipeline(device.pipeline(shader));
        pass.set_bind_group(0, bindings, &[]);
        pass.set_bind_group(1, &*counting, &[]);
        if !device.is_to_lose_dispatch() {
            pass.dispatch_workgroups(width, height, 1);
        }
    }

    /// Records a copy of so many bytes to a buffer that the host can map.
    pub fn download(&mut self, from: &wgpu::Buffer, to: &wgpu::Buffer, bytes: usize) {
        self.encoder.copy_buffer_to_buffer(from, 0, to, 0, bytes as u64);
        self.device.traffic().bytes_down += bytes as u64;
    }

    /// Returns once the commands are done and the given buffers are mapped.
    pub fn run(self, to_map: &[(&wgpu::Buffer, MapMode)]) -> Result<()> {
        let Self { device, mut encoder, counters, workgroups } = self;
        encoder.copy_buffer_to_buffer(&counters.on_device, 0, &counters.download, 0, None);
        let commands = encoder.finish();
        // Counting starts from a number that travels with the uploads, so it also shows if they or the copy back
        // were lost. No other thread may send them in between.
        let start = {
            let (mut traffic, mut starts) = (device.traffic(), [0; COUNTERS]);
            traffic.submissions = traffic.submissions.wrapping_add(1);
            starts[0] = traffic.submissions.wrapping_mul(0x9e37_79b9);
            device.queue.write_buffer(&counters.on_device, 0, bytemuck::cast_slice(&starts));
            device.queue.submit([commands]);
            starts[0]
        };
        device.wait(&[to_map, &[(&counters.download, MapMode::Read)]].concat())?;

        let view = counters.download.get_mapped_range(..).map_err(failure)?;
        let counts: &[u32] = bytemuck::try_cast_slice(&view).map_err(failure)?;
        if counts.iter().fold(0_u32, |sum, &count| sum.wrapping_add(count)) != start.wrapping_add(workgroups)
        {
            return Err(failure("it lost some of its work"));
        }
        drop(view);
        counters.download.unmap();
        device.counters.give_back(counters);
        Ok(())
    }
}
