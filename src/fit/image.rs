//! A kernel that is given in pixels: an image or a cube, or a Gaussian whose sigma is in pixels.

use super::{Fitter, Shape, Source};
use crate::Result;
use crate::backend::fit::KernelRun;
use crate::error::{Context, bad, misuse, try_resize};
use crate::flux::{Response, covers, energies, interpolated, middle};
use crate::job::{Fit, PsfSpec};
use crate::maps::{Geometry, InputFiles, Map, Role};
use crate::sky::Radius;

/// A Gaussian is cut at so many sigmas, and a source is spread over so many.
const CUT_SIGMAS: f64 = 2.5;
const SPREAD_SIGMAS: f64 = 4.0;
/// A kernel from an FFT may go this share of its peak below 0.
const NOISE: f64 = 1e-5;

pub struct KernelImage {
    /// The most rows that it reaches on either side.
    pub rows: usize,
    pub runs: Vec<KernelRun>,
    /// For each layer, those of the runs' pixels.
    pub shares: Vec<f32>,
}

/// Images of one odd size, which each add up to 1.
struct Planes {
    /// The columns and the rows on either side of the centre.
    half: [usize; 2],
    planes: Vec<Vec<f64>>,
}

pub(super) fn source(fitter: &Fitter, fit: &Fit, extension: Radius, files: &InputFiles) -> Result<Source> {
    let geometry = &fitter.response.dataset.geometry;
    let in_pixels = |size: Radius| {
        let pixels = Some(geometry.in_pixels(size)).filter(|pixels| pixels.is_finite());
        pixels.ok_or_else(|| {
            bad!("the map has no sky coordinates, so {size} cannot be measured on it; give it in pixels")
        })
    };
    let (spread, cut) = (in_pixels(extension)?, fit.radius.map(in_pixels).transpose()?);
    let (planes, cut) = match &fit.psf {
        PsfSpec::File(spec) if geometry.is_healpix() => {
            return Err(bad!(
                "{spec}: a kernel image has no place on HEALPix; give a sigma or a table by angle"
            ));
        }
        PsfSpec::File(spec) => {
            let map = Map::find(files.get(&spec.path)?, spec, Role::Psf, None, fitter.response.control)?;
            let planes = read(fitter, map).about(spec)?;
            fitter.require_memory(planes.half[0].max(planes.half[1]) as f64 + SPREAD_SIGMAS * spread)?;
            // A source adds as much to the kernel's reach as it would have on its own.
            let reach = (planes.half[0] as f64).hypot(planes.half[1] as f64);
            (planes.spread(spread), cut.unwrap_or(reach.hypot(CUT_SIGMAS * spread) + 1e-6))
        }
        &PsfSpec::Gaussian(sigma) => {
            let sigma = in_pixels(sigma)?.hypot(spread);
            let cut = cut.unwrap_or(CUT_SIGMAS * sigma + 0.5);
            fitter.require_memory(cut)?;
            let along = gaussian(sigma, cut as usize);
            let plane = along.iter().flat_map(|row| along.iter().map(move |column| row * column)).collect();
            (Planes { half: [cut as usize; 2], planes: vec![plane] }, cut)
        }
        PsfSpec::Auto => {
            let Response { dataset, instruments, .. } = fitter.response;
            let lacking = instruments.iter().position(|instrument| instrument.psf.is_none());
            return Err(misuse!(
                "{} has no PSF for `psf=auto`; give a Gaussian's sigma or a file",
                dataset.inputs[lacking.unwrap_or_default()].on.spec.path.display()
            ));
        }
    };
    let may_be_cut_short = fit.radius.is_none() && fitter.ring_pixels.is_some();
    let ring_cut = if may_be_cut_short { fitter.ring_cut(planes.profile()) } else { None };
    let cut = ring_cut.map_or(cut, |own| own.min(cut));
    let (image, reach) = planes.cut(cut, fitter.layers.len());
    if !image.shares.iter().any(|&share| share > 0.0) {
        return Err(bad!("the kernel is empty within `psf_radius`"));
    }
    let areas = image.shares.chunks(image.shares.len() / fitter.layers.len()).map(|shares| {
        shares.iter().sum::<f32>().powi(2) / shares.iter().map(|share| share * share).sum::<f32>()
    });
    let radius = (f64::from(areas.fold(1.0, f32::max)) / std::f64::consts::PI).sqrt();
    Ok(Source {
        extension,
        cut: Radius::Pixels((reach * 100.0).ceil() / 100.0),
        radius: super::radial::rounded(Radius::Pixels(radius.min(reach.max(0.5)))),
        shape: Shape::Image(image),
    })
}

