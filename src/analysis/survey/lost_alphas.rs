//! When gammapy sums a dataset over energy or over pixels, it divides by the off counts. Where there are none it
//! leaves NaN for the off acceptance and 0 for alpha. Dropping those pixels would drop their on counts and no off
//! counts, so they get the alpha of the nearest pixels that have one.

use super::each_stretch;
use crate::analysis::inputs::{Inputs, ReadBuffers};
use crate::backend::sums::Summands;
use crate::backend::{Measurement, is_noise};
use crate::error::try_resize;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::chunks;
use crate::sky::Adjacency;
use crate::{Result, memory};

/// Marks among the alphas. No data is 0.
const LOST: f32 = -1.0;
const QUEUED: f32 = -2.0;
/// So many off counts are never missing by chance, so their place has no off exposure.
const NEVER_MISSING: f64 = 25.0;
/// The rate of off counts beside a gap is taken from so many pixels that have some.
const BESIDE: usize = 8;

/// Signs of whether alpha was lost that way.
#[derive(Default)]
struct Signs {
    /// Pixels with no off counts that have an alpha, of which gammapy leaves none.
    kept: usize,
    lost: usize,
    lost_on_counts: f64,
    /// Pixels with one off count. Where there are zeros by chance, there are these too.
    ones: usize,
    /// Pixels with so many that none can be missing by chance.
    dense: usize,
    with_counts: usize,
}

impl Signs {
    /// Gives the pixel's alpha and off counts, or else its mark and on counts.
    fn add(&mut self, inputs: &Inputs, summands: Summands, index: usize) -> (f32, f32) {
        let Summands { pixels, acceptance, .. } = summands;
        let [n_on, n_off, alpha, acceptance] =
            [pixels.n_on, pixels.n_off, pixels.alpha, acceptance].map(|values| values.get(index));
        if Measurement::new(n_on, n_off, alpha).is_some() {
            self.kept += usize::from(n_off == 0.0);
            self.ones += usize::from((0.5..1.5).contains(&n_off));
            self.dense += usize::from(n_off > NEVER_MISSING);
            self.with_counts += 1;
            return (alpha as f32, n_off as f32);
        }
        // An acceptance of 0 is known: there is no exposure.
        let is_unknown =
            !inputs.has_acceptances || (alpha.is_nan() && acceptance > 0.0 && acceptance.is_finite());
        let is_lost = is_unknown && n_on.is_finite() && is_noise(n_off.abs());
        self.lost += usize::from(is_lost);
        self.lost_on_counts += if is_lost { n_on } else { 0.0 };
        (if is_lost { LOST } else { 0.0 }, n_on as f32)
    }
}

/// For [`Inputs::restored_alphas`].
pub(super) fn restore(inputs: &Inputs, control: Control) -> Result<Vec<f32>> {
    let mut sample = Signs::default();
    each_stretch(inputs, |summands, len| (0..len).for_each(|index| _ = sample.add(inputs, summands, index)));
    let is_dense = sample.dense > 0 && sample.dense == sample.with_counts;
    if sample.kept > 0 || is_dense || sample.lost + sample.ones == 0 {
        return Ok(vec![]);
    }

    let (geometry, mut buffers) = (&inputs.geometry, ReadBuffers::default());
    let (pixels, mut signs) = (geometry.plane_pixels(), Signs::default());
    memory::require(5 * geometry.whole().len() + 20 * pixels, "the alphas of pixels with no off counts")?;
    let (mut alphas, mut counts, mut is_lost) = (vec![], vec![], vec![]);
    try_resize(&mut counts, pixels)?;
    is_lost.try_reserve_exact(geometry.whole().len())?;
    for (plane, alphas) in try_resize(&mut alphas, geometry.whole().len())?.chunks_mut(pixels).enumerate() {
        for part in chunks(0..pixels, 1 << 15) {
            let summands =
                inputs.read(&Block { planes: plane..plane + 1, pixels: part.clone() }, &mut buffers)?;
            for (index, pixel) in part.enumerate() {
                (alphas[pixel], counts[pixel]) = signs.add(inputs, summands, index);
            }
            control.proceed()?;
            if signs.kept > 0 {
                return Ok(vec![]);
            }
        }
        drop_holes(alphas, &counts, inputs.has_acceptances);
        is_lost.extend(alphas.iter().map(|&alpha| alpha == LOST));
    }
    if signs.lost_on_counts < 0.5 || signs.ones < 3 {
        return Ok(vec![]);
    }

    let known = alphas.iter().filter(|&&alpha| alpha > 0.0);
    let mean = (known.map(|&alpha| f64::from(alpha)).sum::<f64>() / signs.with_counts as f64) as f32;
    let adjacency = geometry.adjacency();
    alphas.chunks_mut(pixels).try_for_each(|alphas| spread(alphas, &adjacency, control))?;
    // What is left has no off counts within reach in its own plane.
    for index in 0..alphas.len() {
        if alphas[index] == LOST {
            let below = index.checked_sub(pixels).map(|index| alphas[index]);
            alphas[index] = below.filter(|&alpha| alpha > 0.0).unwrap_or(mean);
        }
    }
    alphas.iter_mut().zip(is_lost).for_each(|(alpha, is_lost)| *alpha = if is_lost { *alpha } else { 0.0 });
    Ok(alphas)
}

