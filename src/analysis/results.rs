//! All that a job has made. It borrows nothing, so a caller may keep it and write any part later.

use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Sample};
use crate::maps::Geometry;
use crate::observer::Control;
use crate::products::{Catalogue, Findings, Format, MapsInMemory, Picture, StoredMaps, Summary, draw};
use crate::storage::{Cursor, Storage};
use std::io::Write;
use std::sync::Arc;

/// What can be written as a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Product {
    Maps,
    HotSpots(Format),
    Picture,
    Maxima,
    Dataset,
}

pub(crate) struct Results {
    pub summary: Summary,
    pub findings: Findings,
    pub output_geometry: Geometry,
    /// `None` once they are a file with a name.
    pub(super) maps: Option<StoredMaps>,
    /// Z_PL and Z_Bi for the picture, if `maps` lacks either.
    pub(super) significances: Option<StoredMaps>,
    /// A PNG, if it was drawn at once.
    pub(super) picture: Option<Vec<u8>>,
    /// The file of the binned events, if there were any.
    pub(super) dataset: Option<Arc<dyn Storage>>,
    pub(super) provenance: Vec<Card>,
    /// That of the on counts, for the picture's title.
    pub(super) name: String,
}

impl Results {
    pub fn maps(&self) -> Result<&MapsInMemory> {
        in_memory(self.maps.as_ref())
    }

    /// Fills `out` with all of one layer of the maps.
    pub fn read_layer<T: Sample>(&self, layer: usize, out: &mut [T]) -> Result<()> {
        let geometry = &self.output_geometry;
        self.maps()?.reader(layer, geometry, Control::SILENT)?.read(&geometry.whole(), &mut vec![], out)
    }

    pub fn write(&self, product: Product, out: &mut dyn Write, control: Control) -> Result<()> {
        match product {
            Product::Maps => copy(&*self.maps()?.file.fits.bytes, out)?,
            Product::Dataset => {
                copy(
                    self.dataset.as_deref().ok_or_else(|| bad!("there is no dataset without `events`"))?,
                    out,
                )?;
            }
            Product::HotSpots(format) => {
                Catalogue::new(&self.findings).write(format, &self.provenance, out)?
            }
            Product::Picture => {
                out.write_all(&self.picture.clone().map_or_else(|| self.draw(control), Ok)?)?
            }
            Product::Maxima => self
                .findings
                .trials
                .as_ref()
                .ok_or_else(|| bad!("there are no maxima without `trials`"))?
                .maxima
                .write(out)?,
        }
        Ok(())
    }

    /// From the maps in memory.
    fn draw(&self, control: Control) -> Result<Vec<u8>> {
        let (geometry, maps) =
            (&self.findings.geometry, in_memory(self.significances.as_ref().or(self.maps.as_ref()))?);
        let picture = Picture::new(geometry, self.findings.estimator.hypotheses.len());
        maps.replay(geometry, 0, &picture, control)?;
        draw(&self.findings, &self.summary, &self.name, picture, |plane, picture| {
            maps.replay(geometry, plane, picture, control)
        })
    }
}

fn copy(file: &dyn Storage, out: &mut dyn Write) -> std::io::Result<()> {
    std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, Cursor::new(file)), out).map(drop)
}

fn in_memory(maps: Option<&StoredMaps>) -> Result<&MapsInMemory> {
    if let Some(StoredMaps::Memory(maps)) = maps { Ok(maps) } else { Err(bad!("the maps are not in memory")) }
}
