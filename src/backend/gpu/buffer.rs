//! Buffers that are slow to allocate, and so are kept and grown.

use super::device::Device;
use wgpu::BufferUsages as Usage;

/// wgpu's default limit for a binding.
pub(super) const MAX_BINDING_BYTES: usize = 1 << 27;
/// A binding must hold at least one element, even of a list that is empty.
pub(super) const MIN_BUFFER_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Growing(Option<wgpu::Buffer>);

impl Growing {
    /// What it held is lost if it has to grow.
    pub fn at_least(&mut self, device: &Device, bytes: usize, usage: Usage) -> &wgpu::Buffer {
        self.0.take_if(|buffer| buffer.size() < bytes as u64);
        self.0.get_or_insert_with(|| {
            device.buffer(bytes.next_power_of_two().max(MIN_BUFFER_BYTES) as u64, usage)
        })
    }

    /// Sends the values before the next submission.
    pub fn holding(&mut self, device: &Device, values: &[impl bytemuck::Pod], usage: Usage) -> &wgpu::Buffer {
        let buffer = self.at_least(device, size_of_val(values), usage | Usage::COPY_DST);
        device.write(buffer, 0, values);
        buffer
    }
}
