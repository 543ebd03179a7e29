//! From evaluated pixels to the layers of the output file.

use super::quantity::Widened;
use super::watch::Evaluated;
use super::{Job, Quantity};
use crate::error::try_resize;
use crate::fits::Sample;
use crate::maps::{Block, Reorder, Writer};
use crate::{Error, Result};

/// Why a pass ends early.
pub(super) enum Stop {
    Failed(Error),
    /// float32 would round these counts.
    NeedsWide(Quantity),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The layers are all maps at the first radius, then at the next, and last perhaps the exclusion mask.
pub(super) struct Outlet<'a> {
    pub writer: Writer<'a>,
    pub reorder: Option<Reorder<'a>>,
    pub maps: &'a [Quantity],
    /// Those that are float64.
    pub wide: &'a [Quantity],
    pub job: &'a Job,
}

/// One thread's memory for writing.
#[derive(Default)]
pub(super) struct OutletBuffers {
    widened: Widened,
    narrow: Vec<f32>,
    wide: Vec<f64>,
    raw: Vec<u8>,
}

impl Outlet<'_> {
    pub fn write(
        &self,
        block: &Block,
        by_radius: &[Evaluated],
        usable: &[bool],
        buffers: &mut OutletBuffers,
    ) -> Result<(), Stop> {
        let OutletBuffers { widened, narrow, wide, raw } = buffers;
        let places =
            self.reorder.as_ref().map(|reorder| reorder.places(block.pixels.clone())).unwrap_or_default();
        let mut layers = Layers { outlet: self, block, places, raw, next: 0 };
        for evaluated in by_radius {
            if !self.maps.iter().all(|quantity| quantity.is_significance())
                && let Some(sums) = evaluated.sums.all()
            {
                widened.fill(sums, block.len());
            }
            for &quantity in self.maps {
                match quantity {
                    Quantity::ZPl => layers.write(evaluated.z_pl)?,
                    Quantity::ZBi => layers.write(evaluated.z_bi)?,
                    _ if self.wide.contains(&quantity) => {
                        let values = try_resize(wide, block.len())?;
                        widened.derive(quantity, self.job, values);
                        layers.write(values)?;
                    }
                    _ => {
                        let values = try_resize(narrow, block.len())?;
                        if !widened.derive(quantity, self.job, values) && quantity.is_count() {
                            return Err(Stop::NeedsWide(quantity));
                        }
                        layers.write(values)?;
                    }
                }
            }
        }
        if self.job.iteration().is_some() {
            layers.write(&usable.iter().copied().map(f32::from).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

/// Writes one block of each layer in turn.
struct Layers<'a> {
    outlet: &'a Outlet<'a>,
    block: &'a Block,
    places: Vec<usize>,
    raw: &'a mut Vec<u8>,
    next: usize,
}

impl Layers<'_> {
    fn write<T: Sample>(&mut self, values: &[T]) -> Result<()> {
        let (writer, layer) = (&self.outlet.writer, self.next);
        self.next += 1;
        match &self.outlet.reorder {
            None => writer.write(layer, self.block, values, self.raw),
            Some(reorder) => {
                reorder.write((writer, self.raw), (layer, self.block.planes.start), &self.places, values)
            }
        }
    }
}
