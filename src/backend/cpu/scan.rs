//! Prefix sums along the rows of a group of null skies. Only the rows that are still needed are kept.

use super::draw::draw;
use super::random::Random;
use crate::Result;
use crate::backend::trials::NullTile;
use crate::error::try_resize;
use fearless_simd::{i32x16, prelude::*};

/// One prefix sum for a whole group of skies: two words for every four skies.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
pub(super) struct Slot(pub [[i32; 16]; 2]);

pub(super) struct Prefixes<'a> {
    /// The slots of each plane of prefix sums in turn.
    slots: &'a mut [Slot],
    /// Each plane is a ring buffer of this many slots, a power of two.
    pub plane_len: usize,
    rows_drawn: usize,
}

impl<'a> Prefixes<'a> {
    /// The ring buffer length at which no row is overwritten while a stage still needs it.
    pub fn plane_len(tile: &NullTile) -> usize {
        let mut end = 0;
        let spans = tile.segments.stages.iter().map(|stage| {
            end = stage.rows.end.max(end);
            tile.first_slot(end) - tile.first_slot(stage.rows.start)
        });
        spans.fold(1, usize::max).next_power_of_two()
    }

    pub fn new(tile: &NullTile, plane_len: usize, memory: &'a mut Vec<Slot>) -> Result<Self> {
        Ok(Self {
            slots: try_resize(memory, tile.weights.plane_count() * plane_len)?,
            plane_len,
            rows_drawn: 0,
        })
    }

    #[inline(always)]
    pub fn plane(&self, plane: usize) -> &[Slot] {
        &self.slots[plane * self.plane_len..][..self.plane_len]
    }

    /// Draws the rows before `end` that are still missing.
    #[inline(always)]
    pub fn draw_rows<S: Simd>(&mut self, simd: S, tile: &NullTile, random: Random, end: usize) {
        let (samplers, weights, mask) = (&tile.samplers, &tile.weights, self.plane_len - 1);
        for row in self.rows_drawn..end {
            let mut previous = tile.first_slot(row) & mask;
            self.slots
                .chunks_exact_mut(self.plane_len)
                .for_each(|plane| plane[previous] = Slot([[0; 16]; 2]));
            for index in tile.row_starts[row] as usize..tile.row_starts[row + 1] as usize {
                let [a, b, c, d] = draw(simd, samplers, index, random);
                let (slot, packed) =
                    (samplers.all[index].slot as usize & mask, [a + (c << 16), b + (d << 16)]);
                if weights.is_packed {
                    self.add(0, [previous, slot], packed);
                } else {
                    self.add(0, [previous, slot], [a, b]);
                    self.add(1, [previous, slot], [c, d]);
                }
                for term in 1..1 + weights.digit_count {
                    let weight = weights.digits[index * weights.digit_count + term - 1];
                    if weights.is_packed {
                        self.add(term, [previous, slot], [packed[0] * weight, packed[1] * weight]);
                    } else {
                        self.add(2 * term, [previous, slot], [a * weight, b * weight]);
                        self.add(2 * term + 1, [previous, slot], [c * weight, d * weight]);
                    }
                }
                previous = slot;
            }
        }
        self.rows_drawn = self.rows_drawn.max(end);
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, plane: usize, [from, to]: [usize; 2], words: [i32x16<S>; 2]) {
        let (simd, first) = (words[0].simd, plane * self.plane_len);
        let Slot([low, high]) = &self.slots[first + from];
        let sums =
            [i32x16::load_array_ref(simd, low) + words[0], i32x16::load_array_ref(simd, high) + words[1]];
        self.slots[first + to] = Slot([sums[0].to_array(), sums[1].to_array()]);
    }
}
