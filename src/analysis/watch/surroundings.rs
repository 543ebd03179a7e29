//! What the background check leaves out round sources.

use super::flood::{Explorer, Search, Step};
use super::page::set_bits;
use super::spread::cell_bits;
use super::summits::{FOOT, SOURCE};
use crate::Result;
use std::collections::VecDeque;

/// The cells of a spread that sources and their surroundings touch.
#[derive(Default)]
pub(in crate::analysis) struct Surroundings {
    cells: Vec<bool>,
    /// If so, no cell is marked.
    pub(super) cover_most: bool,
}

impl Surroundings {
    pub(super) fn touch(&self, cell: u32) -> bool {
        self.cells.get(cell as usize) == Some(&true)
    }
}

impl Search<'_> {
    /// The high ground round each source, and so many pixels more.
    pub fn surroundings(&self, margin: usize, valid_pixels: usize) -> Result<Surroundings> {
        if 2 * self.entries.iter().map(|entry| entry.source_pixels).sum::<usize>() > valid_pixels {
            return Ok(Surroundings { cells: vec![], cover_most: true });
        }
        let (mut explorer, mut covered, mut rim) = (Explorer::default(), 0, VecDeque::new());
        for entry in self.with_summits() {
            for summit in self.relief.summits(entry)?.into_iter().filter(|summit| summit.z_bi >= SOURCE) {
                explorer.offer(summit.index);
            }
            let leaves_most = explorer.flood(self, |z, index| {
                covered += usize::from(z > FOOT);
                rim.extend((z <= FOOT).then_some(index));
                if 2 * covered > valid_pixels {
                    Step::Stop
                } else if z > FOOT {
                    Step::Enter
                } else {
                    Step::Skip
                }
            })?;
            if !leaves_most {
                return Ok(Surroundings { cells: vec![], cover_most: true });
            }
        }
        let geometry = self.relief.geometry;
        for _ in 1..margin {
            rim.drain(..).for_each(|index| self.relief.adjacency.each(index, |other| explorer.offer(other)));
            std::mem::swap(&mut rim, &mut explorer.queue);
            self.control.proceed()?;
            if rim.is_empty() {
                break;
            }
        }
        let (pixels, bits) = (geometry.whole().len(), cell_bits(geometry.whole().len()));
        let mut cells = vec![false; pixels.div_ceil(1 << bits)];
        for (number, word) in explorer.seen {
            set_bits(&[word]).for_each(|bit| cells[(64 * number + bit) >> bits] = true);
        }
        Ok(Surroundings { cells, cover_most: false })
    }
}
