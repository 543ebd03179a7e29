//! Which back end a job gets.

use super::{Adapter, Backend, Cpu, Gpu, Reference};
use crate::Result;

/// The back end that a user asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    /// The CPU, or on a long job a hardware GPU if that proves faster
    #[default]
    Auto,
    /// The compute shader, on a software adapter if there is no other
    Gpu,
    /// SIMD on all cores
    Cpu,
    /// Plain f64: slow, and right to 1e-9
    Reference,
}

impl Choice {
    /// The back end that a job starts on.
    pub fn open(self) -> Result<Box<dyn Backend>> {
        Ok(match self {
            Self::Auto | Self::Cpu => Box::new(Cpu::default()),
            Self::Gpu => Box::new(Gpu::new(&Adapter::best()?)?),
            Self::Reference => Box::new(Reference),
        })
    }
}
