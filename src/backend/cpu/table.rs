//! A lookup table of the kernel's results for small whole counts at one alpha, which speeds up sparse maps.

use crate::backend::grid::{GRID_PIXELS, Grid};
use crate::backend::lanes::{LANES, Lanes, Mask, load};
use crate::backend::pixels::{Pixels, Significances, Values};
use fearless_simd::{i32x16, prelude::*, u64x8};
use std::sync::{Arc, Mutex, PoisonError};

pub(super) struct Table {
    grid: Grid,
    /// Z_PL and Z_Bi side by side, so that one load fetches both.
    entries: Vec<u64>,
}

impl Table {
    fn new(grid: Grid, evaluate: impl FnOnce(Pixels, Significances)) -> Self {
        let (mut z_pl, mut z_bi) = (vec![0.0; GRID_PIXELS], vec![0.0; GRID_PIXELS]);
        grid.with_pixels(|pixels| evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) }));
        let entries = z_pl.into_iter().zip(z_bi).map(|pair| bytemuck::cast(<[f32; 2]>::from(pair))).collect();
        Self { grid, entries }
    }

    /// Fills `out` up to the first group of lanes that the table cannot answer, and says how far that is.
    #[inline(always)]
    pub fn look_up<S: Simd>(&self, simd: S, pixels: Pixels, mut out: Significances) -> usize {
        let mut start = 0;
        while start < out.len()
            && let Some((z_pl, z_bi)) = self.look_up_group(simd, &pixels, start)
        {
            z_pl.store_slice(&mut out.z_pl[start..start + LANES]);
            if let Some(out) = &mut out.z_bi {
                z_bi.store_slice(&mut out[start..start + LANES]);
            }
            start += LANES;
        }
        start
    }

    /// Z_PL and Z_Bi for the pixels from `start` on, if each is in the table or has no data.
    #[inline(always)]
    fn look_up_group<S: Simd>(&self, simd: S, pixels: &Pixels, start: usize) -> Option<(Lanes<S>, Lanes<S>)> {
        let (n_on, whole_on) = whole_below(simd, pixels.n_on, start, self.grid.n_on_limit);
        let (n_off, whole_off) = whole_below(simd, pixels.n_off, start, self.grid.n_off_limit);
        let position = n_on.mul_add(self.grid.n_off_limit as f32, n_off);
        let no_data = position.is_nan();
        if !((whole_on & whole_off) | no_data).all_true() {
            return None;
        }
        let entries: &[u64; GRID_PIXELS] = self.entries.first_chunk()?;
        let indices = position.to_int::<i32x16<S>>() & (GRID_PIXELS as i32 - 1);
        let mut pairs = [[0; 8]; 2];
        for (pair, &index) in pairs.as_flattened_mut().iter_mut().zip(indices.as_slice()) {
            *pair = entries[usize::from(index as u16)];
        }
        let low: Lanes<S> = u64x8::load_array(simd, pairs[0]).bitcast();
        let high: Lanes<S> = u64x8::load_array(simd, pairs[1]).bitcast();
        let (z_pl, z_bi) = low.deinterleave(high);
        let nan = Lanes::splat(simd, f32::NAN);
        Some((no_data.select(nan, z_pl), no_data.select(nan, z_bi)))
    }
}

/// Sixteen counts, and which of them are exactly a whole number from 0 to below `limit`.
#[inline(always)]
fn whole_below<S: Simd>(simd: S, counts: Values, start: usize, limit: u32) -> (Lanes<S>, Mask<S>) {
    let (narrow, wide) = load(simd, counts, start);
    let nearest = (narrow.to_int::<i32x16<S>>() & (limit as i32 - 1)).to_float::<Lanes<S>>();
    let whole = if let Values::F32(_) = counts {
        nearest.simd_eq(narrow)
    } else {
        let (low, high) = nearest.widen();
        low.simd_eq(wide.0).narrow(high.simd_eq(wide.1))
    };
    (narrow, whole)
}

/// Holds the tables for the latest alphas, and makes each only once enough pixels have come to repay it.
#[derive(Default)]
pub(super) struct TableCache(Mutex<[Entry; 3]>);

#[derive(Default)]
struct Entry {
    alpha: f64,
    pixels_seen: usize,
    table: Option<Arc<Table>>,
}

impl TableCache {
    pub fn get(
        &self,
        alpha: f64,
        pixels: usize,
        evaluate: impl FnOnce(Pixels, Significances),
    ) -> Option<Arc<Table>> {
        // Three entries, since a systematic on alpha alternates among three values.
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = entries.iter().position(|entry| entry.alpha == alpha).unwrap_or_else(|| {
            entries.rotate_right(1);
            entries[0] = Entry { alpha, ..Entry::default() };
            0
        });
        let entry = &mut entries[place];
        entry.pixels_seen = entry.pixels_seen.saturating_add(pixels);
        if entry.table.is_none() && entry.pixels_seen > GRID_PIXELS {
            entry.table = Some(Arc::new(Table::new(Grid::new(alpha), evaluate)));
        }
        entry.table.clone()
    }
}
