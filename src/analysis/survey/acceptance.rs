//! What a map of acceptance can be trusted for.

use super::{each_stretch, stretches};
use crate::Result;
use crate::analysis::inputs::Inputs;
use crate::backend::Measurement;
use std::ops::RangeInclusive;

/// Of the map's largest value: the most that an FFT leaves in float32, and in float64.
const SINGLE_NOISE: f64 = 1e-5;
const DOUBLE_NOISE: f64 = 1e-13;

/// The values of the on or the off acceptance that stand for 0. The far tail of a model is as small as positive
/// noise, so that counts only where there is negative noise too.
pub(super) fn noise(inputs: &Inputs, place: usize) -> Result<Option<RangeInclusive<f64>>> {
    if inputs.alpha[place].as_map().is_none() {
        return Ok(None);
    }
    let (mut least, mut most, mut raw, mut buffer) = (0.0_f64, 0.0_f64, vec![], vec![]);
    for block in stretches(&inputs.geometry) {
        for &value in
            inputs.read_factor(place, &block, &mut raw, &mut buffer)?.iter().filter(|value| value.is_finite())
        {
            (least, most) = (least.min(value), most.max(value));
        }
    }
    Ok(Some(-SINGLE_NOISE * most..=if least < 0.0 { DOUBLE_NOISE * most } else { 0.0 }))
}

/// Whether the on acceptance is the shape of the background. If either acceptance is level, as when it is 1 or a
/// number of runs or planes, the two only spell alpha.
pub(super) fn has_shape(inputs: &Inputs) -> bool {
    let (mut pairs, mut level) = (0, [0; 2]);
    each_stretch(inputs, |summands, len| {
        let acceptances = |index| {
            let on = summands.acceptance.get(index);
            Measurement::at(summands.pixels, index).map(|pixel| [on, on / pixel.alpha])
        };
        for (one, next) in (1..len).filter_map(|index| acceptances(index - 1).zip(acceptances(index))) {
            pairs += 1;
            for (level, (one, next)) in level.iter_mut().zip(one.into_iter().zip(next)) {
                *level += usize::from((one - next).abs() <= 3e-7 * one);
            }
        }
    });
    inputs.has_acceptances && level.iter().all(|&level| 2 * level < pairs)
}
