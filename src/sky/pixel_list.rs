//! The pixel numbers of a partial map. A patch of sky is a few long runs of consecutive numbers in
//! either ordering, so runs are what is kept.

use crate::Result;
use crate::error::{bad, try_resize};
use crate::parallel::chunks;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    /// The position of its first pixel in the list.
    index: usize,
    first: u64,
    len: usize,
}

impl Run {
    fn end(&self) -> u64 {
        self.first + self.len as u64
    }
}

/// Part of a list, which can be made on its own thread.
pub struct Piece(Vec<Run>);

impl Piece {
    /// The piece that holds `numbers`, starting at position `index` of the list.
    pub fn new(index: usize, numbers: &[u64]) -> Result<Self> {
        let (mut starts, mut count) = (vec![], usize::from(!numbers.is_empty()));
        try_resize(&mut starts, numbers.len() + 1)?;
        for part in chunks(1..numbers.len(), 64) {
            let pairs = numbers[part.start - 1..].iter().zip(&numbers[part.clone()]);
            // The test for gaps has no early exit, so that it vectorises. The loop after it has no branch.
            if pairs.clone().fold(0, |gaps, (number, next)| gaps | (number + 1) ^ next) != 0 {
                for (place, (number, next)) in part.zip(pairs) {
                    starts[count] = place;
                    count += usize::from(number + 1 != *next);
                }
            }
        }
        starts[count] = numbers.len();
        let mut runs = vec![];
        runs.try_reserve_exact(count)?;
        let run = |&[start, end]: &[usize; 2]| Run {
            index: index + start,
            first: numbers[start],
            len: end - start,
        };
        runs.extend(starts[..=count].array_windows().map(run));
        Ok(Self(runs))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct PixelList {
    runs: Vec<Run>,
    /// `runs` sorted by pixel number, or `None` if they already are.
    sorted: Option<Vec<Run>>,
}

impl PixelList {
    /// Joins pieces given in any order. Fails if a pixel number occurs twice.
    pub fn join(mut pieces: Vec<Piece>) -> Result<Self> {
        let mut runs: Vec<Run> = vec![];
        runs.try_reserve_exact(pieces.iter().map(|piece| piece.0.len()).sum())?;
        pieces.sort_by_key(|piece| piece.0.first().map(|run| run.index));
        let mut is_rising = true;
        for Piece(piece) in pieces {
            let mut piece = &piece[..];
            if let Some((last, next)) =
                runs.last_mut().zip(piece.first()).filter(|(last, next)| last.end() == next.first)
            {
                last.len += next.len;
                piece = &piece[1..];
            }
            let rest = runs.last().into_iter().chain(piece);
            is_rising &= rest.is_sorted_by(|run, next| run.end() <= next.first);
            runs.extend_from_slice(piece);
        }

        let mut list = Self { runs, sorted: None };
        if is_rising {
            return Ok(list);
        }
        let sorted = list.sorted.insert(vec![]);
        sorted.try_reserve_exact(list.runs.len())?;
        sorted.extend(&list.runs);
        sorted.sort_unstable_by_key(|run| run.first);
        match list.by_number().array_windows().find(|[run, next]| next.first < run.end()) {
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
        let pieces = ranges.iter().scan(0, |index, range| {
            let run = Run { index: *index, first: range.start, len: (range.end - range.start) as usize };
            *index += run.len;
            Some(Piece(vec![run]))
        });
        Self::join(pieces.collect())
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().map(|run| run.first..run.end())
    }

    pub fn len(&self) -> usize {
        self.runs.last().map_or_default(|run| run.index + run.len)
    }

    /// The numbers at these positions, run by run.
    pub fn numbers(&self, range: Range<usize>) -> impl Iterator<Item = Range<u64>> {
        let from = self.runs.partition_point(|run| run.index + run.len <= range.start);
        self.runs[from..].iter().take_while(move |run| run.index < range.end).map(move |run| {
            let within = range.start.saturating_sub(run.index)..run.len.min(range.end - run.index);
            run.first + within.start as u64..run.first + within.end as u64
        })
    }

    /// The listed pixel numbers within a range, each with its position in the list.
    pub fn within(&self, numbers: Range<u64>) -> impl Iterator<Item = (u64, usize)> {
        let (runs, Range { start, end }) = (self.by_number(), numbers);
        let from = runs.partition_point(|run| run.end() <= start);
        runs[from..].iter().take_while(move |run| run.first < end).flat_map(move |run| {
            let listed = run.first.max(start)..end.min(run.end());
            listed.map(|number| (number, run.index + (number - run.first) as usize))
        })
    }

    /// A function from a pixel number to its position in the list. It remembers the last run found,
    /// since successive numbers are usually close.
    pub fn finder(&self) -> impl FnMut(u64) -> Option<usize> {
        let runs = self.by_number();
        let is_before = |run: &Run, number| run.end() <= number;
        // `span` holds the pixel numbers for which run `at` is the only run that could contain them.
        let (mut at, mut span) = (0, 0..0);
        move |number| {
            if !span.contains(&number) {
                let end = |at: usize| runs.get(at).map_or(u64::MAX, |run| run.end());
                let is_next = (end(at)..end(at + 1)).contains(&number);
                at = if is_next { at + 1 } else { runs.partition_point(|run| is_before(run, number)) };
                span = at.checked_sub(1).map_or_default(end)..end(at);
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
