//! Reading a relief's heights back, with the latest pages kept.

use super::page::PAGE;
use super::relief::{Entry, Relief};
use crate::Result;

const CACHED_PAGES: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Heights {
    /// The entry of the latest pixel.
    entry: usize,
    /// Each with its first pixel.
    pages: Vec<(usize, Vec<f32>)>,
}

impl Heights {
    /// `entries` are in order. A pixel at or below the floor is at minus infinity.
    #[inline]
    pub fn get(&mut self, relief: &Relief, entries: &[Entry], index: usize) -> Result<f32> {
        Ok(self.from(relief, entries, index)?[0])
    }

    /// The same for consecutive pixels.
    pub fn read(
        &mut self,
        relief: &Relief,
        entries: &[Entry],
        mut index: usize,
        mut out: &mut [f32],
    ) -> Result<()> {
        while !out.is_empty() {
            let heights = self.from(relief, entries, index)?;
            let part = out.split_off_mut(..heights.len().min(out.len())).unwrap_or_default();
            part.copy_from_slice(&heights[..part.len()]);
            index += part.len();
        }
        Ok(())
    }

    /// At least one.
    #[inline]
    fn from(&mut self, relief: &Relief, entries: &[Entry], index: usize) -> Result<&[f32]> {
        const LOW: &[f32] = &[f32::NEG_INFINITY; PAGE];
        let holds = |entry: &&Entry| (entry.first..entry.first + entry.len).contains(&index);
        if entries.get(self.entry).filter(holds).is_none() {
            self.entry = entries.partition_point(|entry| entry.first + entry.len <= index);
        }
        let Some(entry) = entries.get(self.entry).filter(holds) else {
            return Ok(&LOW[..entries.get(self.entry).map_or(PAGE, |next| PAGE.min(next.first - index))]);
        };
        let (page, place) = ((index - entry.first) / PAGE, (index - entry.first) % PAGE);
        self.pages.resize_with(CACHED_PAGES, Default::default);
        // A prime, so that the rows of an image do not all want the same slots.
        let (first, heights) = &mut self.pages[(index - place) / 32 % (CACHED_PAGES - 3)];
        if heights.is_empty() || *first != index - place {
            heights.resize(PAGE.min(entry.len - page * PAGE), 0.0);
            relief.page(entry, page)?.heights(heights);
            *first = index - place;
        }
        Ok(&heights[place..])
    }
}
