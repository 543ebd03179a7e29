//! A job's maps on one sky. They are read block by block as n_on, n_off and alpha, whatever form they came in.

mod columns;
mod excluded_regions;
mod input_maps;
mod model;
mod open;
mod planes;
mod specs;
mod survey;
pub mod validation;

pub use columns::Columns;
pub use input_maps::{InputMaps, OffKind};
pub use specs::{BackgroundSpecs, InputSpecs, ResponseSpecs};
pub use survey::{OffNoise, OffSample};

use crate::Result;
use crate::backend::sums::Summands;
use crate::error::Context;
use crate::maps::{Block, Geometry, PlaneSpan};
use crate::observer::Control;
use crate::sky::{Discs, Radius, Surface};
use input_maps::ReadBuffers;
use planes::PlaneSums;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

pub struct Dataset<'a> {
    /// They are added up. There is at least one, and all have the same kind of background.
    pub inputs: Vec<InputMaps<'a>>,
    /// The planes to add up, from 0.
    pub summed_planes: Option<Range<usize>>,
    /// The pixels after planes are summed, in the order they are read: by rings, for discs on HEALPix.
    pub geometry: Geometry,
    /// The same pixels in the on map's order, which the output keeps.
    pub output_geometry: Geometry,
    /// What discs are drawn on; `None` if the job sums nothing.
    pub surface: Option<Surface>,
}

impl<'a> Dataset<'a> {
    /// The first of the inputs, which stands for all in messages and surveys.
    pub fn maps(&self) -> &InputMaps<'a> {
        &self.inputs[0]
    }

    pub fn scalar_alpha(&self) -> Option<f64> {
        planes::scalar_alpha(&self.inputs)
    }

    /// For each plane that is left after summing; empty if the files say nothing of them.
    pub fn spans(&self) -> Vec<PlaneSpan> {
        let geometry = &self.maps().geometry;
        let span = |plane| geometry.span(self.summed_planes.clone().unwrap_or(plane..plane + 1));
        (0..self.geometry.planes()).map(span).take_while(|&span| span != PlaneSpan::default()).collect()
    }

    /// The disc round each pixel, or with `inner` the ring.
    pub fn discs(&self, inner: Option<Radius>, outer: Radius, control: Control) -> Result<Discs> {
        let draw = |surface: &Surface| surface.discs(inner, outer, control).about(&self.maps().on.spec);
        self.surface.as_ref().map_or(Ok(Discs::CENTRES), draw)
    }

    /// The part of `flags`, which has one for every pixel of every plane, that lies in a block of one plane.
    pub fn flags_in<'b>(&self, flags: &'b [AtomicBool], block: &Block) -> &'b [AtomicBool] {
        &flags[block.planes.start * self.geometry.plane_pixels()..][block.pixels.clone()]
    }
}

/// Reads any block of a dataset, from any thread.
#[derive(Clone, Copy)]
pub struct BlockReader<'a> {
    pub dataset: &'a Dataset<'a>,
    /// Pixels not usable as background, besides those of the exclusion map. Empty if there are none.
    pub excluded: &'a [AtomicBool],
    pub control: Control<'a>,
}

/// What one thread reads blocks into.
#[derive(Default)]
pub struct BlockBuffers {
    pub read: ReadBuffers,
    sums: PlaneSums,
    usable: Vec<bool>,
}

impl BlockReader<'_> {
    pub fn read<'b>(&self, block: &Block, buffers: &'b mut BlockBuffers) -> Result<Summands<'b>> {
        let summands = match (&self.dataset.inputs[..], self.dataset.summed_planes.clone()) {
            ([only], None) => only.read(block, &mut buffers.read)?,
            ([only], Some(planes)) if planes.len() == 1 => {
                only.read(&Block { planes, pixels: block.pixels.clone() }, &mut buffers.read)?
            }
            (all, summed) => {
                let as_one_plane = summed.is_some();
                let block =
                    Block { planes: summed.unwrap_or(block.planes.clone()), pixels: block.pixels.clone() };
                buffers.sums.sum(all, &block, as_one_plane, &mut buffers.read, self.control)?
            }
        };
        if self.excluded.is_empty() {
            return Ok(summands);
        }
        let flags = self.dataset.flags_in(self.excluded, block).iter().enumerate();
        buffers.usable.clear();
        buffers.usable.extend(flags.map(|(index, excluded)| {
            !excluded.load(Ordering::Relaxed) && summands.usable.get(index).is_none_or(|&usable| usable)
        }));
        Ok(Summands { usable: &buffers.usable, ..summands })
    }
}
