//! One pass over all blocks, from the inputs to a finished file.

use super::exclusion::{Excluded, Excluder};
use super::limits::check_sums;
use super::outlet::{Evaluated, Outlet, OutletBuffers, Stop};
use super::record::{layers, record};
use super::source::{Source, SourceBuffers};
use super::summary::{AtRadius, RingSummary};
use super::sweep::{Sweep, Visit};
use super::tally::Tally;
use super::{Job, Quantity, Summary, Verification};
use crate::Result;
use crate::backend::{Backend, Outcomes, Reference, Significances, Work};
use crate::error::{Context, bad, try_resize};
use crate::fits::Target;
use crate::maps::{Block, Geometry, Reorder, Writer};
use crate::parallel::try_fold;
use crate::sky::Surface;

pub(super) struct Pass<'a> {
    job: &'a Job,
    source: Source<'a>,
    /// The output's pixels, which may be in another order than the source's.
    geometry: &'a Geometry,
    target: &'a Target,
    maps: Vec<Quantity>,
    /// `None` if each pixel stands alone.
    sweep: Option<Sweep<'a>>,
    excluder: Option<Excluder<'a>>,
}

/// One thread's memory and findings.
#[derive(Default)]
struct Worker {
    outlet: OutletBuffers,
    /// By radius.
    tallies: Vec<Tally>,
    verification: Verification,
    reference: Outcomes,
    /// Whether or not their rings have any.
    pixels_with_data: usize,
}

impl<'a> Pass<'a> {
    pub fn new(
        job: &'a Job,
        source: Source<'a>,
        surface: Option<&'a Surface>,
        (geometry, target): (&'a Geometry, &'a Target),
    ) -> Result<Self> {
        let mut seen = std::collections::HashSet::new();
        let maps: Vec<_> = job.maps.iter().copied().filter(|&quantity| seen.insert(quantity)).collect();
        if maps.is_empty() {
            return Err(bad!("no map was asked for"));
        }
        let (mut sweep, mut excluder) = (None, None);
        if let Some(surface) = surface {
            let draw =
                |inner, outer| surface.discs(inner, outer, source.control).about(&source.inputs.on.spec);
            let mut discs = job.radii.iter().map(|&radius| draw(None, radius)).collect::<Result<Vec<_>>>()?;
            discs.extend(discs.is_empty().then_some(crate::sky::Discs::CENTRES));
            let ring = job.ring().map(|ring| draw(Some(ring.inner), ring.outer)).transpose()?;
            let rule = job.rule(source.inputs.scalar_alpha());
            sweep = Some(Sweep::new(rule, &surface.rows, discs, ring, source.control)?);
            if let Some(iteration) = job.iteration() {
                let margin = draw(None, iteration.margin_for(&job.radii))?;
                excluder = Some(Excluder::new(iteration, &surface.rows, margin, source)?);
            }
        }
        Ok(Self { job, source, geometry, target, maps, sweep, excluder })
    }

    pub fn work(&self) -> Work {
        Work {
            pixels: self.geometry.whole().len() * self.job.radii.len().max(1),
            alpha_per_pixel: self.source.inputs.scalar_alpha().is_none() || self.job.ring().is_some(),
            runs_per_pixel: self.sweep.as_ref().map_or(0, Sweep::runs_per_pixel),
            threads: self.source.control.threads,
        }
    }

