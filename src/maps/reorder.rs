//! Writes a HEALPix table from values that arrive in ring order, one plane at a time.
//! Each block of the table is buffered until its last value arrives.

use super::geometry::Sky;
use super::{Block, Geometry, Writer};
use crate::Result;
use crate::error::try_resize;
use crate::fits::Sample;
use crate::sky::Healpix;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Marks a pixel that only pads a gap in a ring, and has no row in the table.
const NOWHERE: usize = usize::MAX;

pub struct Reorder<'a> {
    rings: &'a Healpix,
    table: &'a Healpix,
    planes: usize,
    /// The log2 of the pixels in a block. In NESTED order, a block is a compact patch of sky.
    block_bits: u32,
    /// A buffer for each block of each output layer, layer by layer.
    blocks: Vec<Mutex<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    /// Storage for the block's values, cast to f32 or f64.
    words: Vec<f64>,
    received: usize,
}

impl<'a> Reorder<'a> {
    /// `None` if no reordering is needed: there is one plane, and both geometries have the same pixel order.
    pub fn new(rings: &'a Geometry, table: &'a Geometry, layers: usize) -> Option<Self> {
        let planes = table.planes();
        let (Sky::Healpix(rings), Sky::Healpix(table)) = (&rings.sky, &table.sky) else { return None };
        if planes == 1 && rings.is_in_step_with(table) {
            return None;
        }
        let block_bits = 14 - planes.ilog2().min(6);
        let blocks =
            (0..layers * table.pixels().div_ceil(1 << block_bits)).map(|_| Mutex::default()).collect();
        Some(Self { rings, table, planes, block_bits, blocks })
    }

    /// The table row of each of these ring-ordered pixels, or `NOWHERE`.
    pub fn places(&self, pixels: Range<usize>) -> Vec<usize> {
        let mut numbers = self.rings.numbers(pixels);
        self.rings.renumber(&mut numbers, self.table.ordering);
        match &self.table.listed {
            None => numbers.into_iter().map(|number| number as usize).collect(),
            Some(listed) => {
                numbers.into_iter().map(listed.finder()).map(|place| place.unwrap_or(NOWHERE)).collect()
            }
        }
    }

    pub fn write<T: Sample>(
        &self,
        writer: &Writer,
        layer: usize,
        plane: usize,
        places: &[usize],
        mut values: &[T],
        raw: &mut Vec<u8>,
    ) -> Result<()> {
        let (bits, pixels) = (self.block_bits, self.table.pixels());
        for places in places.chunk_by(|one, next| one >> bits == next >> bits) {
            let (values, number) = (values.split_off(..places.len()).unwrap_or_default(), places[0] >> bits);
            if places[0] == NOWHERE {
                continue;
            }
            let block =
                Block { planes: 0..self.planes, pixels: number << bits..pixels.min((number + 1) << bits) };
            let slot = &self.blocks[layer * pixels.div_ceil(1 << bits) + number];
            let mut waiting = slot.lock().unwrap_or_else(PoisonError::into_inner);
            let words =
                try_resize(&mut waiting.words, (block.len() * size_of::<T>()).div_ceil(size_of::<f64>()))?;
            let own: &mut [T] = &mut bytemuck::cast_slice_mut(words)[plane * block.pixels.len()..];
            places.iter().zip(values).for_each(|(place, &value)| own[place - block.pixels.start] = value);
            waiting.received += places.len();
            if waiting.received == block.len() {
                let words = std::mem::take(&mut waiting.words);
                drop(waiting);
                writer.write::<T>(layer, &block, &bytemuck::cast_slice(&words)[..block.len()], raw)?;
            }
        }
        Ok(())
    }
}
