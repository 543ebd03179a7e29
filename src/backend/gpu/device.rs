//! An open device whose failures come back as errors. wgpu's own default is to panic.

use super::{Adapter, shader_source};
use crate::{Error, Result};
use std::fmt::Display;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

/// No submission takes near this long, even in software.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Device {
    pub handle: wgpu::Device,
    pub queue: wgpu::Queue,
    pub pipeline: wgpu::ComputePipeline,
    first_failure: Arc<OnceLock<String>>,
}

/// wgpu's messages run over several lines.
pub(super) fn failure(cause: impl Display) -> Error {
    let cause = cause.to_string();
    Error::Device(format!("the GPU failed: {}", cause.split_whitespace().collect::<Vec<_>>().join(" ")))
}

impl Device {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        // Default limits and no optional features: whatever runs here runs on a laptop.
        let request = adapter.handle.request_device(&wgpu::DeviceDescriptor::default());
        let (handle, queue) = pollster::block_on(request).map_err(failure)?;

        let first_failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (first_failure.clone(), first_failure.clone());
        handle.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = on_error.set(error.to_string())));
        handle.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("device lost {message}")));

        let module = handle.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("significance"),
            source: wgpu::ShaderSource::Wgsl(shader_source().into()),
        });
        let pipeline = handle.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("significance"),
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions::default(),
            cache: None,
        });
        let device = Self { handle, queue, pipeline, first_failure };
        device.check()?;
        Ok(device)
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
