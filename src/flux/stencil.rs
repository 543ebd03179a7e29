//! The share of a radial PSF that falls into each pixel of a disc.
//!
//! Positions are on the plane that touches the sky at the source, in Lambert's projection, which keeps areas.
//! By Green's theorem a pixel's share is the mean, round its outline, of the share within each radius. That is linear in
//! the PSF's table, so the weights are found once for a shape and serve any PSF.

use crate::sky::{Patch, Plane};
use std::f64::consts::{FRAC_PI_8, PI, TAU};
use std::ops::Range;

type Point = [f64; 2];
/// Columns and rows.
pub(super) type Rectangle = [Range<usize>; 2];

/// The part of a pixel over which its sides' directions and lengths are measured.
const STEP: f64 = 1e-2;
/// One stencil serves pixels whose sides differ by no more than this share, from end to end.
const MAX_STRETCH: f64 = 0.01;
/// Beyond so many pixel sizes from the source, the PSF's density is taken at one point.
const NEAR_PIXELS: f64 = 3.0;
/// The steps in one pixel's size of [`PixelShares::by_distance`].
pub(super) const STEPS_IN_PIXEL: f64 = 8.0;

/// For some pixels, the weights on a PSF's table that give each one's share.
#[derive(Default)]
pub(super) struct PixelShares {
    weights: Vec<(usize, f64)>,
    /// For each pixel, where its weights end.
    ends: Vec<usize>,
}

impl PixelShares {
    /// Square pixels at rising distances, for grids whose discs differ from centre to centre.
    pub fn by_distance(edges: &[f64], side: f64, reach_pixels: f64) -> Self {
        // This direction is midway between a side and a diagonal.
        let ((sin, cos), mut shares) = (FRAC_PI_8.sin_cos(), Self::default());
        for step in 0..(reach_pixels * STEPS_IN_PIXEL) as usize + 2 {
            let distance = step as f64 * side / STEPS_IN_PIXEL;
            shares.push(edges, [distance * cos, distance * sin], [[side, 0.0], [0.0, side]]);
        }
        shares
    }

    /// `within` has the PSF's share within each of the edges that the weights were made for.
    pub fn evaluate(&self, within: &[f64], out: &mut Vec<f32>) {
        out.clear();
        out.extend(self.ends.iter().scan(0, |start, &end| {
            let weights = &self.weights[std::mem::replace(start, end)..end];
            Some(weights.iter().map(|&(edge, weight)| weight * within[edge]).sum::<f64>() as f32)
        }));
    }

    /// Adds a parallelogram. `edges` are the PSF's, as squared distances.
    fn push(&mut self, edges: &[f64], centre: Point, [across, up]: [Point; 2]) {
        let (area, distance) = (cross(across, up), length(centre));
        if distance < NEAR_PIXELS * length(across).max(length(up)) && area.is_normal() {
            let corner = |[x, y]: Point| [0, 1].map(|axis| centre[axis] + x * across[axis] + y * up[axis]);
            let corners = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5]].map(corner);
            corners.array_windows().for_each(|&[from, to]| self.add_side(edges, from, to, area.signum()));
        } else if (distance * area).is_normal() {
            // The mean density in an annulus as wide as the pixel, moved in to allow for its curvature.
            let (radius, half) = (distance - area.abs() / (24.0 * distance), area.abs().sqrt() / 2.0);
            let weight = area.abs() / (4.0 * PI * radius * half);
            self.add(edges, (radius + half).powi(2), weight);
            self.add(edges, (radius - half).powi(2), -weight);
        }
        self.ends.push(self.weights.len());
    }

    /// Gauss' two-point rule, on parts that are short beside their distance from the source.
    fn add_side(&mut self, edges: &[f64], from: Point, to: Point, sign: f64) {
        let along = [to[0] - from[0], to[1] - from[1]];
        let at = |share: f64| [from[0] + share * along[0], from[1] + share * along[1]];
        let nearest = at((-dot(from, along) / dot(along, along)).clamp(0.0, 1.0));
        let parts = (1.99 * length(along) / length(nearest)).ceil().clamp(1.0, 64.0);
        for part in 0..parts as usize {
            for offset in [-0.5, 0.5].map(|side| 0.5 + side / 3_f64.sqrt()) {
                let point = at((part as f64 + offset) / parts);
                let angle = cross(from, along) / dot(point, point) / (2.0 * parts);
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
    pub fn draw(&mut self, plane: &Plane, patch: &Patch, centres: &Rectangle, edges: &[f64]) {
        let centre = middle(centres);
        let direction = |[x, y]: Point| plane.direction(centre[0] + x, centre[1] + y);
        let source = direction([0.0; 2]);
        let [east, north] = tangents(source);
        let place = |offset| {
            let direction = direction(offset);
            let scale = (2.0 / (1.0 + dot(direction, source))).sqrt();
            [dot(direction, east) * scale, dot(direction, north) * scale]
        };
        self.runs.clear();
        self.runs.extend(patch.runs.iter().map(|run| (run.row, run.start.offset..run.end.offset)));
        self.shares.weights.clear();
        self.shares.ends.clear();
        for (row, columns) in &self.runs {
            let (x, y) = ((columns.start + columns.end - 1) as f64 / 2.0, *row as f64);
            let here = place([x, y]);
            let sides = [[x + STEP, y], [x, y + STEP]]
                .map(place)
                .map(|moved| [0, 1].map(|axis| (moved[axis] - here[axis]) / STEP));
            columns.clone().for_each(|column| self.shares.push(edges, place([column as f64, y]), sides));
        }
    }
}

/// Halves a rectangle until the pixels in each part have one shape, and visits the parts that are on the sky.
pub(super) fn each_uniform(plane: &Plane, centres: Rectangle, visit: &mut dyn FnMut(Rectangle)) {
    let sides = |[x, y]: Point| {
        let here = plane.direction(x, y);
        [[x + STEP, y], [x, y + STEP]].map(|[x, y]| {
            let moved = plane.direction(x, y);
            length([0, 1, 2].map(|axis| moved[axis] - here[axis]))
        })
    };
    let centre = middle(&centres);
    let own = sides(centre);
    let is_uniform = |axis: usize| {
        [centres[axis].start, centres[axis].end - 1].into_iter().all(|end| {
            let mut place = centre;
            place[axis] = end as f64;
            sides(place).iter().zip(own).all(|(side, own)| (side / own - 1.0).abs() <= MAX_STRETCH / 2.0)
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
        None if plane.is_on_sky(centre[0], centre[1]) => visit(centres),
        None => {}
    }
}

fn middle(rectangle: &Rectangle) -> Point {
    rectangle.each_ref().map(|range| (range.start + range.end - 1) as f64 / 2.0)
}

/// Two unit vectors at right angles to this one and to each other.
fn tangents([x, y, z]: [f64; 3]) -> [[f64; 3]; 2] {
    let scale = -1.0 / (z + 1_f64.copysign(z));
    let sign = 1_f64.copysign(z);
    [[1.0 + sign * x * x * scale, sign * x * y * scale, -sign * x], [x * y * scale, sign + y * y * scale, -y]]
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
