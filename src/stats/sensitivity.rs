//! The excess at which Z_PL reaches a given level.

use super::CHUNK;
use super::interval::ln_1p_parts;
use fearless_simd::{Level, dispatch, f64x8, prelude::*};

/// The relative step at which to stop. The error after it is about its square.
const CLOSE_ENOUGH: f64 = 5e-4;
const MAX_STEPS: usize = 60;

/// For measurements of n_on, n_off and alpha, the excess over alpha n_off whose Z_PL is `z`. NaN in n_off gives NaN.
pub(crate) fn excesses_for([_, n_off, alpha]: [[f64; CHUNK]; 3], z: f64) -> [f64; CHUNK] {
    let mut excesses = [0.0; CHUNK];
    dispatch!(Level::new(), simd => {
        let mut lanes = [[f64x8::splat(simd, 0.0); 3]; CHUNK / 8];
        for (group, lanes) in lanes.iter_mut().enumerate() {
            let n_off = f64x8::from_slice(simd, &n_off[8 * group..][..8]);
            let alpha = f64x8::from_slice(simd, &alpha[8 * group..][..8]);
            // The normal limit, and the first term of the skew.
            let guess = (alpha * n_off * (alpha + 1.0)).sqrt() * z + (alpha * 2.0 + 1.0) * (z * z / 6.0);
            *lanes = [n_off, alpha, guess];
        }
        // Z_PL squared is convex in the excess, so Newton's method converges from any start.
        for _ in 0..MAX_STEPS {
            let mut moves = false;
            for (group, [n_off, alpha, excess]) in lanes.iter_mut().enumerate() {
                let n_on = *alpha * *n_off + *excess;
                let (on_ratio, on_rest) = ln_1p_parts(*excess / (*alpha * (n_on + *n_off)));
                let (off_ratio, off_rest) = ln_1p_parts((*excess / ((*alpha + 1.0) * *n_off)).min(1e300));
                let slope = on_ratio * 2.0 + on_rest;
                let step = (*n_off * (off_ratio * 2.0 + off_rest) - n_on * slope + z * z / 2.0) / slope;
                // A lane that has arrived stays, so that its result does not depend on its neighbours.
                let is_open = step.abs().simd_gt(*excess * CLOSE_ENOUGH);
                (*excess + step).store_slice(&mut excesses[8 * group..][..8]);
                *excess = is_open.select(*excess + step, *excess);
                moves |= is_open.any_true();
            }
            if !moves {
                break;
            }
        }
    });
    excesses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_excess_gives_the_level_at_any_counts() {
        for alpha in [1e-9, 1e-3, 0.2, 1.0, 30.0, 1e4] {
            let n_off =
                std::array::from_fn(|step| if step == 0 { 0.0 } else { 1e-4 * 3_f64.powi(step as i32) });
            for (excess, n_off) in
                excesses_for([[0.0; CHUNK], n_off, [alpha; CHUNK]], 5.0).into_iter().zip(n_off)
            {
                let z = crate::stats::z_pl(alpha * n_off + excess, n_off, alpha);
                assert!((z - 5.0).abs() < 2e-6, "{z} at n_off {n_off}, alpha {alpha}");
            }
        }
    }
}
