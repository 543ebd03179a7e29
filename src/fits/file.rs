//! An open input file.

use super::Hdu;
use super::stream::{Inflater, read_hdus};
use crate::Result;
use crate::error::{bad, try_resize};
use crate::observer::Control;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

pub struct FitsFile {
    pub hdus: Vec<Hdu>,
    /// The file itself, or what it inflates to. Every HDU's data are known to be in it.
    pub bytes: Arc<File>,
}

impl FitsFile {
    pub fn open(path: &Path, control: Control) -> Result<Self> {
        // Opening a pipe would wait for a writer.
        let kind = path.metadata()?.file_type();
        if !kind.is_file() {
            return Err(bad!(
                "{}",
                if kind.is_dir() { "it is a folder, not a file" } else { "not a regular file" }
            ));
        }
        let file = File::open(path)?;
        let mut magic = [0; 2];
        file.read_at(&mut magic, 0)?;
        if magic != [0x1f, 0x8b] {
            return Ok(Self { hdus: read_hdus(&mut &file)?, bytes: Arc::new(file) });
        }
        let mut inflater = Inflater::new(&file, control)?;
        let hdus = read_hdus(&mut inflater)?;
        Ok(Self { hdus, bytes: Arc::new(inflater.finish()?) })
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
