//! The data of every layer on some rows, laid out as the back ends take it.

use super::Fitter;
use crate::Result;
use crate::backend::MIN_MODEL;
use crate::backend::fit::{FIT_GROUP, Layers};
use crate::backend::sums::Summands;
use crate::background::{Background, RingArea};
use crate::dataset::Columns;
use crate::error::bad;
use crate::flux::Inputs;
use crate::parallel::chunks;
use crate::sky::Discs;
use fearless_simd::{Level, dispatch};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Each list has a value for each place of each of [`Self::layers`], which is 0 where there is no data.
#[derive(Default)]
pub struct Field {
    pub rows: Range<usize>,
    pub layers: Layers,
    pub on: Vec<f64>,
    /// The model, or the acceptance scaled to the counts. With independent off pixels it is 1.
    pub background: Vec<f64>,
    /// These two are empty without an off map.
    pub off: Vec<f64>,
    pub alpha: Vec<f64>,
    /// Empty without a ring.
    pub usable: Vec<bool>,
    pub rings: Option<Discs>,
    pub inputs: Inputs,
    columns: Columns,
}

impl Field {
    /// The places in a layer of one of the map's rows.
    pub fn places(&self, row: usize) -> Range<usize> {
        self.layers.row((row - self.rows.start) as u32, 0).unwrap_or_default()
    }

    /// Reads all that the kernels and the rings of these centres reach.
    pub fn read(&mut self, fitter: &Fitter, centres: Range<usize>, area: RingArea) -> Result<()> {
        let rows = fitter.reach(centres, area.widened);
        self.rings = area.widened.or(fitter.ring.as_ref()).cloned();
        self.lay_out(fitter, rows.clone())?;
        let (response, all_rows, len) = (fitter.response, &fitter.response.rows, self.layers.len());
        let (reached, mut inputs) = (response.window(rows.clone()), std::mem::take(&mut self.inputs));
        inputs.covered.clear(reached.pixels.clone());
        let mut first_layer = 0;
        for (maps, instrument) in response.dataset.inputs.iter().zip(&response.instruments) {
            for planes in chunks(response.dataset.summed_planes.clone().unwrap_or(0..1), Inputs::PLANES) {
                inputs.read(
                    response,
                    (maps, instrument),
                    planes.clone(),
                    &reached,
                    &mut |plane, pixels, summands| {
                        let weight = maps.plane_weights.get(plane).copied().unwrap_or(1.0);
                        for row in all_rows.row_of(pixels.start)..=all_rows.row_of(pixels.end - 1) {
                            let own = all_rows.pixels(row..row + 1);
                            let first = (first_layer + plane - planes.start) * len + self.places(row).start;
                            let part = own.start - pixels.start..own.end - pixels.start;
                            self.take_row(
                                fitter.background,
                                (summands, weight),
                                part,
                                first,
                                area.excluded.get(own).unwrap_or_default(),
                            );
                        }
                    },
                )?;
                for (layer, plane) in (first_layer..).zip(&mut inputs.planes) {
                    for row in rows.clone() {
                        let places = self.places(row);
                        self.layers.values[layer * len..][places]
                            .copy_from_slice(plane.counts.at(all_rows.pixels(row..row + 1)));
                    }
                }
                first_layer += planes.len();
            }
        }
        self.inputs = inputs;
        self.weigh(fitter.background);
        Ok(())
    }

    fn lay_out(&mut self, fitter: &Fitter, rows: Range<usize>) -> Result<()> {
        let all_rows = &fitter.response.rows;
        let start = |row: usize| all_rows.pixels(rows.start..row).len() + (row - rows.start + 1) * FIT_GROUP;
        let len = start(rows.end).saturating_mul(fitter.layers.len());
        if len > 1 << 30 {
            return Err(bad!("the rows under one kernel exceed the limit of 2^30 values"));
        }
        self.layers.count = fitter.layers.len();
        self.layers.row_starts = (rows.start..=rows.end).map(|row| start(row) as u32).collect();
        let with_off = if fitter.background.off_pixels().is_some() { len } else { 0 };
        self.layers.has_off_pixels = matches!(fitter.background, Background::OffCounts { .. });
        zeroed(&mut self.layers.values, if self.layers.has_off_pixels { 4 * len } else { 2 * len })?;
        for (values, len) in [
            (&mut self.on, len),
            (&mut self.background, len),
            (&mut self.off, with_off),
            (&mut self.alpha, with_off),
        ] {
            zeroed(values, len)?;
        }
        zeroed(&mut self.usable, if fitter.ring.is_some() { len } else { 0 })?;
        self.rows = rows;
        Ok(())
    }

