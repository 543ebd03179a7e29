//! A map as a picture shows it: a grid of cells, of which each shows one pixel. A place in the picture is
//! a pair of fractions of its width and height, from the bottom left.

use super::frame::{GALACTIC, ICRS, Rotation, degrees};
use super::wcs::{Chart, Direction, Plane, Projection};
use super::{Healpix, Ordering, Wcs};
use std::f64::consts::{PI, SQRT_2};

/// The largest aspect ratio drawn. A more elongated map has its short side stretched.
const MAX_ASPECT: f64 = 6.0;
/// The view zooms in on a HEALPix patch that lies within this many radians of its middle, on the plane.
const MAX_ZOOMED_RADIUS: f64 = 1.0;

pub struct View<'a> {
    /// The map's width and height in picture pixels.
    pub drawn: [usize; 2],
    pub cells: [usize; 2],
    /// The width and height in the pixels of `chart`: image pixels, or picture pixels for HEALPix.
    extent: [f64; 2],
    chart: Option<Chart>,
    frame: Option<&'a str>,
    healpix: Option<&'a Healpix>,
}

fn fitted(aspect: f64, room: [usize; 2]) -> [usize; 2] {
    let aspect = aspect.clamp(1.0 / MAX_ASPECT, MAX_ASPECT);
    let width = (room[0] as f64).min(room[1] as f64 * aspect);
    [width, width / aspect].map(|len| len.round() as usize)
}

impl<'a> View<'a> {
    pub fn image(size: [usize; 2], wcs: Option<&'a Wcs>, room: [usize; 2]) -> Self {
        let drawn = fitted(size[0] as f64 / size[1] as f64, room);
        let chart = wcs.and_then(Wcs::chart);
        Self {
            drawn,
            cells: [0, 1].map(|axis| size[axis].min(drawn[axis])),
            extent: size.map(|len| len as f64),
            chart,
            frame: chart.and(wcs).map(Wcs::frame),
            healpix: None,
        }
    }

    /// A Mollweide view of the whole sky, or a ZEA view of a partial map that is small enough to zoom in on.
    pub fn healpix(grid: &'a Healpix, room: [usize; 2]) -> Self {
        let step = grid.pixels().div_ceil(1 << 16);
        let listed =
            grid.listed.iter().flat_map(|listed| listed.numbers(0..listed.len()).flatten().step_by(step));
        let patch: Vec<_> = listed.map(|number| grid.direction(number)).collect();
        Self::zoomed(grid, &patch, 0.0, room).unwrap_or_else(|| {
            let middle = if grid.frame() == Some(ICRS) { 180.0 } else { 0.0 };
            let rotation = Rotation { pole: [middle + 180.0, 90.0], lonpole: 0.0 };
            Self::charted(grid, Projection::Mol, rotation, [2.0 * SQRT_2, SQRT_2], room)
        })
    }

    /// Zooms an all-sky HEALPix view in on these cells. `None` for other views, or if the cells are too spread out.
    pub fn zoomed_on(&self, cells: impl Iterator<Item = usize>, room: [usize; 2]) -> Option<Self> {
        let chart = self.chart.filter(|chart| chart.plane.projection == Projection::Mol)?;
        let grid = self.healpix?;
        let patch: Vec<_> = cells
            .map(|cell| chart.direction([cell % self.cells[0], cell / self.cells[0]].map(|at| at as f64)))
            .collect();
        Self::zoomed(grid, &patch, 1.5 * chart.plane.axes[1][2], room)
    }

    fn zoomed(grid: &'a Healpix, patch: &[Direction], margin: f64, room: [usize; 2]) -> Option<Self> {
        let middle = [0, 1, 2].map(|axis| patch.iter().map(|direction| direction[axis]).sum());
        let rotation = Rotation { pole: degrees(middle), lonpole: 180.0 };
        let points =
            patch.iter().map(|&direction| on_plane(Projection::Zea, rotation.inverse().apply(direction)));
        let half = points
            .map(|[x, y]| [x.abs(), y.abs()])
            .reduce(|most, [x, y]| [x.max(most[0]), y.max(most[1])])?;
        let padded = half.map(|half| 1.03 * half + margin + grid.spacing());
        (half[0].max(half[1]) < MAX_ZOOMED_RADIUS)
            .then(|| Self::charted(grid, Projection::Zea, rotation, padded, room))
    }

    /// A view of `half` radians each side of the centre, with longitude rising to the left as on the sky.
    fn charted(
        grid: &'a Healpix,
        projection: Projection,
        rotation: Rotation,
        half: [f64; 2],
        room: [usize; 2],
    ) -> Self {
        let drawn = fitted(half[0] / half[1], room);
        let step = (2.0 * half[0] / drawn[0] as f64).max(2.0 * half[1] / drawn[1] as f64);
        let [x, y] = drawn.map(|len| step * (len - 1) as f64 / 2.0);
        let plane = Plane { projection, axes: [[x, -step, 0.0], [-y, 0.0, step]] };
        let (extent, chart) = (drawn.map(|len| len as f64), Some(Chart { plane, rotation }));
        Self {
            drawn,
            cells: drawn,
            extent,
            chart,
            frame: Some(grid.frame().unwrap_or("")),
            healpix: Some(grid),
        }
    }

