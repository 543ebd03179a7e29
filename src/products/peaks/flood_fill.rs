//! Flood fill over a stored thresholded map.

use super::page::set_bits;
use super::page_cache::PageCache;
use super::thresholded_map::{StoredStrip, ThresholdedMap};
use crate::Result;
use crate::observer::Control;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A finished thresholded map, ready to be searched.
pub struct PeakSearch<'a> {
    pub map: &'a ThresholdedMap<'a>,
    /// In pixel order.
    pub strips: Vec<StoredStrip>,
    pub control: Control<'a>,
}

impl<'a> PeakSearch<'a> {
    pub fn new(map: &'a ThresholdedMap, control: Control<'a>) -> Self {
        Self { map, strips: map.take_strips(), control }
    }

    pub fn with_candidates(&self) -> impl Iterator<Item = &StoredStrip> {
        self.strips.iter().filter(|stored| stored.candidates > 0)
    }
}

/// A sparse set of pixels: one word of bits for each 64 consecutive indices.
#[derive(Default)]
pub struct PixelSet(FxHashMap<usize, u64>);

impl PixelSet {
    /// Returns whether the pixel was not yet in the set.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        let (word, bit) = (self.0.entry(index / 64).or_default(), 1 << (index % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0.get(&(index / 64)).is_some_and(|word| word & 1 << (index % 64) != 0)
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(&number, word)| *self.0.entry(number).or_default() |= word);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0
            .iter()
            .flat_map(|(number, word)| set_bits(std::array::from_ref(word)).map(move |bit| 64 * number + bit))
    }
}

#[derive(Default)]
pub struct FloodFill {
    pub z_values: PageCache,
    pub seen: PixelSet,
    queue: VecDeque<usize>,
}

pub enum Step {
    Enter,
    Skip,
    Stop,
}

impl FloodFill {
    pub fn clear(&mut self) {
        // Shrink too, since clearing a hash map takes time in proportion to its capacity.
        self.seen.0.clear();
        self.seen.0.shrink_to(64);
        self.queue.clear();
    }

    #[inline]
    pub fn offer(&mut self, index: usize) {
        if self.seen.insert(index) {
            self.queue.push_back(index);
        }
    }

    /// Fills breadth first from the pixels given to [`Self::offer`]. Returns false if `step` stopped it.
    pub fn flood(&mut self, search: &PeakSearch, mut step: impl FnMut(f32, usize) -> Step) -> Result<bool> {
        while let Some(index) = self.queue.pop_front() {
            match step(self.z_values.get(search.map, &search.strips, index)?, index) {
                Step::Enter => search.map.adjacency.each(index, |other| self.offer(other)),
                Step::Skip => {}
                Step::Stop => return Ok(false),
            }
            if index % 1024 == 0 {
                search.control.proceed()?;
            }
        }
        Ok(true)
    }
}
