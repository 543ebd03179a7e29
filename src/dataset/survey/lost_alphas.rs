//! When gammapy sums a dataset over energy or over pixels, it divides by the off counts. Where there are none it
//! leaves NaN for the off acceptance and 0 for alpha. Dropping those pixels would drop their on counts and no off
//! counts, so they get the alpha of the nearest pixels that have one.

use super::each_stretch;
use super::gaps::{Gaps, LOST, NEVER_MISSING};
use crate::backend::sums::Summands;
use crate::backend::{Measurement, is_noise};
use crate::dataset::input_maps::{InputMaps, ReadBuffers};
use crate::error::try_resize;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::chunks;
use crate::{Result, memory};

/// Evidence of whether gammapy lost alphas in a sum.
#[derive(Default)]
struct Signs {
    /// Pixels with an alpha but no off counts. gammapy's sums leave none.
    kept: usize,
    lost: usize,
    lost_on_counts: f64,
    /// Pixels with one off count. A map whose zeros are due to chance has these too.
    ones: usize,
    /// Pixels with more than `NEVER_MISSING` off counts.
    dense: usize,
    with_counts: usize,
}

impl Signs {
    /// Counts a pixel, and returns (alpha, n_off). Without an alpha: (`LOST`, or 0 for no data; n_on).
    fn add(&mut self, inputs: &InputMaps, summands: Summands, index: usize) -> (f32, f32) {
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
        // An acceptance of 0 means no exposure, not a lost alpha.
        let is_unknown =
            !inputs.has_acceptances || (alpha.is_nan() && acceptance > 0.0 && acceptance.is_finite());
        let is_lost = is_unknown && n_on.is_finite() && is_noise(n_off.abs());
        self.lost += usize::from(is_lost);
        self.lost_on_counts += if is_lost { n_on } else { 0.0 };
        (if is_lost { LOST } else { 0.0 }, n_on as f32)
    }
}

/// Computes [`InputMaps::restored_alphas`].
pub fn restore(inputs: &InputMaps, control: Control) -> Result<Vec<f32>> {
    let mut sample = Signs::default();
    each_stretch(inputs, |summands, len| (0..len).for_each(|index| _ = sample.add(inputs, summands, index)));
    let is_dense = sample.dense > 0 && sample.dense == sample.with_counts;
    if sample.kept > 0 || is_dense || sample.lost + sample.ones == 0 {
        return Ok(vec![]);
    }

    let (geometry, mut buffers) = (&inputs.geometry, ReadBuffers::default());
    let (pixels, adjacency, mut signs) = (geometry.plane_pixels(), geometry.adjacency(), Signs::default());
    memory::require(5 * geometry.whole().len() + 40 * pixels, "the alphas of pixels with no off counts")?;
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
        is_lost.extend(alphas.iter().map(|&alpha| alpha == LOST));
        Gaps { alphas, counts: &counts, adjacency: &adjacency }.fill(inputs.has_acceptances, control)?;
    }
    if signs.lost_on_counts < 0.5 || signs.ones < 3 {
        return Ok(vec![]);
    }

    let known = alphas.iter().filter(|&&alpha| alpha > 0.0);
    let mean = (known.clone().map(|&alpha| f64::from(alpha)).sum::<f64>() / known.count() as f64) as f32;
    // Pixels still lost reach no off counts in their plane: use the previous plane's alpha, or the mean.
    for index in 0..alphas.len() {
        if alphas[index] == LOST {
            let below = index.checked_sub(pixels).map(|index| alphas[index]);
            alphas[index] = below.filter(|&alpha| alpha > 0.0).unwrap_or(mean);
        }
    }
    alphas.iter_mut().zip(is_lost).for_each(|(alpha, is_lost)| *alpha = if is_lost { *alpha } else { 0.0 });
    Ok(alphas)
}
