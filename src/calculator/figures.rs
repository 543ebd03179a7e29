//! Computes the data for the coverage and power plots.

use super::study::MEANS;
use super::{Case, Coverage, Study, coverage, needed, power, spaced};
use crate::plot::{CoverageFigure, PowerFigure};
use crate::{Error, Observer, Result};

const MAX_PANELS: usize = 24;
const MAX_CURVES: usize = 12;
/// The ranges plotted when the study has only one background, or only one tau.
const BACKGROUNDS: [f64; 2] = [0.5, 1000.0];
const TAUS: [f64; 2] = [0.1, 20.0];

/// A PNG of z_true minus the claim, over background and tau. Pass the study's results as `known` to reuse them.
pub fn coverage_png(study: &Study, known: &[Coverage], observer: &dyn Observer) -> Result<Vec<u8>> {
    if study.recipes.len() * study.claims.len() > MAX_PANELS {
        return Err(Error::Usage(format!(
            "`plot` draws at most {MAX_PANELS} panels: one for each recipe and claim"
        )));
    }
    let axis = |values: &[f64], others: &[f64], [low, high]: [f64; 2]| match *values {
        [only] => spaced(
            [
                low.min(only),
                others.iter().map(|other| 0.999 * MEANS.end() / other).fold(high, f64::min).max(only),
            ],
            40,
        ),
        _ => values.to_vec(),
    };
    let backgrounds = axis(&study.backgrounds, &study.taus, BACKGROUNDS);
    let plane = Study { taus: axis(&study.taus, &backgrounds, TAUS), backgrounds, ..study.clone() };
    let cells = plane.backgrounds.len() * plane.taus.len();
    let is_known = known.len() == cells * plane.recipes.len() * plane.claims.len();
    let results = if is_known && !known.is_empty() { known.to_vec() } else { coverage(&plane, observer)? };
    let panel = |results: &[Coverage]| {
        let Case { recipe, claim, .. } = results[0].case;
        (
            format!("{recipe} at {claim}σ: {}", recipe.name()),
            results.iter().map(|result| result.z_true - claim).collect(),
        )
    };
    let figure = CoverageFigure {
        axes: [&plane.backgrounds, &plane.taus],
        panels: results.chunks(cells).map(panel).collect(),
        mark: if let ([background], [tau]) = (&study.backgrounds[..], &study.taus[..]) {
            Some([*background, *tau])
        } else {
            None
        },
    };
    Ok(figure.png()?)
}

/// Power against the signal, as a PNG file. The given signals and powers are marked.
pub fn power_png(study: &Study, signals: &[f64], powers: &[f64], observer: &dyn Observer) -> Result<Vec<u8>> {
    if study.recipes.len() * study.backgrounds.len() * study.taus.len() * study.claims.len() > MAX_CURVES {
        return Err(Error::Usage(format!(
            "`plot` draws at most {MAX_CURVES} curves: one for each recipe, background, tau and claim"
        )));
    }
    let nearly_sure = needed(study, &[], &[0.995], observer)?;
    let end =
        nearly_sure.iter().map(|needed| needed.signal).chain(signals.iter().copied()).fold(1.0, f64::max);
    let steps = spaced([0.0, end], 200);
    let words = |Case { recipe, background, tau, claim }: Case| {
        let [background, tau] = [background, tau].map(|value| value as f32);
        let parts = [
            format!("{recipe} ({})", recipe.name()),
            format!("background {background}"),
            format!("tau {tau}"),
            format!("claim {claim}σ"),
        ];
        let sizes = [study.recipes.len(), study.backgrounds.len(), study.taus.len(), study.claims.len()];
        // Parameters that vary go in the curves' names, and fixed ones in the title.
        [true, false].map(|varies| {
            parts
                .iter()
                .zip(sizes)
                .filter(|&(_, size)| (size > 1) == varies)
                .map(|(part, _)| part.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        })
    };
    let results = power(study, &steps, observer)?;
    let curve = |results: &[super::Power]| {
        (words(results[0].case)[0].clone(), results.iter().map(|at| [at.signal, at.power]).collect())
    };
    let figure = PowerFigure {
        title: ["The chance of reaching the claim", &words(results[0].case)[1]]
            .join(": ")
            .trim_end_matches([':', ' '])
            .into(),
        curves: results.chunks(steps.len()).map(curve).collect(),
        end,
        marks: [if signals.len() == 1 { signals } else { &[] }, powers],
    };
    Ok(figure.png()?)
}
