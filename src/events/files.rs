//! Opening the files of runs. Inflating them is most of a small job, so the first few stay open.

use super::parts::{Found, Part};
use super::store::Listed;
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Header};
use crate::maps::InputFiles;
use crate::observer::Control;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

/// Each takes up to two descriptors, of the 256 that macOS allows by default.
const KEPT_OPEN: usize = 64;

pub struct RunFiles<'a> {
    /// Those that a caller has in memory.
    given: &'a InputFiles<'a>,
    kept: Mutex<HashMap<PathBuf, Arc<FitsFile>>>,
    pub control: Control<'a>,
}

impl<'a> RunFiles<'a> {
    pub fn new(given: &'a InputFiles, control: Control<'a>) -> Self {
        Self { given, kept: Mutex::default(), control }
    }

    /// `None` if the file has no events.
    pub fn events_header(&self, path: &Path) -> Result<Option<Header>> {
        match self.given.get(path) {
            Ok(file) => {
                Ok(file.fits.hdus.iter().find(|hdu| Part::Events.is(hdu)).map(|hdu| hdu.header.clone()))
            }
            Err(_) => {
                FitsFile::first_header(path, |hdu| Part::Events.is(hdu), self.control).about(path.display())
            }
        }
    }

    pub fn of<'b>(&'b self, listed: &'b Listed) -> Parts<'b> {
        Parts { files: self, listed, open: vec![] }
    }

    fn open(&self, path: &Path) -> Result<Arc<FitsFile>> {
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) =
            kept().get(path).cloned().or_else(|| Some(self.given.get(path).ok()?.fits.clone().into()))
        {
            return Ok(file);
        }
        let file = Arc::new(FitsFile::open(path, self.control).about(path.display())?);
        if kept().len() < KEPT_OPEN {
            kept().insert(path.into(), file.clone());
        }
        Ok(file)
    }
}

/// One run's tables. A file is opened when a table in it is first wanted.
pub struct Parts<'a> {
    files: &'a RunFiles<'a>,
    listed: &'a Listed,
    open: Vec<(&'a Path, Arc<FitsFile>)>,
}

impl Parts<'_> {
    pub fn get(&mut self, part: Part) -> Result<Option<Found>> {
        let indexed = self.listed.parts.iter().find(|(own, ..)| *own == part);
        let path = indexed.map_or(&*self.listed.path, |(_, path, _)| path);
        let file = match self.open.iter().find(|(own, _)| *own == path) {
            Some((_, file)) => file.clone(),
            None => self.open.push_mut((path, self.files.open(path)?)).1.clone(),
        };
        part.find(path.into(), file, indexed.map(|(.., name)| name.as_str()))
    }

    pub fn require(&mut self, part: Part) -> Result<Found> {
        self.get(part)?.ok_or_else(|| bad!("{}: it has no {part}", self.listed.path.display()))
    }

    pub fn require_unchanged(&self) -> Result<()> {
        let changed = self.open.iter().find(|(_, file)| file.has_changed());
        changed.map_or(Ok(()), |(path, _)| {
            Err(bad!("{}: the file changed while it was being read", path.display()))
        })
    }
}
