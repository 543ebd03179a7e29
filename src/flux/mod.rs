//! From counts to fluxes. A source of unit flux at a pixel gives some excess in that pixel's disc: its effective
//! exposure, in cm2 s. It follows from the exposure, the dispersion, the PSF, and which pixels of the disc have data.

mod convolution;
mod effective;
mod instrument;
mod irf;
mod layout;
mod outlines;
mod pixel_shares;
mod psf;
mod source_counts;
mod spectrum;
mod squares;
mod stencil;
mod window_inputs;

pub use effective::EffectiveExposure;
pub use instrument::{FoldedPsf, middle};
pub use layout::energies;
pub use outlines::Outlines;
pub use psf::Psf;
pub use spectrum::{Band, covers, interpolated, power_law};
pub use squares::{Rectangle, on_grid, squares};
pub use stencil::{Stencil, each_uniform};
pub use window_inputs::Inputs;

use crate::dataset::{Dataset, InputSpecs};
use crate::error::{Context, bad, misuse, try_resize};
use crate::job::{Job, check_option};
use crate::maps::{InputFiles, Map, MapSpec, Role};
use crate::observer::Control;
use crate::sky::{Discs, Plane, Radius, Rows};
use crate::{Error, Result};
use instrument::Instrument;

pub const FLUX_UNIT: &str = "cm-2 s-1";

/// How a job's fluxes were found.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct FluxMethod {
    /// The spectrum is E to the minus this.
    pub index: f64,
    /// Whether every dataset has an energy dispersion. Without one, energies are taken as true.
    pub dispersion: bool,
    /// Whether every dataset has a PSF. Without one, a source is taken to lie wholly in the disc.
    pub psf: bool,
}

/// What a job's datasets count for unit flux.
pub struct Response<'a> {
    pub method: FluxMethod,
    /// Only a fit has a response without one, and its fluxes are then in counts.
    pub has_exposure: bool,
    pub dataset: &'a Dataset<'a>,
    /// One for each of the dataset's inputs.
    pub instruments: Vec<Instrument<'a>>,
    /// Whether the job asks for fluxes, and does not just get them with a dataset.
    is_required: bool,
    /// Whether the inputs' neighbours on the sky matter. If not, a plane is one row.
    has_rows: bool,
    pub rows: Rows,
    /// `None` for HEALPix, and if there is no PSF.
    pub plane: Option<Plane>,
    /// One for each hypothesis.
    discs: Vec<Discs>,
    pub control: Control<'a>,
}

impl<'a> Response<'a> {
    /// `None` if there is no fit and no exposure. A dataset's own, if it is unusable, fails only a job that asks for fluxes.
    pub fn open(
        job: &Job,
        specs: &[InputSpecs],
        dataset: &'a Dataset,
        files: &'a InputFiles,
        control: Control<'a>,
    ) -> Result<Option<Self>> {
        let opened = exposures(job, specs, files, control).and_then(|exposures| {
            (!exposures.is_empty() || job.fit.is_some())
                .then(|| Self::new(job, specs, &exposures, dataset, files, control))
                .transpose()
        });
        match opened {
            Err(Error::Input(cause)) if !job.asks_for_fluxes() => {
                control.observer.warn(&format!("{cause}. So there are no fluxes"));
                Ok(None)
            }
            other => other,
        }
    }

