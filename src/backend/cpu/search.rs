//! Finds each null sky's highest Z_Bi. Two cheap upper bounds spare nearly every disc the exact Z_Bi.

use super::binomial::{z_bi, z_pl};
use super::likelihood::Split;
use super::scan::{Prefixes, Slot};
use crate::backend::constants::{NEARLY_ZERO, NOISE_BELOW, SEARCH_MARGIN};
use crate::backend::lanes::Lanes;
use crate::backend::runs::PackedEdge;
use crate::backend::trials::{Baseline, NullTile, OffSum, SEGMENT, SKIES, Segment};
use fearless_simd::{i32x16, prelude::*};

/// One value for each sky of a group, in the order of [`super::random::Words`].
type Group<S> = [Lanes<S>; 4];

/// The slots where a run starts and where it ends, for each centre of a segment.
pub(super) type Span = [[u32; SEGMENT]; 2];

/// The highest Z_Bi so far of each sky in a group.
pub(super) struct Highest<S: Simd> {
    z_bi: Group<S>,
    /// What [`squared_bound`] must exceed for a disc to have a chance of raising `z_bi`.
    limits: Group<S>,
}

impl<S: Simd> Highest<S> {
    #[inline(always)]
    pub fn load(simd: S, maxima: &[f32; SKIES]) -> Self {
        let z_bi = [0, 1, 2, 3]
            .map(|index| Lanes::load_array(simd, std::array::from_fn(|lane| maxima[4 * lane + index])));
        Self { z_bi, limits: [limit(z_bi[0]), limit(z_bi[1]), limit(z_bi[2]), limit(z_bi[3])] }
    }

    #[inline(always)]
    pub fn store(&self, maxima: &mut [f32; SKIES]) {
        *maxima = std::array::from_fn(|sky| self.z_bi[sky % 4][sky / 4]);
    }

    /// Updates the maxima with one disc, whose sums differ from `baseline` by `on` and `off`.
    #[inline(always)]
    fn test(&mut self, baseline: &Baseline, on: Group<S>, off: Group<S>, off_sum: OffSum) {
        let Baseline { n_on, n_off, excess, alpha } = *baseline;
        let (tau, q) = (1.0 / alpha, 1.0 / (alpha + 1.0));
        for index in 0..4 {
            let excess = off[index].mul_add(-alpha, on[index] + excess);
            let share = if off_sum == OffSum::Rest {
                excess * (1.0 / (n_on + n_off))
            } else {
                excess / (on[index] + off[index] + (n_on + n_off)).max(NEARLY_ZERO)
            };
            if squared_bound(excess, share, tau, q).simd_gt(self.limits[index]).any_true() {
                self.raise(index, [on[index] + n_on, off[index] + n_off, excess], alpha);
            }
        }
    }

    #[inline(never)]
    fn raise(&mut self, index: usize, [n_on, n_off, excess]: [Lanes<S>; 3], alpha: f32) {
        let (simd, highest) = (n_on.simd, self.z_bi[index]);
        simd.vectorize(
            #[inline(always)]
            || {
                let no_off = n_off.simd_lt(NOISE_BELOW);
                let n_off = no_off.select(Lanes::splat(simd, 0.0), n_off);
                let split = Split::new(n_on, n_off, Lanes::splat(simd, alpha), no_off.select(n_on, excess));
                // Z_Bi never exceeds Z_PL (Zubkov and Serov, 2013).
                let z_pl = z_pl(split);
                let wanted = z_pl.simd_gt(lowered(highest)) & n_on.simd_gt(0.0);
                if wanted.any_true() {
                    self.z_bi[index] = wanted.select(z_bi(simd, &split, z_pl, wanted).max(highest), highest);
                    self.limits[index] = limit(self.z_bi[index]);
                }
            },
        );
    }
}

/// An upper bound on Z_PL² if the excess is positive. `share` is the excess over n_on + n_off.
#[inline(always)]
fn squared_bound<S: Simd>(excess: Lanes<S>, share: Lanes<S>, tau: f32, q: f32) -> Lanes<S> {
    let share = share.max(0.0);
    excess * share * share.mul_add(q, tau)
}

#[inline(always)]
fn lowered<S: Simd>(z: Lanes<S>) -> Lanes<S> {
    z - z.abs().mul_add(SEARCH_MARGIN, SEARCH_MARGIN)
}

#[inline(always)]
fn limit<S: Simd>(highest: Lanes<S>) -> Lanes<S> {
    lowered(highest) * lowered(highest).abs()
}

pub(super) struct Search<'a> {
    pub tile: &'a NullTile<'a>,
    pub prefixes: &'a Prefixes<'a>,
    pub spans: &'a mut Vec<Span>,
}

