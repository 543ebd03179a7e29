//! Output files that appear whole and together, or not at all.

use crate::error::{Context, bad};
use crate::observer::Control;
use crate::storage::{Cursor, Memory, Storage};
use crate::{Error, Result};
use std::fmt;
use std::fs::{File, Metadata, Permissions};
use std::io::{BufWriter, ErrorKind, Read, Write, stderr, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tempfile::TempPath;

/// Staged files to remove on a signal; some may be gone. Locked while a file is staged or published.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(vec![]);

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all staged files before the process dies. No thread can stage or publish a file afterwards.
pub fn remove_unfinished() {
    let paths = unfinished();
    paths.iter().for_each(|path| _ = std::fs::remove_file(path));
    std::mem::forget(paths);
}

/// An output path that has been checked.
#[derive(Clone)]
pub struct OutputFile {
    typed: PathBuf,
    /// With links followed, so that a link stays a link.
    path: PathBuf,
    overwrite: bool,
}

impl OutputFile {
    /// Checks that the path can be written, so that a job fails before its long work and not after.
    pub fn check<'a>(
        typed: &Path,
        overwrite: bool,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self> {
        let mut output = Self { typed: typed.into(), path: typed.into(), overwrite };
        output.resolve(inputs).about(typed.display())?;
        output.stage()?;
        if let (Ok(folder), Some(name)) = (output.folder().canonicalize(), output.path.file_name()) {
            output.path = folder.join(name);
        }
        Ok(output)
    }

    /// Fails if it would replace one of these.
    pub fn protect<'a>(&self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        self.clone().resolve(inputs).about(self)
    }

    /// Fails if two are the same file.
    pub fn require_distinct(outputs: &[&Self]) -> Result<()> {
        let is_repeat =
            |&index: &usize| outputs[..index].iter().any(|other| other.path == outputs[index].path);
        (0..outputs.len())
            .find(is_repeat)
            .map_or(Ok(()), |index| Err(bad!("{}: two outputs have this name", outputs[index])))
    }

    /// Fails unless the name suits a picture.
    pub fn for_png(self) -> Result<Self> {
        if self.ends_with(".png") {
            Ok(self)
        } else {
            Err(Error::Usage(format!("{self}: the name for `plot` must end in .png")))
        }
    }

    /// Whether the name ends in the lower-case `suffix`, in any letter case.
    pub fn ends_with(&self, suffix: &str) -> bool {
        self.to_string().to_lowercase().ends_with(suffix)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.is_empty()).unwrap_or(Path::new("."))
    }

    fn resolve<'a>(&mut self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        if self.path.file_name().is_none() || self.path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(bad!("the output must be a file, not a folder"));
        }
        if self.path == Path::new("-") || is_descriptor(&self.path) {
            return Err(bad!(
                "the output must be a file with a name, not standard output or another open stream"
            ));
        }
        match self.path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other?,
        };
        self.path = self.path.canonicalize()?;
        let existing = self.path.metadata()?;
        let is_existing = |other: Metadata| (other.dev(), other.ino()) == (existing.dev(), existing.ino());
        let streams = [stdout().as_fd(), stderr().as_fd()].map(|stream| stream.try_clone_to_owned());
        if inputs.into_iter().flat_map(Path::metadata).any(is_existing) {
            Err(bad!("the output would replace an input"))
        } else if !existing.is_file() {
            Err(bad!("the output exists and is not a regular file"))
        } else if streams.into_iter().flat_map(|stream| File::from(stream?).metadata()).any(is_existing) {
            Err(bad!("the output would replace the file that standard output or standard error goes to"))
        } else if self.overwrite {
            Ok(())
        } else {
            Err(Error::File(
                "the output exists; give `overwrite=True` to replace it".into(),
                ErrorKind::AlreadyExists,
            ))
        }
    }

    pub fn stage(&self) -> Result<Staged> {
        let folder = self.folder();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".skymap-").suffix(".part").permissions(Permissions::from_mode(0o666));
        let mut unfinished = unfinished();
        unfinished.retain(|path| path.exists());
        // Report only the error's kind, since its message would name the temporary file.
        let file = builder.tempfile_in(folder).map_err(|error| {
            let cause = if folder.is_dir() {
                format!("cannot write in the folder {}: {}", folder.display(), error.kind())
            } else {
                format!("the folder {} does not exist", folder.display())
            };
            Error::File(format!("{self}: {cause}"), error.kind())
        })?;
        unfinished.push(file.path().into());
        let (file, path) = file.into_parts();
        Ok(Staged { output: self.clone(), file: Arc::new(file), path })
    }

    /// Stages a file that is written from start to end.
    pub(crate) fn stage_with(
        &self,
        control: Control,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Staged> {
        let staged = self.stage()?;
        let mut buffered = BufWriter::new(&*staged.file);
        write(&mut buffered).and_then(|()| Ok(buffered.flush()?)).about(self)?;
        drop(buffered);
        staged.packed(control)
    }
}

