//! The counts that are fitted: those observed, or those of a sky with no source.

use super::field::Field;
use super::{Fitter, ring_sums};
use crate::backend::null_fits::uniforms;
use crate::backend::trials::Binomial;
use crate::background::Background;
use fearless_simd::{Level, dispatch};

pub struct Sky {
    /// At each place of each layer of a field.
    pub on: Vec<f64>,
    /// Likewise for independent off pixels. For ring sums that were made elsewhere it has their total over the layers.
    /// Else it is empty.
    pub off: Vec<f64>,
}

impl Sky {
    pub fn observed(field: &Field, background: Background) -> Self {
        let off = match background {
            Background::RingSums => ring_sums::given_counts(field),
            _ => field.off.clone(),
        };
        Self { on: field.on.clone(), off }
    }

    /// With independent off pixels, each pixel keeps its sum of on and off counts.
    pub fn simulated(field: &Field, on: Vec<f64>) -> Self {
        let off = |index: usize| (field.on[index] + field.off[index]).round() - on[index];
        Self { off: (0..if field.layers.has_off_pixels { on.len() } else { 0 }).map(off).collect(), on }
    }

    /// Appends it as the back ends take it.
    pub fn narrow(&self, field: &Field, out: &mut Vec<f32>) {
        dispatch!(Level::new(), _ => {
            out.extend(self.on.iter().map(|&on| on as f32));
            if field.layers.has_off_pixels {
                let background = || self.off.iter().zip(&field.alpha).map(|(off, alpha)| alpha * off);
                out.extend(self.on.iter().zip(background()).map(|(on, background)| (on - background) as f32));
                out.extend(background().map(|background| background as f32));
            } else {
                out.extend(self.on.iter().zip(&field.background).map(|(on, background)| (on - background) as f32));
            }
        });
    }
}

/// The distribution of each count of a field on a sky with no source.
pub struct NullCounts<'a> {
    fitter: &'a Fitter<'a>,
    field: &'a Field,
    /// On the background, at each place of a layer.
    scales: Vec<f64>,
}

impl<'a> NullCounts<'a> {
    /// `means` has the expected counts of each pixel of the map in all layers, if they are not the field's background.
    pub fn new(fitter: &'a Fitter, field: &'a Field, means: Option<&[f64]>) -> Self {
        let (len, mut scales) = (field.layers.len(), vec![1.0; field.layers.len()]);
        for (row, means) in field.rows.clone().filter_map(|row| Some((row, means?))) {
            for (place, mean) in field.places(row).zip(&means[fitter.response.rows.start(row)..]) {
                let background: f64 = field.background[place..].iter().step_by(len).sum();
                scales[place] = if background > 0.0 { mean / background } else { 0.0 };
            }
        }
        Self { fitter, field, scales }
    }

    pub fn binomial(&self, layer: usize, place: usize) -> Binomial {
        let (field, index) = (self.field, layer * self.scales.len() + place);
        if field.layers.has_off_pixels {
            Binomial { events: (field.on[index] + field.off[index]).round(), alpha: field.alpha[index] }
        } else {
            Binomial::poisson(self.scales[place] * field.background[index])
        }
    }

    /// Each count depends on the seed, the sky's number, its layer and its pixel alone.
    pub fn draw(&self, name: [u64; 2]) -> Sky {
        let (Self { field, scales, .. }, all_rows) = (self, &self.fitter.response.rows);
        let (mut on, mut beyond) = (vec![0.0; field.on.len()], vec![]);
        for (layer, on) in on.chunks_mut(scales.len()).enumerate() {
            let backgrounds = &field.background[layer * scales.len()..];
            for row in field.rows.clone() {
                uniforms(name, layer, all_rows.pixels(row..row + 1), &mut beyond);
                for (place, &beyond) in field.places(row).zip(&beyond) {
                    // Most of a sparse sky is settled by its mean.
                    if field.layers.has_off_pixels || beyond < scales[place] * backgrounds[place] {
                        on[place] = self.binomial(layer, place).quantile(beyond);
                    }
                }
            }
        }
        let mut sky = Sky::simulated(field, on);
        if let Background::RingSums = self.fitter.background {
            sky.off = ring_sums::given_acceptance(field);
            for row in field.rows.clone() {
                uniforms(name, field.layers.count, all_rows.pixels(row..row + 1), &mut beyond);
                for (counts, &beyond) in sky.off[field.places(row)].iter_mut().zip(&beyond) {
                    *counts = Binomial::poisson(*counts).quantile(beyond);
                }
            }
        }
        sky
    }
}
