//! The pixels whose centres lie in some regions.

use super::{Region, Shape};
use crate::Result;
use crate::error::bad;
use crate::maps::Geometry;
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::sky::{Radius, dot, in_icrs};
use std::ops::Range;

/// So many consecutive pixels share one search for the regions that are near them.
const STRETCH: usize = 128;
const TASK: usize = 1 << 15;

/// On the sky a unit vector in the map's frame; on an image's own grid x, y and 0.
type Point = [f64; 3];

fn distance(one: Point, other: Point) -> f64 {
    let apart = [0, 1, 2].map(|axis| one[axis] - other[axis]);
    dot(apart, apart).sqrt()
}

/// A region in the coordinates of one map. Lengths are in radians on the sky, and in pixels otherwise.
struct Placed {
    is_on_sky: bool,
    centre: Point,
    /// The directions of the outline's two axes.
    axes: [Point; 2],
    outline: Outline,
    /// No point inside is further from the centre.
    reach: f64,
}

enum Outline {
    Annulus([f64; 2]),
    Ellipse([f64; 2]),
    Box([f64; 2]),
    Polygon(Vec<[f64; 2]>),
}

impl Placed {
    fn new(region: &Region, geometry: &Geometry, margin: Radius) -> Result<Self> {
        let is_on_sky = region.frame.is_some();
        let length =
            |size| if is_on_sky { geometry.in_degrees(size).to_radians() } else { geometry.in_pixels(size) };
        let radii = |sizes: [Radius; 2]| sizes.map(length);
        let (outline, angle) = match &region.shape {
            Shape::Source(own) => {
                (Outline::Annulus([0.0, length(Radius::Degrees(*own)) + length(margin)]), 0.0)
            }
            Shape::Annulus(sizes) => (Outline::Annulus(radii(*sizes)), 0.0),
            Shape::Ellipse(sizes, angle) => (Outline::Ellipse(radii(*sizes)), *angle),
            Shape::Box(sizes, angle) => (Outline::Box(radii(*sizes)), *angle),
            Shape::Polygon(_) => (Outline::Polygon(vec![]), 0.0),
        };
        let [centre, west, north] = local_axes(region.frame, region.centre, geometry)?;
        let (sin, cos) = angle.to_radians().sin_cos();
        let axes =
            [[cos, sin], [-sin, cos]].map(|[x, y]| [0, 1, 2].map(|axis| x * west[axis] + y * north[axis]));
        let mut placed = Self { is_on_sky, centre, axes, outline, reach: 0.0 };
        if let Shape::Polygon(corners) = &region.shape {
            let corner = |&corner| {
                let [point, ..] = local_axes(region.frame, corner, geometry)?;
                placed
                    .offset(point)
                    .ok_or_else(|| bad!("a polygon spans more than 90 degrees; cut it into smaller ones"))
            };
            placed.outline = Outline::Polygon(corners.iter().map(corner).collect::<Result<_>>()?);
        }
        placed.reach = match &placed.outline {
            &Outline::Annulus([a, b]) | &Outline::Ellipse([a, b]) => a.max(b),
            &Outline::Box([a, b]) => a.hypot(b),
            Outline::Polygon(corners) => corners.iter().map(|[x, y]| x.hypot(*y)).fold(0.0, f64::max),
        };
        let has_sizes = match placed.outline {
            Outline::Annulus([a, b]) | Outline::Ellipse([a, b]) | Outline::Box([a, b]) => !(a + b).is_nan(),
            Outline::Polygon(_) => true,
        };
        has_sizes.then_some(placed).ok_or_else(|| bad!("a size is an angle, but the map has no pixel scale"))
    }

    /// Along the two axes. On the sky it keeps distances from the centre, but for a polygon it keeps great circles
    /// straight, and is `None` on the far half of the sky.
    fn offset(&self, point: Point) -> Option<[f64; 2]> {
        let [x, y] = self.axes.map(|axis| dot(point, axis) - dot(self.centre, axis));
        let (across, along) = (x.hypot(y), dot(point, self.centre));
        match self.outline {
            _ if !self.is_on_sky => Some([x, y]),
            Outline::Polygon(_) => (along > 0.0).then(|| [x / along, y / along]),
            _ if across == 0.0 => Some([across.atan2(along), 0.0]),
            _ => Some([x, y].map(|part| part * across.atan2(along) / across)),
        }
    }