    /// Copies `part` of what was read to the places from `first`. `weight` scales the acceptance.
    fn take_row(
        &mut self,
        kind: Background,
        (summands, weight): (Summands, f64),
        part: Range<usize>,
        first: usize,
        excluded: &[AtomicBool],
    ) {
        let places = first..first + part.len();
        self.columns.fill(summands.pixels.slice(part.clone()), part.len());
        self.columns.clean();
        let ([on, off, alpha], background) =
            (self.columns.slices(0..part.len()), &mut self.background[places.clone()]);
        self.on[places.clone()].copy_from_slice(on);
        match kind {
            Background::Model => dispatch!(Level::new(), _ => {
                background.iter_mut().zip(off.iter().zip(alpha)).for_each(|(model, (off, alpha))| *model = alpha * off);
            }),
            Background::OffCounts { .. } => background.fill(1.0),
            Background::Ring(_) | Background::RingSums => {
                summands.acceptance.slice(part.clone()).copy_to(background);
                background
                    .iter_mut()
                    .zip(on)
                    .for_each(|(acceptance, on)| *acceptance *= if on.is_nan() { 0.0 } else { weight });
            }
        }
        if !self.off.is_empty() {
            self.off[places.clone()].copy_from_slice(off);
            self.alpha[places.clone()].copy_from_slice(alpha);
        }
        for (index, usable) in self.usable.get_mut(places).unwrap_or_default().iter_mut().enumerate() {
            *usable = summands.usable.get(part.start + index) != Some(&false)
                && !excluded.get(index).is_some_and(|flag| flag.load(Relaxed));
        }
    }

    /// Any scale gives the same fit, but f32 holds large counts best as small residuals. Their median keeps a bright
    /// source from setting it.
    fn acceptance_scale(&self) -> f64 {
        const LARGE_COUNTS: f64 = 1e4;
        let total = |values: &[f64]| values.iter().filter(|value| value.is_finite()).sum::<f64>();
        let mean = total(&self.on).max(1.0) / total(&self.background);
        let large =
            self.on.iter().zip(&self.background).filter(|(_, acceptance)| mean * *acceptance >= LARGE_COUNTS);
        let mut ratios: Vec<_> = large.map(|(on, acceptance)| on / acceptance).collect();
        let middle = ratios.len() / 2;
        let median =
            if ratios.is_empty() { 0.0 } else { *ratios.select_nth_unstable_by(middle, f64::total_cmp).1 };
        if median > 0.0 { median } else { mean }
    }

    /// Divides the source's counts by the background, and clears the pixels that lack either.
    fn weigh(&mut self, kind: Background) {
        let is_acceptance = matches!(kind, Background::Ring(_) | Background::RingSums);
        let scale = if is_acceptance { self.acceptance_scale() } else { 1.0 };
        let (weights, narrow) = self.layers.values.split_at_mut(self.on.len());
        let pixels = weights.iter_mut().zip(narrow).zip(self.on.iter_mut().zip(&mut self.background));
        dispatch!(Level::new(), _ => for ((weight, narrow), (on, background)) in pixels {
            let scaled = *background * scale;
            let has_data = !on.is_nan() & !weight.is_nan() & (scaled >= MIN_MODEL);
            *narrow = if has_data { scaled as f32 } else { 0.0 };
            *weight = if has_data { *weight / *narrow } else { 0.0 };
            *on = if has_data { *on } else { 0.0 };
            // The sums for a ring must be of the very values that the back ends have.
            *background = if is_acceptance | !has_data { (*narrow).into() } else { scaled };
        });
        for ((off, alpha), _) in self
            .off
            .iter_mut()
            .zip(&mut self.alpha)
            .zip(&self.background)
            .filter(|(_, background)| **background == 0.0)
        {
            (*off, *alpha) = (0.0, 0.0);
        }
        let (len, has_off_pixels) = (self.on.len(), self.layers.has_off_pixels);
        for index in (0..len).filter(|&index| has_off_pixels && self.alpha[index] > 0.0) {
            let terms = Layers::off_terms(self.on[index] + self.off[index], self.alpha[index]);
            self.layers.values[len + index..]
                .iter_mut()
                .step_by(len)
                .zip(terms)
                .for_each(|(value, term)| *value = term);
        }
    }
}

fn zeroed<T: Clone + Default>(values: &mut Vec<T>, len: usize) -> Result<()> {
    values.clear();
    values.try_reserve(len)?;
    values.resize(len, T::default());
    Ok(())
}
