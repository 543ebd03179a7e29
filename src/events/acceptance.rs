//! The runs' acceptances, each scaled to its own counts outside the exclusion, and their sum.

use super::Binned;
use super::field::{Field, FieldImage, View, add_up, as_planes, padded};
use super::radial::{RINGS, Shapes};
use crate::Result;
use crate::parallel::try_map;
use fearless_simd::{Level, dispatch};

/// A scale is drawn towards a wider estimate with the weight of so many counts, which matters only where few are usable.
const PRIOR_COUNTS: f64 = 4.0;
/// A field's cells are its rings of equal area in each quadrant.
const CELLS: usize = 4 * RINGS;
/// The misfit is judged in so many rings of each quadrant.
const COARSE_RINGS: usize = 4;

/// How one run's counts compare with its acceptance.
#[derive(Clone, Copy)]
pub struct Scale {
    pub factor: f64,
    /// The counts that it rests on.
    pub counts: f64,
    /// The root mean square share by which the counts differ from the acceptance across the field, beyond their noise.
    pub misfit: f64,
    /// Whether that is far more than chance.
    pub is_misfit_real: bool,
}

/// One run's counts and acceptance. Each plane has the usable ones in each cell, and then all the others.
pub struct Tally {
    pub counts: Vec<[f64; CELLS + 1]>,
    pub expected: Vec<[f64; CELLS + 1]>,
}

#[inline(always)]
fn cell([east, north]: [f32; 2], is_usable: bool) -> u8 {
    let ring = (((east * east + north * north) * RINGS as f32) as i32).min(RINGS as i32 - 1) as u8;
    if is_usable { 4 * ring + 2 * u8::from(north > 0.0) + u8::from(east > 0.0) } else { CELLS as u8 }
}

impl Binned<'_> {
    /// The cube of the acceptance, and each run's scale. `is_usable` has a flag for each pixel.
    pub fn acceptance(&self, is_usable: &[bool]) -> Result<(Vec<f32>, Vec<Scale>)> {
        let flat = FieldImage::new(1, |_, out| out.fill(1.0));
        let measure = |run| self.tally(run, &flat, is_usable).map(|(.., tally)| tally);
        let shapes = if self.runs.iter().any(|run| run.background.is_none()) {
            Some(Shapes::fit(&self.runs, &try_map(0..self.runs.len(), self.control.threads, measure)?))
        } else {
            None
        };
        let width = padded(self.plan.planes.len());
        let (sums, scales) = add_up(self.runs.len(), [self.pixels, width], self.control, |number| {
            let run = &self.runs[number];
            let image = match (&run.background, &shapes) {
                (Some(kept), _) => FieldImage(self.scratch.read(kept)?),
                (_, shapes) => shapes
                    .as_ref()
                    .map_or_else(|| FieldImage(vec![]), |shapes| shapes.image(&run.run, &self.plan.planes)),
            };
            let (field, mut values, tally) = self.tally(number, &image, is_usable)?;
            let (scale, by_plane) = tally.scales(self.phase_shares[0]);
            let mut factors: Vec<_> = by_plane.into_iter().map(|factor| factor as f32).collect();
            factors.resize(width, 0.0);
            let factors = factors.repeat(64);
            for values in values.chunks_mut(factors.len()) {
                values.iter_mut().zip(&factors).for_each(|(value, factor)| *value *= factor);
            }
            Ok((field, values, scale))
        })?;
        Ok((if width == 1 { sums } else { as_planes(&sums, width, 0..self.plan.planes.len()) }, scales))
    }

    /// Also the run's field, and the image's counts in its pixels.
    fn tally(
        &self,
        number: usize,
        image: &FieldImage,
        is_usable: &[bool],
    ) -> Result<(Field, Vec<f32>, Tally)> {
        let run = &self.runs[number];
        let Some(view) = View::of(&run.run) else {
            return Err(crate::error::bad!("{}: it has no pointing", run.run.path()));
        };
        let field = self.plan.coverage.field(&view);
        let mut cells = Vec::with_capacity(field.places.len());
        for range in &field.ranges {
            let pixels = field.places[cells.len()..].iter().zip(&is_usable[range.clone()]);
            dispatch!(Level::new(), _ => cells.extend(pixels.map(|(&place, &is_usable)| cell(place, is_usable))));
        }
        let (values, width) = (image.sample(&field), image.width());
        let mut by_cell = vec![0.0; (CELLS + 1) * width];
        for (&cell, values) in cells.iter().zip(values.chunks_exact(width)) {
            by_cell[usize::from(cell) * width..]
                .iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let in_plane = |plane: usize| std::array::from_fn(|cell| by_cell[cell * width + plane]);
        let expected = (0..width.min(self.plan.planes.len())).map(in_plane).collect();
        let mut counts = vec![[0.0; CELLS + 1]; self.plan.planes.len()];
        for part in &run.selected.bins {
            for bin in self.scratch.read(part)? {
                let (plane, pixel) =
                    ((bin / self.pixels as u32) as usize, (bin % self.pixels as u32) as usize);
                counts[plane][usize::from(cell(
                    view.place(self.plan.coverage.directions[pixel]),
                    is_usable[pixel],
                ))] += 1.0;
            }
        }
        Ok((field, values, Tally { counts, expected }))
    }
}

impl Tally {
    /// The run's scale, and each plane's own. `on_share` is the part of all phases that was counted.
    fn scales(&self, on_share: f64) -> (Scale, Vec<f64>) {
        let total = |planes: &[[f64; CELLS + 1]], cells: usize| {
            planes.iter().flat_map(|plane| &plane[..cells]).sum::<f64>()
        };
        let drawn_to = |wider: f64, counts: f64, expected: f64| {
            (counts + PRIOR_COUNTS) / (expected + PRIOR_COUNTS / wider)
        };
        let overall = total(&self.counts, CELLS + 1) / total(&self.expected, CELLS + 1).max(1e-30);
        let counts = total(&self.counts, CELLS);
        let factor = drawn_to(overall, counts, total(&self.expected, CELLS));
        let planes = self.counts.chunks(1).zip(self.expected.chunks(1));
        let by_plane: Vec<_> = planes
            .map(|(counts, expected)| drawn_to(factor, total(counts, CELLS), total(expected, CELLS)))
            .collect();

        let mut coarse = [[0.0; 2]; 4 * COARSE_RINGS];
        for (plane, factor) in by_plane.iter().enumerate() {
            for cell in 0..CELLS {
                let [counts, expected] = &mut coarse[cell / 4 * COARSE_RINGS / RINGS * 4 + cell % 4];
                *counts += self.counts[plane][cell];
                *expected += factor * self.expected[plane][cell];
            }
        }
        let filled = coarse.iter().filter(|[_, expected]| *expected >= 5.0);
        let freedom = filled.clone().count().saturating_sub(1) as f64;
        let surplus =
            filled.map(|[counts, expected]| (counts - expected).powi(2) / expected).sum::<f64>() - freedom;
        let misfit = (surplus.max(0.0) / counts.max(1.0)).sqrt();
        let is_misfit_real = freedom > 0.0 && surplus > 8.0 * (2.0 * freedom).sqrt();
        (Scale { factor: factor / on_share, counts, misfit, is_misfit_real }, by_plane)
    }
}
