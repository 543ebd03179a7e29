//! A background model as off counts at [`MODEL_ALPHA`], and the counts that it cannot explain.

use super::Dataset;
use super::input_maps::ReadBuffers;
use crate::Result;
use crate::backend::{MIN_MODEL, MODEL_ALPHA, Values, is_noise};
use crate::fits::Sample;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::try_map;
use fearless_simd::{Level, dispatch};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A model in this range is 0, but for the rounding noise of an FFT.
const NOISE: Range<f64> = -1e-6..MIN_MODEL;

/// Each of `shared_by` planes gets an equal share.
pub(super) fn as_off_counts<T: Sample>(model: &mut [T], shared_by: usize) -> &[T] {
    #[inline(always)]
    fn scale<T: Sample>(model: &mut [T], factor: T) {
        // The cap is beyond the limit of counts, but cannot scale to infinity, which would be no data.
        let [least, most, cap] = [NOISE.start, NOISE.end, 1e17].map(T::from_f64);
        for value in model {
            let own = *value;
            let capped = if (own > cap) & (own < T::infinity()) { cap } else { own };
            let capped = if (own < -cap) & (own > T::neg_infinity()) { -cap } else { capped };
            *value = if (own >= least) & (own < most) { T::zero() } else { capped * factor };
        }
    }
    dispatch!(Level::new(), _ => scale(model, T::from_f64(1.0 / MODEL_ALPHA / shared_by as f64)));
    model
}

/// Where the model is 0, a count would have an infinite Z, so there is no data. Returns the counts that are lost.
pub(super) fn blank_where_zero<T: Sample>(counts: &mut [T], n_off: Values) -> f64 {
    #[inline(always)]
    fn has_zero<U: Sample>(values: &[U]) -> bool {
        values.iter().fold(false, |any, &value| any | (value == U::zero()))
    }
    let has_zero = dispatch!(Level::new(), _ => match n_off {
        Values::Scalar(value) => value == 0.0,
        Values::F32(values) => has_zero(values),
        Values::F64(values) => has_zero(values),
    });
    let mut lost = 0.0;
    for index in (0..if has_zero { counts.len() } else { 0 }).filter(|&index| n_off.get(index) == 0.0) {
        let count = std::mem::replace(&mut counts[index], T::nan()).to_f64();
        lost += count.filter(|&count| count.is_finite() && !is_noise(count)).unwrap_or(0.0);
    }
    lost
}

impl Dataset<'_> {
    /// The counts that lie where the model is 0. Call it after a pass over the map, which shows if there are any.
    pub fn counts_without_model(&self, control: Control) -> Result<f64> {
        let mut total = 0.0;
        for inputs in self.inputs.iter().filter(|inputs| inputs.has_counts_without_model.load(Relaxed)) {
            let whole = inputs.geometry.whole();
            let planes = self.summed_planes.clone().unwrap_or(whole.planes);
            let blocks = inputs.geometry.split(Block { planes, pixels: whole.pixels }, 1 << 15);
            let count = |block: Block| {
                let mut buffers = ReadBuffers::default();
                inputs.read(&block, &mut buffers)?;
                control.proceed().map(|()| buffers.on.counts_without_model)
            };
            total += try_map(blocks, control.threads, count)?.iter().sum::<f64>();
        }
        Ok(total)
    }
}
