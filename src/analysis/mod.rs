//! The main job. Each block of pixels flows one way: read, clean, sum, significance, write. Threads
//! take whole blocks, so one reads while another computes or writes, and memory stays flat.

mod discs;
mod exclusion;
mod figure;
mod findings;
mod flow;
mod inputs;
mod job;
pub(crate) mod limits;
mod open;
mod outlet;
mod outputs;
mod pass;
mod planes;
mod quantity;
mod record;
mod source;
mod sources;
mod summary;
mod survey;
mod sweep;
mod systematic;
mod trials;
mod watch;

pub use crate::maps::{Location, MapSpec};
pub use crate::sky::{Frame, Position, Radius};

pub use discs::{Iteration, OffPixels, Ring};
pub(crate) use job::check_limit_sigma;
pub use job::{Alpha, Counts, Factor, Job, Off, Planes};
pub use quantity::Quantity;
pub use summary::{AtRadius, GlobalBound, Null, Peak, RingSummary, Summary};
pub use trials::{Needed, Post, SkyRange, Trials, TrialsSummary};
pub use watch::{Difference, Flag, Flags, Verification};

use crate::backend::{Backend, Choice, Cpu, Work};
use crate::observer::Control;
use crate::{Error, Observer, Result};
use flow::Flow;
use open::Opened;
use outputs::Outputs;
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
    job.check()?;
    let outputs = Outputs::check(job)?;
    let Opened { inputs, stored, surface, originals } = &Opened::new(job, control)?;
    let summed = job.sum_planes.as_ref().map(|planes| planes.resolve(inputs)).transpose()?;
    let [geometry, output] = [&inputs.geometry, stored]
        .map(|geometry| if summed.is_some() { geometry.without_planes() } else { geometry.clone() });
    let source = Source { inputs, summed: summed.as_ref(), geometry: &geometry, excluded: &[], control };
    outputs.sources.iter().try_for_each(|sources| sources.check(source))?;
    let flow = Flow::new(job, source, surface.as_ref())?;
    if let Some(fault) = geometry.coordinate_fault() {
        observer.warn(&format!("{}: {fault}, so its pixels have no sky coordinates", inputs.on.spec));
    }
    let pass = Pass { job, flow: &flow, stored: &output, outputs: &outputs, originals };

    let summary = match open(flow.work()).and_then(|backend| pass.run(&*backend)) {
        Err(Error::Device(cause)) if job.backend == Choice::Auto => {
            observer.warn(&format!("{cause}; starting again on the CPU"));
            pass.run(&Cpu::default())
        }
        other => other,
    };
    // A change to an input is the likelier cause of whatever went wrong.
    let summary = summary.or_else(|error| originals.require_unchanged().and(Err(error)))?;
    summary.warnings().iter().for_each(|warning| observer.warn(warning));
    Ok(Summary { seconds: started.elapsed().as_secs_f64(), ..summary })
}
