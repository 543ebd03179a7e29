//! Each pixel's distribution, laid out for drawing by inversion.

use super::Baseline;
use crate::backend::Measurement;
use crate::backend::constants::{EXTREME_WORDS, NO_TABLE, SERIES_VARIANCE_FROM};
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::{Result, memory, stats};
use rustc_hash::FxHashMap;

/// The on count among `events`, each of which is on with a chance of alpha / (1 + alpha).
#[derive(Clone, Copy, Default)]
pub(crate) struct Binomial {
    pub events: f64,
    pub alpha: f64,
}

impl Binomial {
    /// A binomial with enough events that f32 cannot tell it from a Poisson distribution.
    pub fn poisson(mean: f64) -> Self {
        let events = (mean.max(64.0) * f64::from(1 << 26)).round();
        if mean > 2_f64.powi(-64) { Self { events, alpha: mean / (events - mean) } } else { Self::default() }
    }

    pub fn mean(self) -> f64 {
        self.events * self.alpha / (1.0 + self.alpha)
    }

    /// The count that this share of all draws exceed. With many counts it is by Cornish and Fisher's series, and Z_Bi
    /// settles it where that leaves a doubt.
    pub fn quantile(self, beyond: f64) -> f64 {
        let (Self { events, alpha }, mean) = (self, self.mean());
        let variance = mean / (1.0 + alpha);
        if beyond >= mean {
            return 0.0;
        } else if alpha > 1.0 {
            return events - Self { events, alpha: alpha.recip() }.quantile(1.0 - beyond);
        } else if variance >= SERIES_VARIANCE_FROM.into() {
            let (normal, skew, both) =
                (-xsf::ndtri(beyond), (1.0 - alpha) / (1.0 + alpha), variance / events);
            let third = normal * (14.0 * both - 2.0 - normal * normal * (1.0 + 2.0 * both))
                / (72.0 * variance.sqrt());
            let series = mean + normal * variance.sqrt() + skew * (normal * normal - 1.0) / 6.0 + third;
            let doubt = (normal.powi(4) + 2.0 * normal * normal + 4.0) / (80.0 * variance);
            let [lowest, mut count] =
                [-doubt, doubt].map(|doubt| (series + doubt).round().max(0.0).min(events));
            while count > lowest && stats::z_bi(count, events - count, alpha) > normal {
                count -= 1.0;
            }
            return count;
        }
        let (mut count, mut chance) = (0.0, (-events * alpha.ln_1p()).exp());
        let mut higher = 1.0 - chance;
        while higher > beyond && count < events && chance > 1e-20 * f64::from(count > mean) {
            chance *= alpha * (events - count) / (count + 1.0);
            (count, higher) = (count + 1.0, higher - chance);
        }
        count
    }

    /// The means rounded to whole counts. Each rounding error is carried on, so that sums stay near their means.
    pub fn baseline_counts(all: &[Self]) -> Vec<f64> {
        let mut owed = 0.0;
        let round = |binomial: &Self| {
            let mean = binomial.mean().min(binomial.events);
            // The clamp keeps a nearly certain count as it is, or every sky would deviate from it.
            let count = (mean + owed).round();
            owed = (owed + mean - count).clamp(-0.4, 0.4);
            count
        };
        all.iter().map(round).collect()
    }

    /// Appends to `thresholds` the highest random word that gives each count, except in the extreme tails.
    /// Returns the count that the first threshold is for.
    fn tabulate(self, thresholds: &mut Vec<i32>, chances: &mut Vec<f64>) -> f64 {
        const NEGLIGIBLE: f64 = 1e-13;
        const WORDS: f64 = (1_u64 << 32) as f64;
        let Self { events, alpha } = self;
        let (mut lowest, mut chance) = (self.mean().round().min(events), 1.0);
        while lowest > 0.0 && chance > NEGLIGIBLE {
            chance *= lowest / ((events - lowest + 1.0) * alpha);
            lowest -= 1.0;
        }
        chances.clear();
        chances.push(chance);
        let mut count = lowest;
        while count < events && (chance > NEGLIGIBLE || count < self.mean()) {
            chance *= (events - count) * alpha / (count + 1.0);
            count += 1.0;
            chances.push(chance);
        }
        let (scale, mut sum) = (WORDS / chances.iter().sum::<f64>(), 0.0);
        for chance in chances {
            sum += *chance;
            let words = (sum * scale + 0.5) as i64;
            if words <= EXTREME_WORDS.into() {
                lowest += 1.0;
            } else if words < WORDS as i64 - i64::from(EXTREME_WORDS) {
                thresholds.push((words - 1 + i64::from(i32::MIN)) as i32);
            }
        }
        lowest
    }
}

