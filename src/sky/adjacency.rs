//! Which pixels touch by a side or a corner, including across the seam where an all-sky image wraps.

use super::far_pole::FarPole;
use super::rings::Ring;
use super::wcs::{Plane, Projection};
use super::{Healpix, Ordering, Wcs};
use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::OnceLock;

pub struct Adjacency<'a> {
    plane_pixels: usize,
    grid: Grid<'a>,
}

enum Grid<'a> {
    /// `plane` is set only if the projection has a seam.
    Image {
        size: [usize; 2],
        plane: Option<Plane>,
        far_pole: OnceLock<FarPole>,
    },
    Healpix(&'a Healpix),
}

impl<'a> Adjacency<'a> {
    pub fn image(size: [usize; 2], wcs: Option<&Wcs>) -> Self {
        let has_seam = |plane: &Plane| match plane.projection {
            Projection::Zea => FarPole::is_in(plane, size),
            other => other == Projection::Ait || other.parallel(0.0).is_some(),
        };
        let plane = wcs.and_then(|wcs| wcs.plane().ok()).filter(has_seam);
        Self { plane_pixels: size[0] * size[1], grid: Grid::Image { size, plane, far_pole: OnceLock::new() } }
    }

    pub fn healpix(grid: &'a Healpix) -> Self {
        Self { plane_pixels: grid.pixels(), grid: Grid::Healpix(grid) }
    }

    pub fn image_size(&self) -> Option<[usize; 2]> {
        if let Grid::Image { size, .. } = self.grid { Some(size) } else { None }
    }

    /// Whether pixels that are far apart in an image may touch.
    pub fn has_seam(&self) -> bool {
        matches!(self.grid, Grid::Image { plane: Some(_), .. })
    }

    /// Calls `visit` on a pixel and its neighbours in the same plane, some perhaps twice. Indices span all planes.
    #[inline]
    pub fn each(&self, index: usize, mut visit: impl FnMut(usize)) {
        let first = if index < self.plane_pixels { 0 } else { index - index % self.plane_pixels };
        let (index, mut visit) = (index - first, |other| visit(first + other));
        match self.grid {
            Grid::Image { size: [width, height], plane, ref far_pole } => {
                let mut around = |[x, y]: [isize; 2]| {
                    for row in (y - 1).max(0)..(y + 2).min(height as isize) {
                        for column in (x - 1).max(0)..(x + 2).min(width as isize) {
                            visit(row as usize * width + column as usize);
                        }
                    }
                };
                let pixel = [index % width, index / width];
                around(pixel.map(|place| place as isize));
                if let Some(plane) = plane {
                    for point in along_seam(&plane, pixel, [width, height]) {
                        around(plane.pixel(point).map(|place| place.round().clamp(-1e15, 1e15) as isize));
                    }
                    if FarPole::is_near(&plane, pixel) {
                        far_pole
                            .get_or_init(|| FarPole::new(plane, [width, height]))
                            .each_neighbour(pixel, visit);
                    }
                }
            }
            Grid::Healpix(grid) => {
                let numbers = neighbours(grid, index).into_iter();
                match &grid.listed {
                    None => numbers.for_each(|number| visit(number as usize)),
                    Some(listed) => numbers.filter_map(listed.finder()).for_each(visit),
                }
            }
        }
    }
}

impl Adjacency<'_> {
    /// Whether the pixel is at an edge of the image beyond which there is unmapped sky. False for HEALPix.
    pub fn is_at_border(&self, index: usize) -> bool {
        let Some([width, height]) = self.image_size() else { return false };
        let (index, (column, row)) = (index % self.plane_pixels, (index % width, index / width % height));
        (column == 0 || row == 0 || column + 1 == width || row + 1 == height) && self.within(index, 1.0).1
    }

    /// The runs of pixels within `reach` pixels of `index`, and whether the map's edge cuts that circle.
    /// On an image, distance is measured on the pixel grid, and the circle does not cross a seam.
    pub fn within(&self, index: usize, reach: f64) -> (Vec<Range<usize>>, bool) {
        match self.grid {
            Grid::Image { size, plane, .. } => circle_on_image(size, plane, index, reach),
            Grid::Healpix(grid) => {
                let numbers = grid.disc(grid.numbers(index..index + 1)[0], reach * grid.spacing());
                let indices: Vec<_> = match &grid.listed {
                    None => numbers.iter().map(|&number| number as usize).collect(),
                    Some(listed) => numbers.iter().copied().filter_map(listed.finder()).collect(),
                };
                let runs =
                    indices.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[0] + run.len());
                (runs.collect(), indices.len() < numbers.len())
            }
        }
    }
}

