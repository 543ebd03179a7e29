//! The main job. Each block of pixels flows one way: read, clean, sum, significance, write. Threads
//! take whole blocks, so one reads while another computes or writes, and memory stays flat.

mod arrays;
mod discs;
mod exclusion;
mod inputs;
mod job;
mod limits;
mod open;
mod outlet;
mod pass;
mod planes;
mod quantity;
mod record;
mod source;
mod summary;
mod sweep;
mod tally;
mod verify;

pub use crate::maps::{Location, MapSpec};
pub use crate::sky::{Position, Radius};
pub use arrays::{SignificanceMaps, significance};
pub use discs::{Iteration, OffPixels, Ring};
pub use job::{Alpha, Counts, Factor, Job, Off, Planes};
pub use quantity::Quantity;
pub use summary::{AtRadius, Null, Peak, RingSummary, Summary};
pub use verify::{Difference, Verification};

use crate::backend::{Backend, Choice, Cpu, Work};
use crate::fits::Target;
use crate::observer::Control;
use crate::{Error, Observer, Result};
use open::Opened;
use pass::Pass;
use source::Source;
use std::ops::Deref;
use std::time::Instant;

/// Runs a job. If it fails, is stopped or does not verify, no file has changed.
pub fn run(job: &Job, observer: &dyn Observer) -> Result<Summary> {
    run_on(job, observer, |work| job.backend.open(work))
}

/// Like [`run`], on a back end of the caller's own. With [`Choice::Auto`], the CPU takes over if it
/// fails.
pub fn run_on<B: Deref<Target = dyn Backend>>(
    job: &Job,
    observer: &dyn Observer,
    open: impl FnOnce(Work) -> Result<B>,
) -> Result<Summary> {
    let started = Instant::now();
    let control = Control { observer, threads: job.threads.get() };
    job.check_discs()?;
    let target = Target::check(&job.output, job.overwrite, job.paths())?;
    let Opened { inputs, stored, surface } = &Opened::new(job, control)?;
    let summed = job.sum_planes.as_ref().map(|planes| planes.resolve(inputs)).transpose()?;
    let [geometry, output] = [&inputs.geometry, stored]
        .map(|geometry| if summed.is_some() { geometry.without_planes() } else { geometry.clone() });
    let source = Source { inputs, summed: summed.as_ref(), geometry: &geometry, excluded: &[], control };
    let pass = Pass::new(job, source, surface.as_ref(), (&output, &target))?;

    let summary = match open(pass.work()).and_then(|backend| pass.run(&*backend)) {
        Err(Error::Device(cause)) if job.backend == Choice::Auto => {
            observer.warn(&format!("{cause}; starting again on the CPU"));
            pass.run(&Cpu::default())
        }
        other => other,
    }?;
    if let Some(ring) = summary.ring.filter(|ring| ring.empty > summary.valid_pixels) {
        observer.warn(&format!("{} pixels, most of those with data, have an empty ring. Is the ring larger than the map, or does --exclusion have ctools' sense? Here 0 is excluded", ring.empty));
    } else if summary.valid_pixels == 0 {
        observer.warn("no pixel has data in every input");
    }
    Ok(Summary { seconds: started.elapsed().as_secs_f64(), ..summary })
}
