//! Cuts an image into square blocks, each with a bounding ball round its pixels' unit vectors.
//! Searching a tree of these balls finds every part of a disc, even where the projection splits it.

use crate::Result;
use crate::error::try_resize;
use crate::observer::Control;
use crate::parallel::try_fold;
use crate::sky::rows::STRIP;
use crate::sky::wcs::{Direction, Plane};
use std::ops::Range;

pub(super) const SIDE: usize = STRIP;
/// A ball in the tree bounds this many by this many balls of the level below.
const BRANCHES: usize = 4;
/// A block is measured at its corners only if its size (radians) and relative change of scale are below this.
const SMOOTH_BELOW: f64 = 0.15;

#[inline(always)]
pub(super) fn distance(a: Direction, b: Direction) -> f64 {
    squared_distance(a, b).sqrt()
}

#[inline(always)]
fn squared_distance(a: Direction, b: Direction) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}

/// A pixel's shape, as dot products of the steps for one column (c) and one row (r): c·c, c·r and r·r.
#[derive(Clone, Copy)]
pub(super) struct Metric([f64; 3]);

impl Metric {
    pub const UNIT: Self = Self([1.0, 0.0, 1.0]);

    pub fn new([column, row]: [[f64; 3]; 2]) -> Self {
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        Self([dot(column, column), dot(column, row), dot(row, row)])
    }

    /// The metric on the sky at a pixel. NaN off the sky.
    pub fn at(plane: &Plane, column: f64, row: f64) -> Self {
        const STEP: f64 = 1.0 / 16.0;
        let here = plane.direction(column, row);
        let there = [plane.direction(column + STEP, row), plane.direction(column, row + STEP)];
        Self::new(there.map(|there| std::array::from_fn(|axis| (there[axis] - here[axis]) / STEP)))
    }

    /// The smallest and largest ratio, over all directions, of a length in this metric to that in `other`.
    pub fn scale_ratios(self, other: Self) -> [f64; 2] {
        let ([a, b, c], [d, e, f]) = (self.0, other.0);
        let mean = (a * f + c * d - 2.0 * b * e) / (2.0 * (d * f - e * e));
        let spread = (mean * mean - (a * c - b * b) / (d * f - e * e)).abs().sqrt();
        [(mean - spread).sqrt(), (mean + spread).sqrt()]
    }
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Ball {
    /// NaN if the ball is empty.
    pub centre: [f64; 3],
    pub radius: f64,
}

impl Ball {
    /// A ball that encloses all the non-empty `parts`.
    pub fn enclosing(parts: impl Iterator<Item = Self> + Clone) -> Self {
        let parts = parts.filter(|part| !part.is_empty());
        let add = |(sum, count): ([f64; 3], f64), part: Self| {
            (std::array::from_fn(|axis| sum[axis] + part.centre[axis]), count + 1.0)
        };
        let (sum, count) = parts.clone().fold(([0.0; 3], 0.0), add);
        let centre = sum.map(|sum| sum / count);
        Self {
            centre,
            radius: parts.map(|part| distance(centre, part.centre) + part.radius).fold(0.0, f64::max),
        }
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        squared_distance(self.centre, other.centre) <= (self.radius + other.radius).powi(2)
    }

    pub fn is_empty(self) -> bool {
        self.centre[0].is_nan()
    }

    pub fn point(centre: Direction) -> Self {
        Self { centre, radius: 0.0 }
    }
}

struct Level {
    size: [usize; 2],
    balls: Vec<Ball>,
}

pub(super) struct Blocks {
    pub plane: Plane,
    /// The number of extra blocks beyond each side of the image, so that a disc keeps its shape at the edge.
    pub margin: usize,
    /// The tree of balls, from one for each block up to a single root.
    levels: Vec<Level>,
    /// Each block's strain: the relative change of scale per pixel, along a row and along a column.
    /// Infinite for the outermost blocks, at the edge of the sky, and where the scale changes fast.
    strains: Vec<[f32; 2]>,
}

impl Blocks {
    pub fn new(plane: Plane, image: [usize; 2], margin: usize, control: Control) -> Result<Self> {
        let size = image.map(|len| len.div_ceil(SIDE) + 2 * margin);
        let mut blocks = Self { plane, margin, levels: vec![], strains: vec![] };
        let (mut balls, mut strains) = (vec![], vec![]);
        try_resize(&mut balls, size[0] * size[1])?;
        try_resize(&mut strains, balls.len())?;
        let rows = balls.chunks_mut(size[0]).zip(strains.chunks_mut(size[0])).enumerate();
        try_fold(rows, control.threads, |(), (y, (balls, strains))| {
            for (x, (ball, strain)) in balls.iter_mut().zip(strains).enumerate() {
                (*ball, *strain) = blocks.ball_and_strain([x, y]);
                if x == 0 || y == 0 || x + 1 == size[0] || y + 1 == size[1] {
                    *strain = [f32::INFINITY; 2];
                }
            }
            control.proceed()
        })?;
        blocks.strains = strains;

        let mut level = Level { size, balls };
        while level.balls.len() > 1 {
            let size = level.size.map(|len| len.div_ceil(BRANCHES));
            let parent = |index| level.parent([index % size[0], index / size[0]]);
            let next = Level { size, balls: (0..size[0] * size[1]).map(parent).collect() };
            blocks.levels.push(std::mem::replace(&mut level, next));
        }
        blocks.levels.push(level);
        Ok(blocks)
    }

