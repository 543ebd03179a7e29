//! A plane's pixels as rows: an image's own, or the parts of HEALPix rings.

use crate::parallel::chunks;
use std::ops::Range;

/// Discs on an image are found for this many rows together.
pub const STRIP: usize = 16;
/// Each row has a fixed overhead, so a window's rows are limited even if they are short.
const MAX_WINDOW_ROWS: usize = 32 * STRIP;

#[derive(Clone, Debug)]
pub enum Rows {
    Even {
        width: usize,
        height: usize,
    },
    /// The first pixel of each row, and then the number of pixels.
    Uneven(Vec<usize>),
}

/// Consecutive pixels: whole rows, or part of one.
#[derive(Clone, Debug)]
pub struct Window {
    pub(crate) rows: Range<usize>,
    /// May reach past the end of a row.
    pub(crate) columns: Range<usize>,
    pub(crate) pixels: Range<usize>,
}

impl Rows {
    pub fn count(&self) -> usize {
        match self {
            Self::Even { height, .. } => *height,
            Self::Uneven(starts) => starts.len() - 1,
        }
    }

    #[inline]
    pub fn start(&self, row: usize) -> usize {
        match self {
            Self::Even { width, .. } => row * width,
            Self::Uneven(starts) => starts[row],
        }
    }

    pub fn row_of(&self, pixel: usize) -> usize {
        match self {
            Self::Even { width, .. } => pixel / width,
            Self::Uneven(starts) => starts.partition_point(|&start| start <= pixel) - 1,
        }
    }

    #[inline]
    pub fn pixels(&self, rows: Range<usize>) -> Range<usize> {
        self.start(rows.start)..self.start(rows.end)
    }

    /// Groups of rows, each of about `aim` pixels.
    pub fn groups(&self, rows: Range<usize>, aim: usize) -> Vec<Range<usize>> {
        let step = if let Self::Even { .. } = self { STRIP } else { 1 };
        let mut groups: Vec<Range<usize>> = vec![];
        for next in chunks(rows, step) {
            match groups.last_mut() {
                Some(last)
                    if self.pixels(last.start..next.end).len() <= aim && last.len() < MAX_WINDOW_ROWS =>
                {
                    last.end = next.end;
                }
                _ => groups.push(next),
            }
        }
        groups
    }

    /// Like [`Self::groups`], but none has more than `most` pixels.
    pub fn windows(&self, rows: Range<usize>, aim: usize, most: usize) -> Vec<Window> {
        let mut windows = vec![];
        for group in self.groups(rows, aim.min(most)) {
            let longest = self.pixels(group.clone()).len().div_ceil(group.len());
            for rows in chunks(group, most / longest) {
                let pixels = self.pixels(rows.clone());
                windows.extend(chunks(pixels.clone(), most).map(|part| Window {
                    rows: rows.clone(),
                    columns: part.start - pixels.start..part.end - pixels.start,
                    pixels: part,
                }));
            }
        }
        windows
    }
}
