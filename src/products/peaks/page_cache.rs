//! Reads Z values back from a thresholded map, and caches recent pages.

use super::page::PAGE;
use super::thresholded_map::{StoredStrip, ThresholdedMap};
use crate::Result;

const CACHED_PAGES: usize = 1 << 12;

#[derive(Default)]
pub struct PageCache {
    /// The index of the strip that was used last.
    stored: usize,
    /// Each cached page's first pixel and Z values.
    pages: Vec<(usize, Vec<f32>)>,
}

impl PageCache {
    /// A pixel's Z, or -inf if it is at or below the map's floor. `strips` must be in pixel order.
    #[inline]
    pub fn get(&mut self, map: &ThresholdedMap, strips: &[StoredStrip], index: usize) -> Result<f32> {
        Ok(self.rest_of_page(map, strips, index)?[0])
    }

    /// Like [`Self::get`], for consecutive pixels from `index` on.
    pub fn read(
        &mut self,
        map: &ThresholdedMap,
        strips: &[StoredStrip],
        mut index: usize,
        mut out: &mut [f32],
    ) -> Result<()> {
        while !out.is_empty() {
            let z_values = self.rest_of_page(map, strips, index)?;
            let part = out.split_off_mut(..z_values.len().min(out.len())).unwrap_or_default();
            part.copy_from_slice(&z_values[..part.len()]);
            index += part.len();
        }
        Ok(())
    }

    /// The Z values from `index` to the end of its page; never empty.
    #[inline]
    fn rest_of_page(&mut self, map: &ThresholdedMap, strips: &[StoredStrip], index: usize) -> Result<&[f32]> {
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
        // The modulus is prime, so that the rows of an image do not all map to the same slots.
        let (first, z_values) = &mut self.pages[(index - place) / 32 % (CACHED_PAGES - 3)];
        if z_values.is_empty() || *first != index - place {
            z_values.resize(PAGE.min(stored.len - page * PAGE), 0.0);
            map.page(stored, page)?.z_values(z_values);
            *first = index - place;
        }
        Ok(&z_values[place..])
    }
}
