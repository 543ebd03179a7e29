//! Twelve ways to turn a measurement into a significance, after Cousins, Linnemann and Tucker (2008).

use super::gaussian_prior::z_n;
use super::poisson::z_poisson;
use super::{excess, z_bi, z_pl};

/// A formula for the significance, displayed as its key, such as `z_bi`. Below, b = alpha n_off is the
/// background, alpha sqrt(n_off) is its error, and s = n_on - b is the excess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Recipe {
    /// The binomial test
    ZBi,
    /// Li & Ma's profile likelihood
    ZPl,
    /// The Poisson tail, averaged over a normal prior on b
    #[strum(serialize = "z_n")]
    #[value(name = "z_n")]
    ZN,
    /// Zhang & Ramsden's square roots
    ZZr,
    /// The binomial test's normal limit
    ZBin,
    /// s / sqrt(n_on + alpha² n_off)
    ZNn,
    /// s / sqrt(b + s)
    ZSsb,
    /// s / sqrt(alpha (1 + alpha) n_off)
    ZBo,
    /// The Poisson tail at b
    #[strum(serialize = "z_p")]
    #[value(name = "z_p")]
    ZP,
    /// s / sqrt(b)
    ZSb,
    /// The Poisson tail at b plus its error
    #[strum(serialize = "z_p_shifted")]
    #[value(name = "z_p_shifted")]
    ZPShifted,
    /// s / sqrt(b plus its error)
    ZSbShifted,
}

impl Recipe {
    /// The recommended recipes, best first.
    pub const RECOMMENDED: [Self; 2] = [Self::ZBi, Self::ZPl];

    /// The significance. NaN where the recipe would divide by 0, or take the background to be exactly 0.
    ///
    /// ```
    /// use skymap::stats::Recipe;
    /// assert_eq!(Recipe::ZSb.z(4.0, 5.0, 0.2), 3.0);
    /// assert!(Recipe::ZSb.z(4.0, 0.0, 0.2).is_nan());
    /// ```
    pub fn z(self, n_on: f64, n_off: f64, alpha: f64) -> f64 {
        let (background, error) = (alpha * n_off, alpha * n_off.sqrt());
        let over_root = |variance: f64| {
            if variance > 0.0 { excess(n_on, n_off, alpha) / variance.sqrt() } else { f64::NAN }
        };
        match self {
            Self::ZBi => z_bi(n_on, n_off, alpha),
            Self::ZPl => z_pl(n_on, n_off, alpha) + 0.0,
            Self::ZN | Self::ZP | Self::ZPShifted if n_off == 0.0 => f64::NAN,
            Self::ZN => z_n(n_on, background, error),
            Self::ZZr => {
                2.0 * ((n_on + 0.375).sqrt() - (alpha * (n_off + 0.375)).sqrt()) / (1.0 + alpha).sqrt()
            }
            Self::ZBin => over_root(alpha * (n_on + n_off)),
            Self::ZNn => over_root(n_on + error * error),
            Self::ZSsb => over_root(n_on),
            Self::ZBo => over_root((1.0 + alpha) * background),
            Self::ZP => z_poisson(n_on, background),
            Self::ZSb => over_root(background),
            Self::ZPShifted => z_poisson(n_on, background + error),
            Self::ZSbShifted => over_root(background + error),
        }
    }

    /// A short name for people, such as "binomial test".
    pub fn name(self) -> &'static str {
        self.words()[0]
    }

    /// When to use it, or what is wrong with it.
    pub fn verdict(self) -> &'static str {
        self.words()[1]
    }

    fn words(self) -> [&'static str; 2] {
        match self {
            Self::ZBi => ["binomial test", "recommended: never overstates"],
            Self::ZPl => ["Li & Ma", "recommended, except at low counts"],
            Self::ZN => ["Gaussian prior", "overstates, more so at high Z"],
            Self::ZZr => ["Zhang & Ramsden", "overstates where alpha is above 1"],
            Self::ZBin => ["binomial, normal limit", "overstates where alpha is below 1"],
            Self::ZNn => {
                ["s/sqrt(n_on + alpha² n_off)", "overstates where alpha is above 1, else understates"]
            }
            Self::ZSsb => ["s/sqrt(b + s)", "ignores the error on b, and counts the signal as noise"],
            Self::ZBo => {
                ["s/sqrt(alpha (1 + alpha) n_off)", "overstates: b's own fluctuation sets the variance"]
            }
            Self::ZP => ["Poisson", "overstates: ignores the error on b"],
            Self::ZSb => ["s/sqrt(b)", "overstates: ignores the error on b"],
            Self::ZPShifted => ["Poisson at b + error", "ad hoc, and overstates at high Z"],
            Self::ZSbShifted => ["s/sqrt(b + error)", "ad hoc, and overstates"],
        }
    }
}
