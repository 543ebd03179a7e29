//! Taking all null skies through one band after another, so that memory does not grow with the map.

use super::SkyRange;
use super::null::{Null, NullPixels, SkyBuffers};
use super::ring_model::RingModel;
use crate::analysis::sweep::{Plan, Sweep, Visit};
use crate::backend::sums::Rule;
use crate::backend::trials::{Binomial, Laws, SKIES, Segments, Typical, Weights, index};
use crate::backend::{Backend, Cpu, Kind, Measurement, NullBand, Reference, Skies};
use crate::error::try_resize;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::try_fold;
use crate::sky::{Discs, Rows};
use crate::{Error, Result};

/// The rows that a band shares with its neighbours are drawn twice, which at this size costs little.
const BAND_CENTRES: usize = 1 << 20;
/// Without discs, any rows will do.
const ROW_PIXELS: usize = 256;

impl Null<'_> {
    /// Each sky's highest Z_Bi.
    pub fn simulate(&self, backend: &dyn Backend, range: SkyRange) -> Result<Vec<f32>> {
        let (geometry, control) = (self.source.geometry, self.source.control);
        let (rows, single_pixels);
        let sweep = if let Some(sweep) = &self.flow.sweep {
            sweep
        } else {
            let starts = (0..geometry.plane_pixels()).step_by(ROW_PIXELS);
            rows = Rows::Uneven(starts.chain([geometry.plane_pixels()]).collect());
            let rule = self.source.inputs.scalar_alpha().map_or(Rule::VaryingAlpha, Rule::OneAlpha);
            single_pixels = Sweep::new(rule, &rows, vec![Discs::CENTRES], None, control)?;
            &single_pixels
        };
        let model = RingModel::new(self)?;

        let skipped = range.first_sky as usize % SKIES;
        let (wanted, mut maxima) = (skipped..skipped + range.skies as usize, vec![]);
        try_resize(&mut maxima, wanted.end.next_multiple_of(SKIES))?.fill(f32::NEG_INFINITY);
        let is_reference = backend.kind() == Kind::Reference;
        let skies = if is_reference { wanted.len() } else { maxima.len() };
        control.observer.start(geometry.whole().len().saturating_mul(skies));
        let bands = sweep.bands(BAND_CENTRES / self.layer_count());
        for plane in 0..geometry.planes() {
            let means = model.as_ref().map(|model| model.means(plane)).transpose()?;
            for plan in &bands {
                let pixels = self.pixels(plane, sweep.rows.pixels(plan.held()), means.as_deref())?;
                let first_law = ((plane * geometry.plane_pixels() + pixels.first) * pixels.layers) as u64;
                // A ring's pixels are on and off at once, so none can be drawn higher than the others. Nominal
                // skies that are judged as nominal stand in for that.
                let systematic = if pixels.is_ring { 0.0 } else { self.job.alpha_systematic };
                let band = Rehearsal { sweep, plan, pixels, first_law, systematic, control };
                if is_reference {
                    band.in_f64(range, &mut maxima[wanted.clone()])?;
                } else {
                    let (first, maxima) = (range.first_sky - skipped as u64, maxima.as_chunks_mut().0);
                    backend.simulate(
                        &band.prepare(self.job.radii.is_empty())?,
                        Skies { seed: range.seed, first, maxima },
                    )?;
                }
            }
        }
        maxima.truncate(wanted.end);
        maxima.drain(..skipped);
        Ok(maxima)
    }
}

/// One band, on which the job can be run with any counts.
struct Rehearsal<'a> {
    sweep: &'a Sweep<'a>,
    plan: &'a Plan,
    pixels: NullPixels,
    first_law: u64,
    systematic: f64,
    control: Control<'a>,
}

impl<'a> Rehearsal<'a> {
    fn run<Watcher: Default + Send>(
        &self,
        engine: (&dyn Backend, Control),
        counts: &[f64],
        watch: impl Fn(&mut Watcher, Visit) + Sync,
    ) -> Result<Vec<Watcher>> {
        self.sweep.run_bands(
            engine,
            (std::slice::from_ref(self.plan), 0..1),
            |block: &Block, buffers: &mut SkyBuffers| {
                Ok(self.pixels.summands(counts, block.pixels.clone(), buffers))
            },
            |watcher, visit| {
                watch(watcher, visit);
                Ok::<_, Error>(())
            },
        )
    }

    /// The plain way, which checks the others: draw a whole sky, and run the job on it.
    fn in_f64(&self, range: SkyRange, maxima: &mut [f32]) -> Result<()> {
        let skies = maxima.iter_mut().enumerate();
        try_fold(skies, self.control.threads, |(), (sky, maximum)| {
            let laws = (self.first_law..).zip(&self.pixels.binomials);
            let draw = |(law, &binomial)| {
                self.control.proceed()?;
                Ok(Reference::draw(binomial, range.seed, range.first_sky + sky as u64, law))
            };
            let counts = laws.map(draw).collect::<Result<Vec<_>>>()?;
            let engine = (&Reference as &dyn Backend, Control { threads: 1, ..self.control });
            let found = self.run(engine, &counts, |highest: &mut Vec<_>, visit| {
                for outcome in visit.outcomes {
                    let values = Reference::values(outcome.results().0, visit.block.len(), self.systematic);
                    highest.push(values.map(|[_, z_bi]| z_bi as f32).fold(f32::NEG_INFINITY, f32::max));
                }
                self.control.observer.advance(visit.block.len());
            })?;
            *maximum = found.into_iter().flatten().fold(*maximum, f32::max);
            Ok::<_, Error>(())
        })?;
        Ok(())
    }

    fn prepare(&self, is_pixel_by_pixel: bool) -> Result<NullBand<'a>> {
        let Self { sweep, plan, pixels, control, .. } = self;
        let (rows, held, centres) = (sweep.rows, plan.held(), sweep.rows.pixels(plan.rows.clone()));
        index(pixels.binomials.len() + held.len())?;
        let row_starts: Vec<_> =
            (held.start..=held.end).map(|row| (rows.start(row) - pixels.first) as u32).collect();
        let counts = Binomial::typical_counts(&pixels.binomials);
        let typical = self.typical_sums(&counts)?;

        let most = |count: fn(&Typical) -> f32| typical.iter().map(count).fold(0.0, f32::max);
        let most_laws = plan.most_pixels().min(pixels.binomials.len()) * pixels.layers;
        let sum_bits = |count| Weights::sum_bits(most(count), most_laws);
        let weights = if pixels.is_ring {
            let usable = pixels.observed.iter().map(|pixel| pixel.usable);
            Weights::ring(usable, sum_bits(|sums| sums.n_on.max(sums.n_off)))
        } else if is_pixel_by_pixel && pixels.layers == 1 {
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
            laws: Laws::new(
                (&pixels.binomials, &counts),
                &row_starts,
                (pixels.layers, self.first_law),
                *control,
            )?,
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
        let windows = self.run((&Cpu::default(), self.control), counts, |windows: &mut Vec<_>, visit| {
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
        })?;
        let mut windows: Vec<_> = windows.into_iter().flatten().collect();
        windows.sort_by_key(|&(place, _)| place);
        Ok(windows.into_iter().flat_map(|(_, typical)| typical).collect())
    }
}
