//! How a batch of null skies is cut into dispatches: each short enough for a watchdog, and wide enough for a
//! large GPU.

use super::Shader;
use crate::backend::trials::{NullTile, Segment};
use std::ops::Range;

/// A batch grows to this size, and beyond it only to give each thread of a warp its own quad of skies.
const BATCH_BYTES: usize = 1 << 27;
const WARP: usize = 32;
/// What a small card can spare.
const MAX_BATCH_BYTES: usize = 1 << 29;
pub(super) const MAX_SUBMISSION_SKIES: usize = 1 << 22;
/// Runs that the threads of one dispatch go through: a fraction of a second on a laptop.
const MAX_VISITS: usize = 3 << 27;
/// Rows are cut into parts until the scan has so many threads, or each row so many parts.
const SCAN_THREADS: usize = 1 << 18;
const MAX_ROW_PARTS: usize = 128;
/// One part in so many of a short search goes first. The maxima that it finds dismiss nearly all other discs.
const FIRST_SEARCH: usize = 8;

pub(super) struct Dispatch {
    pub shader: Shader,
    /// Pixels, rows or half segments.
    pub items: Range<usize>,
    pub threads: usize,
}

pub(super) struct BatchPlan {
    /// Groups of four skies. A power of two.
    pub quads: usize,
    /// Of all their prefix sums.
    pub bytes: usize,
    /// The threads that share the scan of one row. A power of two.
    pub row_parts: usize,
    /// The draw, the scan, and then the searches.
    pub dispatches: Vec<Dispatch>,
    /// Whether each search needs a submission of its own.
    pub is_long: bool,
}

impl BatchPlan {
    /// For a job of so many skies, on a device whose buffers hold so many bytes.
    pub fn new(tile: &NullTile, skies: usize, binding_bytes: usize) -> Self {
        let planes = tile.weights.plane_count();
        let quad_bytes = tile.first_slot(tile.row_count()) * planes * size_of::<[i32; 2]>();
        let quads = (BATCH_BYTES / quad_bytes).max(WARP).min(binding_bytes.min(MAX_BATCH_BYTES) / quad_bytes);
        // With four batches or more, the last wastes little.
        let quads = 1 << quads.min(skies.next_power_of_two().min(MAX_SUBMISSION_SKIES) / 16).max(1).ilog2();

        let (pixels, rows) = (tile.samplers.all.len(), tile.row_count() * planes);
        let row_parts = SCAN_THREADS.div_ceil(rows * quads).next_power_of_two().min(MAX_ROW_PARTS);
        let mut dispatches = vec![
            Dispatch { shader: Shader::Draw, items: 0..pixels, threads: pixels * quads },
            Dispatch { shader: Shader::Scan, items: 0..rows, threads: rows * quads * row_parts },
        ];

        let runs: usize = runs_by_set(tile).sum();
        let searches = (2 * runs * quads).div_ceil(MAX_VISITS);
        let shader =
            Shader::Search { off_sum: tile.weights.off_sum as u32, is_packed: tile.weights.is_packed };
        let ends = if searches > 1 {
            (1..=searches).map(|search| runs * search / searches).collect()
        } else {
            vec![runs / FIRST_SEARCH, runs]
        };
        let (mut sets, mut sets_done, mut runs_done) = (runs_by_set(tile), 0, 0);
        for end in ends {
            let first_set = sets_done;
            while runs_done < end {
                runs_done += sets.next().unwrap_or(end);
                sets_done += 1;
            }
            let items = 2 * first_set..2 * sets_done;
            if !items.is_empty() {
                dispatches.push(Dispatch { shader, threads: items.len() * quads, items });
            }
        }
        Self { quads, bytes: quads * quad_bytes, row_parts, dispatches, is_long: searches > 1 }
    }

    /// The most turns that the loops of any thread take.
    pub fn most_turns(&self, tile: &NullTile) -> usize {
        // A draw takes few. A search may also need Z_Bi, which has a loop of its own, for four skies of four centres.
        const Z_BI_TURNS: usize = 4 * 4 * 12;
        let longest_row = tile.row_starts.array_windows().map(|[start, end]| end - start).fold(0, u32::max);
        let part = longest_row as usize / self.row_parts;
        let scan = part / 4 + if self.row_parts > 1 { part / 4 + self.row_parts } else { 0 };
        scan.max(runs_by_set(tile).fold(0, usize::max) + tile.hypothesis_count() * Z_BI_TURNS)
    }
}

/// The runs that a searching thread goes through, for each set of segments.
fn runs_by_set(tile: &NullTile) -> impl Iterator<Item = usize> {
    let runs = |segment: &Segment| (segment.end_run - segment.first_run) as usize + 1;
    let sets = tile.segments.all.chunks(tile.segments.set_len);
    sets.map(move |set| set.iter().map(runs).sum::<usize>() * tile.weights.plane_count())
}
