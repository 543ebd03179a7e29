//! Writing a file that appears whole or not at all, with its data in any order and from any thread.

use super::{Card, RECORD, cfitsio, checksum};
use crate::Result;
use crate::error::{Context, bad};
use crate::observer::Control;
use std::fs::{File, Permissions};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use tempfile::NamedTempFile;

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
        Ok(target)
    }

    fn resolve<'a>(&mut self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        if self.path.file_name().is_none() || self.path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(bad!("the output must be a file, not a folder"));
        }
        match self.path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other?,
        };
        self.path = self.path.canonicalize()?;
        let existing = self.path.metadata()?;
        let mut inputs = inputs.into_iter().filter_map(|input| input.metadata().ok());
        if inputs.any(|input| (input.dev(), input.ino()) == (existing.dev(), existing.ino())) {
            Err(bad!("the output would replace an input"))
        } else if !existing.is_file() {
            Err(bad!("the output exists and is not a regular file"))
        } else if self.overwrite {
            Ok(())
        } else {
            Err(bad!("the output exists; give --overwrite to replace it"))
        }
    }

    fn stage(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let mut builder = tempfile::Builder::new();
        builder.prefix(".skymap-").suffix(".part").permissions(Permissions::from_mode(0o666));
        // The kind alone: the full message would name the temporary file.
        builder.tempfile_in(folder).map_err(|error| match error.kind() {
            _ if !folder.is_dir() => {
                bad!("{}: the folder {} does not exist", self.typed.display(), folder.display())
            }
            kind => bad!("{}: cannot write in the folder {}: {kind}", self.typed.display(), folder.display()),
        })
    }

    fn publish(&self, staged: NamedTempFile) -> std::io::Result<()> {
        let (file, path) = staged.into_parts();
        if let Ok(earlier) = self.path.metadata() {
            // Some file systems have no permissions to keep.
            _ = file.set_permissions(earlier.permissions());
        }
        // A network file system may report a full quota only now, and dropping would ignore it.
        nix::unistd::close(file)?;
        Ok(if self.overwrite { path.persist(&self.path) } else { path.persist_noclobber(&self.path) }?)
    }
}

/// An HDU to be written.
pub struct NewHdu {
    /// All but the checksums and `END`.
    pub cards: Vec<Card>,
    pub data_bytes: u64,
}

impl NewHdu {
    fn header(&self, data_sum: u32) -> Vec<u8> {
        let with_checksum = |checksum: &str| {
            let closing = [
                Card::word("DATASUM", &data_sum.to_string(), ""),
                Card::word("CHECKSUM", checksum, ""),
                Card::from_bytes(b"END"),
            ];
            let mut bytes: Vec<u8> =
                self.cards.iter().chain(&closing).flat_map(Card::as_bytes).copied().collect();
            bytes.resize(bytes.len().next_multiple_of(RECORD as usize), b' ');
            bytes
        };
        let sum = checksum::add(checksum::sum(&with_checksum(&"0".repeat(16))), data_sum);
        with_checksum(&cfitsio::encode_checksum(sum))
    }
}

struct Placed {
    hdu: NewHdu,
    header_start: u64,
    data_start: u64,
    data_sum: AtomicU32,
}

/// A hidden file beside the target. Dropping it removes it.
pub struct Output<'a> {
    target: &'a Target,
    staged: NamedTempFile,
    hdus: Vec<Placed>,
}

impl<'a> Output<'a> {
    pub fn create(target: &'a Target, hdus: Vec<NewHdu>) -> Result<Self> {
        let mut end = 0;
        let place = |hdu: NewHdu| {
            let (header_start, data_start) = (end, end + hdu.header(0).len() as u64);
            end = data_start + hdu.data_bytes.next_multiple_of(RECORD);
            Placed { hdu, header_start, data_start, data_sum: AtomicU32::new(0) }
        };
        let hdus = hdus.into_iter().map(place).collect();
        let staged = target.stage()?;
        reserve(staged.as_file(), end).about(target.typed.display())?;
        Ok(Self { target, staged, hdus })
    }

    /// Each byte of data must be written once, in pieces that start on a multiple of four.
    pub fn write(&self, hdu: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        let placed = &self.hdus[hdu];
        let sum = checksum::sum(bytes);
        placed.data_sum.update(Ordering::Relaxed, Ordering::Relaxed, |total| checksum::add(total, sum));
        self.staged
            .as_file()
            .write_all_at(bytes, placed.data_start + offset)
            .about(self.target.typed.display())
    }

    /// Writes the headers and gives the file its name.
    pub fn finish(self, control: Control) -> Result<()> {
        let Self { target, mut staged, hdus } = self;
        for placed in hdus {
            let header = placed.hdu.header(placed.data_sum.into_inner());
            staged.as_file().write_all_at(&header, placed.header_start).about(target.typed.display())?;
        }
        if target.typed.extension().is_some_and(|extension| extension == "gz") {
            let packed = target.stage()?;
            gzip(staged.as_file(), packed.as_file(), control).about(target.typed.display())?;
            staged = packed;
        }
        target.publish(staged).about(target.typed.display())
    }
}

fn gzip(plain: &File, packed: &File, control: Control) -> Result<()> {
    let mut encoder = flate2::write::GzEncoder::new(packed, flate2::Compression::new(2));
    while std::io::copy(&mut plain.take(1 << 20), &mut encoder)? > 0 {
        control.proceed()?;
    }
    Ok(encoder.try_finish()?)
}

/// Finds a full disk before the work, and spares each write the search for blocks.
fn reserve(file: &File, bytes: u64) -> Result<()> {
    if let Ok(disk) = nix::sys::statvfs::fstatvfs(file) {
        let free = u128::from(disk.blocks_free()) * u128::from(disk.fragment_size());
        if disk.blocks() > 0 && u128::from(bytes) > free {
            return Err(bad!(
                "no space left on the disk: the output needs {bytes} bytes and {free} are free"
            ));
        }
    }
    // Not every file system can do this, and a real shortage will also show in the writes.
    #[cfg(target_os = "linux")]
    let _ = nix::fcntl::fallocate(file, nix::fcntl::FallocateFlags::empty(), 0, bytes as nix::libc::off_t);
    Ok(file.set_len(bytes)?)
}
