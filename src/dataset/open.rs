//! Opening a job's maps and making sure that they belong together.

use super::excluded_regions::ExcludedRegions;
use super::input_maps::{InputMaps, OffKind};
use super::specs::{BackgroundSpecs, InputSpecs};
use super::validation::check_scalar_alpha;
use super::{Dataset, survey};
use crate::Result;
use crate::backend::MODEL_ALPHA;
use crate::error::{Context, bad};
use crate::fits::Unit;
use crate::job::{Alpha, Factor, Job, Off, Planes};
use crate::maps::{Geometry, InputFiles, Map, MapSpec, Role};
use crate::observer::Control;
use std::ops::Range;

impl<'a> Dataset<'a> {
    /// `files` must hold all the job's inputs. With `has_sums`, pixels are ordered in rows, as discs need.
    pub fn open(
        job: &Job,
        specs: &[InputSpecs],
        files: &'a InputFiles,
        has_sums: bool,
        control: Control,
    ) -> Result<Self> {
        // Every header is checked before any long work starts.
        let first = &specs[0].on;
        let on = Map::find(files.get(&first.path)?, first, Role::On, None, control)?;
        let mut sky = CommonSky { geometry: on.geometry.clone(), source: first.clone() };
        let regions = ExcludedRegions::read(job, files, &on)?;
        // The first map that is asked for has been found already.
        let mut first_on = Some(on);
        let mut find =
            |spec: &MapSpec, role| first_on.take().map_or_else(|| sky.find(files, spec, role, control), Ok);
        let found = specs
            .iter()
            .map(|specs| FoundMaps::find(job, specs, regions.is_none(), &mut find))
            .collect::<Result<Vec<_>>>()?;

        job.frame.map_or(Ok(()), |frame| sky.geometry.set_frame(frame)).about(&sky.source)?;
        let stored = sky.geometry;
        let summed_planes = job
            .sum_planes
            .as_ref()
            .or((job.fit.is_some() && stored.planes() > 1).then_some(&Planes::All))
            .map(|planes| planes.resolve(&stored, first, control.observer))
            .transpose()?;
        let (in_rows, surface) = has_sums.then(|| stored.in_rows(control)).transpose()?.unzip();
        let geometry = in_rows.unwrap_or_else(|| stored.clone());
        let mut inputs: Vec<_> = found
            .into_iter()
            .map(|maps| maps.open(&geometry, summed_planes.clone(), control))
            .collect::<Result<_>>()?;
        if let Some(regions) = regions {
            let mask = regions.masks(&geometry, control)?;
            inputs.iter_mut().for_each(|maps| maps.exclusion = Some(mask()));
        }
        let [geometry, output_geometry] = [geometry, stored]
            .map(|geometry| if summed_planes.is_some() { geometry.without_planes() } else { geometry });
        Ok(Self { inputs, summed_planes, geometry, output_geometry, surface })
    }
}

/// The maps of one [`InputSpecs`], with checked headers.
struct FoundMaps<'a> {
    on: Map<'a>,
    off: Option<(Role, Map<'a>)>,
    alpha: [Factor<Map<'a>>; 2],
    alpha_scale: f64,
    has_acceptances: bool,
    masks: Vec<Map<'a>>,
    exclusion: Option<Map<'a>>,
}

impl<'a> FoundMaps<'a> {
    fn find(
        job: &Job,
        specs: &InputSpecs,
        exclusion_is_map: bool,
        find: &mut impl FnMut(&MapSpec, Role) -> Result<Map<'a>>,
    ) -> Result<Self> {
        let on = find(&specs.on, Role::On)?;
        let (off, alpha) = match &specs.background {
            BackgroundSpecs::Off(Off::Counts(spec), alpha) => (Some((Role::Off, spec)), (**alpha).clone()),
            BackgroundSpecs::Off(Off::Background(spec), alpha) => {
                (Some((Role::Background, spec)), (**alpha).clone())
            }
            BackgroundSpecs::Model(spec) => {
                (Some((Role::Model, spec)), Alpha::Alpha(Factor::Number(MODEL_ALPHA)))
            }
            BackgroundSpecs::Ring(_, acceptance) => {
                (None, Alpha::Acceptances(acceptance.clone(), Factor::Number(1.0)))
            }
        };
        let off = off.map(|(role, spec)| find(spec, role).map(|map| (role, map))).transpose()?;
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
        if let (Factor::Number(numerator), Factor::Number(denominator), BackgroundSpecs::Off(..)) =
            (&numerator, &denominator, &specs.background)
        {
            check_scalar_alpha(numerator / denominator)?;
        }
        Ok(Self {
            on,
            off,
            alpha_scale: unit_scale(&numerator, &denominator)?,
            alpha: [numerator, denominator],
            has_acceptances: matches!(alpha, Alpha::Acceptances(..)),
            masks: specs
                .masks
                .iter()
                .chain(&job.mask)
                .map(|spec| find(spec, Role::Mask))
                .collect::<Result<_>>()?,
            exclusion: job
                .exclusion
                .as_ref()
                .filter(|_| exclusion_is_map)
                .map(|spec| find(spec, Role::Exclusion))
                .transpose()?,
        })
    }

    /// `summed` has the planes that are added up, if any are.
    fn open(
        self,
        geometry: &Geometry,
        summed: Option<Range<usize>>,
        control: Control,
    ) -> Result<InputMaps<'a>> {
        let off_kind = match &self.off {
            Some((Role::Model, model)) if model.geometry.planes() < geometry.planes() => {
                let spec = &model.spec;
                let planes = summed.ok_or_else(|| {
                    bad!("{spec}: the model has one plane and the counts have {}. If it is for their sum, give `sum_planes` or `energy`", geometry.planes())
                })?;
                let (ours, theirs) = (geometry.span(planes.clone()), model.geometry.span(0..1));
                if ours.has_other_energies_than(theirs) {
                    return Err(bad!(
                        "{spec}: the model is for {theirs}, but the planes that are added up cover {ours}"
                    ));
                }
                OffKind::Model { shared_by: planes.len() }
            }
            Some((Role::Model, _)) => OffKind::Model { shared_by: 1 },
            Some((Role::Background, _)) => OffKind::Background,
            _ => OffKind::Counts,
        };
        let reader =
            |map: Map<'a>| map.test_checksums(control).and_then(|()| map.into_reader(geometry, control));
        let (on, off) = (reader(self.on)?, self.off.map(|(_, map)| reader(map)).transpose()?);
        let [numerator, denominator] = self.alpha.map(|factor| match factor {
            Factor::Number(number) => Ok(Factor::Number(number)),
            Factor::Map(map) => reader(map).map(Factor::Map),
        });
        let mut maps = InputMaps {
            on,
            off,
            off_kind,
            alpha: [numerator?, denominator?],
            alpha_scale: self.alpha_scale,
            has_acceptances: self.has_acceptances,
            acceptance_noise: [None, None],
            restored_alphas: vec![],
            plane_weights: vec![],
            masks: self.masks.into_iter().map(reader).collect::<Result<_>>()?,
            exclusion: self.exclusion.map(reader).transpose()?,
            sums_acceptance: false,
            has_counts_without_model: Default::default(),
            geometry: geometry.clone(),
        };
        survey::mend_alphas(&mut maps, control).map(|()| maps)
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
        // A map of one plane may apply to every plane of a cube, unless it holds counts. A model may be for their sum.
        let same = self.geometry.require_same(&map.geometry, !role.is_counts() || role == Role::Model);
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
