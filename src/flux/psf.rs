//! A radial PSF: a dataset's own, a Gaussian, or a table from Fermi's `gtpsf`.

use super::irf::Irf;
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Table, Unit};
use crate::job::PsfSpec;
use crate::maps::{Axis, AxisKind, Geometry, InputFiles, MapSpec};
use crate::observer::Control;
use crate::parallel::try_fold;
use crate::sky::Radius;
use std::f64::consts::PI;

/// A Gaussian has this share within half its sigma.
const CORE_SHARE: f32 = 0.12;
/// The bins of a table that is made here, and the sigmas that it spans.
const BINS: usize = 160;
const SIGMAS: f64 = 6.0;

/// Each of its values is the share of the PSF within the outer edge of a bin.
pub struct Psf {
    pub irf: Irf,
    /// The squared chords of the bins' edges, from 0. A disc's solid angle is pi times its squared chord.
    pub edges: Vec<f64>,
    /// On pixels up to this size, in radians, it is smooth in every cell and at every energy.
    pub smooth_below: f64,
}

fn squared_chord(angle: f64) -> f64 {
    (2.0 * (angle.clamp(0.0, PI) / 2.0).sin()).powi(2)
}

fn rad_axis(edges: &[f64]) -> Axis {
    Axis { kind: AxisKind::Rad, bins: edges.array_windows().copied().collect(), nodes: None }
}

/// Finest in the core.
fn edges_to(angle: f64) -> Vec<f64> {
    (0..=BINS).map(|edge| angle.min(PI) * (edge as f64 / BINS as f64).powf(1.5)).collect()
}

impl Psf {
    /// gammapy's `PSFMap`. `None` if it is 0 everywhere.
    pub fn read(
        files: &InputFiles,
        spec: &MapSpec,
        sky: &Geometry,
        control: Control,
    ) -> Result<Option<Self>> {
        let Some(irf) = Irf::read(files, spec, sky, control)? else { return Ok(None) };
        match Unit::parse(&irf.unit).ratio(&Unit::parse("sr-1")).filter(|_| irf.axes[0].kind == AxisKind::Rad)
        {
            Some(per_steradian) => Ok(Some(Self::of_densities(irf, per_steradian))),
            None => Err(bad!(
                "{spec}: a PSF must be a density by rad, in a unit such as sr-1, not '{}'",
                irf.unit
            )),
        }
    }

    /// What a fit was given in place of a dataset's own. `None` if it is a kernel of pixels.
    pub fn given(
        psf: &PsfSpec,
        files: &InputFiles,
        sky: &Geometry,
        control: Control,
    ) -> Result<Option<Self>> {
        let spec = match *psf {
            PsfSpec::Gaussian(Radius::Pixels(_)) if !sky.is_healpix() => return Ok(None),
            PsfSpec::Gaussian(sigma) => return Ok(Some(Self::gaussian(sky.in_degrees(sigma).to_radians()))),
            PsfSpec::File(ref spec) => spec,
            PsfSpec::Auto => return Ok(None),
        };
        let file = &files.get(&spec.path)?.fits;
        let name = spec.hdu.clone().unwrap_or("PSF".into());
        if file.named("THETA").next().is_some() {
            Self::of_gtpsf(file).map(Some).about(spec)
        } else if file
            .named(&format!("{name}_BANDS"))
            .any(|hdu| hdu.header.word("AXCOLS1").starts_with("RAD"))
        {
            let psf = Self::read(files, &MapSpec { hdu: Some(name), ..spec.clone() }, sky, control)?;
            psf.map(Some).ok_or_else(|| bad!("{spec}: the PSF is 0 everywhere"))
        } else {
            Ok(None)
        }
    }

    fn gaussian(sigma: f64) -> Self {
        let edges = edges_to(SIGMAS * sigma);
        let within = edges[1..].iter().map(|edge| -(-0.5 * (edge / sigma).powi(2)).exp_m1() as f32);
        let any_energy = Axis { kind: AxisKind::TrueEnergy, bins: vec![[1e-100, 1e100]], nodes: None };
        Self::of_shares(Irf::everywhere([rad_axis(&edges), any_energy], within.collect()))
    }

