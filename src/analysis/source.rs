//! The pixels that a pass starts from: the inputs, with planes summed and hot spots excluded.

use super::inputs::{Inputs, ReadBuffers};
use super::planes::PlaneSums;
use crate::Result;
use crate::backend::sums::Summands;
use crate::maps::{Block, Geometry};
use crate::observer::Control;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub inputs: &'a Inputs,
    /// The planes to add up, from 0.
    pub summed: Option<&'a Range<usize>>,
    /// What is left after that.
    pub geometry: &'a Geometry,
    /// Beyond what the exclusion map says, for every pixel of every plane. Empty for none.
    pub excluded: &'a [AtomicBool],
    pub control: Control<'a>,
}

/// One thread's memory.
#[derive(Default)]
pub(super) struct SourceBuffers {
    read: ReadBuffers,
    sums: PlaneSums,
    usable: Vec<bool>,
}

impl Source<'_> {
    pub fn read<'b>(&self, block: &Block, buffers: &'b mut SourceBuffers) -> Result<Summands<'b>> {
        let summands = match self.summed.cloned() {
            None => self.inputs.read(block, &mut buffers.read)?,
            Some(planes) => {
                let block = Block { planes, pixels: block.pixels.clone() };
                buffers.sums.sum(self.inputs, &block, &mut buffers.read, self.control)?
            }
        };
        if self.excluded.is_empty() {
            return Ok(summands);
        }
        let flags = self.flags(self.excluded, block).iter().enumerate();
        buffers.usable.clear();
        buffers.usable.extend(flags.map(|(index, excluded)| {
            !excluded.load(Ordering::Relaxed) && summands.usable.get(index).is_none_or(|&usable| usable)
        }));
        Ok(Summands { usable: &buffers.usable, ..summands })
    }

    /// The part for a block of one plane.
    pub fn flags<'b>(&self, flags: &'b [AtomicBool], block: &Block) -> &'b [AtomicBool] {
        &flags[block.planes.start * self.geometry.plane_pixels()..][block.pixels.clone()]
    }
}
