//! The share of a radial PSF that falls into each pixel of a disc.
//!
//! Positions are on the plane that touches the sky at the source, in Lambert's projection, which keeps areas.
//! By Green's theorem a pixel's share is the mean, round its outline, of the share within each radius. That is linear in
//! the PSF's table, so the weights are found once for a shape and serve any PSF.

use super::psf::Psf;
use std::f64::consts::TAU;

pub type Point = [f64; 2];

/// Within so many pixel sizes of the source, a PSF that is not smooth is integrated over each pixel's outline.
pub const NEAR_PIXELS: f64 = 2.1;

/// For some pixels, the weights on a PSF's table that give each one's share.
#[derive(Default)]
pub struct PixelShares {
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
        self.evaluate_rest(within, out);
    }

    /// The same for the pixels after those that `out` has.
    pub fn evaluate_rest(&self, within: &[f64], out: &mut Vec<f32>) {
        let (done, rest) = self.ends.split_at(out.len());
        out.extend(rest.iter().scan(done.last().copied().unwrap_or(0), |start, &end| {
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
        if (distance + side).is_normal() && (radius - side / 2.0).powi(2) < edges[edges.len() - 1] {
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

/// The direction of a source, and two more at right angles to it and to each other.
pub struct TangentPlane([[f64; 3]; 3]);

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
pub fn area([a, b, c, d]: [Point; 4]) -> f64 {
    cross([c[0] - a[0], c[1] - a[1]], [d[0] - b[0], d[1] - b[1]]) / 2.0
}

pub fn dot<const N: usize>(one: [f64; N], other: [f64; N]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

fn cross(one: Point, other: Point) -> f64 {
    one[0] * other[1] - one[1] * other[0]
}

pub fn length<const N: usize>(point: [f64; N]) -> f64 {
    dot(point, point).sqrt()
}
