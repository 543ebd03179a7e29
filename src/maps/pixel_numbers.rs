//! Reading a table's column of pixel numbers. For a partial map this is as much data as the values.

use crate::Result;
use crate::error::{bad, try_resize};
use crate::fits::{Array, Column, FitsFile};
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use crate::sky::{Piece, PixelList};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// From here on the last bit of an f64 is worth 1, so adding it puts a whole number in the low bits.
const WHOLE: f64 = (1_u64 << 52) as f64;

pub(super) struct PixelNumbers<'a> {
    pub file: &'a FitsFile,
    pub column: &'a Column,
    /// Every number must be whole and below this.
    pub limit: usize,
    pub control: Control<'a>,
}

impl PixelNumbers<'_> {
    pub fn list(&self) -> Result<PixelList> {
        let ranges = chunks(0..self.column.len, 1 << 15);
        let states =
            try_fold(ranges, self.control.threads, |(pieces, raw, buffer): &mut (Vec<_>, _, _), range| {
                Piece::new(range.start, self.read(range, raw, buffer)?).map(|piece| pieces.push(piece))
            })?;
        PixelList::join(states.into_iter().flat_map(|(pieces, ..)| pieces).collect())
    }

    pub fn all(&self) -> Result<Vec<u64>> {
        let mut numbers = vec![];
        self.read(0..self.column.len, &mut vec![], &mut numbers)?;
        Ok(numbers)
    }

    fn read<'a>(
        &self,
        range: Range<usize>,
        raw: &mut Vec<u8>,
        buffer: &'a mut Vec<u64>,
    ) -> Result<&'a [u64]> {
        self.control.proceed()?;
        let numbers = try_resize(buffer, range.len())?;
        let values: &mut [f64] = bytemuck::cast_slice_mut(numbers);
        Array::read(&[self.column.array()?], &self.file.bytes, range, raw, values)?;
        let limit = self.limit as f64;
        let is_good = |value: f64| (value >= 0.0) & (value < limit) & (value + WHOLE - WHOLE == value);
        if !dispatch!(Level::new(), _ => values.iter().fold(true, |all, &value| all & is_good(value))) {
            let value = values.iter().find(|&&value| !is_good(value)).unwrap_or(&f64::NAN);
            return Err(bad!(
                "column {} holds {value}, which is no whole number from 0 to {}",
                self.column.name,
                self.limit - 1
            ));
        }
        for number in numbers.iter_mut() {
            *number = (f64::from_bits(*number) + WHOLE).to_bits() - WHOLE.to_bits();
        }
        Ok(numbers)
    }
}
