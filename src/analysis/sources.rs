//! The table of hot spots, in each of its formats.

use super::source::Source;
use super::{Job, Peak, Post, Radius};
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

#[derive(Clone, Copy)]
enum Kind {
    Whole,
    Single,
    Double,
    Flag,
}

struct Column<'a> {
    name: &'static str,
    unit: &'static str,
    kind: Kind,
    value: Box<dyn Fn(&Peak) -> f64 + 'a>,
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
                for Column { name, unit, kind, .. } in &columns {
                    let unit = if unit.is_empty() { String::new() } else { format!(" unit: {unit},") };
                    writeln!(out, "# - {{name: {name},{unit} datatype: {}}}", ["int64", "float32", "float64", "bool"][*kind as usize])?;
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
        let formats: Vec<_> = columns
            .iter()
            .map(|column| (column.name.into(), ['K', 'E', 'D', 'L'][column.kind as usize]))
            .collect();
        let mut cards = Table::cards(&formats, peaks.len());
        let with_units = (1..).zip(columns).filter(|(_, column)| !column.unit.is_empty());
        cards.extend(
            with_units.map(|(number, column)| Card::word(&format!("TUNIT{number}"), column.unit, "")),
        );
        cards.push(Card::word("EXTNAME", "HOT_SPOTS", "z_pl and z_bi are local"));
        cards.extend_from_slice(record);
        let mut data = vec![];
        for peak in peaks {
            data.try_reserve(size_of::<f64>() * columns.len())?;
            for column in columns {
                let value = (column.value)(&peak);
                match column.kind {
                    Kind::Whole => data.extend((value as i64).to_be_bytes()),
                    Kind::Single => data.extend((value as f32).to_be_bytes()),
                    Kind::Double => data.extend(value.to_be_bytes()),
                    Kind::Flag => data.push(if value == 0.0 { b'F' } else { b'T' }),
                }
            }
        }
        let hdus = vec![NewHdu::image(true, &[], false), NewHdu { cards, data_bytes: data.len() as u64 }];
        let output = Output::create(&self.target, hdus)?;
        output.write(1, 0, &data)?;
        output.finish(control)
    }
}

fn columns<'a>(job: &Job, geometry: &'a Geometry) -> Vec<Column<'a>> {
    let column =
        |name, unit, kind, value: fn(&Peak) -> f64| Column { name, unit, kind, value: Box::new(value) };
    let mut columns = if geometry.is_healpix() {
        vec![column("pixel", "", Kind::Whole, |peak| peak.location.pixel.unwrap_or(0) as f64)]
    } else {
        vec![
            column("x", "", Kind::Whole, |peak| peak.location.x.unwrap_or(0) as f64),
            column("y", "", Kind::Whole, |peak| peak.location.y.unwrap_or(0) as f64),
        ]
    };
    columns.extend(
        (geometry.planes() > 1)
            .then(|| column("plane", "", Kind::Whole, |peak| peak.location.plane.unwrap_or(1) as f64)),
    );
    // One column has one unit.
    let radius =
        if !job.radii.is_empty() && job.radii.iter().all(|radius| matches!(radius, Radius::Pixels(_))) {
            column("radius", "pix", Kind::Double, |peak| peak.radius.value())
        } else {
            Column {
                name: "radius",
                unit: "deg",
                kind: Kind::Double,
                value: Box::new(|peak| geometry.in_degrees(peak.radius)),
            }
        };
    columns.extend([
        column("ra", "deg", Kind::Double, |peak| peak.position.ra),
        column("dec", "deg", Kind::Double, |peak| peak.position.dec),
        column("glon", "deg", Kind::Double, |peak| peak.position.glon),
        column("glat", "deg", Kind::Double, |peak| peak.position.glat),
        radius,
        column("n_on", "", Kind::Double, |peak| peak.measurement.n_on),
        column("n_off", "", Kind::Double, |peak| peak.measurement.n_off),
        column("alpha", "", Kind::Double, |peak| peak.measurement.alpha),
        column("excess", "", Kind::Double, |peak| peak.excess),
        column("z_pl", "", Kind::Single, |peak| peak.z_pl.into()),
        column("z_bi", "", Kind::Single, |peak| peak.z_bi.into()),
    ]);
    if job.trials.is_some() {
        let post = |name, kind, value: fn(Post) -> f64| Column {
            name,
            unit: "",
            kind,
            value: Box::new(move |peak| peak.post.map_or(f64::NAN, value)),
        };
        columns.extend([
            post("p_post", Kind::Double, |post| post.p_post),
            post("z_post", Kind::Double, |post| post.z_post),
            post("p_post_err", Kind::Double, |post| post.p_post_err),
            post("z_post_err", Kind::Double, |post| post.z_post_err),
            post("post_is_bound", Kind::Flag, |post| post.post_is_bound.into()),
        ]);
    }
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
        let cell = |column: &Column| match (column.kind, (column.value)(&peak)) {
            (Kind::Whole, value) => format!("{value}"),
            (Kind::Single, value) => format!("{:?}", value as f32),
            (Kind::Double, value) => format!("{value:?}"),
            (Kind::Flag, value) => if value == 0.0 { "False" } else { "True" }.into(),
        };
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
    for (rank, Peak { location, position, radius, z_bi, post, .. }) in (1..).zip(peaks) {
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
        writeln!(out, "{shape} text={{{rank}: local Z_Bi {z_bi:.1}{plane}{post}}}")?;
    }
    Ok(())
}
