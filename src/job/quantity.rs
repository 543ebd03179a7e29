//! The maps that can be written.

/// A map of the output. It is displayed as its HDU's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "snake_case")]
pub enum Quantity {
    /// Li & Ma's significance, or with a model Cash's, or in a fit the signed root of TS
    ZPl,
    /// The exact binomial significance, or with a model the Poisson one
    ZBi,
    /// n_on - alpha n_off
    Excess,
    /// alpha n_off, or the model
    Background,
    /// Counts in the on region
    NOn,
    /// Counts in the off region
    NOff,
    /// On exposure over off exposure
    Alpha,
    /// The lower error on the excess, by profile likelihood
    ErrLo,
    /// The upper error on the excess, by profile likelihood
    ErrHi,
    /// The upper limit on the signal
    UpperLimit,
    /// The excess as a flux, in cm-2 s-1. With no exposure, this and the next three are in counts
    Flux,
    /// The error on the flux
    FluxErr,
    /// The upper limit on the flux
    FluxUl,
    /// The flux whose expected counts give a Z_PL of 5
    Sensitivity,
    /// The test statistic of a PSF fit, which is Z_PL squared
    Ts,
}

impl Quantity {
    pub(crate) const SIGNIFICANCES: [Self; 2] = [Self::ZPl, Self::ZBi];
    pub(crate) const FLUXES: [Self; 4] = [Self::Flux, Self::FluxErr, Self::FluxUl, Self::Sensitivity];

    pub(crate) fn is_flux(self) -> bool {
        Self::FLUXES.contains(&self)
    }

    pub(crate) fn is_limit(self) -> bool {
        matches!(self, Self::UpperLimit | Self::FluxUl)
    }

    /// Whether it is written as float64 where float32 would round it.
    pub(crate) fn is_count(self) -> bool {
        matches!(self, Self::NOn | Self::NOff)
    }

    /// Whether it is an error or a limit.
    pub fn is_interval(self) -> bool {
        matches!(self, Self::ErrLo | Self::ErrHi | Self::FluxErr) || self.is_limit()
    }

    /// Whether it comes from the back end, and not straight from the pixel's inputs.
    pub(crate) fn is_significance(self) -> bool {
        Self::SIGNIFICANCES.contains(&self)
    }
}
