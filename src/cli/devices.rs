//! `skymap devices`.

use crate::backend::{Adapter, Backend, Cpu};
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Devices {
    cpu: Processor,
    /// The first is the one that `--backend gpu` takes.
    adapters: Vec<Found>,
}

#[derive(Serialize)]
struct Processor {
    threads: usize,
    /// The first is the one in use.
    instruction_sets: Vec<String>,
}

#[derive(Serialize)]
struct Found {
    name: String,
    hardware: bool,
    /// Whether `auto` tries it on a long job.
    auto: bool,
}

impl Devices {
    pub fn find() -> Self {
        let instruction_sets = Cpu::all().iter().map(|cpu| cpu.device().into()).collect();
        let found = |(position, adapter): (usize, &Adapter)| Found {
            name: adapter.description(),
            hardware: adapter.is_hardware(),
            auto: position == 0 && adapter.suits_auto(),
        };
        Self {
            cpu: Processor { threads: crate::parallel::cores().get(), instruction_sets },
            adapters: Adapter::all().iter().enumerate().map(found).collect(),
        }
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "cpu  {} threads; {} (the first is used)",
            self.cpu.threads,
            self.cpu.instruction_sets.join(", ")
        )?;
        if self.adapters.is_empty() {
            writeln!(f, "gpu  no adapter found")?;
        }
        for (position, adapter) in self.adapters.iter().enumerate() {
            let usage = match (position, adapter.auto) {
                (0, true) => "used by --backend gpu, and by auto on a long job if it proves faster",
                (0, false) => "used by --backend gpu, never by auto",
                _ => "not used",
            };
            writeln!(f, "gpu  {} ({usage})", adapter.name)?;
        }
        Ok(())
    }
}
