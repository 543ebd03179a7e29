//! Lays patches out as shaders/sums.wgsl reads them.

use super::buffer::MAX_BINDING_BYTES;
use crate::backend::runs::PackedRun;
use crate::sky::Patch;

/// llvmpipe ends a loop early after some 30,000 turns.
const MAX_RUNS: usize = 1 << 12;
/// A dispatch visits at most twice so many runs: a fraction of a second on a laptop, whose watchdog allows two.
const MAX_VISITS: usize = 1 << 27;
const MAX_CENTRES: usize = 1 << 22;

#[derive(Default)]
pub(super) struct PatchList {
    pub centres: usize,
    visits: usize,
    /// The shader's `Patch`.
    pub patches: Vec<[u32; 7]>,
    pub runs: Vec<PackedRun>,
}

impl PatchList {
    /// Calls `flush` whenever the list is as long as one dispatch over so many planes should be.
    pub fn add(&mut self, patch: &Patch, first_row: usize, planes: usize, mut flush: impl FnMut(&mut Self)) {
        let (width, centres) = (patch.columns.len(), patch.rows.len() * patch.columns.len());
        for runs in patch.runs.chunks((MAX_VISITS / (centres * planes).max(1)).clamp(1, MAX_RUNS)) {
            let [row, first_run] = [patch.rows.start - first_row, self.runs.len()];
            let words = [
                self.centres,
                row,
                patch.columns.start,
                width,
                patch.period as usize,
                first_run,
                first_run + runs.len(),
            ];
            self.patches.push(words.map(|word| word as u32));
            self.runs.extend(runs.iter().map(PackedRun::from));
            self.centres += centres;
            self.visits += centres * runs.len() * planes;
            let is_long = size_of_val(&self.runs[..]) > MAX_BINDING_BYTES / 8;
            if is_long || self.visits > MAX_VISITS || self.centres > MAX_CENTRES {
                flush(self);
            }
        }
    }

    pub fn clear(&mut self) {
        (self.centres, self.visits) = (0, 0);
        self.patches.clear();
        self.runs.clear();
    }
}
