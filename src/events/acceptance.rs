//! The runs' acceptances, each scaled to its own counts outside the exclusion, and their sum.

use super::Binned;
use super::field::{Field, FieldImage, View, add_up};
use super::radial::{RINGS, Shapes};
use crate::Result;
use crate::parallel::try_map;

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

fn cell([east, north]: [f32; 2]) -> usize {
    let ring = (((east * east + north * north) * RINGS as f32) as usize).min(RINGS - 1);
    4 * ring + 2 * usize::from(north > 0.0) + usize::from(east > 0.0)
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
        add_up(self.runs.len(), [self.planes.len(), self.pixels], self.control, |number| {
            let run = &self.runs[number];
            let image = match (&run.background, &shapes) {
                (Some(kept), _) => FieldImage(self.scratch.read(kept)?),
                (_, shapes) => shapes
                    .as_ref()
                    .map_or_else(|| FieldImage(vec![]), |shapes| shapes.image(&run.run, &self.planes)),
            };
            let (field, mut values, tally) = self.tally(number, &image, is_usable)?;
            let (scale, by_plane) = tally.scales(self.phase_shares[0]);
            for (plane, factor) in values.chunks_mut(field.places.len().max(1)).zip(by_plane) {
                plane.iter_mut().for_each(|value| *value *= factor as f32);
            }
            Ok((field, values, scale))
        })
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
        let field = self.coverage.field(&view);
        let cell_of = |pixel: usize, place| if is_usable[pixel] { cell(place) } else { CELLS };
        let cells: Vec<_> =
            field.pixels().zip(&field.places).map(|(pixel, &place)| cell_of(pixel, place) as u8).collect();
        let (mut values, mut expected) = (image.sample(&field), vec![]);
        for plane in values.chunks_mut(cells.len().max(1)) {
            let sums = expected.push_mut([0.0; CELLS + 1]);
            plane.iter_mut().zip(&field.solid_angles).for_each(|(value, solid_angle)| *value *= solid_angle);
            let mut rest = &plane[..];
            for same in cells.chunk_by(|one, next| one == next) {
                sums[usize::from(same[0])] +=
                    f64::from(rest.split_off(..same.len()).unwrap_or_default().iter().sum::<f32>());
            }
        }
        let mut counts = vec![[0.0; CELLS + 1]; self.planes.len()];
        for part in &run.selected.bins {
            for bin in self.scratch.read(part)?.into_iter().map(|bin| bin as usize) {
                let (plane, pixel) = (bin / self.pixels, bin % self.pixels);
                counts[plane][cell_of(pixel, view.place(self.coverage.directions[pixel]))] += 1.0;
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
