//! Discs on any projection. One pixel's disc is traced exactly, then reused for a rectangle (a piece) of
//! nearby pixels, as large as the projection's change of scale allows within 1% of the radius.

use super::balls::{Ball, Blocks, Metric, SIDE, distance};
use super::tracer::{Neighbour, Offsets, Tracer, difference};
use super::{Patch, Reach, Shape, clip};
use crate::Result;
use crate::observer::Control;
use crate::parallel::{Pool, chunks};
use crate::sky::Window;
use crate::sky::wcs::{Plane, Projection};
use fearless_simd::{Level, Simd, dispatch};
use std::f64::consts::PI;
use std::ops::Range;
use std::sync::OnceLock;

/// The allowed relative error in the radius. Below 1%, since a block's change of scale is only estimated.
const TOLERANCE: f32 = 0.009;
/// This many blocks along a row share one search for their neighbours.
const BLOCKS_PER_SEARCH: usize = 4;

pub(super) struct Curved {
    blocks: Blocks,
    size: [usize; 2],
    /// The inner and outer radius, as chord lengths on the unit sphere.
    chords: [f64; 2],
    spare: Pool<Box<[Offsets; SIDE]>>,
}

/// The discs on a tile of rows. Each block's directions are worked out when first needed.
pub(super) struct CurvedTile<'a> {
    curved: &'a Curved,
    first_row: usize,
    directions: Vec<OnceLock<Box<[Offsets; SIDE]>>>,
}

impl Curved {
    pub fn new(plane: Plane, size: [usize; 2], shape: Shape, control: Control) -> Result<Self> {
        // The margin should hold the widest disc in pixels, which is where the pixels are smallest.
        let [right, top] = size.map(|len| (len - 1) as f64);
        let places = [(0.0, 0.0), (right, 0.0), (0.0, top), (right, top), (right / 2.0, top / 2.0)];
        let smallest = |(x, y)| Metric::at(&plane, x, y).scale_ratios(Metric::UNIT)[0];
        let pixel = places.map(smallest).into_iter().fold(f64::INFINITY, f64::min);
        let margin = ((1.5 * shape.outer / pixel) as usize).min(size[0].min(size[1]) / 4) / SIDE + 3;
        let chord = |angle: f64| if angle < PI { 2.0 * (angle / 2.0).sin() } else { 4.0 };
        let blocks = Blocks::new(plane, size, margin, control)?;
        Ok(Self { blocks, size, chords: [shape.inner, shape.outer].map(chord), spare: Pool::default() })
    }

    /// A ball that holds every disc centred in `ball`, allowing for a radius that is 1% too large.
    fn widened(&self, ball: Ball) -> Ball {
        Ball { radius: ball.radius + 1.01 * self.chords[1], ..ball }
    }

    /// Finds the blocks that discs centred in these blocks may reach.
    fn search(&self, columns: Range<usize>, row: usize, mut found: impl FnMut([usize; 2])) {
        let ball = Ball::enclosing(columns.map(|column| self.blocks.ball([column, row])));
        self.blocks.search(self.widened(ball), &mut found);
    }

    /// The groups of block columns that share a search. `reach` and `patches` must use the same groups.
    fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        chunks(self.blocks.holding(&(0..self.size[0])), BLOCKS_PER_SEARCH)
    }

    pub fn reach(&self, rows: Range<usize>) -> Reach {
        let mut reach = Reach { rows: rows.clone(), pixels: 0 };
        for y in self.blocks.holding(&rows) {
            for columns in self.groups() {
                let (mut lowest, mut highest, mut pixels) = (y, y, 0);
                self.search(columns, y, |[_, y]| {
                    (lowest, highest, pixels) = (lowest.min(y), highest.max(y), pixels + SIDE * SIDE);
                });
                let rows = self.blocks.pixels(lowest).start..self.blocks.pixels(highest).end;
                reach = reach.join(Reach { rows: clip(rows, &(0..self.size[1])), pixels });
            }
        }
        reach
    }

    pub fn tile(&self, held: Range<usize>) -> CurvedTile<'_> {
        let ([columns, rows], within) = (self.blocks.size(), self.blocks.holding(&held));
        let first_row = if held.start == 0 { 0 } else { within.start };
        let end = if held.end == self.size[1] { rows } else { within.end };
        let directions = (0..(end - first_row) * columns).map(|_| OnceLock::new()).collect();
        CurvedTile { curved: self, first_row, directions }
    }

    fn directions(&self, corner: [isize; 2], centre: [f64; 3]) -> Box<[Offsets; SIDE]> {
        let mut rows = self.spare.take().unwrap_or_default();
        let (plane, [left, bottom]) = (self.blocks.plane, corner.map(|place| place as f64));
        // A constant projection in each loop lets the compiler vectorise it.
        macro_rules! by_projection {
            ($($known:ident),*) => {
                match plane.projection {
                    $(Projection::$known => by_projection!(@ Plane { projection: Projection::$known, ..plane }),)*
                    _ => by_projection!(@ plane),
                }
            };
            (@ $plane:expr) => {
                for (row, [x, y, z]) in (0..).zip(rows.iter_mut()) {
                    for column in 0..SIDE {
                        let direction = $plane.direction(left + f64::from(column as i32), bottom + f64::from(row));
                        [x[column], y[column], z[column]] = difference(direction, centre);
                    }
                }
            };
        }
        dispatch!(Level::new(), _ => by_projection!(Tan, Sin, Arc, Zea, Stg, Ait));
        rows
    }
}

