//! The table of hot spots, in each of its formats.

use super::{Findings, Flags, Peak};
use crate::Result;
use crate::dataset::Dataset;
use crate::error::{bad, misuse};
use crate::fits::{Card, NewHdu, Table, write_file};
use crate::flux::FLUX_UNIT;
use crate::maps::Geometry;
use crate::sky::Radius;
use crate::trials::Post;
use std::io::{self, Write};

pub const LOCAL: &str = "z_pl and z_bi are local: they do not allow for the number of places searched";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Ecsv,
    Csv,
    Fits,
    Regions,
}

/// How to get a column's value, by its type.
enum Value<'a> {
    Whole(fn(&Peak) -> u64),
    Single(fn(&Peak) -> f32),
    Double(Box<dyn Fn(&Peak) -> f64 + 'a>),
    Logical(fn(&Peak) -> bool),
    /// Text, with its greatest length in bytes.
    Words(fn(&Peak) -> String, usize),
}

impl Value<'_> {
    /// The type's name in ECSV, and its FITS `TFORM`.
    fn types(&self) -> (&'static str, String) {
        match self {
            Self::Whole(_) => ("int64", "K".into()),
            Self::Single(_) => ("float32", "E".into()),
            Self::Double(_) => ("float64", "D".into()),
            Self::Logical(_) => ("bool", "L".into()),
            Self::Words(_, len) => ("string", format!("{len}A")),
        }
    }

    fn text(&self, peak: &Peak) -> String {
        match self {
            Self::Whole(value) => value(peak).to_string(),
            Self::Single(value) => format!("{:?}", value(peak)),
            Self::Double(value) => format!("{:?}", value(peak)),
            Self::Logical(value) => if value(peak) { "True" } else { "False" }.into(),
            Self::Words(value, _) => format!("\"{}\"", value(peak)),
        }
    }

    fn store(&self, peak: &Peak, data: &mut Vec<u8>) {
        match self {
            Self::Whole(value) => data.extend(value(peak).to_be_bytes()),
            Self::Single(value) => data.extend(value(peak).to_be_bytes()),
            Self::Double(value) => data.extend(value(peak).to_be_bytes()),
            Self::Logical(value) => data.push(if value(peak) { b'T' } else { b'F' }),
            Self::Words(value, len) => {
                data.extend(value(peak).bytes().chain(std::iter::repeat(0)).take(*len))
            }
        }
    }
}

struct Column<'a> {
    name: &'static str,
    unit: &'static str,
    value: Value<'a>,
}

/// A column's values.
#[cfg(feature = "python")]
pub enum Cells {
    Whole(Vec<i64>),
    Single(Vec<f32>),
    Double(Vec<f64>),
    Logical(Vec<bool>),
    Words(Vec<String>),
}

impl Format {
    /// The format that a file name's ending implies.
    pub fn of(name: &str) -> Result<Self> {
        let formats = [
            (".ecsv", Self::Ecsv),
            (".csv", Self::Csv),
            (".reg", Self::Regions),
            (".fits", Self::Fits),
            (".fits.gz", Self::Fits),
        ];
        let found = formats.into_iter().find(|(suffix, _)| name.to_lowercase().ends_with(suffix));
        found
            .map(|(_, format)| format)
            .ok_or_else(|| misuse!("{name}: the name for `sources` must end in .ecsv, .csv, .fits or .reg"))
    }

    /// Fails if the format needs sky coordinates that the map lacks.
    pub fn check(self, geometry: &Geometry) -> Result<()> {
        if self == Self::Regions && geometry.is_healpix() && !geometry.has_positions() {
            return Err(bad!(
                "regions need sky coordinates, and the HEALPix map has no COORDSYS that is known; give `frame`"
            ));
        }
        Ok(())
    }

    /// A warning if the map claims sky coordinates that the table cannot give.
    pub fn warning(self, dataset @ Dataset { geometry, .. }: &Dataset) -> Option<String> {
        let is_unknown =
            geometry.claims_sky() && !geometry.has_positions() && geometry.coordinate_fault().is_none();
        let hint = if geometry.is_healpix() { "; give `frame`" } else { "" };
        (is_unknown && self != Self::Regions).then(|| {
            format!("{}: the map's projection or frame is not known, so its hot spots have no sky coordinates{hint}", dataset.maps().on.spec)
        })
    }
}

