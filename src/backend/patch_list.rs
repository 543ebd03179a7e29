//! A window's discs as shaders/sums.wgsl reads them.

use super::runs::PackedRun;
use super::sums::Tile;
use crate::sky::Patch;
use std::ops::Range;

/// llvmpipe ends a loop early after some 30,000 turns.
const MAX_RUNS: usize = 1 << 12;
/// A dispatch visits at most twice so many runs: a fraction of a second on a laptop, whose watchdog allows two.
const MAX_VISITS: usize = 1 << 27;
const MAX_CENTRES: usize = 1 << 22;
/// Well within the least that a device can bind.
const MAX_BYTES: usize = 1 << 24;

/// The shader's `Patch`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct PackedPatch {
    /// In its dispatch.
    centres_before: u32,
    /// Among the tile's.
    rows: [u32; 2],
    column: u32,
    width: u32,
    period: i32,
    runs: [u32; 2],
}

/// The part of a list that one dispatch sums.
#[derive(Default)]
pub(crate) struct Portion {
    pub patches: Range<usize>,
    pub centres: usize,
    pub visits: usize,
}

#[derive(Default)]
pub(crate) struct PatchList {
    pub wraps: bool,
    pub patches: Vec<PackedPatch>,
    pub runs: Vec<PackedRun>,
    pub portions: Vec<Portion>,
}

impl PatchList {
    /// For a tile that starts at `first_row`, and has so many planes to sum.
    pub fn add(&mut self, patch: &Patch, first_row: usize, planes: usize) {
        let centres = patch.rows.len() * patch.columns.len();
        for runs in patch.runs.chunks((MAX_VISITS / (centres * planes).max(1)).clamp(1, MAX_RUNS)) {
            if self.portions.last().is_none_or(|last| last.visits > MAX_VISITS || last.centres > MAX_CENTRES)
            {
                self.portions.push(Portion { patches: self.patches.len()..0, ..Portion::default() });
            }
            let Some(portion) = self.portions.last_mut() else { return };
            self.patches.push(PackedPatch {
                centres_before: portion.centres as u32,
                rows: [patch.rows.start, patch.rows.end].map(|row| (row - first_row) as u32),
                column: patch.columns.start as u32,
                width: patch.columns.len() as u32,
                period: patch.period,
                runs: [self.runs.len(), self.runs.len() + runs.len()].map(|run| run as u32),
            });
            self.runs.extend(runs.iter().map(PackedRun::from));
            portion.patches.end = self.patches.len();
            portion.centres += centres;
            portion.visits += centres * runs.len() * planes;
        }
    }

    pub fn is_full(&self) -> bool {
        size_of_val(&self.runs[..]) + size_of_val(&self.patches[..]) > MAX_BYTES
    }

    pub fn clear(&mut self) {
        self.patches.clear();
        self.runs.clear();
        self.portions.clear();
    }

    /// The twin of the shader, for one digit of one centre. Its row is counted among the tile's.
    pub fn sum(&self, tile: &Tile, plane: usize, row: usize, column: usize) -> i32 {
        let (prefixes, mut sum) = (tile.memory.prefixes(plane), 0_i32);
        for patch in &self.patches {
            let step = column.wrapping_sub(patch.column as usize);
            if step >= patch.width as usize || !(patch.rows[0]..patch.rows[1]).contains(&(row as u32)) {
                continue;
            }
            for run in &self.runs[patch.runs[0] as usize..patch.runs[1] as usize] {
                let Some(run_row) = tile.row(tile.held.start + row, run.row as isize) else { continue };
                let [start, end] = [run.start, run.end].map(|edge| {
                    let (column, len) =
                        (column as isize + edge.offset_at(step, patch.period), run_row.len as isize);
                    let turns = if self.wraps { column.div_euclid(len) } else { 0 };
                    let whole_rows = prefixes[run_row.index(len)].wrapping_mul(turns as i32);
                    prefixes[run_row.index(column - turns * len)].wrapping_add(whole_rows)
                });
                sum = sum.wrapping_add(end.wrapping_sub(start));
            }
        }
        sum
    }
}
