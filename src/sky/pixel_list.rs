//! The pixel numbers of a partial map. A patch of sky is a few long runs of consecutive numbers in
//! either ordering, so runs are what is kept.

use crate::Result;
use crate::error::bad;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    /// The position of its first pixel in the list.
    index: usize,
    first: u64,
    len: usize,
}

/// Part of a list, which can be made on its own thread.
pub struct Piece(Vec<Run>);

impl Piece {
    /// The numbers from position `index` on.
    pub fn new(mut index: usize, numbers: &[u64]) -> Result<Self> {
        let breaks = numbers.array_windows().filter(|&&[number, next]| next != number + 1).count();
        let mut runs = vec![];
        runs.try_reserve_exact(breaks + 1)?;
        for run in numbers.chunk_by(|&number, &next| next == number + 1) {
            runs.push(Run { index, first: run[0], len: run.len() });
            index += run.len();
        }
        Ok(Self(runs))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct PixelList {
    runs: Vec<Run>,
    /// The same in order of number, unless `runs` is in that order.
    sorted: Option<Vec<Run>>,
}

impl PixelList {
    /// Takes the pieces in any order. No number may be there twice.
    pub fn join(mut pieces: Vec<Piece>) -> Result<Self> {
        let mut runs = vec![];
        runs.try_reserve_exact(pieces.iter().map(|piece| piece.0.len()).sum())?;
        pieces.sort_by_key(|piece| piece.0.first().map(|run| run.index));
        pieces.into_iter().for_each(|piece| runs.extend(piece.0));
        runs.dedup_by(|next, run| {
            let continues = run.first + run.len as u64 == next.first;
            run.len += if continues { next.len } else { 0 };
            continues
        });

        let mut list = Self { runs, sorted: None };
        if !list.runs.is_sorted_by_key(|run| run.first) {
            let sorted = list.sorted.insert(vec![]);
            sorted.try_reserve_exact(list.runs.len())?;
            sorted.extend(&list.runs);
            sorted.sort_unstable_by_key(|run| run.first);
        }
        match list.by_number().array_windows().find(|[run, next]| next.first < run.first + run.len as u64) {
            Some([run, next]) => {
                let earlier = run.index + (next.first - run.first) as usize;
                Err(bad!(
                    "entries {} and {} of the table are for the same pixel",
                    earlier + 1,
                    next.index + 1
                ))
            }
            None => Ok(list),
        }
    }

    pub fn new(numbers: &[u64]) -> Result<Self> {
        Self::join(vec![Piece::new(0, numbers)?])
    }

    pub fn from_ranges(ranges: &[Range<u64>]) -> Result<Self> {
        let runs = ranges.iter().scan(0, |index, range| {
            let run = Run { index: *index, first: range.start, len: (range.end - range.start) as usize };
            *index += run.len;
            Some(run)
        });
        Self::join(vec![Piece(runs.collect())])
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(|run| run.first..run.first + run.len as u64)
    }

    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |run| run.index + run.len)
    }

    /// The numbers at these positions.
    pub fn numbers(&self, range: Range<usize>) -> impl Iterator<Item = u64> {
        let from = self.runs.partition_point(|run| run.index + run.len <= range.start);
        self.runs[from..].iter().take_while(move |run| run.index < range.end).flat_map(move |run| {
            let within = range.start.saturating_sub(run.index)..run.len.min(range.end - run.index);
            run.first + within.start as u64..run.first + within.end as u64
        })
    }

    /// Finds numbers' positions. Neighbours mostly come together, so each search starts where the last
    /// one ended.
    pub fn finder(&self) -> impl FnMut(u64) -> Option<usize> {
        let runs = self.by_number();
        let is_before = |run: &Run, number| run.first + run.len as u64 <= number;
        // The numbers for which `at` is the first run that does not end before them.
        let (mut at, mut span) = (0, 0..0);
        move |number| {
            if !span.contains(&number) {
                let end = |at: usize| runs.get(at).map_or(u64::MAX, |run| run.first + run.len as u64);
                let is_next = (end(at)..end(at + 1)).contains(&number);
                at = if is_next { at + 1 } else { runs.partition_point(|run| is_before(run, number)) };
                span = at.checked_sub(1).map_or(0, end)..end(at);
            }
            runs.get(at)
                .filter(|run| run.first <= number)
                .map(|run| run.index + (number - run.first) as usize)
        }
    }

    fn by_number(&self) -> &[Run] {
        self.sorted.as_ref().unwrap_or(&self.runs)
    }
}
