//! An open device whose failures come back as errors. wgpu's own default is to panic.

use super::buffer::MIN_BUFFER_BYTES;
use super::submission::Counters;
use super::{Adapter, Shader};
use crate::parallel::Pool;
use crate::{Error, Result};
use std::fmt::Display;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::time::Duration;

/// No submission takes near this long, on hardware or in software.
const HARDWARE_PATIENCE: Duration = Duration::from_secs(20);
const SOFTWARE_PATIENCE: Duration = Duration::from_secs(120);

/// What has passed between the host and a device. It is the same on software as on hardware.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// The host waits once for each.
    pub submissions: u32,
    /// To the device.
    pub bytes_up: u64,
    /// From the device.
    pub bytes_down: u64,
}

pub(super) struct Device {
    pub handle: wgpu::Device,
    pub queue: wgpu::Queue,
    pipelines: [OnceLock<wgpu::ComputePipeline>; Shader::ALL.len()],
    first_failure: Arc<OnceLock<String>>,
    pub counters: Pool<Counters>,
    traffic: Mutex<Traffic>,
    /// After this, it is taken to hang.
    pub patience: Duration,
    /// The dispatches before one that is left out on purpose; negative for none.
    pub dispatches_before_loss: AtomicIsize,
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

        let device = Self {
            handle,
            queue,
            pipelines: Default::default(),
            first_failure,
            counters: Pool::default(),
            traffic: Mutex::default(),
            patience: if adapter.is_hardware() { HARDWARE_PATIENCE } else { SOFTWARE_PATIENCE },
            dispatches_before_loss: AtomicIsize::new(-1),
        };
        device.pipeline(Shader::Significance);
        device.check()?;
        Ok(device)
    }

    /// Compiled when first needed.
    pub fn pipeline(&self, shader: Shader) -> &wgpu::ComputePipeline {
        self.pipelines[shader.index()].get_or_init(|| {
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

    /// Sends the values before the next submission.
    pub fn write(&self, buffer: &wgpu::Buffer, offset: usize, values: &[impl bytemuck::Pod]) {
        self.queue.write_buffer(buffer, offset as u64, bytemuck::cast_slice(values));
        self.traffic().bytes_up += size_of_val(values) as u64;
    }

    /// A new buffer that will hold the values by the next submission.
    pub fn holding(&self, values: &[impl bytemuck::Pod], usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let size = size_of_val(values).max(MIN_BUFFER_BYTES) as u64;
        let buffer = self.buffer(size, usage | wgpu::BufferUsages::COPY_DST);
        self.write(&buffer, 0, values);
        buffer
    }

    /// The buffers are in order of binding.
    pub fn bind(&self, shader: Shader, group: u32, buffers: &[&wgpu::Buffer]) -> wgpu::BindGroup {
        let entries: Vec<_> = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &self.pipeline(shader).get_bind_group_layout(group);
        self.handle.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    /// The most that one buffer can give a shader. A power of two.
    pub fn binding_bytes(&self) -> usize {
        self.handle.limits().max_storage_buffer_binding_size as usize
    }

    /// Gives `bytes` back if a buffer can hold so many.
    pub fn fit(&self, bytes: usize) -> Result<usize> {
        let too_large = || failure("the rows under one disc do not fit its buffers; use `backend=cpu`");
        Some(bytes).filter(|&bytes| bytes <= self.binding_bytes()).ok_or_else(too_large)
    }

    pub fn check(&self) -> Result<()> {
        self.first_failure.get().map_or(Ok(()), |cause| Err(failure(cause)))
    }

    pub fn is_to_lose_dispatch(&self) -> bool {
        self.dispatches_before_loss.fetch_sub(1, Relaxed) == 0
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once all that was submitted is done and the given buffers are mapped.
    pub fn wait(&self, to_map: &[(&wgpu::Buffer, wgpu::MapMode)]) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        for &(buffer, mode) in to_map {
            let sender = sender.clone();
            buffer.map_async(mode, .., move |mapped| _ = sender.send(mapped));
        }
        drop(sender);
        self.check()?;

        // `wgpu::Device::poll` panics on a lost device; the layer below it returns the error.
        let core = self.handle.as_core().ok_or_else(|| failure("not a native device"))?;
        let wait = wgpu::wgt::PollType::Wait { submission_index: None, timeout: Some(self.patience) };
        core.poll(wait).map_err(|cause| self.abandon(cause))?;
        self.check()?;
        // Another thread's poll may be the one that runs our callbacks.
        for _ in to_map {
            receiver.recv_timeout(self.patience).map_err(|cause| self.abandon(cause))?.map_err(failure)?;
        }
        Ok(())
    }

    /// Closing the queue of a device that hangs would wait for ever, so it is never closed.
    fn abandon(&self, cause: impl Display) -> Error {
        std::mem::forget((self.queue.clone(), self.handle.clone()));
        failure(self.first_failure.get_or_init(|| cause.to_string()))
    }
}
