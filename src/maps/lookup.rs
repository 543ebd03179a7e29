//! Reading a HEALPix map at another map's pixels, whatever the ordering and coverage of each.

use super::Block;
use super::healpix_table::HealpixTable;
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::Sample;
use crate::sky::Healpix;
use memmap2::Mmap;
use std::fs::File;
use std::sync::Arc;

/// Finds a key's position in a list.
pub(super) struct Index {
    sorted: Arc<Vec<u64>>,
    /// Where each sorted key was, unless the list was sorted already.
    positions: Option<Vec<usize>>,
}

impl Index {
    pub fn new(keys: Arc<Vec<u64>>) -> Result<Self> {
        if keys.is_sorted_by(|left, right| left < right) {
            return Ok(Self { sorted: keys, positions: None });
        }
        let (mut positions, mut sorted) = (vec![], vec![]);
        positions.try_reserve_exact(keys.len())?;
        sorted.try_reserve_exact(keys.len())?;
        positions.extend(0..keys.len());
        positions.sort_unstable_by_key(|&position| (keys[position], position));
        sorted.extend(positions.iter().map(|&position| keys[position]));
        if let Some(first) = sorted.windows(2).position(|pair| pair[0] == pair[1]) {
            return Err(bad!(
                "entries {} and {} of the table are for the same pixel",
                positions[first] + 1,
                positions[first + 1] + 1
            ));
        }
        Ok(Self { sorted: Arc::new(sorted), positions: Some(positions) })
    }

    /// Neighbours mostly come in order, so the search starts from where the last one ended.
    fn find(&self, key: u64, next: &mut usize) -> Option<usize> {
        let is_next = self.sorted.get(*next).is_none_or(|&after| key <= after)
            && (*next == 0 || self.sorted[*next - 1] < key);
        if !is_next {
            *next = self.sorted.partition_point(|&before| before < key);
        }
        (self.sorted.get(*next) == Some(&key)).then(|| {
            *next += 1;
            self.positions.as_ref().map_or(*next - 1, |positions| positions[*next - 1])
        })
    }
}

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
        let HealpixTable { grid, columns, pixels, sparse, .. } = &self.table;
        let numbers: Vec<u64> = block
            .pixels
            .clone()
            .map(|index| self.target.renumber(self.target.number(index), grid.ordering))
            .collect();
        let mut next = 0;
        let place = |&number: &u64| {
            pixels.as_ref().map_or(Some(number as usize), |index| index.find(number, &mut next))
        };
        let covered: Vec<_> = numbers.iter().map(place).collect();

        for (plane, out) in block.planes.clone().zip(out.chunks_exact_mut(numbers.len())) {
            if let Some(entries) = sparse {
                let (first_key, mut next) = ((plane * grid.sky_pixels()) as u64, 0);
                let rows: Vec<_> =
                    numbers.iter().map(|number| entries.find(first_key + number, &mut next)).collect();
                columns[0].gather(&self.file, &rows, raw, out)?;
                fill_absent(out, &rows, T::zero());
            } else {
                columns[plane].gather(&self.file, &covered, raw, out)?;
            }
            fill_absent(out, &covered, T::nan());
        }
        Ok(())
    }
}

fn fill_absent<T: Copy>(out: &mut [T], places: &[Option<usize>], value: T) {
    out.iter_mut().zip(places).filter(|(_, place)| place.is_none()).for_each(|(out, _)| *out = value);
}
