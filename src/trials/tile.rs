//! One tile of the null skies: laid out for a back end, or run as the job itself, sky by sky.

use crate::Result;
use crate::backend::systematic::Systematic;
use crate::backend::trials::{Baseline, Binomial, SKIES, Samplers, Segments, Weights, index};
use crate::backend::{Backend, Cpu, Kind, Measurement, NullTile, Reference, Wanted};
use crate::background::{NullPixels, SkyBuffers};
use crate::error::try_resize;
use crate::observer::Control;
use crate::parallel::{Pool, try_fold};
use crate::tiling::{EvaluatedBlock, Pass, TilePlan, Tiling};

pub(super) struct TrialTile<'a> {
    pub tiling: &'a Tiling<'a>,
    pub plan: &'a TilePlan,
    pub pixels: NullPixels,
    pub first_sampler: u64,
    pub systematic: f64,
    pub control: Control<'a>,
}

impl<'a> TrialTile<'a> {
    /// Runs the job's pass over the null sky whose on counts are `counts`.
    fn run(
        &self,
        counts: &[f64],
        backend: &dyn Backend,
        wanted: Wanted,
        threads: usize,
        visit: &(dyn Fn(&EvaluatedBlock) -> Result<()> + Sync),
    ) -> Result<()> {
        let pass = Pass::<SkyBuffers> {
            backend,
            wanted,
            read: &|block, buffers| Ok(self.pixels.summands(counts, block.pixels.clone(), buffers)),
            visit,
        };
        self.tiling.run_tiles(
            std::slice::from_ref(self.plan),
            0..1,
            pass,
            Control { threads, ..self.control },
        )
    }

