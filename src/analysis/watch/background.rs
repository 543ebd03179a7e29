//! The background check: is Z_PL spread as it would be on an empty sky with these counts?

use super::Spread;
use super::prediction::{kind, predict};
use super::spread::cell_bits;
use super::surroundings::Surroundings;
use crate::analysis::Null;
use crate::backend::Measurement;
use crate::maps::Geometry;
use crate::parallel::chunks;
use crate::{Result, stats};
use std::f64::consts::FRAC_1_SQRT_2;

/// Standard errors beyond which a difference is no accident.
const SIGNIFICANT: f64 = 5.0;
/// What is large enough to matter: a shift of the mean; a smaller one if it means that alpha is wrong by
/// this fraction, since larger discs would magnify it; and a change of the width by this fraction.
const MEAN_MATTERS: f64 = 0.25;
const ALPHA_MATTERS: f64 = 0.12;
const WIDTH_MATTERS: f64 = 0.15;
/// A map this narrow is a model with no noise, as for a sensitivity, and its width is no fault.
const NOISELESS_BELOW: f64 = 0.3;
/// The share of the map that hot spots may cover together with their margins.
const MOST_WITH_MARGINS: f64 = 0.8;
/// Fewer pixels in the sample say nothing, and nor do fewer independent discs about a share or a width.
const FEWEST: f64 = 30.0;
/// A cube with more planes is checked in so many groups, or each would have too few of the samples.
const MAX_PARTS: usize = 64;

const ZEROS: &str = "missing off data seem to be saved as zeros; set them to NaN or give --mask";

/// `area` is that of a disc, in pixels. The figures are for all planes together.
pub(in crate::analysis) fn check_background(
    mut spread: Spread,
    surroundings: &Surroundings,
    area: f64,
    geometry: &Geometry,
) -> Result<Null> {
    // The order must not depend on which thread brought each.
    spread.samples.sort_unstable_by_key(|&(_, pixel)| (kind(pixel), pixel.n_on.to_bits()));
    let whole = check(&spread, surroundings, area)?;
    if whole.alarm.is_some() || geometry.planes() == 1 {
        return Ok(whole);
    }
    // Faults of different planes can cancel, and a small plane's can hide among large ones.
    let (planes, bits) = (geometry.planes().div_ceil(MAX_PARTS), cell_bits(geometry.whole().len()));
    let groups = chunks(0..geometry.planes(), planes);
    let group_of = |cell: u32| ((cell as usize) << bits) / (planes * geometry.plane_pixels());
    for (part, planes) in spread.split(groups.len(), group_of).iter().zip(groups) {
        if let Some(alarm) = check(part, surroundings, area)?.alarm {
            let place = match planes.len() {
                1 => format!("plane {}", planes.end),
                _ => format!("planes {} to {}", planes.start + 1, planes.end),
            };
            return Ok(Null { alarm: Some(format!("in {place}, {alarm}")), ..whole });
        }
    }
    Ok(whole)
}

fn check(spread: &Spread, surroundings: &Surroundings, area: f64) -> Result<Null> {
    let is_near = |cell: u32| surroundings.cells.get(cell as usize) == Some(&true);
    let [near, all] = spread.cells.iter().flatten().fold([0, 0], |[near, all], cell| {
        [near + u64::from(is_near(cell.number)) * u64::from(cell.pixels), all + u64::from(cell.pixels)]
    });
    // What little would be left is then the low end of the distribution, so nothing is left out.
    let cover_most = surroundings.cover_most
        || (near as f64 > MOST_WITH_MARGINS * all as f64 && all as f64 >= FEWEST * area);
    let is_kept = |cell: u32| cover_most || !is_near(cell);
    let kept = spread.cells.iter().flatten().filter(|cell| is_kept(cell.number));
    let [pixels, sum, squares] = kept.fold([0.0; 3], |[pixels, sum, squares], cell| {
        [pixels + f64::from(cell.pixels), sum + cell.sum, squares + cell.sum_of_squares]
    });
    let (mean, std) = (sum / pixels, (squares / pixels - (sum / pixels).powi(2)).abs().sqrt());
    let [sample, near_sources] = [true, false].map(|wanted| {
        spread
            .samples
            .iter()
            .filter(|(cell, _)| is_kept(*cell) == wanted)
            .map(|&(_, pixel)| pixel)
            .collect::<Vec<_>>()
    });
    let expected = predict(&sample)?;
    let expected_std = (expected.square - expected.mean.powi(2)).abs().sqrt();

    let (discs, shift, widening) = ((pixels / area).max(1.0), mean - expected.mean, std / expected_std - 1.0);
    // The prediction has an error of its own, from how its pixels differ. A half is more than they can.
    let error = (1.0 / discs + 0.25 / sample.len() as f64 * (1.0 - sample.len() as f64 / pixels)).sqrt();
    let is_shifted = (shift.abs() > MEAN_MATTERS || (shift / expected.slope).abs() > ALPHA_MATTERS)
        && shift.abs() > SIGNIFICANT * error * expected_std;
    // Where on counts are rare, a few of them make most of the width, which is then less certain.
    let scatter = (expected.fourth_power - expected.square.powi(2)).sqrt() / (2.0 * expected_std.powi(2));
    let is_misshapen = discs >= FEWEST
        && std > NOISELESS_BELOW
        && widening.abs() > WIDTH_MATTERS.max(SIGNIFICANT * error * scatter.max(FRAC_1_SQRT_2));
    let found = format!(
        "Z_PL has mean {mean:.2} and width {std:.2}, where an empty sky gives {:.2} and {expected_std:.2}",
        expected.mean
    );
    let cause = || likely_cause(&sample, is_shifted);

    let alarm = if (sample.len() as f64) < FEWEST {
        None
    } else if cover_most {
        Some(format!("hot spots cover most of the map. Likely cause: {}", cause()))
    } else if is_shifted || is_misshapen {
        Some(format!("{found}. Likely cause: {}", cause()))
    } else {
        // A source adds on counts, but takes no off counts away.
        let zeros = |pixels: &[Measurement]| {
            pixels.iter().filter(|pixel| pixel.n_off == 0.0).count() as f64 / pixels.len() as f64
        };
        let is_hole =
            near_sources.len() > spread.samples.len() / 100 && zeros(&near_sources) > 0.25 + zeros(&sample);
        // On a sparse map zeros are the rule, and only seem rare among discs with counts.
        let is_sparse = sample.iter().map(|pixel| pixel.n_off).sum::<f64>() < 3.0 * sample.len() as f64;
        (is_hole && !is_sparse && near_sources.len() as f64 >= FEWEST)
            .then(|| format!("hot spots lie where there are no off counts. Likely cause: {ZEROS}"))
    };
    let [mean, std, expected_mean, expected_std] =
        [mean, std, expected.mean, expected_std].map(|value| value as f32);
    Ok(Null {
        pixels: pixels as usize,
        near_sources: all as usize - pixels as usize,
        mean,
        std,
        expected_mean,
        expected_std,
        alarm,
    })
}

fn likely_cause(sample: &[Measurement], is_shifted: bool) -> String {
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
