//! Reading any block of a map, from any thread.

use super::lookup::Lookup;
use super::{ArrayImage, Block, MapSpec};
use crate::Result;
use crate::error::Context;
use crate::fits::{Array, Sample};
use crate::sky::{Healpix, Ordering};
use crate::storage::Storage;
use std::ops::Range;
use std::sync::Arc;

pub struct Reader<'a> {
    pub spec: MapSpec,
    pub planes: usize,
    pub(super) plane_pixels: usize,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    Image(Arc<dyn Storage>, Array),
    /// A HEALPix table whose rows are the job's pixels, with a column for each plane.
    Columns(Arc<dyn Storage>, Vec<Array>),
    Lookup(Box<Lookup>),
    /// 0 in these ranges of pixels, which are in order, and 1 elsewhere.
    ZeroIn(Vec<Range<usize>>),
    Memory {
        image: &'a ArrayImage<'a>,
        /// The encoding from the array's header, used for its precision and its no-data markers.
        header: Array,
        /// For a HEALPix sky in another order than the job's: its own ordering, and the job's pixels.
        reorder: Option<(Ordering, Healpix)>,
    },
}

impl Reader<'_> {
    /// A mask of one plane.
    pub fn zero_in(spec: MapSpec, ranges: Vec<Range<usize>>, plane_pixels: usize) -> Self {
        Self { spec, planes: 1, plane_pixels, source: Source::ZeroIn(ranges) }
    }

    /// Whether f32 holds every value exactly.
    pub fn fits_f32(&self) -> bool {
        match &self.source {
            Source::Image(_, array) | Source::Memory { header: array, .. } => array.fits_f32(),
            Source::Columns(_, columns) => columns.iter().all(Array::fits_f32),
            Source::ZeroIn(_) => true,
            Source::Lookup(lookup) => lookup.table.columns.iter().all(Array::fits_f32),
        }
    }

    /// Fills `out`, with NaN for no data. A map with one plane is repeated for every plane of the block.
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
                Array::read(&[*array], &**file, range, raw, part)
            }),
            Source::Columns(file, columns) => {
                Array::read(&columns[block.planes.clone()], &**file, block.pixels.clone(), raw, out)
            }
            Source::Lookup(lookup) => lookup.read(block, raw, out),
            Source::ZeroIn(ranges) => {
                let Range { start, end } = block.pixels;
                out.fill(T::one());
                let later = &ranges[ranges.partition_point(|range| range.end <= start)..];
                for range in later.iter().take_while(|range| range.start < end) {
                    out[range.start.max(start) - start..range.end.min(end) - start].fill(T::zero());
                }
                Ok(())
            }
            Source::Memory { image: ArrayImage { values, shape }, header, reorder: None } => {
                block.image_ranges(self.plane_pixels).try_for_each(|range| {
                    let part = out.split_off_mut(..range.len()).unwrap_or_default();
                    if size_of::<T>() == size_of::<f32>() {
                        values.copy_f32(shape, range.start, bytemuck::cast_slice_mut(part))?;
                    } else {
                        values.copy_f64(shape, range.start, bytemuck::cast_slice_mut(part))?;
                    }
                    header.blank(part);
                    Ok(())
                })
            }
            Source::Memory { image, header, reorder: Some((ordering, target)) } => {
                let mut indices = target.numbers(block.pixels.clone());
                target.renumber(&mut indices, *ordering);
                let in_plane =
                    |plane| indices.iter().map(move |index| index + (plane * target.sky_pixels()) as u64);
                let picked =
                    image.values.pick(&block.planes.clone().flat_map(in_plane).collect::<Vec<_>>())?;
                out.iter_mut().zip(picked).for_each(|(out, value)| *out = T::from_f64(value));
                header.blank(out);
                Ok(())
            }
        }
    }
}
