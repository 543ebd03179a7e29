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
mod race;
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

pub(crate) use race::{Pace, gpu_would_win};

use crate::backend::{Backend, Choice, Cpu, Gpu};
use crate::observer::Control;
use crate::{Error, Observer, Result};
use flow::Flow;
use open::Opened;
use outputs::Outputs;
use pass::Pass;
use source::Source;
use std::time::Instant;

/// The rest of a job whose inputs are open, on one back end.
type Attempt<'a> = &'a (dyn Fn(&dyn Backend, &dyn Observer) -> Result<Summary> + Sync);

/// Runs a job. If it fails, is stopped or does not verify, no file has changed.
pub fn run(job: &Job, observer: &dyn Observer) -> Result<Summary> {
    if job.backend == Choice::Auto {
        let open_gpu = || Ok(Gpu::for_auto()?.map(|gpu| Box::new(gpu) as _));
        run_on_faster(job, observer, &Cpu::default(), open_gpu)
    } else {
        run_with(job, observer, |attempt| attempt(&*job.backend.open()?, observer))
    }
}

/// Like [`run`], on a back end of the caller's own. With [`Choice::Auto`], the CPU takes over if it
/// fails.
pub fn run_on(job: &Job, observer: &dyn Observer, backend: &dyn Backend) -> Result<Summary> {
    run_with(job, observer, |attempt| attempt(backend, observer))
}

/// Like [`run`] with [`Choice::Auto`], between back ends of the caller's own. The second is opened only if the
/// job is long.
pub fn run_on_faster(
    job: &Job,
    observer: &dyn Observer,
    cpu: &dyn Backend,
    open_gpu: impl FnOnce() -> Result<Option<Box<dyn Backend>>> + Send,
) -> Result<Summary> {
    run_with(job, observer, |attempt| race::race(observer, (cpu, open_gpu), attempt))
}

fn run_with(
    job: &Job,
    observer: &dyn Observer,
    choose: impl FnOnce(Attempt) -> Result<Summary>,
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
    let attempt = |backend: &dyn Backend, observer: &dyn Observer| {
        let flow =
            Flow::new(job, Source { control: Control { observer, ..control }, ..source }, surface.as_ref())?;
        Pass { job, flow: &flow, stored: &output, outputs: &outputs, originals }.run(backend)
    };

    let summary = match choose(&attempt) {
        Err(Error::Device(cause)) if job.backend == Choice::Auto => {
            observer.warn(&format!("{cause}; starting again on the CPU"));
            attempt(&Cpu::default(), observer)
        }
        other => other,
    };
    // A change to an input is the likelier cause of whatever went wrong.
    let summary = summary.or_else(|error| originals.require_unchanged().and(Err(error)))?;
    if let Some(fault) = geometry.coordinate_fault() {
        observer.warn(&format!("{}: {fault}, so its pixels have no sky coordinates", inputs.on.spec));
    }
    summary.warnings().iter().for_each(|warning| observer.warn(warning));
    Ok(Summary { seconds: started.elapsed().as_secs_f64(), ..summary })
}
