//! Disc sums from the rows' integer prefix sums, for many neighbouring centres at once.

use crate::Result;
use crate::backend::Backend;
use crate::backend::lanes::LANES;
use crate::backend::sums::{PAD, PaddedRow, Tile, UploadedTile, Wanted, WindowResults};
use crate::parallel::chunks;
use crate::sky::{Edge, Footprint, Patch, Run, Window};
use fearless_simd::{Level, dispatch, i32x16, prelude::*};
use std::ops::Range;

/// Sums in SIMD, and has a back end evaluate the results.
pub(crate) struct SimdTile<'a, B: ?Sized> {
    pub backend: &'a B,
    pub level: Level,
    pub tile: &'a Tile<'a>,
}

#[inline(always)]
fn lanes<const N: usize>(prefixes: &[i32], index: usize) -> &[i32; N] {
    prefixes[index..index + N].first_chunk().unwrap_or(&[0; N])
}

impl<B: Backend + ?Sized> UploadedTile for SimdTile<'_, B> {
    fn evaluate(&self, window: &Window, wanted: Wanted, out: &mut WindowResults) -> Result<()> {
        let tile = self.tile;
        let (sums, outcomes) = out.prepare(tile, window.pixels.len())?;
        if let Some(background) = &tile.background {
            self.sum(background, window, tile.planes(false), sums);
        }
        for (discs, outcome) in tile.discs.iter().zip(outcomes) {
            self.sum(discs, window, tile.planes(true), sums);
            tile.control.proceed()?;
            outcome.combine_digits(tile, window, sums);
            if wanted != Wanted::Sums {
                let (pixels, significances) = outcome.for_evaluation();
                self.backend.evaluate(pixels, significances)?;
            }
        }
        Ok(())
    }
}

impl<B: ?Sized> SimdTile<'_, B> {
    fn sum(&self, footprint: &Footprint, window: &Window, planes: Range<usize>, sums: &mut [i32]) {
        let (tile, len) = (self.tile, window.pixels.len());
        let (mut spans, mut drifting) = (vec![], vec![]);
        let place = |row, column| tile.rows.start(row) + column - window.pixels.start;
        footprint.patches(window, &mut |patch| dispatch!(self.level, simd => {
            let is_held = |run: &Run| {
                tile.row(patch.rows.start, run.row).is_some() && tile.row(patch.rows.end - 1, run.row).is_some()
            };
            // Away from the map's first and last rows, a patch's rows differ only by a stride.
            let is_inside = patch.rows.len() > 1 && patch.runs.first().is_some_and(is_held) && patch.runs.last().is_some_and(is_held);
            let width = tile.rows.pixels(patch.rows.start..patch.rows.start + 1).len();
            for rows in chunks(patch.rows.clone(), if is_inside { patch.rows.len() } else { 1 }) {
                for columns in chunks(patch.columns.clone(), PAD) {
                    self.find_spans(&patch, rows.start, columns.start as isize, &mut spans);
                    for plane in planes.clone() {
                        let (prefixes, first) = (tile.memory.prefixes(plane), plane * len + place(rows.start, columns.start));
                        for step in 0..rows.len() {
                            let prefixes = &prefixes[step * (width + 2 * PAD)..];
                            let out = &mut sums[first + step * width..][..columns.len()];
                            match out.len() {
                                1 => sum_spans::<1>(prefixes, &spans, out),
                                2..=4 => sum_spans::<4>(prefixes, &spans, out),
                                5..=8 => sum_spans::<8>(prefixes, &spans, out),
                                9..=16 => sum_spans::<16>(prefixes, &spans, out),
                                _ => sum_spans::<PAD>(prefixes, &spans, out),
                            }
                        }
                    }
                }
            }
            if patch.period > 1 && patch.runs.iter().any(Run::drifts) {
                for plane in planes.clone() {
                    let out = &mut sums[plane * len + place(patch.rows.start, patch.columns.start)..][..patch.columns.len()];
                    self.add_drifting(simd, tile.memory.prefixes(plane), &patch, &mut drifting, out);
                }
            }
        }));
    }

    /// Finds where each run without drift starts and ends in the prefix sums, for the centre at `row`, `column`.
    #[inline(always)]
    fn find_spans(&self, patch: &Patch, row: usize, column: isize, spans: &mut Vec<[usize; 2]>) {
        spans.clear();
        spans.extend(patch.runs.iter().map(|run| match self.tile.row(row, run.row) {
            Some(row) if !run.drifts() => {
                [row.index(column + run.start.offset), row.index(column + run.end.offset)]
            }
            _ => [0; 2],
        }));
    }

    #[inline(always)]
    fn add_drifting<S: Simd>(
        &self,
        simd: S,
        prefixes: &[i32],
        patch: &Patch,
        sums: &mut Vec<[i32; LANES]>,
        out: &mut [i32],
    ) {
        sums.clear();
        sums.resize(out.len().div_ceil(LANES), [0; LANES]);
        for run in patch.runs.iter().filter(|run| run.drifts()) {
            if let Some(row) = self.tile.row(patch.rows.start, run.row) {
                let (mut start, mut end) =
                    (Walk::new(simd, run.start, patch), Walk::new(simd, run.end, patch));
                for sum in sums.iter_mut() {
                    let run = end.next(row, prefixes) - start.next(row, prefixes);
                    (i32x16::load_array_ref(simd, sum) + run).store_array(sum);
                }
            }
        }
        out.iter_mut().zip(sums.as_flattened()).for_each(|(out, &sum)| *out = out.wrapping_add(sum));
    }
}

