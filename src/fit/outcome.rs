//! From a back end's amplitudes to fluxes.

use crate::backend::Fitted;
use crate::backend::fit::RingSums;
use crate::stats::{LEAST_ERROR, SENSITIVITY_SIGMA, root_from};

/// What is wanted beyond Z, the flux and its error.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// The upper limit, at so many sigmas.
    pub limit_sigma: Option<f64>,
    pub sensitivity: bool,
}

impl Extras {
    /// The rises in -ln L for the limit and for the sensitivity, or 0.
    pub(super) fn rises(self) -> [f64; 2] {
        [self.limit_sigma, self.sensitivity.then_some(SENSITIVITY_SIGMA)]
            .map(|sigmas| sigmas.map_or_default(|sigmas| sigmas * sigmas / 2.0))
    }
}

/// One fit.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    NoData,
    Unconverged,
    Found { z: f32, fluxes: [f32; 4] },
}

impl Outcome {
    pub fn new(fitted: &Fitted, ring: Option<&RingSums>, extras: Extras) -> Self {
        let &Fitted { z, amplitude, error, limit, limit_rest, sensitivity, source_counts, converged } =
            fitted;
        if source_counts == 0.0 || ring.is_some_and(|ring| ring.ring_background <= 0.0) {
            return Self::NoData;
        }
        let [mut flux, mut error, mut limit, mut sensitivity] =
            [amplitude, error, limit, sensitivity].map(f64::from);
        if let Some(ring) = ring {
            let scale = ring.counts / ring.background;
            flux *= scale;
            error = (scale * error).hypot(flux / ring.counts.max(1.0).sqrt());
            sensitivity *= ring.ring_scale();
            limit = match extras.limit_sigma {
                Some(_) if ring.counts > 0.0 => {
                    scale * limit * moved_total(f64::from(limit_rest) / ring.counts, limit.signum())
                }
                _ => extras.rises()[0] / f64::from(source_counts),
            };
        }
        let fluxes = [flux, error.max(LEAST_ERROR / f64::from(source_counts)), limit, sensitivity]
            .map(|value| value as f32);
        if converged == 1.0 && z.is_finite() && fluxes[0].is_finite() {
            Self::Found { z, fluxes }
        } else {
            Self::Unconverged
        }
    }
}

/// The factor on a Poisson mean, upwards or downwards by `sign`, at which -ln L has risen by `rise` for each count.
fn moved_total(rise: f64, sign: f64) -> f64 {
    let beyond = |change: f64| (sign * change).exp_m1() - sign * change - rise;
    (sign * root_from(&beyond, 0.0, (2.0 * rise).max(1e-20).sqrt(), 50.0)).exp()
}
