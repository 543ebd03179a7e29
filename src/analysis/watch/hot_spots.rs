//! Hot spots: summits from which every path to a higher pixel first drops by the prominence.
//!
//! Each summit is flooded down by that much, until a higher pixel turns up. That is soon for most, and the
//! floods of those that pass cannot overlap, so all together cost about one look at each pixel.

use super::heights::Heights;
use super::page::set_bits;
use super::relief::{Entry, Relief, Spot};
use super::spread::cell_bits;
use super::summits::{FOOT, SOURCE, is_above};
use super::vicinity::{self, Verdict};
use crate::Result;
use crate::maps::Geometry;
use crate::observer::Control;
use crate::parallel::try_fold;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A larger plateau is marked at its first pixel.
const MAX_PLATEAU: usize = 1 << 20;

pub(in crate::analysis) struct Search<'a> {
    relief: &'a Relief<'a>,
    /// In order.
    entries: Vec<Entry>,
    control: Control<'a>,
}

/// The cells of a spread that sources and their surroundings touch.
#[derive(Default)]
pub(in crate::analysis) struct Surroundings {
    pub(super) cells: Vec<bool>,
    /// If so, no cell is marked.
    pub(super) cover_most: bool,
}

#[derive(Default)]
struct Explorer {
    heights: Heights,
    /// A bit for each pixel, by 64s.
    seen: FxHashMap<usize, u64>,
    queue: VecDeque<usize>,
}

enum Step {
    Enter,
    Skip,
    Stop,
}

impl Explorer {
    fn forget(&mut self) {
        // Clearing takes as long as the map has ever been large.
        self.seen.clear();
        self.seen.shrink_to(64);
        self.queue.clear();
    }

    #[inline]
    fn offer(&mut self, index: usize) {
        let word = self.seen.entry(index / 64).or_default();
        if *word & 1 << (index % 64) == 0 {
            *word |= 1 << (index % 64);
            self.queue.push_back(index);
        }
    }

    /// Spreads from the pixels on offer, nearest first. False if it was stopped.
    fn flood(&mut self, search: &Search, mut step: impl FnMut(f32, usize) -> Step) -> Result<bool> {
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

    /// Whether the summit's flood above `level` comes to no higher pixel.
    fn is_prominent(&mut self, search: &Search, summit: (f32, usize), level: f32) -> Result<bool> {
        let (adjacency, mut outcome) = (&search.relief.adjacency, Ok(()));
        let read = |index, out: &mut [f32]| {
            if outcome.is_ok() {
                outcome = self.heights.read(search.relief, &search.entries, index, out);
            }
        };
        let verdict = adjacency.image_size().map(|size| vicinity::flood(size, summit, level, read));
        outcome?;
        match verdict {
            Some(Verdict::Overtopped) => return Ok(false),
            Some(Verdict::Enclosed) if !adjacency.has_seam() => return Ok(true),
            _ => {}
        }
        self.forget();
        self.offer(summit.1);
        self.flood(search, |z, index| match z {
            _ if is_above((z, index), summit) => Step::Stop,
            _ if z > level => Step::Enter,
            _ => Step::Skip,
        })
    }

    /// The summit if it is a hot spot, moved to the middle of its plateau.
    fn judge(&mut self, search: &Search, summit: Spot, prominence: f32) -> Result<Option<Spot>> {
        let (top, first) = (summit.z_bi, summit.index);
        if !self.is_prominent(search, (top, first), vicinity::level(top, prominence))? {
            return Ok(None);
        }
        let mut plateau = vec![];
        self.forget();
        self.offer(first);
        let is_whole = self.flood(search, |z, index| {
            plateau.extend((z == top).then_some(index));
            if plateau.len() > MAX_PLATEAU {
                Step::Stop
            } else if z == top {
                Step::Enter
            } else {
                Step::Skip
            }
        })?;
        if !is_whole || plateau.len() == 1 {
            return Ok(Some(summit));
        }
        let index = middle(search.relief.geometry, &mut plateau);
        // Equal heights mean equal counts, but these may come from another radius there.
        Ok(Some(Spot { index, radius: search.relief.best_radius(&search.entries, index)?, ..summit }))
    }
}

/// The pixel that is nearest the mean of all, and among equals the first.
fn middle(geometry: &Geometry, pixels: &mut [usize]) -> usize {
    pixels.sort_unstable();
    let direction = geometry.directions();
    let points: Vec<_> = pixels.iter().map(|index| direction(index % geometry.plane_pixels())).collect();
    let mean =
        [0, 1, 2].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
    let away =
        |place: usize| (0..3).map(|axis| (points[place][axis] - mean[axis]).powi(2)).sum::<f64>() as f32;
    pixels[(0..points.len()).min_by(|&one, &other| away(one).total_cmp(&away(other))).unwrap_or(0)]
}

impl<'a> Search<'a> {
    pub fn new(relief: &'a Relief, mut entries: Vec<Entry>, control: Control<'a>) -> Self {
        entries.sort_unstable_by_key(|entry| entry.first);
        Self { relief, entries, control }
    }

    fn with_summits(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.summits > 0)
    }

    /// How many there are, and at most `keep` of them, strongest first.
    pub fn hot_spots(&self, threshold: f32, prominence: f32, keep: usize) -> Result<(usize, Vec<Spot>)> {
        let best = |spots: &mut Vec<Spot>| {
            spots.sort_unstable_by(Spot::rank);
            spots.truncate(keep);
        };
        let entries: Vec<_> = self.with_summits().collect();
        let states = try_fold(
            entries.into_iter(),
            self.control.threads,
            |state: &mut (Explorer, usize, Vec<_>), entry| {
                let (explorer, count, spots) = state;
                for summit in
                    self.relief.summits(entry)?.into_iter().filter(|summit| summit.z_bi >= threshold)
                {
                    if let Some(spot) = explorer.judge(self, summit, prominence)? {
                        *count += 1;
                        spots.try_reserve(1)?;
                        spots.push(spot);
                    }
                }
                if spots.len() / 2 > keep {
                    best(spots);
                }
                self.control.proceed()
            },
        )?;
        let count = states.iter().map(|(_, count, _)| count).sum();
        let mut spots = states.into_iter().flat_map(|(.., spots)| spots).collect();
        best(&mut spots);
        Ok((count, spots))
    }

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
