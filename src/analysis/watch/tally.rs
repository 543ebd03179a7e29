//! The pixels with data, and the highest Z_Bi at each radius.

use super::{Spot, Strip};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

#[derive(Default)]
pub(in crate::analysis) struct Tally {
    pub valid: usize,
    /// By radius.
    pub highest: Vec<Option<Spot>>,
}

impl Tally {
    pub fn watch(&mut self, strip: &Strip) {
        for (radius, evaluated) in strip.by_radius.iter().enumerate() {
            let (valid, highest) = scan(evaluated.z_bi);
            self.valid += if radius == 0 { valid } else { 0 };
            let best = self.highest.get(radius).copied().flatten();
            let may_win = highest > f32::NEG_INFINITY && best.is_none_or(|best| highest >= best.z_bi);
            let index = may_win.then(|| evaluated.z_bi.iter().position(|&z| z == highest)).flatten();
            self.offer(radius, index.map(|index| Spot::new(strip, radius, index)));
        }
    }

    fn offer(&mut self, radius: usize, spot: Option<Spot>) {
        self.highest.resize(self.highest.len().max(radius + 1), None);
        self.highest[radius] = self.highest[radius].into_iter().chain(spot).min_by(Spot::rank);
    }

    pub fn merge(&mut self, other: &Self) {
        self.valid += other.valid;
        other.highest.iter().enumerate().for_each(|(radius, &spot)| self.offer(radius, spot));
    }
}

fn scan(z_bi: &[f32]) -> (usize, f32) {
    let (groups, rest) = z_bi.as_chunks();
    dispatch!(Level::new(), simd => {
        let mut highest = f32x16::splat(simd, rest.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        for z_bi in groups {
            let z_bi = f32x16::load_array_ref(simd, z_bi);
            highest = z_bi.simd_gt(highest).select(z_bi, highest);
        }
        (z_bi.iter().map(|z| u32::from(!z.is_nan())).fold(0, u32::wrapping_add) as usize, highest.reduce_max())
    })
}
