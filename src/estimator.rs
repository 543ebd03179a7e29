//! From a dataset to significances. The estimator says what is tested, and shows each block of results to some sinks.

use crate::Result;
use crate::backend::sums::{Evaluated, Sums};
use crate::backend::systematic::Systematic;
use crate::backend::{Backend, Wanted};
use crate::background::{Background, Exclusion, NullModel, RingArea, Widener};
use crate::dataset::validation::check_sums;
use crate::dataset::{BackgroundSpecs, BlockBuffers, BlockReader, Dataset};
use crate::error::{Context, misuse};
use crate::fit::{Extras, Fitter, Source};
use crate::flux::Response;
use crate::job::{Job, OffPixels, Quantity, Widening, check_limit_sigma, check_option};
use crate::lists::distinct;
use crate::observer::Control;
use crate::parallel::Pool;
use crate::sky::{Discs, Radius};
use crate::tiling::{EvaluatedBlock, Fits, Pass, Tiling};
use std::ops::Range;

/// Takes in results as they are made: each pixel once, in any order and from any thread.
pub trait Sink: Sync {
    fn take(&self, results: &EvaluatedBlock) -> Result<()>;

    /// Whether it reads n_on, n_off and alpha of every pixel. If no sink does, they may stay on the GPU.
    fn needs_all_sums(&self) -> bool {
        false
    }

    /// `extras`, and what this sink reads of a fit's limits and sensitivities.
    fn wanted_of_fit(&self, extras: Extras) -> Extras {
        extras
    }
}

/// A source that is looked for at every pixel.
#[derive(Clone, Copy)]
pub enum Hypothesis {
    /// It fills that pixel alone.
    Pixel,
    /// It fills a disc round that pixel.
    Disc(Radius),
    /// It is a Gaussian of sigma `extension`, seen through the PSF. Its counts are summed within `radius`.
    Fit { extension: Radius, radius: Radius },
}

impl Hypothesis {
    /// 0 for a pixel.
    pub fn radius(self) -> Radius {
        if let Self::Disc(radius) | Self::Fit { radius, .. } = self { radius } else { Radius::Degrees(0.0) }
    }

    pub fn extension(self) -> Option<Radius> {
        if let Self::Fit { extension, .. } = self { Some(extension) } else { None }
    }
}

/// A job's method, with every option checked. It knows no files.
#[derive(Clone)]
pub struct Estimator {
    /// At least one.
    pub hypotheses: Vec<Hypothesis>,
    /// Those of the hypotheses that have discs.
    pub radii: Vec<Radius>,
    pub background: Background,
    pub widening: Option<Widening>,
    pub is_fit: bool,
    /// The fraction to which alpha is known. For a model that is the same as scaling it.
    pub alpha_systematic: f64,
    pub threshold: f32,
    pub prominence: f32,
    pub limit_sigma: f64,
    /// Each once.
    pub maps: Vec<Quantity>,
}

impl Estimator {
    /// Fails with [`crate::Error::Usage`] if an option is out of range, or if some do not go together.
    pub fn new(job: &Job, background: &BackgroundSpecs) -> Result<Self> {
        let &Job { threshold, prominence, limit_sigma, .. } = job;
        let (is_fit, mut maps) = (job.fit.is_some(), distinct(job.maps.iter().copied()));
        maps.retain(|&map| !(is_fit && map == Quantity::ZBi));
        if maps.is_empty() {
            return Err(misuse!("no map was asked for"));
        } else if is_fit && !job.radii.is_empty() {
            return Err(misuse!("`psf` cannot be used with `radius`"));
        } else if !is_fit && maps.contains(&Quantity::Ts) {
            return Err(misuse!("the map ts needs `psf`"));
        }
        check_option("`threshold`", threshold.into(), f64::MIN..f64::INFINITY, "a finite number")?;
        check_option("`prominence`", prominence.into(), 0.0..f64::INFINITY, "a finite number, 0 or more")?;
        check_limit_sigma(limit_sigma)?;
        if let Some(size) = job.sizes().find(|size| !(size.value() > 0.0 && size.value().is_finite())) {
            return Err(misuse!("a radius or a PSF's sigma must be a positive number, not {size}"));
        }
        let background = Background::new(job, background)?;
        job.widening.map_or(Ok(()), |widening| widening.check(background.ring()))?;
        let discs = job.radii.iter().copied().map(Hypothesis::Disc);
        Ok(Self {
            hypotheses: discs.chain(job.radii.is_empty().then_some(Hypothesis::Pixel)).collect(),
            radii: job.radii.clone(),
            background,
            widening: job.widening,
            alpha_systematic: background.systematic(job)?,
            threshold,
            prominence,
            limit_sigma,
            is_fit,
            maps,
        })
    }

