//! An open input file.

use super::compression::Compression;
use super::stream::{Inflater, read_hdus};
use super::{Card, Hdu, Header, NewHdu};
use crate::Result;
use crate::error::{bad, try_resize};
use crate::observer::Control;
use crate::storage::{Cursor, Memory, Storage};
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct FitsFile {
    pub hdus: Vec<Hdu>,
    /// The file itself, or what it inflates to. Every HDU's data are known to be in it.
    pub bytes: Arc<dyn Storage>,
    /// `None` if the file is not on a disk.
    original: Option<Original>,
}

/// A file and its state when it was opened.
#[derive(Clone)]
struct Original(Arc<File>, Metadata);

impl Original {
    /// Whether the file was written to or truncated since it was opened. Replacing it by a rename does not count.
    fn has_changed(&self) -> bool {
        let Self(file, before) = self;
        let contents = |state: &Metadata| (state.len(), state.mtime(), state.mtime_nsec());
        let inode_time = |state: &Metadata| (state.ctime(), state.ctime_nsec());
        let attributes = |state: &Metadata| (state.nlink(), state.mode(), state.uid(), state.gid());
        // `cp -p` can restore the mtime, so check the ctime too, unless a change of attributes explains it.
        file.metadata().is_ok_and(|now| {
            contents(&now) != contents(before)
                || (inode_time(&now) != inode_time(before) && attributes(&now) == attributes(before))
        })
    }
}

impl FitsFile {
    pub fn open(path: &Path, control: Control) -> Result<Self> {
        let file = Arc::new(open_regular(path)?);
        let original = Some(Original(file.clone(), file.metadata()?));
        Ok(Self { original, ..Self::read(file, control)? })
    }

    pub fn read(bytes: Arc<dyn Storage>, control: Control) -> Result<Self> {
        let Some(compression) = Compression::of(&*bytes)? else {
            return Ok(Self {
                hdus: read_hdus(&mut Cursor::new(&*bytes), |_| false)?,
                bytes,
                original: None,
            });
        };
        let mut inflater = Inflater::new(&*bytes, compression, control)?;
        let hdus = read_hdus(&mut inflater, |_| false)?;
        Ok(Self { hdus, bytes: Arc::new(inflater.finish()?), original: None })
    }

    /// The header of the first HDU that is wanted. What follows it is not read.
    pub fn first_header(
        path: &Path,
        is_wanted: fn(&Hdu) -> bool,
        control: Control,
    ) -> Result<Option<Header>> {
        let file = open_regular(path)?;
        let mut hdus = match Compression::of(&file)? {
            Some(compression) => read_hdus(&mut Inflater::new(&file, compression, control)?, is_wanted)?,
            None => read_hdus(&mut Cursor::new(&file), is_wanted)?,
        };
        Ok(hdus.pop().filter(is_wanted).map(|hdu| hdu.header))
    }

    /// A file in memory that holds only an empty primary HDU.
    pub fn empty() -> Result<Self> {
        let mut file = Self { hdus: vec![], bytes: Arc::new(Memory::default()), original: None };
        file.add_header(NewHdu::image(true, &[], false).cards).map(|()| file)
    }

    /// Appends an HDU whose data are kept elsewhere.
    pub fn add_header(&mut self, cards: Vec<Card>) -> Result<()> {
        Hdu::new(self.hdus.len(), Header::new(cards), 0, 0).map(|hdu| self.hdus.push(hdu))
    }

    pub fn has_changed(&self) -> bool {
        self.original.as_ref().is_some_and(Original::has_changed)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Hdu> {
        self.hdus.iter().filter(move |hdu| hdu.name().eq_ignore_ascii_case(name))
    }

    /// An HDU's data as stored.
    pub fn data(&self, hdu: &Hdu) -> Result<Vec<u8>> {
        let mut data = vec![];
        self.bytes.read_exact_at(try_resize(&mut data, hdu.data_bytes as usize)?, hdu.data_start)?;
        Ok(data)
    }
}

fn open_regular(path: &Path) -> Result<File> {
    // Opening a pipe would wait for a writer.
    match path.metadata()?.file_type() {
        kind if kind.is_file() => Ok(File::open(path)?),
        kind if kind.is_dir() => Err(bad!("it is a folder, not a file")),
        _ => Err(bad!("not a regular file")),
    }
}
