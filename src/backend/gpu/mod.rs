//! The host's side of the compute shaders. It prepares inputs and moves bytes; every value, the table
//! for small counts included, is computed on the device.

mod adapter;
mod batch;
mod buffer;
mod device;
mod dispatches;
mod fit;
#[cfg(feature = "test-hooks")]
pub mod hooks;
mod null_fits;
mod shader;
mod submission;
mod sums;
mod trials;
mod upload;

pub use adapter::Adapter;

use super::null_fits::Refit;
use super::{
    Backend, FitTile, Fitted, Kind, NullTile, Pixels, Schedule, Significances, Skies, Tile, UploadedTile,
};
use crate::Result;
use crate::parallel::Pool;
use batch::Batch;
use device::Device;
use shader::Shader;
use std::ops::Range;
use submission::Submission;
use sums::{GpuTile, TileBuffers, WindowBuffers};

/// Drivers are reported to crash when several threads look for adapters or open devices at once.
static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// The GPU back end.
pub struct Gpu {
    batches: Pool<Batch>,
    tiles: Pool<TileBuffers>,
    windows: Pool<WindowBuffers>,
    trials: Pool<trials::TrialBuffers>,
    fits: Pool<fit::FitBuffers>,
    is_hardware: bool,
    device: Device,
    description: String,
}

impl Gpu {
    pub(crate) const MAX_BINDING_BYTES: usize = buffer::MAX_BINDING_BYTES;
    /// The most pixels in one dispatch: their inputs just fill wgpu's default limit for a binding.
    pub(crate) const DISPATCH_PIXELS: usize = buffer::MAX_BINDING_BYTES / size_of::<[f32; 4]>();
    /// More threads than this would only queue for the bus, each holding its own buffers.
    pub(super) const MAX_THREADS: usize = 16;

    /// Opens the adapter and compiles the shader.
    pub fn new(adapter: &Adapter) -> Result<Self> {
        let _alone = OPENING.lock();
        Ok(Self {
            batches: Pool::default(),
            tiles: Pool::default(),
            windows: Pool::default(),
            trials: Pool::default(),
            fits: Pool::default(),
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

    /// Leaves out the dispatch that comes after so many more, to show that lost work is noticed.
    pub(crate) fn lose_dispatch(&self, after: u16) {
        self.device.dispatches_before_loss.store(after as isize, std::sync::atomic::Ordering::Relaxed);
    }

    /// The most bytes that one buffer can give a shader.
    pub(crate) fn binding_bytes(&self) -> usize {
        self.device.binding_bytes()
    }

    /// Like [`Backend::evaluate`], but leaves the pixels on the device so that the shader can be
    /// timed without transfers.
    pub(crate) fn evaluate_and_keep(&self, pixels: Pixels, mut out: Significances) -> Result<Resident<'_>> {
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

    fn upload<'a>(&'a self, tile: &'a Tile) -> Result<Box<dyn UploadedTile + 'a>> {
        Ok(Box::new(GpuTile::new(self, tile)?))
    }

    fn fit(&self, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
        fit::fit(self, tile, out)
    }

    fn refitter(&self) -> Option<&dyn Refit> {
        Some(self)
    }

    fn simulate(&self, tile: &NullTile, skies: Skies) -> Result<()> {
        trials::simulate(self, tile, skies)
    }

    fn schedule(&self, threads: usize) -> Schedule {
        // Large enough that a submission's fixed cost is small beside its transfers.
        Schedule { threads: threads.clamp(1, Self::MAX_THREADS), block_pixels: 1 << 19 }
    }
}

/// Pixels that are on the device.
pub(crate) struct Resident<'a> {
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
