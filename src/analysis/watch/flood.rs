//! Spreading over a stored relief from pixel to neighbouring pixel.

use super::heights::Heights;
use super::relief::{Entry, Relief};
use crate::Result;
use crate::observer::Control;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A relief that is complete.
pub(in crate::analysis) struct Search<'a> {
    pub(super) relief: &'a Relief<'a>,
    /// In order.
    pub(super) entries: Vec<Entry>,
    pub(super) control: Control<'a>,
}

impl<'a> Search<'a> {
    pub fn new(relief: &'a Relief, mut entries: Vec<Entry>, control: Control<'a>) -> Self {
        entries.sort_unstable_by_key(|entry| entry.first);
        Self { relief, entries, control }
    }

    pub(super) fn with_summits(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.summits > 0)
    }
}

#[derive(Default)]
pub(super) struct Explorer {
    pub heights: Heights,
    /// A bit for each pixel, by 64s.
    pub seen: FxHashMap<usize, u64>,
    pub queue: VecDeque<usize>,
}

pub(super) enum Step {
    Enter,
    Skip,
    Stop,
}

impl Explorer {
    pub fn forget(&mut self) {
        // Clearing takes as long as the map has ever been large.
        self.seen.clear();
        self.seen.shrink_to(64);
        self.queue.clear();
    }

    #[inline]
    pub fn offer(&mut self, index: usize) {
        let word = self.seen.entry(index / 64).or_default();
        if *word & 1 << (index % 64) == 0 {
            *word |= 1 << (index % 64);
            self.queue.push_back(index);
        }
    }

    /// Spreads from the pixels on offer, nearest first. False if it was stopped.
    pub fn flood(&mut self, search: &Search, mut step: impl FnMut(f32, usize) -> Step) -> Result<bool> {
        while let Some(index) = self.queue.pop_front() {
            match step(self.heights.get(search.relief, &search.entries, index)?, index) {
                Step::Enter => search.relief.adjacency.each(index, |other| self.offer(other)),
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