/// The hot spots that were kept, strongest first, and then the deficits, deepest first.
pub struct Catalogue<'a> {
    findings: &'a Findings,
    columns: Vec<Column<'a>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(findings: &'a Findings) -> Self {
        Self { findings, columns: columns(findings) }
    }

    fn peaks(&self) -> impl ExactSizeIterator<Item = Peak> {
        let Findings { hot_spots, deficits, .. } = self.findings;
        (0..hot_spots.len() + deficits.len()).map(|row| match hot_spots.get(row) {
            Some(spot) => self.findings.describe(spot),
            None => self.findings.describe_deficit(&deficits[row - hot_spots.len()]),
        })
    }

    /// Each column's name, unit and values.
    #[cfg(feature = "python")]
    pub fn cells(&self) -> Vec<(&'static str, &'static str, Cells)> {
        let peaks: Vec<_> = self.peaks().collect();
        let cells = |value: &Value| match value {
            Value::Whole(value) => Cells::Whole(peaks.iter().map(|peak| value(peak) as i64).collect()),
            Value::Single(value) => Cells::Single(peaks.iter().map(value).collect()),
            Value::Double(value) => Cells::Double(peaks.iter().map(value).collect()),
            Value::Logical(value) => Cells::Logical(peaks.iter().map(value).collect()),
            Value::Words(value, _) => Cells::Words(peaks.iter().map(value).collect()),
        };
        self.columns.iter().map(|column| (column.name, column.unit, cells(&column.value))).collect()
    }

    /// Writes the table. Only FITS includes the `provenance`.
    pub fn write(&self, format: Format, provenance: &[Card], out: &mut dyn Write) -> Result<()> {
        let (Findings { estimator, geometry, .. }, columns, peaks) =
            (self.findings, &self.columns, self.peaks());
        format.check(geometry)?;
        match format {
            Format::Fits => self.write_fits(provenance, out)?,
            Format::Regions => write_regions(geometry, peaks, out)?,
            Format::Csv => write_rows(columns, peaks, ",", out)?,
            Format::Ecsv => {
                writeln!(out, "# %ECSV 1.0\n# ---\n# datatype:")?;
                for Column { name, unit, value } in columns {
                    let unit = if unit.is_empty() { String::new() } else { format!(" unit: {unit},") };
                    writeln!(out, "# - {{name: {name},{unit} datatype: {}}}", value.types().0)?;
                }
                let (threshold, prominence) = (estimator.threshold, estimator.prominence);
                writeln!(
                    out,
                    "# meta: {{threshold: {threshold}, prominence: {prominence}, note: '{LOCAL}'}}\n# schema: astropy-2.0"
                )?;
                write_rows(columns, peaks, " ", out)?;
            }
        }
        Ok(())
    }

    fn write_fits(&self, provenance: &[Card], out: &mut dyn Write) -> Result<()> {
        let (columns, peaks) = (&self.columns, self.peaks());
        let formats: Vec<_> =
            columns.iter().map(|column| (column.name.into(), column.value.types().1)).collect();
        let mut cards = Table::cards(&formats, peaks.len());
        let with_units = (1..).zip(columns).filter(|(_, column)| !column.unit.is_empty());
        cards.extend(
            with_units.map(|(number, column)| Card::word(&format!("TUNIT{number}"), column.unit, "")),
        );
        cards.push(Card::word("EXTNAME", "HOT_SPOTS", "z_pl and z_bi are local"));
        cards.extend_from_slice(provenance);
        let mut data = vec![];
        for peak in peaks {
            data.try_reserve(size_of::<f64>() * columns.len() + 64)?;
            columns.iter().for_each(|column| column.value.store(&peak, &mut data));
        }
        Ok(write_file([(NewHdu::image(true, &[], false).cards, vec![]), (cards, data)], out)?)
    }
}

