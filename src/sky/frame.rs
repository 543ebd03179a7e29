//! Celestial frames, and turning one into another.

use super::wcs::Direction;

pub(super) const ICRS: &str = "ICRS";
pub(super) const GALACTIC: &str = "Galactic";
pub(super) const ECLIPTIC: &str = "ecliptic";

const GALACTIC_TO_ICRS: Rotation = Rotation { pole: [192.85948, 27.12825], lonpole: 122.93192 };
/// The mean ecliptic of J2000.
const ECLIPTIC_TO_ICRS: Rotation = Rotation { pole: [270.0, 66.560_720_6], lonpole: 90.0 };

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

    fn inverse(self) -> Self {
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

    pub(super) fn new(frame: &str, direction: Direction) -> Option<Self> {
        let icrs = match frame {
            ICRS => direction,
            GALACTIC => GALACTIC_TO_ICRS.apply(direction),
            ECLIPTIC => ECLIPTIC_TO_ICRS.apply(direction),
            _ => return None,
        };
        let [[ra, dec], [glon, glat]] = [icrs, GALACTIC_TO_ICRS.inverse().apply(icrs)]
            .map(|[x, y, z]| [(y.atan2(x).to_degrees() + 360.0) % 360.0, z.atan2(x.hypot(y)).to_degrees()]);
        ra.is_finite().then_some(Self { ra, dec, glon, glat })
    }
}
