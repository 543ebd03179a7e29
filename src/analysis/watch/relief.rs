//! The high ground of the map: each pixel's highest Z_Bi at any radius, where that is above a floor. It
//! goes to a nameless file, so a map that is all high ground needs no more memory than an empty one.

use super::Strip;
use super::page::{self, BIT_WORDS, PAGE, Page, above, count, set_bits};
use super::summits::{FOOT, Ground, SOURCE};
use crate::Result;
use crate::error::{Context, try_resize};
use crate::maps::Geometry;
use crate::sky::Adjacency;
use crate::target::Target;
use fearless_simd::{Level, dispatch};
use std::cmp::Ordering;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{self, AtomicU64};

/// One pixel at one radius.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub(in crate::analysis) struct Spot {
    pub index: usize,
    /// n_on, n_off and alpha.
    pub measurement: [f64; 3],
    pub z_pl: f32,
    pub z_bi: f32,
    /// Its place among the job's.
    pub radius: u32,
}

impl Spot {
    pub(super) fn new(strip: &Strip, radius: usize, index: usize) -> Self {
        let evaluated = &strip.by_radius[radius];
        let measurement = evaluated.sums.at(index).map_or([f64::NAN; 3], |at| [at.n_on, at.n_off, at.alpha]);
        let (z_pl, z_bi) = (evaluated.z_pl[index], evaluated.z_bi[index]);
        Self { index: strip.first + index, measurement, z_pl, z_bi, radius: radius as u32 }
    }

    /// The strongest first, and among equals the first pixel, whichever thread finds it.
    pub fn rank(&self, other: &Self) -> Ordering {
        other
            .z_bi
            .total_cmp(&self.z_bi)
            .then({ self.index }.cmp(&{ other.index }))
            .then(self.radius.cmp(&other.radius))
    }
}

pub(in crate::analysis) struct Relief<'a> {
    pub geometry: &'a Geometry,
    pub(super) adjacency: Adjacency<'a>,
    floor: f32,
    /// Lower summits are not kept.
    lowest_summit: f32,
    prominence: f32,
    file: File,
    end: AtomicU64,
    /// The output, beside which the file is.
    beside: &'a Target,
}

/// Where a strip is in the file: its pages, and then its summits.
pub(in crate::analysis) struct Entry {
    pub(super) first: usize,
    pub(super) len: usize,
    offset: u64,
    /// In words from `offset`, and one more for the summits.
    page_starts: Box<[u32]>,
    /// Pixels that the strip alone cannot rule out as hot spots.
    pub(super) summits: usize,
    /// At least so many are as high as a source.
    pub(super) source_pixels: usize,
}

/// One thread's memory, and what it has stored.
#[derive(Default)]
pub(in crate::analysis) struct Surveyor {
    pub entries: Vec<Entry>,
    highest: Vec<f32>,
    crests: Vec<f32>,
    words: Vec<u32>,
    summits: Vec<Spot>,
}

impl<'a> Relief<'a> {
    pub fn new(
        geometry: &'a Geometry,
        [threshold, prominence]: [f32; 2],
        beside: &'a Target,
    ) -> Result<Self> {
        Ok(Self {
            geometry,
            adjacency: geometry.adjacency(),
            floor: (threshold - prominence).next_down().min(FOOT),
            lowest_summit: threshold.min(SOURCE),
            prominence,
            file: beside.scratch()?,
            end: AtomicU64::new(0),
            beside,
        })
    }

    pub fn watch(&self, strip: &Strip, surveyor: &mut Surveyor) -> Result<()> {
        let Surveyor { entries, highest, crests, words, summits } = surveyor;
        let mut heights = strip.by_radius[0].z_bi;
        if let [_, others @ ..] = &strip.by_radius[..]
            && !others.is_empty()
        {
            let highest = try_resize(highest, strip.len())?;
            highest.copy_from_slice(heights);
            for other in others {
                dispatch!(Level::new(), _ => highest.iter_mut().zip(other.z_bi).for_each(|(most, &z)| *most = if z > *most { z } else { *most }));
            }
            heights = highest;
        }

        words.clear();
        summits.clear();
        let (mut page_starts, mut source_pixels) = (vec![0], 0);
        let ground = Ground { adjacency: &self.adjacency, first: strip.first, heights };
        for (first, page) in (0..).step_by(PAGE).zip(heights.chunks(PAGE)) {
            let bits = above(page, self.floor);
            let radius = |index: usize| best_radius(strip, first + index, page[index]) as u32;
            page::store(&bits, page, (strip.by_radius.len() > 1).then_some(radius), words);
            let mut candidates = bits;
            if count(&bits) > PAGE / 32 {
                source_pixels += count(&above(page, SOURCE.next_down()));
                candidates = above(page, self.lowest_summit.next_down());
            }
            if count(&candidates) > PAGE / 16 {
                ground.crests(first..first + page.len(), crests);
                candidates = above(crests, self.lowest_summit.next_down());
            }
            for index in set_bits(&candidates).map(|index| first + index) {
                if heights[index] >= self.lowest_summit && ground.is_summit(index, self.prominence) {
                    summits.push(Spot::new(strip, best_radius(strip, index, heights[index]), index));
                }
            }
            page_starts.push(words.len() as u32);
        }
        if words.len() == (page_starts.len() - 1) * BIT_WORDS {
            return Ok(());
        }
        words.extend_from_slice(bytemuck::cast_slice(summits));
        let offset = self.end.fetch_add(size_of_val(&words[..]) as u64, atomic::Ordering::Relaxed);
        entries.push(Entry {
            first: strip.first,
            len: strip.len(),
            offset,
            page_starts: page_starts.into(),
            summits: summits.len(),
            source_pixels,
        });
        self.file.write_all_at(bytemuck::cast_slice(words), offset).about(self.beside)
    }

    pub(super) fn page(&self, entry: &Entry, page: usize) -> Result<Page> {
        let (start, end) = (entry.page_starts[page], entry.page_starts[page + 1]);
        let mut words = vec![0; (end - start) as usize];
        self.read(entry, start, &mut words).map(|()| Page(words))
    }

    /// For a pixel above the floor. `entries` are in order.
    pub(super) fn best_radius(&self, entries: &[Entry], index: usize) -> Result<u32> {
        let entry = &entries[entries.partition_point(|entry| entry.first + entry.len <= index)];
        Ok(self.page(entry, (index - entry.first) / PAGE)?.radius((index - entry.first) % PAGE))
    }

    fn read<T: bytemuck::Pod>(&self, entry: &Entry, word: u32, out: &mut [T]) -> Result<()> {
        let offset = entry.offset + u64::from(word) * size_of::<u32>() as u64;
        self.file.read_exact_at(bytemuck::cast_slice_mut(out), offset).about(self.beside)
    }

    pub(super) fn summits(&self, entry: &Entry) -> Result<Vec<Spot>> {
        let mut summits = vec![];
        self.read(
            entry,
            entry.page_starts[entry.page_starts.len() - 1],
            try_resize(&mut summits, entry.summits)?,
        )?;
        Ok(summits)
    }
}

fn best_radius(strip: &Strip, index: usize, height: f32) -> usize {
    strip.by_radius.iter().position(|at| at.z_bi[index] == height).unwrap_or(0)
}
