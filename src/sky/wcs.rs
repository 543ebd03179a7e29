//! An image's world coordinate system, reduced to its meaning so that spellings can be compared.

use super::{ECLIPTIC, GALACTIC, ICRS, require_same};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Header};
use std::collections::BTreeMap;

/// Two grids are the same if no pixel moves further than this, in pixels.
const PIXEL_SLACK: f64 = 0.05;
/// The rounding of a value that has been a float32, or printed to seven digits.
const RELATIVE_SLACK: f64 = 2e-7;

const ZENITHAL: [&str; 10] = ["AZP", "SZP", "TAN", "STG", "SIN", "ARC", "ZPN", "ZEA", "AIR", "TPV"];
const CYLINDRICAL: [&str; 4] = ["CAR", "CEA", "MER", "CYP"];

#[derive(Clone, Debug)]
pub struct Wcs {
    /// The first two axes' coordinates, such as RA and DEC.
    coordinates: [String; 2],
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
    /// Projection and distortion parameters by keyword.
    parameters: BTreeMap<String, f64>,
}

impl Wcs {
    /// `None` if the header names no axes.
    pub fn new(header: &Header) -> Result<Option<Self>> {
        let [(first, projection), (second, _), third] =
            ["CTYPE1", "CTYPE2", "CTYPE3"].map(|key| split_type(&header.word(key)));
        if is_latitude(&third.0) || longitude_frame(&third.0).is_some() {
            return Err(bad!("a cube whose sky axes are not its first two is not supported"));
        } else if first.is_empty() && second.is_empty() {
            return Ok(None);
        }
        let real =
            |keyword: &str, default: f64| Ok::<_, crate::Error>(header.real(keyword)?.unwrap_or(default));
        let degrees = [degrees_per_unit(header, "CUNIT1"), degrees_per_unit(header, "CUNIT2")];
        let reference_value = [real("CRVAL1", 0.0)? * degrees[0], real("CRVAL2", 0.0)? * degrees[1]];
        let mut matrix = read_matrix(header)?;
        for (row, degrees) in matrix.iter_mut().zip(degrees) {
            *row = row.map(|step| step * degrees);
        }

        let zenithal = ZENITHAL.iter().any(|code| projection.starts_with(code));
        let latitude = reference_value[usize::from(!is_latitude(&first))];
        let default_lonpole = if latitude >= if zenithal { 90.0 } else { 0.0 } { 0.0 } else { 180.0 };
        let mut parameters = BTreeMap::new();
        for keyword in header.cards().map(Card::keyword).filter(|keyword| is_parameter(keyword)) {
            parameters.insert(keyword.into(), real(keyword, 0.0)?);
        }
        Ok(Some(Self {
            frame: match longitude_frame(&first).or(longitude_frame(&second)) {
                Some(ICRS) => equatorial_frame(header),
                other => other.map_or_else(|| format!("{first}, {second}"), String::from),
            },
            coordinates: [first, second],
            projection,
            reference_pixel: [real("CRPIX1", 0.0)?, real("CRPIX2", 0.0)?],
            reference_value,
            matrix,
            lonpole: real("LONPOLE", default_lonpole)?,
            southern_pole: !zenithal && real("LATPOLE", 90.0)? < 0.0,
            parameters,
        }))
    }

