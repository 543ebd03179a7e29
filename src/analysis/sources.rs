//! The table of hot spots, in each of its formats.

use super::source::Source;
use super::{Flags, Job, Peak, Post, Radius};
use crate::error::bad;
use crate::fits::{Card, NewHdu, Output, Table};
use crate::maps::Geometry;
use crate::observer::Control;
use crate::target::{Staged, Target};
use crate::{Error, Result};
use std::io::{self, Write};

const LOCAL: &str = "z_pl and z_bi are local: they do not allow for the number of places searched";

#[derive(Clone, Copy, PartialEq)]
enum Format {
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
    /// With its greatest length.
    Words(fn(&Peak) -> String, usize),
}

impl Value<'_> {
    /// In ECSV, and as a `TFORM`.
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

pub(super) struct Sources {
    pub target: Target,
    format: Format,
}

impl Sources {
    pub fn new(target: Target) -> Result<Self> {
        let formats = [
            (".ecsv", Format::Ecsv),
            (".csv", Format::Csv),
            (".reg", Format::Regions),
            (".fits", Format::Fits),
            (".fits.gz", Format::Fits),
        ];
        match formats.into_iter().find(|(suffix, _)| target.ends_with(suffix)) {
            Some((_, format)) => Ok(Self { target, format }),
            None => Err(Error::Usage(format!(
                "{target}: the name for --sources must end in .ecsv, .csv, .fits or .reg"
            ))),
        }
    }

    pub fn check(&self, source: Source) -> Result<()> {
        let Source { geometry, control, .. } = source;
        if geometry.has_positions() || !geometry.claims_sky() {
            Ok(())
        } else if self.format != Format::Regions && geometry.coordinate_fault().is_none() {
            control.observer.warn(&format!(
                "{}: the map's projection or frame is not known, so its hot spots have no sky coordinates{}",
                source.inputs.on.spec,
                if geometry.is_healpix() { "; give --frame" } else { "" }
            ));
            Ok(())
        } else if geometry.is_healpix() {
            Err(bad!(
                "{}: regions need sky coordinates, and the HEALPix map has no COORDSYS that is known; give --frame",
                self.target
            ))
        } else {
            Ok(())
        }
    }

    pub fn stage(
        &self,
        (job, geometry): (&Job, &Geometry),
        peaks: impl ExactSizeIterator<Item = Peak>,
        record: &[Card],
        control: Control,
    ) -> Result<Staged<'_>> {
        let columns = columns(job, geometry);
        match self.format {
            Format::Fits => self.stage_fits(&columns, peaks, record, control),
            Format::Regions => self.target.stage_with(|out| write_regions(geometry, peaks, out)),
            Format::Csv => self.target.stage_with(|out| write_rows(&columns, peaks, ",", out)),
            Format::Ecsv => self.target.stage_with(|out| {
                writeln!(out, "# %ECSV 1.0\n# ---\n# datatype:")?;
                for Column { name, unit, value } in &columns {
                    let unit = if unit.is_empty() { String::new() } else { format!(" unit: {unit},") };
                    writeln!(out, "# - {{name: {name},{unit} datatype: {}}}", value.types().0)?;
                }
                let (threshold, prominence) = (job.threshold, job.prominence);
                writeln!(out, "# meta: {{threshold: {threshold}, prominence: {prominence}, note: '{LOCAL}'}}\n# schema: astropy-2.0")?;
                write_rows(&columns, peaks, " ", out)
            }),
        }
    }

    fn stage_fits(
        &self,
        columns: &[Column],
        peaks: impl ExactSizeIterator<Item = Peak>,
        record: &[Card],
        control: Control,
    ) -> Result<Staged<'_>> {
        let formats: Vec<_> =
            columns.iter().map(|column| (column.name.into(), column.value.types().1)).collect();
        let mut cards = Table::cards(&formats, peaks.len());
        let with_units = (1..).zip(columns).filter(|(_, column)| !column.unit.is_empty());
        cards.extend(
            with_units.map(|(number, column)| Card::word(&format!("TUNIT{number}"), column.unit, "")),
        );
        cards.push(Card::word("EXTNAME", "HOT_SPOTS", "z_pl and z_bi are local"));
        cards.extend_from_slice(record);
        let mut data = vec![];
        for peak in peaks {
            data.try_reserve(size_of::<f64>() * columns.len() + 64)?;
            columns.iter().for_each(|column| column.value.store(&peak, &mut data));
        }
        let hdus = vec![NewHdu::image(true, &[], false), NewHdu { cards, data_bytes: data.len() as u64 }];
        let output = Output::create(&self.target, hdus)?;
        output.write(1, 0, &data)?;
        output.finish(control)
    }
}

fn columns<'a>(job: &Job, geometry: &'a Geometry) -> Vec<Column<'a>> {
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
    // One column has one unit.
    let radius =
        if !job.radii.is_empty() && job.radii.iter().all(|radius| matches!(radius, Radius::Pixels(_))) {
            double("radius", "pix", |peak| peak.radius.value())
        } else {
            Column {
                name: "radius",
                unit: "deg",
                value: Value::Double(Box::new(|peak| geometry.in_degrees(peak.radius))),
            }
        };
    columns.extend([
        double("ra", "deg", |peak| peak.position.ra),
        double("dec", "deg", |peak| peak.position.dec),
        double("glon", "deg", |peak| peak.position.glon),
        double("glat", "deg", |peak| peak.position.glat),
        radius,
        double("n_on", "", |peak| peak.measurement.n_on),
        double("n_off", "", |peak| peak.measurement.n_off),
        double("alpha", "", |peak| peak.measurement.alpha),
        double("excess", "", |peak| peak.excess),
        plain("z_pl", Value::Single(|peak| peak.z_pl)),
        plain("z_bi", Value::Single(|peak| peak.z_bi)),
    ]);
    if job.trials.is_some() {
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
        job.trials
            .as_ref()
            .map(|_| double("p_post_rescaled", "", |peak| peak.p_post_rescaled.unwrap_or(f64::NAN))),
    );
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

/// Each is the disc, or for a single pixel a point. DS9 counts pixels from 1.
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
    for (rank, Peak { location, position, radius, z_bi, post, flags, .. }) in (1..).zip(peaks) {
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
        let plane = location.plane.map(|plane| format!(" in plane {plane}")).unwrap_or_default();
        let post = post.map(|post| format!(", {post}")).unwrap_or_default();
        let flags = if flags.is_empty() { String::new() } else { format!(" ({flags})") };
        writeln!(out, "{shape} text={{{rank}: local Z_Bi {z_bi:.1}{plane}{post}{flags}}}")?;
    }
    Ok(())
}
