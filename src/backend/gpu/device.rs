//! An open device whose failures come back as errors. wgpu's own default is to panic.

use super::{Adapter, Shader};
use crate::backend::constants::WORKGROUP_SIZE;
use crate::{Error, Result};
use std::fmt::Display;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use strum::VariantArray;

/// No submission takes near this long, even in software.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Device {
    pub handle: wgpu::Device,
    pub queue: wgpu::Queue,
    pipelines: [OnceLock<wgpu::ComputePipeline>; Shader::VARIANTS.len()],
    first_failure: Arc<OnceLock<String>>,
}

/// wgpu's messages run over several lines.
pub(super) fn failure(cause: impl Display) -> Error {
    let cause = cause.to_string();
    Error::Device(format!("the GPU failed: {}", cause.split_whitespace().collect::<Vec<_>>().join(" ")))
}

impl Device {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        // No optional features, and low limits but for the size of buffers, which null skies fill as far
        // as they can: whatever runs here runs on a laptop.
        let offered = adapter.handle.limits();
        let most = offered.max_storage_buffer_binding_size.min(offered.max_buffer_size).min(1 << 30);
        let mut required_limits =
            wgpu::Limits { max_storage_buffers_per_shader_stage: 8, ..wgpu::Limits::downlevel_defaults() };
        required_limits.max_storage_buffer_binding_size =
            required_limits.max_storage_buffer_binding_size.max(1 << most.ilog2());
        required_limits.max_buffer_size = required_limits.max_buffer_size.max(most);
        let request =
            adapter.handle.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() });
        let (handle, queue) = pollster::block_on(request).map_err(failure)?;

        let first_failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (first_failure.clone(), first_failure.clone());
        handle.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = on_error.set(error.to_string())));
        handle.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("device lost {message}")));

        let device = Self { handle, queue, pipelines: Default::default(), first_failure };
        device.pipeline(Shader::Significance);
        device.check()?;
        Ok(device)
    }

    /// Compiled when first needed.
    pub fn pipeline(&self, shader: Shader) -> &wgpu::ComputePipeline {
        self.pipelines[shader as usize].get_or_init(|| {
            let label = format!("{shader:?}");
            let module = self.handle.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: Some(&label),
                source: wgpu::ShaderSource::Wgsl(shader.source().into()),
            });
            self.handle.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(&label),
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions::default(),
                cache: None,
            })
        })
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.handle.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Records a shader's run over so many threads by so many, with its buffers in order of binding.
    pub fn dispatch(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        shader: Shader,
        buffers: &[&wgpu::Buffer],
        threads: [usize; 2],
    ) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        self.launch(&mut pass, shader, &self.bind(shader, buffers), threads);
    }

    pub fn bind(&self, shader: Shader, buffers: &[&wgpu::Buffer]) -> wgpu::BindGroup {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &self.pipeline(shader).get_bind_group_layout(0);
        self.handle.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    pub fn launch(
        &self,
        pass: &mut wgpu::ComputePass,
        shader: Shader,
        bindings: &wgpu::BindGroup,
        threads: [usize; 2],
    ) {
        pass.set_pipeline(self.pipeline(shader));
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups((threads[0] as u32).div_ceil(WORKGROUP_SIZE), threads[1] as u32, 1);
    }

    /// The most that one buffer can give a shader. A power of two.
    pub fn binding_bytes(&self) -> usize {
        self.handle.limits().max_storage_buffer_binding_size as usize
    }

    /// Gives `bytes` back if a buffer can hold so many.
    pub fn fit(&self, bytes: usize) -> Result<usize> {
        let too_large = || failure("the rows under one disc do not fit its buffers; use --backend cpu");
        Some(bytes).filter(|&bytes| bytes <= self.binding_bytes()).ok_or_else(too_large)
    }

    pub fn check(&self) -> Result<()> {
        self.first_failure.get().map_or(Ok(()), |cause| Err(failure(cause)))
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.handle.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    /// Runs the commands, and returns once they are done and the given buffers are mapped.
    pub fn run(
        &self,
        encoder: wgpu::CommandEncoder,
        to_map: &[(&wgpu::Buffer, wgpu::MapMode)],
    ) -> Result<()> {
        self.queue.submit([encoder.finish()]);
        let (sender, receiver) = mpsc::channel();
        for &(buffer, mode) in to_map {
            let sender = sender.clone();
            buffer.map_async(mode, .., move |mapped| _ = sender.send(mapped));
        }
        drop(sender);
        self.check()?;

        // `wgpu::Device::poll` panics on a lost device; the layer below it returns the error.
        let core = self.handle.as_core().ok_or_else(|| failure("not a native device"))?;
        core.poll(wgpu::wgt::PollType::Wait { submission_index: None, timeout: Some(PATIENCE) })
            .map_err(failure)?;
        self.check()?;
        // Another thread's poll may be the one that runs our callbacks.
        for _ in to_map {
            receiver.recv_timeout(PATIENCE).map_err(failure)?.map_err(failure)?;
        }
        Ok(())
    }
}
