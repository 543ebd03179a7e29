//! The fit to independent off pixels in f64: the on/off profile likelihood, summed over a few annuli.

use super::Measurement;
use crate::backend::constants::{ANNULI, FULL_POOL, MAX_POOLS};
use crate::backend::fit::{FitTile, Fitted, Group, annulus_of};
use crate::stats::{self, LEAST_ERROR, root_from};

/// One annulus of one pool of layers.
#[derive(Clone, Copy)]
pub(super) struct Annulus {
    pixels: Measurement,
    /// For unit flux.
    source_counts: f64,
}

/// Those of one of a group's centres.
pub(super) fn annuli(tile: &FitTile, sky: usize, group: &Group, lane: usize) -> Vec<Annulus> {
    let (terms, mut pools) = (tile.annulus_terms(sky), vec![[[0.0; 7]; ANNULI]]);
    // The highest energies come first, so that the sparse planes are pooled with each other.
    for layer in (0..tile.layers.count).rev() {
        let peak = tile.kernels.shares(group.kernel, layer).iter().copied().fold(0.0, f32::max);
        let last = pools.len() - 1;
        for (index, share) in super::fit::kernel_pixels(tile, group, lane, layer) {
            let mut own = terms.map(|values| f64::from(values[index]));
            own[0] *= f64::from(share);
            pools[last][annulus_of(share, peak)].iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        if pools[last].iter().map(|sums| sums[3]).sum::<f64>() >= FULL_POOL.into() && pools.len() < MAX_POOLS
        {
            pools.push(Default::default());
        }
    }
    let measure = |&[source_counts, weight, weighted_alpha, _, on, excess, background]: &[f64; 7]| {
        // Large counts are rounded in f32, but their excesses are not.
        let on = if excess.abs() < 0.5 * background { background + excess } else { on };
        let alpha = weighted_alpha / weight;
        Some(Annulus { pixels: Measurement::new(on, background / alpha, alpha)?, source_counts })
    };
    pools.as_flattened().iter().filter_map(measure).filter(|annulus| annulus.source_counts > 0.0).collect()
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

pub(super) fn fit(annuli: &[Annulus], [limit_rise, sensitivity_rise]: [f64; 2]) -> Fitted {
    let sum = |term: &dyn Fn(&Annulus) -> f64| annuli.iter().map(term).sum::<f64>();
    let source_counts = sum(&|annulus| annulus.source_counts);
    if source_counts == 0.0 {
        return Fitted::default();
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

    let expected_rise = |flux: f64| {
        sum(&|&Annulus { pixels, source_counts }| {
            stats::z_pl(pixels.background() + flux * source_counts, pixels.n_off, pixels.alpha).powi(2) / 2.0
        })
    };
    let mut fitted = Fitted {
        z: ((2.0 * (misfit(0.0) - least)).max(0.0).sqrt().copysign(flux) + 0.0) as f32,
        amplitude: (flux + 0.0) as f32,
        error: error as f32,
        source_counts: source_counts as f32,
        converged: 1.0,
        ..Fitted::default()
    };
    if limit_rise > 0.0 {
        fitted.limit = root_from(&|at| misfit(at) - least - limit_rise, flux, step, f64::MAX) as f32;
    }
    if sensitivity_rise > 0.0 {
        fitted.sensitivity =
            root_from(&|at| expected_rise(at) - sensitivity_rise, 0.0, 5.0 * step, f64::MAX) as f32;
    }
    fitted
}
