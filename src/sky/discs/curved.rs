//! Discs on any projection. One pixel's disc is found exactly, from the pixels' directions. It then
//! serves as many neighbours as the projection's change of scale allows within 1% of the radius.

use super::balls::{Ball, Blocks, SIDE, distance};
use super::{Patch, Reach, Run, Shape, clip};
use crate::Result;
use crate::observer::Control;
use crate::sky::Window;
use crate::sky::wcs::{Direction, Plane, Projection};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use std::f64::consts::PI;
use std::ops::Range;
use std::sync::OnceLock;

/// Short of 1%, since a block's strain is known only from its corners.
const TOLERANCE: f32 = 0.009;

pub(super) struct Curved {
    blocks: Blocks,
    size: [usize; 2],
    /// The shape's two radii as straight lines through the sphere.
    chords: [f64; 2],
}

/// By row and axis, from the centre of the block's ball, so that f32 is enough. NaN off the sky.
type Offsets = [[[f32; SIDE]; 3]; SIDE];

/// The pixels' directions in some rows of blocks, each block's worked out when first needed.
#[derive(Default)]
pub(super) struct Directions {
    first_row: usize,
    blocks: Vec<OnceLock<Box<Offsets>>>,
}

/// A block that the discs of another may touch.
struct Neighbour<'a> {
    block: [usize; 2],
    ball: Ball,
    offsets: &'a Offsets,
}

/// The part of a disc in a row of blocks, from some column on.
enum Span {
    /// Up to this column.
    Full(isize),
    /// A bit for each pixel of one block.
    Partial([u16; SIDE]),
}

impl Curved {
    pub fn new(plane: Plane, size: [usize; 2], shape: Shape, control: Control) -> Result<Self> {
        let pixel = plane.steps().map(|[x, y]| x.hypot(y)).into_iter().fold(f64::INFINITY, f64::min);
        let margin = ((2.0 * shape.outer / pixel) as usize).min(size[0].min(size[1]) / 4) / SIDE + 3;
        let chord = |angle: f64| if angle < PI { 2.0 * (angle / 2.0).sin() } else { 4.0 };
        let blocks = Blocks::new(plane, size, margin, control)?;
        Ok(Self { blocks, size, chords: [shape.inner, shape.outer].map(chord) })
    }

    /// Wide enough for a disc that is up to 1% too large.
    fn neighbours(&self, block: [usize; 2], found: &mut impl FnMut([usize; 2])) {
        self.blocks.search(self.blocks.ball(block), [0.0, 1.01 * self.chords[1]], found);
    }

    pub fn reach(&self, rows: Range<usize>) -> Reach {
        let mut reach = Reach { rows: rows.clone(), pixels: 0 };
        for y in self.blocks.holding(&rows) {
            for x in self.blocks.holding(&(0..self.size[0])) {
                let (mut lowest, mut highest, mut pixels) = (y, y, 0);
                self.neighbours([x, y], &mut |[_, y]| {
                    (lowest, highest, pixels) = (lowest.min(y), highest.max(y), pixels + SIDE * SIDE);
                });
                // A disc is moved by less than half a block to serve a neighbour.
                let rows = self.blocks.pixels(lowest).start - SIDE as isize / 2
                    ..self.blocks.pixels(highest).end + SIDE as isize / 2;
                reach = reach.join(Reach { rows: clip(rows, &(0..self.size[1])), pixels });
            }
        }
        reach
    }

    pub fn directions(&self, held: Range<usize>) -> Directions {
        let ([columns, rows], within) = (self.blocks.size(), self.blocks.holding(&held));
        let first_row = if held.start == 0 { 0 } else { within.start };
        let end = if held.end == self.size[1] { rows } else { within.end };
        Directions { first_row, blocks: (0..(end - first_row) * columns).map(|_| OnceLock::new()).collect() }
    }

