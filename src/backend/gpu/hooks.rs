//! What the tests and benches/counts need to see of a GPU, and to do to it. No other build has these.

pub use super::device::Traffic;
pub use super::shader::Shader;

use super::{Gpu, NullTile, dispatches::BatchPlan};
use crate::backend::constants::WORKGROUP_SIZE;

/// The most pixels in one dispatch.
pub const DISPATCH_PIXELS: usize = Gpu::DISPATCH_PIXELS;

/// Takes the device to hang, and fails, if it is silent for so long.
pub fn set_patience(gpu: &mut Gpu, patience: std::time::Duration) {
    gpu.device.patience = patience;
}

/// Leaves out the dispatch that comes after so many more.
pub fn lose_dispatch(gpu: &Gpu, after: u16) {
    gpu.lose_dispatch(after);
}

/// As if the driver had lost it.
pub fn destroy(gpu: &Gpu) {
    gpu.device.handle.destroy();
}

/// Since it was opened.
pub fn traffic(gpu: &Gpu) -> Traffic {
    *gpu.device.traffic()
}

/// The workgroups in each dispatch of one batch, out of so many null skies.
pub fn workgroups(gpu: &Gpu, tile: &NullTile, skies: usize) -> Vec<usize> {
    let batch = BatchPlan::new(tile, skies, gpu.binding_bytes());
    batch.dispatches.iter().map(|dispatch| dispatch.threads.div_ceil(WORKGROUP_SIZE as usize)).collect()
}
