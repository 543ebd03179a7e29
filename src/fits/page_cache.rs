//! Reading scattered values from a file. A memory map would kill the process if the file were cut short.

use crate::Result;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const PAGE_BYTES: usize = 1 << 15;
/// Each page runs on by this, so that no value is split between two.
const OVERLAP: usize = size_of::<f64>();
/// 256 MiB, after which the oldest page goes.
const MAX_PAGES: usize = 1 << 13;
/// Pages that one call keeps at hand, without the lock.
const AT_HAND: usize = 1 << 9;

type Page = Arc<Vec<u8>>;

/// Shared by all threads.
pub struct PageCache {
    file: Arc<File>,
    len: usize,
    /// By number, and their numbers from the oldest.
    pages: Mutex<(FxHashMap<usize, Page>, VecDeque<usize>)>,
}

impl PageCache {
    pub fn new(file: Arc<File>) -> Result<Self> {
        Ok(Self { len: file.metadata()?.len() as usize, file, pages: Mutex::default() })
    }

    /// Fills `out` with the `N` bytes at each offset.
    pub(super) fn pick<const N: usize>(
        &self,
        offsets: impl Iterator<Item = usize>,
        out: &mut [u8],
    ) -> Result<()> {
        let mut at_hand = [const { None::<(usize, Page)> }; AT_HAND];
        for (out, offset) in out.as_chunks_mut::<N>().0.iter_mut().zip(offsets) {
            let number = offset / PAGE_BYTES;
            let (_, page) = match &mut at_hand[number % AT_HAND] {
                Some(held) if held.0 == number => held,
                slot => slot.insert((number, self.page(number)?)),
            };
            *out = *page[offset % PAGE_BYTES..].first_chunk().unwrap_or(&[0; N]);
        }
        Ok(())
    }

    #[cold]
    fn page(&self, number: usize) -> Result<Page> {
        if let Some(page) = self.lock().0.get(&number) {
            return Ok(page.clone());
        }
        let (start, mut bytes) = (number * PAGE_BYTES, vec![0; PAGE_BYTES + OVERLAP]);
        let len = bytes.len().min(self.len.saturating_sub(start));
        self.file.read_exact_at(&mut bytes[..len], start as u64)?;
        let (page, (pages, by_age)) = (Arc::new(bytes), &mut *self.lock());
        if pages.insert(number, page.clone()).is_none() {
            by_age.push_back(number);
        }
        if by_age.len() > MAX_PAGES {
            by_age.pop_front().map(|oldest| pages.remove(&oldest));
        }
        Ok(page)
    }

    fn lock(&self) -> MutexGuard<'_, (FxHashMap<usize, Page>, VecDeque<usize>)> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