    fn ball_and_strain(&self, block: [usize; 2]) -> (Ball, [f32; 2]) {
        let [left, bottom] = block.map(|place| self.pixels(place).start as f64);
        let last = (SIDE - 1) as f64;
        let corners =
            [(left, bottom), (left + last, bottom), (left, bottom + last), (left + last, bottom + last)];
        let metrics = corners.map(|(x, y)| Metric::at(&self.plane, x, y));
        let change = |from: usize, to: usize| {
            let [least, most] = metrics[from].scale_ratios(metrics[to]);
            (most - 1.0).max(1.0 / least - 1.0)
        };
        let changes = [[change(0, 1), change(2, 3)], [change(0, 2), change(1, 3)]];
        let ball = Ball::enclosing(corners.iter().map(|&(x, y)| Ball::point(self.plane.direction(x, y))));
        let size = metrics[0].0[0].max(metrics[0].0[2]).sqrt() * last;
        // Test one pixel beyond each corner, since the sky may end exactly between two blocks.
        let is_inside_sky = corners.iter().all(|&(x, y)| {
            self.plane.is_on_sky(x + (x - left - 1.0).signum(), y + (y - bottom - 1.0).signum())
        });
        if is_inside_sky
            && size < SMOOTH_BELOW
            && changes.as_flattened().iter().all(|&change| change < SMOOTH_BELOW)
        {
            let strain = changes.map(|[one, other]| (one.max(other) / last) as f32);
            return (Ball { radius: 1.05 * ball.radius, ..ball }, strain);
        }
        let pixel =
            |index: usize| self.plane.direction(left + (index % SIDE) as f64, bottom + (index / SIDE) as f64);
        let pixels: [_; SIDE * SIDE] = std::array::from_fn(pixel);
        (Ball::enclosing(pixels.into_iter().map(Ball::point)), [f32::INFINITY; 2])
    }

    pub fn size(&self) -> [usize; 2] {
        self.levels[0].size
    }

    pub fn ball(&self, block: [usize; 2]) -> Ball {
        self.levels[0].ball(block)
    }

    pub fn strain(&self, [x, y]: [usize; 2]) -> [f32; 2] {
        self.strains[y * self.size()[0] + x]
    }

    /// The image's columns or rows in a column or row of blocks.
    pub fn pixels(&self, block: usize) -> Range<isize> {
        let start = (block as isize - self.margin as isize) * SIDE as isize;
        start..start + SIDE as isize
    }

    /// The columns (or rows) of blocks that cover these columns (or rows) of the image.
    pub fn holding(&self, pixels: &Range<usize>) -> Range<usize> {
        self.margin + pixels.start / SIDE..self.margin + pixels.end.div_ceil(SIDE)
    }

    /// Finds the blocks that may have a pixel in the ball.
    pub fn search(&self, ball: Ball, found: &mut impl FnMut([usize; 2])) {
        self.descend(self.levels.len() - 1, 0, 0, &ball, found);
    }

    /// Searches the children of one ball. `level` is at least 1, since the root is never a block itself.
    fn descend(
        &self,
        level: usize,
        column: usize,
        row: usize,
        ball: &Ball,
        found: &mut impl FnMut([usize; 2]),
    ) {
        let below = &self.levels[level - 1];
        let [columns, rows] = below.children([column, row]);
        for y in rows {
            for x in columns.clone() {
                match (ball.meets(below.ball([x, y])), level) {
                    (true, 1) => found([x, y]),
                    (true, _) => self.descend(level - 1, x, y, ball, found),
                    (false, _) => {}
                }
            }
        }
    }
}

impl Level {
    fn ball(&self, [x, y]: [usize; 2]) -> Ball {
        self.balls[y * self.size[0] + x]
    }

    /// The columns and rows of this level's balls that lie under one ball of the level above.
    #[inline]
    fn children(&self, [x, y]: [usize; 2]) -> [Range<usize>; 2] {
        let under = |place: usize, len: usize| place * BRANCHES..len.min((place + 1) * BRANCHES);
        [under(x, self.size[0]), under(y, self.size[1])]
    }

    fn parent(&self, place: [usize; 2]) -> Ball {
        let [columns, rows] = self.children(place);
        Ball::enclosing(rows.flat_map(move |y| columns.clone().map(move |x| self.ball([x, y]))))
    }
}
