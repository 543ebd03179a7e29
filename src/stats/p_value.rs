//! P-values, including those too small for f64.

use std::f64::consts::LN_10;
use std::fmt;

/// A chance, kept as its logarithm. It is displayed to three digits however small it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PValue {
    /// Its decimal logarithm.
    pub log10: f64,
}

impl PValue {
    /// The one-sided chance of a significance of at least `z`.
    ///
    /// ```
    /// assert_eq!(skymap::stats::PValue::of(5.0).to_string(), "2.87e-7");
    /// assert_eq!(skymap::stats::PValue::of(100.0).to_string(), "1.34e-2174");
    /// ```
    pub fn of(z: f64) -> Self {
        Self { log10: if z == f64::NEG_INFINITY { 0.0 } else { xsf::log_ndtr(-z) / LN_10 } }
    }

    /// The p-value as a plain number, which may underflow to 0.
    pub fn value(self) -> f64 {
        10_f64.powf(self.log10)
    }

    /// Writes `digits` significant digits, rounded by `round`. It prints integers, which is much faster than floats.
    pub(crate) fn write(self, f: &mut fmt::Formatter, digits: u32, round: fn(f64) -> f64) -> fmt::Result {
        let (exponent, unit) = (self.log10.floor(), 10_u32.pow(digits - 1));
        let scaled = round(((self.log10 - exponent) * LN_10).exp() * f64::from(unit)) as u32;
        let (scaled, exponent) =
            if scaled < 10 * unit { (scaled, exponent as i128) } else { (unit, exponent as i128 + 1) };
        let (whole, fraction, decimals) = (scaled / unit, scaled % unit, digits as usize - 1);
        match exponent {
            _ if self.log10.is_nan() => f.write_str("NaN"),
            0 => write!(f, "{whole}.{fraction:0decimals$}"),
            -1 => write!(f, "0.{scaled}"),
            -2 => write!(f, "0.0{scaled}"),
            _ => write!(f, "{whole}.{fraction:0decimals$}e{exponent}"),
        }
    }
}

impl fmt::Display for PValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, 3, f64::round)
    }
}
