//! From the source's pixels to evaluated blocks: pixel by pixel, or through a sweep of discs.

use super::exclusion::Excluded;
use super::limits::check_sums;
use super::source::{Source, SourceBuffers};
use super::sweep::{Sweep, Visit};
use super::systematic::Systematic;
use super::watch::Evaluated;
use super::{Iteration, Job, Radius};
use crate::backend::{Backend, Band, Significances, Wanted, Window};
use crate::error::{Context, try_resize};
use crate::maps::Block;
use crate::parallel::try_fold;
use crate::sky::{Discs, Surface};
use crate::{Error, Result};
use std::ops::Range;

pub(super) struct Flow<'a> {
    job: &'a Job,
    pub source: Source<'a>,
    /// Both `None` if each pixel stands alone.
    surface: Option<&'a Surface>,
    pub sweep: Option<Sweep<'a>>,
}

/// One block's results.
pub(super) struct Results<'a> {
    pub block: &'a Block,
    pub by_radius: Vec<Evaluated<'a>>,
    /// The same without the systematic on alpha; empty if there is none.
    pub nominal: Vec<Evaluated<'a>>,
    /// What the discs were summed on.
    pub summed: Option<(&'a Band<'a>, &'a Window)>,
}

impl<'a> Flow<'a> {
    pub fn new(job: &'a Job, source: Source<'a>, surface: Option<&'a Surface>) -> Result<Self> {
        let mut flow = Self { job, source, surface, sweep: None };
        let Some(surface) = surface else { return Ok(flow) };
        let discs = job.radii.iter().map(|&radius| flow.draw(surface, None, radius));
        let mut discs = discs.collect::<Result<Vec<_>>>()?;
        discs.extend(discs.is_empty().then_some(Discs::CENTRES));
        let rule = job.rule(source.inputs);
        flow.sweep = Some(Sweep::new(rule, &surface.rows, discs, flow.rings()?, source.control)?);
        Ok(flow)
    }

    fn draw(&self, surface: &Surface, inner: Option<Radius>, outer: Radius) -> Result<Discs> {
        surface.discs(inner, outer, self.source.control).about(&self.source.inputs.on.spec)
    }

    pub fn rings(&self) -> Result<Option<Discs>> {
        let both = self.surface.zip(self.job.ring());
        both.map(|(surface, ring)| self.draw(surface, Some(ring.inner), ring.outer)).transpose()
    }

    /// What iterated exclusion finds, if the job asks for it.
    pub fn exclude(&self, backend: &dyn Backend) -> Result<Excluded> {
        let iterate = |iteration| self.exclude_by(iteration, self.source, backend);
        self.job.iteration().map_or(Ok(Excluded::default()), iterate)
    }

    /// What `source` excludes, and all that this iteration finds.
    pub fn exclude_by(
        &self,
        iteration: Iteration,
        source: Source,
        backend: &dyn Backend,
    ) -> Result<Excluded> {
        let Some((surface, sweep)) = self.surface.zip(self.sweep.as_ref()) else {
            return Ok(Excluded::default());
        };
        let margin = self.draw(surface, None, iteration.margin_for(&self.job.radii))?;
        Excluded::find(iteration.threshold, margin, sweep, (source, backend))
    }

    /// Shows `watch` each block of these planes once, from any thread.
    pub fn run<Watcher: Default + Send, E: From<Error> + Send>(
        &self,
        (backend, excluded): (&dyn Backend, &Excluded),
        planes: Range<usize>,
        watch: impl Fn(&mut Watcher, Results) -> Result<(), E> + Sync,
    ) -> Result<Vec<Watcher>, E> {
        let source = Source { excluded: &excluded.flags, ..self.source };
        let (geometry, control, fraction) = (source.geometry, source.control, self.job.alpha_systematic);
        let finish = |(watcher, systematics): &mut (Watcher, Vec<Systematic>), results: Results| {
            let mut by_radius = results.by_radius;
            let nominal = if fraction > 0.0 { by_radius.clone() } else { vec![] };
            systematics.resize_with(nominal.len(), Systematic::default);
            for (evaluated, systematic) in by_radius.iter_mut().zip(systematics) {
                let Some(sums) = evaluated.sums.all() else { continue };
                (evaluated.z_pl, evaluated.z_bi) =
                    systematic.evaluate(backend, sums, results.block.len(), fraction)?;
            }
            watch(watcher, Results { by_radius, nominal, ..results })
        };

        if let Some(sweep) = &self.sweep {
            let needs_sums = fraction > 0.0 || self.job.maps.iter().any(|map| !map.is_significance());
            let wanted = if needs_sums { Wanted::Both } else { Wanted::Significances };
            let states = sweep.run(
                backend,
                planes,
                wanted,
                |block, buffers| source.read(block, buffers),
                |state, visit| {
                    let Visit { block, band, window, outcomes } = &visit;
                    let by_radius: Vec<_> = outcomes
                        .iter()
                        .map(|at| Evaluated {
                            sums: at.sums(band, window),
                            ..Evaluated::new(at.results(), &at.is_clear)
                        })
                        .collect();
                    by_radius
                        .iter()
                        .filter_map(|at| at.sums.all())
                        .try_for_each(|sums| check_sums(sums, geometry, block))
                        .about(&source.inputs.on.spec)?;
                    finish(state, Results { block, by_radius, nominal: vec![], summed: Some((band, window)) })
                },
            )?;
            return Ok(states.into_iter().map(|(watcher, _)| watcher).collect());
        }

        let (schedule, all) = (backend.schedule(control.threads), Block { planes, ..geometry.whole() });
        control.observer.start(all.len());
        let blocks = geometry.split(all, schedule.block_pixels);
        let states =
            try_fold(blocks, schedule.threads, |state: &mut (_, SourceBuffers, [Vec<f32>; 2]), block| {
                let (state, buffers, [z_pl, z_bi]) = state;
                let summands = source.read(&block, buffers)?;
                let (z_pl, z_bi) = (try_resize(z_pl, block.len())?, try_resize(z_bi, block.len())?);
                backend.evaluate(summands.pixels, Significances { z_pl, z_bi: Some(z_bi) })?;
                let by_radius = vec![Evaluated::new((summands.pixels, z_pl, z_bi), summands.usable)];
                finish(state, Results { block: &block, by_radius, nominal: vec![], summed: None })?;
                control.observer.advance(block.len());
                Ok::<_, E>(control.proceed()?)
            })?;
        Ok(states.into_iter().map(|((watcher, _), ..)| watcher).collect())
    }
}
