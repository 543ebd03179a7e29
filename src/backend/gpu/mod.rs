//! The host's side of the compute shaders. It prepares inputs and moves bytes; every value, the table
//! for small counts included, is computed on the device.

mod adapter;
mod batch;
mod buffer;
mod device;
mod dispatches;
mod shader;
mod submission;
mod sums;
mod trials;
mod upload;

pub use adapter::Adapter;
pub use device::Traffic;
pub use shader::Shader;

use super::constants::WORKGROUP_SIZE;
use super::{Backend, Band, Kind, NullBand, Pixels, Schedule, Significances, Skies, Summer};
use crate::Result;
use crate::parallel::Pool;
use batch::Batch;
use device::Device;
use std::ops::Range;
use submission::Submission;
use sums::{BandBuffers, GpuSummer, WindowBuffers};

/// Drivers are reported to crash when several threads look for adapters or open devices at once.
static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// The GPU back end.
pub struct Gpu {
    batches: Pool<Batch>,
    bands: Pool<BandBuffers>,
    windows: Pool<WindowBuffers>,
    trials: Pool<trials::TrialBuffers>,
    is_hardware: bool,
    device: Device,
    description: String,
}

impl Gpu {
    pub(crate) const MAX_BINDING_BYTES: usize = buffer::MAX_BINDING_BYTES;
    /// The most pixels in one dispatch: their inputs just fill wgpu's default limit for a binding.
    pub const DISPATCH_PIXELS: usize = buffer::MAX_BINDING_BYTES / size_of::<[f32; 4]>();
    /// More threads than this would only queue for the bus, each holding its own buffers.
    pub(super) const MAX_THREADS: usize = 16;

    /// Opens the adapter and compiles the shader.
    pub fn new(adapter: &Adapter) -> Result<Self> {
        let _alone = OPENING.lock();
        Ok(Self {
            batches: Pool::default(),
            bands: Pool::default(),
            windows: Pool::default(),
            trials: Pool::default(),
            is_hardware: adapter.is_hardware(),
            device: Device::open(adapter)?,
            description: adapter.description(),
        })
    }

    /// The GPU that `auto` may take, with all its shaders compiled so that timing it is fair.
    pub(crate) fn for_auto() -> Result<Option<Self>> {
        let Some(adapter) = Adapter::best().ok().filter(Adapter::suits_auto) else { return Ok(None) };
        let gpu = Self::new(&adapter)?;
        Shader::ALL.into_iter().for_each(|shader| _ = gpu.device.pipeline(shader));
        gpu.device.check().map(|()| Some(gpu))
    }

    /// Takes the device to hang, and fails, if it is silent for so long.
    pub fn set_patience(&mut self, patience: std::time::Duration) {
        self.device.patience = patience;
    }

    /// Leaves out the dispatch that comes after so many more, to show that lost work is noticed.
    pub fn lose_dispatch(&self, after: u16) {
        self.device.dispatches_before_loss.store(after as isize, std::sync::atomic::Ordering::Relaxed);
    }

    /// Since it was opened.
    pub fn traffic(&self) -> Traffic {
        *self.device.traffic()
    }

    /// The workgroups in each dispatch of one batch, out of so many null skies.
    pub fn workgroups(&self, band: &NullBand, skies: usize) -> Vec<usize> {
        let batch = dispatches::BatchPlan::new(band, skies, self.binding_bytes());
        batch.dispatches.iter().map(|dispatch| dispatch.threads.div_ceil(WORKGROUP_SIZE as usize)).collect()
    }

    /// The most bytes that one buffer can give a shader.
    pub(crate) fn binding_bytes(&self) -> usize {
        self.device.binding_bytes()
    }

    /// The underlying device.
    pub fn handle(&self) -> &wgpu::Device {
        &self.device.handle
    }

    /// Like [`Backend::evaluate`], but leaves the pixels on the device so that the shader can be
    /// timed without transfers.
    pub fn evaluate_and_keep(&self, pixels: Pixels, mut out: Significances) -> Result<Resident<'_>> {
        let batches = dispatches(out.len()).map(|range| {
            let mut batch = Batch::new(&self.device, range.len())?;
            batch.evaluate(&self.device, pixels.slice(range.clone()), out.slice(range))?;
            Ok(batch)
        });
        Ok(Resident { device: &self.device, batches: batches.collect::<Result<_>>()? })
    }

    fn batch(&self, len: usize) -> Result<Batch> {
        self.batches
            .take()
            .filter(|batch| batch.capacity >= len)
            .map_or_else(|| Batch::new(&self.device, len), Ok)
    }
}

fn dispatches(len: usize) -> impl Iterator<Item = Range<usize>> {
    crate::parallel::chunks(0..len, Gpu::DISPATCH_PIXELS)
}

impl Backend for Gpu {
    fn kind(&self) -> Kind {
        Kind::Gpu
    }

    fn device(&self) -> &str {
        &self.description
    }

    fn evaluate(&self, pixels: Pixels, mut out: Significances) -> Result<()> {
        for range in dispatches(out.len()) {
            let mut batch = self.batch(range.len())?;
            batch.evaluate(&self.device, pixels.slice(range.clone()), out.slice(range))?;
            self.batches.give_back(batch);
        }
        Ok(())
    }

    fn hold<'a>(&'a self, band: &'a Band) -> Result<Box<dyn Summer + 'a>> {
        Ok(Box::new(GpuSummer::new(self, band)?))
    }

    fn simulate(&self, band: &NullBand, skies: Skies) -> Result<()> {
        trials::simulate(self, band, skies)
    }

    fn schedule(&self, threads: usize) -> Schedule {
        // Large enough that a submission's fixed cost is small beside its transfers.
        Schedule { threads: threads.clamp(1, Self::MAX_THREADS), block_pixels: 1 << 19 }
    }
}

/// Pixels that are on the device.
pub struct Resident<'a> {
    device: &'a Device,
    batches: Vec<Batch>,
}

impl Resident<'_> {
    /// Runs the shader over all the pixels so many times, and waits for it.
    pub fn recompute(&self, times: usize) -> Result<()> {
        let mut submission = Submission::new(self.device);
        for batch in (0..times).flat_map(|_| &self.batches) {
            batch.dispatch(&mut submission);
        }
        submission.run(&[])
    }
}
