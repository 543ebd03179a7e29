//! Lists of sources, as CSV, ECSV or a FITS table.

use super::angles::{number, on_sphere, position};
use super::{Region, Shape};
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Hdu, Table};
use crate::maps::is_map;
use crate::sky::{GALACTIC, ICRS};

/// Each frame, with the names of its longitude and of its latitude. The first that a table has is used.
const POSITIONS: [(&str, [&[&str]; 2]); 2] = [
    (
        ICRS,
        [&["ra", "raj2000", "radeg", "raicrs"], &["dec", "dej2000", "decj2000", "decdeg", "dedeg", "deicrs"]],
    ),
    (GALACTIC, [&["glon", "l"], &["glat", "b"]]),
];
/// Names of a source's extent, with the factor that makes a radius of it. `size` is a Gaussian's sigma.
const EXTENTS: [(&str, f64); 4] =
    [("radius", 1.0), ("searchradius", 1.0), ("modelsemimajor", 1.0), ("size", 2.0)];
const DEGREES: [&str; 5] = ["deg", "degree", "degrees", "°", "d:m:s"];
const NO_POSITIONS: &str = "columns named ra and dec, RAJ2000 and DEJ2000, or glon and glat";

/// Which of a table's columns are read, and what each must be multiplied by to give degrees.
struct Layout {
    frame: &'static str,
    position: [(usize, f64); 2],
    extent: Option<(usize, f64)>,
    /// Whether a sexagesimal longitude is in hours.
    has_hours: bool,
}

impl Layout {
    /// From each column's name and unit. `None` if there is no position.
    fn new(columns: &[(&str, &str)]) -> Result<Option<Self>> {
        let bare =
            |name: &str| name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
        let find = |names: &[&str]| columns.iter().position(|(name, _)| names.contains(&&*bare(name)));
        let in_degrees = |(column, factor): (usize, f64)| {
            let (name, unit) = columns[column];
            let degrees = match &*unit.trim().to_lowercase() {
                "" | "j2000" | "icrs" | "h:m:s" => 1.0,
                unit if DEGREES.contains(&unit) => 1.0,
                "arcmin" => 1.0 / 60.0,
                "arcsec" => 1.0 / 3600.0,
                "rad" => 1_f64.to_degrees(),
                "h" | "hourangle" => 15.0,
                _ => return Err(bad!("column {name} is in '{unit}', which is no angle")),
            };
            Ok((column, factor * degrees))
        };
        let found = POSITIONS.iter().find_map(|&(frame, [x, y])| Some((frame, find(x)?, find(y)?)));
        let Some((frame, longitude, latitude)) = found else { return Ok(None) };
        // skymap's own tables give a disc in pixels if the job did, which says nothing on another map.
        let extent = EXTENTS.iter().find_map(|&(name, factor)| Some((find(&[name])?, factor)));
        let extent = extent.filter(|&(column, _)| columns[column].1 != "pix").map(in_degrees).transpose()?;
        let has_hours = frame == ICRS && !DEGREES.contains(&&*columns[longitude].1.trim().to_lowercase());
        Ok(Some(Self {
            has_hours,
            frame,
            position: [in_degrees((longitude, 1.0))?, in_degrees((latitude, 1.0))?],
            extent,
        }))
    }

    /// An extent that is not known is NaN.
    fn source(&self, centre: [f64; 2], extent: f64) -> Region {
        let radius = self.extent.map_or_default(|(_, factor)| (factor * extent).max(0.0));
        Region { frame: Some(self.frame), centre, shape: Shape::Source(radius) }
    }
}

/// The table that is named, or else the first with positions. `None` if the file has a map, or that HDU is one.
pub(super) fn from_fits(file: &FitsFile, wanted: Option<&str>) -> Result<Option<Vec<Region>>> {
    let is_wanted = |hdu: &&Hdu| {
        wanted
            .is_none_or(|wanted| wanted.eq_ignore_ascii_case(&hdu.name()) || wanted == hdu.number.to_string())
    };
    if file.hdus.iter().filter(is_wanted).any(is_map) {
        return Ok(None);
    }
    for hdu in file.hdus.iter().filter(is_wanted).filter(|hdu| hdu.is_table()) {
        let table = Table::new(hdu)?;
        let names: Vec<_> = table.columns.iter().map(|column| (&*column.name, &*column.unit)).collect();
        let Some(layout) = Layout::new(&names)? else { continue };
        let values = |(column, _): (usize, f64)| {
            let column = &table.columns[column];
            (column.len == table.rows)
                .ok_or_else(|| bad!("column {} has several values in a row", column.name))?;
            column.values(file)
        };
        let ([longitudes, latitudes], extents) =
            (layout.position.map(values), layout.extent.map(values).transpose()?);
        let source = |(row, (longitude, latitude)): (usize, (f64, f64))| {
            let centre = on_sphere([longitude * layout.position[0].1, latitude * layout.position[1].1]);
            let extent = extents.as_ref().map_or(f64::NAN, |extents| extents[row]);
            Ok(layout.source(centre.about(format_args!("row {}", row + 1))?, extent))
        };
        return longitudes?
            .into_iter()
            .zip(latitudes?)
            .enumerate()
            .map(source)
            .collect::<Result<_>>()
            .map(Some);
    }
    Ok(None)
}

