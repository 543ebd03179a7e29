//! Celestial frames, and turning one into another.

use super::wcs::Direction;

pub const ICRS: &str = "ICRS";
pub const GALACTIC: &str = "Galactic";
pub const ECLIPTIC: &str = "ecliptic";
pub(super) const SUPERGALACTIC: &str = "supergalactic";

/// The frames that a user may give to a map that states none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Frame {
    /// Right ascension and declination
    Icrs,
    /// Galactic longitude and latitude
    Galactic,
}

impl Frame {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Icrs { ICRS } else { GALACTIC }
    }
}

const GALACTIC_TO_ICRS: Rotation = Rotation { pole: [192.85948, 27.12825], lonpole: 122.93192 };
/// The mean ecliptic of J2000.
const ECLIPTIC_TO_ICRS: Rotation = Rotation { pole: [270.0, 66.560_720_6], lonpole: 90.0 };

/// Ignores the E-terms of aberration, which are below 0.4 arcsec.
const B1950_TO_GALACTIC: Rotation = Rotation { pole: [123.0, 27.4], lonpole: 192.25 };
const SUPERGALACTIC_TO_GALACTIC: Rotation = Rotation { pole: [47.37, 6.32], lonpole: 90.0 };

/// From one sphere's coordinates to another's, in degrees.
#[derive(Clone, Copy)]
pub(super) struct Rotation {
    /// The first sphere's pole on the second.
    pub pole: [f64; 2],
    /// The longitude on the first sphere of the second one's pole.
    pub lonpole: f64,
}

impl Rotation {
    pub fn apply(self, [x, y, z]: Direction) -> Direction {
        let turn = |[x, y]: [f64; 2], degrees: f64| {
            let (sin, cos) = degrees.to_radians().sin_cos();
            [x * cos - y * sin, x * sin + y * cos]
        };
        let [x, y] = turn([x, y], 180.0 - self.lonpole);
        let [z, x] = turn([z, x], 90.0 - self.pole[1]);
        let [x, y] = turn([x, y], self.pole[0]);
        [x, y, z]
    }

    /// From the equator of one year to that of another, by the IAU's precession of 1976.
    fn precession(from: f64, to: f64) -> Self {
        let (start, span) = ((from - 2000.0) / 100.0, (to - from) / 100.0);
        let [zeta, z] = [0.30188, 1.09468]
            .map(|curve| (2306.2181 + 1.39656 * start + (curve + 0.018 * span) * span) * span / 3600.0);
        let theta = (2004.3109 - 0.8533 * start - (0.42665 + 0.041833 * span) * span) * span / 3600.0;
        Self { pole: [180.0 + z, 90.0 - theta], lonpole: -zeta }
    }

    pub fn inverse(self) -> Self {
        Self { pole: [self.lonpole, self.pole[1]], lonpole: self.pole[0] }
    }
}

/// A place on the sky, in degrees.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Position {
    /// Right ascension in ICRS.
    pub ra: f64,
    /// Declination in ICRS.
    pub dec: f64,
    /// Galactic longitude.
    pub glon: f64,
    /// Galactic latitude.
    pub glat: f64,
}

impl Position {
    /// NaN in every coordinate.
    pub const UNKNOWN: Self = Self { ra: f64::NAN, dec: f64::NAN, glon: f64::NAN, glat: f64::NAN };

    /// The position of a unit vector given in `frame`. `None` if the frame is unknown or the vector is NaN.
    pub(crate) fn new(frame: &str, direction: Direction) -> Option<Self> {
        let icrs = in_icrs(frame, direction)?;
        let [[ra, dec], [glon, glat]] = [icrs, GALACTIC_TO_ICRS.inverse().apply(icrs)].map(degrees);
        ra.is_finite().then_some(Self { ra, dec, glon, glat })
    }
}

/// The longitude, from 0 to 360, and the latitude.
pub fn degrees([x, y, z]: Direction) -> [f64; 2] {
    [(y.atan2(x).to_degrees() + 360.0) % 360.0, z.atan2(x.hypot(y)).to_degrees()]
}

/// `None` if the frame is unknown.
pub fn in_icrs(frame: &str, direction: Direction) -> Option<Direction> {
    Some(match frame {
        ICRS => direction,
        GALACTIC => GALACTIC_TO_ICRS.apply(direction),
        ECLIPTIC => ECLIPTIC_TO_ICRS.apply(direction),
        SUPERGALACTIC => GALACTIC_TO_ICRS.apply(SUPERGALACTIC_TO_GALACTIC.apply(direction)),
        other => {
            let (system, year) = other.split_once(" at equinox ")?;
            let precessed = |to| Some(Rotation::precession(year.parse().ok()?, to).apply(direction));
            match system {
                "FK5" => precessed(2000.0)?,
                "FK4" | "FK4-NO-E" => GALACTIC_TO_ICRS.apply(B1950_TO_GALACTIC.apply(precessed(1950.0)?)),
                _ => return None,
            }
        }
    })
}
