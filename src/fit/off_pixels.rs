//! The fit to independent off pixels: the on/off profile likelihood, summed over a few annuli.
//!
//! A background for each pixel would take up all the counts of a sparse map. This is made on the host, in f64.

use super::field::Field;
use super::outcome::{Extras, Outcome};
use crate::backend::Measurement;
use crate::backend::fit::{FIT_GROUP, Group, Kernels};
use crate::backend::sums::{MAX_TERMS, Rule, Summand};
use crate::stats::{self, LEAST_ERROR, root_from};
use fearless_simd::{Level, dispatch};

/// An annulus ends where the PSF falls below these shares of its peak. A Gaussian has 35%, 65% and 88% within them.
const LEVELS: [f32; 3] = [0.65, 0.35, 0.12];
const ANNULI: usize = LEVELS.len() + 1;
/// Layers are added up until their kernels expect this many off counts. A background from fewer biases the flux, and
/// the biases of many layers would add up.
const POOLED_OFF_COUNTS: f64 = 200.0;

/// For each annulus of some layers, the sums of the rule's terms and of the source's counts.
type Pool = [([f64; MAX_TERMS], f64); ANNULI];

/// One sky's terms of the rule, each for every place of every layer.
pub struct OffSky {
    rule: Rule,
    terms: Vec<Vec<f64>>,
}

/// One annulus of one pool of layers.
#[derive(Clone, Copy)]
pub struct Annulus {
    pixels: Measurement,
    /// For unit flux.
    source_counts: f64,
}

impl OffSky {
    /// Each pixel keeps its sum of on and off counts.
    pub fn new(field: &Field, rule: Rule, on: &[f64]) -> Self {
        let mut terms = vec![vec![0.0; on.len()]; rule.regions().len() - 1];
        for index in (0..on.len()).filter(|&index| field.alpha[index] > 0.0) {
            let off = field.off[index] + (field.on[index] - on[index]);
            let own = rule.terms(Summand {
                on: on[index],
                off,
                alpha: field.alpha[index],
                acceptance: 0.0,
                usable: true,
            });
            terms.iter_mut().zip(&own[1..]).for_each(|(terms, &own)| terms[index] = own);
        }
        Self { rule, terms }
    }

    /// For each of a group's centres.
    pub fn annuli(
        &self,
        field: &Field,
        kernels: &Kernels,
        group: &Group,
        out: &mut [Vec<Annulus>; FIT_GROUP],
    ) {
        let mut runs = vec![];
        kernels.runs_in_map(&field.layers, group, &mut runs);
        out.iter_mut().for_each(Vec::clear);
        let mut pools = [Pool::default(); FIT_GROUP];
        // The highest energies come first, so that the sparse planes are pooled with each other.
        for layer in (0..field.layers.count).rev() {
            let shares = kernels.shares(group.kernel, layer);
            let peak = shares.iter().copied().fold(0.0, f32::max);
            let (mut sums, mut source_counts) =
                ([[[0.0; FIT_GROUP]; MAX_TERMS]; ANNULI], [[0.0; FIT_GROUP]; ANNULI]);
            dispatch!(Level::new(), _ => for run in &runs {
                for (place, &share) in (layer * field.layers.len() + run.place..).zip(&shares[run.pixels.clone()]) {
                    let annulus = LEVELS.iter().filter(|&&level| share < level * peak).count();
                    for (sums, terms) in sums[annulus][1..].iter_mut().zip(&self.terms) {
                        sums.iter_mut().zip(&terms[place..place + FIT_GROUP]).for_each(|(sum, term)| *sum += term);
                    }
                    let counts = source_counts[annulus].iter_mut().zip(&field.layers.values[place..place + FIT_GROUP]);
                    counts.for_each(|(sum, &counts)| *sum += f64::from(share * counts));
                }
            });
            for (lane, (pool, out)) in pools.iter_mut().zip(&mut *out).enumerate().take(group.len as usize) {
                for ((pooled, pooled_counts), (sums, counts)) in
                    pool.iter_mut().zip(sums.iter().zip(&source_counts))
                {
                    pooled.iter_mut().zip(sums).for_each(|(pooled, sums)| *pooled += sums[lane]);
                    *pooled_counts += counts[lane];
                }
                // It takes no account of how the counts split into on and off, which would bias the test.
                let off_counts = |Annulus { pixels, .. }| (pixels.n_on + pixels.n_off) / (1.0 + pixels.alpha);
                if layer == 0 || self.measure(*pool).map(off_counts).sum::<f64>() >= POOLED_OFF_COUNTS {
                    out.extend(self.measure(std::mem::take(pool)));
                }
            }
        }
    }

