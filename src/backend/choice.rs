//! Which back end a job gets.

use super::{Adapter, Backend, Cpu, Gpu, Reference};
use crate::Result;

/// The back end that a user asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// A hardware GPU where the job repays its start-up, otherwise the CPU
    #[default]
    Auto,
    /// The compute shader, on a software adapter if there is no other
    Gpu,
    /// SIMD on all cores
    Cpu,
    /// Plain f64: slow, and right to 1e-9
    Reference,
}

/// What `auto` needs to know about a job.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// Pixels to evaluate.
    pub pixels: usize,
    /// Whether alpha varies, which rules out the CPU's table.
    pub alpha_per_pixel: bool,
    /// CPU threads.
    pub threads: usize,
}

impl Work {
    /// Whether a hardware GPU should finish sooner than the CPU. See docs/design.md for the figures.
    pub fn repays_gpu(self) -> bool {
        const START_UP_NS: f64 = 0.4e9;
        const TRANSFER_NS_PER_PIXEL: f64 = 2.5;
        let kernel_ns_per_pixel = if self.alpha_per_pixel { 6.0 } else { 2.5 };
        let saved_ns_per_pixel = kernel_ns_per_pixel / self.threads as f64
            - TRANSFER_NS_PER_PIXEL / self.threads.min(Gpu::MAX_THREADS) as f64;
        self.pixels as f64 * saved_ns_per_pixel > START_UP_NS
    }
}

impl Choice {
    /// Starts the back end.
    pub fn open(self, work: Work) -> Result<Box<dyn Backend>> {
        let adapter = match self {
            Self::Reference => return Ok(Box::new(Reference)),
            Self::Gpu => Some(Adapter::best()?),
            Self::Auto if work.repays_gpu() => Adapter::best().ok().filter(Adapter::is_hardware),
            Self::Auto | Self::Cpu => None,
        };
        Ok(match adapter {
            Some(adapter) => Box::new(Gpu::new(&adapter)?),
            None => Box::new(Cpu::default()),
        })
    }
}
