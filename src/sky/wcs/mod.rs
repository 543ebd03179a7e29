//! An image's world coordinate system (WCS), normalised so that equivalent headers compare as the same.

mod cards;
mod compare;
mod position;
mod projection;

pub use cards::axis_of_card;
pub use position::Chart;
pub use projection::{Direction, Plane, Projection, cross, direction, dot};

use super::frame::{ECLIPTIC, GALACTIC, ICRS, SUPERGALACTIC};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Header};
use cards::indices;
use std::collections::BTreeMap;
use std::f64::consts::PI;

const ZENITHAL: [&str; 10] = ["AZP", "SZP", "TAN", "STG", "SIN", "ARC", "ZPN", "ZEA", "AIR", "TPV"];

/// Keywords that signal unsupported distortions: look-up tables, and Digitized Sky Survey plate solutions.
const DISTORTIONS: [&str; 7] = ["CPDIS1", "CPDIS2", "CQDIS1", "CQDIS2", "D2IMDIS1", "D2IMDIS2", "AMDX1"];

#[derive(Clone, Debug)]
pub struct Wcs {
    /// The first two axes' coordinates, such as RA and DEC.
    coordinates: [String; 2],
    latitude_axis: usize,
    frame: String,
    projection: String,
    reference_pixel: [f64; 2],
    /// In degrees.
    reference_value: [f64; 2],
    /// Degrees for a step of one pixel: `matrix[world][pixel]`.
    matrix: [[f64; 2]; 2],
    lonpole: f64,
    /// `LATPOLE` only chooses between a northern and a southern solution.
    southern_pole: bool,
    /// Projection and distortion parameters that are not at their defaults, by keyword.
    parameters: BTreeMap<String, f64>,
    /// Why positions and angles cannot be computed from this WCS, if so. It can still be compared and copied.
    doubt: Option<String>,
}

impl Wcs {
    /// `None` if the header names no axes.
    pub fn new(header: &Header) -> Result<Option<Self>> {
        let [(first, projection), (second, second_projection), third] =
            ["CTYPE1", "CTYPE2", "CTYPE3"].map(|key| split_type(&header.word(key)));
        if is_latitude(&third.0) || longitude_frame(&third.0).is_some() {
            return Err(bad!("a cube whose sky axes are not its first two is not supported"));
        } else if first.is_empty() && second.is_empty() {
            return Ok(None);
        }
        let real =
            |keyword: &str, default: f64| Ok::<_, crate::Error>(header.real(keyword)?.unwrap_or(default));
        let units = ["CUNIT1", "CUNIT2"].map(|keyword| header.word(keyword));
        let degrees = units.each_ref().map(|unit| degrees_per_unit(unit).unwrap_or(1.0));
        let reference_value = [real("CRVAL1", 0.0)? * degrees[0], real("CRVAL2", 0.0)? * degrees[1]];
        let mut matrix = read_matrix(header, is_latitude(&first))?;
        for (row, degrees) in matrix.iter_mut().zip(degrees) {
            *row = row.map(|step| step * degrees);
        }

        let zenithal = is_zenithal(&projection);
        let latitude_axis = usize::from(!is_latitude(&first));
        let latitude = reference_value[latitude_axis];
        let mut parameters = read_parameters(header, &projection, latitude_axis)?;
        // Except in TPV, PVi_3 and PVi_4 of the longitude axis are aliases of LONPOLE and LATPOLE.
        let mut pole = |keyword, number: u8, default| {
            let alias = (projection != "TPV")
                .then(|| parameters.remove(&format!("PV{}_{number}", 2 - latitude_axis)));
            alias.flatten().map_or_else(|| real(keyword, default), Ok)
        };
        let lonpole =
            pole("LONPOLE", 3, if latitude >= if zenithal { 90.0 } else { 0.0 } { 0.0 } else { 180.0 })?;
        let latpole = pole("LATPOLE", 4, 90.0)?;
        parameters.retain(|keyword, value| *value != default_parameter(&projection, keyword));
        let doubt = if let Some(unit) = units.iter().find(|unit| degrees_per_unit(unit).is_none()) {
            Some(format!("its CUNIT, {unit}, is no known unit of angle"))
        } else if projection != second_projection {
            Some(format!("its axes name two projections, {projection} and {second_projection}"))
        } else if header.text("A_ORDER").is_some() && !projection.ends_with("SIP") {
            Some("it has SIP distortions that its CTYPE does not name".into())
        } else if let Some(keyword) = DISTORTIONS.iter().find(|keyword| header.text(keyword).is_some()) {
            Some(format!("it has distortions ({keyword})"))
        } else {
            (latitude.abs() > 90.0 + 1e-6)
                .then(|| format!("its reference point is at a latitude of {latitude} degrees"))
        };
        let is_south = if latpole == 0.0 { is_tie_southern(latitude, lonpole) } else { latpole < 0.0 };
        let wcs = Self {
            doubt,
            frame: match longitude_frame(&first).or(longitude_frame(&second)) {
                Some(ICRS) => equatorial_frame(header),
                Some(ECLIPTIC) if equatorial_frame(header) != ICRS => {
                    format!("{ECLIPTIC} of {}", equatorial_frame(header))
                }
                other => other.map_or_else(|| format!("{first}, {second}"), String::from),
            },
            coordinates: [first, second],
            latitude_axis,
            projection,
            reference_pixel: [real("CRPIX1", 0.0)?, real("CRPIX2", 0.0)?],
            reference_value,
            matrix,
            lonpole,
            southern_pole: !zenithal && is_south && latitude.abs() < 90.0,
            parameters,
        };
        Ok(Some(if wcs.projection == "GLS" { wcs.gls_as_sfl() } else { wcs }))
    }

