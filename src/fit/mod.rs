//! PSF fits: one flux at every pixel, for all planes and datasets together. docs/fits.md has the method.

mod field;
mod image;
mod kernels;
mod null_moments;
mod outcome;
mod radial;
mod ring_sums;
mod sky;
mod trials;
mod window;

pub use null_moments::NullMoments;
pub use outcome::Extras;

use crate::background::Background;
use crate::dataset::OffKind;
use crate::error::{bad, misuse};
use crate::flux::{Band, Response};
use crate::job::{Fit, Job};
use crate::maps::InputFiles;
use crate::parallel::Pool;
use crate::sky::{Discs, Radius, Reach};
use crate::{Result, memory};
use image::KernelImage;
use radial::{RadialKernel, Sample};
use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Mutex;
use window::{Tally, Workspace};

/// What a thread holds for each pixel of each layer, and for each pixel of a kernel in each layer.
const PIXEL_BYTES: usize = 96;
const KERNEL_PIXEL_BYTES: usize = 96;

pub struct Fitter<'a> {
    response: &'a Response<'a>,
    /// As it was given.
    pub psf: String,
    background: Background,
    /// Every plane of every dataset.
    layers: Vec<Layer>,
    /// One for each hypothesis.
    pub sources: Vec<Source>,
    /// As it was given, before any widening.
    ring: Option<Discs>,
    /// About how many pixels a ring has, wherever it was summed.
    ring_pixels: Option<f64>,
    /// The background check fits a null sky in one of so many windows.
    check_stride: usize,
    workspaces: Pool<Workspace>,
    /// By each window's first pixel, so that a window which is fitted again counts once.
    tallies: Mutex<BTreeMap<usize, Tally>>,
}

struct Layer {
    /// Among the dataset's inputs.
    input: usize,
    plane: usize,
    bands: Vec<Band>,
}

/// A source of one extension, as the instrument sees it.
pub struct Source {
    pub extension: Radius,
    /// Where its kernel is cut.
    pub cut: Radius,
    /// That of the disc whose noise is correlated over the same area. The job's counts are summed in it.
    pub radius: Radius,
    shape: Shape,
}

enum Shape {
    Image(KernelImage),
    Radial(RadialKernel),
}

impl<'a> Fitter<'a> {
    pub fn new(
        job: &Job,
        fit: &Fit,
        background: Background,
        response: &'a Response,
        files: &InputFiles,
    ) -> Result<Self> {
        let (dataset, control) = (response.dataset, response.control);
        let maps = dataset.maps();
        if let (OffKind::Model { shared_by: 2.. }, Some(model)) = (maps.off_kind, &maps.off) {
            return Err(bad!(
                "{}: a fit needs a model for each plane, and this has one for their sum",
                model.spec
            ));
        } else if matches!(background, Background::RingSums) && dataset.inputs.len() > 1 {
            return Err(misuse!(
                "`psf` takes the ring sums of one dataset only. Stack the datasets, or give `ring` with those that \
                 the rings were made from"
            ));
        } else if matches!(background, Background::RingSums) && !maps.sums_acceptance {
            return Err(misuse!(
                "`psf` needs the background's shape, and these ring sums have no acceptance that gives it. Have \
                 skymap make the ring: give `ring`, with `acceptance_on` or a dataset"
            ));
        }
        let planes = dataset.summed_planes.clone().unwrap_or(0..1);
        let layers = response.instruments.iter().enumerate().flat_map(|(input, instrument)| {
            planes.clone().map(move |plane| Layer { input, plane, bands: instrument.bands(plane) })
        });
        let mut fitter = Self {
            response,
            psf: fit.psf.to_string(),
            background,
            layers: layers.collect(),
            sources: vec![],
            ring: background.rings(dataset, control)?,
            ring_pixels: match background {
                Background::Ring(ring) => {
                    let [inner, outer] =
                        [ring.inner, ring.outer].map(|size| dataset.geometry.in_pixels(size));
                    Some(PI * (outer * outer - inner * inner))
                }
                Background::RingSums => {
                    let mut alphas = dataset.sample(|pixels| pixels.alpha);
                    alphas.retain(|&alpha| alpha > 0.0);
                    alphas.get(alphas.len() / 2).map(|median| median.recip())
                }
                Background::Model | Background::OffCounts { .. } => None,
            },
            check_stride: null_moments::check_stride(dataset, planes.len() * dataset.inputs.len()),
            workspaces: Pool::default(),
            tallies: Mutex::default(),
        };
        if job.deficits && fitter.layers.len() > 1 {
            return Err(misuse!(
                "a fit to several planes or datasets cannot find `deficits`, since the emptiest one bounds its \
                 flux; look for them with `radius`"
            ));
        }
        let sample = response.method.psf.then(|| Sample::of(&fitter)).transpose()?;
        for &extension in
            if fit.extensions.is_empty() { &[Radius::Degrees(0.0)] } else { &fit.extensions[..] }
        {
            let source = match &sample {
                Some(sample) => radial::source(&fitter, sample, fit, extension)?,
                None => image::source(&fitter, fit, extension, files)?,
            };
            let in_pixels = |size| dataset.geometry.in_pixels(size);
            if let Some(ring) =
                background.ring().filter(|ring| in_pixels(source.cut) * (1.0 + 2e-5) >= in_pixels(ring.inner))
            {
                return Err(misuse!(
                    "the ring's inner radius, {}, must exceed the kernel's, {}; widen the ring, or give a smaller `psf_radius`",
                    ring.inner,
                    source.cut
                ));
            }
            fitter.sources.push(source);
        }
        let middle = response.rows.count() / 2;
        let reached = response.rows.pixels(fitter.reach(middle..middle + 1, None)).len();
        memory::require(
            reached.saturating_mul(fitter.layers.len() * PIXEL_BYTES),
            "the rows under one kernel",
        )?;
        Ok(fitter)
    }

