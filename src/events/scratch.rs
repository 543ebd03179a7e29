//! What is kept of each run between passes. It is in an unnamed file, so that memory does not grow with the runs.

use crate::Result;
use crate::error::{Context, try_resize};
use bytemuck::Pod;
use std::fs::File;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Scratch {
    file: File,
    end: AtomicU64,
}

/// Where some values are in a [`Scratch`].
pub struct Kept<T> {
    start: u64,
    pub len: usize,
    values: PhantomData<T>,
}

pub fn temporary_file() -> Result<File> {
    tempfile::tempfile().about(in_folder())
}

pub fn in_folder() -> String {
    format!(
        "cannot keep the binned events in {} (set TMPDIR to choose a folder)",
        std::env::temp_dir().display()
    )
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self { file: temporary_file()?, end: AtomicU64::new(0) })
    }

    pub fn keep<T: Pod>(&self, values: &[T]) -> Result<Kept<T>> {
        let start = self.end.fetch_add(size_of_val(values) as u64, Relaxed);
        self.file.write_all_at(bytemuck::cast_slice(values), start).about(in_folder())?;
        Ok(Kept { start, len: values.len(), values: PhantomData })
    }

    pub fn read<T: Pod>(&self, kept: &Kept<T>) -> Result<Vec<T>> {
        let mut values = vec![];
        self.file.read_exact_at(bytemuck::cast_slice_mut(try_resize(&mut values, kept.len)?), kept.start)?;
        Ok(values)
    }
}
