//! Reading a HEALPix map at another map's pixels, whatever the ordering and coverage of each.

use super::Block;
use super::healpix_table::HealpixTable;
use crate::Result;
use crate::fits::{Mapped, Sample};
use crate::sky::Healpix;

pub(super) struct Lookup {
    pub table: HealpixTable,
    pub target: Healpix,
    /// Memory-mapped, so that reading a few pixels of a large map loads only their pages.
    pub file: Mapped,
}

impl Lookup {
    pub fn read<T: Sample>(&self, block: &Block, raw: &mut Vec<u8>, out: &mut [T]) -> Result<()> {
        let HealpixTable { grid, columns, sparse, .. } = &self.table;
        let is_range =
            grid.ordering == self.target.ordering && grid.listed.is_none() && self.target.listed.is_none();
        let mut numbers =
            self.target.numbers(if sparse.is_some() && is_range { 0..0 } else { block.pixels.clone() });
        self.target.renumber(&mut numbers, grid.ordering);
        let covered: Option<Vec<_>> =
            grid.listed.as_ref().map(|listed| numbers.iter().copied().map(listed.finder()).collect());
        for (plane, out) in block.planes.clone().zip(out.chunks_exact_mut(block.pixels.len())) {
            match (sparse, &covered) {
                (None, None) => columns[plane].gather(
                    &self.file,
                    numbers.iter().map(|&number| number as usize),
                    raw,
                    out,
                )?,
                (None, Some(rows)) => {
                    columns[plane].gather(&self.file, rows.iter().map(|row| row.unwrap_or(0)), raw, out)?
                }
                (Some(entries), _) => {
                    let first_key = (plane * grid.sky_pixels()) as u64;
                    let found: Vec<_> = if is_range {
                        let start = first_key + block.pixels.start as u64;
                        entries
                            .within(start..start + out.len() as u64)
                            .map(|(key, row)| ((key - start) as usize, row))
                            .collect()
                    } else {
                        let rows = numbers.iter().map(|number| first_key + number).map(entries.finder());
                        rows.enumerate().filter_map(|(place, row)| Some((place, row?))).collect()
                    };
                    let mut values = vec![T::zero(); found.len()];
                    columns[0].gather(&self.file, found.iter().map(|&(_, row)| row), raw, &mut values)?;
                    out.fill(T::zero());
                    found.into_iter().zip(values).for_each(|((place, _), value)| out[place] = value);
                }
            }
            let absent = out.iter_mut().zip(covered.iter().flatten()).filter(|(_, row)| row.is_none());
            absent.for_each(|(out, _)| *out = T::nan());
        }
        Ok(())
    }
}
