//! The high ground of the map: each pixel's highest Z_Bi at any radius, where that is above a floor. It
//! goes to a nameless file, so a map that is all high ground needs no more memory than an empty one.

use super::Strip;
use super::summits::{FOOT, Ground, SOURCE};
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
    prominence: f32,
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
            words.extend_from_slice(bytemuck::cast_slice(&bits));
            if bits == [u64::MAX; _] {
                words.extend_from_slice(bytemuck::cast_slice(page));
            } else {
                set_bits(&bits).for_each(|index| words.push(page[index].to_bits()));
            }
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
            source_pixels,
        });
        self.file.write_all_at(bytemuck::cast_slice(words), offset).about(self.beside)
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
        Ok(words.get(count(&bits) + before).copied().unwrap_or(0))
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

fn count(bits: &[u64]) -> usize {
    bits.iter().map(|word| word.count_ones() as usize).sum()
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
    pages: Vec<(usize, Vec<f32>)>,
}

impl Heights {
    /// `entries` are in order. A pixel at or below the floor is at minus infinity.
    #[inline]
    pub fn get(&mut self, relief: &Relief, entries: &[Entry], index: usize) -> Result<f32> {
        Ok(self.from(relief, entries, index)?[0])
    }

    /// The same for consecutive pixels.
    pub fn read(
        &mut self,
        relief: &Relief,
        entries: &[Entry],
        mut index: usize,
        mut out: &mut [f32],
    ) -> Result<()> {
        while !out.is_empty() {
            let heights = self.from(relief, entries, index)?;
            let part = out.split_off_mut(..heights.len().min(out.len())).unwrap_or_default();
            part.copy_from_slice(&heights[..part.len()]);
            index += part.len();
        }
        Ok(())
    }

    /// At least one.
    #[inline]
    fn from(&mut self, relief: &Relief, entries: &[Entry], index: usize) -> Result<&[f32]> {
        const LOW: &[f32] = &[f32::NEG_INFINITY; PAGE];
        let holds = |entry: &&Entry| (entry.first..entry.first + entry.len).contains(&index);
        if entries.get(self.entry).filter(holds).is_none() {
            self.entry = entries.partition_point(|entry| entry.first + entry.len <= index);
        }
        let Some(entry) = entries.get(self.entry).filter(holds) else {
            return Ok(&LOW[..entries.get(self.entry).map_or(PAGE, |next| PAGE.min(next.first - index))]);
        };
        let (page, place) = ((index - entry.first) / PAGE, (index - entry.first) % PAGE);
        self.pages.resize_with(CACHED_PAGES, Default::default);
        // A prime, so that the rows of an image do not all want the same slots.
        let (first, heights) = &mut self.pages[(index - place) / 32 % (CACHED_PAGES - 3)];
        if heights.is_empty() || *first != index - place {
            let (bits, words) = relief.page(entry, page)?;
            *heights = bytemuck::cast_vec(words);
            if bits != [u64::MAX; _] {
                let high = std::mem::replace(heights, LOW[..PAGE.min(entry.len - page * PAGE)].to_vec());
                set_bits(&bits).zip(high).for_each(|(place, z)| heights[place] = z);
            }
            *first = index - place;
        }
        Ok(&heights[place..])
    }
}