impl Search<'_> {
    /// `off_sum` repeats the tile's value as a constant, so that each case is compiled on its own.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        segments: &[Segment],
        off_sum: OffSum,
        highest: &mut Highest<S>,
    ) {
        let (tile, zero) = (self.tile, Lanes::splat(simd, 0.0));
        let (weights, mut in_rings) = (&tile.weights, [[zero; 4]; SEGMENT]);
        for set in segments.chunks_exact(tile.segments.set_len) {
            let Segment { row, column, len, .. } = set[0];
            let (first, len) =
                ((tile.row_starts[row as usize] + column) as usize - tile.first_centre, len as usize);
            if off_sum == OffSum::Ring {
                self.find_spans(&set[set.len() - 1]);
                for (centre, in_ring) in in_rings.iter_mut().enumerate().take(len) {
                    *in_ring = self.term(simd, 1, centre);
                }
            }
            for (segment, baseline) in set.iter().zip(tile.baseline.chunks_exact(tile.centres)) {
                self.find_spans(segment);
                for (centre, baseline) in (0..SEGMENT).zip(&baseline[first..first + len]) {
                    if baseline.alpha == 0.0 {
                        continue;
                    }
                    let on = self.term(simd, 0, centre);
                    let mut off = match off_sum {
                        OffSum::Rest => [-on[0], -on[1], -on[2], -on[3]],
                        OffSum::Ring => in_rings[centre],
                        OffSum::Weighted => [zero; 4],
                    };
                    for digit in 0..if off_sum == OffSum::Weighted { weights.digit_count } else { 0 } {
                        let sums = self.term(simd, 1 + digit, centre);
                        for index in 0..4 {
                            off[index] = sums[index].mul_add(-weights.unit(digit), off[index]);
                        }
                    }
                    if off_sum == OffSum::Weighted {
                        let tau = 1.0 / baseline.alpha;
                        off = [off[0] * tau, off[1] * tau, off[2] * tau, off[3] * tau];
                    }
                    highest.test(baseline, on, off, off_sum);
                }
            }
        }
    }

    #[inline(always)]
    fn find_spans(&mut self, segment: &Segment) {
        let (tile, mask) = (self.tile, self.prefixes.plane_len as u32 - 1);
        let per_period = 1.0 / f64::from(segment.period);
        self.spans.clear();
        for run in &tile.segments.runs[segment.first_run as usize..segment.end_run as usize] {
            let row = segment.row.wrapping_add_signed(run.row) as usize;
            if let Some(&[start, end]) = tile.row_starts.get(row..).and_then(<[_]>::first_chunk) {
                let place = (start + row as u32, (end - start) as i32, mask);
                self.spans.push([
                    slots(run.start, segment, per_period, place),
                    slots(run.end, segment, per_period, place),
                ]);
            }
        }
    }

    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, term: usize, centre: usize) -> Group<S> {
        let [a, b, c, d] = if self.tile.weights.is_packed {
            let [first, second] = self.sum(simd, term, centre);
            // A negative low half has borrowed from the high one.
            [first << 16 >> 16, second << 16 >> 16, (first + 0x8000) >> 16, (second + 0x8000) >> 16]
        } else {
            let ([a, b], [c, d]) = (self.sum(simd, 2 * term, centre), self.sum(simd, 2 * term + 1, centre));
            [a, b, c, d]
        };
        [a.to_float(), b.to_float(), c.to_float(), d.to_float()]
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, plane: usize, centre: usize) -> [i32x16<S>; 2] {
        let (slots, mut sums) = (self.prefixes.plane(plane), [i32x16::splat(simd, 0); 2]);
        for [starts, ends] in self.spans.iter() {
            let (Slot(start), Slot(end)) = (&slots[starts[centre] as usize], &slots[ends[centre] as usize]);
            for half in 0..2 {
                sums[half] +=
                    i32x16::load_array_ref(simd, &end[half]) - i32x16::load_array_ref(simd, &start[half]);
            }
        }
        sums
    }
}

/// Where an edge is for each centre, in a row of `len` pixels whose slots start at `first`.
#[inline(always)]
fn slots(
    edge: PackedEdge,
    segment: &Segment,
    per_period: f64,
    (first, len, mask): (u32, i32, u32),
) -> [u32; SEGMENT] {
    // Adding this leaves a small whole number in the low bits, and unlike a cast it vectorises.
    const ALIGN: f64 = (3_u64 << 51) as f64;
    let mut columns: [i32; SEGMENT] =
        std::array::from_fn(|centre| segment.column as i32 + centre as i32 + edge.offset);
    if edge.drift != 0 {
        let start = f64::from(edge.drift) * f64::from(segment.step) + f64::from(edge.phase) + 0.5;
        for (centre, column) in (0..).zip(&mut columns) {
            let travel = (start + f64::from(edge.drift) * f64::from(centre)) * per_period;
            *column = column.wrapping_add((travel.floor() + ALIGN).to_bits() as i32);
        }
    }
    columns.map(|column| first.wrapping_add(column.max(0).min(len) as u32) & mask)
}
