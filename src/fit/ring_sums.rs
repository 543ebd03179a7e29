//! The counts and the acceptance in each centre's ring and kernel, which set the scale of its background.

use super::Fitter;
use super::field::Field;
use super::sky::Sky;
use crate::backend::fit::{FIT_GROUP, Kernels, Layers, RingSums};
use crate::background::Background;
use crate::sky::Discs;
use fearless_simd::{Level, dispatch};
use std::ops::Range;

pub struct Rings<'a> {
    field: &'a Field,
    skies: &'a [Sky],
    /// For each place of a layer, the background in its ring and then each sky's counts. Empty if there is no ring.
    sums: Vec<Vec<f64>>,
}

impl<'a> Rings<'a> {
    /// For the centres on these rows.
    pub fn new(fitter: &Fitter, field: &'a Field, rows: Range<usize>, skies: &'a [Sky]) -> Self {
        let sums = match (&field.rings, fitter.background) {
            (Some(discs), _) => {
                let all = [&field.background].into_iter().chain(skies.iter().map(|sky| &sky.on));
                all.map(|values| in_rings(fitter, discs, field, rows.clone(), values)).collect()
            }
            (_, Background::RingSums) => {
                [given_acceptance(field)].into_iter().chain(skies.iter().map(|sky| sky.off.clone())).collect()
            }
            _ => vec![],
        };
        Self { field, skies, sums }
    }

    /// For each sky, and each of a group's [`FIT_GROUP`] centres.
    pub fn with_kernels(&self, kernels: &Kernels) -> Vec<RingSums> {
        let Some((ring_backgrounds, ring_counts)) = self.sums.split_first() else { return vec![] };
        let (layers, mut all) = (&self.field.layers, vec![]);
        let backgrounds = in_kernels(layers, kernels, &self.field.background);
        for (sky, ring_counts) in self.skies.iter().zip(ring_counts) {
            let counts = in_kernels(layers, kernels, &sky.on);
            all.extend((0..counts.len()).map(|slot| {
                let place = kernels.place(layers, slot);
                let (ring_counts, ring_background) =
                    (ring_counts[place].max(0.0), ring_backgrounds[place].max(0.0));
                RingSums {
                    ring_counts,
                    ring_background,
                    counts: ring_counts + counts[slot],
                    background: ring_background + backgrounds[slot],
                }
            }));
        }
        all
    }
}

/// The sums along each row, up to each place, of some value's total over the layers.
struct RowSums(Vec<f64>);

impl RowSums {
    fn new(layers: &Layers, values: &[f64], usable: &[bool]) -> Self {
        let mut sums =
            totals(layers, |index| if usable.get(index) == Some(&false) { 0.0 } else { values[index] });
        for row in (0..).map_while(|row| layers.row(row, 0)) {
            sums[row.start..=row.end]
                .iter_mut()
                .fold(0.0, |before, own| before + std::mem::replace(own, before));
        }
        Self(sums)
    }

    /// For consecutive centres, adds the sum over `columns` of a row, which move along with the centre.
    #[inline(always)]
    fn add(&self, row: Range<usize>, columns: Range<isize>, out: &mut [f64]) {
        let sums = &self.0[row.start..=row.end];
        if columns.start >= 0 && columns.end as usize + out.len() <= sums.len() {
            let edges = sums[columns.start as usize..].iter().zip(&sums[columns.end as usize..]);
            out.iter_mut().zip(edges).for_each(|(out, (start, end))| *out += end - start);
        } else {
            let at = |column: isize| sums[(column.max(0) as usize).min(row.len())];
            (0..).zip(out).for_each(|(step, out)| *out += at(columns.end + step) - at(columns.start + step));
        }
    }
}

/// `value` takes an index among the places of all layers.
fn totals(layers: &Layers, value: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut totals = vec![0.0; layers.len()];
    for first in (0..layers.count).map(|layer| layer * layers.len()) {
        (first..).zip(&mut totals).for_each(|(index, total)| *total += value(index));
    }
    totals
}

/// For each place of a layer that lies in `rows`, the sum of the usable `values` in its ring.
fn in_rings(fitter: &Fitter, rings: &Discs, field: &Field, rows: Range<usize>, values: &[f64]) -> Vec<f64> {
    let (sums, mut out) = (RowSums::new(&field.layers, values, &field.usable), vec![0.0; field.layers.len()]);
    let footprint = rings.within(&fitter.response.rows, field.rows.clone());
    footprint.patches(&fitter.response.window(rows), &mut |patch| dispatch!(Level::new(), _ => for row in patch.rows.clone() {
        let out = &mut out[field.places(row)][patch.columns.clone()];
        for run in patch.runs {
            let Some(own) = field.layers.row((row - field.rows.start) as u32, run.row as i32) else { continue };
            let together = if run.drifts() { 1 } else { out.len().max(1) };
            for (step, out) in (0..).step_by(together).zip(out.chunks_mut(together)) {
                let [start, end] = [run.start, run.end].map(|edge| (patch.columns.start + step) as isize + edge.offset_at(step, patch.period));
                sums.add(own.clone(), start..end.max(start), out);
            }
        }
    }));
    out
}

/// The same for the counts of ring sums that were made elsewhere.
pub fn given_counts(field: &Field) -> Vec<f64> {
    totals(&field.layers, |index| field.off[index])
}

/// And for their acceptance.
pub fn given_acceptance(field: &Field) -> Vec<f64> {
    totals(&field.layers, |index| {
        if field.alpha[index] > 0.0 { field.background[index] / field.alpha[index] } else { 0.0 }
    })
}

/// For each of a group's [`FIT_GROUP`] centres, the sum of `values` over its kernel's pixels.
fn in_kernels(layers: &Layers, kernels: &Kernels, values: &[f64]) -> Vec<f64> {
    let (sums, mut out) = (RowSums::new(layers, values, &[]), vec![0.0; kernels.groups.len() * FIT_GROUP]);
    dispatch!(Level::new(), _ => for (group, out) in kernels.groups.iter().zip(out.chunks_mut(FIT_GROUP)) {
        for run in kernels.runs(group.kernel) {
            let start = group.column as isize + run.column as isize;
            if let Some(row) = layers.row(group.row, run.row) {
                sums.add(row, start..start + run.len as isize, out);
            }
        }
    });
    out
}
