//! The share of a radial PSF that falls into each pixel of a disc.
//!
//! Positions are on the plane that touches the sky at the source, in Lambert's projection, which keeps areas.
//! By Green's theorem a pixel's share is the mean, round its outline, of the share within each radius. That is linear in
//! the PSF's table, so the weights are found once for a shape and serve any PSF.

use super::irf::Psf;
use crate::sky::{Patch, Plane};
use std::f64::consts::TAU;
use std::ops::Range;

type Point = [f64; 2];
/// Columns and rows.
pub(super) type Rectangle = [Range<usize>; 2];

/// The part of a pixel over which its sides' directions and lengths are measured.
const STEP: f64 = 1e-2;
/// One stencil serves pixels whose areas, and whose sides, are within these shares of the middle one's.
const MAX_AREA_CHANGE: f64 = 0.005;
const MAX_SIDE_CHANGE: f64 = 0.02;
/// Within so many pixel sizes of the source, a PSF that is not smooth is integrated over each pixel's outline.
pub(super) const NEAR_PIXELS: f64 = 2.1;

/// For some pixels, the weights on a PSF's table that give each one's share.
#[derive(Default)]
pub(super) struct PixelShares {
    weights: Vec<(usize, f64)>,
    /// For each pixel, where its weights end.
    ends: Vec<usize>,
}

impl PixelShares {
    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.weights.truncate(self.ends.last().copied().unwrap_or(0));
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// `within` has the PSF's share within each of the edges that the weights were made for.
    pub fn evaluate(&self, within: &[f64], out: &mut Vec<f32>) {
        out.clear();
        out.extend(self.ends.iter().scan(0, |start, &end| {
            let weights = &self.weights[std::mem::replace(start, end)..end];
            Some(weights.iter().map(|&(edge, weight)| weight * within[edge]).fold(0.0, f64::algebraic_add)
                as f32)
        }));
    }

    /// Adds a parallelogram.
    pub fn push(&mut self, Psf { edges, smooth_below, .. }: &Psf, centre: Point, [across, up]: [Point; 2]) {
        let (area, distance) = (cross(across, up).abs(), length(centre));
        let size = length(across).max(length(up));
        if distance < size * if size < *smooth_below { 0.75 } else { NEAR_PIXELS } && area.is_normal() {
            let corner = |[x, y]: Point| [0, 1].map(|axis| centre[axis] + x * across[axis] + y * up[axis]);
            self.push_outline(edges, [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]].map(corner));
        } else {
            self.push_square(edges, distance, area.sqrt());
        }
    }

    /// Adds a pixel by the mean density in an annulus as wide as it is. That is exact only far from the source.
    fn push_square(&mut self, edges: &[f64], distance: f64, side: f64) {
        // The annulus is moved in to allow for its curvature.
        let radius = (distance - side * side / (24.0 * distance)).max(side / 2.0);
        if (distance + side).is_normal() {
            let weight = side / (TAU * radius);
            self.add(edges, (radius + side / 2.0).powi(2), weight);
            self.add(edges, (radius - side / 2.0).powi(2), -weight);
        }
        self.ends.push(self.weights.len());
    }

    /// Adds a pixel by its corners, in either sense. `edges` are the PSF's, as squared distances.
    pub fn push_outline(&mut self, edges: &[f64], [a, b, c, d]: [Point; 4]) {
        let sign = area([a, b, c, d]).signum();
        [a, b, c, d, a].array_windows().for_each(|&[from, to]| self.add_side(edges, from, to, sign));
        self.ends.push(self.weights.len());
    }

    /// Gauss' two-point rule, on parts that are short beside their distance from the source.
    fn add_side(&mut self, edges: &[f64], from: Point, to: Point, sign: f64) {
        let along = [to[0] - from[0], to[1] - from[1]];
        let at = |share: f64| [from[0] + share * along[0], from[1] + share * along[1]];
        let nearest = at((-dot(from, along) / dot(along, along)).clamp(0.0, 1.0));
        let parts = (1.4 * length(along) / length(nearest)).min(63.0) as u32 + 1;
        for part in 0..parts {
            for offset in [-0.5, 0.5].map(|side| 0.5 + side / 3_f64.sqrt()) {
                let point = at((f64::from(part) + offset) / f64::from(parts));
                let angle = cross(from, along) / dot(point, point) / f64::from(2 * parts);
                self.add(edges, dot(point, point), sign * angle / TAU);
            }
        }
    }

    /// Adds `weight` times the share within a squared distance.
    fn add(&mut self, edges: &[f64], squared: f64, weight: f64) {
        let outer = edges.partition_point(|&edge| edge <= squared).clamp(1, edges.len() - 1);
        let fraction = ((squared - edges[outer - 1]) / (edges[outer] - edges[outer - 1])).min(1.0);
        self.weights.extend([(outer - 1, weight * (1.0 - fraction)), (outer, weight * fraction)]);
    }
}

/// The disc round one pixel of an image, which also serves its neighbours.
#[derive(Default)]
pub(super) struct Stencil {
    /// Each run's offset in rows and its offsets in columns. The shares follow them in order.
    pub runs: Vec<(isize, Range<isize>)>,
    pub shares: PixelShares,
}

impl Stencil {
    /// Draws a patch's disc round the middle of these centres. Its runs must not drift.
    pub fn draw(&mut self, plane: &Plane, patch: &Patch, centres: &Rectangle, psf: &Psf) {
        let centre = middle(centres);
        let direction = |[x, y]: Point| plane.direction(centre[0] + x, centre[1] + y);
        let tangent = TangentPlane::at(direction([0.0; 2]));
        let place = |offset| tangent.place(direction(offset));
        self.runs.clear();
        self.runs.extend(patch.runs.iter().map(|run| (run.row, run.start.offset..run.end.offset)));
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
pub(super) fn each_uniform(plane: &Plane, centres: Rectangle, visit: &mut dyn FnMut(Rectangle)) {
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

/// The direction of a source, and two more at right angles to it and to each other.
pub(super) struct TangentPlane([[f64; 3]; 3]);

impl TangentPlane {
    pub fn at(source @ [x, y, z]: [f64; 3]) -> Self {
        let sign = 1_f64.copysign(z);
        let scale = -1.0 / (z + sign);
        Self([
            source,
            [1.0 + sign * x * x * scale, sign * x * y * scale, -sign * x],
            [x * y * scale, sign + y * y * scale, -y],
        ])
    }

    pub fn place(&self, direction: [f64; 3]) -> Point {
        let [cosine, x, y] = self.0.map(|axis| dot(direction, axis));
        [x, y].map(|part| part * (2.0 / (1.0 + cosine)).sqrt())
    }
}

/// Negative if the corners go clockwise.
pub(super) fn area([a, b, c, d]: [Point; 4]) -> f64 {
    cross([c[0] - a[0], c[1] - a[1]], [d[0] - b[0], d[1] - b[1]]) / 2.0
}

fn dot<const N: usize>(one: [f64; N], other: [f64; N]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

fn cross(one: Point, other: Point) -> f64 {
    one[0] * other[1] - one[1] * other[0]
}

fn length<const N: usize>(point: [f64; N]) -> f64 {
    dot(point, point).sqrt()
}
