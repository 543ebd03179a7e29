//! Pixels as plain f64 arrays, over which simple loops vectorise.

use crate::backend::{Measurement, Pixels, is_noise};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// n_on, n_off and alpha.
#[derive(Default)]
pub struct Columns([Vec<f64>; 3]);

impl Columns {
    pub fn fill(&mut self, pixels: Pixels, len: usize) {
        for (column, values) in self.0.iter_mut().zip([pixels.n_on, pixels.n_off, pixels.alpha]) {
            column.resize(len, 0.0);
            values.copy_to(column);
        }
    }

    /// Sets all three to NaN where there is no data, and noise in the counts to 0.
    pub fn clean(&mut self) {
        let [n_on, n_off, alpha] = &mut self.0;
        dispatch!(Level::new(), _ => for ((n_on, n_off), alpha) in n_on.iter_mut().zip(n_off).zip(alpha) {
            // Adding this has no branch, so the loop vectorises.
            let missing = if Measurement::new(*n_on, *n_off, *alpha).is_some() { 0.0 } else { f64::NAN };
            *n_on = missing + if is_noise(*n_on) { 0.0 } else { *n_on };
            *n_off = missing + if is_noise(*n_off) { 0.0 } else { *n_off };
            *alpha += missing;
        });
    }

    #[inline(always)]
    pub fn slices(&self, range: Range<usize>) -> [&[f64]; 3] {
        let [n_on, n_off, alpha] = &self.0;
        [&n_on[range.clone()], &n_off[range.clone()], &alpha[range]]
    }

    #[inline(always)]
    pub fn iter(&self, range: Range<usize>) -> impl Iterator<Item = [f64; 3]> {
        let [n_on, n_off, alpha] = self.slices(range);
        n_on.iter().zip(n_off).zip(alpha).map(|((&n_on, &n_off), &alpha)| [n_on, n_off, alpha])
    }
}
