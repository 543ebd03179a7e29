//! Reading the inputs again round a few places.

use crate::Result;
use crate::analysis::source::{Source, SourceBuffers};
use crate::backend::Measurement;
use crate::maps::Block;
use crate::sky::Adjacency;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

const PAGE: usize = 128;
const MAX_PAGES: usize = 1 << 12;

/// Over the pixels with data in a circle.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub pixels: f64,
    pub off: f64,
    pub background: f64,
    /// The pixels with no off counts, and their on counts.
    pub zeros: f64,
    pub on_at_zeros: f64,
    /// Whether part of the circle has no data.
    pub is_cut: bool,
}

impl Totals {
    /// A low estimate of the mean off count outside any hole. Pixels that have counts average less than 1 more
    /// than that.
    pub fn off_rate(self) -> f64 {
        let with_counts = self.pixels - self.zeros;
        (self.off / self.pixels).max((self.off - 2.0 * self.off.sqrt()) / with_counts - 1.0)
    }
}

pub(super) struct Neighbourhood<'a> {
    source: Source<'a>,
    adjacency: Adjacency<'a>,
    buffers: SourceBuffers,
    /// By plane and number.
    pages: FxHashMap<(usize, usize), Vec<Option<Measurement>>>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self {
            source,
            adjacency: source.geometry.adjacency(),
            buffers: SourceBuffers::default(),
            pages: FxHashMap::default(),
        }
    }

    /// `reach` is in pixels.
    pub fn within(&mut self, index: usize, reach: f64) -> Result<Totals> {
        let pixels = self.source.geometry.plane_pixels();
        let (runs, is_cut) = self.adjacency.within(index % pixels, reach);
        let mut totals = Totals { is_cut, ..Totals::default() };
        for mut run in runs {
            while !run.is_empty() {
                let page = &self.page(index / pixels, run.start / PAGE)?[run.start % PAGE..];
                for pixel in page.iter().take(run.len()) {
                    totals.is_cut |= pixel.is_none();
                    let Some(Measurement { n_on, n_off, alpha }) = *pixel else { continue };
                    totals.pixels += 1.0;
                    totals.off += n_off;
                    totals.background += alpha * n_off;
                    totals.zeros += f64::from(n_off == 0.0);
                    totals.on_at_zeros += if n_off == 0.0 { n_on } else { 0.0 };
                }
                run.start += page.len();
            }
        }
        Ok(totals)
    }

    fn page(&mut self, plane: usize, number: usize) -> Result<&[Option<Measurement>]> {
        if self.pages.len() > MAX_PAGES {
            self.pages.clear();
        }
        Ok(match self.pages.entry((plane, number)) {
            Entry::Occupied(page) => page.into_mut(),
            Entry::Vacant(place) => {
                self.source.control.proceed()?;
                let pixels = number * PAGE..self.source.geometry.plane_pixels().min((number + 1) * PAGE);
                let block = Block { planes: plane..plane + 1, pixels };
                let read = self.source.read(&block, &mut self.buffers)?.pixels;
                place.insert((0..block.len()).map(|index| Measurement::at(read, index)).collect())
            }
        })
    }
}
