//! Why the background check may have failed.

use crate::backend::Measurement;
use crate::stats;

pub(super) const ZEROS: &str = "missing off data seem to be saved as zeros; set them to NaN or give --mask";

pub(super) fn likely_cause(sample: &[Measurement], is_shifted: bool) -> String {
    let sum = |term: &dyn Fn(&Measurement) -> f64| sample.iter().map(term).sum::<f64>();
    let (on, len) = (sum(&|pixel| pixel.n_on), sample.len() as f64);
    let factor = on / sum(&|pixel| pixel.alpha * pixel.n_off);
    let factor_if_swapped = on / sum(&|pixel| pixel.n_off / pixel.alpha);
    let zeros = sum(&|pixel| f64::from(pixel.n_off == 0.0));
    let expected_zeros = sum(&|pixel| (1.0 + 1.0 / (factor * pixel.alpha)).powf(-pixel.n_on - pixel.n_off));

    // What no single factor on alpha would mend.
    let width_left =
        (sum(&|pixel| stats::z_pl(pixel.n_on, pixel.n_off, factor * pixel.alpha).powi(2)) / len).sqrt();

    if factor_if_swapped.ln().abs() < (factor.ln().abs() / 5.0).min(0.3) {
        "alpha and tau are swapped, or the on and off maps are".into()
    } else if zeros == len || zeros - expected_zeros > (0.02 * len).max(4.0 * expected_zeros.sqrt()) {
        ZEROS.into()
    } else if width_left > 1.2 {
        "a poor acceptance, so that alpha is wrong in parts of the map; or ring sums taken as independent pixels".into()
    } else if width_left < 0.9 && !is_shifted {
        "the maps are smoothed or scaled, or share their events".into()
    } else {
        let otherwise = if factor > 1.0 { ". Or else emission over much of the map" } else { "" };
        format!("a wrong alpha; the counts suggest {factor:.2} times as much{otherwise}")
    }
}
