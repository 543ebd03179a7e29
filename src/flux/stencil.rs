//! One disc's pixel shares on an image, which serve all the centres whose pixels have the same shape.

use super::pixel_shares::{PixelShares, Point, TangentPlane, dot, length};
use super::psf::Psf;
use super::squares::Rectangle;
use crate::sky::{Patch, Plane};
use std::ops::Range;

/// The part of a pixel over which its sides' directions and lengths are measured.
const STEP: f64 = 1e-2;
/// One stencil serves pixels whose areas, and whose sides, are within these shares of the middle one's.
const MAX_AREA_CHANGE: f64 = 0.005;
const MAX_SIDE_CHANGE: f64 = 0.02;
/// The disc round one pixel of an image, which also serves its neighbours.
#[derive(Default)]
pub struct Stencil {
    /// Each run's offset in rows and its offsets in columns. The shares follow them in order.
    pub runs: Vec<(isize, Range<isize>)>,
    pub shares: PixelShares,
}

impl Stencil {
    /// The patch's runs must not drift.
    pub fn take_runs(&mut self, patch: &Patch) {
        self.runs.clear();
        self.runs.extend(patch.runs.iter().map(|run| (run.row, run.start.offset..run.end.offset)));
    }

    /// Finds the shares for a source in the middle of these centres.
    pub fn weigh(&mut self, plane: &Plane, centres: &Rectangle, psf: &Psf) {
        let centre = middle(centres);
        let direction = |[x, y]: Point| plane.direction(centre[0] + x, centre[1] + y);
        let tangent = TangentPlane::at(direction([0.0; 2]));
        let place = |offset| tangent.place(direction(offset));
        self.shares.truncate(0);
        for (row, columns) in &self.runs {
            let (x, y) = ((columns.start + columns.end - 1) as f64 / 2.0, *row as f64);
            let here = place([x, y]);
            let sides = [[x + STEP, y], [x, y + STEP]]
                .map(place)
                .map(|moved| [0, 1].map(|axis| (moved[axis] - here[axis]) / STEP));
            columns.clone().for_each(|column| self.shares.push(psf, place([column as f64, y]), sides));
        }
    }
}

/// Halves a rectangle until the pixels in each part have one shape, and visits the parts that are on the sky.
pub fn each_uniform(plane: &Plane, centres: Rectangle, visit: &mut dyn FnMut(Rectangle)) {
    let meets_sky = |row: usize| centres[0].clone().any(|column| plane.is_on_sky(column as f64, row as f64));
    if !centres[1].clone().any(meets_sky) {
        return;
    }
    let shape = |[x, y]: Point| {
        let here = plane.direction(x, y);
        let [across, up] = [[x + STEP, y], [x, y + STEP]].map(|[x, y]| {
            let moved = plane.direction(x, y);
            [0, 1, 2].map(|axis| moved[axis] - here[axis])
        });
        [(dot(across, across) * dot(up, up) - dot(across, up).powi(2)).sqrt(), length(across), length(up)]
    };
    let centre = middle(&centres);
    let own = shape(centre);
    let is_uniform = |axis: usize| {
        [centres[axis].start, centres[axis].end - 1].into_iter().all(|end| {
            let mut place = centre;
            place[axis] = end as f64;
            let (there, limits) = (shape(place), [MAX_AREA_CHANGE, MAX_SIDE_CHANGE, MAX_SIDE_CHANGE]);
            (0..3).all(|measure| (there[measure] / own[measure] - 1.0).abs() <= limits[measure])
        })
    };
    let uneven = (0..2).filter(|&axis| centres[axis].len() > 1 && !is_uniform(axis));
    match uneven.max_by_key(|&axis| centres[axis].len()) {
        Some(axis) => {
            let Range { start, end } = centres[axis];
            for half in [start..start.midpoint(end), start.midpoint(end)..end] {
                let mut part = centres.clone();
                part[axis] = half;
                each_uniform(plane, part, visit);
            }
        }
        None => visit(centres),
    }
}

fn middle(rectangle: &Rectangle) -> Point {
    rectangle.each_ref().map(|range| (range.start + range.end - 1) as f64 / 2.0)
}
