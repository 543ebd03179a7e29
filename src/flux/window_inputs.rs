//! Reading what a window's effective exposure depends on: where the counts have data, and the exposure.

use super::Response;
use super::data_flags::DataFlags;
use super::instrument::Instrument;
use super::spectrum::Band;
use crate::Result;
use crate::dataset::{BlockBuffers, BlockReader, Columns, InputMaps, OffKind};
use crate::error::{bad, try_resize};
use crate::maps::Block;
use crate::parallel::chunks;
use crate::sky::Window;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Pixels that are read at a time.
pub(super) const PART: usize = 1 << 15;

/// What one dataset has in a window, for some planes of its counts.
#[derive(Default)]
pub(super) struct Inputs {
    pub planes: Vec<(usize, Vec<Band>)>,
    /// By plane, over all the pixels that the discs reach.
    pub flags: Vec<DataFlags>,
    pub reached: Range<usize>,
    /// Over the window, for each of `exposed_planes`.
    pub exposure: Vec<f32>,
    pub exposed_planes: Range<usize>,
    buffers: BlockBuffers,
    columns: Columns,
    raw: Vec<u8>,
}

impl Inputs {
    pub fn read(
        &mut self,
        response: &Response,
        maps: &InputMaps,
        instrument: &Instrument,
        planes: Range<usize>,
        window: &Window,
    ) -> Result<()> {
        let Response { dataset, control, .. } = *response;
        self.planes = planes.clone().map(|plane| (plane, instrument.bands(plane))).collect();
        self.flags.resize_with(planes.len(), DataFlags::default);
        for (flags, plane) in self.flags.iter_mut().zip(planes) {
            flags.start(self.reached.start);
            for pixels in chunks(self.reached.clone(), PART) {
                let len = pixels.len();
                // With one model for all planes, a pixel has data in all of them or in none.
                let read = if let OffKind::Model { shared_by: 2.. } = maps.off_kind {
                    BlockReader { dataset, excluded: &[], control }
                        .read(&Block { planes: 0..1, pixels }, &mut self.buffers)
                } else {
                    maps.read(&Block { planes: plane..plane + 1, pixels }, &mut self.buffers.read)
                };
                flags.extend(read?.pixels, len, &mut self.columns);
                control.proceed()?;
            }
        }

        let used = self
            .planes
            .iter()
            .flat_map(|(_, bands)| bands)
            .flat_map(|band| band.exposure)
            .map(|(plane, _)| plane);
        self.exposed_planes = used.clone().min().unwrap_or(0)..used.max().unwrap_or(0) + 1;
        let block = Block { planes: self.exposed_planes.clone(), pixels: window.pixels.clone() };
        let values = try_resize(&mut self.exposure, block.len())?;
        instrument.exposure.read(&block, &mut self.raw, values)?;
        if dispatch!(Level::new(), _ => values.iter().fold(false, |any, &value| any | (value < 0.0))) {
            if let Some(index) = values.iter().position(|&value| value < 0.0).filter(|_| response.is_required)
            {
                let location = dataset.geometry.without_planes().locate((0, block.position(index).1));
                return Err(bad!(
                    "{}: {location}: the exposure {:e} is negative",
                    instrument.exposure.spec,
                    values[index]
                ));
            }
            values.iter_mut().filter(|value| **value < 0.0).for_each(|value| *value = f32::NAN);
        }
        Ok(())
    }
}
