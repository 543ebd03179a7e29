//! The files that a job writes.

use super::results::{Product, Results};
use crate::dataset::Dataset;
use crate::error::Context;
use crate::job::Job;
use crate::maps::InputFiles;
use crate::observer::Control;
use crate::output_file::{Destination, OutputFile, Staged};
use crate::products::{Format, StoredMaps};
use crate::{Observer, Result};
use std::path::Path;

/// What the caller is left with.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    /// The job's files and its summary. Memory then does not grow with the map.
    Files,
    /// Also the maps and all hot spots.
    Memory {
        /// Whether [`Job::output`] is written too.
        writes_maps: bool,
        /// Whether the caller may ask for the picture later.
        may_draw: bool,
    },
}

pub(crate) struct Outputs {
    pub(super) keep: Keep,
    files: Vec<(Product, OutputFile)>,
}

impl Outputs {
    /// Refuses at once what would fail after the long work.
    pub fn check(job: &Job, keep: Keep) -> Result<Self> {
        let (mut files, check) = (vec![], |path| OutputFile::check(path, job.overwrite, job.input_paths()));
        if let Keep::Files | Keep::Memory { writes_maps: true, .. } = keep {
            files.push((Product::Maps, check(&job.output)?));
        }
        for path in &job.sources {
            let file = check(path)?;
            files.push((Product::HotSpots(Format::of(&file.to_string())?), file));
        }
        if let Some(path) = &job.plot {
            files.push((Product::Picture, check(path)?.for_png()?));
        }
        if let Some(path) = job.trials.as_ref().and_then(|trials| trials.save.as_ref()) {
            files.push((Product::Maxima, check(path)?));
        }
        if let Some(path) = job.events().and_then(|events| events.save_dataset.as_ref()) {
            files.push((Product::Dataset, check(path)?));
        }
        OutputFile::require_distinct(&files.iter().map(|(_, file)| file).collect::<Vec<_>>())?;
        Ok(Self { keep, files })
    }

    /// Fails if an output would replace one of these further inputs.
    pub(super) fn protect<'a>(&self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let inputs: Vec<_> = inputs.collect();
        self.files.iter().try_for_each(|(_, file)| file.protect(inputs.iter().copied()))
    }

    /// Where the maps go as they are made.
    pub(super) fn destination(&self) -> Destination<'_> {
        if let Keep::Files = self.keep { Destination::File(&self.files[0].1) } else { Destination::Memory }
    }

    pub(super) fn lists_hot_spots(&self) -> bool {
        matches!(self.keep, Keep::Memory { .. })
            || self.files.iter().any(|(product, _)| matches!(product, Product::HotSpots(_)))
    }

    /// Refuses, or warns of, a list of hot spots that would lack sky coordinates.
    pub(super) fn check_coordinates(&self, dataset: &Dataset, observer: &dyn Observer) -> Result<()> {
        let mut formats = Vec::from_iter(matches!(self.keep, Keep::Memory { .. }).then_some(Format::Ecsv));
        for (product, file) in &self.files {
            if let &Product::HotSpots(format) = product {
                format.check(&dataset.geometry).about(file)?;
                formats.push(format);
            }
        }
        formats
            .into_iter()
            .find_map(|format| format.warning(dataset))
            .inspect(|warning| observer.warn(warning));
        Ok(())
    }

    /// Writes all of them or none, and names them in the summary.
    pub(super) fn write(&self, results: &mut Results, inputs: &InputFiles, control: Control) -> Result<()> {
        let mut staged = vec![];
        for &(product, ref file) in &self.files {
            let streamed =
                results.maps.take_if(|maps| product == Product::Maps && matches!(maps, StoredMaps::File(_)));
            staged.push(match streamed {
                Some(StoredMaps::File(maps)) => maps,
                _ => file.stage_with(control, |out| results.write(product, out, control))?,
            });
            let (summary, name) = (&mut results.summary, file.to_string());
            match product {
                Product::Maps => summary.output = Some(name),
                Product::HotSpots(_) => summary.sources.push(name),
                Product::Picture => summary.plot = Some(name),
                Product::Maxima => summary.maxima = Some(name),
                Product::Dataset => summary.dataset = Some(name),
            }
        }
        control.proceed()?;
        inputs.require_unchanged()?;
        Staged::publish(staged)
    }
}
