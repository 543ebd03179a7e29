//! A tile's discs, traced once for all skies, as short stretches of centres that share their runs.

use super::SEGMENT;
use crate::backend::runs::PackedRun;
use crate::error::bad;
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::sky::{Footprint, Rows, Window};
use crate::{Result, memory};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Rows of centres that are processed together, so that their discs share cached prefix sums.
const STAGE_ROWS: usize = 16;

/// Up to [`SEGMENT`] neighbouring centres of one patch.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Segment {
    /// Counted from the tile's first row.
    pub row: u32,
    pub column: u32,
    pub len: u32,
    /// The number of the patch's columns before this segment.
    pub step: u32,
    pub period: i32,
    pub first_run: u32,
    pub end_run: u32,
}

#[derive(Default)]
pub(crate) struct Segments {
    /// In sets of `set_len` with the same centres: one for each hypothesis, then one for any ring.
    pub all: Vec<Segment>,
    pub set_len: usize,
    pub runs: Vec<PackedRun>,
    pub stages: Vec<Stage>,
}

pub(crate) struct Stage {
    pub segments: Range<usize>,
    /// The rows of the tile that the stage's discs and rings reach.
    pub rows: Range<usize>,
}

/// `len` as a 32-bit index, which the back ends use. Fails if it is too large.
pub(crate) fn index(len: usize) -> Result<u32> {
    u32::try_from(len)
        .ok()
        .filter(|&len| len < 1 << 29)
        .ok_or_else(|| bad!("the discs are too large to be simulated"))
}

impl Segments {
    /// Leaves out the segments in which no centre `is_tested`.
    pub fn new(
        rows: &Rows,
        centres: Range<usize>,
        held: Range<usize>,
        footprints: &[Footprint],
        is_tested: impl Fn(usize) -> bool + Sync,
        control: Control,
    ) -> Result<Self> {
        let bytes = AtomicUsize::new(0);
        let stages = try_map(chunks(centres, STAGE_ROWS), control.threads, |centres| {
            let stage = Self::stage(rows, centres, &held, footprints, &is_tested);
            // Twice the size, since the stages are copied into one list below.
            let own = 2 * (size_of_val(&stage.runs[..]) + size_of_val(&stage.all[..]));
            memory::require(own + bytes.fetch_add(own, Ordering::Relaxed), "the discs of the null skies")?;
            control.proceed().map(|()| stage)
        })?;
        let mut whole = Self { set_len: footprints.len(), ..Self::default() };
        for Self { all, runs, stages, .. } in stages {
            let (before, start) = (index(whole.runs.len())?, whole.all.len());
            whole.all.extend(all.into_iter().map(|segment| Segment {
                first_run: before + segment.first_run,
                end_run: before + segment.end_run,
                ..segment
            }));
            whole.runs.extend(runs);
            let segments = start..whole.all.len();
            whole
                .stages
                .extend(stages.into_iter().map(|stage| Stage { segments: segments.clone(), ..stage }));
        }
        Ok(whole)
    }

    fn stage(
        rows: &Rows,
        centres: Range<usize>,
        held: &Range<usize>,
        footprints: &[Footprint],
        is_tested: impl Fn(usize) -> bool,
    ) -> Self {
        let width = |row: usize| rows.pixels(row..row + 1).len();
        let widest = centres.clone().map(width).fold(1, usize::max);
        let window =
            Window { rows: centres.clone(), columns: 0..widest, pixels: rows.pixels(centres.clone()) };
        let place =
            |row: usize, column: usize| (rows.start(row) + column - window.pixels.start) * footprints.len();

        // The first patch is an empty one, for pixels that are off the sky.
        let (mut patches, mut runs) = (vec![Segment { period: 1, ..Segment::default() }], vec![]);
        let mut owners = vec![0_u32; window.pixels.len() * footprints.len()];
        let mut reached = centres.clone();
        for (number, footprint) in footprints.iter().enumerate() {
            footprint.patches(&window, &mut |patch| {
                for row in patch.rows.clone() {
                    for column in patch.columns.clone() {
                        owners[place(row, column) + number] = patches.len() as u32;
                    }
                }
                let first_run = runs.len() as u32;
                for run in patch.runs {
                    reached.start = reached.start.min(patch.rows.start.saturating_add_signed(run.row));
                    reached.end = reached.end.max(patch.rows.end.saturating_add_signed(run.row));
                    runs.push(PackedRun::from(run));
                }
                let (column, end_run) = (patch.columns.start as u32, runs.len() as u32);
                patches.push(Segment {
                    column,
                    period: patch.period,
                    first_run,
                    end_run,
                    ..Segment::default()
                });
            });
        }

        let owners_at = |row, column| &owners[place(row, column)..][..footprints.len()];
        let mut stretches = vec![];
        for row in centres {
            let mut column = 0;
            while column < width(row) {
                let goes_on =
                    |&next: &usize| next % SEGMENT != 0 && owners_at(row, next) == owners_at(row, column);
                let len = 1 + (column + 1..width(row)).take_while(goes_on).count();
                if (column..column + len).any(|column| is_tested(rows.start(row) + column)) {
                    stretches.push((column * widest / width(row) / SEGMENT, row, column, len));
                }
                column += len;
            }
        }
        stretches.sort_unstable();
        let all = stretches.into_iter().flat_map(|(_, row, column, len)| {
            let patches = &patches;
            owners_at(row, column).iter().map(move |&owner| {
                let (patch, row, column) =
                    (patches[owner as usize], (row - held.start) as u32, column as u32);
                Segment { row, column, len: len as u32, step: column - patch.column, ..patch }
            })
        });
        let rows = reached.start.max(held.start) - held.start..reached.end.min(held.end) - held.start;
        Self {
            all: all.collect(),
            set_len: footprints.len(),
            runs,
            stages: vec![Stage { segments: 0..0, rows }],
        }
    }
}
