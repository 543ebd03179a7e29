//! The high ground of the map: each pixel's highest Z_Bi at any radius, where that is above a floor. It
//! goes to a nameless file, so a map that is all high ground needs no more memory than an empty one.

use super::Strip;
use crate::Result;
use crate::backend::Measurement;
use crate::error::{Context, try_resize};
use crate::maps::Geometry;
use crate::sky::Adjacency;
use crate::target::Target;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use std::cmp::Ordering;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{self, AtomicU64};

/// The pixels that are read back at a time. They are stored as a bit for each, then the values that are high,
/// and with several radii then the radius of each of those.
const PAGE: usize = 1024;
const BIT_WORDS: usize = PAGE / 32;
const CACHED_PAGES: usize = 1 << 12;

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
        let measurement = Measurement::at(evaluated.pixels, index)
            .map_or([f64::NAN; 3], |at| [at.n_on, at.n_off, at.alpha]);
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
    file: File,
    end: AtomicU64,
    /// The output, beside which the file is.
    beside: &'a Target,
}

/// Where a strip is in the file: its pages, and then its summits.
pub(in crate::analysis) struct Entry {
    pub(super) first: usize,
    len: usize,
    offset: u64,
    /// In words from `offset`, and one more for the summits.
    page_starts: Box<[u32]>,
    /// Pixels with no higher neighbour in the strip.
    pub(super) summits: usize,
}

/// One thread's memory, and what it has stored.
#[derive(Default)]
pub(in crate::analysis) struct Surveyor {
    pub entries: Vec<Entry>,
    highest: Vec<f32>,
    words: Vec<u32>,
    summits: Vec<Spot>,
}

impl<'a> Relief<'a> {
    pub fn new(geometry: &'a Geometry, [floor, lowest_summit]: [f32; 2], beside: &'a Target) -> Result<Self> {
        Ok(Self {
            geometry,
            adjacency: geometry.adjacency(),
            floor,
            lowest_summit,
            file: beside.scratch()?,
            end: AtomicU64::new(0),
            beside,
        })
    }

    pub fn watch(&self, strip: &Strip, surveyor: &mut Surveyor) -> Result<()> {
        let Surveyor { entries, highest, words, summits } = surveyor;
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
        let mut page_starts = vec![0];
        for (first, page) in (0..).step_by(PAGE).zip(heights.chunks(PAGE)) {
            let bits = above(page, self.floor);
            words.extend_from_slice(bytemuck::cast_slice(&bits));
            for index in set_bits(&bits) {
                words.push(page[index].to_bits());
                if page[index] >= self.lowest_summit {
                    summits.extend(self.summit(strip, heights, first + index));
                }
            }
            if strip.by_radius.len() > 1 {
                words.extend(
                    set_bits(&bits).map(|index| best_radius(strip, first + index, page[index]) as u32),
                );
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
        });
        self.file.write_all_at(bytemuck::cast_slice(words), offset).about(self.beside)
    }

    fn summit(&self, strip: &Strip, heights: &[f32], index: usize) -> Option<Spot> {
        let (height, mut is_highest) = (heights[index], true);
        self.adjacency.each(strip.first + index, |other| {
            let other = other.wrapping_sub(strip.first);
            is_highest &= heights.get(other).is_none_or(|&z| !is_above((z, other), (height, index)));
        });
        is_highest.then(|| Spot::new(strip, best_radius(strip, index, height), index))
    }

    fn page(&self, entry: &Entry, page: usize) -> Result<([u64; PAGE / 64], Vec<u32>)> {
        let (start, end) = (entry.page_starts[page], entry.page_starts[page + 1]);
        let (mut bits, mut words) = ([0; PAGE / 64], vec![0; (end - start) as usize]);
        self.read(entry, start, &mut words)?;
        bytemuck::cast_slice_mut(&mut bits).copy_from_slice(&words[..BIT_WORDS]);
        words.drain(..BIT_WORDS);
        Ok((bits, words))
    }

    /// For a pixel above the floor. `entries` are in order.
    pub(super) fn best_radius(&self, entries: &[Entry], index: usize) -> Result<u32> {
        let entry = &entries[entries.partition_point(|entry| entry.first + entry.len <= index)];
        let (bits, words) = self.page(entry, (index - entry.first) / PAGE)?;
        let before = set_bits(&bits).take_while(|&place| place < (index - entry.first) % PAGE).count();
        Ok(words.get(set_bits(&bits).count() + before).copied().unwrap_or(0))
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

/// For heights with their pixels. On a plateau the first pixel counts as the highest.
#[inline]
pub(super) fn is_above(one: (f32, usize), other: (f32, usize)) -> bool {
    one.0 > other.0 || (one.0 == other.0 && one.1 < other.1)
}

fn above(page: &[f32], floor: f32) -> [u64; PAGE / 64] {
    let (mut bits, (groups, rest)) = ([0; PAGE / 64], page.as_chunks());
    dispatch!(Level::new(), simd => for (group, z) in groups.iter().enumerate() {
        bits[group / 4] |= f32x16::load_array_ref(simd, z).simd_gt(floor).to_bitmask() << (group % 4 * 16);
    });
    for (index, &z) in (16 * groups.len()..).zip(rest) {
        bits[index / 64] |= u64::from(z > floor) << (index % 64);
    }
    bits
}

pub(super) fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(number, &word)| {
        let left = std::iter::successors(Some(word), |&left| Some(left & left.wrapping_sub(1)));
        left.take_while(|&left| left != 0).map(move |left| 64 * number + left.trailing_zeros() as usize)
    })
}

/// Reads heights back, and keeps the latest pages.
#[derive(Default)]
pub(super) struct Heights {
    /// The entry of the latest pixel.
    entry: usize,
    /// Each with its first pixel.
    pages: Vec<Option<(usize, Box<[f32; PAGE]>)>>,
}

impl Heights {
    /// `entries` are in order. A pixel at or below the floor is at minus infinity.
    #[inline]
    pub fn get(&mut self, relief: &Relief, entries: &[Entry], index: usize) -> Result<f32> {
        let holds = |entry: &&Entry| (entry.first..entry.first + entry.len).contains(&index);
        if entries.get(self.entry).filter(holds).is_none() {
            self.entry = entries.partition_point(|entry| entry.first + entry.len <= index);
        }
        let Some(entry) = entries.get(self.entry).filter(holds) else { return Ok(f32::NEG_INFINITY) };
        let (page, place) = ((index - entry.first) / PAGE, (index - entry.first) % PAGE);
        self.pages.resize(CACHED_PAGES, None);
        // A prime, so that the rows of an image do not all want the same slots.
        let slot = &mut self.pages[(index - place) / 32 % (CACHED_PAGES - 3)];
        match slot {
            Some((first, heights)) if *first == index - place => Ok(heights[place]),
            _ => {
                let (bits, words) = relief.page(entry, page)?;
                let mut heights = Box::new([f32::NEG_INFINITY; PAGE]);
                set_bits(&bits).zip(words).for_each(|(place, z)| heights[place] = f32::from_bits(z));
                Ok(slot.insert((index - place, heights)).1[place])
            }
        }
    }
}