    /// Its units are MeV, degrees and sr-1, whether or not it says so.
    fn of_gtpsf(file: &FitsFile) -> Result<Self> {
        let column = |hdu: &str, name: &str| {
            let table = Table::new(file.named(hdu).next().ok_or_else(|| bad!("it has no HDU {hdu}"))?)?;
            table.column(&[name]).ok_or_else(|| bad!("its HDU {hdu} has no column {name}"))?.values(file)
        };
        let (angles, energies, densities) =
            (column("THETA", "THETA")?, column("PSF", "ENERGY")?, column("PSF", "PSF")?);
        let rises = |values: &[f64]| {
            values.is_sorted_by(|one, next| one < next) && values.iter().all(|value| value.is_finite())
        };
        let has_axes = angles.first() == Some(&0.0)
            && energies.first() > Some(&0.0)
            && rises(&angles)
            && rises(&energies);
        if !has_axes || angles.len() < 2 || densities.len() != angles.len() * energies.len() {
            return Err(bad!(
                "its angles must rise from 0 and its energies rise, with a density for each pair"
            ));
        }
        if !densities.iter().all(|density| (0.0..1e30).contains(density)) {
            return Err(bad!("the PSF has a value that is negative or not finite"));
        }
        let in_bins = densities
            .chunks(angles.len())
            .flat_map(|row| row.array_windows().map(|[inner, outer]| inner.midpoint(*outer) as f32));
        let angles: Vec<_> = angles.iter().map(|angle| angle.to_radians()).collect();
        let energies =
            Axis::of_nodes(AxisKind::TrueEnergy, energies.iter().map(|energy| energy * 1e-6).collect());
        Ok(Self::of_densities(Irf::everywhere([rad_axis(&angles), energies], in_bins.collect()), 1.0))
    }

    fn of_densities(mut irf: Irf, per_steradian: f64) -> Self {
        let edges = Self::squared_edges(&irf);
        for profile in irf.values.chunks_mut(edges.len() - 1) {
            let mut total = 0.0;
            for (value, [inner, outer]) in profile.iter_mut().zip(edges.array_windows()) {
                total += f64::from(*value) * per_steradian * PI * (outer - inner);
                *value = total as f32;
            }
            // Less than 1 is a tail beyond the table. More can only come from coarse bins.
            profile.iter_mut().for_each(|value| *value /= total.max(1.0) as f32);
        }
        Self::of_shares(irf)
    }

    fn of_shares(irf: Irf) -> Self {
        let edges = Self::squared_edges(&irf);
        let core_bins = irf
            .values
            .chunks(edges.len() - 1)
            .map(|profile| profile.partition_point(|&share| share < CORE_SHARE));
        let smooth_below = edges[core_bins.min().unwrap_or(0)].sqrt();
        Self { irf, edges, smooth_below }
    }

    fn squared_edges(irf: &Irf) -> Vec<f64> {
        std::iter::once(0.0).chain(irf.axes[0].bins.iter().map(|&[_, high]| squared_chord(high))).collect()
    }

    /// As it shows a Gaussian source of this sigma, in radians.
    pub fn broadened(&self, sigma: f64, control: Control) -> Result<Self> {
        let (rad, energies) = (&self.irf.axes[0], self.irf.axes[1].clone());
        let edges = edges_to(rad.range()[1] + SIGMAS * sigma);
        // The chance that a photon which the PSF puts into each old bin ends within each new edge.
        let chances = |&[inner, outer]: &[f64; 2]| {
            let offset = (inner.max(0.0).powi(2).midpoint(outer * outer)).sqrt() / sigma;
            edges[1..].iter().map(move |edge| match edge / sigma - offset {
                // Far from the centre the circle is straight, and the exact series is slow.
                beyond if offset > 100.0 || beyond.abs() > 8.0 => {
                    xsf::ndtr(beyond - 0.5 / offset.max(1.0)) as f32
                }
                _ => xsf::chndtr((edge / sigma).powi(2), 2.0, offset * offset) as f32,
            })
        };
        let chances: Vec<_> = rad.bins.iter().flat_map(chances).collect();
        let mut values = vec![0.0; self.irf.values.len() / rad.bins.len() * BINS];
        let profiles = self.irf.values.chunks(rad.bins.len()).zip(values.chunks_mut(BINS));
        try_fold(profiles, control.threads, |(), (within, out)| {
            for (bin, chances) in chances.chunks(BINS).enumerate() {
                let share = within[bin] - bin.checked_sub(1).map_or_default(|inner| within[inner]);
                out.iter_mut().zip(chances).for_each(|(out, chance)| *out += share * chance);
            }
            control.proceed()
        })?;
        Ok(Self::of_shares(self.irf.on_same_cells([rad_axis(&edges), energies], values)))
    }
}
