//! Adding up a cube's planes as independent pixels.

use super::Planes;
use super::inputs::{Inputs, ReadBuffers};
use super::quantity::Widened;
use crate::Result;
use crate::backend::{MAX_COUNT, Measurement, Pixels, Values};
use crate::error::bad;
use crate::maps::Block;
use crate::observer::Control;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

impl Planes {
    /// Counted from 0.
    pub(super) fn resolve(&self, inputs: &Inputs) -> Result<Range<usize>> {
        let planes = inputs.geometry.planes();
        match self {
            Self::All => Ok(0..planes),
            Self::Range(range) if !range.is_empty() && *range.start() >= 1 && *range.end() <= planes => {
                Ok(range.start() - 1..*range.end())
            }
            Self::Range(range) => Err(bad!(
                "{}: cannot sum planes {} to {} of {planes}",
                inputs.on.spec,
                range.start(),
                range.end()
            )),
        }
    }
}

/// One thread's memory for summing.
#[derive(Default)]
pub(super) struct PlaneSums {
    part: Widened,
    n_on: Vec<f64>,
    n_off: Vec<f64>,
    alpha: Vec<f64>,
    /// For each pixel: planes with data, and the sums of alpha, of w and of w alpha.
    weights: Vec<[f64; 4]>,
}

impl PlaneSums {
    /// One plane of pixels from the block's several, read in parts of about `size` values.
    pub fn sum(
        &mut self,
        inputs: &Inputs,
        block: &Block,
        size: usize,
        buffers: &mut ReadBuffers,
        control: Control,
    ) -> Result<Pixels<'_>> {
        let len = block.pixels.len();
        for sums in [&mut self.n_on, &mut self.n_off, &mut self.alpha] {
            sums.clear();
            sums.resize(len, 0.0);
        }
        self.weights.clear();
        self.weights.resize(len, [0.0; 4]);

        let varying = inputs.alpha_varies_by_plane();
        let mut scalar_alpha = None;
        for part in inputs.geometry.split(block.clone(), size) {
            control.proceed()?;
            let pixels = inputs.read(&part, buffers)?;
            scalar_alpha = pixels.scalar_alpha();
            self.part.fill(pixels, part.len());
            let to = part.pixels.start - block.pixels.start..part.pixels.end - block.pixels.start;
            for from in crate::parallel::chunks(0..part.len(), to.len()) {
                dispatch!(Level::new(), _ => self.add(from, to.clone(), varying));
            }
        }

        for (index, &[planes, alphas, weight, weighted_alphas]) in
            self.weights.iter().enumerate().filter(|_| varying)
        {
            // The weights keep both the background and its variance right when alpha varies.
            self.alpha[index] = if weight > 0.0 { weighted_alphas / weight } else { alphas / planes };
            self.n_off[index] /= self.alpha[index];
        }
        for (index, (n_on, (&n_off, &alpha))) in
            self.n_on.iter_mut().zip(self.n_off.iter().zip(&self.alpha)).enumerate()
        {
            if n_on.max(n_off) > MAX_COUNT {
                let location = inputs.geometry.without_planes().locate((0, block.pixels.start + index));
                return Err(bad!(
                    "{}: {location}: the summed counts are over the limit of {MAX_COUNT:e}",
                    inputs.on.spec
                ));
            }
            *n_on = if alpha > 0.0 { *n_on } else { f64::NAN };
        }
        let alpha = scalar_alpha.map_or(Values::F64(&self.alpha), Values::Scalar);
        Ok(Pixels { n_on: Values::F64(&self.n_on), n_off: Values::F64(&self.n_off), alpha })
    }

    /// Adds one plane. While alpha varies, `n_off` gathers alpha n_off.
    #[inline(always)]
    fn add(&mut self, from: Range<usize>, to: Range<usize>, varying: bool) {
        let values = self.part.iter(from);
        let sums = self.n_on[to.clone()].iter_mut().zip(&mut self.n_off[to.clone()]);
        if varying {
            for ((n_on, n_off), ([on, off, alpha], sums)) in sums.zip(values.zip(&mut self.weights[to])) {
                let Some(clean) = Measurement::new(on, off, alpha) else { continue };
                // Noise below zero would make a weight negative, and the mean alpha anything at all.
                let weight = (clean.n_on + clean.n_off) * alpha / (1.0 + alpha);
                (*n_on, *n_off) = (*n_on + on, *n_off + alpha * off);
                *sums = [sums[0] + 1.0, sums[1] + alpha, sums[2] + weight, sums[3] + weight * alpha];
            }
        } else {
            for ((n_on, n_off), ([on, off, alpha], shared)) in sums.zip(values.zip(&mut self.alpha[to])) {
                let has_data = Measurement::new(on, off, alpha).is_some();
                *n_on += if has_data { on } else { 0.0 };
                *n_off += if has_data { off } else { 0.0 };
                *shared = if has_data { alpha } else { *shared };
            }
        }
    }
}
