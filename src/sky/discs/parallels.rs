//! Exact discs on rows that are circles of latitude: HEALPix rings, and upright cylindrical and
//! Mollweide images. On each row a disc is one arc of longitude.

use super::{Edge, Patch, Reach, Run, Shape, clip, signed};
use crate::parallel::chunks;
use crate::sky::Window;
use crate::sky::rings::Ring;
use crate::sky::wcs::Plane;
use std::f64::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

/// The `Patch::period` for images: fine enough to keep an edge within 0.001 pixel across a patch.
const IMAGE_PERIOD: i32 = 1 << 20;
const PATCH_COLUMNS: usize = 2048;

/// One row of pixels, along a circle of latitude.
pub(super) struct Parallel {
    latitude: f64,
    cos_latitude: f64,
    /// The columns that are on the sky.
    pub columns: Range<usize>,
    /// The column at longitude 0.
    origin: f64,
    /// The number of columns in 360 degrees. Longitude here increases with the column.
    turn: f64,
    /// The `Patch::period` of discs centred on this row.
    period: i32,
}

impl Parallel {
    pub fn of_ring((ring, numbers): (Ring, Range<u64>)) -> Self {
        Self {
            latitude: ring.latitude,
            cos_latitude: ring.latitude.cos(),
            columns: 0..(numbers.end - numbers.start) as usize,
            origin: -ring.columns_east(numbers.start),
            turn: ring.len as f64,
            period: ring.len as i32,
        }
    }

    /// `None` unless the image's rows are parallels.
    pub fn of_image(plane: &Plane, [width, height]: [usize; 2]) -> Option<Arc<[Self]>> {
        let [[step, climb], [_, row_height]] = plane.steps();
        if (climb * width as f64).abs() > 1e-6 * row_height.abs() {
            return None;
        }
        let parallel = |row: usize| {
            let [x, y] = plane.point(0.0, row as f64);
            let (latitude, radian) = plane.projection.parallel(y)?;
            let origin = -x / step;
            let is_on_sky = |column: usize| plane.is_on_sky(column as f64, row as f64);
            let middle = (origin.round() as usize).min(width - 1);
            let columns = first_where(0..middle, is_on_sky)..first_where(middle..width, |at| !is_on_sky(at));
            Some(Self {
                latitude,
                cos_latitude: latitude.cos(),
                columns,
                origin,
                turn: TAU * radian / step.abs(),
                period: IMAGE_PERIOD,
            })
        };
        (0..height).map(parallel).collect()
    }

    /// The longitude, in turns, from a centre on `other` to where a circle round it crosses this row:
    /// half a turn if the circle holds the whole row, and `None` if it misses it.
    fn half_arc(&self, other: &Self, radius: f64) -> Option<f64> {
        let apart = (self.latitude - other.latitude).abs();
        // Near a pole, rounding in the latitudes can exceed the relative slack of a small radius.
        let radius = if apart > 0.0 { radius + 4.0 * f64::EPSILON } else { radius };
        if radius >= PI - (self.latitude + other.latitude).abs() {
            return Some(0.5);
        }
        let haversines = ((radius - apart) / 2.0).sin() * ((radius + apart) / 2.0).sin();
        let haversine = haversines / (self.cos_latitude * other.cos_latitude);
        (apart <= radius).then(|| haversine.min(1.0).sqrt().asin() / PI)
    }
}

/// The first index at which `holds` is true, by bisection. It must be false and then true over the range.
fn first_where(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}

/// Part of a disc, on one row.
struct Part {
    row: usize,
    /// In turns from the centre's longitude, both ends included. `None` is the whole row.
    arc: Option<[f64; 2]>,
}

pub(super) struct Parallels {
    /// In order of latitude.
    rows: Arc<[Parallel]>,
    shape: Shape,
    /// Whether every row is a whole HEALPix ring.
    pub are_closed: bool,
}

impl Parallels {
    pub fn new(rows: Arc<[Parallel]>, shape: Shape) -> Self {
        let is_whole_ring =
            |row: &Parallel| row.columns == (0..row.period as usize) && row.turn == f64::from(row.period);
        Self { are_closed: rows.iter().all(is_whole_ring), rows, shape }
    }

    fn parts(&self, centre_row: usize) -> Vec<Part> {
        let (centre, Shape { inner, outer }) = (&self.rows[centre_row], self.shape);
        let is_near = |row: usize| self.rows[row].half_arc(centre, outer).is_some();
        let near = first_where(0..centre_row, is_near)..first_where(centre_row..self.rows.len(), |row| {
            !is_near(row)
        });
        let mut parts = vec![];
        for row in near.filter(|&row| !centre.columns.is_empty() && !self.rows[row].columns.is_empty()) {
            let mut add = |arc| parts.push(Part { row, arc });
            let hole = if inner > 0.0 { self.rows[row].half_arc(centre, inner) } else { None };
            // However small the hole is, its two sides must not share a pixel.
            match (self.rows[row].half_arc(centre, outer), hole.map(|hole| hole.max(1e-14))) {
                (None, _) | (_, Some(0.5)) => {}
                (Some(0.5), None) => add(None),
                (Some(0.5), Some(hole)) => add(Some([hole, 1.0 - hole])),
                (Some(half), None) => add(Some([-half, half])),
                (Some(half), Some(hole)) if hole <= half => {
                    [[-half, -hole], [hole, half]].map(Some).into_iter().for_each(add)
                }
                (Some(_), Some(_)) => {}
            }
        }
        parts
    }

