//! The results of `skymap selftest` as text.

use crate::selftest::{Check, SelfTest, Timing};
use std::fmt::{self, Formatter};

impl fmt::Display for SelfTest {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "device  {}", self.device)?;
        for Check { name, passed, max_error, failure } in &self.checks {
            let outcome = failure.clone().unwrap_or(format!("largest error {max_error:.1e}"));
            writeln!(f, "{:8}{name:44}{outcome}", if *passed { "ok" } else { "FAILED" })?;
        }
        if !self.timings.is_empty() {
            writeln!(f, "\n{:8}{:>12}{:>12}{:>12}  auto", "part", "GPU, s", "CPU, s", "CPU / GPU")?;
        }
        for Timing { name, gpu_seconds, cpu_seconds, is_estimate, auto } in &self.timings {
            let note = if *is_estimate { "  (estimated from a share of the work)" } else { "" };
            let ratio = cpu_seconds / gpu_seconds;
            writeln!(
                f,
                "{:8}{gpu_seconds:12.5}{cpu_seconds:12.5}{ratio:12.2}  {auto}{note}",
                name.to_string()
            )?;
        }
        if !self.hardware {
            writeln!(
                f,
                "\nThis adapter is software. It checks the shaders, but says nothing of a GPU's speed."
            )?;
        }
        Ok(())
    }
}