    fn contains(&self, point: Point) -> bool {
        let is_near = distance(point, self.centre) <= self.reach;
        let Some([x, y]) = is_near.then(|| self.offset(point)).flatten() else { return false };
        match &self.outline {
            &Outline::Annulus([a, b]) => (a.min(b)..=a.max(b)).contains(&x.hypot(y)),
            Outline::Ellipse([a, b]) => (x / a).hypot(y / b) <= 1.0,
            Outline::Box([a, b]) => x.abs() <= *a && y.abs() <= *b,
            Outline::Polygon(corners) => {
                let sides = corners.iter().zip(corners.iter().cycle().skip(1));
                let is_crossed = |&(&[x0, y0], &[x1, y1]): &(&[f64; 2], &[f64; 2])| {
                    (y0 > y) != (y1 > y) && x < x0 + (y - y0) / (y1 - y0) * (x1 - x0)
                };
                sides.filter(is_crossed).count() % 2 == 1
            }
        }
    }
}

/// A place as a point of the map, with the directions of west and north there, or of x and y.
fn local_axes(frame: Option<&str>, [x, y]: [f64; 2], geometry: &Geometry) -> Result<[Point; 3]> {
    let Some(frame) = frame else {
        let on_grid = [[x, y, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
        return (!geometry.is_healpix())
            .then_some(on_grid)
            .ok_or_else(|| bad!("a region is in an image's pixels, but the map is HEALPix"));
    };
    let ((sin_x, cos_x), (sin_y, cos_y)) = (x.to_radians().sin_cos(), y.to_radians().sin_cos());
    let own = [
        [cos_y * cos_x, cos_y * sin_x, sin_y],
        [sin_x, -cos_x, 0.0],
        [-sin_y * cos_x, -sin_y * sin_x, cos_y],
    ];
    let all_in_icrs =
        |frame, [a, b, c]: [Point; 3]| Some([in_icrs(frame, a)?, in_icrs(frame, b)?, in_icrs(frame, c)?]);
    let unit = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let both = all_in_icrs(frame, own).zip(geometry.frame().and_then(|frame| all_in_icrs(frame, unit)));
    let hint = if geometry.is_healpix() { "; give `frame`" } else { "" };
    let (own, map_axes) =
        both.ok_or_else(|| bad!("its regions are on the sky, but the map has no known coordinates{hint}"))?;
    Ok(own.map(|vector| map_axes.map(|axis| dot(vector, axis))))
}

/// As ranges of one plane's pixels, in order. A listed position reaches `margin` beyond the source's own radius.
pub fn covered_pixels(
    regions: &[Region],
    geometry: &Geometry,
    margin: Radius,
    control: Control,
) -> Result<Vec<Range<usize>>> {
    let placed =
        regions.iter().map(|region| Placed::new(region, geometry, margin)).collect::<Result<Vec<_>>>()?;
    let (on_sky, on_grid): (Vec<_>, Vec<_>) = placed.iter().partition(|region| region.is_on_sky);
    let by_task = try_map(chunks(0..geometry.plane_pixels(), TASK), control.threads, |task| {
        let (direction, mut runs) = (geometry.directions(), Vec::<Range<usize>>::new());
        let grid_point = |index| {
            let location = geometry.locate((0, index));
            [location.x, location.y, None].map(|place| place.unwrap_or(0) as f64)
        };
        for stretch in chunks(task, STRETCH) {
            let mut is_covered = [false; STRETCH];
            cover(&on_sky, stretch.clone().map(&direction), &mut is_covered);
            cover(&on_grid, stretch.clone().map(grid_point), &mut is_covered);
            for (index, _) in stretch.zip(is_covered).filter(|&(_, is_covered)| is_covered) {
                match runs.last_mut() {
                    Some(run) if run.end == index => run.end += 1,
                    _ => runs.push(index..index + 1),
                }
            }
        }
        control.proceed().map(|()| runs)
    })?;
    Ok(by_task.concat())
}

/// Marks the points that lie in any region. One that is off the sky is NaN.
fn cover(regions: &[&Placed], points: impl Iterator<Item = Point>, is_covered: &mut [bool]) {
    let points: Vec<_> = points.take(if regions.is_empty() { 0 } else { usize::MAX }).collect();
    let Some(&middle) = points[points.len() / 2..].iter().chain(&points).find(|point| !point[0].is_nan())
    else {
        return;
    };
    let spread = points.iter().map(|&point| distance(point, middle)).fold(0.0, f64::max);
    for region in regions.iter().filter(|region| distance(region.centre, middle) <= region.reach + spread) {
        is_covered
            .iter_mut()
            .zip(&points)
            .for_each(|(is_covered, &point)| *is_covered |= region.contains(point));
    }
}
