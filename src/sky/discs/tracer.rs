//! Finding discs exactly, from the directions of the pixels that may be in them.

use super::Run;
use super::balls::{Ball, SIDE, distance};
use crate::sky::wcs::Direction;
use fearless_simd::{f32x16, prelude::*};

/// The x, y and z of one block row's unit vectors, minus a nearby point so that f32 is enough. NaN off the sky.
pub(super) type Offsets = [[f32; SIDE]; 3];

/// A block that some discs may touch.
#[derive(Clone, Copy)]
pub(super) struct Neighbour<'a> {
    /// Its first column and row.
    pub corner: [isize; 2],
    pub ball: Ball,
    pub strain: [f32; 2],
    /// The pixels' unit vectors, relative to the ball's centre.
    pub rows: &'a [Offsets; SIDE],
}

impl Neighbour<'_> {
    /// The pixel in this column and row of the block.
    #[inline(always)]
    pub fn point(&self, [column, row]: [usize; 2]) -> Ball {
        let ([x, y, z], from) = (&self.rows[row], self.ball.centre);
        Ball::point([
            from[0] + f64::from(x[column]),
            from[1] + f64::from(y[column]),
            from[2] + f64::from(z[column]),
        ])
    }
}

/// Traces a disc as a bit string, in slots of 16 bits. A slot is one row of a block, a stretch of any length
/// that is inside every disc, or a gap. Runs start and end where the bits change.
#[derive(Default)]
pub(super) struct Tracer {
    /// The point that offsets are from.
    origin: [f64; 3],
    /// The squares of the inner and outer radius, as chord lengths on the unit sphere.
    squares: [f32; 2],
    /// Each slot's first column and its row, in order of row and column.
    slots: Vec<[isize; 2]>,
    bits: Vec<u16>,
    /// The slots whose bits differ from disc to disc, with their pixels' offsets.
    uncertain: Vec<(usize, Offsets)>,
    /// For each nearby block in a row of blocks: its index, and masks of its rows in some disc and in every disc.
    touched: Vec<(usize, [u16; 2])>,
    /// The positions in the bit string where the bit changes.
    changes: Vec<u32>,
    runs: Vec<Run>,
}

impl Tracer {
    /// Prepares to trace discs centred in `centres`, and returns the greatest strain (change of scale) they meet.
    /// `neighbours` must be in order of row and column.
    #[inline(always)]
    pub fn focus<S: Simd>(
        &mut self,
        simd: S,
        centres: Ball,
        chords: [f64; 2],
        neighbours: &[Neighbour],
    ) -> [f32; 2] {
        // The margin allows for rounding, and for reusing a disc at nearby centres.
        let spread = centres.radius * 1.001 + 0.01 * chords[1];
        let [near, certain] =
            [[chords[0] - spread, chords[1] + spread], [chords[0] + spread, chords[1] - spread]];
        let certain = [if chords[0] > 0.0 { certain[0] } else { -1.0 }, certain[1]];
        let square = |chord: f64| (chord * chord.abs()) as f32;
        (self.origin, self.squares) = (centres.centre, chords.map(square));
        self.slots.clear();
        self.bits.clear();
        self.uncertain.clear();

        let mut strain = [0.0_f32; 2];
        for blocks in neighbours.chunk_by(|one, next| one.corner[1] == next.corner[1]) {
            self.touched.clear();
            for (index, block) in blocks.iter().enumerate() {
                let apart = distance(centres.centre, block.ball.centre);
                let (nearest, furthest) = ((apart - block.ball.radius).max(0.0), apart + block.ball.radius);
                let mut rows = [0; 2];
                if nearest >= certain[0] && furthest <= certain[1] {
                    rows = [u16::MAX; 2];
                } else if nearest <= near[1] && furthest >= near[0] {
                    // Widen the bounds by the rounding error of the f32 offsets.
                    let near = [near[0] - 1e-6 * furthest, near[1] + 1e-6 * furthest].map(square);
                    let (from, certain) = (self.shift(block), certain.map(square));
                    for (row, offsets) in block.rows.iter().enumerate() {
                        let squares = squared_distances(simd, offsets, from);
                        rows[0] |=
                            u16::from((squares.simd_ge(near[0]) & squares.simd_le(near[1])).any_true())
                                << row;
                        rows[1] |=
                            u16::from((squares.simd_ge(certain[0]) & squares.simd_le(certain[1])).all_true())
                                << row;
                    }
                }
                if rows[0] != 0 {
                    self.touched.push((index, rows));
                }
                // A ring's hole counts too, since the distances to the ring run through it.
                if rows[0] != 0 || nearest < near[0] {
                    strain = [strain[0].max(block.strain[0]), strain[1].max(block.strain[1])];
                }
            }
            self.add_slots(simd, blocks);
        }
        self.bits.resize(self.bits.len().next_multiple_of(4), 0);
        self.changes.resize(self.changes.len().max((self.bits.len() + 1) * SIDE), 0);
        strain
    }