/// A Gaussian's share in each pixel along one axis.
fn gaussian(sigma: f64, half: usize) -> Vec<f64> {
    let beyond = |edge: f64| xsf::ndtr(-edge / sigma);
    (0..=2 * half)
        .map(|place| place.abs_diff(half) as f64)
        .map(|offset| beyond(offset - 0.5) - beyond(offset + 0.5))
        .collect()
}

/// One plane for all layers, or one for each.
fn read(fitter: &Fitter, map: Map) -> Result<Planes> {
    let (counts, control) = (&fitter.response.dataset.maps().geometry, fitter.response.control);
    let (geometry, axes) = (map.geometry.clone(), map.axes()?);
    let size = geometry.adjacency().image_size().ok_or_else(|| bad!("a kernel must be an image"))?;
    if size.iter().any(|len| len.is_multiple_of(2)) {
        return Err(bad!("a kernel must have an odd size, so that it has a middle pixel, not {geometry}"));
    }
    let [own, wanted] =
        [&geometry, counts].map(|geometry: &Geometry| geometry.in_degrees(Radius::Pixels(1.0)));
    if (own / wanted - 1.0).abs() > 0.01 {
        return Err(bad!("its pixels are {} deg, and the map's are {} deg", own as f32, wanted as f32));
    }
    geometry.require_kernel_for(counts)?;
    fitter.require_memory((geometry.whole().len() as f64).sqrt() / 2.0)?;
    let mut values = vec![];
    map.into_reader(&geometry, control)?.read(
        &geometry.whole(),
        &mut vec![],
        try_resize::<f64>(&mut values, geometry.whole().len())?,
    )?;
    let normalised = |plane: &[f64]| {
        let (highest, total) = (
            plane.iter().copied().fold(0.0, f64::max),
            plane.iter().map(|value| value.max(0.0)).sum::<f64>(),
        );
        if !plane.iter().all(|&value| value >= -NOISE * highest) {
            Err(bad!("the kernel has a value that is negative or not finite"))
        } else if !total.is_normal() {
            Err(bad!("the kernel is empty"))
        } else {
            Ok(plane.iter().map(|value| value.max(0.0) / total).collect::<Vec<_>>())
        }
    };
    let stored = |number: usize| &values[number * geometry.plane_pixels()..][..geometry.plane_pixels()];
    let plane = |number: usize| normalised(stored(number));
    let of_layer = |number: usize| {
        let span = counts.span(number..number + 1);
        match (&axes[..], energies(span)) {
            ([axis], Some(edges)) if axis.is_energy() && covers(axis.range(), edges) => {
                let [(one, one_weight), (other, other_weight)] = interpolated(axis, middle(edges));
                // gammapy leaves a plane empty if it reaches past the PSF's energies. Its neighbour then serves alone.
                let is_empty = |number: usize| stored(number).iter().all(|&value| value == 0.0);
                let [one, other] =
                    [[one, other], [other, one]].map(|[own, next]| if is_empty(own) { next } else { own });
                let both = plane(one)?.into_iter().zip(plane(other)?);
                Ok(both.map(|(one, other)| one * one_weight + other * other_weight).collect())
            }
            ([axis], Some(_)) if axis.is_energy() => Err(bad!("the PSF lacks some of the energies {span}")),
            _ if geometry.planes() == counts.planes() => plane(number),
            _ => Err(bad!("it has {} planes and the counts have {}", geometry.planes(), counts.planes())),
        }
    };
    let planes = if geometry.planes() == 1 {
        vec![plane(0)?]
    } else {
        fitter.layers.iter().map(|layer| of_layer(layer.plane)).collect::<Result<_>>()?
    };
    Ok(Planes { half: size.map(|len| len / 2), planes })
}

