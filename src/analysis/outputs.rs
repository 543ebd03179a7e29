//! The files that a job will write.

use super::sources::Sources;
use super::{Job, Summary};
use crate::Result;
use crate::target::Target;
use std::path::PathBuf;

pub(super) struct Outputs {
    pub maps: Target,
    pub sources: Vec<Sources>,
    pub plot: Option<Target>,
    pub maxima: Option<Target>,
}

impl Outputs {
    /// Refuses at once what would fail after the long work.
    pub fn check(job: &Job) -> Result<Self> {
        let merged = job.trials.iter().flat_map(|trials| &trials.merge).map(PathBuf::as_path);
        let inputs = job.paths().into_iter().map(|path| job.file(path)).chain(merged);
        let check = |path: &PathBuf| Target::check(path, job.overwrite, inputs.clone());
        let outputs = Self {
            maps: check(&job.output)?,
            sources: job.sources.iter().map(|path| Sources::new(check(path)?)).collect::<Result<_>>()?,
            plot: job.plot.as_ref().map(|path| check(path)?.for_png()).transpose()?,
            maxima: job.trials.as_ref().and_then(|trials| trials.save.as_ref()).map(check).transpose()?,
        };
        let tables = outputs.sources.iter().map(|sources| &sources.target);
        let all = [&outputs.maps].into_iter().chain(tables).chain(&outputs.plot).chain(&outputs.maxima);
        Target::require_distinct(&all.collect::<Vec<_>>())?;
        Ok(outputs)
    }

    /// Puts their names in a summary.
    pub fn name_in(&self, summary: &mut Summary) {
        summary.sources = self.sources.iter().map(|sources| sources.target.to_string()).collect();
        [summary.output, summary.plot, summary.maxima] =
            [Some(&self.maps), self.plot.as_ref(), self.maxima.as_ref()]
                .map(|target| target.map(Target::to_string));
    }
}
