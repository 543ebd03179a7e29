//! Adding up a cube's planes as independent pixels.

use super::Columns;
use super::input_maps::{InputMaps, ReadBuffers};
use crate::Result;
use crate::backend::sums::{MAX_TERMS, Rule, Summand, Summands};
use crate::backend::{MAX_COUNT, Measurement, Pixels, Values};
use crate::error::bad;
use crate::job::Planes;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::chunks;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Values read at a time.
const PART: usize = 1 << 15;

impl Planes {
    /// The range of planes, counted from 0. Fails if the cube lacks any of them.
    pub(super) fn resolve(&self, inputs: &InputMaps) -> Result<Range<usize>> {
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
pub struct PlaneSums {
    part: Columns,
    n_on: Vec<f64>,
    n_off: Vec<f64>,
    /// Each pixel's alpha in the latest plane where it has data, or 0.
    alpha: Vec<f64>,
    /// Empty unless alpha can differ from plane to plane.
    mixtures: Vec<Mixture>,
    /// This and `usable` are empty unless needed. A pixel is usable if it is so in all planes with data.
    acceptance: Vec<f64>,
    usable: Vec<bool>,
}

/// The sums that one pixel needs if its alpha varies.
#[derive(Clone, Copy, Default)]
struct Mixture {
    varies: bool,
    sums: [f64; MAX_TERMS],
}

impl Mixture {
    #[inline(always)]
    fn add(&mut self, [on, off, alpha]: [f64; 3], previous_alpha: f64) {
        if Measurement::new(on, off, alpha).is_some() {
            self.varies |= previous_alpha > 0.0 && alpha != previous_alpha;
            let terms = Rule::VaryingAlpha.terms(Summand { on, off, alpha, acceptance: 0.0, usable: true });
            self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
}

impl PlaneSums {
    /// Sums the block's planes into one.
    pub fn sum(
        &mut self,
        inputs: &InputMaps,
        block: &Block,
        buffers: &mut ReadBuffers,
        control: Control,
    ) -> Result<Summands<'_>> {
        let len = block.pixels.len();
        for sums in [&mut self.n_on, &mut self.n_off, &mut self.alpha] {
            sums.clear();
            sums.resize(len, 0.0);
        }
        self.mixtures.clear();
        self.mixtures.resize(if inputs.alpha_varies_by_plane() { len } else { 0 }, Mixture::default());

        self.acceptance.clear();
        self.acceptance.resize(if inputs.sums_acceptance { len } else { 0 }, 0.0);
        self.usable.clear();
        self.usable.resize(if inputs.exclusion.is_some() { len } else { 0 }, true);

        let mut scalar_alpha = None;
        for part in inputs.geometry.split(block.clone(), PART) {
            control.proceed()?;
            let summands = inputs.read(&part, buffers)?;
            scalar_alpha = summands.pixels.scalar_alpha();
            self.part.fill(summands.pixels, part.len());
            let to = part.pixels.start - block.pixels.start..part.pixels.end - block.pixels.start;
            for (plane, from) in part.planes.clone().zip(chunks(0..part.len(), to.len())) {
                dispatch!(Level::new(), _ => self.add_plane(from.clone(), to.clone()));
                if inputs.sums_acceptance || inputs.exclusion.is_some() {
                    let weight = inputs.plane_weights.get(plane).copied().unwrap_or(1.0);
                    self.add_for_rings(summands, weight, from, to.start);
                }
            }
        }

        for (index, mixture) in self.mixtures.iter().enumerate().filter(|(_, mixture)| mixture.varies) {
            [_, self.n_off[index], self.alpha[index]] = Rule::VaryingAlpha.combine(mixture.sums);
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
        let pixels = Pixels { n_on: Values::F64(&self.n_on), n_off: Values::F64(&self.n_off), alpha };
        let acceptance =
            if inputs.sums_acceptance { Values::F64(&self.acceptance) } else { Values::Scalar(1.0) };
        Ok(Summands { pixels, acceptance, usable: &self.usable })
    }

    fn add_for_rings(&mut self, summands: Summands, weight: f64, from: Range<usize>, to: usize) {
        for (from, to) in from.zip(to..).filter(|&(from, _)| Measurement::at(summands.pixels, from).is_some())
        {
            if let Some(acceptance) = self.acceptance.get_mut(to) {
                *acceptance += weight * summands.acceptance.get(from);
            }
            if let Some(usable) = self.usable.get_mut(to) {
                *usable &= summands.usable[from];
            }
        }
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