/// Keeps the sums of `N` centres in registers while it goes through the runs.
#[inline(always)]
fn sum_spans<const N: usize>(prefixes: &[i32], spans: &[[usize; 2]], out: &mut [i32]) {
    let mut sums = [0_i32; N];
    for &[start, end] in spans {
        let (start, end) = (lanes::<N>(prefixes, start), lanes::<N>(prefixes, end));
        for lane in 0..N {
            sums[lane] = sums[lane].wrapping_add(end[lane].wrapping_sub(start[lane]));
        }
    }
    match out.first_chunk_mut() {
        Some(whole) => *whole = sums,
        None => out.copy_from_slice(&{ sums }[..out.len()]),
    }
}

/// Follows a drifting edge, a group of lanes at a time. The lanes' offsets differ by little, so a few
/// shifted loads do the work of a gather.
struct Walk<S: Simd> {
    /// The least offset among the lanes, plus the first lane's column, and its phase.
    column: isize,
    phase: i32,
    /// The change in `column` and `phase` from one group to the next.
    step: Edge,
    period: i32,
    /// How far each lane's edge is ahead of the least one, in units of 1 / `period` pixels.
    leads: i32x16<S>,
    shifts: i32,
}

impl<S: Simd> Walk<S> {
    #[inline(always)]
    fn new(simd: S, edge: Edge, patch: &Patch) -> Self {
        let (period, last_lane) = (patch.period, LANES.min(patch.columns.len()) - 1);
        let least_lane = if edge.drift < 0 { last_lane } else { 0 };
        let least = edge.advanced(least_lane, period);
        Self {
            column: patch.columns.start as isize + least.offset,
            phase: least.phase,
            step: Edge { offset: LANES as isize, phase: 0, ..edge }.advanced(LANES, period),
            period,
            leads: i32x16::from_fn(simd, |lane| (lane as i32 - least_lane as i32) * edge.drift),
            shifts: (edge.drift.abs() * last_lane as i32 + period - 1) / period,
        }
    }

    #[inline(always)]
    fn next(&mut self, row: PaddedRow, prefixes: &[i32]) -> i32x16<S> {
        let simd = self.leads.simd;
        let mut values = i32x16::load_array_ref(simd, lanes(prefixes, row.index(self.column)));
        for shift in 1..self.shifts + 1 {
            let shifted =
                i32x16::load_array_ref(simd, lanes(prefixes, row.index(self.column + shift as isize)));
            values = self.leads.simd_gt(shift * self.period - self.phase - 1).select(shifted, values);
        }
        self.phase += self.step.phase;
        let carries = self.phase >= self.period;
        self.phase -= if carries { self.period } else { 0 };
        self.column += self.step.offset + isize::from(carries);
        values
    }
}
