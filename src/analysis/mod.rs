//! The main job: a dataset goes through an estimator into sinks, and what they gather is concluded and written.

mod flow;
mod from_events;
mod outputs;
mod provenance;
mod race;
mod results;

pub use crate::background::WideningSummary;
pub use crate::events::{EventsSummary, LeftOut, Reason, RunFlag, RunSummary};
pub use crate::flux::FluxMethod;
pub use crate::job::{
    Acceptance, AcceptanceSource, Alpha, Counts, EventBackground, Events, Factor, Fit, Iteration, Job, Off,
    OffPixels, Planes, PsfSpec, Quantity, Ring, Trials, Widening,
};
pub use crate::maps::{Location, MapSpec, PlaneSpan};
pub use crate::products::{
    AtRadius, BackgroundCheck, Difference, Extension, FitSummary, Flag, Flags, Flux, GlobalBound, Peak,
    RingSummary, Summary, Test, Verification,
};
pub use crate::sky::{Frame, Position, Radius};
pub use crate::trials::{Needed, Post, SkyRange, TrialsSummary};

pub(crate) use outputs::Keep;
pub(crate) use race::{Pace, gpu_would_win};
pub(crate) use results::Results;
#[cfg(feature = "python")]
pub(crate) use {outputs::Outputs, results::Product};

use crate::backend::{Backend, Choice, Cpu, Gpu};
use crate::dataset::{Dataset, InputSpecs};
use crate::estimator::Estimator;
use crate::events::Listing;
use crate::fit::Fitter;
use crate::flux::Response;
use crate::maps::InputFiles;
use crate::observer::Control;
use crate::{Error, Observer, Result};
use flow::Flow;
use std::path::Path;
use std::time::Instant;

/// Runs a job. If it fails, is stopped or does not verify, no file has changed.
pub fn run(job: &Job, observer: &dyn Observer) -> Result<Summary> {
    Ok(analyse(job, InputFiles::default(), Keep::Files, None, observer)?.summary)
}

/// Like [`run`], on a back end of the caller's own. With [`Choice::Auto`], the CPU takes over if it fails.
pub fn run_on(job: &Job, observer: &dyn Observer, backend: &dyn Backend) -> Result<Summary> {
    Ok(analyse(job, InputFiles::default(), Keep::Files, Some(backend), observer)?.summary)
}

/// What every caller comes to. `files` has those of the job's inputs that are in memory.
pub(crate) fn analyse(
    job: &Job,
    mut files: InputFiles,
    keep: Keep,
    backend: Option<&dyn Backend>,
    observer: &dyn Observer,
) -> Result<Results> {
    let (started, control) = (Instant::now(), Control { observer, threads: job.threads.get() });
    job.trials.as_ref().map_or(Ok(()), Trials::check)?;
    let outputs = outputs::Outputs::check(job, keep)?;
    let mut binned = None;
    if let Some(events) = job.events() {
        from_events::check(job, events)?;
        let listing = Listing::of(&events.paths, control)?;
        outputs.protect(listing.files())?;
        open_maps(job, &mut files, control)?;
        let (.., summary) = binned.insert(from_events::bin(job, events, listing, &mut files, control)?);
        outputs.protect(
            summary
                .runs
                .iter()
                .map(|run| &run.file)
                .chain(
                    summary
                        .left_out
                        .iter()
                        .filter(|run| run.reason != Reason::NoEventList)
                        .map(|run| &run.file),
                )
                .map(Path::new),
        )?;
    }
    let (given, job) = (job, binned.as_ref().map_or(job, |(job, ..)| job));
    let specs = InputSpecs::of(&job.counts, &mut files, control)?;
    let mut estimator = Estimator::new(job, &specs[0].background)?;
    open_maps(job, &mut files, control)?;
    let mut dataset = Dataset::open(job, &specs, &files, estimator.has_sums(), control)?;
    estimator.background.prepare(&mut dataset, control)?;
    let response = Response::open(job, &specs, &dataset, &files, control)?;
    let fit = job.fit.as_ref().zip(response.as_ref());
    let fitter = fit
        .map(|(fit, response)| Fitter::new(job, fit, estimator.background, response, &files))
        .transpose()?;
    let (response, fitter) = (response.as_ref().filter(|response| response.has_exposure), fitter.as_ref());
    estimator.complete(job, response.is_some(), fitter);
    outputs.check_coordinates(&dataset, observer)?;

    let flow = Flow {
        job,
        given,
        binned: binned.as_ref().map(|(_, file, summary)| (file, summary)),
        files: &files,
        dataset: &dataset,
        response,
        fitter,
        estimator: &estimator,
        outputs: &outputs,
    };
    let run =
        |backend: &dyn Backend, observer: &dyn Observer| flow.run(backend, Control { observer, ..control });
    let outcome = match (backend, job.backend) {
        (Some(backend), _) => run(backend, observer),
        (None, Choice::Auto) => {
            race::race(observer, &Cpu::default(), || Ok(Gpu::for_auto()?.map(|gpu| Box::new(gpu) as _)), run)
        }
        (None, chosen) => run(&*chosen.open()?, observer),
    };
    let outcome = match outcome {
        Err(Error::Device(cause)) if job.backend == Choice::Auto => {
            observer.warn(&format!("{cause}; starting again on the CPU"));
            run(&Cpu::default(), observer)
        }
        other => other,
    };
    // A change to an input is the likelier cause of whatever went wrong.
    let mut results = outcome.or_else(|error| files.require_unchanged().and(Err(error)))?;
    if results.summary.mismatch().is_none() {
        outputs.write(&mut results, &files, control)?;
    }

    if let Some(fault) = dataset.geometry.coordinate_fault() {
        observer.warn(&format!("{}: {fault}, so its pixels have no sky coordinates", dataset.maps().on.spec));
    }
    results.summary.warnings().iter().for_each(|warning| observer.warn(warning));
    results.summary.seconds = started.elapsed().as_secs_f64();
    Ok(results)
}

fn open_maps(job: &Job, files: &mut InputFiles, control: Control) -> Result<()> {
    job.exclusion.iter().try_for_each(|spec| files.open_text(&spec.path))?;
    files.open(job.paths(), control)
}
