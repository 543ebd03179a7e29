//! A coordinate grid, drawn as the contours of each coordinate so that any projection will do.

use super::canvas::{Canvas, INK, Panel, Place, Text, number, round_step};
use std::collections::BTreeMap;

/// The spacing, in picture pixels, of the mesh on which contours are traced.
const MESH: f32 = 4.0;

/// The coordinates at a place in a panel, or `None` off the sky.
pub type Coordinates<'a> = &'a dyn Fn([f64; 2]) -> Option<[f64; 2]>;

struct Mesh {
    size: [usize; 2],
    nodes: Vec<Option<[f64; 2]>>,
}

impl Mesh {
    fn place(&self, node: usize) -> [f64; 2] {
        [
            (node % self.size[0]) as f64 / (self.size[0] - 1) as f64,
            (node / self.size[0]) as f64 / (self.size[1] - 1) as f64,
        ]
    }

    /// The line segments of each contour, keyed by its level divided by `step`.
    fn contours(&self, axis: usize, step: f64, wraps: bool) -> BTreeMap<i64, Vec<[[f64; 2]; 2]>> {
        let (mut contours, [width, height]) = (BTreeMap::<_, Vec<_>>::new(), self.size);
        for first in (0..height - 1).flat_map(|y| (0..width - 1).map(move |x| y * width + x)) {
            let corners = [first, first + 1, first + 1 + width, first + width];
            let [Some(a), Some(b), Some(c), Some(d)] = corners.map(|node| self.nodes[node]) else { continue };
            let values = [a, b, c, d]
                .map(|node| if wraps { a[axis] + turned(node[axis] - a[axis]) } else { node[axis] } / step);
            let (low, high) =
                (values.into_iter().fold(f64::MAX, f64::min), values.into_iter().fold(f64::MIN, f64::max));
            // Skip cells that span several levels: near a pole, meridians are too close to trace.
            for level in (low.floor() as i64 + 1..=high.floor() as i64).filter(|_| high - low < 1.5) {
                let mut crossings = (0..4).filter_map(|from| {
                    let (start, end) = (values[from] - level as f64, values[(from + 1) % 4] - level as f64);
                    let (from, to) = (self.place(corners[from]), self.place(corners[(from + 1) % 4]));
                    ((start < 0.0) != (end < 0.0)).then(|| {
                        [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * start / (start - end))
                    })
                });
                let level = if wraps { level.rem_euclid((360.0 / step).round() as i64) } else { level };
                contours
                    .entry(level)
                    .or_default()
                    .extend(crossings.next().zip(crossings.next()).map(<[_; 2]>::from));
            }
        }
        contours
    }
}

/// Wraps an angle into -180 to 180 degrees.
fn turned(degrees: f64) -> f64 {
    degrees - 360.0 * (degrees / 360.0).round()
}

/// Draws the grid. Labels go outside the frame if enough lines reach it, and otherwise on the map.
pub fn draw(canvas: &mut Canvas, panel: Panel, coordinates: Coordinates, is_sky: bool) {
    let size = [panel.width, panel.height].map(|len| (len / MESH) as usize + 2);
    let mut mesh = Mesh { size, nodes: vec![] };
    mesh.nodes = (0..size[0] * size[1]).map(|node| coordinates(mesh.place(node))).collect();
    let Some(&reference) = mesh.nodes.iter().flatten().next() else { return };

    for (axis, room) in [panel.width / 115.0, panel.height / 75.0].into_iter().enumerate() {
        let wraps = is_sky && axis == 0;
        let offsets = mesh.nodes.iter().flatten().map(|node| node[axis] - reference[axis]);
        let (low, high) = offsets
            .map(|offset| if wraps { turned(offset) } else { offset })
            .fold((0.0, 0.0), |(low, high), at| (at.min(low), at.max(high)));
        let step = match round_step((high - low).max(1e-9), f64::from(room).max(3.1)) {
            step if !is_sky => step.max(1.0),
            step if step > 40.0 => {
                if wraps {
                    60.0
                } else {
                    30.0
                }
            }
            step if step > 10.0 => {
                if high - low > 100.0 {
                    30.0
                } else {
                    15.0
                }
            }
            step => step,
        };
        let contours = mesh.contours(axis, step, wraps);
        let pieces = contours.values().flatten().map(|piece| piece.map(|place| panel.at(place)));
        canvas.lines(pieces, 1.0, [255, 255, 255, 95]);

        let at_frame = |pieces: &Vec<[[f64; 2]; 2]>| {
            pieces.as_flattened().iter().copied().find(|place| place[1 - axis] == 0.0)
        };
        let is_framed = contours.values().filter_map(at_frame).count() * 2 >= contours.len().min(6);
        let mut taken: Vec<Place> = vec![];
        for (&level, pieces) in &contours {
            // On the map, label a meridian at its point nearest the equator, and a parallel at its left end.
            let away = |place: &[f64; 2]| {
                if axis == 0 { coordinates(*place).map_or(90.0, |at| at[1].abs()) } else { place[0] }
            };
            let inside =
                pieces.as_flattened().iter().copied().min_by(|one, other| away(one).total_cmp(&away(other)));
            let Some([x, y]) = if is_framed { at_frame(pieces) } else { inside }.map(|place| panel.at(place))
            else {
                continue;
            };
            let label = number(level as f64 * step, step) + if is_sky { "°" } else { "" };
            let length = canvas.length(&label, Text::TICK);
            if taken.iter().any(|other| (other[0] - x).abs() < length + 8.0 && (other[1] - y).abs() < 24.0) {
                continue;
            }
            taken.push([x, y]);
            let (tick, place, style) = match (is_framed, axis) {
                (true, 0) => ([x, y + 7.0], [x, y + 22.0], Text::TICK),
                (true, _) => ([x - 7.0, y], [x - 12.0, y], Text::TICK.anchored(1.0)),
                (false, 0) => {
                    let x_inside = x.min(panel.right() - length / 2.0).max(panel.left + length / 2.0);
                    ([x, y], [x_inside, (y + 14.0).min(panel.bottom() - 14.0)], Text::ON_MAP)
                }
                (false, _) if coordinates(panel.place([x - 20.0, y])).is_none() => (
                    [x, y],
                    [x - 14.0, y - 0.06 * (panel.top + panel.height / 2.0 - y)],
                    Text::TICK.anchored(1.0),
                ),
                (false, _) => ([x, y], [x + 4.0, y], Text::ON_MAP.anchored(0.0)),
            };
            canvas.lines([[[x, y], tick]], 1.0, INK);
            canvas.text(&label, place, style);
        }
    }
}
