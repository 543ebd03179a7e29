//! Opening a job's maps and making sure that they belong together.

use super::input_maps::InputMaps;
use super::validation::check_scalar_alpha;
use super::{Dataset, survey};
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Unit};
use crate::job::{Alpha, Counts, Factor, Job, Off};
use crate::maps::{Geometry, InputFiles, Map, MapSpec, Role};
use crate::observer::Control;
use std::path::Path;

impl<'a> Dataset<'a> {
    /// `files` must hold all the job's inputs. With `has_sums`, pixels are ordered in rows, as discs need.
    pub fn open(job: &Job, files: &'a InputFiles, has_sums: bool, control: Control) -> Result<Self> {
        let (on, off, alpha, mut masks) = match &job.counts {
            Counts::Maps { on, off, alpha } => (on.clone(), Some(off.clone()), (**alpha).clone(), vec![]),
            Counts::Ring { on, acceptance, .. } => {
                (on.clone(), None, Alpha::Acceptances(acceptance.clone(), Factor::Number(1.0)), vec![])
            }
            Counts::Dataset(path) => dataset_parts(path, &files.get(path)?.fits)?,
        };
        masks.extend(job.mask.clone());

        // Every header is checked before any long work starts.
        let on = Map::find(files.get(&on.path)?, &on, Role::On, None, control)?;
        let mut sky = CommonSky { geometry: on.geometry.clone(), source: on.spec.clone() };
        let mut find = |spec: &MapSpec, role| sky.find(files, spec, role, control);
        let (off, off_is_background) = match &off {
            Some(Off::Counts(spec)) => (Some(find(spec, Role::Off)?), false),
            Some(Off::Background(spec)) => (Some(find(spec, Role::Background)?), true),
            None => (None, false),
        };
        let [numerator, denominator] = alpha.factors().map(|factor| match factor {
            None => Ok(Factor::Number(1.0)),
            Some((role, Factor::Map(spec))) => find(spec, role).map(Factor::Map),
            Some((_, &Factor::Number(number))) if number > 0.0 && number.is_finite() => {
                Ok(Factor::Number(number))
            }
            Some((role, Factor::Number(number))) => {
                Err(bad!("`{role}` must be a positive number, not {number}"))
            }
        });
        let (numerator, denominator) = (numerator?, denominator?);
        if let (Factor::Number(numerator), Factor::Number(denominator), Some(_)) =
            (&numerator, &denominator, &off)
        {
            check_scalar_alpha(numerator / denominator)?;
        }
        let alpha_scale = unit_scale(&numerator, &denominator)?;
        let masks = masks.iter().map(|spec| find(spec, Role::Mask)).collect::<Result<Vec<_>>>()?;

        let exclusion = job.exclusion.as_ref().map(|spec| find(spec, Role::Exclusion)).transpose()?;

        job.frame.map_or(Ok(()), |frame| sky.geometry.set_frame(frame)).about(&sky.source)?;
        let stored = sky.geometry;
        let (in_rows, surface) = has_sums.then(|| stored.in_rows(control)).transpose()?.unzip();
        let geometry = in_rows.unwrap_or_else(|| stored.clone());
        let reader =
            |map: Map<'a>| map.test_checksums(control).and_then(|()| map.into_reader(&geometry, control));
        let factor = |factor| match factor {
            Factor::Number(number) => Ok(Factor::Number(number)),
            Factor::Map(map) => reader(map).map(Factor::Map),
        };
        let mut maps = InputMaps {
            on: reader(on)?,
            off: off.map(reader).transpose()?,
            off_is_background,
            alpha: [factor(numerator)?, factor(denominator)?],
            alpha_scale,
            has_acceptances: matches!(alpha, Alpha::Acceptances(..)),
            acceptance_noise: [None, None],
            restored_alphas: vec![],
            plane_weights: vec![],
            masks: masks.into_iter().map(reader).collect::<Result<_>>()?,
            exclusion: exclusion.map(reader).transpose()?,
            sums_acceptance: false,
            geometry,
        };
        survey::mend_alphas(&mut maps, control)?;
        let summed_planes = job.sum_planes.as_ref().map(|planes| planes.resolve(&maps)).transpose()?;
        let [geometry, output_geometry] = [&maps.geometry, &stored].map(|geometry| {
            if summed_planes.is_some() { geometry.without_planes() } else { geometry.clone() }
        });
        Ok(Self { maps, summed_planes, geometry, output_geometry, surface })
    }
}

/// The on map's pixels, with the coordinates of the first map that has any.
struct CommonSky {
    geometry: Geometry,
    source: MapSpec,
}

impl CommonSky {
    fn find<'a>(
        &mut self,
        files: &'a InputFiles,
        spec: &MapSpec,
        role: Role,
        control: Control,
    ) -> Result<Map<'a>> {
        let map = Map::find(files.get(&spec.path)?, spec, role, Some(&self.geometry), control)?;
        // A map of one plane may apply to every plane of a cube, unless it holds counts.
        let same = self.geometry.require_same(&map.geometry, !role.is_counts());
        same.about(format_args!("{} and {spec} do not match", self.source))?;
        if self.geometry.adopt_coordinates(&map.geometry) {
            self.source = spec.clone();
        }
        Ok(map)
    }
}

/// The factor on alpha from the acceptances' units. They may differ, and gammapy converts them.
fn unit_scale(numerator: &Factor<Map>, denominator: &Factor<Map>) -> Result<f64> {
    let [top, bottom] = [numerator, denominator].map(|factor| {
        factor.as_map().filter(|map| !map.unit.is_empty()).map(|map| (map, Unit::parse(&map.unit)))
    });
    let none = Unit::parse("");
    match (top, bottom) {
        (Some((on, top)), Some((off, bottom))) => top.ratio(&bottom).ok_or_else(|| {
            bad!(
                "{} and {} do not match: the unit is '{}' against '{}'",
                on.spec,
                off.spec,
                on.unit,
                off.unit
            )
        }),
        // A map with no unit is taken to have the other's, unless that is a pure number.
        (Some((_, top)), None) => Ok(top.ratio(&none).unwrap_or(1.0)),
        (None, Some((_, bottom))) => Ok(none.ratio(&bottom).unwrap_or(1.0)),
        (None, None) => Ok(1.0),
    }
}

fn dataset_parts(path: &Path, file: &FitsFile) -> Result<(MapSpec, Option<Off>, Alpha, Vec<MapSpec>)> {
    let part = |name: &str| {
        file.named(name).next().map(|_| MapSpec { path: path.into(), hdu: Some(name.into()), column: None })
    };
    let required = |name| {
        part(name)
            .ok_or_else(|| bad!("{}: not a gammapy MapDatasetOnOff: it has no HDU {name}", path.display()))
    };
    let (on, off) = (required("COUNTS")?, Off::Counts(required("COUNTS_OFF")?));
    let alpha =
        Alpha::Acceptances(Factor::Map(required("ACCEPTANCE")?), Factor::Map(required("ACCEPTANCE_OFF")?));
    Ok((on, Some(off), alpha, ["MASK_SAFE", "MASK_FIT"].into_iter().filter_map(part).collect()))
}