    /// The map's pixel in a cell.
    pub fn pixel(&self, cell: usize) -> Option<usize> {
        let cell = [cell % self.cells[0], cell / self.cells[0]];
        let Some(grid) = self.healpix else {
            let [x, y] = [0, 1].map(|axis| {
                ((cell[axis] as f64 + 0.5) * self.extent[axis] / self.cells[axis] as f64) as usize
            });
            return Some(y * self.extent[0] as usize + x);
        };
        let [longitude, latitude] =
            self.coordinates([0, 1].map(|axis| (cell[axis] as f64 + 0.5) / self.extent[axis]))?;
        let mut numbers =
            [cdshealpix::ring::hash(grid.nside as u32, longitude.to_radians(), latitude.to_radians())];

        grid.in_ordering(Ordering::Ring).renumber(&mut numbers, grid.ordering);
        grid.listed.as_ref().map_or(Some(numbers[0] as usize), |listed| listed.finder()(numbers[0]))
    }

    /// The place in the picture of the map's pixel `index`.
    pub fn place(&self, index: usize) -> [f64; 2] {
        let pixel = match self.healpix.zip(self.chart) {
            None => [index % self.extent[0] as usize, index / self.extent[0] as usize].map(|at| at as f64),
            Some((grid, Chart { plane, rotation })) => {
                let native = rotation.inverse().apply(grid.direction(grid.numbers(index..index + 1)[0]));
                plane.pixel(on_plane(plane.projection, native))
            }
        };
        [0, 1].map(|axis| (pixel[axis] + 0.5) / self.extent[axis])
    }

    /// The cell at a place, or `None` outside the picture.
    pub fn cell(&self, place: [f64; 2]) -> Option<usize> {
        let [x, y] = [0, 1].map(|axis| {
            (0.0..1.0).contains(&place[axis]).then_some((place[axis] * self.cells[axis] as f64) as usize)
        });
        Some(y?.min(self.cells[1] - 1) * self.cells[0] + x?.min(self.cells[0] - 1))
    }

    /// Longitude and latitude in degrees, or without a [`Self::frame`] the pixel. `None` off the sky.
    pub fn coordinates(&self, place: [f64; 2]) -> Option<[f64; 2]> {
        let pixel = [0, 1].map(|axis| place[axis] * self.extent[axis] - 0.5);
        Some(self.chart.map_or(pixel, |chart| degrees(chart.direction(pixel))))
            .filter(|found| found[0].is_finite())
    }

    /// The frame's name: empty for a HEALPix map that states none, and `None` for an image without a usable WCS.
    pub fn frame(&self) -> Option<&str> {
        self.frame
    }

    /// The axis labels for [`Self::coordinates`].
    pub fn axis_names(&self) -> [String; 2] {
        let named = |names: [&str; 2], frame: &str| names.map(|name| format!("{name} ({frame})"));
        match self.frame {
            None => named(["x", "y"], "pixel"),
            Some("") => ["Longitude".into(), "Latitude".into()],
            Some(GALACTIC) => ["Galactic longitude".into(), "Galactic latitude".into()],
            Some(frame) if frame == ICRS || frame.starts_with("FK") => {
                named(["Right ascension", "Declination"], frame)
            }
            Some(frame) => named(["Longitude", "Latitude"], frame),
        }
    }

    /// A length in the map's pixels, as fractions of the picture's width and height.
    pub fn fractions(&self, pixels: f64) -> [f64; 2] {
        let scale =
            self.healpix.zip(self.chart).map_or(1.0, |(grid, chart)| grid.spacing() / chart.plane.axes[1][2]);
        self.extent.map(|len| pixels * scale / len)
    }
}

/// Projects a unit vector onto the plane. Any projection other than Mollweide is taken to be ZEA.
fn on_plane(projection: Projection, [x, y, z]: Direction) -> [f64; 2] {
    if projection != Projection::Mol {
        let scale = (2.0 / (1.0 + z).max(f64::EPSILON)).sqrt();
        return [y * scale, -x * scale];
    }
    // Newton's method on twice the auxiliary angle, from a start that is right at the poles and the equator.
    let (height, sign) = (z.abs().min(1.0 - 1e-12), z.signum());
    let start = (PI - (6.0 * PI * (1.0 - height)).cbrt()).min(PI * height);
    let twice =
        (0..5).fold(start, |twice: f64, _| twice - (twice + twice.sin() - PI * height) / (1.0 + twice.cos()));
    [2.0 * SQRT_2 / PI * y.atan2(x) * (twice / 2.0).cos(), sign * SQRT_2 * (twice / 2.0).sin()]
}