/// How one count is drawn.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Sampler {
    pub baseline: Baseline,
    /// Its part of [`Samplers::thresholds`]; or a length of [`NO_TABLE`].
    pub table_start: u32,
    pub table_len: u32,
    /// The deviation for a word that exceeds no threshold.
    pub lowest: i32,
    /// The index of its pixel in the prefix sums.
    pub slot: u32,
}

pub(crate) struct Samplers {
    pub all: Vec<Sampler>,
    /// The first sampler's number in the whole job. A sampler's number selects its random numbers.
    pub first_number: u64,
    pub thresholds: Vec<i32>,
}

impl Samplers {
    pub fn new(
        binomials: &[Binomial],
        baseline_counts: &[f64],
        first_number: u64,
        control: Control,
    ) -> Result<Self> {
        memory::require(binomials.len() * size_of::<Sampler>(), "the distributions of the null skies")?;
        let parts = try_map(chunks(0..binomials.len(), 1 << 15), control.threads, |part| {
            let (mut tables, mut thresholds, mut chances) = (FxHashMap::default(), vec![], vec![]);
            let sampler = |(&binomial, &n_on): (&Binomial, &f64)| {
                let Binomial { events, alpha } = binomial;
                if events == 0.0 {
                    return Sampler::default();
                }

                let baseline = Baseline::from(Measurement { n_on, n_off: events - n_on, alpha });

                if binomial.mean() / (1.0 + alpha) >= SERIES_VARIANCE_FROM.into() {
                    return Sampler { baseline, table_len: NO_TABLE, ..Sampler::default() };
                }
                let key = [events, alpha].map(f64::to_bits);
                let (table_start, table_len, lowest) = *tables.entry(key).or_insert_with(|| {
                    let start = thresholds.len();
                    let lowest = binomial.tabulate(&mut thresholds, &mut chances);
                    let len = thresholds.len() - start;
                    // Pad, since the shader reads thresholds four at a time.
                    thresholds.resize(thresholds.len().next_multiple_of(4), i32::MAX);
                    (start as u32, len as u32, lowest)
                });
                Sampler { baseline, table_start, table_len, lowest: (lowest - n_on) as i32, slot: 0 }
            };
            let samplers: Vec<_> =
                binomials[part.clone()].iter().zip(&baseline_counts[part]).map(sampler).collect();
            control.proceed().map(|()| (samplers, thresholds))
        })?;

        let (mut all, mut thresholds) = (Vec::with_capacity(binomials.len()), vec![]);
        for (samplers, part) in parts {
            let before = super::index(thresholds.len() + part.len())? - part.len() as u32;
            all.extend(
                samplers
                    .into_iter()
                    .map(|sampler| Sampler { table_start: before + sampler.table_start, ..sampler }),
            );
            thresholds.try_reserve(part.len())?;
            thresholds.extend(part);
        }
        Ok(Self { all, first_number, thresholds })
    }

    /// Sets each sampler's slot, given one sampler for each pixel of these rows.
    pub fn in_rows(mut self, row_starts: &[u32]) -> Self {
        let slots =
            (1..).zip(row_starts.array_windows()).flat_map(|(rows, &[start, end])| start + rows..end + rows);
        self.all.iter_mut().zip(slots).for_each(|(sampler, slot)| sampler.slot = slot);
        self
    }
}
