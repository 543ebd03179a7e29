//! What one dataset counts for unit flux: its exposure, dispersion and PSF, folded with the spectrum.

use super::irf::Dispersion;
use super::layout::{Layout, energies};
use super::psf::Psf;
use super::spectrum::{Band, covers, interpolated, looked_up, only, power_law, subdivided};
use crate::Result;
use crate::dataset::{Dataset, ResponseSpecs};
use crate::error::{Context, bad};
use crate::fits::Unit;
use crate::job::{Job, PsfSpec};
use crate::maps::{AxisKind, Geometry, InputFiles, Map, MapSpec, Reader, Role};
use crate::observer::Control;
use std::fmt::Display;
use std::ops::Range;

pub struct Instrument<'a> {
    pub exposure: Reader<'a>,
    /// From the exposure's unit to cm2 s.
    scale: f64,
    pub dispersion: Option<Dispersion>,
    pub psf: Option<Psf>,
    layout: Layout,
    index: f64,
    /// The planes of the counts, before any are summed.
    geometry: &'a Geometry,
    /// The power law's integral that is unit flux, if planes are summed. Otherwise each plane has its own.
    summed_flux: Option<f64>,
}

/// The PSF of one plane's counts, at one place on the sky.
#[derive(Default)]
pub struct FoldedPsf {
    /// The share within each edge of the PSF's table.
    pub within: Vec<f64>,
    /// The counts that each of its energies stands for.
    counts: Vec<(usize, f64)>,
}

impl<'a> Instrument<'a> {
    /// With no `exposure`, fluxes are in counts.
    pub fn open(
        job: &Job,
        exposure: Option<&MapSpec>,
        specs: &ResponseSpecs,
        dataset: &'a Dataset,
        files: &'a InputFiles,
        control: Control,
    ) -> Result<Self> {
        let (geometry, on, index) =
            (&dataset.maps().geometry, &dataset.maps().on.spec, job.index.unwrap_or(Job::INDEX));
        let planes = dataset.summed_planes.clone().unwrap_or(0..geometry.planes());
        let analysed = energies(geometry.span(planes.clone()));
        if analysed.is_some() && !planes.clone().all(|plane| plane_flux(geometry, plane, index).is_normal()) {
            return Err(bad!("{on}: each plane must span some energies above 0"));
        }
        let (reader, scale, layout) = match exposure {
            Some(spec) => open_exposure(spec, dataset, planes.clone(), files, control)?,
            None => (Reader::zero_in(on.clone(), vec![], geometry.plane_pixels()), 1.0, Layout::Shared),
        };
        let need_energies = |irf: &dyn Display| {
            analysed.ok_or_else(|| bad!("{irf}: the counts do not say what energies they cover"))
        };
        let mut dispersion = None;
        if let Some((irf, exposure)) = specs.dispersion.as_ref().zip(exposure) {
            dispersion = Dispersion::read(files, irf, geometry, need_energies(irf)?, control)?;
            dispersion
                .iter()
                .try_for_each(|own| layout.check_true_energies(own.true_energies()))
                .about(exposure)?;
        }
        let (psf, name): (_, &dyn Display) = match (job.fit.as_ref().map(|fit| &fit.psf), &specs.psf) {
            (None | Some(PsfSpec::Auto), Some(own)) => (Psf::read(files, own, geometry, control)?, own),
            (Some(given), _) => (Psf::given(given, files, geometry, control)?, given),
            (None, None) => (None, on),
        };
        if let Some(axis) = psf.as_ref().map(|psf| &psf.irf.axes[1]).filter(|axis| axis.bins.len() > 1)
            && !covers(axis.range(), need_energies(name)?)
            && job.fit.is_some()
        {
            return Err(bad!("{name}: the PSF lacks some of the energies {}", geometry.span(planes)));
        }
        let summed_flux = dataset.summed_planes.as_ref().map(|_| match layout {
            // Planes of other times have their own exposures, which add up.
            Layout::PlaneByPlane => analysed.map_or(1.0, |range| power_law(range, index)),
            _ => planes.map(|plane| plane_flux(geometry, plane, index)).sum(),
        });
        Ok(Self { exposure: reader, scale, dispersion, psf, layout, index, geometry, summed_flux })
    }

    /// The true energies that reach a plane. With a dispersion there is one for each of its bins.
    pub fn bands(&self, plane: usize) -> Vec<Band> {
        let own_flux = plane_flux(self.geometry, plane, self.index);
        let per_flux = self.scale / self.summed_flux.unwrap_or(own_flux);
        let exposure = |energy| match &self.layout {
            Layout::ByEnergy(axis) => looked_up(axis, energy),
            Layout::Shared => only(0),
            Layout::PlaneByPlane => only(plane),
        };
        let Some(edges) = self.energies(plane) else {
            return vec![Band { flux: own_flux * per_flux, exposure: exposure(f64::NAN), psf: only(0) }];
        };
        let band = |bin: [f64; 2], energy: f64| Band {
            flux: power_law(bin, self.index) * per_flux,
            exposure: exposure(energy),
            psf: self.psf.as_ref().map_or(only(0), |psf| {
                let axis = &psf.irf.axes[1];
                match (axis.kind, &self.dispersion) {
                    (AxisKind::TrueEnergy, Some(_)) => interpolated(axis, energy),
                    (AxisKind::TrueEnergy, None) => looked_up(axis, energy),
                    _ => interpolated(axis, middle(edges)),
                }
            }),
        };
        match self.dispersion.as_ref().map(Dispersion::true_energies) {
            Some(axis) => (0..axis.bins.len()).map(|bin| band(axis.bins[bin], axis.centre(bin))).collect(),
            None => subdivided(edges).map(|bin| band(bin, middle(bin))).collect(),
        }
    }

