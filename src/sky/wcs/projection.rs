//! From a projection's plane to its own sphere, after Calabretta & Greisen (2002). All is in radians,
//! and `[x, y]` lies on the plane, from the reference point.

use std::f64::consts::{FRAC_PI_2, PI, SQRT_2};

/// A slack factor that keeps points on the sky's boundary from being rounded off it.
const EDGE: f64 = 1.0 + 1e-12;

/// A unit vector.
pub type Direction = [f64; 3];

/// The supported projections, by FITS code, without parameters. In each, the sky is a convex region of the plane.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Projection {
    Tan,
    Sin,
    Arc,
    Zea,
    Stg,
    Car,
    Mer,
    Cea,
    Sfl,
    Mol,
    Ait,
}

impl Projection {
    #[inline(always)]
    pub fn is_on_sky(self, [x, y]: [f64; 2]) -> bool {
        match self {
            Self::Tan | Self::Stg | Self::Mer => true,
            Self::Sin => x * x + y * y <= EDGE,
            Self::Arc => x * x + y * y <= PI * PI * EDGE,
            Self::Zea => x * x + y * y <= 4.0 * EDGE,
            // Longitudes past 180 degrees wrap round, so only the poles bound a cylinder.
            Self::Car => y.abs() <= FRAC_PI_2 * EDGE,
            Self::Cea => y.abs() <= EDGE,
            Self::Sfl => y.abs() <= FRAC_PI_2 * EDGE && x.abs() <= PI * (y.cos() + (EDGE - 1.0)),
            Self::Mol | Self::Ait => x * x + 4.0 * y * y <= 8.0 * EDGE,
        }
    }

    /// Where each line of constant `y` is a circle of latitude: that latitude, and the length on the
    /// plane of one radian of longitude.
    pub fn parallel(self, y: f64) -> Option<(f64, f64)> {
        let asin = |sine: f64| sine.clamp(-1.0, 1.0).asin();
        let (latitude, length) = match self {
            Self::Car => (y, 1.0),
            Self::Mer => (y.sinh().atan(), 1.0),
            Self::Cea => (asin(y), 1.0),
            Self::Sfl => (y, y.cos()),
            Self::Mol => {
                let auxiliary = asin(y / SQRT_2);
                (asin((2.0 * auxiliary + (2.0 * auxiliary).sin()) / PI), 2.0 * SQRT_2 * auxiliary.cos() / PI)
            }
            Self::Tan | Self::Sin | Self::Arc | Self::Zea | Self::Stg | Self::Ait => return None,
        };
        Some((latitude.clamp(-FRAC_PI_2, FRAC_PI_2), length.max(f64::EPSILON)))
    }

    /// The unit vector at a point of the plane. Meaningless off the sky.
    #[inline(always)]
    pub fn direction(self, [x, y]: [f64; 2]) -> Direction {
        let root = |square: f64| if square > 0.0 { square.sqrt() } else { 0.0 };
        let square = x * x + y * y;
        let zenithal = |scale: f64, height: f64| [-y * scale, x * scale, height];
        match self {
            Self::Tan => {
                let scale = 1.0 / (1.0 + square).sqrt();
                zenithal(scale, scale)
            }
            Self::Sin => zenithal(1.0, root(1.0 - square)),
            Self::Arc => {
                // sin(r / 2) / r by its series, which vectorises. Its last term is 1e-16 at r = pi.
                let term = |n: u32, rest: f64| 1.0 - square * rest * (1.0 / f64::from(8 * n * (2 * n + 1)));
                let half = 0.5 * (1..=10).rev().fold(1.0, |rest, n| term(n, rest));
                zenithal(2.0 * half * root(1.0 - half * half * square), 1.0 - 2.0 * half * half * square)
            }
            Self::Zea => zenithal(root(1.0 - square / 4.0), 1.0 - square / 2.0),
            Self::Stg => {
                let scale = 1.0 / (1.0 + square / 4.0);
                zenithal(scale, (1.0 - square / 4.0) * scale)
            }
            Self::Ait => {
                let z = root(1.0 - x * x / 16.0 - y * y / 4.0);
                // The cosine and the sine of half the longitude, each times the cosine of the latitude.
                let (cos, sin) = (2.0 * z * z - 1.0, z * x / 2.0);
                let scale = 1.0 / (cos * cos + sin * sin + f64::MIN_POSITIVE).sqrt();
                [(cos * cos - sin * sin) * scale, 2.0 * cos * sin * scale, y * z]
            }
            Self::Car | Self::Mer | Self::Cea | Self::Sfl | Self::Mol => {
                self.parallel(y).map_or([f64::NAN; 3], |(latitude, length)| direction(x / length, latitude))
            }
        }
    }

