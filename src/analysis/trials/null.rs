//! The null hypothesis: what each pixel's count is drawn from, and the sky that given counts make.

use crate::analysis::Job;
use crate::analysis::exclusion::Excluded;
use crate::analysis::flow::Flow;
use crate::analysis::source::{Source, SourceBuffers};
use crate::backend::sums::{MAX_TERMS, Rule, Summand, Summands};
use crate::backend::trials::Binomial;
use crate::backend::{Measurement, Pixels, Values};
use crate::maps::Block;
use crate::parallel::{chunks, try_map};
use crate::{Result, memory};
use std::ops::Range;

/// Pixels that are read at a time.
pub(super) const PART: usize = 1 << 15;

pub(super) struct Null<'a> {
    pub job: &'a Job,
    pub flow: &'a Flow<'a>,
    pub source: Source<'a>,
    /// The planes that `--sum-planes` adds up, if their alphas may differ. Each then has its own draws.
    pub layers: Option<Range<usize>>,
}

/// Consecutive pixels of one plane, with the layers of each side by side.
pub(super) struct NullPixels {
    pub first: usize,
    pub layers: usize,
    /// As they were read, but with NaN on counts where there is no data.
    pub observed: Vec<Summand>,
    pub binomials: Vec<Binomial>,
    /// Whether the off counts come from a ring.
    pub is_ring: bool,
}

/// One thread's memory: n_on, n_off, alpha and the acceptance, and which pixels are usable.
#[derive(Default)]
pub(super) struct SkyBuffers([Vec<f64>; 4], Vec<bool>);

impl<'a> Null<'a> {
    pub fn new(job: &'a Job, flow: &'a Flow, excluded: &'a Excluded) -> Self {
        let source = Source { excluded: &excluded.flags, ..flow.source };
        let has_layers = job.ring().is_none() && source.inputs.alpha_varies_by_plane();
        Self { job, flow, source, layers: source.summed.filter(|_| has_layers).cloned() }
    }

    pub fn layer_count(&self) -> usize {
        self.layers.as_ref().map_or(1, Range::len)
    }

    /// For [`NullPixels::observed`].
    pub fn read(&self, plane: usize, pixels: Range<usize>) -> Result<Vec<Summand>> {
        let none = Summand { on: f64::NAN, off: 0.0, alpha: 0.0, acceptance: 0.0, usable: true };
        let (mut observed, mut buffers) =
            (vec![none; pixels.len() * self.layer_count()], SourceBuffers::default());
        let source = if self.layers.is_some() { Source { summed: None, ..self.source } } else { self.source };
        for (layer, plane) in self.layers.clone().unwrap_or(plane..plane + 1).enumerate() {
            let block = Block { planes: plane..plane + 1, pixels: pixels.clone() };
            let Summands { pixels, acceptance, usable } = source.read(&block, &mut buffers)?;
            for (index, own) in observed[layer..].iter_mut().step_by(self.layer_count()).enumerate() {
                if let Some(Measurement { alpha, .. }) = Measurement::at(pixels, index) {
                    let (on, off, acceptance) =
                        (pixels.n_on.get(index), pixels.n_off.get(index), acceptance.get(index));
                    // Only a ring heeds the exclusion mask.
                    let usable = self.job.ring().is_none() || usable.get(index).is_none_or(|&usable| usable);
                    *own = Summand { on, off, alpha, acceptance, usable };
                }
            }
        }
        self.source.control.proceed().map(|()| observed)
    }

    /// With a ring, `means` has those of the whole plane. Otherwise each pixel keeps its total.
    pub fn pixels(&self, plane: usize, pixels: Range<usize>, means: Option<&[f64]>) -> Result<NullPixels> {
        let (first, layers) = (pixels.start, self.layer_count());
        memory::require(pixels.len().saturating_mul(layers * 128), "the rows of the null skies")?;
        let parts = chunks(pixels.clone(), PART / layers);
        let observed = try_map(parts, self.source.control.threads, |part| self.read(plane, part))?.concat();
        let binomial = |(index, &Summand { on, off, alpha, .. }): (usize, &Summand)| match means {
            _ if on.is_nan() => Binomial::default(),
            Some(means) => Binomial::poisson(means[first + index]),
            None => Binomial {
                events: on.round() + off.round(),
                alpha: alpha * (1.0 + self.job.alpha_systematic),
            },
        };
        let binomials = observed.iter().enumerate().map(binomial).collect();
        Ok(NullPixels { first, layers, observed, binomials, is_ring: means.is_some() })
    }
}

impl NullPixels {
    /// Part of the sky that has these on counts, as the job would read it.
    pub fn summands<'b>(
        &self,
        counts: &[f64],
        pixels: Range<usize>,
        buffers: &'b mut SkyBuffers,
    ) -> Summands<'b> {
        let SkyBuffers(columns, usable) = buffers;
        columns.iter_mut().for_each(Vec::clear);
        usable.clear();
        let layer = |index: usize| {
            let (observed, on) = (self.observed[index], counts[index]);
            let off = if self.is_ring { 0.0 } else { self.binomials[index].events - on };
            if observed.on.is_nan() { observed } else { Summand { on, off, ..observed } }
        };
        for first in pixels.map(|pixel| (pixel - self.first) * self.layers) {
            let pixel =
                if self.layers == 1 { layer(first) } else { mix((first..first + self.layers).map(layer)) };
            for (column, value) in
                columns.iter_mut().zip([pixel.on, pixel.off, pixel.alpha, pixel.acceptance])
            {
                column.push(value);
            }
            usable.push(pixel.usable);
        }
        let [n_on, n_off, alpha, acceptance] = columns.each_ref().map(|column| Values::F64(column));
        Summands { pixels: Pixels { n_on, n_off, alpha }, acceptance, usable }
    }
}

/// With no layer that has data, alpha is NaN.
fn mix(layers: impl Iterator<Item = Summand>) -> Summand {
    let mut sums = [0.0; MAX_TERMS];
    for layer in layers.filter(|layer| !layer.on.is_nan()) {
        sums.iter_mut().zip(Rule::VaryingAlpha.terms(layer)).for_each(|(sum, term)| *sum += term);
    }
    let [on, off, alpha] = Rule::VaryingAlpha.combine(sums);
    Summand { on, off, alpha, acceptance: 1.0, usable: true }
}