    pub fn run(&self, backend: &dyn Backend) -> Result<Summary> {
        let excluded = match self.excluder.as_ref().zip(self.sweep.as_ref()) {
            Some((excluder, sweep)) => excluder.run(sweep, self.source, backend)?,
            None => Excluded::default(),
        };
        // A layer's precision fixes the file's layout, yet only its values can tell what they need.
        let mut wide = vec![];
        loop {
            match self.attempt(backend, &excluded, &wide) {
                Ok(summary) => return Ok(summary),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NeedsWide(quantity)) => wide.push(quantity),
            }
        }
    }

    fn attempt(
        &self,
        backend: &dyn Backend,
        excluded: &Excluded,
        wide: &[Quantity],
    ) -> Result<Summary, Stop> {
        let source = Source { excluded: &excluded.flags, ..self.source };
        let layers = layers(self.job, &self.maps, wide);
        let record = record(self.job, backend, source.summed, excluded.iterations);
        let outlet = Outlet {
            writer: Writer::create(self.target, self.geometry, &layers, &record)?,
            reorder: self
                .sweep
                .as_ref()
                .and_then(|_| Reorder::new(source.geometry, self.geometry, layers.len())),
            maps: &self.maps,
            wide,
            has_mask: self.excluder.is_some(),
        };
        let workers = match &self.sweep {
            None => self.pixel_by_pixel(backend, &outlet)?,
            Some(sweep) => sweep.run(
                backend,
                source.geometry.planes(),
                |block, buffers| source.read(block, buffers),
                |worker, visit| self.visit(worker, &visit, &outlet),
            )?,
        };
        let summary = self.summarise(backend, &workers, excluded);
        if summary.output.is_some() {
            outlet.writer.finish(source.control)?;
        }
        Ok(summary)
    }

    fn pixel_by_pixel(&self, backend: &dyn Backend, outlet: &Outlet) -> Result<Vec<Worker>, Stop> {
        let Source { geometry, control, .. } = self.source;
        let schedule = backend.schedule(control.threads);
        control.observer.start(geometry.whole().len());
        let blocks = geometry.split(geometry.whole(), schedule.block_pixels);
        let states = try_fold(
            blocks,
            schedule.threads,
            |state: &mut (Worker, SourceBuffers, [Vec<f32>; 2]), block| {
                let (worker, buffers, [z_pl, z_bi]) = state;
                let summands = self.source.read(&block, buffers)?;
                let (z_pl, z_bi) = (try_resize(z_pl, block.len())?, try_resize(z_bi, block.len())?);
                backend.evaluate(summands.pixels, Significances { z_pl, z_bi: Some(z_bi) })?;
                let evaluated = Evaluated { pixels: summands.pixels, z_pl, z_bi };
                if self.job.verify {
                    worker.verification.watch(geometry, &block, summands.pixels, [z_pl, z_bi], control)?;
                }
                worker.take(&block, &[evaluated], summands.usable, outlet)?;
                control.observer.advance(block.len());
                Ok::<_, Stop>(control.proceed()?)
            },
        )?;
        Ok(states.into_iter().map(|(worker, ..)| worker).collect())
    }

    fn visit(&self, worker: &mut Worker, visit: &Visit, outlet: &Outlet) -> Result<(), Stop> {
        let (Source { inputs, geometry, control, .. }, Visit { block, band, window, .. }) =
            (self.source, visit);
        let by_radius = visit.outcomes.iter().map(|outcome| outcome.results());
        let by_radius: Vec<_> =
            by_radius.map(|(pixels, z_pl, z_bi)| Evaluated { pixels, z_pl, z_bi }).collect();
        for evaluated in &by_radius {
            check_sums(evaluated.pixels, geometry, block).about(&inputs.on.spec)?;
        }
        if self.job.verify {
            Reference::sum(band, window, &mut worker.reference)?;
            for (found, exact) in by_radius.iter().zip(&worker.reference.by_radius) {
                worker.verification.watch(
                    geometry,
                    block,
                    exact.results().0,
                    [found.z_pl, found.z_bi],
                    control,
                )?;
            }
        }
        if self.job.ring().is_some() {
            worker.pixels_with_data += band.has_data(window).iter().filter(|&&has_data| has_data).count();
        }
        let has_exclusion = inputs.exclusion.is_some() || self.excluder.is_some();
        worker.take(block, &by_radius, if has_exclusion { band.usable(window) } else { &[] }, outlet)
    }

    fn summarise(&self, backend: &dyn Backend, workers: &[Worker], excluded: &Excluded) -> Summary {
        let (job, mut verification) = (self.job, Verification::default());
        let mut tallies: Vec<Tally> = (0..job.radii.len().max(1)).map(|_| Tally::default()).collect();
        for worker in workers {
            tallies.iter_mut().zip(&worker.tallies).for_each(|(tally, part)| tally.merge(part));
            verification.merge(&worker.verification);
        }
        let radii = job.radii.iter().copied().map(Some).chain([None]);
        let by_radius: Vec<_> =
            tallies.iter().zip(radii).map(|(tally, radius)| tally.at(radius, self.source.geometry)).collect();
        let highest = |best: super::Peak, peak: super::Peak| if peak.z_bi > best.z_bi { peak } else { best };
        let with_data: usize = workers.iter().map(|worker| worker.pixels_with_data).sum();
        Summary {
            backend: backend.kind(),
            device: backend.device().into(),
            shape: self.geometry.to_string(),
            pixels: self.geometry.whole().len(),
            valid_pixels: tallies[0].valid,
            peak: by_radius.iter().filter_map(|found: &AtRadius| found.peak).reduce(highest),
            null: by_radius[0].null,
            off_pixels: job.off_pixels_in_force(),
            ring: job.ring().map(|ring| RingSummary {
                radii: [ring.inner, ring.outer],
                empty: with_data - tallies[0].valid,
                iterations: ring.iteration.map(|_| excluded.iterations),
            }),
            radii: if job.radii.is_empty() { vec![] } else { by_radius },
            verify: job.verify.then_some(verification),
            output: (verification.mismatches == 0).then(|| job.output.display().to_string()),
            maps: self.maps.clone(),
            seconds: 0.0,
        }
    }
}

impl Worker {
    /// `usable` is empty if nothing is excluded.
    fn take(
        &mut self,
        block: &Block,
        by_radius: &[Evaluated],
        usable: &[bool],
        outlet: &Outlet,
    ) -> Result<(), Stop> {
        self.tallies.resize_with(by_radius.len(), Tally::default);
        self.tallies
            .iter_mut()
            .zip(by_radius)
            .for_each(|(tally, &evaluated)| tally.watch(block, evaluated, usable));
        outlet.write(block, by_radius, usable, &mut self.outlet)
    }
}
