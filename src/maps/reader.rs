//! Reading any block of a map, from any thread.

use super::lookup::Lookup;
use super::{Block, MapSpec};
use crate::Result;
use crate::error::Context;
use crate::fits::{Array, Sample};
use std::fs::File;
use std::sync::Arc;

pub struct Reader {
    pub spec: MapSpec,
    pub planes: usize,
    pub(super) plane_pixels: usize,
    pub(super) source: Source,
}

pub(super) enum Source {
    Image(Arc<File>, Array),
    /// A HEALPix table whose rows are the job's pixels, with a column for each plane.
    Columns(Arc<File>, Vec<Array>),
    Lookup(Box<Lookup>),
}

impl Reader {
    /// Whether f32 holds every value exactly.
    pub fn fits_f32(&self) -> bool {
        match &self.source {
            Source::Image(_, array) => array.fits_f32(),
            Source::Columns(_, columns) => columns.iter().all(Array::fits_f32),
            Source::Lookup(lookup) => lookup.table.columns.iter().all(Array::fits_f32),
        }
    }

    /// Fills `out`, with NaN for no data. A map of one plane gives it for every plane.
    pub fn read<T: Sample>(&self, block: &Block, raw: &mut Vec<u8>, out: &mut [T]) -> Result<()> {
        let planes = if self.planes == 1 { 0..1 } else { block.planes.clone() };
        let stored = Block { planes, pixels: block.pixels.clone() };
        let (first, repeats) = out.split_at_mut(stored.len());
        self.read_stored(&stored, raw, first).about(&self.spec)?;
        repeats.chunks_exact_mut(first.len()).for_each(|plane| plane.copy_from_slice(first));
        Ok(())
    }

    fn read_stored<T: Sample>(&self, block: &Block, raw: &mut Vec<u8>, mut out: &mut [T]) -> Result<()> {
        match &self.source {
            Source::Image(file, array) => block.image_ranges(self.plane_pixels).try_for_each(|range| {
                let part = out.split_off_mut(..range.len()).unwrap_or_default();
                Array::read(&[*array], file, range, raw, part)
            }),
            Source::Columns(file, columns) => {
                Array::read(&columns[block.planes.clone()], file, block.pixels.clone(), raw, out)
            }
            Source::Lookup(lookup) => lookup.read(block, raw, out),
        }
    }
}