    /// With a ring, the radius beyond which the PSF is below its mean over the kernel and the ring. Such pixels would
    /// act as off pixels that nothing excludes, and a bright source among them would make a deficit. `profile` has
    /// rising radii, each with the pixels and the PSF's share within it.
    fn ring_cut(&self, profile: impl Iterator<Item = [f64; 3]>) -> Option<f64> {
        let ring = self.ring_pixels?;
        let means = profile.map(|[radius, pixels, share]| (radius, share / (ring + pixels)));
        means.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(radius, _)| radius)
    }

    /// Refuses a kernel of this radius in pixels, before it is made, if it cannot fit.
    fn require_memory(&self, radius: f64) -> Result<()> {
        let bytes = (2.0 * radius + 1.0).powi(2) * (self.layers.len() * KERNEL_PIXEL_BYTES) as f64;
        memory::require(bytes as usize, "the kernel's pixels")
    }

    /// The rows that the kernels and the rings of these rows reach.
    fn reach(&self, rows: Range<usize>, widened: Option<&Discs>) -> Range<usize> {
        let kernels = self.sources.iter().map(|source| match &source.shape {
            Shape::Radial(kernel) => kernel.discs.reach(rows.clone()),
            Shape::Image(image) => Reach {
                rows: rows.start.saturating_sub(image.rows)
                    ..self.response.rows.count().min(rows.end + image.rows),
                pixels: 0,
            },
        });
        let rings = widened.or(self.ring.as_ref()).map(|ring| ring.reach(rows.clone()));
        kernels.chain(rings).fold(Discs::CENTRES.reach(rows.clone()), Reach::join).rows
    }

    /// The centres to fit together: few enough to share among threads, and not few beside the pixels that they reach.
    /// It does not depend on the threads, since a window's rounding depends on its size.
    pub fn window_pixels(&self, block_pixels: usize) -> usize {
        let (rows, middle) = (&self.response.rows, self.response.rows.count() / 2);
        let (all, halo) = (rows.start(rows.count()), rows.pixels(self.reach(middle..middle + 1, None)).len());
        let most = block_pixels.min((1 << 20) / self.layers.len());
        (all / 6).max(block_pixels / 8).min(most).max(halo / 2)
    }
}