impl Planes {
    /// As they show a Gaussian source of this sigma.
    fn spread(self, sigma: f64) -> Self {
        if sigma == 0.0 {
            return self;
        }
        let margin = (SPREAD_SIGMAS * sigma).ceil() as usize;
        let along = gaussian(sigma, margin);
        // Spreads each row, and turns the rows into columns.
        let spread_rows = |values: &[f64], width: usize| {
            let (height, mut out) =
                (values.len() / width, vec![0.0; values.len() / width * (width + 2 * margin)]);
            for (index, value) in values.iter().enumerate() {
                let column = out[index % width * height + index / width..].iter_mut().step_by(height);
                column.zip(&along).for_each(|(out, share)| *out += value * share);
            }
            out
        };
        let [width, height] = self.half.map(|half| 2 * half + 1);
        let planes =
            self.planes.iter().map(|plane| spread_rows(&spread_rows(plane, width), height)).collect();
        Self { half: self.half.map(|half| half + margin), planes }
    }

    /// A pixel's column and row, counted from the middle one.
    fn offset(&self, index: usize) -> [i32; 2] {
        let width = 2 * self.half[0] + 1;
        [(index % width) as i32 - self.half[0] as i32, (index / width) as i32 - self.half[1] as i32]
    }

    fn distance(&self, index: usize) -> f64 {
        let [column, row] = self.offset(index).map(f64::from);
        column.hypot(row)
    }

    /// From the middle outwards: each pixel's distance, and the pixels and the sum of all planes up to it.
    fn profile(&self) -> impl Iterator<Item = [f64; 3]> {
        let mut order: Vec<_> =
            (0..self.planes[0].len()).map(|index| (self.distance(index), index)).collect();
        order.sort_by(|one, other| one.0.total_cmp(&other.0));
        order.into_iter().scan([0.0; 3], |so_far, (distance, index)| {
            *so_far = [
                distance,
                so_far[1] + 1.0,
                so_far[2] + self.planes.iter().map(|plane| plane[index]).sum::<f64>(),
            ];
            Some(*so_far)
        })
    }

    /// The pixels within `radius` that are not 0 in all planes, and how far they reach.
    fn cut(&self, radius: f64, layers: usize) -> (KernelImage, f64) {
        let width = 2 * self.half[0] + 1;
        let distance = |index: usize| self.distance(index);
        let is_kept = |&index: &usize| {
            distance(index) <= radius * (1.0 + 1e-9) && self.planes.iter().any(|plane| plane[index] > 0.0)
        };
        let kept: Vec<_> = (0..self.planes[0].len()).filter(is_kept).collect();
        let runs = kept.chunk_by(|one, next| one + 1 == *next && next % width > 0).map(|run| {
            let [column, row] = self.offset(run[0]);
            KernelRun { row, column, len: run.len() as u32 }
        });
        let shares = self
            .planes
            .iter()
            .cycle()
            .take(layers)
            .flat_map(|plane| kept.iter().map(|&index| plane[index] as f32));
        let reach = kept.iter().copied().map(distance).fold(0.0, f64::max);
        (
            KernelImage {
                rows: self.half[1].min(reach as usize),
                runs: runs.collect(),
                shares: shares.collect(),
            },
            reach,
        )
    }
}
