//! Adding up a cube's planes as independent pixels.

use super::Planes;
use super::inputs::{Inputs, ReadBuffers};
use super::quantity::Widened;
use crate::Result;
use crate::backend::{MAX_COUNT, Measurement, Pixels, Values};
use crate::error::bad;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::chunks;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Values read at a time.
const PART: usize = 1 << 15;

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
    /// That of the latest plane with data, or 0.
    alpha: Vec<f64>,
    /// Empty unless alpha can differ from plane to plane.
    mixtures: Vec<Mixture>,
}

/// The sums that one pixel needs if its alpha varies.
#[derive(Clone, Copy, Default)]
struct Mixture {
    varies: bool,
    planes: f64,
    alpha: f64,
    background: f64,
    weight: f64,
    weighted_alpha: f64,
}

impl Mixture {
    fn add(&mut self, [n_on, n_off, alpha]: [f64; 3], previous_alpha: f64) {
        let Some(clean) = Measurement::new(n_on, n_off, alpha) else { return };
        // Noise below zero would make a weight negative, and the mean alpha anything at all.
        let weight = (clean.n_on + clean.n_off) * alpha / (1.0 + alpha);
        self.varies |= self.planes > 0.0 && alpha != previous_alpha;
        self.planes += 1.0;
        self.alpha += alpha;
        self.background += alpha * n_off;
        self.weight += weight;
        self.weighted_alpha += weight * alpha;
    }

    /// The n_off and alpha that keep both the background and its variance.
    fn equivalent(self) -> (f64, f64) {
        let alpha =
            if self.weight > 0.0 { self.weighted_alpha / self.weight } else { self.alpha / self.planes };
        (self.background / alpha, alpha)
    }
}

impl PlaneSums {
    /// One plane of pixels from the block's several.
    pub fn sum(
        &mut self,
        inputs: &Inputs,
        block: &Block,
        buffers: &mut ReadBuffers,
        control: Control,
    ) -> Result<Pixels<'_>> {
        let len = block.pixels.len();
        for sums in [&mut self.n_on, &mut self.n_off, &mut self.alpha] {
            sums.clear();
            sums.resize(len, 0.0);
        }
        self.mixtures.clear();
        self.mixtures.resize(if inputs.alpha_varies_by_plane() { len } else { 0 }, Mixture::default());

        let mut scalar_alpha = None;
        for part in inputs.geometry.split(block.clone(), PART) {
            control.proceed()?;
            let pixels = inputs.read(&part, buffers)?;
            scalar_alpha = pixels.scalar_alpha();
            self.part.fill(pixels, part.len());
            let to = part.pixels.start - block.pixels.start..part.pixels.end - block.pixels.start;
            for from in chunks(0..part.len(), to.len()) {
                dispatch!(Level::new(), _ => self.add_plane(from, to.clone()));
            }
        }

        for (index, mixture) in self.mixtures.iter().enumerate().filter(|(_, mixture)| mixture.varies) {
            (self.n_off[index], self.alpha[index]) = mixture.equivalent();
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

    #[inline(always)]
    fn add_plane(&mut self, from: Range<usize>, to: Range<usize>) {
        let mixtures = self.mixtures.get_mut(to.clone()).unwrap_or_default();
        for ((mixture, values), &previous_alpha) in
            mixtures.iter_mut().zip(self.part.iter(from.clone())).zip(&self.alpha[to.clone()])
        {
            mixture.add(values, previous_alpha);
        }
        let sums = self.n_on[to.clone()].iter_mut().zip(&mut self.n_off[to.clone()]).zip(&mut self.alpha[to]);
        for (((n_on, n_off), latest_alpha), [on, off, alpha]) in sums.zip(self.part.iter(from)) {
            let has_data = Measurement::new(on, off, alpha).is_some();
            *n_on += if has_data { on } else { 0.0 };
            *n_off += if has_data { off } else { 0.0 };
            *latest_alpha = if has_data { alpha } else { *latest_alpha };
        }
    }
}
