//! The edge of the sky in a projection's plane. An all-sky image has pixels beyond it.

use super::Wcs;
use std::f64::consts::SQRT_2;

const RADIAN: f64 = 180.0 / std::f64::consts::PI;
/// The edge is on the sky, whatever rounding says.
const EDGE: f64 = 1.0 + 1e-12;

/// Centred on the reference point, in degrees. Each is convex.
#[derive(Clone, Copy, Debug)]
enum Shape {
    Ellipse {
        width: f64,
        height: f64,
    },
    /// Longitudes past 180 degrees wrap round, so only the poles bound it.
    Strip {
        height: f64,
    },
    Sinusoid,
}

/// Tells which pixels of an image are on the sky.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    shape: Shape,
    /// For longitude and for latitude: degrees at the first pixel, and for a step in x and in y.
    axes: [[f64; 3]; 2],
}

impl Outline {
    /// `None` if no pixel of an image with this width and height is known to be off the sky.
    pub fn new(wcs: &Wcs, [width, height]: [usize; 2]) -> Option<Self> {
        let circle = |radius| Shape::Ellipse { width: radius, height: radius };
        let shape = match wcs.projection.as_str() {
            _ if !wcs.parameters.is_empty() => return None,
            "AIT" | "MOL" => Shape::Ellipse { width: 2.0 * SQRT_2 * RADIAN, height: SQRT_2 * RADIAN },
            "SIN" => circle(RADIAN),
            "ZEA" => circle(2.0 * RADIAN),
            "ARC" => circle(180.0),
            "CAR" => Shape::Strip { height: 90.0 },
            "CEA" => Shape::Strip { height: RADIAN },
            "SFL" => Shape::Sinusoid,
            _ => return None,
        };
        let axis = |world: usize| [wcs.first_pixel_offset(world), wcs.matrix[world][0], wcs.matrix[world][1]];
        let outline = Self { shape, axes: [axis(1 - wcs.latitude_axis), axis(wcs.latitude_axis)] };
        let corners = [[0, 0], [width - 1, 0], [0, height - 1], [width - 1, height - 1]];
        corners.iter().any(|&[x, y]| !outline.contains(x, y)).then_some(outline)
    }

    /// Whether the centre of the pixel, counted from 0, is on the sky.
    #[inline]
    pub fn contains(&self, x: usize, y: usize) -> bool {
        let [across, up] = self.axes.map(|[first, per_x, per_y]| first + per_x * x as f64 + per_y * y as f64);
        match self.shape {
            Shape::Ellipse { width, height } => {
                (across * height).powi(2) + (up * width).powi(2) <= (width * height).powi(2) * EDGE
            }
            Shape::Strip { height } => up.abs() <= height * EDGE,
            Shape::Sinusoid => {
                up.abs() <= 90.0 * EDGE && across.abs() <= 180.0 * (up.to_radians().cos() + (EDGE - 1.0))
            }
        }
    }
}
