//! A run's field of view: its pixels, and smooth functions across it.

use super::run::Run;
use crate::error::try_resize;
use crate::maps::Geometry;
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::sky::{Direction, Locator, cross, dot};
use crate::{Result, memory};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use std::ops::Range;

/// Consecutive pixels that are looked for together.
const STRETCH: usize = 32;
/// A field image has so many nodes from its middle to its edge, and this many in a row.
const HALF: usize = 48;
const SIDE: usize = 2 * HALF + 2;

/// The frame of a field of view. A place in it is a direction's parts along east and north, over the field's radius.
#[derive(Clone, Copy)]
pub struct View {
    pub pointing: Direction,
    pub east: Direction,
    pub north: Direction,
    /// The sine and the cosine of the largest offset.
    pub radius: f64,
    least_cosine: f64,
}

impl View {
    /// `None` if the run has no pointing.
    pub fn of(run: &Run) -> Option<Self> {
        let pointing @ [x, y, _] = run.listed.pointing?;
        let ((sin, cos), (radius, least_cosine)) =
            (y.atan2(x).sin_cos(), run.max_offset.to_radians().sin_cos());
        let east = [-sin, cos, 0.0];
        Some(Self { pointing, east, north: cross(pointing, east), radius, least_cosine })
    }

    pub fn widened(self, degrees: f64) -> Self {
        let (radius, least_cosine) = (self.radius.asin() + degrees.to_radians()).sin_cos();
        Self { radius, least_cosine, ..self }
    }

    #[inline]
    pub fn contains(&self, direction: Direction) -> bool {
        dot(self.pointing, direction) >= self.least_cosine
    }

    #[inline]
    pub fn place(&self, direction: Direction) -> [f32; 2] {
        [self.east, self.north].map(|axis| (dot(axis, direction) / self.radius) as f32)
    }

    /// The direction at a place.
    pub fn direction(&self, place: [f64; 2]) -> Direction {
        let [east, north] = place.map(|part| part * self.radius);
        let along = (1.0 - east * east - north * north).max(0.0).sqrt();
        [0, 1, 2].map(|part| along * self.pointing[part] + east * self.east[part] + north * self.north[part])
    }

    /// In radians.
    pub fn offset(&self, [east, north]: [f64; 2]) -> f64 {
        ((east * east + north * north).sqrt() * self.radius).min(1.0).asin()
    }

    fn chord(&self) -> f64 {
        (2.0 - 2.0 * self.least_cosine).sqrt()
    }
}

/// The pixels of a map that lie near some run, so arranged that a run costs only its own field of view.
pub struct Coverage {
    /// Zeros for other pixels, whose memory is never touched.
    pub directions: Vec<Direction>,
    solid_angles: Vec<f32>,
    /// Each one's middle, its first pixel and its length.
    stretches: RTree<GeomWithData<Direction, (usize, usize)>>,
    /// No pixel is further from the middle of its stretch.
    spread: f64,
}

/// The pixels whose centres are in one field of view.
#[derive(Default)]
pub struct Field {
    pub ranges: Vec<Range<usize>>,
    /// For each of those pixels.
    pub places: Vec<[f32; 2]>,
    pub solid_angles: Vec<f32>,
}

impl Coverage {
    pub fn new(geometry: &Geometry, locator: &Locator, views: &[View], control: Control) -> Result<Self> {
        let (pixels, mut directions, mut solid_angles) = (geometry.plane_pixels(), vec![], vec![]);
        let pointings = RTree::bulk_load(views.iter().map(|view| view.pointing).collect());
        // Stretches are split to this, which keeps the search for a field tight.
        let reach = views.iter().map(View::chord).fold(0.0, f64::max);
        let spread = reach / 4.0;
        let len = if views.is_empty() { 0 } else { pixels };
        memory::require(len.saturating_mul(28), "the directions of the pixels")?;
        let parts = try_resize(&mut directions, len)?
            .chunks_mut(1 << 12)
            .zip(try_resize(&mut solid_angles, len)?.chunks_mut(1 << 12));
        let stretches = try_map(parts.enumerate(), control.threads, |(part, (directions, solid_angles))| {
            let (first, mut stretches) = (part << 12, vec![]);
            let own: Vec<_> =
                (first..first + directions.len()).map(|pixel| locator.direction(pixel)).collect();
            let mut pending: Vec<_> = chunks(0..own.len(), STRETCH).collect();
            while let Some(stretch) = pending.pop() {
                let half = stretch.start.midpoint(stretch.end);
                let is_close = |other: &Direction| 2.0 - 2.0 * dot(own[half], *other) <= spread * spread;
                if own[stretch.clone()].iter().all(is_close) {
                    if pointings.locate_within_distance(own[half], (reach + spread).powi(2)).next().is_some()
                    {
                        stretches.push(GeomWithData::new(own[half], (first + stretch.start, stretch.len())));
                        directions[stretch.clone()].copy_from_slice(&own[stretch.clone()]);
                        stretch.for_each(|index| {
                            solid_angles[index] = locator.solid_angle(first + index) as f32
                        });
                    }
                } else if stretch.len() > 1 {
                    pending.extend([stretch.start..half, half..stretch.end]);
                }
            }
            control.proceed().map(|()| stretches)
        })?;
        Ok(Self { directions, solid_angles, stretches: RTree::bulk_load(stretches.concat()), spread })
    }

