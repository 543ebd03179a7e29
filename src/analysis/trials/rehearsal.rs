//! One band of the null skies: laid out for a back end, or run as the job itself, sky by sky.

use super::null::{NullPixels, SkyBuffers};
use crate::Result;
use crate::analysis::sweep::{Plan, Sweep, Visit};
use crate::analysis::systematic::Systematic;
use crate::backend::trials::{Binomial, Laws, SKIES, Segments, Typical, Weights, index};
use crate::backend::{Backend, Cpu, Measurement, NullBand, Reference, Wanted};
use crate::error::try_resize;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::try_fold;

pub(super) struct Rehearsal<'a> {
    pub sweep: &'a Sweep<'a>,
    pub plan: &'a Plan,
    pub pixels: NullPixels,
    pub first_law: u64,
    pub systematic: f64,
    pub control: Control<'a>,
}

impl<'a> Rehearsal<'a> {
    fn run<Watcher: Default + Send>(
        &self,
        engine: (&dyn Backend, Control),
        counts: &[f64],
        wanted: Wanted,
        watch: impl Fn(&mut Watcher, Visit) -> Result<()> + Sync,
    ) -> Result<Vec<Watcher>> {
        self.sweep.run_bands(
            engine,
            (std::slice::from_ref(self.plan), 0..1),
            wanted,
            |block: &Block, buffers: &mut SkyBuffers| {
                Ok(self.pixels.summands(counts, block.pixels.clone(), buffers))
            },
            watch,
        )
    }

    /// Raises `maximum` to the highest Z_Bi of the sky with these counts, on one thread.
    fn search(&self, backend: &dyn Backend, counts: &[f64], maximum: &mut f32) -> Result<()> {
        let engine = (backend, Control { threads: 1, ..self.control });
        let found = self.run(
            engine,
            counts,
            Wanted::Both,
            |(highest, systematic): &mut (Vec<_>, Systematic), visit| {
                for outcome in visit.outcomes {
                    let (pixels, _, mut z_bi) = outcome.results();
                    if self.systematic > 0.0 {
                        z_bi = systematic.evaluate(backend, pixels, z_bi.len(), self.systematic)?.1;
                    }
                    highest.push(z_bi.iter().copied().fold(f32::NEG_INFINITY, f32::max));
                }
                self.control.observer.advance(visit.block.len());
                Ok(())
            },
        )?;
        *maximum = found.into_iter().flat_map(|(highest, _)| highest).fold(*maximum, f32::max);
        Ok(())
    }

    /// The plain way, which checks the others.
    pub fn in_f64(&self, (seed, first_sky): (u64, u64), maxima: &mut [f32]) -> Result<()> {
        try_fold((first_sky..).zip(maxima), self.control.threads, |(), (sky, maximum)| {
            let draw =
                |(law, &binomial)| self.control.proceed().map(|()| Reference::draw(binomial, seed, sky, law));
            let counts =
                (self.first_law..).zip(&self.pixels.binomials).map(draw).collect::<Result<Vec<_>>>()?;
            self.search(&Reference, &counts, maximum)
        })
        .map(drop)
    }

    /// For summed planes of different alphas. A disc's alpha then changes from sky to sky, which the back
    /// ends' own way does not allow for.
    pub fn sky_by_sky(&self, (seed, first_sky): (u64, u64), maxima: &mut [f32]) -> Result<()> {
        let (typical, cpu) = (Binomial::typical_counts(&self.pixels.binomials), Cpu::default());
        let laws = Laws::new((&self.pixels.binomials, &typical), self.first_law, self.control)?;
        let groups = (first_sky..).step_by(SKIES).zip(maxima.chunks_mut(SKIES));
        try_fold(
            groups,
            self.control.threads,
            |(deviations, counts): &mut (Vec<i32>, Vec<f64>), (first_sky, maxima)| {
                let deviations = try_resize(deviations, SKIES * typical.len())?;
                laws.draw_group(seed, first_sky, deviations);
                deviations.chunks(typical.len()).zip(maxima).try_for_each(|(deviations, maximum)| {
                    counts.clear();
                    counts.extend(
                        typical
                            .iter()
                            .zip(deviations)
                            .map(|(count, &deviation)| count + f64::from(deviation)),
                    );
                    self.search(&cpu, counts, maximum)
                })
            },
        )
        .map(drop)
    }

    /// For pixels of one layer.
    pub fn prepare(&self, is_pixel_by_pixel: bool) -> Result<NullBand<'a>> {
        let Self { sweep, plan, pixels, control, .. } = self;
        let (rows, held, centres) = (sweep.rows, plan.held(), sweep.rows.pixels(plan.rows.clone()));
        index(pixels.binomials.len() + held.len())?;
        let row_starts: Vec<_> =
            (held.start..=held.end).map(|row| (rows.start(row) - pixels.first) as u32).collect();
        let counts = Binomial::typical_counts(&pixels.binomials);
        let typical = self.typical_sums(&counts)?;

        let most = |count: fn(&Typical) -> f32| typical.iter().map(count).fold(0.0, f32::max);
        let most_laws = plan.most_pixels().min(pixels.binomials.len());
        let sum_bits = |count| Weights::sum_bits(most(count), most_laws);
        let weights = if pixels.is_ring {
            let usable = pixels.observed.iter().map(|pixel| pixel.usable);
            Weights::ring(usable, sum_bits(|sums| sums.n_on.max(sums.n_off)))
        } else if is_pixel_by_pixel {
            Weights::rest(sum_bits(|sums| sums.n_on))
        } else {
            let alphas = pixels.binomials.iter().map(|law| if law.events > 0.0 { law.alpha } else { 0.0 });
            Weights::alphas(alphas, sum_bits(|sums| sums.n_on))?
        };

        let is_tested = |pixel: usize| {
            typical[pixel - centres.start..].iter().step_by(centres.len()).any(|sums| sums.alpha > 0.0)
        };
        let (mut footprints, ring) = sweep.footprints(plan);
        footprints.extend(ring);
        Ok(NullBand {
            laws: Laws::new((&pixels.binomials, &counts), self.first_law, *control)?.in_rows(&row_starts),
            segments: Segments::new((rows, plan.rows.clone(), held), &footprints, is_tested, *control)?,
            row_starts,
            weights,
            typical,
            first_centre: centres.start - pixels.first,
            centres: centres.len(),
            control: *control,
        })
    }

    /// For [`NullBand::typical`].
    fn typical_sums(&self, counts: &[f64]) -> Result<Vec<Typical>> {
        let windows = self.run(
            (&Cpu::default(), self.control),
            counts,
            Wanted::Sums,
            |windows: &mut Vec<_>, visit| {
                for (radius, outcome) in visit.outcomes.iter().enumerate() {
                    let typical = |index| match Measurement::at(outcome.results().0, index) {
                        Some(sums) if self.pixels.is_ring || sums.n_on + sums.n_off > 0.0 => {
                            Typical::from(Measurement { alpha: sums.alpha * (1.0 + self.systematic), ..sums })
                        }
                        _ => Typical::default(),
                    };
                    windows.push((
                        (radius, visit.block.pixels.start),
                        (0..visit.block.len()).map(typical).collect::<Vec<_>>(),
                    ));
                }
                Ok(())
            },
        )?;
        let mut windows: Vec<_> = windows.into_iter().flatten().collect();
        windows.sort_by_key(|&(place, _)| place);
        Ok(windows.into_iter().flat_map(|(_, typical)| typical).collect())
    }
}
