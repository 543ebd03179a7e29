//! A kernel from a radial PSF, and how far it must reach.

use super::{Fitter, Shape, Source};
use crate::Result;
use crate::error::bad;
use crate::flux::{FoldedPsf, Inputs, Psf};
use crate::job::Fit;
use crate::parallel::chunks;
use crate::sky::{Discs, Radius};
use std::f64::consts::PI;

/// By default a kernel holds this share of the PSF, which is what counts for a bright source, and this share of its
/// square, which is what counts for a faint one.
const SHARE: f64 = 0.95;
const SHARE_OF_SQUARE: f64 = 0.995;
const SAMPLED_ROWS: usize = 7;

pub struct RadialKernel {
    pub discs: Discs,
    /// For each of the dataset's inputs, if the source is extended.
    broadened: Vec<Psf>,
    /// For each input, [`Sample::exposures`].
    exposures: Vec<Vec<f64>>,
}

/// What a few rows across the map show.
pub struct Sample {
    /// For each input, the sum of each plane of its exposure. They weight the PSF's true energies.
    exposures: Vec<Vec<f64>>,
    /// A layer, a pixel, and the counts that a source would give in that pixel's row.
    counts: Vec<(usize, usize, f64)>,
}

impl Sample {
    pub fn of(fitter: &Fitter) -> Result<Self> {
        let (response, mut inputs) = (fitter.response, Inputs::default());
        let mut exposures: Vec<_> =
            response.instruments.iter().map(|own| vec![0.0; own.exposure.planes]).collect();
        let mut counts = vec![];
        for part in chunks(0..response.rows.count(), response.rows.count().div_ceil(SAMPLED_ROWS)) {
            let row = part.start.midpoint(part.end);
            let window = response.window(row..row + 1);
            inputs.covered.clear(window.pixels.clone());
            for (number, layer) in fitter.layers.iter().enumerate() {
                let input = (&response.dataset.inputs[layer.input], &response.instruments[layer.input]);
                inputs.read(response, input, layer.plane..layer.plane + 1, &window, &mut |_, _, _| ())?;
                let total = |values: &[f32]| {
                    values
                        .iter()
                        .filter(|value| value.is_finite())
                        .map(|&value| f64::from(value))
                        .sum::<f64>()
                };
                let middle = window.pixels.start.midpoint(window.pixels.end);
                // The least of weights stands in where all these rows are masked.
                counts.push((number, middle, total(&inputs.planes[0].counts.values).max(1e-100)));
                let is_new = number == 0
                    || input.1.dispersion.is_none()
                    || fitter.layers[number - 1].input != layer.input;
                for plane in inputs.exposure.planes.clone().filter(|_| is_new) {
                    exposures[layer.input][plane] += total(inputs.exposure.at(plane, window.pixels.clone()));
                }
            }
        }
        Ok(Self { exposures, counts })
    }
}

impl RadialKernel {
    pub fn psf<'a>(&'a self, fitter: &'a Fitter, input: usize) -> Option<&'a Psf> {
        self.broadened.get(input).or(fitter.response.instruments[input].psf.as_ref())
    }

    /// A layer's PSF in these cells of the dispersion and the PSF. Returns false if it is empty.
    pub fn fold(&self, fitter: &Fitter, layer: usize, cells: [usize; 2], out: &mut FoldedPsf) -> bool {
        let super::Layer { input, plane, ref bands } = fitter.layers[layer];
        let exposure = |plane: usize| self.exposures[input][plane];
        self.psf(fitter, input).is_some_and(|psf| {
            fitter.response.instruments[input].fold_psf(psf, plane, bands, cells, exposure, out)
        })
    }
}

pub(super) fn source(fitter: &Fitter, sample: &Sample, fit: &Fit, extension: Radius) -> Result<Source> {
    let (response, dataset) = (fitter.response, fitter.response.dataset);
    let sigma = dataset.geometry.in_degrees(extension).to_radians();
    let psfs = response.instruments.iter().flat_map(|instrument| &instrument.psf).filter(|_| sigma > 0.0);
    let broadened = psfs.map(|psf| psf.broadened(sigma, response.control)).collect::<Result<_>>()?;
    let mut kernel = RadialKernel { discs: Discs::CENTRES, broadened, exposures: sample.exposures.clone() };

    // The means over the sample, weighted by its counts.
    let size = dataset.geometry.in_degrees(Radius::Pixels(1.0)).to_radians();
    let (mut folded, mut sums) = (FoldedPsf::default(), [0.0; 3]);
    for &(layer, pixel, counts) in &sample.counts {
        let input = fitter.layers[layer].input;
        let has_psf = kernel.fold(fitter, layer, response.instruments[input].cells(pixel), &mut folded);
        if let Some(psf) = kernel.psf(fitter, input).filter(|_| has_psf) {
            let [reach, area] = reach_and_area(&psf.edges, &folded.within);
            let profile = psf.edges.iter().zip(&folded.within);
            let profile =
                profile.map(|(&square, &share)| [square.sqrt(), PI * square / (size * size), share]);
            let reach = (reach + size / 2.0).min(fitter.ring_cut(profile).unwrap_or(f64::INFINITY).max(size));
            sums = [sums[0] + counts, sums[1] + counts * reach, sums[2] + counts * (area / PI).sqrt()];
        }
    }
    if sums[0] == 0.0 {
        return Err(bad!("{}: the PSF is empty at the energies of the counts", dataset.maps().on.spec));
    }
    let pixel = size.to_degrees();
    let [reach, radius] = [sums[1], sums[2]].map(|sum| (sum / sums[0]).to_degrees());
    let cut = fit.radius.unwrap_or(rounded(Radius::Degrees(reach)));
    fitter.require_memory(dataset.geometry.in_pixels(cut).min(180.0 / pixel))?;
    kernel.discs = dataset.discs(None, cut, response.control)?;
    let radius = rounded(Radius::Degrees(radius.hypot(pixel / 2.0).min(dataset.geometry.in_degrees(cut))));
    Ok(Source { extension, cut, radius, shape: Shape::Radial(kernel) })
}

/// To three digits, so that it reads well and is the same on every machine.
pub(super) fn rounded(size: Radius) -> Radius {
    let value = format!("{:.2e}", size.value()).parse().unwrap_or(size.value());
    if let Radius::Pixels(_) = size { Radius::Pixels(value) } else { Radius::Degrees(value) }
}

/// The default cut in radians, and the solid angle over which the fit's noise is correlated.
fn reach_and_area(edges: &[f64], within: &[f64]) -> [f64; 2] {
    let bins = edges.array_windows().zip(within.array_windows());
    let squares =
        bins.map(|([inner, outer], [less, more])| ((more - less).powi(2) / (PI * (outer - inner))).max(0.0));
    let (total, square) = (within[within.len() - 1], squares.clone().sum::<f64>());
    let mut so_far = 0.0;
    let is_enough = |(in_bin, &held): (f64, &f64)| {
        so_far += in_bin;
        held >= SHARE * total && so_far >= SHARE_OF_SQUARE * square
    };
    let last = squares.zip(&within[1..]).position(is_enough).map_or(edges.len() - 1, |bin| bin + 1);
    [edges[last].sqrt(), total * total / square]
}