    /// `origin` relative to the centre of the block's ball.
    #[inline(always)]
    fn shift(&self, block: &Neighbour) -> [f32; 3] {
        difference(self.origin, block.ball.centre)
    }

    #[inline(always)]
    fn add_slots<S: Simd>(&mut self, simd: S, blocks: &[Neighbour]) {
        let mut rows = self.touched.iter().fold(0, |rows, (_, [near, _])| rows | near);
        while rows != 0 {
            let row = rows.trailing_zeros() as usize;
            rows &= rows - 1;
            for &(index, [_, whole]) in self.touched.iter().filter(|(_, [near, _])| near >> row & 1 == 1) {
                let (block, is_certain) = (&blocks[index], whole >> row & 1 == 1);
                let start = [block.corner[0], block.corner[1] + row as isize];
                // The string always ends with a gap slot. Drop it if this slot starts right there.
                let follows = self.slots.pop_if(|gap| *gap == start).and_then(|_| self.bits.pop()).is_some();
                if !is_certain {
                    let (mut offsets, shift) = (block.rows[row], self.shift(block));
                    for (offsets, shift) in offsets.iter_mut().zip(shift) {
                        (f32x16::load_array_ref(simd, offsets) - shift).store_array(offsets);
                    }
                    self.uncertain.push((self.bits.len(), offsets));
                }
                if !(is_certain && follows && self.bits.last() == Some(&u16::MAX)) {
                    self.slots.push(start);
                    self.bits.push(if is_certain { u16::MAX } else { 0 });
                }
                self.slots.push([start[0] + SIDE as isize, start[1]]);
                self.bits.push(0);
            }
        }
    }

    /// The disc round a pixel, given by its block and its place there.
    #[inline(always)]
    pub fn trace<S: Simd>(&mut self, simd: S, block: &Neighbour, [column, row]: [usize; 2]) -> &[Run] {
        // The same subtraction as for its slot, so the pixel is at a distance of exactly 0.
        let ([x, y, z], shift) = (&block.rows[row], self.shift(block));
        let centre = [x[column] - shift[0], y[column] - shift[1], z[column] - shift[2]];
        let ([inner, outer], bits) = (self.squares, &mut self.bits[..]);
        for (slot, offsets) in &self.uncertain {
            let squares = squared_distances(simd, offsets, centre);
            bits[*slot] = (squares.simd_ge(inner) & squares.simd_le(outer)).to_bitmask() as u16;
        }

        let (mut count, mut carry, places) = (0, 0, &mut self.changes[..]);
        for (first, &[a, b, c, d]) in (0..).step_by(64).zip(bits.as_chunks().0) {
            let word = u64::from(a) | u64::from(b) << 16 | u64::from(c) << 32 | u64::from(d) << 48;
            let mut changes = word ^ (word << 1 | carry);
            carry = word >> 63;
            let end = count + changes.count_ones() as usize;
            // A word seldom has over four changes. Always writing four avoids an unpredictable branch.
            loop {
                for place in &mut places[count..count + 4] {
                    *place = first + changes.trailing_zeros();
                    changes &= changes.wrapping_sub(1);
                }
                count = end.min(count + 4);
                if changes == 0 {
                    break;
                }
            }
        }

        let (slots, pixel) =
            (&self.slots[..], [block.corner[0] + column as isize, block.corner[1] + row as isize]);
        let slot = |place: u32| slots[place as usize / SIDE];
        let offset = |place: u32| slot(place)[0] + (place as usize % SIDE) as isize - pixel[0];
        let run =
            |&[start, end]: &[u32; 2]| Run::rigid(slot(start)[1] - pixel[1], offset(start)..offset(end));
        self.runs.clear();
        self.runs.extend(places[..count].as_chunks().0.iter().map(run));
        &self.runs
    }
}

#[inline(always)]
pub(super) fn difference(a: Direction, b: Direction) -> [f32; 3] {
    [(a[0] - b[0]) as f32, (a[1] - b[1]) as f32, (a[2] - b[2]) as f32]
}

#[inline(always)]
fn squared_distances<S: Simd>(simd: S, [x, y, z]: &Offsets, from: [f32; 3]) -> f32x16<S> {
    let x = f32x16::load_array_ref(simd, x) - from[0];
    let y = f32x16::load_array_ref(simd, y) - from[1];
    let z = f32x16::load_array_ref(simd, z) - from[2];
    x.mul_add(x, y.mul_add(y, z * z))
}
