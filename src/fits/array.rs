//! Reading the numbers of an image or a table's column by position.

use super::encoding::Encoding;
use super::{Mapped, Sample};
use crate::Result;
use crate::error::try_resize;
use crate::parallel::chunks;
use crate::storage::Storage;
use std::ops::Range;

/// Rows up to this size are read whole. From longer rows, only the wanted columns are read.
const SHORT_ROW_BYTES: usize = 1 << 16;
const READ_BYTES: usize = 1 << 18;

/// Rows of `repeat` adjacent values, `row_bytes` apart.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub(super) start: u64,
    pub(super) repeat: usize,
    pub(super) row_bytes: usize,
    pub(super) encoding: Encoding,
}

impl Array {
    pub(super) fn contiguous(start: u64, encoding: Encoding) -> Self {
        Self { start, repeat: 1, row_bytes: encoding.format.bytes(), encoding }
    }

    /// The same array without its first `values` values.
    pub fn skip(self, values: usize) -> Self {
        Self { start: self.offset(values), ..self }
    }

    /// Whether f32 holds every value exactly.
    pub fn fits_f32(&self) -> bool {
        self.encoding.fits_f32()
    }

    /// Replaces no-data markers by NaN, in values that are already in memory and need no decoding.
    pub fn blank<T: Sample>(&self, values: &mut [T]) {
        self.encoding.blank(values);
    }

    fn value_bytes(&self) -> usize {
        self.encoding.format.bytes()
    }

    #[inline]
    fn offset(&self, index: usize) -> u64 {
        if self.repeat == 1 {
            return self.start + (index * self.row_bytes) as u64;
        }
        self.start + (index / self.repeat * self.row_bytes + index % self.repeat * self.value_bytes()) as u64
    }

    /// Splits `range` at row boundaries.
    fn row_parts(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let repeat = self.repeat;
        (range.start / repeat..range.end.div_ceil(repeat))
            .map(move |row| range.start.max(row * repeat)..range.end.min((row + 1) * repeat))
    }

    /// Reads `range` from each of `arrays`, which are columns of one table. `out` gets one column after another.
    pub fn read<T: Sample>(
        arrays: &[Self],
        file: &dyn Storage,
        range: Range<usize>,
        raw: &mut Vec<u8>,
        out: &mut [T],
    ) -> Result<()> {
        let Some(first) = arrays.first().filter(|_| !range.is_empty()) else { return Ok(()) };
        let len = range.len();
        let mut read_together = |columns: Range<usize>, part: Range<usize>| -> Result<()> {
            let together = &arrays[columns.clone()];
            let start = together.iter().map(|array| array.offset(part.start)).min().unwrap_or(0);
            let end = together
                .iter()
                .map(|array| array.offset(part.end - 1) + array.value_bytes() as u64)
                .max()
                .unwrap_or(0);
            let bytes = try_resize(raw, (end - start) as usize)?;
            file.read_exact_at(bytes, start)?;
            for (column, array) in columns.zip(together) {
                let out = &mut out[column * len + part.start - range.start..][..part.len()];
                array.decode(&bytes[(array.offset(part.start) - start) as usize..], part.clone(), out);
            }
            Ok(())
        };
        if first.row_bytes <= SHORT_ROW_BYTES {
            let mut parts = chunks(range.clone(), READ_BYTES / first.row_bytes * first.repeat);
            parts.try_for_each(|part| read_together(0..arrays.len(), part))
        } else {
            let mut parts = (0..arrays.len())
                .flat_map(|column| first.row_parts(range.clone()).map(move |part| (column, part)));
            parts.try_for_each(|(column, part)| read_together(column..column + 1, part))
        }
    }

    /// `bytes` start at the first value of `range`.
    fn decode<T: Sample>(&self, bytes: &[u8], range: Range<usize>, out: &mut [T]) {
        if self.repeat == 1 {
            return self.encoding.decode(bytes, self.row_bytes, out);
        }
        for part in self.row_parts(range.clone()) {
            let skipped = (self.offset(part.start) - self.offset(range.start)) as usize;
            self.encoding.decode(
                &bytes[skipped..],
                self.value_bytes(),
                &mut out[part.start - range.start..][..part.len()],
            );
        }
    }

    /// Picks the values at any indices.
    pub fn gather<T: Sample>(
        &self,
        file: &Mapped,
        indices: impl Iterator<Item = usize>,
        raw: &mut Vec<u8>,
        out: &mut [T],
    ) -> Result<()> {
        let size = self.value_bytes();
        let packed = try_resize(raw, out.len() * size)?;
        let offsets = indices.map(|index| self.offset(index) as usize);
        match size {
            1 => file.pick::<1>(offsets, packed),
            2 => file.pick::<2>(offsets, packed),
            4 => file.pick::<4>(offsets, packed),
            _ => file.pick::<8>(offsets, packed),
        }?;
        self.encoding.decode(packed, size, out);
        Ok(())
    }
}
