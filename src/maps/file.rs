//! The files that a job's maps are in. A caller's arrays count as a file too, with a header for each, so that their
//! coordinates and units are checked by the same code.

use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{Card, FitsFile, Hdu, NewHdu};
use crate::observer::Control;
use crate::operand::Operand;
use crate::parallel::try_map;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The values of an image that is in the caller's memory.
#[derive(Clone)]
pub struct ArrayImage<'a> {
    pub values: &'a dyn Operand,
    /// The shape that `values` is broadcast to, in numpy's order: the last axis runs along a row.
    pub shape: Vec<usize>,
}

#[derive(Clone)]
pub struct MapFile<'a> {
    pub fits: FitsFile,
    /// In-memory data for the last `arrays.len()` HDUs of `fits`.
    arrays: Vec<ArrayImage<'a>>,
}

impl<'a> MapFile<'a> {
    pub fn new(fits: FitsFile) -> Self {
        Self { fits, arrays: vec![] }
    }

    /// Appends an HDU for an array. `cards` holds extra header cards, such as a WCS, of 80 characters each.
    pub fn with_image(mut self, image: ArrayImage<'a>, cards: &str) -> Result<Self> {
        let axes: Vec<_> = image.shape.iter().rev().copied().collect();
        let mut header = NewHdu::image(false, &axes, !image.values.fits_f32()).cards;
        header.extend(cards.as_bytes().chunks(80).map(Card::from_bytes));
        self.fits.add_header(header)?;
        self.arrays.push(image);
        Ok(self)
    }

    pub(super) fn array(&self, hdu: &Hdu) -> Option<&ArrayImage<'a>> {
        self.arrays.get((hdu.number + self.arrays.len()).checked_sub(self.fits.hdus.len())?)
    }
}

/// A job's open files, keyed by the paths in its map specs.
#[derive(Clone, Default)]
pub struct InputFiles<'a> {
    maps: Vec<(PathBuf, MapFile<'a>)>,
    /// Regions and catalogues.
    texts: Vec<(PathBuf, String)>,
}

const MAX_TEXT_BYTES: u64 = 1 << 28;

impl<'a> InputFiles<'a> {
    /// Whether a file of regions or sources with this name is text.
    pub fn is_text(path: &Path) -> bool {
        let is = |wanted| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(wanted));
        ["reg", "ds9", "csv", "tsv", "ecsv"].into_iter().any(is)
    }

    pub fn insert(&mut self, name: impl Into<PathBuf>, file: MapFile<'a>) {
        self.maps.push((name.into(), file));
    }

    pub fn insert_text(&mut self, name: impl Into<PathBuf>, bytes: &[u8]) {
        self.texts.push((name.into(), encoding_rs::UTF_8.decode(bytes).0.into()));
    }

    pub fn text(&self, path: &Path) -> Option<&str> {
        self.texts.iter().find(|(name, _)| name == path).map(|(_, text)| text.as_str())
    }

    /// Reads the file if it is text and not here yet.
    pub(crate) fn open_text(&mut self, path: &Path) -> Result<()> {
        if Self::is_text(path) && self.text(path).is_none() {
            let mut bytes = vec![];
            File::open(path)
                .and_then(|file| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes))
                .about(path.display())?;
            (bytes.len() as u64 <= MAX_TEXT_BYTES)
                .ok_or_else(|| bad!("{}: it exceeds the limit of 256 MiB", path.display()))?;
            self.insert_text(path, &bytes);
        }
        Ok(())
    }

    /// Opens the paths that are not yet open, in parallel because opening unpacks compressed files.
    pub(crate) fn open(&mut self, mut paths: Vec<&Path>, control: Control) -> Result<()> {
        paths.retain(|path| self.get(path).is_err() && self.text(path).is_none());
        let open = |path: &Path| {
            Ok((path.into(), MapFile::new(FitsFile::open(path, control).about(path.display())?)))
        };
        try_map(paths.into_iter(), control.threads, open).map(|opened| self.maps.extend(opened))
    }

    pub fn get(&self, path: &Path) -> Result<&MapFile<'a>> {
        let found = self.maps.iter().find(|(name, _)| name == path);
        found.map(|(_, file)| file).ok_or_else(|| bad!("{}: it is not open", path.display()))
    }

    /// Fails if a file has changed since it was opened, as the values read could mix two versions.
    pub fn require_unchanged(&self) -> Result<()> {
        let changed = self.maps.iter().find(|(_, file)| file.fits.has_changed());
        changed.map_or(Ok(()), |(path, _)| {
            Err(bad!("{}: the file changed while it was being read", path.display()))
        })
    }
}
