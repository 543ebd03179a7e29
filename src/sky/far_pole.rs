//! The rim of an all-sky ZEA image is one point of the sky. Pixels near it are slivers, whose neighbours on the
//! sky lie far along the rim.

use super::wcs::{Direction, Plane, Projection};
use rustc_hash::FxHashMap;

/// The rim's radius on the plane.
const RIM: f64 = 2.0;
/// Pixels within `DEPTH` pixels of the rim touch if they are within [`TOUCHING`] pixel sides on the sky.
const DEPTH: f64 = 6.0;
const TOUCHING: f64 = 3.0;

pub(super) struct FarPole {
    plane: Plane,
    /// The index and direction of each pixel near the rim, binned on a square grid on the sky.
    squares: FxHashMap<[i64; 2], Vec<(usize, Direction)>>,
}

/// The side, in radians, of a square with a pixel's area. In ZEA all pixels have the same area.
fn pixel_side(plane: &Plane) -> f64 {
    let [[a, b], [c, d]] = plane.steps();
    (a * d - b * c).abs().sqrt()
}

impl FarPole {
    /// Whether an image comes within `DEPTH` pixels of the rim.
    pub fn is_in(plane: &Plane, [width, height]: [usize; 2]) -> bool {
        let corners = [[0, 0], [width - 1, 0], [0, height - 1], [width - 1, height - 1]];
        corners.into_iter().any(|corner| Self::depth(plane, corner) < DEPTH)
    }

    /// A pixel's distance inside the rim, in pixels. Negative outside.
    fn depth(plane: &Plane, [column, row]: [usize; 2]) -> f64 {
        let [x, y] = plane.point(column as f64, row as f64);
        (RIM - (x * x + y * y).sqrt()) / pixel_side(plane)
    }

    pub fn is_near(plane: &Plane, pixel: [usize; 2]) -> bool {
        plane.projection == Projection::Zea && (0.0..DEPTH).contains(&Self::depth(plane, pixel))
    }

    pub fn new(plane: Plane, [width, height]: [usize; 2]) -> Self {
        let mut pole = Self { plane, squares: FxHashMap::default() };
        let step = plane.steps()[0][0].hypot(plane.steps()[0][1]) / pixel_side(&plane);
        for row in 0..height {
            let mut column = 0;
            while column < width {
                if Self::is_near(&plane, [column, row]) {
                    let (direction, square) = pole.place([column, row]);
                    pole.squares.entry(square).or_default().push((row * width + column, direction));
                }
                // Skip the columns that cannot be near the rim.
                let away = (Self::depth(&plane, [column, row]).abs() - DEPTH) / step;
                column = column.saturating_add((away as usize).max(1));
            }
        }
        pole
    }

    fn place(&self, [column, row]: [usize; 2]) -> (Direction, [i64; 2]) {
        let direction = self.plane.direction(column as f64, row as f64);
        (
            direction,
            [0, 1].map(|axis| (direction[axis] / (TOUCHING * pixel_side(&self.plane))).floor() as i64),
        )
    }

    /// Calls `visit` on each pixel that touches `pixel`, for which [`Self::is_near`] must hold.
    pub fn each_neighbour(&self, pixel: [usize; 2], mut visit: impl FnMut(usize)) {
        let ((own, [x, y]), reach) = (self.place(pixel), TOUCHING * pixel_side(&self.plane));
        let squares =
            (-1..=1).flat_map(|dx| (-1..=1).map(move |dy| [x.saturating_add(dx), y.saturating_add(dy)]));
        for (index, other) in squares.filter_map(|square| self.squares.get(&square)).flatten() {
            if (0..3).map(|axis| (own[axis] - other[axis]).powi(2)).sum::<f64>() <= reach * reach {
                visit(*index);
            }
        }
    }
}
