//! Significances when alpha is known only to within a fraction, after Vianello (2018).

use super::sums::Evaluated;
use super::{Backend, Pixels, Significances, Values};
use crate::Result;
use crate::error::try_resize;
use fearless_simd::{Level, dispatch};

/// One thread's buffers for the changed alphas and their significances.
#[derive(Default)]
pub struct Systematic {
    alpha: Vec<f64>,
    at_lowest: Vec<f32>,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
}

impl Systematic {
    /// The same pixels with Z_PL at the allowed alpha that is nearest n_on / n_off, and Z_Bi at the highest.
    pub fn evaluate<'a>(
        &'a mut self,
        backend: &dyn Backend,
        nominal: Evaluated<'a>,
        fraction: f64,
    ) -> Result<Evaluated<'a>> {
        let (pixels, len) = (nominal.sums.all()?, nominal.z_pl.len());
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
        Ok(Evaluated { z_pl, z_bi, ..nominal })
    }
}
