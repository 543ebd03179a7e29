//! A run's field of view: its pixels, and smooth functions across it.

use super::run::Run;
use crate::error::try_resize;
use crate::maps::Geometry;
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::sky::{Direction, Locator, cross, dot};
use crate::{Result, memory};
use fearless_simd::{Level, dispatch};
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
        let scale = self.radius.recip();
        [(dot(self.east, direction) * scale) as f32, (dot(self.north, direction) * scale) as f32]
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

    /// That of the largest offset.
    pub fn chord(&self) -> f64 {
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
    /// The same, in order of pixel.
    in_order: Vec<GeomWithData<Direction, (usize, usize)>>,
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
        let mut in_order = stretches.concat();
        in_order.sort_unstable_by_key(|stretch| stretch.data);
        Ok(Self { directions, solid_angles, stretches: RTree::bulk_load(in_order.clone()), in_order, spread })
    }

    fn pixels(&self, view: &View) -> impl Iterator<Item = (usize, usize)> {
        self.stretches
            .locate_within_distance(view.pointing, (view.chord() + self.spread).powi(2))
            .map(|stretch| stretch.data)
    }

    /// The parts of these pixels that lie near some run, each with a direction and the chord from it that holds them.
    pub fn stretches(&self, pixels: Range<usize>) -> impl Iterator<Item = (Range<usize>, Direction, f64)> {
        let first = self.in_order.partition_point(|stretch| stretch.data.0 + stretch.data.1 <= pixels.start);
        self.in_order[first..].iter().map_while(move |stretch| {
            let own = pixels.start.max(stretch.data.0)..pixels.end.min(stretch.data.0 + stretch.data.1);
            (!own.is_empty()).then_some((own, *stretch.geom(), self.spread))
        })
    }

    pub fn is_covered_by(&self, view: &View) -> bool {
        self.pixels(view)
            .any(|(first, len)| self.directions[first..first + len].iter().any(|&own| view.contains(own)))
    }

    pub fn field(&self, view: &View) -> Field {
        let (mut stretches, mut field): (Vec<_>, _) = (self.pixels(view).collect(), Field::default());
        stretches.sort_unstable();
        for (first, len) in stretches {
            let directions = &self.directions[first..first + len];
            // Most stretches lie wholly inside.
            let is_whole = directions.iter().fold(true, |all, &own| all & view.contains(own));
            let mut inside = first..first;
            for same in
                directions.chunk_by(|&one, &next| is_whole || view.contains(one) == view.contains(next))
            {
                inside = inside.end..inside.end + same.len();
                if view.contains(same[0]) {
                    match field.ranges.last_mut() {
                        Some(range) if range.end == inside.start => range.end = inside.end,
                        _ => field.ranges.push(inside.clone()),
                    }
                    field.places.extend(same.iter().map(|&own| view.place(own)));
                    field.solid_angles.extend_from_slice(&self.solid_angles[inside.clone()]);
                }
            }
        }
        field
    }
}

/// Where there are several planes, each place holds them side by side, padded to a multiple of this.
pub const LANES: usize = 8;

/// The values that each place holds.
pub fn padded(planes: usize) -> usize {
    if planes == 1 { 1 } else { planes.next_multiple_of(LANES) }
}

/// Some planes across a field of view, on a grid that is fine enough to interpolate linearly.
pub struct FieldImage(pub Vec<f32>);

impl FieldImage {
    const NODES: usize = SIDE * SIDE;

    /// `fill` gets each node's place, and its value in each plane.
    pub fn new(planes: usize, mut fill: impl FnMut([f64; 2], &mut [f32])) -> Self {
        let mut values = vec![0.0; padded(planes) * Self::NODES];
        for (node, own) in values.chunks_mut(padded(planes)).enumerate() {
            let place = [node % SIDE, node / SIDE].map(|step| step as f64 / HALF as f64 - 1.0);
            if place[0].powi(2) + place[1].powi(2) <= (1.0 + 1.5 / HALF as f64).powi(2) {
                fill(place, &mut own[..planes]);
            }
        }
        Self(values)
    }

    /// The values that each place holds.
    pub fn width(&self) -> usize {
        self.0.len() / Self::NODES
    }

    /// At each of the field's pixels, times its solid angle.
    pub fn sample(&self, field: &Field) -> Vec<f32> {
        dispatch!(Level::new(), _ => if self.width() == 1 { self.sample_by::<1>(field) } else { self.sample_by::<LANES>(field) })
    }

    #[inline(always)]
    fn sample_by<const N: usize>(&self, field: &Field) -> Vec<f32> {
        let (nodes, groups) = (self.0.as_chunks::<N>().0, if N == 1 { 1 } else { self.width() / N });
        let mut values = vec![[0.0; N]; groups * field.places.len()];
        for ((out, place), solid_angle) in
            values.chunks_exact_mut(groups).zip(&field.places).zip(&field.solid_angles)
        {
            let [x, y] = [(place[0] + 1.0) * HALF as f32, (place[1] + 1.0) * HALF as f32];
            let [column, row] = [(x as i32).clamp(0, 2 * HALF as i32), (y as i32).clamp(0, 2 * HALF as i32)];
            let (right, up) = (x - column as f32, y - row as f32);
            let near = &nodes[(row as usize * SIDE + column as usize) * groups..][..(SIDE + 2) * groups];
            for (group, out) in out.iter_mut().enumerate() {
                let (a, b) = (near[group], near[groups + group]);
                let (c, d) = (near[SIDE * groups + group], near[(SIDE + 1) * groups + group]);
                for lane in 0..N {
                    let (lower, upper) =
                        (a[lane] + right * (b[lane] - a[lane]), c[lane] + right * (d[lane] - c[lane]));
                    out[lane] = (lower + up * (upper - lower)) * solid_angle;
                }
            }
        }
        values.into_flattened()
    }
}

/// Adds up many runs on a map of so many pixels, each of which holds `width` values. That is done in their order, so that
/// threads change no digit. `make` gives a run's field, its values there, and anything else that is wanted of it.
pub fn add_up<T: Send>(
    runs: usize,
    [pixels, width]: [usize; 2],
    control: Control,
    make: impl Fn(usize) -> Result<(Field, Vec<f32>, T)> + Sync,
) -> Result<(Vec<f32>, Vec<T>)> {
    let (mut sums, mut others) = (vec![], vec![]);
    try_resize(&mut sums, pixels * width)?;
    for together in chunks(0..runs, 4 * control.threads) {
        for (field, values, other) in try_map(together, control.threads, &make)? {
            let mut values = &values[..];
            for range in &field.ranges {
                let own = values.split_off(..range.len() * width).unwrap_or_default();
                sums[range.start * width..]
                    .iter_mut()
                    .zip(own)
                    .for_each(|(sum, value): (&mut f32, _)| *sum += value);
            }
            others.push(other);
        }
        control.proceed()?;
    }
    Ok((sums, others))
}

/// From `width` values for each pixel to these planes of them, one after the other.
pub fn as_planes(values: &[f32], width: usize, planes: Range<usize>) -> Vec<f32> {
    // So many pixels stay in the cache while their planes are picked.
    const TOGETHER: usize = 64;
    let pixels = values.len() / width;
    let mut cube = vec![0.0; planes.len() * pixels];
    for (part, values) in values.chunks(TOGETHER * width).enumerate() {
        for (plane, out) in planes.clone().zip(cube.chunks_mut(pixels)) {
            out[part * TOGETHER..]
                .iter_mut()
                .zip(values.chunks_exact(width))
                .for_each(|(out, own)| *out = own[plane]);
        }
    }
    cube
}