fn columns(Findings { estimator, geometry, trials, spans, flux_method, .. }: &Findings) -> Vec<Column<'_>> {
    let plain = |name, value| Column { name, unit: "", value };
    let double =
        |name, unit, value: fn(&Peak) -> f64| Column { name, unit, value: Value::Double(Box::new(value)) };
    let mut columns = if geometry.is_healpix() {
        vec![plain("pixel", Value::Whole(|peak| peak.location.pixel.unwrap_or(0)))]
    } else {
        vec![
            plain("x", Value::Whole(|peak| peak.location.x.unwrap_or(0) as u64)),
            plain("y", Value::Whole(|peak| peak.location.y.unwrap_or(0) as u64)),
        ]
    };
    columns.extend(
        (geometry.planes() > 1)
            .then(|| plain("plane", Value::Whole(|peak| peak.location.plane.unwrap_or(1) as u64))),
    );
    // A column has one unit, so sizes are in degrees unless all but 0 were given in pixels.
    let size = |name, sizes: Vec<Radius>, of: fn(&Peak) -> Radius| {
        let is_in_pixels = |size: &Radius| matches!(size, Radius::Pixels(_));
        if sizes.iter().any(is_in_pixels)
            && sizes.iter().all(|size| is_in_pixels(size) || size.value() == 0.0)
        {
            Column { name, unit: "pix", value: Value::Double(Box::new(move |peak| of(peak).value())) }
        } else {
            Column {
                name,
                unit: "deg",
                value: Value::Double(Box::new(move |peak| geometry.in_degrees(of(peak)))),
            }
        }
    };
    columns.extend([
        double("ra", "deg", |peak| peak.position.ra),
        double("dec", "deg", |peak| peak.position.dec),
        double("glon", "deg", |peak| peak.position.glon),
        double("glat", "deg", |peak| peak.position.glat),
        size("radius", estimator.radii.clone(), |peak| peak.radius),
        double("n_on", "", |peak| peak.measurement.n_on),
        double("n_off", "", |peak| peak.measurement.n_off),
        double("alpha", "", |peak| peak.measurement.alpha),
        double("excess", "", |peak| peak.excess),
        plain("z_pl", Value::Single(|peak| peak.z_pl)),
        plain("z_bi", Value::Single(|peak| peak.z_bi)),
    ]);
    if trials.is_some() {
        let post = |name, value: fn(Post) -> f64| {
            plain(name, Value::Double(Box::new(move |peak| peak.post.map_or(f64::NAN, value))))
        };
        columns.extend([
            post("p_post", |post| post.p_post),
            post("z_post", |post| post.z_post),
            post("p_post_err", |post| post.p_post_err),
            post("z_post_err", |post| post.z_post_err),
            plain("post_is_bound", Value::Logical(|peak| peak.post.is_some_and(|post| post.post_is_bound))),
        ]);
    }
    columns.push(plain("z_rescaled", Value::Single(|peak| peak.z_rescaled)));
    columns.extend(
        trials
            .as_ref()
            .map(|_| double("p_post_rescaled", "", |peak| peak.p_post_rescaled.unwrap_or(f64::NAN))),
    );
    columns.push(double("background", "", |peak| peak.background));
    if estimator.is_fit {
        let extensions =
            estimator.hypotheses.iter().filter_map(|hypothesis| hypothesis.extension()).collect();
        columns
            .push(size("extension", extensions, |peak| peak.extension.map_or(peak.radius, |sigma| sigma.0)));
    }
    if flux_method.is_some() {
        let flux = |name, value| Column { name, unit: FLUX_UNIT, value: Value::Single(value) };
        columns.extend([
            flux("flux", |peak| peak.flux.map_or(f32::NAN, |known| known.flux)),
            flux("flux_err", |peak| peak.flux.map_or(f32::NAN, |known| known.flux_err)),
            flux("flux_ul", |peak| peak.flux.map_or(f32::NAN, |known| known.flux_ul)),
            flux("sensitivity", |peak| peak.flux.map_or(f32::NAN, |known| known.sensitivity)),
        ]);
    }
    if spans.first().is_some_and(|span| span.e_min.is_some()) {
        columns.push(double("e_min", "TeV", |peak| peak.span.e_min.unwrap_or(f64::NAN)));
        columns.push(double("e_max", "TeV", |peak| peak.span.e_max.unwrap_or(f64::NAN)));
    }
    if spans.first().is_some_and(|span| span.t_start.is_some()) {
        columns.push(double("t_start", "d", |peak| peak.span.t_start.unwrap_or(f64::NAN)));
        columns.push(double("t_stop", "d", |peak| peak.span.t_stop.unwrap_or(f64::NAN)));
    }
    columns.push(plain("flags", Value::Words(|peak| peak.flags.to_string(), Flags::most_bytes())));
    columns
}

fn write_rows(
    columns: &[Column],
    peaks: impl Iterator<Item = Peak>,
    separator: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{}", columns.iter().map(|column| column.name).collect::<Vec<_>>().join(separator))?;
    for peak in peaks {
        let cell = |column: &Column| column.value.text(&peak);
        writeln!(out, "{}", columns.iter().map(cell).collect::<Vec<_>>().join(separator))?;
    }
    Ok(())
}

/// Writes DS9 regions: each hot spot's disc, or a point if it has none. DS9 counts pixels from 1.
fn write_regions(
    geometry: &Geometry,
    peaks: impl Iterator<Item = Peak>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let on_sky = geometry.has_positions();
    writeln!(
        out,
        "# Region file format: DS9 version 4.1\nglobal color=cyan\n{}",
        if on_sky { "icrs" } else { "image" }
    )?;
    for (rank, peak @ Peak { location, position, radius, extension, post, flags, .. }) in (1..).zip(peaks) {
        let [x, y] = [location.x, location.y].map(|place| place.unwrap_or(0) as f64 + 1.0);
        let [x, y, size] = if on_sky {
            [position.ra, position.dec, geometry.in_degrees(radius)]
        } else {
            [x, y, geometry.in_pixels(radius)]
        };
        let shape = if size > 0.0 {
            format!("circle({x:.7},{y:.7},{size}) #")
        } else {
            format!("point({x:.7},{y:.7}) # point=cross")
        };
        let plane = location.plane.map_or_default(|plane| format!(" in plane {plane}"));
        let post = post.map_or_default(|post| format!(", {post}"));
        let flags = if flags.is_empty() { String::new() } else { format!(" ({flags})") };
        let (name, z) = (if extension.is_some() { "Z_PL" } else { "Z_Bi" }, peak.z());
        writeln!(out, "{shape} text={{{rank}: local {name} {z:.1}{plane}{post}{flags}}}")?;
    }
    Ok(())
}