    fn new(
        job: &Job,
        specs: &[InputSpecs],
        exposures: &[&MapSpec],
        dataset: &'a Dataset,
        files: &'a InputFiles,
        control: Control<'a>,
    ) -> Result<Self> {
        let (index, geometry) = (job.index.unwrap_or(Job::INDEX), &dataset.geometry);
        check_option("`index`, the G of a spectrum E^-G,", index, 0.0..10.0, "from 0 to below 10")?;
        let open = |(place, specs): (usize, &InputSpecs)| {
            Instrument::open(job, exposures.get(place).copied(), &specs.response, dataset, files, control)
        };
        let instruments: Vec<_> = specs.iter().enumerate().map(open).collect::<Result<_>>()?;
        let has_psf = instruments.iter().any(|instrument| instrument.psf.is_some());
        let plane = if has_psf {
            geometry
                .plane()
                .about(format_args!("{}: a PSF by angle cannot be used", dataset.maps().on.spec))?
        } else {
            None
        };

        let needs_rows = has_psf
            || dataset.surface.is_some()
            || instruments.iter().any(|instrument| instrument.dispersion.is_some());
        // HEALPix is read along its rings only in a job with sums.
        let own_surface =
            (needs_rows && !geometry.is_healpix()).then(|| geometry.in_rows(control)).transpose()?;
        let surface = own_surface
            .as_ref()
            .map(|(_, surface)| surface)
            .or(dataset.surface.as_ref().filter(|_| needs_rows));
        let draw = |radius: Radius| match surface {
            Some(surface) if radius.value() > 0.0 || !geometry.is_healpix() => {
                surface.discs(None, radius, control)
            }
            _ => Ok(Discs::CENTRES),
        };
        let radii = if job.radii.is_empty() { &[Radius::Pixels(0.0)] } else { &job.radii[..] };
        Ok(Self {
            method: FluxMethod {
                index,
                dispersion: instruments.iter().all(|instrument| instrument.dispersion.is_some()),
                psf: instruments.iter().all(|instrument| instrument.psf.is_some()),
            },
            has_exposure: !exposures.is_empty(),
            dataset,
            instruments,
            is_required: job.asks_for_fluxes(),
            has_rows: surface.is_some(),
            rows: surface.map_or(Rows::Even { width: geometry.plane_pixels(), height: 1 }, |surface| {
                surface.rows.clone()
            }),
            plane,
            discs: radii.iter().copied().map(draw).collect::<Result<_>>()?,
            control,
        })
    }
}

/// One for each input, or none at all. The job's own takes the place of a dataset's.
fn exposures<'a>(
    job: &'a Job,
    specs: &'a [InputSpecs],
    files: &InputFiles,
    control: Control,
) -> Result<Vec<&'a MapSpec>> {
    let (mut own, mut lacking) = (vec![], None);
    for specs in specs.iter().filter(|_| job.exposure.is_none()) {
        match &specs.response.exposure {
            Some(exposure) if has_exposure(exposure, files, control)? => own.push(exposure),
            _ => lacking = Some(specs),
        }
    }
    match (&job.exposure, lacking) {
        (Some(exposure), _) if !has_exposure(exposure, files, control)? => {
            Err(bad!("{exposure}: it is 0 or NaN everywhere"))
        }
        (Some(exposure), _) if specs.len() == 1 => Ok(vec![exposure]),
        (Some(_), _) => Err(misuse!("`exposure` cannot be used with several datasets; each needs its own")),
        (None, Some(lacking)) if !own.is_empty() => {
            Err(bad!("{}: it has no exposure, though another dataset has", lacking.on.path.display()))
        }
        (None, Some(_)) if job.index.is_some() && job.fit.is_none() => {
            Err(misuse!("`index` has no effect without `exposure` or a dataset that has one"))
        }
        (None, _) => Ok(own),
    }
}

/// False for the zeros in a dataset that gammapy has not filled.
fn has_exposure(spec: &MapSpec, files: &InputFiles, control: Control) -> Result<bool> {
    let map = Map::find(files.get(&spec.path)?, spec, Role::Exposure, None, control)?;
    let geometry = map.geometry.clone();
    let (reader, mut raw, mut values) = (map.into_reader(&geometry, control)?, vec![], vec![]);
    for block in geometry.split(geometry.whole(), 1 << 15) {
        let values = try_resize::<f32>(&mut values, block.len())?;
        reader.read(&block, &mut raw, values)?;
        if values.iter().any(|value| value.abs() > 0.0) {
            return Ok(true);
        }
        control.proceed()?;
    }
    Ok(false)
}
