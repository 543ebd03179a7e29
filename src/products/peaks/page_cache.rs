//! Reading a relief's heights back, with the latest pages kept.

use super::page::PAGE;
use super::thresholded_map::{StoredStrip, ThresholdedMap};
use crate::Result;

const CACHED_PAGES: usize = 1 << 12;

#[derive(Default)]
pub struct PageCache {
    /// The entry of the latest pixel.
    stored: usize,
    /// Each with its first pixel.
    pages: Vec<(usize, Vec<f32>)>,
}

impl PageCache {
    /// `strips` are in order. A pixel at or below the floor is at minus infinity.
    #[inline]
    pub fn get(&mut self, map: &ThresholdedMap, strips: &[StoredStrip], index: usize) -> Result<f32> {
        Ok(self.from(map, strips, index)?[0])
    }

    /// The same for consecutive pixels.
    pub fn read(
        &mut self,
        map: &ThresholdedMap,
        strips: &[StoredStrip],
        mut index: usize,
        mut out: &mut [f32],
    ) -> Result<()> {
        while !out.is_empty() {
            let heights = self.from(map, strips, index)?;
            let part = out.split_off_mut(..heights.len().min(out.len())).unwrap_or_default();
            part.copy_from_slice(&heights[..part.len()]);
            index += part.len();
        }
        Ok(())
    }

    /// At least one.
    #[inline]
    fn from(&mut self, map: &ThresholdedMap, strips: &[StoredStrip], index: usize) -> Result<&[f32]> {
        const LOW: &[f32] = &[f32::NEG_INFINITY; PAGE];
        let holds = |stored: &&StoredStrip| (stored.first..stored.first + stored.len).contains(&index);
        if strips.get(self.stored).filter(holds).is_none() {
            self.stored = strips.partition_point(|stored| stored.first + stored.len <= index);
        }
        let Some(stored) = strips.get(self.stored).filter(holds) else {
            return Ok(&LOW[..strips.get(self.stored).map_or(PAGE, |next| PAGE.min(next.first - index))]);
        };
        let (page, place) = ((index - stored.first) / PAGE, (index - stored.first) % PAGE);
        self.pages.resize_with(CACHED_PAGES, Default::default);
        // A prime, so that the rows of an image do not all want the same slots.
        let (first, heights) = &mut self.pages[(index - place) / 32 % (CACHED_PAGES - 3)];
        if heights.is_empty() || *first != index - place {
            heights.resize(PAGE.min(stored.len - page * PAGE), 0.0);
            map.page(stored, page)?.heights(heights);
            *first = index - place;
        }
        Ok(&heights[place..])
    }
}