    fn neighbour<'a>(&self, block: [usize; 2], directions: &'a Directions) -> Neighbour<'a> {
        let ball = self.blocks.ball(block);
        let slot = &directions.blocks[(block[1] - directions.first_row) * self.blocks.size()[0] + block[0]];
        let corner = block.map(|place| self.blocks.pixels(place).start as f64);
        Neighbour {
            block,
            ball,
            offsets: slot.get_or_init(|| offsets(self.blocks.plane, corner, ball.centre)),
        }
    }

    pub fn patches(&self, window: &Window, directions: &Directions, visit: &mut dyn FnMut(Patch)) {
        let columns = window.columns.start..window.columns.end.min(self.size[0]);
        let (mut neighbours, mut spans, mut runs) = (vec![], vec![], vec![]);
        for y in self.blocks.holding(&window.rows) {
            for x in self.blocks.holding(&columns) {
                neighbours.clear();
                self.neighbours([x, y], &mut |block| neighbours.push(self.neighbour(block, directions)));
                neighbours.sort_unstable_by_key(|neighbour| (neighbour.block[1], neighbour.block[0]));
                let Some(own) = neighbours.iter().find(|neighbour| neighbour.block == [x, y]) else {
                    continue;
                };
                let [across, up] = self.tiles(&neighbours);
                let [left, bottom] = [x, y].map(|place| self.blocks.pixels(place).start);
                for (tile_y, tile_x) in
                    (0..up).flat_map(|tile_y| (0..across).map(move |tile_x| (tile_y, tile_x)))
                {
                    let tile = [(tile_x, across), (tile_y, up)]
                        .map(|(tile, tiles)| tile * SIDE / tiles..(tile + 1) * SIDE / tiles);
                    let shift =
                        |range: &Range<usize>, by: isize| range.start as isize + by..range.end as isize + by;
                    let columns = clip(shift(&tile[0], left), &columns);
                    let rows = clip(shift(&tile[1], bottom), &window.rows);
                    let [column, row] = tile.map(|range| range.start.midpoint(range.end));
                    let centre = [0, 1, 2]
                        .map(|axis| own.ball.centre[axis] + f64::from(own.offsets[row][axis][column]));
                    if columns.is_empty() || rows.is_empty() || centre[0].is_nan() {
                        continue;
                    }
                    let pixel = [left + column as isize, bottom + row as isize];
                    dispatch!(Level::new(), simd => self.trace(simd, pixel, centre, &neighbours, &mut spans, &mut runs));
                    visit(Patch::rigid(rows, columns, &runs));
                }
            }
        }
    }

    /// The fewest tiles across and up that a block can be cut into.
    fn tiles(&self, neighbours: &[Neighbour]) -> [usize; 2] {
        // With so many tiles, no pixel is further than this from the middle of its own.
        const CHOICES: [(usize, f32); 6] = [(1, 8.0), (2, 4.0), (3, 3.0), (4, 2.0), (6, 1.0), (16, 0.0)];
        let strains = neighbours.iter().map(|neighbour| {
            self.blocks.strains[neighbour.block[1] * self.blocks.size()[0] + neighbour.block[0]]
        });
        let [along_row, along_column] =
            strains.fold([0.0; 2], |most, strain| [0, 1].map(|axis| strain[axis].max(most[axis])));
        let choices = CHOICES.iter().flat_map(|across| CHOICES.iter().map(move |up| (across, up)));
        let allowed = choices.filter(|(across, up)| across.1 * along_row + up.1 * along_column <= TOLERANCE);
        allowed
            .map(|(across, up)| [across.0, up.0])
            .min_by_key(|[across, up]| across * up)
            .unwrap_or([SIDE; 2])
    }

    /// Fills `runs` with the disc round one pixel.
    #[inline(always)]
    fn trace<S: Simd>(
        &self,
        simd: S,
        pixel: [isize; 2],
        centre: Direction,
        neighbours: &[Neighbour],
        spans: &mut Vec<(isize, Span)>,
        runs: &mut Vec<Run>,
    ) {
        let [inner, outer] = self.chords;
        runs.clear();
        for row_of_blocks in neighbours.chunk_by(|one, next| one.block[1] == next.block[1]) {
            spans.clear();
            for Neighbour { block, ball, offsets } in row_of_blocks {
                let apart = distance(centre, ball.centre);
                let (nearest, furthest) = (apart - ball.radius, apart + ball.radius);
                let Range { start, end } = self.blocks.pixels(block[0]);
                let (start, end) = (start - pixel[0], end - pixel[0]);
                if furthest <= outer && nearest.max(0.0) >= inner {
                    match spans.last_mut() {
                        Some((_, Span::Full(last))) if *last == start => *last = end,
                        _ => spans.push((start, Span::Full(end))),
                    }
                } else if nearest <= outer + 1e-6 * ball.radius && furthest >= inner {
                    let from = [0, 1, 2].map(|axis| (centre[axis] - ball.centre[axis]) as f32);
                    spans.push((start, Span::Partial(bits_within(simd, offsets, from, self.chords))));
                }
            }
            let first_row = self.blocks.pixels(row_of_blocks[0].block[1]).start - pixel[1];
            for row in 0..if spans.is_empty() { 0 } else { SIDE } {
                add_runs(spans, row, first_row + row as isize, runs);
            }
        }
    }
}

