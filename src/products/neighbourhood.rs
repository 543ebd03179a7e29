//! Reads the inputs again in circles round a few pixels.

use crate::Result;
use crate::backend::Measurement;
use crate::dataset::Columns;
use crate::dataset::{BlockBuffers, BlockReader};
use crate::maps::Block;
use crate::sky::Adjacency;

const PAGE: usize = 256;
/// A prime, so that the rows of an image do not all map to the same slots.
const CACHED_PAGES: usize = 509;
/// In a circle of more pixels than this, only some rows are read.
const SAMPLED_FROM: usize = 1 << 14;

/// Sums over the pixels with data in a circle.
#[derive(Clone, Copy, Default)]
pub struct Totals {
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
    fn add(&mut self, [n_on, n_off, alpha]: [f64; 3]) {
        let Some(Measurement { n_on, n_off, alpha }) = Measurement::new(n_on, n_off, alpha) else {
            self.is_cut = true;
            return;
        };
        self.pixels += 1.0;
        self.off += n_off;
        self.background += alpha * n_off;
        self.zeros += f64::from(n_off == 0.0);
        self.on_at_zeros += if n_off == 0.0 { n_on } else { 0.0 };
    }

    /// A low estimate of the mean off count outside any hole in the off map. It relies on the mean of nonzero
    /// Poisson counts being less than 1 above the rate.
    pub fn off_rate(self) -> f64 {
        let with_counts = self.pixels - self.zeros;
        (self.off / self.pixels).max((self.off - 2.0 * self.off.sqrt()) / with_counts - 1.0)
    }
}

pub struct Neighbourhood<'a> {
    reader: BlockReader<'a>,
    adjacency: Adjacency<'a>,
    buffers: BlockBuffers,
    /// Cached pages of the inputs, each with its plane and page number.
    pages: Vec<(Option<(usize, usize)>, Columns)>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(reader: BlockReader<'a>) -> Self {
        Self {
            reader,
            adjacency: reader.dataset.geometry.adjacency(),
            buffers: BlockBuffers::default(),
            pages: std::iter::repeat_with(Default::default).take(CACHED_PAGES).collect(),
        }
    }

    /// The totals within `reach` pixels of the pixel at `index`.
    pub fn within(&mut self, index: usize, reach: f64) -> Result<Totals> {
        let pixels = self.reader.dataset.geometry.plane_pixels();
        let (runs, is_cut) = self.adjacency.within(index % pixels, reach);
        let mut totals = Totals { is_cut, ..Totals::default() };
        let step = runs.iter().map(|run| run.len()).sum::<usize>() / SAMPLED_FROM + 1;
        for mut run in runs.into_iter().step_by(step) {
            while !run.is_empty() {
                let (number, place) = (run.start / PAGE, run.start % PAGE);
                let part = place..PAGE.min(place + run.len());
                run.start += part.len();
                self.page(index / pixels, number)?.iter(part).for_each(|pixel| totals.add(pixel));
            }
        }
        Ok(totals)
    }

    fn page(&mut self, plane: usize, number: usize) -> Result<&Columns> {
        let (held, page) = &mut self.pages[(plane + number) % CACHED_PAGES];
        if *held != Some((plane, number)) {
            self.reader.control.proceed()?;
            let pixels = number * PAGE..self.reader.dataset.geometry.plane_pixels().min((number + 1) * PAGE);
            let block = Block { planes: plane..plane + 1, pixels };
            page.fill(self.reader.read(&block, &mut self.buffers)?.pixels, block.len());
            *held = Some((plane, number));
        }
        Ok(page)
    }
}
