//! Reading a HEALPix map at another map's pixels, whatever the ordering and coverage of each.

use super::Block;
use super::healpix_table::HealpixTable;
use crate::Result;
use crate::error::Context;
use crate::fits::Sample;
use crate::sky::Healpix;
use memmap2::Mmap;
use std::fs::File;

pub(super) struct Lookup {
    pub table: HealpixTable,
    target: Healpix,
    /// Mapped, not read: a few pixels of a large map then cost only the pages that hold them.
    file: Mmap,
}

impl Lookup {
    pub fn new(table: HealpixTable, target: Healpix, file: &File) -> Result<Self> {
        // SAFETY: sound unless another program changes the input during the job, which no call can
        // prevent. The bytes are only copied out, so that would give other values, or SIGBUS if the
        // file shrinks.
        let file = unsafe { Mmap::map(file) }.about("cannot map it into memory to match its pixels")?;
        Ok(Self { table, target, file })
    }

    pub fn read<T: Sample>(&self, block: &Block, raw: &mut Vec<u8>, out: &mut [T]) -> Result<()> {
        let HealpixTable { grid, columns, sparse, .. } = &self.table;
        let mut numbers = self.target.numbers(block.pixels.clone());
        self.target.renumber(&mut numbers, grid.ordering);
        let covered: Option<Vec<_>> =
            grid.listed.as_ref().map(|listed| numbers.iter().copied().map(listed.finder()).collect());
        let Some(entries) = sparse else {
            let rows =
                covered.unwrap_or_else(|| numbers.iter().map(|&number| Some(number as usize)).collect());
            for (column, out) in columns[block.planes.clone()].iter().zip(out.chunks_exact_mut(numbers.len()))
            {
                column.gather(&self.file, &rows, raw, out)?;
                fill_absent(out, &rows, T::nan());
            }
            return Ok(());
        };
        for (plane, out) in block.planes.clone().zip(out.chunks_exact_mut(numbers.len())) {
            let first_key = (plane * grid.sky_pixels()) as u64;
            let found = numbers.iter().map(|number| first_key + number).map(entries.finder()).enumerate();
            let (places, rows): (Vec<_>, Vec<_>) = found.filter(|(_, row)| row.is_some()).unzip();
            let mut values = vec![T::zero(); rows.len()];
            columns[0].gather(&self.file, &rows, raw, &mut values)?;
            out.fill(T::zero());
            places.into_iter().zip(values).for_each(|(place, value)| out[place] = value);
            fill_absent(out, covered.as_deref().unwrap_or_default(), T::nan());
        }
        Ok(())
    }
}

fn fill_absent<T: Copy>(out: &mut [T], places: &[Option<usize>], value: T) {
    out.iter_mut().zip(places).filter(|(_, place)| place.is_none()).for_each(|(out, _)| *out = value);
}
