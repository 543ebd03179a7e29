//! Null skies on the CPU. A thread takes one group of skies through a whole tile.

use super::draw::draw;
use super::random::Random;
use super::scan::{Prefixes, Slot};
use super::search::{Highest, Search, Span};
use crate::backend::trials::{NullTile, OffSum, SKIES, Samplers, Skies};
use crate::parallel::try_fold;
use crate::{Result, memory};
use fearless_simd::{Level, Simd, dispatch};

/// The memory limit for all threads together. Very large discs get fewer threads to stay within it.
const SIDE_BY_SIDE_BYTES: usize = 1 << 31;

pub(crate) fn simulate(level: Level, tile: &NullTile, skies: Skies) -> Result<()> {
    let plane_len = Prefixes::plane_len(tile);
    let bytes = tile.weights.plane_count() * plane_len * size_of::<Slot>();
    memory::require(bytes, "the rows of the null skies")?;
    let threads = tile.control.threads.min(SIDE_BY_SIDE_BYTES / bytes);
    // On a tiny map a task takes several groups, since one is less work than scheduling it.
    let together = (4096 / tile.samplers.all.len()).max(1);
    let tasks = skies.maxima.chunks_mut(together).enumerate();
    try_fold(tasks, threads, |(memory, spans): &mut (Vec<Slot>, Vec<Span>), (task, groups)| {
        for (group, maxima) in groups.iter_mut().enumerate() {
            let random = Random {
                seed: skies.seed,
                first_sky: skies.first + ((task * together + group) * SKIES) as u64,
            };
            let prefixes = Prefixes::new(tile, plane_len, memory)?;
            dispatch!(level, simd => simulate_group(simd, tile, random, (prefixes, spans), maxima))?;
        }
        tile.advance(groups.len() * SKIES)
    })?;
    Ok(())
}

impl Samplers {
    /// Fills `deviations`, sky after sky of one group, with each sampler's count less its baseline count.
    pub(crate) fn draw_group(&self, seed: u64, first_sky: u64, deviations: &mut [i32]) {
        dispatch!(Level::new(), simd => for index in 0..self.all.len() {
            let words = draw(simd, self, index, Random { seed, first_sky });
            for (sky, deviation) in deviations[index..].iter_mut().step_by(self.all.len()).enumerate() {
                *deviation = words[sky % 4][sky / 4];
            }
        });
    }
}

#[inline(always)]
fn simulate_group<S: Simd>(
    simd: S,
    tile: &NullTile,
    random: Random,
    (mut prefixes, spans): (Prefixes, &mut Vec<Span>),
    maxima: &mut [f32; SKIES],
) -> Result<()> {
    let mut highest = Highest::load(simd, maxima);
    for stage in &tile.segments.stages {
        prefixes.draw_rows(simd, tile, random, stage.rows.end);
        let mut search = Search { tile, prefixes: &prefixes, spans };
        let segments = &tile.segments.all[stage.segments.clone()];
        match tile.weights.off_sum {
            OffSum::Rest => search.search(simd, segments, OffSum::Rest, &mut highest),
            OffSum::Weighted => search.search(simd, segments, OffSum::Weighted, &mut highest),
            OffSum::Ring => search.search(simd, segments, OffSum::Ring, &mut highest),
        }
        tile.control.proceed()?;
    }
    highest.store(maxima);
    Ok(())
}
