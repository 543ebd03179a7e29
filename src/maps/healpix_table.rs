//! HEALPix tables as healpy, gammapy, Fermi and HAWC write them.

use super::bands::Bands;
use super::geometry::{Geometry, Sky};
use super::lookup::Index;
use super::select::{Role, list};
use crate::Result;
use crate::error::{bad, try_resize};
use crate::fits::{Array, Card, Column, FitsFile, Hdu, Table, count_pixels};
use crate::sky::{Healpix, region_pixels};
use std::sync::Arc;

pub(super) fn is_healpix(hdu: &Hdu) -> bool {
    let has = |keyword| hdu.header.text(keyword).is_some();
    hdu.is_table() && (hdu.header.word("PIXTYPE") == "HEALPIX" || (has("NSIDE") && has("ORDERING")))
}

pub(super) struct HealpixTable {
    pub grid: Healpix,
    /// One for each plane, or a sparse map's only one.
    pub columns: Vec<Array>,
    /// Where each of the grid's pixels is in `columns`; in a sparse map, only whether it is covered.
    pub pixels: Option<Index>,
    /// Where a sparse map keeps each `plane * sky_pixels + pixel` that is not 0.
    pub sparse: Option<Index>,
}

impl HealpixTable {
    pub fn open(file: &FitsFile, hdu: &Hdu, wanted: Option<&str>, role: Role) -> Result<(Geometry, Self)> {
        let table = Table::new(hdu)?;
        let numbers = table.column(&["PIX", "PIXEL"]);
        let (mut grid, bands, planes, columns, sparse);
        match hdu.header.word("INDXSCHM").as_str() {
            "SPARSE" => {
                bands = Bands::find(file, hdu, None)?;
                grid = Healpix::new(&hdu.header, bands.nside)?;
                planes = check_planes(bands.table.as_ref().map_or(1, |bands| bands.rows))?;
                (columns, sparse) = read_sparse(file, &table, wanted, &grid, planes)?;
                let region = hdu.header.text("HPX_REG").filter(|region| region != "None");
                grid.listed = region.map(|region| region_pixels(&grid, &region).map(Arc::new)).transpose()?;
            }
            scheme @ ("" | "IMPLICIT" | "EXPLICIT") => {
                let partial = scheme == "EXPLICIT" || hdu.header.word("OBJECT") == "PARTIAL";
                let numbers = numbers.or(table.columns.first().filter(|_| partial));
                let values = select_columns(&table, numbers, wanted, role)?;
                (planes, sparse) = (check_planes(values.len())?, None);
                bands = Bands::find(file, hdu, Some(planes))?;
                grid = Healpix::new(&hdu.header, bands.nside)?;
                grid.listed = numbers
                    .map(|column| whole_numbers(file, column, grid.sky_pixels()).map(Arc::new))
                    .transpose()?;
                if let Some(column) = values.iter().find(|column| column.len != grid.pixels()) {
                    return Err(bad!(
                        "column {} holds {} values for {} pixels",
                        column.name,
                        column.len,
                        grid.pixels()
                    ));
                }
                columns = values.into_iter().map(Column::array).collect::<Result<_>>()?;
            }
            other => return Err(bad!("the HEALPix indexing scheme '{other}' is not supported")),
        }
        if count_pixels(&[grid.pixels(), planes])? == 0 {
            return Err(bad!("the map has no pixels"));
        }

        let pixels = grid.listed.clone().map(Index::new).transpose()?;
        if let Some((entries, covered)) = sparse.as_ref().zip(pixels.as_ref()) {
            let mut numbers = entries.keys().iter().map(|key| key % grid.sky_pixels() as u64);
            if let Some(stray) = numbers.find(|number| covered.keys().binary_search(number).is_err()) {
                return Err(bad!("the sparse map lists pixel {stray}, which is outside its HPX_REG region"));
            }
        }
        let region = hdu.header.text("HPX_REG").filter(|_| grid.listed.is_some());
        let cards = region
            .iter()
            .flat_map(|region| Card::text("HPX_REG", region.as_bytes(), ""))
            .map(|card| (1, card))
            .collect();
        let plane_axes = if planes > 1 || bands.table.is_some() { vec![planes] } else { vec![] };
        let geometry = Geometry { sky: Sky::Healpix(grid.clone()), plane_axes, bands, cards };
        Ok((geometry, Self { grid, columns, pixels, sparse }))
    }
}