    /// Says what differs, if two images of this shape do not cover the same sky.
    pub fn require_same(&self, other: &Self, shape: [usize; 2]) -> Result<()> {
        require_same(self.frame == other.frame, "the frame", &self.frame, &other.frame)?;
        let axes = [self, other].map(|wcs| wcs.coordinates.join(", "));
        require_same(axes[0] == axes[1], "the order of the axes", &axes[0], &axes[1])?;
        require_same(
            self.projection == other.projection,
            "the projection",
            &self.projection,
            &other.projection,
        )?;
        for keyword in self.parameters.keys().chain(other.parameters.keys()) {
            let [ours, theirs] = [self, other].map(|wcs| wcs.parameters.get(keyword).copied().unwrap_or(0.0));
            require_same((ours - theirs).abs() <= 1e-5 * ours.abs(), keyword, ours, theirs)?;
        }
        let turned = wrap(self.lonpole - other.lonpole).abs() > 1e-4;
        require_same(!turned, "the orientation (LONPOLE)", self.lonpole, other.lonpole)?;
        let [ours, theirs] = [self, other].map(|wcs| if wcs.southern_pole { "south" } else { "north" });
        require_same(ours == theirs, "the orientation (LATPOLE)", ours, theirs)?;

        let mut same_scale = true;
        let mut same_position = true;
        for (world, (ours, theirs)) in self.matrix.iter().zip(&other.matrix).enumerate() {
            let slack = PIXEL_SLACK * ours[0].hypot(ours[1]);
            // A small map's pixels hardly move when the scale is wrong, but it is wrong all the same.
            let drift = |axis: usize| (ours[axis] - theirs[axis]).abs() * (shape[axis] as f64).max(50.0);
            same_scale &= drift(0).max(drift(1)) <= slack;

            let [our_corner, their_corner] = [self, other].map(|wcs| wcs.first_pixel_offset(world));
            let moved = wrap(self.reference_value[world] - other.reference_value[world]);
            let slack = slack + RELATIVE_SLACK * (self.reference_value[world].abs() + our_corner.abs());
            same_position &= if world == 0 && self.slides_in_longitude() {
                wrap(moved + our_corner - their_corner).abs() <= slack
            } else {
                moved.abs() <= slack && (our_corner - their_corner).abs() <= slack
            };
        }
        require_same(
            same_scale,
            "the pixel scale or rotation",
            self.describe_matrix(),
            other.describe_matrix(),
        )?;
        require_same(same_position, "the position", self.describe_position(), other.describe_position())
    }

    /// On an upright cylinder, moving `CRVAL1` and `CRPIX1` together changes nothing.
    fn slides_in_longitude(&self) -> bool {
        let upright = self.reference_value[1] == 0.0 && self.lonpole == 0.0 && !self.southern_pole;
        upright && CYLINDRICAL.contains(&self.projection.as_str()) && is_latitude(&self.coordinates[1])
    }

    /// In degrees on the plane of projection, from the reference point.
    fn first_pixel_offset(&self, world: usize) -> f64 {
        self.matrix[world]
            .iter()
            .zip(self.reference_pixel)
            .map(|(step, reference)| step * (1.0 - reference))
            .sum()
    }

    fn describe_matrix(&self) -> String {
        match self.matrix.map(|row| row.map(|step| step as f32)) {
            [[x, 0.0], [0.0, y]] => format!("({x}, {y}) deg"),
            matrix => format!("{matrix:?} deg"),
        }
    }

    fn describe_position(&self) -> String {
        let ([first, second], [x, y]) = (self.reference_value, self.reference_pixel);
        format!("({first}, {second}) deg at CRPIX ({x}, {y})")
    }

    /// Whether a card says where the pixels lie, and so belongs in the output. If so, the highest
    /// axis that it is about.
    pub fn axis_of_card(keyword: &str) -> Option<usize> {
        const BY_AXIS: [&str; 9] =
            ["CRPIX", "CRVAL", "CDELT", "CTYPE", "CUNIT", "CROTA", "CNAME", "PV", "PS"];
        const GENERAL: [&str; 22] = [
            "LONPOLE", "LATPOLE", "RADESYS", "RADECSYS", "EQUINOX", "EPOCH", "WCSNAME", "MJDREF", "MJD-OBS",
            "DATE-OBS", "TIMESYS", "A_ORDER", "B_ORDER", "AP_ORDER", "BP_ORDER", "PLT", "PPO", "AMDX",
            "AMDY", "CNPIX", "XPIXELSZ", "YPIXELSZ",
        ];
        // A last letter names an alternative system.
        let indices = |stem: &str| -> Option<Vec<usize>> {
            let rest = keyword.strip_prefix(stem)?;
            let rest = rest.strip_suffix(|last: char| last.is_ascii_uppercase()).unwrap_or(rest);
            rest.split('_').map(|index| index.parse().ok()).collect()
        };
        if keyword.starts_with("WCSAXES") {
            // It may count axes that a sum over planes removes.
            Some(3)
        } else if let Some(indices) = BY_AXIS.into_iter().find_map(indices) {
            indices.first().copied()
        } else if let Some(indices) = ["CD", "PC"].into_iter().find_map(indices) {
            indices.into_iter().max()
        } else {
            let distortion = ["A_", "B_", "AP_", "BP_"].into_iter().find_map(indices).is_some();
            (distortion || GENERAL.iter().any(|stem| keyword.starts_with(stem))).then_some(1)
        }
    }
}