    /// Adds what only the open dataset can tell.
    pub fn complete(&mut self, job: &Job, has_exposure: bool, fitter: Option<&Fitter>) {
        if let Some(Fitter { sources, .. }) = fitter {
            self.hypotheses = sources
                .iter()
                .map(|&Source { extension, radius, .. }| Hypothesis::Fit { extension, radius })
                .collect();
            self.radii = sources.iter().map(|source| source.radius).collect();
        }
        let fluxes = Quantity::FLUXES.into_iter().filter(|_| has_exposure || self.is_fit);
        let suitable = fluxes.chain(self.is_fit.then_some(Quantity::Ts)).filter(|_| job.adds_suitable_maps);
        self.maps = distinct(self.maps.iter().copied().chain(suitable));
    }

    pub fn has_sums(&self) -> bool {
        self.is_fit || !self.radii.is_empty() || self.background.ring().is_some()
    }

    /// How an off map is taken; `None` if none is summed.
    pub fn off_pixels(&self) -> Option<OffPixels> {
        self.background.off_pixels().filter(|_| self.has_sums())
    }

    /// Draws the discs on a dataset, and iterates the exclusion if the background has one.
    pub fn start<'a>(
        &'a self,
        dataset: &'a Dataset,
        (response, fitter): (Option<&'a Response>, Option<&'a Fitter>),
        backend: &'a dyn Backend,
        control: Control<'a>,
    ) -> Result<Estimation<'a>> {
        let (rule, geometry) = (self.background.rule(dataset), &dataset.geometry);
        let draw = |hypothesis: &Hypothesis| match *hypothesis {
            Hypothesis::Pixel => Ok(Discs::CENTRES),
            Hypothesis::Disc(radius) | Hypothesis::Fit { radius, .. } => dataset.discs(None, radius, control),
        };
        let widen = |(widening, ring)| Widener::new(widening, ring, &self.radii, dataset, control);
        let mut widener = self.widening.zip(self.background.ring()).map(widen).transpose()?;
        let (discs, mut exclusion) =
            (self.hypotheses.iter().map(draw).collect::<Result<Vec<_>>>()?, Exclusion::default());
        // Wider rings may find more sources, whose exclusion widens more rings.
        let mut tiling = loop {
            let Some(surface) = &dataset.surface else { break Tiling::pixels(rule, geometry, control) };
            let rings = match &widener {
                Some(widener) => Some(widener.rings.clone()),
                None => self.background.rings(dataset, control)?,
            };
            let tiling = Tiling::new(rule, geometry, surface.rows.clone(), discs.clone(), rings, control)?;
            if let Some(iteration) = self.background.iteration() {
                let reader = BlockReader { dataset, excluded: &[], control };
                exclusion.iterate(iteration, &self.radii, &tiling, reader, backend)?;
            }
            let reader = BlockReader { dataset, excluded: &exclusion.flags, control };
            if !widener.as_mut().map_or(Ok(false), |widener| widener.widen(reader, &surface.rows))? {
                break tiling;
            }
        };
        tiling.window_pixels = fitter.map(|fitter| fitter.window_pixels(backend.schedule(1).block_pixels));
        Ok(Estimation {
            estimator: self,
            dataset,
            response,
            fitter,
            backend,
            control,
            tiling,
            exclusion,
            widener,
        })
    }
}

