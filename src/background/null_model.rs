//! The null hypothesis: the distribution of each pixel's count, and how drawn counts become a job's inputs.

use super::{Background, RingArea, Widener};
use crate::backend::sums::{MAX_TERMS, Rule, Summand, Summands};
use crate::backend::trials::Binomial;
use crate::backend::{Measurement, Pixels, Values};
use crate::dataset::{BlockBuffers, BlockReader};
use crate::maps::Block;
use crate::parallel::{chunks, try_map};
use crate::sky::Radius;
use crate::tiling::Tiling;
use crate::{Result, memory};
use std::ops::Range;

pub struct NullModel<'a> {
    pub background: Background,
    /// The radii of the job's discs.
    pub radii: &'a [Radius],
    pub tiling: &'a Tiling<'a>,
    pub alpha_systematic: f64,
    pub reader: BlockReader<'a>,
    pub widener: Option<&'a Widener>,
}

/// Consecutive pixels of one plane. Each pixel's layers (see [`NullModel::layers`]) are adjacent.
pub struct NullPixels {
    pub first: usize,
    pub layers: usize,
    /// The inputs as read, with NaN on counts where there is no data.
    pub observed: Vec<Summand>,
    pub binomials: Vec<Binomial>,
    pub background: Background,
}

/// One thread's memory: n_on, n_off, alpha and the acceptance, and which pixels are usable.
#[derive(Default)]
pub struct SkyBuffers([Vec<f64>; 4], Vec<bool>);

impl NullModel<'_> {
    /// Pixels that are read at a time.
    pub const PART: usize = 1 << 15;

    /// The planes that are added up, if their alphas may differ. Each is then a layer with its own draws.
    pub fn layers(&self) -> Option<Range<usize>> {
        let dataset = self.reader.dataset;
        dataset.summed_planes.clone().filter(|_| {
            dataset.inputs.len() == 1
                && dataset.maps().off.is_some()
                && dataset.maps().alpha_varies_by_plane()
        })
    }

    pub fn ring_area(&self) -> RingArea<'_> {
        RingArea { excluded: self.reader.excluded, widened: self.widener.map(|widener| &widener.rings) }
    }

    pub fn layer_count(&self) -> usize {
        self.layers().map_or(1, |planes| planes.len())
    }

    /// Reads [`NullPixels::observed`].
    pub fn read(&self, plane: usize, pixels: Range<usize>) -> Result<Vec<Summand>> {
        let none = Summand { on: f64::NAN, off: 0.0, alpha: 0.0, acceptance: 0.0, usable: true };
        let (mut observed, mut buffers) =
            (vec![none; pixels.len() * self.layer_count()], BlockBuffers::default());
        let (layers, layer_count, is_ring) =
            (self.layers(), self.layer_count(), self.background.ring().is_some());
        for (layer, plane) in layers.clone().unwrap_or(plane..plane + 1).enumerate() {
            let block = Block { planes: plane..plane + 1, pixels: pixels.clone() };
            let Summands { pixels, acceptance, usable } = match layers {
                Some(_) => self.reader.dataset.maps().read(&block, &mut buffers.read)?,
                None => self.reader.read(&block, &mut buffers)?,
            };
            for (index, own) in observed[layer..].iter_mut().step_by(layer_count).enumerate() {
                if let Some(Measurement { alpha, .. }) = Measurement::at(pixels, index) {
                    let (on, off, acceptance) =
                        (pixels.n_on.get(index), pixels.n_off.get(index), acceptance.get(index));
                    // Only a ring heeds the exclusion mask.
                    let usable = !is_ring || usable.get(index).is_none_or(|&usable| usable);
                    *own = Summand { on, off, alpha, acceptance, usable };
                }
            }
        }
        self.reader.control.proceed().map(|()| observed)
    }

    /// Counts are Poisson with a model, or with a ring's `means`. Otherwise each pixel keeps its n_on + n_off.
    pub fn pixels(&self, plane: usize, pixels: Range<usize>, means: Option<&[f64]>) -> Result<NullPixels> {
        let (first, layers) = (pixels.start, self.layer_count());
        memory::require(pixels.len().saturating_mul(layers * 128), "the rows of the null skies")?;
        let parts = chunks(pixels.clone(), Self::PART / layers);
        let observed = try_map(parts, self.reader.control.threads, |part| self.read(plane, part))?.concat();
        let binomial = |(index, &Summand { on, off, alpha, .. }): (usize, &Summand)| match means {
            _ if on.is_nan() => Binomial::default(),
            Some(means) => Binomial::poisson(means[first + index]),
            None if self.background.is_model() => {
                Binomial::poisson(alpha * off * (1.0 + self.alpha_systematic))
            }
            None => {
                Binomial { events: on.round() + off.round(), alpha: alpha * (1.0 + self.alpha_systematic) }
            }
        };
        let binomials = observed.iter().enumerate().map(binomial).collect();
        Ok(NullPixels { first, layers, observed, binomials, background: self.background })
    }
}

impl NullPixels {
    pub fn is_ring(&self) -> bool {
        self.background.ring().is_some()
    }

    /// The job's inputs at `pixels`, for a null sky whose on counts are `counts`.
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
            let off = match self.background {
                Background::Ring(_) | Background::Model => observed.off,
                _ => self.binomials[index].events - on,
            };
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

/// Sums one pixel's layers. Alpha is NaN if none has data.
fn mix(layers: impl Iterator<Item = Summand>) -> Summand {
    let mut sums = [0.0; MAX_TERMS];
    for layer in layers.filter(|layer| !layer.on.is_nan()) {
        sums.iter_mut().zip(Rule::VaryingAlpha.terms(layer)).for_each(|(sum, term)| *sum += term);
    }
    let [on, off, alpha] = Rule::VaryingAlpha.combine(sums);
    Summand { on, off, alpha, acceptance: 1.0, usable: true }
}