    fn pixels(&self, view: &View) -> impl Iterator<Item = (usize, usize)> {
        self.stretches
            .locate_within_distance(view.pointing, (view.chord() + self.spread).powi(2))
            .map(|stretch| stretch.data)
    }

    pub fn is_covered_by(&self, view: &View) -> bool {
        self.pixels(view)
            .any(|(first, len)| self.directions[first..first + len].iter().any(|&own| view.contains(own)))
    }

    pub fn field(&self, view: &View) -> Field {
        let (mut stretches, mut field): (Vec<_>, _) = (self.pixels(view).collect(), Field::default());
        stretches.sort_unstable();
        for pixel in stretches.into_iter().flat_map(|(first, len)| first..first + len) {
            if view.contains(self.directions[pixel]) {
                match field.ranges.last_mut() {
                    Some(range) if range.end == pixel => range.end += 1,
                    _ => field.ranges.push(pixel..pixel + 1),
                }
                field.places.push(view.place(self.directions[pixel]));
                field.solid_angles.push(self.solid_angles[pixel]);
            }
        }
        field
    }
}

impl Field {
    pub fn pixels(&self) -> impl Iterator<Item = usize> {
        self.ranges.iter().cloned().flatten()
    }
}

/// Some planes across a field of view, on a grid that is fine enough to interpolate linearly.
pub struct FieldImage(pub Vec<f32>);

impl FieldImage {
    const NODES: usize = SIDE * SIDE;

    /// `fill` gets each node's place, and its value in each plane.
    pub fn new(planes: usize, mut fill: impl FnMut([f64; 2], &mut [f64])) -> Self {
        let (mut values, mut own) = (vec![0.0; planes * Self::NODES], vec![0.0; planes]);
        for node in 0..Self::NODES {
            let place = [node % SIDE, node / SIDE].map(|step| step as f64 / HALF as f64 - 1.0);
            if place[0].powi(2) + place[1].powi(2) <= (1.0 + 1.5 / HALF as f64).powi(2) {
                own.fill(0.0);
                fill(place, &mut own);
                values[node..]
                    .iter_mut()
                    .step_by(Self::NODES)
                    .zip(&own)
                    .for_each(|(value, &own)| *value = own as f32);
            }
        }
        Self(values)
    }

    /// At each of the field's pixels, plane after plane.
    pub fn sample(&self, field: &Field) -> Vec<f32> {
        let cell = |place: &[f32; 2]| {
            let [x, y] = place.map(|part| ((part + 1.0) * HALF as f32).clamp(0.0, (2 * HALF) as f32));
            let [column, row] = [x, y].map(|along| along as u32);
            (row * SIDE as u32 + column, x - column as f32, y - row as f32)
        };
        let cells: Vec<_> = field.places.iter().map(cell).collect();
        let mut values = Vec::with_capacity(self.0.len() / Self::NODES * cells.len());
        for plane in self.0.chunks(Self::NODES) {
            values.extend(cells.iter().map(|&(node, right, up)| {
                let near = &plane[node as usize..][..SIDE + 2];
                let [lower, upper] = [0, SIDE].map(|left| near[left] + right * (near[left + 1] - near[left]));
                lower + up * (upper - lower)
            }));
        }
        values
    }
}

/// Adds up the planes of many runs on a map of so many pixels. That is done in their order, so that threads change no
/// digit. `make` gives a run's field, its values there plane after plane, and anything else that is wanted of it.
pub fn add_up<T: Send>(
    runs: usize,
    [planes, pixels]: [usize; 2],
    control: Control,
    make: impl Fn(usize) -> Result<(Field, Vec<f32>, T)> + Sync,
) -> Result<(Vec<f32>, Vec<T>)> {
    let (mut sums, mut others) = (vec![], vec![]);
    try_resize(&mut sums, planes * pixels)?;
    for together in chunks(0..runs, 4 * control.threads) {
        for (field, values, other) in try_map(together, control.threads, &make)? {
            let mut values = &values[..];
            for plane in sums.chunks_mut(pixels) {
                for range in &field.ranges {
                    let own = values.split_off(..range.len()).unwrap_or_default();
                    plane[range.clone()]
                        .iter_mut()
                        .zip(own)
                        .for_each(|(sum, value): (&mut f32, _)| *sum += value);
                }
            }
            others.push(other);
        }
        control.proceed()?;
    }
    Ok((sums, others))
}
