//! An exclusion that is given as regions or a catalogue, and not as a map.

use crate::Result;
use crate::error::{Context, misuse};
use crate::job::{Iteration, Job};
use crate::maps::{Geometry, InputFiles, Map, MapSpec, Reader};
use crate::observer::Control;
use crate::regions::{self, Region};
use crate::sky::Radius;

pub(super) struct ExcludedRegions {
    spec: MapSpec,
    regions: Vec<Region>,
    margin: Radius,
}

impl ExcludedRegions {
    /// `None` if the job's exclusion is a map, or if it has none.
    pub fn read(job: &Job, files: &InputFiles, on: &Map) -> Result<Option<Self>> {
        if let Some(spec) = &job.exclusion
            && let Some(regions) = regions::read(files, spec, on.has_physical_pixels())?
        {
            if job.fit.is_some() && job.exclusion_margin.is_none() && regions.iter().any(Region::is_listed) {
                return Err(misuse!(
                    "with `psf`, a catalogue or a point as `exclusion` needs `exclude_margin`, such as the kernel's radius"
                ));
            }
            let margin = job.exclusion_margin.unwrap_or(Iteration::default_margin(&job.radii));
            return Ok(Some(Self { spec: spec.clone(), regions, margin }));
        }
        let is_iterated = job.counts.ring().is_some_and(|ring| ring.iteration.is_some());
        if job.exclusion_margin.is_some() && !is_iterated {
            return Err(misuse!(
                "`exclude_margin` needs `exclude_above`, or regions or a catalogue as `exclusion`"
            ));
        }
        Ok(None)
    }

    /// Finds the pixels once, and gives a function that makes a mask of them for each input.
    pub fn masks<'a>(
        self,
        geometry: &Geometry,
        control: Control,
    ) -> Result<impl Fn() -> Reader<'a> + use<'a>> {
        let Self { spec, regions, margin } = self;
        let covered = regions::covered_pixels(&regions, geometry, margin, control).about(&spec)?;
        if covered.is_empty() {
            let count = regions.len();
            control
                .observer
                .warn(&format!("{spec}: none of its {count} regions covers a pixel, so nothing is excluded"));
        }
        let pixels = geometry.plane_pixels();
        Ok(move || Reader::zero_in(spec.clone(), covered.clone(), pixels))
    }
}
