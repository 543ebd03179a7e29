//! From an image's pixel to its place on the sky.

use super::projection::{Direction, Plane, Projection};
use super::{Wcs, is_zenithal};
use crate::Result;
use crate::error::bad;

use crate::sky::frame::Rotation;
use strum::VariantNames;

/// From pixels to the map's frame.
#[derive(Clone, Copy)]
pub struct Chart {
    pub(in crate::sky) plane: Plane,
    pub(in crate::sky) rotation: Rotation,
}

impl Chart {
    /// A pixel's unit vector in the map's frame. NaN off the sky.
    pub fn direction(&self, [column, row]: [f64; 2]) -> Direction {
        self.rotation.apply(self.plane.direction(column, row))
    }
}

impl Wcs {
    /// The image's projection plane. Fails, saying why, if the WCS is invalid or unsupported.
    pub fn plane(&self) -> Result<Plane> {
        let name = &self.projection;
        let Ok(projection) = name.parse::<Projection>() else {
            return Err(match name.as_str() {
                "none" => bad!("its axes ({}) name no projection", self.coordinates.join(", ")),
                _ => bad!("the projection {name} is not one of {}", Projection::VARIANTS.join(", ")),
            });
        };
        if let Some(doubt) = self.fault().or(self.doubt.clone()) {
            return Err(bad!("{doubt}"));
        }
        if let Some(keyword) = self.parameters.keys().next() {
            return Err(bad!("the projection {name} with a parameter {keyword} is not supported"));
        }
        let axis = |world: usize| {
            let [per_column, per_row] = self.matrix[world];
            [self.first_pixel_offset(world), per_column, per_row].map(f64::to_radians)
        };
        Ok(Plane { projection, axes: [axis(1 - self.latitude_axis), axis(self.latitude_axis)] })
    }

    /// The mapping from pixels to the sky, or `None` if the WCS is invalid or unsupported.
    pub fn chart(&self) -> Option<Chart> {
        Some(Chart { plane: self.plane().ok()?, rotation: self.rotation()? })
    }

    pub fn frame(&self) -> &str {
        &self.frame
    }

    /// The side of a square as large as a pixel at the reference point.
    pub fn pixel_degrees(&self) -> f64 {
        let [[a, b], [c, d]] = self.matrix;
        (a * d - b * c).abs().sqrt()
    }

    /// From the projection's own sphere to the map's frame.
    fn rotation(&self) -> Option<Rotation> {
        let [longitude, latitude] =
            [1 - self.latitude_axis, self.latitude_axis].map(|axis| self.reference_value[axis]);
        let lonpole = self.lonpole;
        if is_zenithal(&self.projection) {
            return Some(Rotation { pole: [longitude, latitude], lonpole });
        }
        // The reference point is on the equator of the projection's sphere, not at its pole.
        let cosine = latitude.to_radians().sin() / lonpole.to_radians().cos();
        let height = (0.0..=1.0 + 1e-9).contains(&cosine).then(|| cosine.min(1.0).acos().to_degrees())?;
        let mut rotation =
            Rotation { pole: [longitude, if self.southern_pole { -height } else { height }], lonpole };
        if latitude.abs() < 90.0 {
            let [x, y, _] = rotation.apply([1.0, 0.0, 0.0]);
            rotation.pole[0] += longitude - y.atan2(x).to_degrees();
        }
        Some(rotation)
    }
}