/// An estimator at work on one dataset, with one back end.
pub struct Estimation<'a> {
    pub estimator: &'a Estimator,
    pub dataset: &'a Dataset<'a>,
    /// `None` if no exposure is known.
    pub response: Option<&'a Response<'a>>,
    pub fitter: Option<&'a Fitter<'a>>,
    pub backend: &'a dyn Backend,
    pub control: Control<'a>,
    tiling: Tiling<'a>,
    pub exclusion: Exclusion,
    pub widener: Option<Widener>,
}

impl Estimation<'_> {
    pub fn reader(&self) -> BlockReader<'_> {
        BlockReader { dataset: self.dataset, excluded: &self.exclusion.flags, control: self.control }
    }

    pub fn ring_area(&self) -> RingArea<'_> {
        RingArea {
            excluded: &self.exclusion.flags,
            widened: self.widener.as_ref().map(|widener| &widener.rings),
        }
    }

    /// Whether the job itself says which pixels are no background.
    pub fn has_exclusion(&self) -> bool {
        self.dataset.maps().exclusion.is_some() || self.estimator.background.iteration().is_some()
    }

    pub fn null_model(&self) -> NullModel<'_> {
        let &Estimator { background, ref radii, alpha_systematic, .. } = self.estimator;
        NullModel {
            background,
            radii,
            tiling: &self.tiling,
            alpha_systematic,
            reader: self.reader(),
            widener: self.widener.as_ref(),
        }
    }

    /// Evaluates every pixel of these planes under every hypothesis, for the sinks.
    pub fn run(&self, planes: Range<usize>, sinks: &[&dyn Sink]) -> Result<()> {
        let (reader, fraction, systematics) =
            (self.reader(), self.estimator.alpha_systematic, Pool::<Vec<_>>::default());
        let feed = |results: &EvaluatedBlock| sinks.iter().try_for_each(|sink| sink.take(results));
        let visit = |results: &EvaluatedBlock| {
            for evaluated in results.nominal.iter().filter(|_| results.summed_on.is_some()) {
                // Sums that are on demand are known to be within the limits.
                if let Sums::All(sums) = evaluated.sums {
                    check_sums(sums, &self.dataset.geometry, results.block)
                        .about(&self.dataset.maps().on.spec)?;
                }
            }
            if let Some(fitter) = self.fitter {
                let extras = sinks.iter().fold(Extras::default(), |extras, sink| sink.wanted_of_fit(extras));
                let fits = fitter.evaluate(
                    self.backend,
                    results.block.pixels.clone(),
                    None,
                    extras,
                    self.ring_area(),
                )?;
                let fitted = results.nominal.iter().zip(&fits).map(|(&disc, Fits { z, .. })| Evaluated {
                    z_pl: z,
                    z_bi: z,
                    ..disc
                });
                let fitted: Vec<_> = fitted.collect();
                return feed(&EvaluatedBlock {
                    by_hypothesis: &fitted,
                    nominal: &fitted,
                    fits: &fits,
                    ..*results
                });
            }
            if fraction == 0.0 {
                return feed(results);
            }
            systematics.with(|systematics| {
                systematics.resize_with(results.nominal.len(), Systematic::default);
                let shifted = systematics
                    .iter_mut()
                    .zip(results.nominal)
                    .map(|(systematic, &nominal)| systematic.evaluate(self.backend, nominal, fraction));
                feed(&EvaluatedBlock { by_hypothesis: &shifted.collect::<Result<Vec<_>>>()?, ..*results })
            })
        };
        let needs_sums = fraction > 0.0 || sinks.iter().any(|sink| sink.needs_all_sums());
        let pass = Pass::<BlockBuffers> {
            backend: self.backend,
            wanted: if self.fitter.is_some() {
                Wanted::Sums
            } else if needs_sums {
                Wanted::Both
            } else {
                Wanted::Significances
            },
            read: &|block, buffers| reader.read(block, buffers),
            visit: &visit,
        };
        self.tiling.run(planes, pass)
    }
}
