//! From ICRS directions to a map's pixels, and back.

use super::frame::{GALACTIC, Rotation, in_icrs};
use super::wcs::{Chart, Direction, Plane, Projection, cross, dot};
use super::{Healpix, Ordering};
use std::f64::consts::TAU;

/// astropy's Galactic frame, which goes through FK5. Its 0.02 arcsec from the usual one move some events to other pixels.
const ASTROPY_GALACTIC: Rotation =
    Rotation { pole: [192.859_477_895, 27.128_252_415], lonpole: 122.931_925_255 };

/// The three axes of a frame, in ICRS.
#[derive(Clone, Copy)]
pub struct FrameAxes([Direction; 3]);

impl FrameAxes {
    /// `None` if the frame is unknown.
    pub fn of(frame: &str) -> Option<Self> {
        let axis =
            |axis| if frame == GALACTIC { Some(ASTROPY_GALACTIC.apply(axis)) } else { in_icrs(frame, axis) };
        Some(Self([axis([1.0, 0.0, 0.0])?, axis([0.0, 1.0, 0.0])?, axis([0.0, 0.0, 1.0])?]))
    }

    #[inline]
    pub fn in_frame(&self, icrs: Direction) -> Direction {
        self.0.map(|axis| dot(axis, icrs))
    }

    #[inline]
    pub fn in_icrs(&self, own: Direction) -> Direction {
        [0, 1, 2].map(|part| dot(self.0.map(|axis| axis[part]), own))
    }
}

pub struct Locator {
    /// Of an image's native sphere, or of HEALPix's frame.
    axes: FrameAxes,
    grid: Grid,
}

enum Grid {
    Image(Plane, [usize; 2]),
    Healpix(Healpix),
}

impl Locator {
    /// `None` if the frame is unknown.
    pub fn image(frame: &str, Chart { plane, rotation }: Chart, size: [usize; 2]) -> Option<Self> {
        let frame = FrameAxes::of(frame)?;
        let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
            .map(|axis| frame.in_icrs(rotation.apply(axis)));
        Some(Self { axes: FrameAxes(axes), grid: Grid::Image(plane, size) })
    }

    /// Likewise.
    pub fn healpix(grid: &Healpix) -> Option<Self> {
        Some(Self { axes: FrameAxes::of(grid.frame()?)?, grid: Grid::Healpix(grid.clone()) })
    }

    /// The place on an image's grid, which may lie outside the image.
    pub fn column_and_row(&self, direction: Direction) -> Option<[f64; 2]> {
        let Grid::Image(plane, _) = &self.grid else { return None };
        Some(plane.pixel(plane.projection.point(self.axes.in_frame(direction))?))
    }

    /// The pixel that a direction falls in, if the map has it.
    pub fn index(&self, direction: Direction) -> Option<usize> {
        let own @ [x, y, z] = self.axes.in_frame(direction);
        match &self.grid {
            &Grid::Image(ref plane, [width, height]) => {
                let [x, y] = plane.projection.point(own)?;
                // A cylinder's longitudes may run past 180 degrees.
                let is_cylinder =
                    matches!(plane.projection, Projection::Car | Projection::Mer | Projection::Cea);
                [0.0, TAU, -TAU][..if is_cylinder { 3 } else { 1 }].iter().find_map(|turn| {
                    let [column, row] = plane.pixel([x + turn, y]).map(|place| place + 0.5);
                    let is_inside =
                        (0.0..width as f64).contains(&column) && (0.0..height as f64).contains(&row);
                    is_inside.then(|| row as usize * width + column as usize)
                })
            }
            Grid::Healpix(_) if !(x + y + z).is_finite() => None,
            Grid::Healpix(grid) => {
                let (longitude, latitude) = ((y.atan2(x) + TAU) % TAU, z.atan2(x.hypot(y)));
                let number = match (grid.nside.is_power_of_two(), grid.ordering) {
                    (false, _) => cdshealpix::ring::hash(grid.nside as u32, longitude, latitude),
                    (true, ordering) => {
                        let layer = cdshealpix::nested::get(grid.nside.ilog2() as u8);
                        let nested = layer.hash(longitude, latitude);
                        if ordering == Ordering::Ring { layer.to_ring(nested) } else { nested }
                    }
                };
                match &grid.listed {
                    Some(listed) => listed.within(number..number + 1).next().map(|(_, index)| index),
                    None => Some(number as usize).filter(|&index| index < grid.sky_pixels()),
                }
            }
        }
    }

    /// Of a pixel's centre. NaN off the sky.
    pub fn direction(&self, index: usize) -> Direction {
        self.axes.in_icrs(match &self.grid {
            Grid::Image(plane, [width, _]) => plane.direction((index % width) as f64, (index / width) as f64),
            Grid::Healpix(grid) => grid.direction(grid.numbers(index..index + 1)[0]),
        })
    }

    pub fn solid_angle(&self, index: usize) -> f64 {
        const STEP: f64 = 1e-3;
        match &self.grid {
            Grid::Healpix(grid) => grid.spacing().powi(2),
            Grid::Image(plane, [width, _]) => {
                let (column, row) = ((index % width) as f64, (index / width) as f64);
                let at = |[x, y]: [f64; 2]| plane.projection.direction(plane.point(column + x, row + y));
                let centre = at([0.0; 2]);
                let [along, across] = [[STEP, 0.0], [0.0, STEP]]
                    .map(at)
                    .map(|moved| [0, 1, 2].map(|part| (moved[part] - centre[part]) / STEP));
                dot(centre, cross(along, across)).abs()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use strum::VariantNames;

    #[test]
    fn every_projection_comes_back_to_its_point() {
        for projection in Projection::VARIANTS.iter().map(|name| name.parse::<Projection>().unwrap()) {
            let points =
                (0..441).map(|step| [step % 21, step / 21].map(|place| f64::from(place - 10) * 0.14));
            for point in points.filter(|&point| projection.is_on_sky(point)) {
                let back = projection.point(projection.direction(point)).unwrap();
                assert!((back[0] - point[0]).hypot(back[1] - point[1]) < 1e-9, "{projection:?} at {point:?}");
            }
        }
    }
}