/// Makes no data of each run of lost pixels that is too long for the off counts on both its sides. If the field of
/// view `is_bounded` by an acceptance, a run that lacks on counts as well is only a faint part of it.
fn drop_holes(alphas: &mut [f32], counts: &[f32], is_bounded: bool) {
    // Each pixel that has an alpha: its index, and its place among those that have one or have lost it.
    let with_data = alphas.iter().enumerate().filter(|&(_, &alpha)| alpha != 0.0).enumerate();
    let known: Vec<_> =
        with_data.filter(|&(_, (_, &alpha))| alpha > 0.0).map(|(place, (index, _))| (index, place)).collect();
    let reach = BESIDE.min(known.len() / 2);
    let off_rate = |side: Option<&[(usize, usize)]>| {
        let (side, (first, last)) = (side?, side?.first().zip(side?.last())?);
        let off: f64 = side.iter().map(|&(index, _)| f64::from(counts[index])).sum();
        Some((off - 1.0) / (last.1 - first.1 + 1) as f64)
    };
    for next in 0..=known.len() {
        let (before, after) = (known[..next].last(), known.get(next));
        let gap = before.map_or(0, |before| before.0 + 1)..after.map_or(alphas.len(), |after| after.0);
        let lost = gap.clone().filter(|&index| alphas[index] == LOST);
        let (pixels, on) =
            lost.fold((0.0, 0.0), |(pixels, on), index| (pixels + 1.0, on + f64::from(counts[index])));
        let sides = [known.get(next.wrapping_sub(reach)..next), known.get(next..next + reach)];
        let rate = sides.into_iter().filter(|_| pixels > 0.0).filter_map(off_rate).reduce(f64::min);
        let Some((rate, &(beside, _))) = rate.zip(before.or(after)) else { continue };
        let has_on_counts = on > 0.5 * f64::from(alphas[beside]) * rate * pixels;
        if rate > NEVER_MISSING || (rate * pixels > NEVER_MISSING && (has_on_counts || !is_bounded)) {
            alphas[gap].fill(0.0);
        }
    }
}

/// Gives each lost pixel the mean alpha of its neighbours, from the known pixels outwards.
fn spread(alphas: &mut [f32], adjacency: &Adjacency, control: Control) -> Result<()> {
    let mut front: Vec<_> = (0..alphas.len()).filter(|&index| alphas[index] == LOST).collect();
    while !front.is_empty() {
        let mut reached = vec![];
        for part in front.chunks(1 << 15) {
            for &index in part {
                let (mut sum, mut count) = (0.0, 0.0);
                adjacency.each(index, |other| {
                    if alphas[other] > 0.0 {
                        (sum, count) = (sum + f64::from(alphas[other]), count + 1.0);
                    }
                });
                reached.extend((count > 0.0).then_some((index, (sum / count) as f32)));
            }
            control.proceed()?;
        }
        reached.iter().for_each(|&(index, alpha)| alphas[index] = alpha);
        front.clear();
        for (index, _) in reached {
            adjacency.each(index, |other| {
                if alphas[other] == LOST {
                    alphas[other] = QUEUED;
                    front.push(other);
                }
            });
        }
    }
    // Across a seam, a pixel need not be its neighbour's neighbour.
    alphas.iter_mut().filter(|alpha| **alpha == QUEUED).for_each(|alpha| *alpha = LOST);
    Ok(())
}
