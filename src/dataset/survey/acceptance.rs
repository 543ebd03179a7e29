//! Surveys the acceptance maps: which values are noise, and whether they give the background's shape.

use super::{each_stretch, stretches};
use crate::Result;
use crate::backend::Measurement;
use crate::backend::sums::Summands;
use crate::dataset::input_maps::{InputMaps, ReadBuffers};
use crate::error::try_resize;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use fearless_simd::{Level, dispatch};
use std::ops::RangeInclusive;

/// The most noise that an FFT leaves in float32 and in float64, relative to the map's largest value.
const SINGLE_NOISE: f64 = 1e-5;
const DOUBLE_NOISE: f64 = 1e-13;
/// In standard errors: half of independent neighbours differ by `RAGGED`, and ring sums never by `STEP`.
const RAGGED: f64 = 0.7;
const STEP: f64 = 3.0;
/// Pixels that are read at a time.
const PART: usize = 1 << 15;

/// The range of values that stand for 0 in the on (`place` 0) or off (1) acceptance. A model's far tail is as
/// small as positive noise, so positive values are included only if the map has negative ones too.
pub fn noise(inputs: &InputMaps, place: usize) -> Result<Option<RangeInclusive<f64>>> {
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

/// Whether the on acceptance is the shape of the background that ring sums measure. If not, only the ratio of
/// the two acceptances, alpha, has a meaning.
pub fn has_shape(inputs: &InputMaps, control: Control) -> Result<bool> {
    Ok(inputs.has_acceptances && !is_level(inputs) && !has_steps(inputs, control)?)
}

/// Whether either acceptance is mostly constant, as when it is 1 or a number of runs or planes.
fn is_level(inputs: &InputMaps) -> bool {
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
    level.iter().any(|&level| 2 * level >= pairs)
}

/// Whether n_off over the off acceptance, nearly equal for neighbouring rings, jumps somewhere. It does at a
/// mask's edge once gammapy has merged pixels, or energy bands whose model has the wrong spectrum.
fn has_steps(inputs: &InputMaps, control: Control) -> Result<bool> {
    let (geometry, pixels) = (&inputs.geometry, inputs.geometry.plane_pixels());
    // HEALPix is compared only along its rings.
    let width = geometry.adjacency().image_size().map(|[width, _]| width);
    let row = width.unwrap_or(1 << 12);
    let size = row * (PART / row).max(4);
    let blocks =
        (0..geometry.planes()).flat_map(|plane| chunks(0..pixels, size).map(move |own| (plane, own)));
    let states = try_fold(
        blocks,
        control.threads,
        |state: &mut (ReadBuffers, [Vec<f64>; 4], [usize; 3]), (plane, own)| {
            let (buffers, columns, tally) = state;
            let block = Block {
                planes: plane..plane + 1,
                pixels: own.start.saturating_sub(width.unwrap_or(0))..own.end,
            };
            let Summands { pixels, acceptance, .. } = inputs.read(&block, buffers)?;
            for (column, values) in
                columns.iter_mut().zip([pixels.n_on, pixels.n_off, pixels.alpha, acceptance])
            {
                values.copy_to(try_resize(column, block.len())?);
            }
            let along = chunks(block.len() - own.len()..block.len(), row).map(|part| (part, 1));
            for (part, step) in along.chain(width.map(|width| (0..block.len(), width))) {
                dispatch!(Level::new(), _ => tally_steps(columns.each_ref().map(|column| &column[part.clone()]), step, tally));
            }
            control.proceed()
        },
    )?;
    let [pairs, ragged, steps] =
        [0, 1, 2].map(|place| states.iter().map(|(.., tally)| tally[place]).sum::<usize>());
    // Off counts that are noisy all over are not ring sums, and say nothing about the acceptance.
    Ok(steps > 0 && 4 * ragged < pairs)
}

/// Counts the pairs of pixels `step` apart that have data, differ by over `RAGGED`, and differ by over `STEP`.
#[inline(always)]
fn tally_steps([n_on, n_off, alpha, acceptance]: [&[f64]; 4], step: usize, tally: &mut [usize; 3]) {
    let len = n_on.len();
    let (n_off, alpha, acceptance) = (&n_off[..len], &alpha[..len], &acceptance[..len]);
    for next in step..len {
        let one = next - step;
        // The two off acceptances, each times both alphas to avoid dividing.
        let (own, other) = (acceptance[one] * alpha[next], acceptance[next] * alpha[one]);
        let square = (n_off[one] * other - n_off[next] * own).powi(2);
        let variance = (n_off[one] + n_off[next] + 1.0) * own * other;
        let has_data = (n_on[one] + n_on[next] + variance).is_finite() & (variance > 0.0);
        tally[0] += usize::from(has_data);
        tally[1] += usize::from(has_data & (square > RAGGED * RAGGED * variance));
        tally[2] += usize::from(has_data & (square > STEP * STEP * variance));
    }
}