/// Where a job keeps its maps and its scratch data.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    File(&'a OutputFile),
    Memory,
}

impl Destination<'_> {
    /// Scratch storage: memory, or an unnamed file in the output's folder, which is known to be writable.
    pub fn scratch(self) -> Result<Box<dyn Storage>> {
        Ok(match self {
            Self::File(output) => Box::new(tempfile::tempfile_in(output.folder()).about(output)?),
            Self::Memory => Box::new(Memory::default()),
        })
    }
}

impl fmt::Display for Destination<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Self::File(output) = self { output.fmt(f) } else { f.write_str("the result") }
    }
}

/// Whether `path` leads through a name such as /dev/fd/3, which may be a file that a shell appends to.
fn is_descriptor(path: &Path) -> bool {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let links = std::iter::successors(std::path::absolute(path).ok(), follow).take(40);
    links.filter_map(|link| link.parent()?.canonicalize().ok()).any(|folder| {
        folder.ends_with("fd") && (folder.starts_with("/proc") || folder == Path::new("/dev/fd"))
    })
}

impl fmt::Display for OutputFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.typed.display().fmt(f)
    }
}

/// A hidden temporary file beside its output. Dropping it removes the file.
pub struct Staged {
    output: OutputFile,
    pub file: Arc<File>,
    path: TempPath,
}

impl Staged {
    /// Gzips the file if the output's name ends in .gz.
    pub(crate) fn packed(self, control: Control) -> Result<Self> {
        if !self.output.ends_with(".gz") {
            return Ok(self);
        }
        let (mut plain, packed) = (Cursor::new(&*self.file), self.output.stage()?);
        let mut encoder = flate2::write::GzEncoder::new(&*packed.file, flate2::Compression::new(2));
        while std::io::copy(&mut plain.by_ref().take(1 << 20), &mut encoder).about(&self.output)? > 0 {
            control.proceed()?;
        }
        encoder.finish().about(&self.output)?;
        Ok(packed)
    }

    fn close(self) -> Result<(OutputFile, TempPath)> {
        let Self { output, file, path } = self;
        if let Ok(earlier) = output.path.metadata() {
            // Some file systems have no permissions to keep.
            _ = file.set_permissions(earlier.permissions());
        }
        // Close explicitly: a network file system may report a full quota only now, and a drop would ignore it.
        Arc::into_inner(file)
            .map_or(Ok(()), nix::unistd::close)
            .map_err(std::io::Error::from)
            .about(&output)?;
        Ok((output, path))
    }

    /// Renames all staged files to their outputs. If one fails, as when another program has just taken its name,
    /// the new files already renamed are removed.
    pub fn publish(all: Vec<Self>) -> Result<()> {
        let mut closed = all.into_iter().map(Self::close).collect::<Result<Vec<_>>>()?;
        // Replacing a file cannot be undone, so those renames come last.
        closed.sort_by_cached_key(|(output, _)| output.overwrite && output.path.is_file());
        let (mut made, _uninterrupted): (Vec<PathBuf>, _) = (vec![], unfinished());
        for (output, staged) in closed {
            let is_new = !output.path.exists();
            let named = if output.overwrite {
                staged.persist(&output.path)
            } else {
                staged.persist_noclobber(&output.path)
            };
            if let Err(failure) = named {
                made.iter().for_each(|path| _ = std::fs::remove_file(path));
                return Err(failure.error).about(output);
            }
            made.extend(is_new.then_some(output.path));
        }
        Ok(())
    }
}