    pub fn reach(&self, centre_row: usize) -> Reach {
        let mut reach = Reach { rows: centre_row..centre_row + 1, pixels: 0 };
        for Part { row, arc } in self.parts(centre_row) {
            let Parallel { columns, turn, .. } = &self.rows[row];
            let turns = (columns.len() as f64 / turn).ceil();
            let in_arc = |[from, to]: [f64; 2]| (turns * ((to - from) * turn + 2.0)) as usize;
            reach.pixels += arc.map_or(usize::MAX, in_arc).min(columns.len());
            reach.rows = reach.rows.start.min(row)..reach.rows.end.max(row + 1);
        }
        reach
    }

    /// Emits the window's patches. With `wraps`, a run may pass an end of its row by up to a turn, and wraps round.
    pub fn patches(&self, window: &Window, wraps: bool, visit: &mut dyn FnMut(Patch)) {
        let mut runs = vec![];
        for row in window.rows.clone() {
            let (centre, parts) = (&self.rows[row], self.parts(row));
            for columns in self.stretches(centre, &parts, wraps) {
                let shown = clip(signed(&columns), &window.columns);
                if shown.is_empty() {
                    continue;
                }
                runs.clear();
                parts.iter().for_each(|part| self.add_runs(row, &columns, part, wraps, &mut runs));
                // A disc must not depend on where a window starts.
                for edge in runs.iter_mut().flat_map(|run: &mut Run| [&mut run.start, &mut run.end]) {
                    *edge = edge.advanced(shown.start - columns.start, centre.period);
                }
                visit(Patch { rows: row..row + 1, columns: shown, period: centre.period, runs: &runs });
            }
        }
    }

    fn drift(&self, centre: &Parallel, row: usize) -> f64 {
        ((self.rows[row].turn - centre.turn) * (f64::from(centre.period) / centre.turn)).round()
    }

    /// Splits a row's centres into patches. Without `wraps`, the ends are separate, as only they reach the seam.
    fn stretches(
        &self,
        centre: &Parallel,
        parts: &[Part],
        wraps: bool,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let drifting = parts.iter().filter(|part| wraps || part.arc.is_some());
        let arcs = drifting
            .map(|part| (part.arc.map_or_default(|[_, end]| end), self.drift(centre, part.row).abs()));
        let (widest, steepest) =
            arcs.fold((0.0, 1.0), |most, (end, drift)| (end.max(most.0), drift.max(most.1)));
        let longest = ((Edge::MAX_TRAVEL as f64 / steepest) as usize).min(if wraps {
            usize::MAX
        } else {
            PATCH_COLUMNS
        });
        let Range { start, end } = centre.columns;
        let margin = ((widest * centre.turn).min((end - start) as f64) as usize + 2).next_multiple_of(64);
        let middle = if 2 * margin < end - start && !wraps { start + margin..end - margin } else { end..end };
        [start..middle.start, middle.clone(), middle.end..end]
            .into_iter()
            .flat_map(move |part| chunks(part, longest))
    }

    /// Adds the runs for one arc: one if `wraps`, else one for each copy, 360 degrees apart, that overlaps the row.
    fn add_runs(
        &self,
        centre_row: usize,
        columns: &Range<usize>,
        part: &Part,
        wraps: bool,
        runs: &mut Vec<Run>,
    ) {
        let (centre, target) = (&self.rows[centre_row], &self.rows[part.row]);
        let row = part.row as isize - centre_row as isize;
        let drift = if columns.len() > 1 { self.drift(centre, part.row) as i32 } else { 0 };
        let Some([from, to]) = part.arc else {
            let Range { start, end } = signed(&target.columns);
            let edge = |column: isize| Edge { offset: column - columns.start as isize, drift, phase: 0 };
            return runs.push(if wraps {
                Run { row, start: edge(start), end: edge(end) }
            } else {
                Run::rigid(row, start - columns.end as isize..end - columns.start as isize)
            });
        };
        let (first, ratio) = (columns.start as f64, target.turn / centre.turn);
        // From the first centre's column to its longitude on the target row. Exactly 0 on its own row.
        let shift = (first - centre.origin) * (ratio - 1.0) + (target.origin - centre.origin);
        let lowest = first + shift + from * target.turn;
        let highest = first + shift + to * target.turn + (columns.len() - 1) as f64 * ratio;
        let turns = |columns: f64| columns / target.turn;
        let first_turn = turns(target.columns.start as f64 - highest).ceil() as i64 - 1;
        let last_turn = turns((target.columns.end - 1) as f64 - lowest).floor() as i64 + 1;

        let period = f64::from(centre.period);
        let edge = |place: f64, round: fn(f64) -> f64, extra: i32| {
            let phase = round((place - place.floor()) * period) as i32 + extra;
            Edge { offset: place.floor() as isize, drift, phase }.advanced(0, centre.period)
        };
        for turn in if wraps { 0..=0 } else { first_turn..=last_turn } {
            let [start, last] = [from, to].map(|side| shift + turn as f64 * target.turn + side * target.turn);
            let (start, end) =
                (edge(start, f64::ceil, centre.period - 1), edge(last, f64::floor, centre.period));
            let furthest = (columns.end - 1) as isize + end.offset_at(columns.len() - 1, centre.period);
            let covered = clip(columns.start as isize + start.offset..furthest, &target.columns);
            if wraps || !covered.is_empty() {
                runs.push(Run { row, start, end });
            }
        }
    }
}
