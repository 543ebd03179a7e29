//! Why the background check may have failed. A cause is named only if the counts support it.

use crate::backend::Measurement;
use crate::dataset::{OffNoise, OffSample};
use crate::job::OffPixels;
use crate::stats;

const ZEROS: &str = "missing off data seem to be saved as zeros; set them to NaN or give `mask`";

pub fn holes_alarm() -> String {
    format!("hot spots lie where there are no off counts. Likely cause: {ZEROS}")
}

/// An alarm if the off map's noise contradicts `taken_as`. `area` is that of a disc, in pixels.
pub fn off_pixels_alarm(taken_as: OffPixels, sample: OffSample, area: f64) -> Option<String> {
    let (found, wanted) = match (taken_as, sample.noise) {
        // Ring sums can be this noisy too, but a ring has several times the exposure of a disc.
        (OffPixels::Ring, OffNoise::Independent) if sample.mean_alpha * area > 0.3 => {
            ("as much as independent counts do, unlike sums over rings", OffPixels::Independent)
        }
        (OffPixels::Independent, OffNoise::Shared) => {
            ("far less than independent counts do", OffPixels::Ring)
        }
        _ => return None,
    };
    Some(format!("neighbouring off pixels differ {found}. Likely cause: `off_pixels` should be {wanted}"))
}

pub fn with_diagnosis(fault: String, sample: &[Measurement], is_shifted: bool) -> String {
    Sample(sample)
        .diagnosis(is_shifted)
        .map(|cause| format!("{fault}. Likely cause: {cause}"))
        .unwrap_or(fault)
}

/// `sample` holds pixels from the regions that are too wide.
pub fn too_wide_alarm(share: f64, sample: &[Measurement]) -> String {
    let cause = if Sample(sample).has_too_many_zeros() {
        ZEROS
    } else if Sample(sample).has_model() {
        "a model that is too low there, or else wide emission"
    } else {
        "a wrong alpha there, or else wide emission"
    };
    format!(
        "hot spots run together over {:.0}% of the map, which is too wide for a source. Likely cause: {cause}",
        100.0 * share
    )
}

#[derive(Clone, Copy)]
struct Sample<'a>(&'a [Measurement]);

impl Sample<'_> {
    fn mean(self, term: impl Fn(&Measurement) -> f64) -> f64 {
        self.0.iter().map(term).sum::<f64>() / self.0.len() as f64
    }

    fn has_model(self) -> bool {
        self.0.first().is_some_and(|pixel| pixel.has_model())
    }

    /// The factor on alpha that would make the mean excess 0.
    fn factor(self) -> f64 {
        self.mean(|pixel| pixel.n_on) / self.mean(|pixel| pixel.alpha * pixel.n_off)
    }

    fn has_too_many_zeros(self) -> bool {
        let (factor, zeros) = (self.factor(), self.mean(|pixel| f64::from(pixel.n_off == 0.0)));
        let expected =
            self.mean(|pixel| (1.0 + 1.0 / (factor * pixel.alpha)).powf(-pixel.n_on - pixel.n_off));
        zeros == 1.0 || zeros - expected > (4.0 * (expected / self.0.len() as f64).sqrt()).max(0.02)
    }

    fn diagnosis(self, is_shifted: bool) -> Option<String> {
        let factor = self.factor();
        let factor_if_swapped = self.mean(|pixel| pixel.n_on) / self.mean(|pixel| pixel.n_off / pixel.alpha);
        // The width of Z_PL that remains after alpha is corrected by `factor`.
        let width_left =
            self.mean(|pixel| stats::z_pl(pixel.n_on, pixel.n_off, factor * pixel.alpha).powi(2)).sqrt();
        let is_too_wide = width_left > if is_shifted { 1.2 } else { 1.1 };

        Some(if factor == 0.0 {
            "the on map has no counts".into()
        } else if self.has_too_many_zeros() {
            ZEROS.into()
        } else if is_shifted && factor_if_swapped.ln().abs() < (factor.ln().abs() / 5.0).min(0.3) {
            "alpha and tau are swapped, or the on and off maps are".into()
        } else if is_too_wide && self.has_model() {
            "a model of the wrong shape, or counts that are weighted. If its shape is nearly right, use it with `ring`".into()
        } else if is_too_wide {
            "a poor acceptance, so that alpha is wrong in parts of the map; or counts that are weighted or share their events".into()
        } else if width_left < 0.9 && !is_shifted {
            "the maps are smoothed or scaled, or share their events".into()
        } else if is_shifted && factor != 1.0 {
            // Enough decimals for two significant digits of the factor's distance from 0 or 1.
            let decimals = (1.0 - (factor - 1.0).abs().min(factor).log10().floor()).clamp(2.0, 21.0) as usize;
            let otherwise = if factor > 1.0 { ". Or else emission over much of the map" } else { "" };
            let what = if self.has_model() { "a model of the wrong level" } else { "a wrong alpha" };
            format!("{what}; the counts suggest {factor:.decimals$} times as much{otherwise}")
        } else {
            return None;
        })
    }
}
