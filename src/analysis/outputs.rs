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
}

impl Outputs {
    /// Refuses at once what would fail after the long work.
    pub fn check(job: &Job) -> Result<Self> {
        let check = |path: &PathBuf| Target::check(path, job.overwrite, job.paths());
        let outputs = Self {
            maps: check(&job.output)?,
            sources: job.sources.as_ref().map(|path| Sources::new(check(path)?)).transpose()?,
            plot: job.plot.as_ref().map(|path| check(path)?.for_png()).transpose()?,
        };
        Target::require_distinct(&outputs.all().into_iter().flatten().collect::<Vec<_>>())?;
        Ok(outputs)
    }

    /// For the maps, the hot spots and the picture.
    pub fn all(&self) -> [Option<&Target>; 3] {
        [Some(&self.maps), self.sources.as_ref().map(|sources| &sources.target), self.plot.as_ref()]
    }
}