    /// The reverse of [`Self::direction`]. `None` if the projection does not show it.
    pub fn point(self, [x, y, z]: Direction) -> Option<[f64; 2]> {
        let zenithal = |scale: f64| [y * scale, -x * scale];
        let angles = || (y.atan2(x), z.atan2(x.hypot(y)));
        let point = match self {
            Self::Tan | Self::Sin if z <= 0.0 => return None,
            Self::Tan => zenithal(1.0 / z),
            Self::Sin => zenithal(1.0),
            Self::Arc => zenithal(x.hypot(y).atan2(z) / x.hypot(y).max(f64::MIN_POSITIVE)),
            Self::Zea => zenithal((2.0 / (1.0 + z)).sqrt()),
            Self::Stg => zenithal(2.0 / (1.0 + z)),
            Self::Car => angles().into(),
            Self::Mer => [y.atan2(x), z.atanh()],
            Self::Cea => [y.atan2(x), z],
            Self::Sfl => [angles().0 * x.hypot(y), angles().1],
            Self::Mol => {
                let beyond = |angle: f64| 2.0 * angle + (2.0 * angle).sin() - PI * z;
                let auxiliary = crate::stats::root_between(&beyond, -FRAC_PI_2, FRAC_PI_2);
                [2.0 * SQRT_2 / PI * angles().0 * auxiliary.cos(), SQRT_2 * auxiliary.sin()]
            }
            Self::Ait => {
                let ((sin, cos), across) = ((angles().0 / 2.0).sin_cos(), x.hypot(y));
                let scale = (2.0 / (1.0 + across * cos)).sqrt();
                [2.0 * scale * across * sin, scale * z]
            }
        };
        Some(point).filter(|[x, y]| x.is_finite() && y.is_finite())
    }
}

pub fn dot(one: Direction, other: Direction) -> f64 {
    one[0] * other[0] + one[1] * other[1] + one[2] * other[2]
}

pub fn cross([a, b, c]: Direction, [x, y, z]: Direction) -> Direction {
    [b * z - c * y, c * x - a * z, a * y - b * x]
}

pub fn direction(longitude: f64, latitude: f64) -> Direction {
    let ((sin, cos), (height, across)) = (longitude.sin_cos(), latitude.sin_cos());
    [across * cos, across * sin, height]
}

/// An image's pixels on its projection's plane. Pixels count from 0, and may be fractional or lie
/// outside the image.
#[derive(Clone, Copy, Debug)]
pub struct Plane {
    pub projection: Projection,
    /// For the plane's x and y: the value at the first pixel, and the change with a column and a row.
    pub axes: [[f64; 3]; 2],
}

impl Plane {
    #[inline(always)]
    pub fn point(&self, column: f64, row: f64) -> [f64; 2] {
        let along = |[first, per_column, per_row]: [f64; 3]| first + per_column * column + per_row * row;
        [along(self.axes[0]), along(self.axes[1])]
    }

    #[inline(always)]
    pub fn is_on_sky(&self, column: f64, row: f64) -> bool {
        self.projection.is_on_sky(self.point(column, row))
    }

    /// A pixel's unit vector on the projection's native sphere, where angles are as on the sky. NaN off the sky.
    #[inline(always)]
    pub fn direction(&self, column: f64, row: f64) -> Direction {
        let direction = self.projection.direction(self.point(column, row));
        if self.is_on_sky(column, row) { direction } else { [f64::NAN; 3] }
    }

    /// The column and the row of a point on the plane.
    pub fn pixel(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [[first_x, a, b], [first_y, c, d]] = self.axes;
        let (x, y) = (x - first_x, y - first_y);
        [d * x - b * y, a * y - c * x].map(|scaled| scaled / (a * d - b * c))
    }

    /// The step on the plane for a column and for a row.
    pub fn steps(&self) -> [[f64; 2]; 2] {
        [1, 2].map(|axis| self.axes.map(|along| along[axis]))
    }
}
