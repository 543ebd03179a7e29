//! Checks every shader against the reference on the adapter at hand, and times it against the CPU.

mod checks;
mod skies;
mod timings;

pub use checks::Check;
pub use timings::{Part, Timing};

use crate::backend::{Adapter, Backend, Gpu};
use crate::{Observer, Result};

/// Serialised, it is the command's JSON.
#[derive(Clone, Debug, serde::Serialize)]
pub struct SelfTest {
    /// The adapter.
    pub device: String,
    /// False for software, whose timings say nothing about a GPU.
    pub hardware: bool,
    /// Whether every check did.
    pub passed: bool,
    /// In the order that they ran.
    pub checks: Vec<Check>,
    /// Those that were asked for, unless a check failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timings: Vec<Timing>,
}

/// Runs all checks on the best adapter, and then times these parts.
pub fn run(parts: &[Part], observer: &dyn Observer) -> Result<SelfTest> {
    let adapter = Adapter::best()?;
    let gpu = Gpu::new(&adapter)?;
    let checks = checks::run(&gpu, observer)?;
    let passed = checks.iter().all(|check| check.passed);
    let timings = parts.iter().filter(|_| passed).map(|part| part.time(&gpu, adapter.suits_auto(), observer));
    Ok(SelfTest {
        timings: timings.collect::<Result<_>>()?,
        device: gpu.device().into(),
        hardware: adapter.is_hardware(),
        passed,
        checks,
    })
}
