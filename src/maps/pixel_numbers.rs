//! Reading a table's column of pixel numbers. For a partial map this is as much data as the values.

use crate::Result;
use crate::error::{bad, try_resize};
use crate::fits::{Array, Column, FitsFile};
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

const PIECE: usize = 1 << 15;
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
    pub fn read(&self) -> Result<Vec<u64>> {
        let mut numbers =
            bytemuck::try_zeroed_vec(self.column.len).map_err(|()| bad!("not enough memory"))?;
        let pieces = chunks(0..self.column.len, PIECE).zip(numbers.chunks_mut(PIECE));
        try_fold(pieces, self.control.threads, |raw, (range, out)| self.read_piece(range, raw, out))?;
        Ok(numbers)
    }

    /// Whether the column holds just these, which then need not be stored twice.
    pub fn equal(&self, known: &[u64]) -> bool {
        let compare = |(raw, buffer): &mut (Vec<u8>, Vec<u64>), range: Range<usize>| {
            let numbers = try_resize(buffer, range.len()).map_err(drop)?;
            self.read_piece(range.clone(), raw, numbers).map_err(drop)?;
            if *numbers == known[range] { Ok(()) } else { Err(()) }
        };
        known.len() == self.column.len
            && try_fold(chunks(0..known.len(), PIECE), self.control.threads, compare).is_ok()
    }

    fn read_piece(&self, range: Range<usize>, raw: &mut Vec<u8>, out: &mut [u64]) -> Result<()> {
        let values: &mut [f64] = bytemuck::cast_slice_mut(out);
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
        for slot in out {
            *slot = (f64::from_bits(*slot) + WHOLE).to_bits() - WHOLE.to_bits();
        }
        self.control.proceed()
    }
}
