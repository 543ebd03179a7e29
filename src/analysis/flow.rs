//! The whole flow on one back end, from an open dataset to results.

use super::outputs::{Keep, Outputs};
use super::provenance::{events_cards, provenance};
use super::results::Results;
use crate::Result;
use crate::backend::Backend;
use crate::dataset::Dataset;
use crate::estimator::{Estimation, Estimator, Sink};
use crate::events::EventsSummary;
use crate::fit::Fitter;
use crate::fits::{Card, FitsFile};
use crate::flux::Response;
use crate::job::{Job, Quantity};
use crate::maps::InputFiles;
use crate::observer::Control;
use crate::output_file::Destination;
use crate::products::{
    BackgroundChecker, DeficitFinder, Findings, MAX_MARKS, MapWriter, PeakFinder, Picture, Summary, Verifier,
    draw,
};
use crate::trials::Simulation;

pub(super) struct Flow<'a> {
    pub job: &'a Job,
    /// As the caller made it. It differs from `job` if that is on binned events.
    pub given: &'a Job,
    pub binned: Option<(&'a FitsFile, &'a EventsSummary)>,
    pub files: &'a InputFiles<'a>,
    pub dataset: &'a Dataset<'a>,
    pub response: Option<&'a Response<'a>>,
    pub fitter: Option<&'a Fitter<'a>>,
    pub estimator: &'a Estimator,
    pub outputs: &'a Outputs,
}

struct Sinks<'a> {
    peaks: PeakFinder<'a>,
    deficits: Option<DeficitFinder<'a>>,
    background: BackgroundChecker<'a>,
    picture: Option<Picture<'a>>,
    verifier: Option<Verifier<'a>>,
    maps: MapWriter<'a>,
    /// For a picture that may be drawn later, if `maps` lacks a significance.
    significances: Option<MapWriter<'a>>,
}

impl Flow<'_> {
    pub fn run(&self, backend: &dyn Backend, control: Control) -> Result<Results> {
        let Self { job, given, binned, files, dataset, response, fitter, estimator, outputs } = *self;
        let estimation = estimator.start(dataset, (response, fitter), backend, control)?;
        let simulation = job
            .trials
            .as_ref()
            .map(|trials| Simulation::new(trials, estimation.null_model(), fitter, files))
            .transpose()?;
        let mut provenance = provenance(given, &estimation);
        provenance.extend(binned.iter().flat_map(|(_, events)| events_cards(events)));
        provenance.extend(simulation.iter().flat_map(Simulation::cards));

        // A map's precision fixes the file's layout, yet only its values can tell what they need.
        let mut float64 = vec![];
        let sinks = loop {
            let sinks = self.sinks(&estimation, &float64, &provenance)?;
            let outcome = estimation.run(0..dataset.geometry.planes(), &sinks.all());
            match sinks.maps.needs_float64.get() {
                Some(&counts) => float64.push(counts),
                None => break outcome.map(|()| sinks)?,
            }
        };

        let keep = if outputs.lists_hot_spots() { usize::MAX } else { MAX_MARKS };
        let mut findings = Findings::new(&estimation, sinks.peaks, sinks.deficits, sinks.background, keep)?;
        let verification = sinks.verifier.map(Verifier::finish);
        // The long work comes last, when little else can fail.
        if let Some(simulation) =
            simulation.filter(|_| verification.is_none_or(|found| found.mismatches == 0))
        {
            findings.trials = Some(simulation.run(backend, findings.tests())?);
        }
        let events = binned.map(|(_, events)| events.clone());
        let summary = Summary { verify: verification, events, ..findings.summary(&estimation) };

        let file_name = || job.paths()[0].file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = binned.map_or_else(file_name, |(_, events)| events.title());
        let show_plane = |plane, picture: &dyn Sink| estimation.run(plane..plane + 1, &[picture]);
        Ok(Results {
            picture: sinks
                .picture
                .map(|picture| draw(&findings, &summary, &name, picture, show_plane))
                .transpose()?,
            maps: Some(sinks.maps.finish(control)?),
            significances: sinks.significances.map(|maps| maps.finish(control)).transpose()?,
            dataset: binned.map(|(file, _)| file.bytes.clone()),
            output_geometry: dataset.output_geometry.clone(),
            summary,
            findings,
            provenance,
            name,
        })
    }

    fn sinks<'a>(
        &'a self,
        estimation: &'a Estimation,
        float64: &[Quantity],
        provenance: &[Card],
    ) -> Result<Sinks<'a>> {
        let (Self { job, dataset, estimator, outputs, .. }, destination) = (self, self.outputs.destination());
        let significances = &Quantity::SIGNIFICANCES[..if estimator.is_fit { 1 } else { 2 }];
        let needs_significances = matches!(outputs.keep, Keep::Memory { may_draw: true, .. })
            && job.plot.is_none()
            && !significances.iter().all(|map| estimator.maps.contains(map));
        Ok(Sinks {
            maps: MapWriter::new(estimation, &estimator.maps, float64, provenance, destination)?,
            peaks: PeakFinder::new(estimation, destination)?,
            deficits: job.deficits.then(|| DeficitFinder::new(estimation, destination)).transpose()?,
            background: BackgroundChecker::new(estimation, destination)?,
            picture: job.plot.as_ref().map(|_| Picture::new(&dataset.geometry, estimator.hypotheses.len())),
            verifier: job.verify.then(|| Verifier::new(estimation)),
            significances: needs_significances
                .then(|| MapWriter::new(estimation, significances, &[], &[], Destination::Memory))
                .transpose()?,
        })
    }
}

impl Sinks<'_> {
    fn all(&self) -> Vec<&dyn Sink> {
        let mut all: Vec<&dyn Sink> = vec![&self.peaks, &self.background, &self.maps];
        all.extend(self.deficits.iter().map(|sink| sink as &dyn Sink));
        all.extend(self.picture.iter().map(|sink| sink as &dyn Sink));
        all.extend(self.verifier.iter().map(|sink| sink as &dyn Sink));
        all.extend(self.significances.iter().map(|sink| sink as &dyn Sink));
        all
    }
}
