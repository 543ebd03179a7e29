//! HEALPix tables as healpy, gammapy, Fermi and HAWC write them.

use super::bands::Bands;
use super::geometry::{Geometry, Sky};
use super::pixel_numbers::PixelNumbers;
use super::select::{Role, list};
use crate::Result;
use crate::error::bad;
use crate::fits::{Array, Card, Column, FitsFile, Hdu, Table, count_pixels};
use crate::observer::Control;
use crate::sky::{Healpix, PixelList, region_pixels};
use std::sync::Arc;

/// A FITS table has at most 999 columns, and the output may need one for pixel numbers.
const MAX_PLANES: usize = 998;

pub(super) fn is_healpix(hdu: &Hdu) -> bool {
    hdu.is_table() && names_healpix(hdu)
}

fn names_healpix(hdu: &Hdu) -> bool {
    let has = |keyword| hdu.header.text(keyword).is_some();
    hdu.header.word("PIXTYPE") == "HEALPIX" || has("ORDERING") && (has("NSIDE") || hdu.is_image())
}

/// The grid and plane count of an image that holds full HEALPix skies: one per row, or one in the whole image.
/// `None` for a projected image, even if it has kept the HEALPix cards of its source.
pub(super) fn healpix_image(hdu: &Hdu) -> Result<Option<(Healpix, usize)>> {
    if !names_healpix(hdu) || hdu.header.word("CTYPE2").contains('-') {
        return Ok(None);
    }
    let axes = hdu.image_axes()?;
    let (pixels, stated) = (count_pixels(&axes)?, hdu.header.integer("NSIDE")?);
    let fits = |&nside: &usize| stated.is_none_or(|stated| stated == nside as i64);
    match [axes[0], pixels].into_iter().filter_map(Healpix::nside_of).find(fits) {
        Some(nside) => {
            let grid = Healpix::new(&hdu.header, Some(nside))?;
            Ok(Some((grid.clone(), check_planes(pixels / grid.sky_pixels())?)))
        }
        None if axes.len() == 1 => {
            Err(bad!("its header says HEALPix, but its {pixels} values are no whole sky"))
        }
        None => Ok(None),
    }
}

pub(super) struct HealpixTable {
    pub grid: Healpix,
    /// One column for each plane. A sparse map has one column for all planes.
    pub columns: Vec<Array>,
    /// The unit of the first column of values.
    pub unit: String,
    /// For a sparse map, each row's key: `plane * sky_pixels + pixel`. Unlisted keys have the value 0.
    pub sparse: Option<PixelList>,
}

/// The arguments for opening a HEALPix table.
pub(super) struct Request<'a> {
    pub file: &'a FitsFile,
    pub hdu: &'a Hdu,
    pub column: Option<&'a str>,
    pub role: Role,
    /// The pixel list of an earlier partial map, shared if this table lists the same pixels.
    pub known: Option<&'a Arc<PixelList>>,
    pub control: Control<'a>,
}