impl CurvedTile<'_> {
    fn neighbour(&self, block: [usize; 2]) -> Neighbour<'_> {
        let blocks = &self.curved.blocks;
        let (ball, corner) = (blocks.ball(block), block.map(|place| blocks.pixels(place).start));
        let slot = &self.directions[(block[1] - self.first_row) * blocks.size()[0] + block[0]];
        let rows = slot.get_or_init(|| self.curved.directions(corner, ball.centre));
        Neighbour { corner, ball, strain: blocks.strain(block), rows }
    }

    pub fn patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        let Curved { blocks, size, chords, .. } = self.curved;
        let bounds = [window.columns.start..window.columns.end.min(size[0]), window.rows.clone()];
        let wanted = blocks.holding(&bounds[0]);
        let (mut found, mut neighbours, mut tracer) = (vec![], vec![], Tracer::default());
        for y in blocks.holding(&window.rows) {
            for columns in
                self.curved.groups().filter(|group| group.start < wanted.end && wanted.start < group.end)
            {
                found.clear();
                self.curved.search(columns.clone(), y, |block| found.push(block));
                found.sort_unstable_by_key(|&[x, y]| y * blocks.size()[0] + x);
                for ball in
                    columns.map(|x| ([x, y], blocks.ball([x, y]))).filter(|(_, ball)| !ball.is_empty())
                {
                    let (own, ball) = (self.neighbour(ball.0), ball.1);
                    let is_near = |other: Ball| {
                        distance(ball.centre, other.centre) <= ball.radius + other.radius + 1.01 * chords[1]
                    };
                    neighbours.clear();
                    neighbours.extend(
                        found
                            .iter()
                            .filter(|&&block| is_near(blocks.ball(block)))
                            .map(|&block| self.neighbour(block)),
                    );
                    dispatch!(Level::new(), simd => self.block(simd, &own, &neighbours, &bounds, &mut tracer, visit));
                }
            }
        }
    }

    /// Emits one block's patches. A block of many pieces goes in small squares, each with fewer pixels to test.
    #[inline(always)]
    fn block<S: Simd>(
        &self,
        simd: S,
        own: &Neighbour,
        neighbours: &[Neighbour],
        bounds: &[Range<usize>; 2],
        tracer: &mut Tracer,
        visit: &mut dyn FnMut(Patch),
    ) {
        let most = |axis: usize| neighbours.iter().map(|block| block.strain[axis]).fold(0.0, f32::max);
        let strain = [most(0), most(1)];
        let whole = pieces(SIDE, strain);
        let side = if whole[0] * whole[1] > 6 * 8 { SIDE / 4 } else { SIDE };
        for square in
            (0..SIDE * SIDE / (side * side)).map(|index| [index * side % SIDE, index * side / SIDE * side])
        {
            let cut = |counts: [usize; 2]| {
                let part = move |axis: usize, piece: usize| {
                    square[axis] + piece * side / counts[axis]
                        ..square[axis] + (piece + 1) * side / counts[axis]
                };
                (0..counts[1]).flat_map(move |y| (0..counts[0]).map(move |x| [part(0, x), part(1, y)]))
            };
            let middle =
                |piece: &[Range<usize>; 2]| piece.each_ref().map(|range| range.start.midpoint(range.end));
            let counts = if side == SIDE { whole } else { [side; 2] };
            let centres = Ball::enclosing(cut(counts).map(|piece| own.point(middle(&piece))));
            if centres.is_empty() {
                continue;
            }
            let nearby_strain = tracer.focus(simd, centres, self.curved.chords, neighbours);
            for piece in cut(if side == SIDE { whole } else { pieces(side, nearby_strain) }) {
                let [columns, rows] = [0, 1].map(|axis| {
                    let [start, end] =
                        [piece[axis].start, piece[axis].end].map(|end| own.corner[axis] + end as isize);
                    clip(start..end, &bounds[axis])
                });
                if !columns.is_empty() && !rows.is_empty() && !own.point(middle(&piece)).is_empty() {
                    visit(Patch::rigid(rows, columns, tracer.trace(simd, own, middle(&piece))));
                }
            }
        }
    }
}

impl Drop for CurvedTile<'_> {
    fn drop(&mut self) {
        self.directions
            .drain(..)
            .filter_map(OnceLock::into_inner)
            .for_each(|rows| self.curved.spare.give_back(rows));
    }
}

/// The fewest pieces, across and up, that keep each disc of a square within `TOLERANCE`, given its strain.
fn pieces(side: usize, [along_row, along_column]: [f32; 2]) -> [usize; 2] {
    let mut fewest = [side; 2];
    for across in [1, 2, 3, 4, 6, SIDE].into_iter().filter(|&across| across <= side) {
        // The tolerance that remains after the error from half a piece's width.
        let left = TOLERANCE - (side.div_ceil(across) / 2) as f32 * along_row;
        let up = side.div_ceil(2 * ((left / along_column) as usize).min(side) + 1);
        if left >= 0.0 && across * up < fewest[0] * fewest[1] {
            fewest = [across, up];
        }
    }
    fewest
}
