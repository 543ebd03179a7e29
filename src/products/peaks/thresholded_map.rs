//! Each pixel's highest Z_Bi under any hypothesis, kept only where it is above a floor. A job with an output file
//! keeps it in a temporary file, so a map that is high all over needs no more memory than an empty one.

use super::PeakPixel;
use super::candidates::{GROW_Z, SOURCE_Z, ZValues};
use super::page::{self, BIT_WORDS, PAGE, Page, above, count, set_bits};
use crate::Result;
use crate::error::{Context, try_resize};
use crate::estimator::{Estimation, Estimator};
use crate::maps::Geometry;
use crate::output_file::Destination;
use crate::parallel::Pool;
use crate::products::Strip;
use crate::sky::Adjacency;
use crate::storage::Storage;
use fearless_simd::{Level, dispatch};
use std::sync::atomic::{self, AtomicU64};

pub struct ThresholdedMap<'a> {
    pub geometry: &'a Geometry,
    pub adjacency: Adjacency<'a>,
    floor: f32,
    /// Local maxima below this Z are not kept.
    lowest_candidate: f32,
    prominence: f32,
    file: Box<dyn Storage>,
    end: AtomicU64,
    beside: Destination<'a>,
    writers: Pool<StripWriter>,
}

/// Where a strip is in the file: its pages, then its candidates.
pub struct StoredStrip {
    pub first: usize,
    pub len: usize,
    offset: u64,
    /// In words from `offset`. The last entry is where the candidates start.
    page_starts: Box<[u32]>,
    /// The number of pixels that the strip alone cannot rule out as hot spots.
    pub candidates: usize,
    /// A lower bound on the number of pixels at or above `SOURCE_Z`.
    pub source_pixels: usize,
}

/// One thread's buffers, and the strips that it has stored.
#[derive(Default)]
struct StripWriter {
    strips: Vec<StoredStrip>,
    highest: Vec<f32>,
    local_maxima: Vec<f32>,
    words: Vec<u32>,
    candidates: Vec<PeakPixel>,
}

impl<'a> ThresholdedMap<'a> {
    pub fn new(estimation: &Estimation<'a>, beside: Destination<'a>) -> Result<Self> {
        let (geometry, &Estimator { threshold, prominence, .. }) =
            (&estimation.dataset.geometry, estimation.estimator);
        Ok(Self {
            geometry,
            adjacency: geometry.adjacency(),
            floor: (threshold - prominence).next_down().min(GROW_Z),
            lowest_candidate: threshold.min(SOURCE_Z),
            prominence,
            file: beside.scratch()?,
            end: AtomicU64::new(0),
            beside,
            writers: Pool::default(),
        })
    }

    pub(in crate::products) fn add(&self, strip: &Strip) -> Result<()> {
        self.writers.with(|writer| self.store(strip, writer))
    }

    /// Takes all stored strips, in pixel order.
    pub fn take_strips(&self) -> Vec<StoredStrip> {
        let mut strips: Vec<_> = self.writers.drain().flat_map(|writer| writer.strips).collect();
        strips.sort_unstable_by_key(|stored| stored.first);
        strips
    }

    fn store(&self, strip: &Strip, writer: &mut StripWriter) -> Result<()> {
        let StripWriter { strips, highest, local_maxima, words, candidates } = writer;
        let mut z_values = strip.by_hypothesis[0].z_bi;
        if let [_, others @ ..] = &strip.by_hypothesis[..]
            && !others.is_empty()
        {
            let highest = try_resize(highest, strip.len())?;
            highest.copy_from_slice(z_values);
            for other in others {
                dispatch!(Level::new(), _ => highest.iter_mut().zip(other.z_bi).for_each(|(most, &z)| *most = if z > *most { z } else { *most }));
            }
            z_values = highest;
        }

        words.clear();
        candidates.clear();
        let (mut page_starts, mut source_pixels) = (vec![0], 0);
        let known = ZValues { adjacency: &self.adjacency, first: strip.first, z_values };
        for (first, page) in (0..).step_by(PAGE).zip(z_values.chunks(PAGE)) {
            let bits = above(page, self.floor);
            let hypothesis = |index: usize| best_hypothesis(strip, first + index, page[index]) as u32;
            page::store(&bits, page, (strip.by_hypothesis.len() > 1).then_some(hypothesis), words);
            let mut high = bits;
            if count(&bits) > PAGE / 32 {
                source_pixels += count(&above(page, SOURCE_Z.next_down()));
                high = above(page, self.lowest_candidate.next_down());
            }
            if count(&high) > PAGE / 16 {
                known.local_maxima(first..first + page.len(), local_maxima);
                high = above(local_maxima, self.lowest_candidate.next_down());
            }
            for index in set_bits(&high).map(|index| first + index) {
                if z_values[index] >= self.lowest_candidate && known.is_candidate(index, self.prominence) {
                    candidates.push(PeakPixel::new(
                        strip,
                        best_hypothesis(strip, index, z_values[index]),
                        index,
                    ));
                }
            }
            page_starts.push(words.len() as u32);
        }
        if words.len() == (page_starts.len() - 1) * BIT_WORDS {
            return Ok(());
        }
        words.extend_from_slice(bytemuck::cast_slice(candidates));
        let offset = self.end.fetch_add(size_of_val(&words[..]) as u64, atomic::Ordering::Relaxed);
        strips.push(StoredStrip {
            first: strip.first,
            len: strip.len(),
            offset,
            page_starts: page_starts.into(),
            candidates: candidates.len(),
            source_pixels,
        });
        self.file.write_all_at(bytemuck::cast_slice(words), offset).about(self.beside)
    }

    pub fn page(&self, stored: &StoredStrip, page: usize) -> Result<Page> {
        let (start, end) = (stored.page_starts[page], stored.page_starts[page + 1]);
        let mut words = vec![0; (end - start) as usize];
        self.read(stored, start, &mut words).map(|()| Page(words))
    }

    /// The hypothesis with the highest Z_Bi at a pixel above the floor. `strips` must be in pixel order.
    pub fn best_hypothesis(&self, strips: &[StoredStrip], index: usize) -> Result<u32> {
        let stored = &strips[strips.partition_point(|stored| stored.first + stored.len <= index)];
        Ok(self.page(stored, (index - stored.first) / PAGE)?.hypothesis((index - stored.first) % PAGE))
    }

    fn read<T: bytemuck::Pod>(&self, stored: &StoredStrip, word: u32, out: &mut [T]) -> Result<()> {
        let offset = stored.offset + u64::from(word) * size_of::<u32>() as u64;
        self.file.read_exact_at(bytemuck::cast_slice_mut(out), offset).about(self.beside)
    }

    pub fn candidates(&self, stored: &StoredStrip) -> Result<Vec<PeakPixel>> {
        let mut candidates = vec![];
        self.read(
            stored,
            stored.page_starts[stored.page_starts.len() - 1],
            try_resize(&mut candidates, stored.candidates)?,
        )?;
        Ok(candidates)
    }
}

fn best_hypothesis(strip: &Strip, index: usize, z: f32) -> usize {
    strip.by_hypothesis.iter().position(|at| at.z_bi[index] == z).unwrap_or(0)
}
