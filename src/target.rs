//! Output files that appear whole and together, or not at all.

use crate::error::{Context, bad};
use crate::observer::Control;
use crate::{Error, Result};
use std::fmt;
use std::fs::{File, Metadata, Permissions};
use std::io::{BufWriter, ErrorKind, Read, Seek, Write, stderr, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::{NamedTempFile, TempPath};

/// The process's staged files, and some that are gone. It is held while one is made, and while any are named.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(vec![]);

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a process that is about to die. No thread can stage or publish a file afterwards.
pub fn remove_unfinished() {
    let paths = unfinished();
    paths.iter().for_each(|path| _ = std::fs::remove_file(path));
    std::mem::forget(paths);
}

/// A path that may be written.
pub struct Target {
    typed: PathBuf,
    /// With links followed, so that a link stays a link.
    path: PathBuf,
    overwrite: bool,
}

impl Target {
    /// Refuses at once what would fail after the long work.
    pub fn check<'a>(
        typed: &Path,
        overwrite: bool,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Self> {
        let mut target = Self { typed: typed.into(), path: typed.into(), overwrite };
        target.resolve(inputs).about(typed.display())?;
        target.stage()?;
        if let (Ok(folder), Some(name)) = (target.folder().canonicalize(), target.path.file_name()) {
            target.path = folder.join(name);
        }
        Ok(target)
    }

    /// Fails if two are the same file.
    pub fn require_distinct(targets: &[&Self]) -> Result<()> {
        let is_repeat =
            |&index: &usize| targets[..index].iter().any(|other| other.path == targets[index].path);
        (0..targets.len())
            .find(is_repeat)
            .map_or(Ok(()), |index| Err(bad!("{}: two outputs have this name", targets[index])))
    }

    /// Fails unless the name suits a picture.
    pub fn for_png(self) -> Result<Self> {
        if self.ends_with(".png") {
            Ok(self)
        } else {
            Err(Error::Usage(format!("{self}: the name for --plot must end in .png")))
        }
    }

    /// In any letter case.
    pub fn ends_with(&self, suffix: &str) -> bool {
        self.to_string().to_lowercase().ends_with(suffix)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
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
                "the output exists; give --overwrite to replace it".into(),
                ErrorKind::AlreadyExists,
            ))
        }
    }

    pub fn stage(&self) -> Result<Staged<'_>> {
        let folder = self.folder();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".skymap-").suffix(".part").permissions(Permissions::from_mode(0o666));
        let mut unfinished = unfinished();
        unfinished.retain(|path| path.exists());
        // The kind alone: the full message would name the temporary file.
        let file = builder.tempfile_in(folder).map_err(|error| {
            let cause = if folder.is_dir() {
                format!("cannot write in the folder {}: {}", folder.display(), error.kind())
            } else {
                format!("the folder {} does not exist", folder.display())
            };
            Error::File(format!("{self}: {cause}"), error.kind())
        })?;
        unfinished.push(file.path().into());
        Ok(Staged { target: self, file })
    }

    /// A nameless file in the same folder, which is known to take files.
    pub fn scratch(&self) -> Result<File> {
        tempfile::tempfile_in(self.folder()).about(self)
    }

    /// Stages a file that is written from start to end.
    pub fn stage_with(
        &self,
        write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
    ) -> Result<Staged<'_>> {
        let staged = self.stage()?;
        let mut buffered = BufWriter::new(staged.file());
        write(&mut buffered).and_then(|()| buffered.flush()).about(self)?;
        drop(buffered);
        Ok(staged)
    }
}

/// Whether it leads through a name such as /dev/fd/3, which may stand for a file that a shell appends to.
fn is_descriptor(path: &Path) -> bool {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let links = std::iter::successors(std::path::absolute(path).ok(), follow).take(40);
    links.filter_map(|link| link.parent()?.canonicalize().ok()).any(|folder| {
        folder.ends_with("fd") && (folder.starts_with("/proc") || folder == Path::new("/dev/fd"))
    })
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.typed.display().fmt(f)
    }
}

/// A hidden file beside its target. Dropping it removes it.
pub struct Staged<'a> {
    pub target: &'a Target,
    file: NamedTempFile,
}

impl<'a> Staged<'a> {
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Gzipped, if the target's name says so.
    pub(crate) fn packed(self, control: Control) -> Result<Self> {
        if !self.target.ends_with(".gz") {
            return Ok(self);
        }
        let (mut plain, packed) = (self.file(), self.target.stage()?);
        let mut encoder = flate2::write::GzEncoder::new(packed.file(), flate2::Compression::new(2));
        plain.rewind().about(self.target)?;
        while std::io::copy(&mut plain.take(1 << 20), &mut encoder).about(self.target)? > 0 {
            control.proceed()?;
        }
        encoder.finish().about(self.target)?;
        Ok(packed)
    }

    fn close(self) -> Result<(&'a Target, TempPath)> {
        let (target, (file, path)) = (self.target, self.file.into_parts());
        if let Ok(earlier) = target.path.metadata() {
            // Some file systems have no permissions to keep.
            _ = file.set_permissions(earlier.permissions());
        }
        // A network file system may report a full quota only now, and dropping would ignore it.
        nix::unistd::close(file).map_err(std::io::Error::from).about(target)?;
        Ok((target, path))
    }

    /// Gives all their names. If one fails, as when another program has taken its name meanwhile, the new
    /// files before it are removed again.
    pub fn publish(all: Vec<Self>) -> Result<()> {
        let mut closed = all.into_iter().map(Self::close).collect::<Result<Vec<_>>>()?;
        // What replaces a file cannot be undone, so it comes last.
        closed.sort_by_cached_key(|(target, _)| target.overwrite && target.path.is_file());
        let (mut made, _uninterrupted): (Vec<&Path>, _) = (vec![], unfinished());
        for (target, staged) in closed {
            let is_new = !target.path.exists();
            let named = if target.overwrite {
                staged.persist(&target.path)
            } else {
                staged.persist_noclobber(&target.path)
            };
            if let Err(failure) = named {
                made.iter().for_each(|path| _ = std::fs::remove_file(path));
                return Err(failure.error).about(target);
            }
            made.extend(is_new.then_some(target.path.as_path()));
        }
        Ok(())
    }
}