    /// The old GLS is SFL that is never oblique: its reference point only shifts the plane north or south.
    fn gls_as_sfl(mut self) -> Self {
        let ([[a, b], [c, d]], latitude) = (self.matrix, self.reference_value[self.latitude_axis]);
        let to_north = if self.latitude_axis == 1 { [-b, a] } else { [d, -c] };
        for (reference, step) in self.reference_pixel.iter_mut().zip(to_north) {
            *reference -= latitude * step / (a * d - b * c);
        }
        self.reference_value[self.latitude_axis] = 0.0;
        // Off the equator, WCSLIB writes LONPOLE and LATPOLE for the shifted reference point, so use the defaults.
        let (lonpole, southern_pole) =
            if latitude == 0.0 { (self.lonpole, self.southern_pole) } else { (0.0, false) };
        Self { projection: "SFL".into(), lonpole, southern_pole, ..self }
    }

    /// Fails unless an image of this shape has its reference in the middle, and its axes run like the map's.
    pub fn require_kernel_for(&self, map: Option<&Self>, shape: [usize; 2]) -> Result<()> {
        let [own, wanted] = [self, map.unwrap_or(self)].map(|wcs| wcs.matrix.as_flattened());
        let step = wanted.iter().fold(0.0_f64, |step, value| step.max(value.abs()));
        if (0..2).any(|axis| (self.reference_pixel[axis] - 1_f64.midpoint(shape[axis] as f64)).abs() > 0.01) {
            Err(bad!("a kernel's CRPIX must be its middle pixel"))
        } else if own.iter().zip(wanted).any(|(own, wanted)| (own - wanted).abs() > 0.01 * step) {
            Err(bad!("its pixels differ from the map's in shape or in direction"))
        } else {
            Ok(())
        }
    }

    /// Why a WCS with celestial axes is invalid, if it is.
    pub fn fault(&self) -> Option<String> {
        let [longitude, latitude] =
            [1 - self.latitude_axis, self.latitude_axis].map(|axis| &self.coordinates[axis]);
        let is_celestial = |name: &String| is_latitude(name) || longitude_frame(name).is_some();
        let partner = if longitude == "RA" { "DEC".into() } else { longitude.replace("LON", "LAT") };
        let [[a, b], [c, d]] = self.matrix;
        if !self.coordinates.iter().any(is_celestial) {
            None
        } else if *latitude != partner || longitude == latitude {
            Some(format!(
                "its axes, {}, are no longitude and latitude of one frame",
                self.coordinates.join(" and ")
            ))
        } else {
            let is_singular = (a * d - b * c).abs() <= 1e-9 * a.hypot(b) * c.hypot(d);
            is_singular.then(|| "its matrix of CD, PC or CDELT cards is singular".into())
        }
    }

    /// The first pixel's offset from the reference point along one world axis, in degrees on the projection plane.
    fn first_pixel_offset(&self, world: usize) -> f64 {
        self.matrix[world]
            .iter()
            .zip(self.reference_pixel)
            .map(|(step, reference)| step * (1.0 - reference))
            .sum()
    }
}

/// Whether `LATPOLE` = 0 picks the southern pole. It ties u + v with u - v (Calabretta & Greisen 2002, equation 8).
/// WCSLIB takes u - v unless rounding favours u + v, so this arithmetic must round exactly as WCSLIB's does.
fn is_tie_southern(latitude: f64, lonpole: f64) -> bool {
    let cosine = (lonpole * PI / 180.0).cos();
    let v = ((latitude * PI / 180.0).sin() / cosine.abs()).acos() * 180.0 / PI;
    cosine > 0.0 || (180.0 + v - 360.0).abs() < 180.0 - v
}

/// `RA---TAN` is `RA` and `TAN`.
fn split_type(ctype: &str) -> (String, String) {
    match (ctype.get(..4), ctype.get(4..).and_then(|rest| rest.strip_prefix('-'))) {
        (Some(coordinate), Some(projection)) => (coordinate.trim_end_matches('-').into(), projection.into()),
        _ => (ctype.into(), "none".into()),
    }
}