fn offsets(plane: Plane, [left, bottom]: [f64; 2], centre: [f64; 3]) -> Box<Offsets> {
    let mut offsets = Box::new([[[0.0; SIDE]; 3]; SIDE]);
    // A loop of its own for each projection that vectorises.
    macro_rules! by_projection {
        ($($known:ident),*) => {
            match plane.projection {
                $(Projection::$known => by_projection!(@ Plane { projection: Projection::$known, ..plane }),)*
                _ => by_projection!(@ plane),
            }
        };
        (@ $plane:expr) => {
            for (row, [x, y, z]) in (0..).zip(offsets.iter_mut()) {
                for column in 0..SIDE {
                    let direction = $plane.direction(left + f64::from(column as i32), bottom + f64::from(row));
                    x[column] = (direction[0] - centre[0]) as f32;
                    y[column] = (direction[1] - centre[1]) as f32;
                    z[column] = (direction[2] - centre[2]) as f32;
                }
            }
        };
    }
    dispatch!(Level::new(), _ => by_projection!(Tan, Sin, Arc, Zea, Stg, Ait));
    offsets
}

#[inline(always)]
fn bits_within<S: Simd>(simd: S, offsets: &Offsets, from: [f32; 3], chords: [f64; 2]) -> [u16; SIDE] {
    let (inner, outer) = ((chords[0] * chords[0]) as f32, (chords[1] * chords[1]) as f32);
    let mut bits = [0; SIDE];
    for (bits, [x, y, z]) in bits.iter_mut().zip(offsets) {
        let x = f32x16::load_array_ref(simd, x) - from[0];
        let y = f32x16::load_array_ref(simd, y) - from[1];
        let z = f32x16::load_array_ref(simd, z) - from[2];
        let square = x.mul_add(x, y.mul_add(y, z * z));
        *bits = (square.simd_le(outer) & square.simd_ge(inner)).to_bitmask() as u16;
    }
    bits
}

/// Adds the runs on one row of the spans' blocks.
#[inline(always)]
fn add_runs(spans: &[(isize, Span)], row_in_block: usize, row: isize, runs: &mut Vec<Run>) {
    let mut add = |start: isize, end: isize| match runs.last_mut() {
        Some(last) if last.row == row && last.end.offset == start => last.end.offset = end,
        _ => runs.push(Run::rigid(row, start..end)),
    };
    for (start, span) in spans {
        match span {
            Span::Full(end) => add(*start, *end),
            Span::Partial(bits) => {
                let mut bits = u32::from(bits[row_in_block]);
                while bits != 0 {
                    // Adding its lowest bit clears a run of bits and sets the one after it.
                    let carried = bits + (bits & bits.wrapping_neg());
                    add(start + bits.trailing_zeros() as isize, start + carried.trailing_zeros() as isize);
                    bits &= carried;
                }
            }
        }
    }
}