    fn measure(&self, pool: Pool) -> impl Iterator<Item = Annulus> {
        pool.into_iter().filter(|&(_, source_counts)| source_counts > 0.0).filter_map(
            |(sums, source_counts)| {
                let [n_on, n_off, alpha] = self.rule.combine(sums);
                Some(Annulus { pixels: Measurement::new(n_on, n_off, alpha)?, source_counts })
            },
        )
    }
}

impl Annulus {
    /// The on and the off counts that are expected at this flux, with the likeliest background.
    fn expected(&self, flux: f64) -> [f64; 2] {
        let (Measurement { n_on, n_off, alpha }, signal) = (self.pixels, flux * self.source_counts);
        let (linear, square) = (alpha * (n_on + n_off) - (1.0 + alpha) * signal, 2.0 * alpha * (1.0 + alpha));
        let root = (linear * linear + 2.0 * square * n_off * signal).max(0.0).sqrt();
        let off =
            if linear < 0.0 { 2.0 * n_off * signal / (root - linear) } else { (linear + root) / square };
        [(alpha * off + signal).max(0.0), off]
    }

    /// Of ln L. Each form holds on its side of 0, even with no counts; -0.0 is below it.
    fn slope(&self, flux: f64) -> f64 {
        let (Measurement { n_on, n_off, alpha }, [on, off]) = (self.pixels, self.expected(flux));
        let surplus = |counts: f64, mean: f64| if counts > 0.0 { counts / mean - 1.0 } else { -1.0 };
        self.source_counts
            * if flux.is_sign_positive() { surplus(n_on, on) } else { -surplus(n_off, off) / alpha }
    }

    /// -ln L, less its value for a perfect fit.
    fn misfit(&self, flux: f64) -> f64 {
        let (Measurement { n_on, n_off, .. }, [on, off]) = (self.pixels, self.expected(flux));
        let deviance =
            |counts: f64, mean: f64| stats::deviance(counts, mean.max(f64::MIN_POSITIVE), counts - mean);
        deviance(n_on, on) + deviance(n_off, off)
    }
}

pub(super) fn fit(annuli: &[Annulus], extras: Extras) -> Outcome {
    let sum = |term: &dyn Fn(&Annulus) -> f64| annuli.iter().map(term).sum::<f64>();
    let source_counts = sum(&|annulus| annulus.source_counts);
    if source_counts == 0.0 {
        return Outcome::NoData;
    }
    let variance = |Measurement { n_on, n_off, alpha }| n_on + alpha * alpha * n_off;
    let step = (sum(&|annulus| variance(annulus.pixels)) + 1.0).sqrt() / source_counts;
    let slope = |flux: f64| sum(&|annulus| annulus.slope(flux));
    let misfit = |flux: f64| sum(&|annulus| annulus.misfit(flux));
    let sign = if slope(0.0) > 0.0 { 1.0 } else { -1.0 };
    let flux = sign * root_from(&|size| -sign * slope(sign * size), 0.0, step, f64::MAX);
    let least = misfit(flux);

    // The flux is nearly a weighted sum of the excesses, and this is that sum's error.
    let weight = |annulus: &Annulus| {
        let [n_on, n_off] = annulus.expected(flux);
        annulus.source_counts
            / variance(Measurement { n_on, n_off, ..annulus.pixels }).max(LEAST_ERROR * LEAST_ERROR)
    };
    let error = sum(&|annulus| weight(annulus).powi(2) * variance(annulus.pixels)).sqrt()
        / sum(&|annulus| weight(annulus) * annulus.source_counts);

    let [limit_rise, sensitivity_rise] = extras.rises();
    let expected_rise = |flux: f64| {
        sum(&|&Annulus { pixels, source_counts }| {
            stats::z_pl(pixels.background() + flux * source_counts, pixels.n_off, pixels.alpha).powi(2) / 2.0
        })
    };
    let limit = extras
        .limit_sigma
        .map_or_default(|_| root_from(&|at| misfit(at) - least - limit_rise, flux, step, f64::MAX));
    let sensitivity = if extras.sensitivity {
        root_from(&|at| expected_rise(at) - sensitivity_rise, 0.0, 5.0 * step, f64::MAX)
    } else {
        0.0
    };
    let z = (2.0 * (misfit(0.0) - least)).max(0.0).sqrt().copysign(flux) + 0.0;
    let fluxes =
        [flux + 0.0, error.max(LEAST_ERROR / source_counts), limit, sensitivity].map(|value| value as f32);
    if z.is_finite() && fluxes[0].is_finite() {
        Outcome::Found { z: z as f32, fluxes }
    } else {
        Outcome::Unconverged
    }
}