/// A FITS table has at most 999 columns, and the output may need one for pixel numbers.
fn check_planes(planes: usize) -> Result<usize> {
    if planes < 999 { Ok(planes) } else { Err(bad!("{planes} planes exceed the limit of 998 for HEALPix")) }
}

/// The one column that is meant, or all the `CHANNEL`s of a cube.
fn select_columns<'a>(
    table: &'a Table,
    numbers: Option<&Column>,
    wanted: Option<&str>,
    role: Role,
) -> Result<Vec<&'a Column>> {
    let is_numbers = |column: &Column| numbers.is_some_and(|numbers| std::ptr::eq(numbers, column));
    let candidates: Vec<_> =
        table.columns.iter().filter(|column| column.holds_numbers() && !is_numbers(column)).collect();
    let listed = list(candidates.iter().map(|column| column.name.clone()));
    if candidates.is_empty() {
        return Err(bad!("the table holds no column of values"));
    }
    if let Some(wanted) = wanted {
        let column = candidates.iter().find(|column| column.name.eq_ignore_ascii_case(wanted));
        return Ok(vec![column.ok_or_else(|| bad!("there is no such column; the columns are {listed}"))?]);
    }
    let is_channel = |column: &&Column| {
        column.name.strip_prefix("CHANNEL").is_some_and(|rest| rest.parse::<u32>().is_ok())
    };
    if candidates.iter().all(is_channel) {
        return Ok(candidates);
    }
    let column = role.choose(&candidates, |column| column.name.clone());
    Ok(vec![
        column.ok_or_else(|| bad!("it holds several columns ({listed}); choose one as FILE[HDU][COLUMN]"))?,
    ])
}

fn read_sparse(
    file: &FitsFile,
    table: &Table,
    wanted: Option<&str>,
    grid: &Healpix,
    planes: usize,
) -> Result<(Vec<Array>, Option<Index>)> {
    let column = |name| {
        let column = table.column(&[name]).filter(|column| column.len == table.rows);
        column.ok_or_else(|| bad!("a sparse map needs a column {name} with one number in each row"))
    };
    let mut keys = whole_numbers(file, column("PIX")?, grid.sky_pixels())?;
    if planes > 1 || table.column(&["CHANNEL"]).is_some() {
        for (key, plane) in keys.iter_mut().zip(whole_numbers(file, column("CHANNEL")?, planes)?) {
            *key += plane * grid.sky_pixels() as u64;
        }
    }
    Ok((vec![column(wanted.unwrap_or("VALUE"))?.array()?], Some(Index::new(Arc::new(keys))?)))
}

/// A column of whole numbers below `limit`.
fn whole_numbers(file: &FitsFile, column: &Column, limit: usize) -> Result<Vec<u64>> {
    let mut numbers: Vec<u64> = vec![];
    let slots = try_resize(&mut numbers, column.len)?;
    Array::read::<f64>(
        &[column.array()?],
        &file.bytes,
        0..column.len,
        &mut vec![],
        bytemuck::cast_slice_mut(slots),
    )?;
    for slot in slots {
        let value = f64::from_bits(*slot);
        *slot = value as u64;
        if *slot as f64 != value || *slot >= limit as u64 {
            return Err(bad!(
                "column {} holds {value}, which is no whole number from 0 to {}",
                column.name,
                limit - 1
            ));
        }
    }
    Ok(numbers)
}