    /// Raises `maximum` to the highest Z_Bi of the sky with these counts, on one thread.
    fn search(&self, backend: &dyn Backend, counts: &[f64], maximum: &mut f32) -> Result<()> {
        let (highest, systematics) = (Pool::default(), Pool::<Systematic>::default());
        let note = |z_bi: &[f32]| highest.give_back(z_bi.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        self.run(counts, backend, Wanted::Both, 1, &|results| {
            for &nominal in results.nominal {
                if self.systematic > 0.0 {
                    systematics.with(|own| {
                        own.evaluate(backend, nominal, self.systematic).map(|shifted| note(shifted.z_bi))
                    })?;
                } else {
                    note(nominal.z_bi);
                }
            }
            self.control.observer.advance(results.block.len());
            Ok(())
        })?;
        *maximum = highest.drain().fold(*maximum, f32::max);
        Ok(())
    }

    /// The slow path: each sky is drawn on the host, and the back end sums and evaluates it. The reference always
    /// takes it. Other back ends do only if a disc's alpha changes from sky to sky, as it does for summed planes
    /// of different alphas.
    pub fn sky_by_sky(
        &self,
        backend: &dyn Backend,
        seed: u64,
        first_sky: u64,
        maxima: &mut [f32],
    ) -> Result<()> {
        let (binomials, threads) = (&self.pixels.binomials, backend.schedule(self.control.threads).threads);
        if backend.kind() == Kind::Reference {
            let search = |(): &mut (), (sky, maximum)| {
                let draw = |(sampler, &binomial)| {
                    self.control.proceed().map(|()| Reference::draw(binomial, seed, sky, sampler))
                };
                self.search(
                    backend,
                    &(self.first_sampler..).zip(binomials).map(draw).collect::<Result<Vec<_>>>()?,
                    maximum,
                )
            };
            return try_fold((first_sky..).zip(maxima), threads, search).map(drop);
        }
        let baseline = Binomial::baseline_counts(binomials);
        let samplers = Samplers::new(binomials, &baseline, self.first_sampler, self.control)?;
        let groups = (first_sky..).step_by(SKIES).zip(maxima.chunks_mut(SKIES));
        try_fold(groups, threads, |(deviations, counts): &mut (Vec<i32>, Vec<f64>), (first_sky, maxima)| {
            let deviations = try_resize(deviations, SKIES * baseline.len())?;
            samplers.draw_group(seed, first_sky, deviations);
            deviations.chunks(baseline.len()).zip(maxima).try_for_each(|(deviations, maximum)| {
                counts.clear();
                counts.extend(
                    baseline.iter().zip(deviations).map(|(count, &deviation)| count + f64::from(deviation)),
                );
                self.search(backend, counts, maximum)
            })
        })
        .map(drop)
    }

    /// Lays the tile out for [`Backend::simulate`]. The pixels must have a single layer.
    pub fn prepare(&self, is_pixel_by_pixel: bool) -> Result<NullTile<'a>> {
        let Self { tiling, plan, pixels, control, .. } = self;
        let (rows, held, centres) = (&tiling.rows, plan.held(), tiling.rows.pixels(plan.rows.clone()));
        index(pixels.binomials.len() + held.len())?;
        let row_starts: Vec<_> =
            (held.start..=held.end).map(|row| (rows.start(row) - pixels.first) as u32).collect();
        let counts = Binomial::baseline_counts(&pixels.binomials);
        let baseline = self.baseline_sums(&counts)?;

        let most = |count: fn(&Baseline) -> f32| baseline.iter().map(count).fold(0.0, f32::max);
        let most_samplers = plan.most_pixels().min(pixels.binomials.len());
        let sum_bits = |count| Weights::sum_bits(most(count), most_samplers);
        let weights = if pixels.is_ring() {
            let usable = pixels.observed.iter().map(|pixel| pixel.usable);
            Weights::ring(usable, sum_bits(|sums| sums.n_on.max(sums.n_off)))
        } else if is_pixel_by_pixel || pixels.background.is_model() {
            Weights::rest(sum_bits(|sums| sums.n_on))
        } else {
            let alphas =
                pixels.binomials.iter().map(|sampler| if sampler.events > 0.0 { sampler.alpha } else { 0.0 });
            Weights::alphas(alphas, sum_bits(|sums| sums.n_on))?
        };

        let is_tested = |pixel: usize| {
            baseline[pixel - centres.start..].iter().step_by(centres.len()).any(|sums| sums.alpha > 0.0)
        };
        let (mut footprints, ring) = tiling.footprints(plan);
        footprints.extend(ring);
        Ok(NullTile {
            samplers: Samplers::new(&pixels.binomials, &counts, self.first_sampler, *control)?
                .in_rows(&row_starts),
            segments: Segments::new(rows, plan.rows.clone(), held, &footprints, is_tested, *control)?,
            row_starts,
            weights,
            baseline,
            first_centre: centres.start - pixels.first,
            centres: centres.len(),
            control: *control,
        })
    }

    /// Computes [`NullTile::baseline`].
    fn baseline_sums(&self, counts: &[f64]) -> Result<Vec<Baseline>> {
        let windows = Pool::default();
        self.run(counts, &Cpu::default(), Wanted::Sums, self.control.threads, &|results| {
            for (hypothesis, evaluated) in results.by_hypothesis.iter().enumerate() {
                let baseline = |index| match evaluated.sums.at(index) {
                    Some(sums) if self.pixels.is_ring() || sums.n_on + sums.n_off > 0.0 => {
                        Baseline::from(Measurement { alpha: sums.alpha * (1.0 + self.systematic), ..sums })
                    }
                    _ => Baseline::default(),
                };
                windows.give_back((
                    (hypothesis, results.block.pixels.start),
                    Vec::from_iter((0..results.block.len()).map(baseline)),
                ));
            }
            Ok(())
        })?;
        let mut windows: Vec<_> = windows.drain().collect();
        windows.sort_by_key(|&(place, _)| place);
        Ok(windows.into_iter().flat_map(|(_, baseline)| baseline).collect())
    }
}
