//! Reading a table's column of pixel numbers. For a partial map this is as much data as the values.

use crate::Result;
use crate::error::{bad, try_resize};
use crate::fits::{Array, Column, FitsFile};
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use crate::sky::{Piece, PixelList};
use fearless_simd::{Level, dispatch};
use std::ops::Range;
use std::sync::Arc;

/// How many pixel numbers are read at a time.
const PART: usize = 1 << 15;

/// Adding 2^52 to an f64 rounds it to an integer, and leaves that integer in the low bits.
const WHOLE: f64 = (1_u64 << 52) as f64;

pub(super) struct PixelNumbers<'a> {
    pub file: &'a FitsFile,
    pub column: &'a Column,
    /// Every number must be whole and below this.
    pub limit: usize,
    pub control: Control<'a>,
}

impl PixelNumbers<'_> {
    /// Reads the pixel list. Returns `known` if that is equal, as a job's maps usually list the same pixels.
    pub fn list(&self, known: Option<&Arc<PixelList>>) -> Result<Arc<PixelList>> {
        if let Some(known) = known.filter(|known| self.equals(known)) {
            return Ok(known.clone());
        }
        let ranges = chunks(0..self.column.len, PART);
        let states =
            try_fold(ranges, self.control.threads, |(pieces, raw, buffer): &mut (Vec<_>, _, _), range| {
                Piece::new(range.start, self.read(range, raw, buffer)?).map(|piece| pieces.push(piece))
            })?;
        PixelList::join(states.into_iter().flat_map(|(pieces, ..)| pieces).collect()).map(Arc::new)
    }

    /// Whether the column equals `known`. An error gives false; `list` then rereads the column and reports it.
    fn equals(&self, known: &PixelList) -> bool {
        let compare = |(raw, buffer): &mut (_, _), range: Range<usize>| {
            let mut numbers = self.read(range.clone(), raw, buffer).map_err(drop)?;
            let is_same = known.numbers(range).all(|run| {
                let own = numbers.split_off(..(run.end - run.start) as usize).unwrap_or_default();
                own.iter().zip(run).fold(0, |differences, (own, number)| differences | own ^ number) == 0
            });
            is_same.then_some(()).ok_or(())
        };
        known.len() == self.column.len
            && try_fold(chunks(0..known.len(), PART), self.control.threads, compare).is_ok()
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
        Array::read(&[self.column.array()?], &*self.file.bytes, range, raw, values)?;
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
