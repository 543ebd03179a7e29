//! Adds up the digits of each disc's runs, for many neighbouring centres at once.

use crate::Result;
use crate::backend::Backend;
use crate::backend::lanes::LANES;
use crate::backend::sums::{Band, Outcomes, PAD, Summer};
use crate::sky::{Edge, Footprint, Patch, Window};
use fearless_simd::{Level, dispatch, i32x16, prelude::*};
use std::ops::Range;

/// Sums in SIMD, and has a back end evaluate the results.
pub(crate) struct SimdSummer<'a, B: ?Sized> {
    pub backend: &'a B,
    pub level: Level,
    pub band: &'a Band<'a>,
}

/// A run that does not drift, for one row of centres.
struct Rigid {
    row: PaddedRow,
    start: isize,
    end: isize,
}

#[derive(Clone, Copy)]
struct PaddedRow {
    first: usize,
    len: usize,
}

impl PaddedRow {
    /// The prefix sums from a column on, wherever that is.
    #[inline(always)]
    fn at<const N: usize>(self, prefixes: &[i32], column: isize) -> &[i32; N] {
        let index = self.first.wrapping_add_signed(column.max(-(PAD as isize)).min(self.len as isize));
        prefixes[index..index + N].first_chunk().unwrap_or(&[0; N])
    }
}

impl<B: Backend + ?Sized> Summer for SimdSummer<'_, B> {
    fn evaluate(&self, window: &Window, out: &mut Outcomes) -> Result<()> {
        let band = self.band;
        let (sums, outcomes) = out.prepare(band, window.pixels.len())?;
        if let Some(background) = &band.background {
            self.sum(background, window, band.planes(false), sums);
        }
        for (discs, outcome) in band.discs.iter().zip(outcomes) {
            self.sum(discs, window, band.planes(true), sums);
            outcome.combine_digits(band, window, sums);
            let (pixels, significances) = outcome.for_evaluation();
            self.backend.evaluate(pixels, significances)?;
        }
        Ok(())
    }
}

impl<B: ?Sized> SimdSummer<'_, B> {
    fn sum(&self, footprint: &Footprint, window: &Window, planes: Range<usize>, sums: &mut [i32]) {
        let (mut rigid, mut drifting) = (vec![], vec![]);
        footprint.patches(window, &mut |patch| dispatch!(self.level, simd => {
            for row in patch.rows.clone() {
                rigid.clear();
                for run in patch.runs.iter().filter(|run| !run.drifts()) {
                    if let Some((first, len)) = self.band.row(row, run.row) {
                        rigid.push(Rigid { row: PaddedRow { first, len }, start: run.start.offset, end: run.end.offset });
                    }
                }
                let first = self.band.rows.start(row) + patch.columns.start - window.pixels.start;
                for plane in planes.clone() {
                    let prefixes = self.band.stored.prefixes(plane);
                    let out = &mut sums[plane * window.pixels.len() + first..][..patch.columns.len()];
                    let column = patch.columns.start as isize;
                    match out.len() {
                        0..=LANES => sum_rigid::<_, 1>(simd, prefixes, &rigid, column, out),
                        _ => sum_rigid::<_, { PAD / LANES }>(simd, prefixes, &rigid, column, out),
                    }
                    if rigid.len() < patch.runs.len() && patch.period > 1 {
                        self.add_drifting(simd, prefixes, &patch, &mut drifting, out);
                    }
                }
            }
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
            if let Some((first, len)) = self.band.row(patch.rows.start, run.row) {
                let row = PaddedRow { first, len };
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

/// Keeps the sums of so many groups of lanes in registers while it goes through the runs.
#[inline(always)]
fn sum_rigid<S: Simd, const GROUPS: usize>(
    simd: S,
    prefixes: &[i32],
    runs: &[Rigid],
    column: isize,
    out: &mut [i32],
) {
    for (column, out) in (column..).step_by(GROUPS * LANES).zip(out.chunks_mut(GROUPS * LANES)) {
        let mut sums = [i32x16::splat(simd, 0); GROUPS];
        for run in runs {
            let start = run.row.at::<PAD>(prefixes, column + run.start).as_chunks().0;
            let end = run.row.at::<PAD>(prefixes, column + run.end).as_chunks().0;
            for group in 0..GROUPS {
                sums[group] +=
                    i32x16::load_array_ref(simd, &end[group]) - i32x16::load_array_ref(simd, &start[group]);
            }
        }
        for (sum, out) in sums.iter().zip(out.chunks_mut(LANES)) {
            match out.first_chunk_mut() {
                Some(whole) => sum.store_array(whole),
                None => out.copy_from_slice(&sum.as_slice()[..out.len()]),
            }
        }
    }
}

/// Follows a drifting edge, a group of lanes at a time. The lanes' offsets differ by little, so a few
/// shifted loads do the work of a gather.
struct Walk<S: Simd> {
    /// The least offset among the lanes, plus the first lane's column, and its phase.
    column: isize,
    phase: i32,
    /// How they change from group to group.
    step: Edge,
    period: i32,
    /// Each lane's lead over the least, in parts of the period.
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
        let mut values = i32x16::load_array_ref(simd, row.at(prefixes, self.column));
        for shift in 1..self.shifts + 1 {
            let shifted = i32x16::load_array_ref(simd, row.at(prefixes, self.column + shift as isize));
            values = self.leads.simd_gt(shift * self.period - self.phase - 1).select(shifted, values);
        }
        self.phase += self.step.phase;
        let carries = self.phase >= self.period;
        self.phase -= if carries { self.period } else { 0 };
        self.column += self.step.offset + isize::from(carries);
        values
    }
}