pub(super) fn parse(text: &str) -> Result<Vec<Region>> {
    // Below the header, `#1` may be a source's name. Comments become empty lines, which keeps the numbering.
    let mut is_above_header = true;
    let without_comments = text.lines().map(|line| {
        is_above_header &= line.starts_with('#') || line.trim().is_empty();
        let is_comment =
            line.strip_prefix('#').is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '#']));
        if is_above_header || is_comment { "" } else { line }
    });
    let body = without_comments.collect::<Vec<_>>().join("\n");
    for delimiter in *b",\t;| " {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(delimiter).trim(csv::Trim::All);
        let rows = reader.from_reader(body.as_bytes()).into_records();
        // Runs of spaces line up columns. But ECSV has one space between cells, and quotes an empty one.
        let is_aligned = delimiter == b' ' && !text.starts_with("# %ECSV");
        let cells = |row: csv::Result<csv::StringRecord>| {
            let row = row.map_err(|cause| bad!("{cause}"))?;
            let cells = row.iter().filter(|cell| !is_aligned || !cell.is_empty()).map(String::from);
            Ok((row.position().map_or_default(csv::Position::line), cells.collect::<Vec<_>>()))
        };
        // A row of dashes underlines the header.
        let has_text =
            |(_, cells): &(u64, Vec<String>)| cells.iter().any(|cell| !cell.trim_matches('-').is_empty());
        let mut rows =
            rows.map(cells).filter(|row: &Result<_>| row.as_ref().map_or(true, has_text)).peekable();
        let Some((_, names)) = rows.next().transpose()? else { break };
        let mut columns: Vec<_> = names.iter().map(|name| name_and_unit(name, text)).collect();
        // VizieR gives the units in a row of their own.
        let is_units = |cells: &[String]| cells.iter().any(|cell| ["deg", "h:m:s"].contains(&cell.as_str()));
        let units = rows.next_if(|row| row.as_ref().is_ok_and(|(_, cells)| is_units(cells))).transpose()?;
        let units = units.iter().flat_map(|(_, units)| units);
        columns.iter_mut().zip(units).for_each(|(column, unit)| column.1 = unit);
        let Some(layout) = Layout::new(&columns)? else { continue };
        let source = |(line, cells): (u64, Vec<_>)| {
            source(&layout, &cells, names.len()).about(format_args!("line {line}"))
        };
        return rows.map(|row| source(row?)).collect();
    }
    Err(bad!("it has no {NO_POSITIONS}"))
}

fn source(layout: &Layout, cells: &[String], width: usize) -> Result<Region> {
    // A comma inside a number adds a cell, and moves the later ones to other columns.
    if cells.len() != width {
        return Err(bad!("it has {} cells, and the header has {width}", cells.len()));
    }
    let [(x, x_factor), (y, y_factor)] = layout.position;
    let centre = match (number(&cells[x]), number(&cells[y])) {
        (Ok(longitude), Ok(latitude)) => on_sphere([longitude * x_factor, latitude * y_factor])?,
        _ => position([&cells[x], &cells[y]], layout.has_hours)?,
    };
    let extent = layout
        .extent
        .map(|(column, _)| &*cells[column])
        .filter(|cell| !["", "--", "nan"].contains(&&*cell.to_lowercase()));
    Ok(layout.source(centre, extent.map_or(Ok(f64::NAN), number)?))
}

/// The unit is in brackets after the name, or in an ECSV file's header.
fn name_and_unit<'a>(heading: &'a str, text: &'a str) -> (&'a str, &'a str) {
    if let Some((name, unit)) = heading.split_once(['(', '[']) {
        return (name, unit.trim_end_matches([')', ']']));
    }
    let comments = text.lines().take_while(|line| line.starts_with('#'));
    let is_start = |line: &&str| line.trim_start_matches(['#', ' ']).starts_with("- ");
    let field = |line: &'a str, key: &str| {
        Some(line.split_once(key)?.1.split([',', '}']).next()?.trim().trim_matches('\''))
    };
    let mut entry = comments.skip_while(|line| !is_start(line) || field(line, "name:") != Some(heading));
    let first = entry.next();
    let unit = first
        .into_iter()
        .chain(entry.take_while(|line| !is_start(line)))
        .find_map(|line| field(line, " unit:"));
    (heading, unit.unwrap_or(""))
}
