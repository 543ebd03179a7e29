//! Pixels as plain f64 arrays, over which simple loops vectorise.

use crate::backend::Pixels;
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

    #[inline(always)]
    pub fn iter(&self, range: Range<usize>) -> impl Iterator<Item = [f64; 3]> {
        let [n_on, n_off, alpha] = &self.0;
        let counts = n_on[range.clone()].iter().zip(&n_off[range.clone()]);
        counts.zip(&alpha[range]).map(|((&n_on, &n_off), &alpha)| [n_on, n_off, alpha])
    }
}
