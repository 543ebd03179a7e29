//! The kernel in SIMD, written once for all instruction sets.
//!
//! A module named after a shader mirrors that shader. Its functions are `#[inline(always)]` and use no closures
//! on lanes, because only code inlined into `dispatch!` is compiled for the chosen instruction set.

mod binomial;
mod draw;
mod fit;
mod likelihood;
mod logarithm;
mod queue;
mod random;
mod scan;
mod search;
mod series;
mod significance;
mod sums;
mod table;
mod tail;
mod trials;

pub(super) use random::Random;
pub(super) use sums::SimdTile;
pub(super) use trials::simulate;

use super::lanes::{LANES, Remainder};
use super::{Backend, FitTile, Fitted, Kind, NullTile, Pixels, Significances, Skies, Tile, UploadedTile};
use crate::Result;
use fearless_simd::{Level, Simd, dispatch};
use significance::significance;
use table::{Table, TableCache};

/// The CPU back end at one instruction set.
pub struct Cpu {
    instruction_set: &'static str,
    level: Level,
    tables: TableCache,
}

impl Cpu {
    /// One back end for each instruction set that this processor has, fastest first.
    pub fn all() -> Vec<Self> {
        let best = Level::new();
        let levels = [
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("AVX-512", best.as_avx512().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("AVX2", best.as_avx2().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("SSE4.2", best.as_sse4_2().map(Simd::level)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ("SSE2", best.as_sse2().map(Simd::level)),
            #[cfg(target_arch = "aarch64")]
            ("NEON", best.as_neon().map(Simd::level)),
            ("scalar", Some(Level::fallback())),
        ];
        let available = |(instruction_set, level): (_, Option<Level>)| {
            Some(Self { instruction_set, level: level?, tables: TableCache::default() })
        };
        levels.into_iter().filter_map(available).collect()
    }

    fn run(&self, pixels: Pixels, table: Option<&Table>, out: Significances) {
        dispatch!(self.level, simd => significance(simd, pixels, table, out));
    }
}

impl Default for Cpu {
    /// The fastest instruction set that this processor has.
    fn default() -> Self {
        Self::all().swap_remove(0)
    }
}

impl Backend for Cpu {
    fn kind(&self) -> Kind {
        Kind::Cpu
    }

    fn device(&self) -> &str {
        self.instruction_set
    }

    fn evaluate(&self, pixels: Pixels, mut out: Significances) -> Result<()> {
        let len = out.len();
        let tabulate = |grid: Pixels, out: Significances| self.run(grid, None, out);
        let table = pixels.table_alpha().and_then(|alpha| self.tables.get(alpha, len, tabulate));
        self.run(pixels, table.as_deref(), out.slice(0..len));

        let left = len % LANES;
        if left > 0 {
            let (mut z_pl, mut z_bi) = ([0.0; LANES], [0.0; LANES]);
            let padded = Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) };
            self.run(Remainder::new(pixels, len).pixels(), None, padded);
            out.z_pl[len - left..].copy_from_slice(&z_pl[..left]);
            if let Some(out) = out.z_bi {
                out[len - left..].copy_from_slice(&z_bi[..left]);
            }
        }
        Ok(())
    }

    fn upload<'a>(&'a self, tile: &'a Tile) -> Result<Box<dyn UploadedTile + 'a>> {
        Ok(Box::new(SimdTile { backend: self, level: self.level, tile }))
    }

    fn fit(&self, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
        fit::fit(self.level, tile, out)
    }

    fn simulate(&self, tile: &NullTile, skies: Skies) -> Result<()> {
        simulate(self.level, tile, skies)
    }
}
