//! One pass over all blocks, from the inputs to finished files.

use super::exclusion::Excluded;
use super::figure::{MAX_MARKS, figure_png};
use super::findings::{Findings, Watchers};
use super::flow::{Flow, Results};
use super::open::Originals;
use super::outlet::{Outlet, OutletBuffers, Stop};
use super::outputs::Outputs;
use super::record::{layers, record};
use super::trials::Simulation;
use super::watch::{Picture, Relief, Spot, Strip};
use super::{Job, Quantity, Summary};
use crate::backend::Backend;
use crate::maps::{Geometry, Reorder, Writer};
use crate::plot::MAP_ROOM;
use crate::target::{Staged, Target};
use crate::{Error, Result};

pub(super) struct Pass<'a> {
    pub job: &'a Job,
    pub flow: &'a Flow<'a>,
    /// The output's pixels, which may be in another order than the flow's.
    pub stored: &'a Geometry,
    pub outputs: &'a Outputs,
    pub originals: &'a Originals,
}

impl<'a> Pass<'a> {
    pub fn run(&self, backend: &dyn Backend) -> Result<Summary> {
        let excluded = self.flow.exclude(backend)?;
        let prepare = |trials| Simulation::new(self.job, trials, self.flow, &excluded);
        let simulation = self.job.trials.as_ref().map(prepare).transpose()?;
        // A layer's precision fixes the file's layout, yet only its values can tell what they need.
        let mut wide = vec![];
        loop {
            match self.attempt((backend, &excluded), &wide, simulation.as_ref()) {
                Ok(summary) => return Ok(summary),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NeedsWide(quantity)) => wide.push(quantity),
            }
        }
    }

    fn attempt(
        &self,
        engine: (&dyn Backend, &Excluded),
        wide: &[Quantity],
        simulation: Option<&Simulation>,
    ) -> Result<Summary, Stop> {
        let (job, source) = (self.job, self.flow.source);
        let (geometry, control) = (source.geometry, source.control);
        let maps = job.distinct_maps();
        let layers = layers(job, &maps, wide);
        let mut record = record(job, engine.0, source.summed, engine.1.iterations);
        record.extend(simulation.into_iter().flat_map(Simulation::cards));
        let outlet = Outlet {
            writer: Writer::create(&self.outputs.maps, self.stored, &layers, &record)?,
            reorder: job.has_sums().then(|| Reorder::new(geometry, self.stored, layers.len())).flatten(),
            maps: &maps,
            wide,
            job,
        };
        let relief = |_| Relief::new(geometry, [job.threshold, job.prominence], &self.outputs.maps);
        // The background check finds its own sources at the nominal alpha, unless it is told what to exclude.
        let needs_nominal = job.alpha_systematic > 0.0 && !job.has_exclusion();
        let reliefs = (0..=usize::from(needs_nominal)).map(relief).collect::<Result<Vec<_>>>()?;
        let picture =
            self.outputs.plot.as_ref().map(|target| (target, self.picture(geometry.view(MAP_ROOM), 0)));

        let states = self.flow.run(
            engine,
            0..geometry.planes(),
            |state: &mut (Watchers, OutletBuffers), results| {
                state.0.watch(
                    job,
                    &results,
                    &reliefs,
                    picture.as_ref().map(|(_, picture)| picture),
                    control,
                )?;
                let usable = results.summed.map_or(&[][..], |(band, window)| band.usable(window));
                outlet.write(results.block, &results.by_radius, usable, &mut state.1)
            },
        )?;
        let watchers = states.into_iter().map(|(watchers, _)| watchers).collect();
        let keep = if self.outputs.sources.is_empty() { MAX_MARKS } else { usize::MAX };
        let mut findings = Findings::new(job, source, watchers, &reliefs, keep)?;
        // The long work comes last, when little else can fail.
        let (mut staged, mut trials) = (vec![], None);
        if let Some(simulation) = simulation.filter(|_| findings.verifies()) {
            let (maxima, summary, file) =
                simulation.run(engine.0, findings.tests(), self.outputs.maxima.as_ref())?;
            (findings.maxima, trials) = (Some(maxima), Some(summary));
            staged.extend(file);
        }
        let mut summary = findings.summary(job, [geometry, self.stored], engine, trials);
        if !findings.verifies() {
            return Ok(summary);
        }

        staged.push(outlet.writer.finish(control)?);
        for sources in &self.outputs.sources {
            let peaks = findings.hot_spots.iter().map(|spot| findings.describe(spot, job, geometry));
            staged.push(sources.stage((job, geometry), peaks, &record, control)?);
        }
        if let Some((target, picture)) = picture {
            staged.push(self.draw(engine, (target, picture), &findings, &summary)?);
        }
        control.proceed()?;
        self.originals.require_unchanged()?;
        Staged::publish(staged)?;
        self.outputs.name_in(&mut summary);
        Ok(summary)
    }

    fn picture<'b>(&self, view: crate::sky::View<'b>, plane: usize) -> Picture<'b> {
        let pixels = self.flow.source.geometry.plane_pixels();
        Picture::new(view, plane * pixels..(plane + 1) * pixels, self.job.radius_count())
    }

    /// Only the pass can tell which plane has the peak, and how much of a HEALPix sky has data. If the
    /// picture was of something else, that one plane is evaluated again.
    fn draw<'b>(
        &self,
        engine: (&dyn Backend, &Excluded),
        (target, mut picture): (&'b Target, Picture<'a>),
        findings: &Findings,
        summary: &Summary,
    ) -> Result<Staged<'b>> {
        let geometry = self.flow.source.geometry;
        let place = |peak: Spot| (peak.index / geometry.plane_pixels(), peak.radius as usize);
        let (plane, radius) = findings.peak().map_or((0, 0), place);
        let values = picture.values(radius);
        let zoomed =
            picture.view.zoomed_on((0..values.len()).filter(|&cell| !values[cell].is_nan()), MAP_ROOM);
        if zoomed.is_some() || plane > 0 {
            picture = self.picture(zoomed.unwrap_or(picture.view), plane);
            self.flow.run(engine, plane..plane + 1, |(): &mut (), Results { block, by_radius, .. }| {
                Strip::all(block, geometry, &by_radius).for_each(|strip| picture.watch(&strip));
                Ok::<_, Error>(())
            })?;
        }
        let png = figure_png((self.job, geometry, summary), (&picture, radius), findings)?;
        target.stage_with(|out| out.write_all(&png))
    }
}