fn longitude_frame(coordinate: &str) -> Option<&'static str> {
    [("RA", ICRS), ("GLON", GALACTIC), ("ELON", ECLIPTIC), ("SLON", SUPERGALACTIC)]
        .into_iter()
        .find(|&(name, _)| name == coordinate)
        .map(|(_, frame)| frame)
}

fn is_zenithal(projection: &str) -> bool {
    ZENITHAL.iter().any(|code| projection.starts_with(code))
}

fn is_latitude(coordinate: &str) -> bool {
    matches!(coordinate, "DEC" | "GLAT" | "ELAT" | "SLAT")
}

/// The projection and SIP parameters by keyword. The old `PROJPn` is renamed to `PVi_n`.
fn read_parameters(header: &Header, projection: &str, latitude_axis: usize) -> Result<BTreeMap<String, f64>> {
    let mut parameters = BTreeMap::new();
    for keyword in header.cards().map(Card::keyword) {
        let name = match ["PV", "PROJP", "A_", "B_"]
            .map(|stem| indices(keyword, stem))
            .each_ref()
            .map(Option::as_deref)
        {
            [Some(&[axis @ (1 | 2), number]), ..] => format!("PV{axis}_{number}"),
            [_, Some(&[number]), ..] => format!("PV{}_{number}", latitude_axis + 1),
            [.., Some(_), _] | [.., Some(_)] if projection.ends_with("SIP") => keyword.into(),
            _ => continue,
        };
        parameters.extend(header.real(keyword)?.map(|value| (name, value)));
    }
    Ok(parameters)
}

fn default_parameter(projection: &str, keyword: &str) -> f64 {
    match (projection, keyword) {
        ("CEA" | "CYP" | "TPV", "PV2_1") | ("CYP", "PV2_2") | ("TPV", "PV1_1") => 1.0,
        ("TPV", _) => 0.0,
        (_, "PV1_2") if is_zenithal(projection) => 90.0,
        _ => 0.0,
    }
}

/// FK5 at J2000 is within 0.1 arcsec of ICRS, and counts as ICRS.
fn equatorial_frame(header: &Header) -> String {
    let equinox = header.year("EQUINOX").or_else(|| header.year("EPOCH"));
    let system =
        header.text("RADESYS").or_else(|| header.text("RADECSYS")).map(|system| system.to_uppercase());
    let implied = if equinox.is_some_and(|year| year < 1984.0) { "FK4" } else { "FK5" };
    let system = system.as_deref().unwrap_or(implied);
    match (system, equinox.unwrap_or(if system.starts_with("FK4") { 1950.0 } else { 2000.0 })) {
        (ICRS, _) | ("FK5", 2000.0) => ICRS.into(),
        (system, year) => format!("{system} at equinox {year}"),
    }
}

/// The size of a `CUNIT` in degrees, for the spellings that WCSLIB accepts.
fn degrees_per_unit(unit: &str) -> Option<f64> {
    match unit.strip_suffix('S').unwrap_or(unit) {
        "" | "DEG" | "DEGREE" => Some(1.0),
        "ARCMIN" | "ARCMINUTE" => Some(1.0 / 60.0),
        "ARCSEC" | "ARCSECOND" => Some(1.0 / 3600.0),
        "MA" => Some(1.0 / 3.6e6),
        "RAD" | "RADIAN" => Some(1_f64.to_degrees()),
        _ => None,
    }
}

/// From `PC` and `CDELT`, else `CD`, else `CROTAi` and `CDELT`: the order of WCSLIB and so of astropy.
fn read_matrix(header: &Header, is_latitude_first: bool) -> Result<[[f64; 2]; 2]> {
    let read = |stem: &str, diagonal: f64| -> Result<Option<[[f64; 2]; 2]>> {
        let mut matrix = None;
        for keyword in header.cards().map(Card::keyword) {
            if let Some(&[world @ (1 | 2), pixel @ (1 | 2)]) = indices(keyword, stem).as_deref()
                && let Some(entry) = header.real(keyword)?
            {
                matrix.get_or_insert([[diagonal, 0.0], [0.0, diagonal]])[world - 1][pixel - 1] = entry;
            }
        }
        Ok(matrix)
    };
    let [x, y] = [header.real("CDELT1")?.unwrap_or(1.0), header.real("CDELT2")?.unwrap_or(1.0)];
    Ok(if let Some([first, second]) = read("PC", 1.0)? {
        [first.map(|entry| entry * x), second.map(|entry| entry * y)]
    } else if let Some(matrix) = read("CD", 0.0)? {
        matrix
    } else {
        // CROTA is read from the latitude axis, and its sense reverses if that axis comes first.
        let (keyword, sense) = if is_latitude_first { ("CROTA1", -1.0) } else { ("CROTA2", 1.0) };
        let (sin, cos) = (sense * header.real(keyword)?.unwrap_or(0.0)).to_radians().sin_cos();
        [[x * cos, -y * sin], [x * sin, y * cos]]
    })
}