fn circle_on_image(
    [width, height]: [usize; 2],
    plane: Option<Plane>,
    index: usize,
    reach: f64,
) -> (Vec<Range<usize>>, bool) {
    let (x, y) = ((index % width) as isize, (index / width) as isize);
    let is_on_sky =
        |column: isize, row: isize| plane.is_none_or(|plane| plane.is_on_sky(column as f64, row as f64));
    let is_inside = |[column, row]: [f64; 2]| {
        (-0.5..width as f64 - 0.5).contains(&column) && (-0.5..height as f64 - 0.5).contains(&row)
    };
    // A pixel outside the image is not missing if it is off the sky, or wraps back into the image.
    let is_missing = |column: isize, row: isize| {
        let turned = |plane: Plane, turn: f64| {
            let [x, y] = plane.point(column as f64, row as f64);
            is_inside(plane.pixel([x + turn, y]))
        };
        !is_inside([column as f64, row as f64])
            && is_on_sky(column, row)
            && !plane.is_some_and(|plane| turned(plane, TAU) || turned(plane, -TAU))
    };
    let (mut runs, mut is_cut, rows) = (vec![], false, reach.min((width + height) as f64) as isize);
    for row in (y - rows).max(-1)..=(y + rows).min(height as isize) {
        let half = ((reach * reach - ((row - y) as f64).powi(2)).sqrt()).min(width as f64) as isize;
        is_cut |= is_missing((x - half).max(-1), row) || is_missing((x + half).min(width as isize), row);
        let mut columns = (x - half).max(0)..(x + half + 1).min(width as isize);
        while !columns.is_empty() && !is_on_sky(columns.start, row) {
            columns.start += 1;
        }
        while !columns.is_empty() && !is_on_sky(columns.end - 1, row) {
            columns.end -= 1;
        }
        if (0..height as isize).contains(&row) {
            runs.push(
                row as usize * width + columns.start as usize..row as usize * width + columns.end as usize,
            );
        }
    }
    (runs, is_cut)
}

/// For a pixel at the seam, points on the plane that touch it across or along the seam. Otherwise empty.
fn along_seam(plane: &Plane, [column, row]: [usize; 2], [width, height]: [usize; 2]) -> Vec<[f64; 2]> {
    let is_at_border = column == 0 || row == 0 || column + 1 == width || row + 1 == height;
    let (column, row) = (column as f64, row as f64);
    let [x, y] = plane.point(column, row);
    let is_at_rim =
        || [-1.0, 1.0].iter().any(|dx| [-1.0, 1.0].iter().any(|dy| !plane.is_on_sky(column + dx, row + dy)));
    match plane.projection {
        Projection::Car | Projection::Mer | Projection::Cea if is_at_border => {
            vec![[x - TAU, y], [x + TAU, y]]
        }
        // The sky's edge is a staircase of pixels, whose steps touch on the sky though not in the image.
        Projection::Ait | Projection::Mol | Projection::Sfl if is_at_rim() => {
            let step = plane.axes[1][1].hypot(plane.axes[1][2]);
            let rim = |y: f64| {
                if plane.projection == Projection::Sfl {
                    PI * y.cos()
                } else {
                    (8.0 - 4.0 * y * y).max(0.0).sqrt()
                }
            };
            [y - step, y, y + step]
                .into_iter()
                .flat_map(|y| [[rim(y), y], [-rim(y), y]])
                .chain([[-x, y]])
                .collect()
        }
        _ => vec![],
    }
}

fn neighbours(grid: &Healpix, index: usize) -> Vec<u64> {
    let mut numbers = grid.numbers(index..index + 1);
    if grid.nside.is_power_of_two() {
        grid.renumber(&mut numbers, Ordering::Nested);
        cdshealpix::nested::append_bulk_neighbours(grid.nside.ilog2() as u8, numbers[0], &mut numbers);
        grid.in_ordering(Ordering::Nested).renumber(&mut numbers, grid.ordering);
        return numbers;
    }
    // This NSIDE has no NESTED numbers, so use the rings. Two pixels in each adjacent ring share the pixel's
    // sides, and their common neighbour in the ring beyond touches its corner.
    let (number, ring) = (numbers[0], Ring::of(grid.nside, numbers[0]));
    for southwards in [false, true] {
        let sides = |number: u64| {
            let ring = Ring::of(grid.nside, number);
            let next = if southwards { ring.end() } else { ring.first.wrapping_sub(1) };
            let next = (next < grid.sky_pixels() as u64).then(|| Ring::of(grid.nside, next))?;
            let west = (ring.longitude(number) / TAU * next.len as f64 - next.columns_east(next.first))
                .floor() as i64;
            Some([west, west + 1].map(|place| next.first + place.rem_euclid(next.len as i64) as u64))
        };
        let Some([west, east]) = sides(number) else { continue };
        let corner = sides(west)
            .zip(sides(east))
            .and_then(|(one, other)| one.into_iter().find(|shared| other.contains(shared)));
        numbers.extend([west, east].into_iter().chain(corner));
    }
    numbers.extend([1, ring.len - 1].map(|step| ring.first + (number - ring.first + step) % ring.len));
    numbers
}
