//! Significances when alpha is known only to within a fraction, after Vianello (2018).

use crate::Result;
use crate::backend::{Backend, Pixels, Significances, Values};
use crate::error::try_resize;
use fearless_simd::{Level, dispatch};

/// One thread's memory, and its latest results.
#[derive(Default)]
pub(super) struct Systematic {
    alpha: Vec<f64>,
    at_lowest: Vec<f32>,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
}

impl Systematic {
    /// Z_PL at the allowed alpha that is nearest n_on / n_off, and Z_Bi at the highest.
    pub fn evaluate(
        &mut self,
        backend: &dyn Backend,
        pixels: Pixels,
        len: usize,
        fraction: f64,
    ) -> Result<(&[f32], &[f32])> {
        let (z_pl, z_bi) = (try_resize(&mut self.z_pl, len)?, try_resize(&mut self.z_bi, len)?);
        let at_lowest = try_resize(&mut self.at_lowest, len)?;
        let highest = Significances { z_pl, z_bi: Some(z_bi) };
        for (factor, out) in
            [(1.0 + fraction, highest), (1.0 - fraction, Significances { z_pl: at_lowest, z_bi: None })]
        {
            let alpha = if let Values::Scalar(alpha) = pixels.alpha {
                Values::Scalar(alpha * factor)
            } else {
                let alphas = try_resize(&mut self.alpha, len)?;
                pixels.alpha.copy_to(alphas);
                alphas.iter_mut().for_each(|alpha| *alpha *= factor);
                Values::F64(alphas)
            };
            backend.evaluate(Pixels { alpha, ..pixels }, out)?;
        }
        // Z_PL falls as alpha rises, and passes 0 at n_on / n_off.
        dispatch!(Level::new(), _ => for (z, &at_lowest) in z_pl.iter_mut().zip(&*at_lowest) {
            let deficit = if at_lowest < 0.0 { at_lowest } else { 0.0 };
            *z = if *z <= 0.0 { deficit } else { *z };
        });
        Ok((z_pl, z_bi))
    }
}
