//! Writing maps with an input's geometry: image HDUs, or HEALPix tables.

use super::bands::BandsTable;
use super::geometry::Sky;
use super::{Block, Geometry};
use crate::Result;
use crate::error::try_resize;
use crate::fits::{Card, NewHdu, Output, Sample, Table};
use crate::sky::Healpix;
use crate::storage::Storage;
use fearless_simd::{Level, dispatch};
use std::sync::Arc;

/// One map of the output.
pub struct Layer {
    pub name: String,
    /// float64 rather than float32.
    pub wide: bool,
    /// Header cards for this layer only.
    pub cards: Vec<Card>,
}

pub struct Writer<'a> {
    output: Output,
    /// One for each layer.
    geometries: Vec<&'a Geometry>,
    /// The HDU of the first layer. A table cannot be the primary.
    pub first_hdu: usize,
}

impl<'a> Writer<'a> {
    /// `provenance` goes into every layer's header.
    pub(crate) fn create(
        storage: Arc<dyn Storage>,
        geometry: &'a Geometry,
        layers: &[Layer],
        provenance: &[Card],
    ) -> Result<Self> {
        let maps: Vec<_> = layers.iter().map(|layer| (geometry, layer)).collect();
        Self::for_maps(storage, &maps, geometry.is_healpix(), provenance, vec![])
    }

    /// The same for maps that differ in geometry. `tables` has the cards and the data of further HDUs.
    pub(crate) fn for_maps(
        storage: Arc<dyn Storage>,
        maps: &[(&'a Geometry, &Layer)],
        has_empty_primary: bool,
        provenance: &[Card],
        mut tables: Vec<(Vec<Card>, Vec<u8>)>,
    ) -> Result<Self> {
        let (mut hdus, mut band_names) = (vec![], vec![]);
        if has_empty_primary {
            hdus.push(NewHdu::image(true, &[], false));
            hdus[0].cards.extend_from_slice(provenance);
        }
        let first_hdu = hdus.len();
        for (geometry, layer) in maps {
            let mut hdu = match &geometry.sky {
                Sky::Image { axes, .. } => {
                    NewHdu::image(hdus.is_empty(), &[&axes[..], &geometry.plane_axes].concat(), layer.wide)
                }
                Sky::Healpix(grid) => table_hdu(grid, geometry.planes(), layer.wide),
            };
            hdu.cards.push(Card::word("EXTNAME", &layer.name, ""));
            hdu.cards.extend_from_slice(&layer.cards);
            hdu.cards.extend_from_slice(&geometry.cards);
            if !geometry.plane_axes.is_empty() {
                let numbering = || Arc::new(BandsTable::numbering(&geometry.plane_axes));
                let bands = geometry.bands.table.clone().unwrap_or_else(numbering);
                hdu.cards.extend(Card::text("BANDSHDU", bands.name.as_bytes(), ""));
                if !band_names.contains(&bands.name) {
                    band_names.push(bands.name.clone());
                    tables.push((bands.cards.clone(), bands.data.clone()));
                }
            }
            hdu.cards.extend_from_slice(provenance);
            hdus.push(hdu);
        }

        let first_table = hdus.len();
        hdus.extend(
            tables.iter().map(|(cards, data)| NewHdu { cards: cards.clone(), data_bytes: data.len() as u64 }),
        );
        let output = Output::create(storage, hdus)?;
        (first_table..).zip(&tables).try_for_each(|(hdu, (_, data))| output.write(hdu, 0, data))?;
        Ok(Self { output, geometries: maps.iter().map(|&(geometry, _)| geometry).collect(), first_hdu })
    }

    /// Writes one block of a layer. `T` must match the layer's precision; a HEALPix block must span all planes.
    pub fn write<T: Sample>(
        &self,
        layer: usize,
        block: &Block,
        values: &[T],
        raw: &mut Vec<u8>,
    ) -> Result<()> {
        let (hdu, size) = (self.first_hdu + layer, size_of::<T>());
        let Sky::Healpix(grid) = &self.geometries[layer].sky else {
            let mut bytes = try_resize(raw, size_of_val(values))?;
            encode(values, bytes, 0, size);
            return block.image_ranges(self.geometries[layer].plane_pixels()).try_for_each(|range| {
                let part = bytes.split_off_mut(..range.len() * size).unwrap_or_default();
                self.output.write(hdu, (range.start * size) as u64, part)
            });
        };
        let number_bytes = number_column(grid).map_or_default(|(_, bytes)| bytes);
        let row_bytes = number_bytes + block.planes.len() * size;
        let rows = try_resize(raw, block.pixels.len() * row_bytes)?;
        if let Some(listed) = &grid.listed {
            let mut rows = rows.chunks_exact_mut(row_bytes);
            for run in listed.numbers(block.pixels.clone()) {
                for (number, row) in run.zip(&mut rows) {
                    match number_bytes {
                        4 => row[..4].copy_from_slice(&(number as u32).to_be_bytes()),
                        _ => row[..8].copy_from_slice(&number.to_be_bytes()),
                    }
                }
            }
        }
        for (plane, values) in values.chunks_exact(block.pixels.len()).enumerate() {
            encode(values, rows, number_bytes + plane * size, row_bytes);
        }
        self.output.write(hdu, (block.pixels.start * row_bytes) as u64, rows)
    }

    pub fn finish(self) -> Result<()> {
        self.output.finish()
    }
}

/// Puts one big-endian value into each row, at `offset`.
fn encode<T: Sample>(values: &[T], rows: &mut [u8], offset: usize, row_bytes: usize) {
    let put =
        |slot: &mut [u8], value: &T| slot[..size_of::<T>()].copy_from_slice(value.to_be_bytes().as_ref());
    if row_bytes == size_of::<T>() {
        dispatch!(Level::new(), _ => rows.chunks_exact_mut(size_of::<T>()).zip(values).for_each(|(row, value)| put(row, value)));
    } else {
        rows.chunks_exact_mut(row_bytes).zip(values).for_each(|(row, value)| put(&mut row[offset..], value));
    }
}

/// The HDU for a HEALPix layer. Value columns are named `CHANNELn`, the only name that gammapy reads.
fn table_hdu(grid: &Healpix, planes: usize, wide: bool) -> NewHdu {
    let value = if wide { ('D', 8) } else { ('E', 4) };
    let numbers = number_column(grid).map(|format| ("PIX".to_owned(), format));
    let columns = numbers.into_iter().chain((1..=planes).map(|plane| (format!("CHANNEL{plane}"), value)));
    let (columns, widths): (Vec<_>, Vec<usize>) =
        columns.map(|(name, (code, bytes))| ((name, code), bytes)).unzip();
    let cards = [Table::cards(&columns, grid.pixels()), grid.cards()].concat();
    NewHdu { cards, data_bytes: (widths.iter().sum::<usize>() * grid.pixels()) as u64 }
}

/// The `TFORM` code and the width of a partial map's pixel numbers.
fn number_column(grid: &Healpix) -> Option<(char, usize)> {
    grid.listed.as_ref().map(|_| if i32::try_from(grid.sky_pixels()).is_ok() { ('J', 4) } else { ('K', 8) })
}
