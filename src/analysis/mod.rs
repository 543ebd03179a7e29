//! The main job. Each block of pixels flows one way: read, clean, sum, significance, write. Threads
//! take whole blocks, so one reads while another computes or writes, and memory stays flat.

mod arrays;
mod inputs;
mod job;
mod limits;
mod open;
mod pass;
mod planes;
mod quantity;
mod record;
mod summary;
mod verify;

pub use crate::maps::{Location, MapSpec};
pub use arrays::{SignificanceMaps, significance};
pub use job::{Alpha, Counts, Factor, Job, Off, Planes};
pub use quantity::Quantity;
pub use summary::{Null, Peak, Summary};
pub use verify::{Difference, Verification};

use crate::backend::{Backend, Choice, Cpu, Work};
use crate::fits::Target;
use crate::observer::Control;
use crate::{Error, Observer, Result};
use inputs::Inputs;
use pass::Pass;
use std::time::Instant;

/// Runs a job. If it fails, is stopped or does not verify, no file has changed.
pub fn run(job: &Job, observer: &dyn Observer) -> Result<Summary> {
    run_on(job, observer, |work| job.backend.open(work))
}

/// Like [`run`], on a back end of the caller's own. With [`Choice::Auto`], the CPU takes over if it
/// fails.
pub fn run_on(
    job: &Job,
    observer: &dyn Observer,
    open: impl FnOnce(Work) -> Result<Box<dyn Backend>>,
) -> Result<Summary> {
    let started = Instant::now();
    let control = Control { observer, threads: job.threads.get() };
    let target = Target::check(&job.output, job.overwrite, job.paths())?;
    let inputs = Inputs::open(job, control)?;
    let pass = Pass::new(job, &inputs, &target, control)?;

    let summary = match open(pass.work()).and_then(|backend| pass.run(&*backend)) {
        Err(Error::Device(cause)) if job.backend == Choice::Auto => {
            observer.warn(&format!("{cause}; starting again on the CPU"));
            pass.run(&Cpu::default())
        }
        other => other,
    }?;
    if summary.valid_pixels == 0 {
        observer.warn("no pixel has data in every input");
    }
    Ok(Summary { seconds: started.elapsed().as_secs_f64(), ..summary })
}
