//! The files that a job will write.

use super::Job;
use super::sources::Sources;
use crate::Result;
use crate::target::Target;
use std::path::PathBuf;

pub(super) struct Outputs {
    pub maps: Target,
    pub sources: Option<Sources>,
    pub plot: Option<Target>,
    pub maxima: Option<Target>,
}

impl Outputs {
    /// Refuses at once what would fail after the long work.
    pub fn check(job: &Job) -> Result<Self> {
        let merged = job.trials.iter().flat_map(|trials| &trials.merge).map(PathBuf::as_path);
        let check = |path: &PathBuf| {
            Target::check(path, job.overwrite, job.paths().into_iter().chain(merged.clone()))
        };
        let outputs = Self {
            maps: check(&job.output)?,
            sources: job.sources.as_ref().map(|path| Sources::new(check(path)?)).transpose()?,
            plot: job.plot.as_ref().map(|path| check(path)?.for_png()).transpose()?,
            maxima: job.trials.as_ref().and_then(|trials| trials.save.as_ref()).map(check).transpose()?,
        };
        Target::require_distinct(&outputs.all().into_iter().flatten().collect::<Vec<_>>())?;
        Ok(outputs)
    }

    /// For the maps, the hot spots, the picture and the maxima.
    pub fn all(&self) -> [Option<&Target>; 4] {
        [
            Some(&self.maps),
            self.sources.as_ref().map(|sources| &sources.target),
            self.plot.as_ref(),
            self.maxima.as_ref(),
        ]
    }
}
