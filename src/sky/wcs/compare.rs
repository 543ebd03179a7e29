//! Whether two world coordinate systems put the same pixels in the same places.

use super::{Wcs, default_parameter};
use crate::Result;
use crate::sky::require_same;

/// Two grids are the same if no pixel moves further than this, in pixels.
const PIXEL_SLACK: f64 = 0.05;
/// The rounding of a value that has been a float32, or printed to seven digits.
const RELATIVE_SLACK: f64 = 2e-7;

const CYLINDRICAL: [&str; 4] = ["CAR", "CEA", "MER", "CYP"];

impl Wcs {
    /// Fails, saying what differs, unless two images of this shape cover the same sky.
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
            let [ours, theirs] = [self, other].map(|wcs| {
                wcs.parameters.get(keyword).copied().unwrap_or(default_parameter(&wcs.projection, keyword))
            });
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
            // Count at least 50 pixels, or a wrong scale would pass on a very small map.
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
        upright && CYLINDRICAL.contains(&self.projection.as_str()) && self.latitude_axis == 1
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
}

/// A difference of angles, from -180 to 180 degrees.
fn wrap(degrees: f64) -> f64 {
    (degrees + 180.0).rem_euclid(360.0) - 180.0
}