impl Request<'_> {
    pub fn open(&self) -> Result<(Geometry, HealpixTable)> {
        let table = Table::new(self.hdu)?;
        let (map, bands, planes) = match self.hdu.header.word("INDXSCHM").as_str() {
            "SPARSE" => self.sparse(&table)?,
            "EXPLICIT" => self.dense(&table, true)?,
            "IMPLICIT" => self.dense(&table, false)?,
            "" => {
                self.dense(&table, self.hdu.header.word("OBJECT") == "PARTIAL" && table.columns.len() > 1)?
            }
            other => return Err(bad!("the HEALPix indexing scheme '{other}' is not supported")),
        };
        if count_pixels(&[map.grid.pixels(), planes])? == 0 {
            return Err(bad!("the map has no pixels"));
        }
        let region = self.hdu.header.text("HPX_REG").filter(|_| map.grid.listed.is_some());
        let cards = region.iter().flat_map(|region| Card::text("HPX_REG", region.as_bytes(), ""));
        let geometry = Geometry {
            sky: Sky::Healpix(map.grid.clone()),
            plane_axes: if planes > 1 || bands.table.is_some() { vec![planes] } else { vec![] },
            bands,
            cards: cards.collect(),
        };
        Ok((geometry, map))
    }

    /// Opens a table with a value for every pixel of the sky, or for every pixel that a column lists.
    fn dense(&self, table: &Table, partial: bool) -> Result<(HealpixTable, Bands, usize)> {
        let numbers = table.column(&["PIX", "PIXEL"]).or(table.columns.first().filter(|_| partial));
        let values = self.select_columns(table, numbers)?;
        let planes = check_planes(values.len())?;
        let bands = Bands::find(self.file, self.hdu, Some(planes))?;
        // NSIDE may be missing from the header: gammapy puts it in the bands table, and a full sky's length implies it.
        let of_length = Healpix::nside_of(values[0].len).filter(|_| numbers.is_none());
        let mut grid = Healpix::new(&self.hdu.header, bands.nside.or(of_length))?;
        let expected = numbers.map_or(grid.sky_pixels(), |numbers| numbers.len);
        if let Some(column) = values.iter().find(|column| column.len != expected) {
            return Err(bad!("column {} holds {} values for {expected} pixels", column.name, column.len));
        }

        grid.listed =
            numbers.map(|column| self.numbers(column, grid.sky_pixels()).list(self.known)).transpose()?;
        let unit = values[0].unit.clone();
        let columns = values.into_iter().map(Column::array).collect::<Result<_>>()?;
        Ok((HealpixTable { grid, columns, unit, sparse: None }, bands, planes))
    }

    /// Opens a table whose rows hold a pixel, a plane and a value. A pixel with no row is 0.
    fn sparse(&self, table: &Table) -> Result<(HealpixTable, Bands, usize)> {
        let column = |name| {
            let column = table.column(&[name]).filter(|column| column.len == table.rows);
            column.ok_or_else(|| bad!("a sparse map needs a column {name} with one number in each row"))
        };
        let bands = Bands::find(self.file, self.hdu, None)?;
        let planes = check_planes(bands.table.as_ref().map_or(1, |bands| bands.rows))?;
        let mut grid = Healpix::new(&self.hdu.header, bands.nside)?;
        let mut keys = self.numbers(column("PIX")?, grid.sky_pixels()).all()?;

        if let Some(region) = self.hdu.header.text("HPX_REG").filter(|region| region != "None") {
            let covered = region_pixels(&grid, &region)?;
            if let Some(stray) = keys
                .iter()
                .zip(keys.iter().copied().map(covered.finder()))
                .find_map(|(number, place)| place.is_none().then_some(number))
            {
                return Err(bad!("the sparse map lists pixel {stray}, which is outside its HPX_REG region"));
            }
            grid.listed = Some(Arc::new(covered));
        }
        if planes > 1 || table.column(&["CHANNEL"]).is_some() {
            for (key, plane) in keys.iter_mut().zip(self.numbers(column("CHANNEL")?, planes).all()?) {
                *key += plane * grid.sky_pixels() as u64;
            }
        }
        let values = column(self.column.unwrap_or("VALUE"))?;
        let map = HealpixTable {
            columns: vec![values.array()?],
            unit: values.unit.clone(),
            sparse: Some(PixelList::new(&keys)?),
            grid,
        };
        Ok((map, bands, planes))
    }

    fn numbers<'a>(&'a self, column: &'a Column, limit: usize) -> PixelNumbers<'a> {
        PixelNumbers { file: self.file, column, limit, control: self.control }
    }

    /// The column that the user named or the role implies, or all the numbered columns of a cube.
    fn select_columns<'a>(&self, table: &'a Table, numbers: Option<&Column>) -> Result<Vec<&'a Column>> {
        let is_numbers = |column: &Column| numbers.is_some_and(|numbers| std::ptr::eq(numbers, column));
        let mut candidates: Vec<_> =
            table.columns.iter().filter(|column| column.holds_numbers() && !is_numbers(column)).collect();
        let listed = list(candidates.iter().map(|column| column.name.clone()));
        if candidates.is_empty() {
            return Err(bad!("the table holds no column of values"));
        }
        if let Some(wanted) = self.column {
            let column = candidates.iter().find(|column| column.name.eq_ignore_ascii_case(wanted));
            return Ok(vec![
                column.ok_or_else(|| bad!("there is no such column; the columns are {listed}"))?,
            ]);
        }
        for stem in ["CHANNEL", "ENERGY"] {
            let number = |column: &Column| column.name.strip_prefix(stem)?.parse::<u32>().ok();
            if candidates.iter().all(|column| number(column).is_some()) {
                candidates.sort_by_key(|column| number(column));
                return Ok(candidates);
            }
        }
        let column = self.role.choose(&candidates, |column| column.name.clone(), "FILE[HDU][COLUMN]")?;
        Ok(vec![
            column.ok_or_else(|| {
                bad!("it holds several columns ({listed}); choose one as FILE[HDU][COLUMN]")
            })?,
        ])
    }
}

fn check_planes(planes: usize) -> Result<usize> {
    if planes <= MAX_PLANES {
        Ok(planes)
    } else {
        Err(bad!("{planes} planes exceed the limit of {MAX_PLANES} for HEALPix"))
    }
}
