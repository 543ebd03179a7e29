//! Discs that are the same everywhere on an image.

use super::balls::{Metric, distance};
use super::{Patch, Reach, Run, Shape, clip};

use crate::sky::Window;
use crate::sky::wcs::Plane;
use std::f64::consts::PI;
use std::ops::Range;

pub(super) struct Flat {
    size: [usize; 2],
    /// In order of row.
    runs: Vec<Run>,
}

impl Flat {
    /// `column` and `row` are the steps on the plane for one column and one row, in the unit of `shape`.
    pub fn new([column, row]: [[f64; 2]; 2], size: [usize; 2], shape: Shape) -> Self {
        let length = column[0].hypot(column[1]);
        // Split a row's step into `across`, its length normal to the column step, and `along`, its shift in columns.
        let across = (column[0] * row[1] - column[1] * row[0]).abs() / length;
        let along = (column[0] * row[0] + column[1] * row[1]) / (length * length);
        let [width, height] = size.map(|len| len as f64);
        let span = |radius: f64, row: isize| {
            let half = (radius * radius - (across * row as f64).powi(2)).sqrt() / length;
            let [start, last] = [-half, half].map(|side| (side - along * row as f64).clamp(-width, width));
            (half >= 0.0).then(|| start.ceil() as isize..last.floor() as isize + 1)
        };
        let rows = (shape.outer / across).min(height - 1.0) as isize;
        let mut runs = vec![];
        for (row, whole) in (-rows..=rows).filter_map(|row| Some((row, span(shape.outer, row)?))) {
            let hole = span(shape.inner, row).filter(|_| shape.inner > 0.0).unwrap_or(whole.end..whole.end);
            let sides = [whole.start..hole.start, hole.end..whole.end];
            runs.extend(sides.into_iter().filter(|side| !side.is_empty()).map(|side| Run::rigid(row, side)));
        }
        Self { size, runs }
    }

    pub fn reach(&self, rows: Range<usize>) -> Reach {
        let halo = self.runs.last().map_or_default(|run| run.row);
        Reach {
            rows: clip(rows.start as isize - halo..rows.end as isize + halo, &(0..self.size[1])),
            pixels: self.runs.iter().map(|run| run.end.offset.abs_diff(run.start.offset)).sum(),
        }
    }

    pub fn patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        let columns = window.columns.start..window.columns.end.min(self.size[0]);
        visit(Patch::rigid(window.rows.clone(), columns, &self.runs));
    }
}

/// Whether distances on the plane are within 1% of the true angles, all over the image.
pub(super) fn is_flat(plane: &Plane, size: [usize; 2], radius: f64) -> bool {
    const SAMPLES: usize = 9;
    let spread = |step: usize, len: usize| (step * (len - 1)) as f64 / (SAMPLES - 1) as f64;
    let samples: Vec<_> = (0..SAMPLES * SAMPLES)
        .map(|sample| (spread(sample % SAMPLES, size[0]), spread(sample / SAMPLES, size[1])))
        .collect();
    let is_close = |flat_over_true: f64| (flat_over_true - 1.0).abs() <= 0.01;
    let flat = Metric::new(plane.steps().map(|[x, y]| [x, y, 0.0]));
    let nearby =
        samples.iter().all(|&(x, y)| flat.scale_ratios(Metric::at(plane, x, y)).into_iter().all(is_close));

    // Comparing pairs of samples catches a long curved strip, and a seam: points near on the sky but far on the plane.
    let places: Vec<_> = samples.iter().map(|&(x, y)| (plane.point(x, y), plane.direction(x, y))).collect();
    nearby
        && places.iter().flat_map(|ours| places.iter().map(move |theirs| (ours, theirs))).all(
            |(ours, theirs)| {
                let flat = (ours.0[0] - theirs.0[0]).hypot(ours.0[1] - theirs.0[1]);
                let angle = 2.0 * (distance(ours.1, theirs.1) / 2.0).min(1.0).asin();
                let is_at_seam = angle < 30_f64.to_radians() && flat > PI;
                !is_at_seam && (flat == 0.0 || angle > 1.02 * radius || is_close(flat / angle))
            },
        )
}