/// `RA---TAN` is `RA` and `TAN`.
fn split_type(ctype: &str) -> (String, String) {
    match (ctype.get(..4), ctype.get(4..).and_then(|rest| rest.strip_prefix('-'))) {
        (Some(coordinate), Some(projection)) => (coordinate.trim_end_matches('-').into(), projection.into()),
        _ => (ctype.into(), "none".into()),
    }
}

fn longitude_frame(coordinate: &str) -> Option<&'static str> {
    [("RA", ICRS), ("GLON", GALACTIC), ("ELON", ECLIPTIC)]
        .into_iter()
        .find(|&(name, _)| name == coordinate)
        .map(|(_, frame)| frame)
}

fn is_latitude(coordinate: &str) -> bool {
    matches!(coordinate, "DEC" | "GLAT" | "ELAT")
}

fn is_parameter(keyword: &str) -> bool {
    let numbered = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    ["PV1_", "PV2_", "A_", "B_"].iter().any(|stem| keyword.strip_prefix(stem).is_some_and(numbered))
}

/// FK5 at J2000 is within 0.1 arcsec of ICRS, and counts as ICRS.
fn equatorial_frame(header: &Header) -> String {
    let equinox = header.text("EQUINOX").or_else(|| header.text("EPOCH"));
    let equinox =
        equinox.and_then(|year| year.trim_start_matches(['J', 'B']).replace('D', "E").parse::<f64>().ok());
    let system =
        header.text("RADESYS").or_else(|| header.text("RADECSYS")).map(|system| system.to_uppercase());
    let implied = if equinox.is_some_and(|year| year < 1984.0) { "FK4" } else { "FK5" };
    let system = system.as_deref().unwrap_or(implied);
    match (system, equinox.unwrap_or(if system.starts_with("FK4") { 1950.0 } else { 2000.0 })) {
        (ICRS, _) | ("FK5", 2000.0) => ICRS.into(),
        (system, year) => format!("{system} at equinox {year}"),
    }
}

fn degrees_per_unit(header: &Header, keyword: &str) -> f64 {
    match header.word(keyword).as_str() {
        "ARCMIN" => 1.0 / 60.0,
        "ARCSEC" => 1.0 / 3600.0,
        "MAS" => 1.0 / 3.6e6,
        "RAD" => 1_f64.to_degrees(),
        _ => 1.0,
    }
}

/// From `PC` and `CDELT`, else `CD`, else `CROTA2` and `CDELT`: the order of WCSLIB and so of astropy.
fn read_matrix(header: &Header) -> Result<[[f64; 2]; 2]> {
    let read = |stem: &str, diagonal: f64| -> Result<Option<[[f64; 2]; 2]>> {
        let [a, b, c, d] =
            ["1_1", "1_2", "2_1", "2_2"].map(|indices| header.real(&format!("{stem}{indices}")));
        let entries = [a?, b?, c?, d?];
        let [a, b, c, d] = entries;
        let matrix = [[a.unwrap_or(diagonal), b.unwrap_or(0.0)], [c.unwrap_or(0.0), d.unwrap_or(diagonal)]];
        Ok(entries.iter().any(Option::is_some).then_some(matrix))
    };
    let [x, y] = [header.real("CDELT1")?.unwrap_or(1.0), header.real("CDELT2")?.unwrap_or(1.0)];
    Ok(if let Some([first, second]) = read("PC", 1.0)? {
        [first.map(|entry| entry * x), second.map(|entry| entry * y)]
    } else if let Some(matrix) = read("CD", 0.0)? {
        matrix
    } else {
        let (sin, cos) = header.real("CROTA2")?.unwrap_or(0.0).to_radians().sin_cos();
        [[x * cos, -y * sin], [x * sin, y * cos]]
    })
}

/// A difference of angles, from -180 to 180 degrees.
fn wrap(degrees: f64) -> f64 {
    (degrees + 180.0).rem_euclid(360.0) - 180.0
}
