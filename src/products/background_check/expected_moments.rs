//! The moments of Z_PL on an empty sky with given total counts.

use crate::Result;
use crate::backend::trials::Binomial;
use crate::backend::{Backend, Cpu, Measurement, Pixels, Significances, Values};

/// Above this variance of n_on, Z_PL is a unit normal but for a small shift.
const NORMAL_FROM: f64 = 16.0;

#[derive(Clone, Copy, PartialEq)]
pub enum OffCounts {
    /// Counted events, so n_on ~ Binomial(n_on + n_off, p).
    Events,
    /// A model with no noise, so n_on ~ Poisson(alpha n_off).
    Model,
}

/// The expected Z_PL and its powers, averaged over a sample of pixels.
#[derive(Default)]
pub struct ExpectedMoments {
    pub mean: f64,
    pub square: f64,
    pub fourth_power: f64,
    /// How the mean would change with the logarithm of the true alpha.
    pub slope: f64,
}

impl ExpectedMoments {
    pub fn std(&self) -> f64 {
        (self.square - self.mean.powi(2)).abs().sqrt()
    }
}

/// A key of total count and alpha. Pixels that share it have the same moments, if off counts are events.
pub fn kind(pixel: Measurement) -> [u64; 2] {
    [pixel.n_on + pixel.n_off, pixel.alpha].map(f64::to_bits)
}

/// The expected moments of `sample`. Fastest if it is sorted by [`kind`].
pub fn expected_moments(sample: &[Measurement], off_counts: OffCounts) -> Result<ExpectedMoments> {
    let (mut total, cpu) = (ExpectedMoments::default(), Cpu::default());
    let kinds: Vec<_> =
        sample.chunk_by(|&one, &other| off_counts == OffCounts::Events && kind(one) == kind(other)).collect();
    kinds.chunks(32).try_for_each(|part| add_expected(&cpu, part, off_counts, &mut total))?;
    let [mean, square, fourth_power, slope] =
        [total.mean, total.square, total.fourth_power, total.slope].map(|sum| sum / sample.len() as f64);
    Ok(ExpectedMoments { mean, square, fourth_power, slope })
}

fn add_expected(
    cpu: &Cpu,
    kinds: &[&[Measurement]],
    off_counts: OffCounts,
    total: &mut ExpectedMoments,
) -> Result<()> {
    // Each outcome that is not negligible, with its chance and its distance from the mean.
    let ([mut n_on, mut n_off, mut alphas], mut weights) = ([const { vec![] }; 3], vec![]);
    let is_model = off_counts == OffCounts::Model;
    for alike in kinds {
        let (Measurement { n_on: on, n_off: off, alpha }, times) = (alike[0], alike.len() as f64);
        // Enumerate the counts of the side, on or off, that has the smaller mean.
        let (odds, sign) = if alpha <= 1.0 || is_model { (alpha, 1.0) } else { (alpha.recip(), -1.0) };
        let Binomial { events: n, alpha: drawn_odds } = if is_model {
            Binomial::poisson(alpha * off)
        } else {
            Binomial { events: (on + off).round().max(1.0), alpha: odds }
        };
        let p = drawn_odds / (1.0 + drawn_odds);
        let (mean, deviation) = (n * p, (n * p * (1.0 - p)).sqrt());
        if deviation * deviation > NORMAL_FROM {
            // Z_PL allows for noise in the off counts. A model has none, so the width is below 1.
            let square = if is_model { 1.0 / (1.0 + alpha) } else { 1.0 };
            total.mean -= times * sign * (1.0 - 2.0 * p) / (6.0 * deviation);
            total.square += times * square;
            total.fourth_power += 3.0 * times * square * square;
            total.slope += times * deviation * square.sqrt();
            continue;
        }
        let mut chance = times * (-n * drawn_odds.ln_1p()).exp();
        for count in (0..=(mean + 5.0 * deviation + 3.0).min(n) as u32).map(f64::from) {
            n_on.push(count);
            n_off.push(if is_model { off } else { n - count });
            alphas.push(odds);
            weights.push((chance, sign, count - mean));
            chance *= drawn_odds * (n - count) / (count + 1.0);
        }
    }
    let mut z_pl = vec![0.0; weights.len()];
    let pixels = Pixels { n_on: Values::F64(&n_on), n_off: Values::F64(&n_off), alpha: Values::F64(&alphas) };
    cpu.evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: None })?;
    for ((chance, sign, offset), z) in weights.into_iter().zip(z_pl.into_iter().map(f64::from)) {
        total.mean += chance * sign * z;
        total.square += chance * z * z;
        total.fourth_power += chance * z.powi(4);
        total.slope += chance * z * offset;
    }
    Ok(())
}
