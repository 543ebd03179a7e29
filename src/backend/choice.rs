//! Which back end a job gets.

use super::{Adapter, Backend, Cpu, Gpu, Reference};
use crate::Result;
use std::sync::Mutex;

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
    /// Pixels to evaluate, once for each radius.
    pub pixels: usize,
    /// Whether alpha varies, which rules out the CPU's table.
    pub alpha_per_pixel: bool,
    /// The runs of pixels that are added up for each, or 0 without discs.
    pub runs_per_pixel: usize,
    /// Null skies to simulate.
    pub skies: u64,
    /// CPU threads.
    pub threads: usize,
}

impl Work {
    /// Whether a hardware GPU should finish sooner than the CPU. See docs/design.md for the figures.
    pub fn repays_gpu(self) -> bool {
        const START_UP_NS: f64 = 0.4e9;
        // The rest are for one pixel. Writes to one file do not run in parallel.
        const WRITE_NS: f64 = 2.2;
        const FILES_NS: f64 = 4.5;
        const RUN_NS: f64 = 0.1;
        let transfer_ns = if self.runs_per_pixel > 0 { 6.0 } else { 2.5 };
        let kernel_ns = if self.alpha_per_pixel { 6.0 } else { 2.0 } + RUN_NS * self.runs_per_pixel as f64;
        let whole_ns = |own_ns: f64, threads: usize| WRITE_NS.max((FILES_NS + own_ns) / threads as f64);
        let saved_ns =
            whole_ns(kernel_ns, self.threads) - whole_ns(transfer_ns, self.threads.min(Gpu::MAX_THREADS));
        // Even a small GPU is taken to simulate twice as fast as the CPU beside it.
        let sky_ns = 1.0 + 0.02 * self.runs_per_pixel as f64;
        let saved_on_skies_ns = self.skies as f64 * sky_ns / 2.0 / self.threads as f64;
        self.pixels as f64 * (saved_ns + saved_on_skies_ns) > START_UP_NS
    }
}

impl Choice {
    /// Starts the back end.
    pub fn open(self, work: Work) -> Result<Box<dyn Backend>> {
        // Drivers are reported to crash when several threads open devices at once.
        static OPENING: Mutex<()> = Mutex::new(());
        let _alone = OPENING.lock();
        let adapter = match self {
            Self::Reference => return Ok(Box::new(Reference)),
            Self::Gpu => Some(Adapter::best()?),
            Self::Auto if work.repays_gpu() => {
                Adapter::best().ok().filter(|best| best.is_hardware() && best.reports_failures())
            }
            Self::Auto | Self::Cpu => None,
        };
        Ok(match adapter {
            Some(adapter) => Box::new(Gpu::new(&adapter)?),
            None => Box::new(Cpu::default()),
        })
    }
}