    fn energies(&self, plane: usize) -> Option<[f64; 2]> {
        energies(self.geometry.span(plane..plane + 1))
    }

    pub fn dispersion_cell(&self, pixel: usize) -> usize {
        self.dispersion.as_ref().map_or_default(|dispersion| dispersion.0.cell(self.geometry, pixel))
    }

    /// The cells of the dispersion and of the PSF that serve a pixel.
    pub fn cells(&self, pixel: usize) -> [usize; 2] {
        [
            self.dispersion_cell(pixel),
            self.psf.as_ref().map_or_default(|psf| psf.irf.cell(self.geometry, pixel)),
        ]
    }

    /// The bands that reach a plane in one cell of the dispersion, each with the flux that does.
    fn reaching(&self, plane: usize, bands: &[Band], cell: usize) -> impl Iterator<Item = Band> {
        let dispersion = self.dispersion.as_ref().zip(self.energies(plane));
        let chance = move |bin| dispersion.map_or(1.0, |(irf, edges)| irf.chance(cell, bin, edges));
        let bands =
            bands.iter().enumerate().map(move |(bin, &band)| Band { flux: band.flux * chance(bin), ..band });
        bands.filter(|band| band.flux > 0.0)
    }

    /// A plane's counts for unit flux are the sum of these planes of the exposure, each times its weight.
    pub fn exposure_weights(&self, plane: usize, bands: &[Band], cell: usize) -> Vec<(usize, f64)> {
        let mut out = vec![];
        for band in self.reaching(plane, bands, cell) {
            band.exposure.iter().for_each(|&(plane, weight)| add(&mut out, plane, band.flux * weight));
        }
        out
    }

    /// `exposure` gives the local value of a plane of the exposure, to any scale. Returns false if the PSF is empty at
    /// the plane's energies.
    pub fn fold_psf(
        &self,
        psf: &Psf,
        plane: usize,
        bands: &[Band],
        [dispersion_cell, psf_cell]: [usize; 2],
        exposure: impl Fn(usize) -> f64,
        out: &mut FoldedPsf,
    ) -> bool {
        out.counts.clear();
        for band in self.reaching(plane, bands, dispersion_cell) {
            let exposure: f64 = band.exposure.iter().map(|&(plane, weight)| weight * exposure(plane)).sum();
            band.psf
                .iter()
                .for_each(|&(energy, weight)| add(&mut out.counts, energy, band.flux * exposure * weight));
        }
        // A disc may reach pixels with exposure though its centre has none.
        if out.counts.is_empty() {
            out.counts.extend(
                self.energies(plane).map_or(only(0), |edges| interpolated(&psf.irf.axes[1], middle(edges))),
            );
        }
        out.within.clear();
        out.within.resize(psf.edges.len(), 0.0);
        let profiles = out.counts.iter().map(|&(energy, counts)| (psf.irf.at(psf_cell, energy), counts));
        let profiles = profiles.filter(|(profile, _)| profile.last() > Some(&0.0));
        let total: f64 = profiles.clone().map(|(_, counts)| counts).sum();
        for (profile, counts) in profiles {
            let weight = counts / total;
            out.within[1..]
                .iter_mut()
                .zip(profile)
                .for_each(|(sum, &share)| *sum += weight * f64::from(share));
        }
        total > 0.0
    }
}

/// Its reader, the factor from its unit to cm2 s, and how it goes with these planes of the counts.
fn open_exposure<'a>(
    spec: &MapSpec,
    dataset: &Dataset,
    planes: Range<usize>,
    files: &'a InputFiles,
    control: Control,
) -> Result<(Reader<'a>, f64, Layout)> {
    let geometry = &dataset.maps().geometry;
    let map = Map::find(files.get(&spec.path)?, spec, Role::Exposure, Some(geometry), control)?;
    let same_sky =
        dataset.output_geometry.without_planes().require_same(&map.geometry.without_planes(), false);
    same_sky.about(format_args!("{} and {spec} do not match", dataset.maps().on.spec))?;
    let unit = if map.unit.is_empty() {
        control.observer.warn(&format!("{spec}: it states no unit, so it is taken to be in cm2 s"));
        "cm2 s"
    } else {
        &map.unit
    };
    let scale = Unit::parse(unit).ratio(&Unit::parse("cm2 s"));
    let scale =
        scale.ok_or_else(|| bad!("{spec}: its unit is '{unit}', but `exposure` is an area times a time"))?;
    let layout = Layout::of(&map, dataset, planes).about(spec)?;
    map.test_checksums(control)?;
    Ok((map.into_reader(geometry, control)?, scale, layout))
}

/// Adds to a list whose places come in rising order, or nearly so.
fn add(weights: &mut Vec<(usize, f64)>, place: usize, weight: f64) {
    match weights.iter_mut().rev().take(2).find(|(own, _)| *own == place) {
        Some((_, sum)) => *sum += weight,
        None if weight > 0.0 => weights.push((place, weight)),
        None => {}
    }
}

/// On a logarithmic scale.
pub fn middle([low, high]: [f64; 2]) -> f64 {
    (low * high).sqrt()
}

/// Planes whose energies are not known count alike.
fn plane_flux(geometry: &Geometry, plane: usize, index: f64) -> f64 {
    energies(geometry.span(plane..plane + 1)).map_or(1.0, |edges| power_law(edges, index))
}
