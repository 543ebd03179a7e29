//! The shaders, each put together from its files.

use crate::backend::constants;

/// A compute shader.
#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum Shader {
    /// From prefix sums to the digits of disc sums.
    Sums,
    /// From those digits to n_on, n_off, the excess and alpha.
    Rule,
    /// From those to Z_PL and Z_Bi.
    Significance,
    /// From random numbers to the counts of null skies.
    Draw,
    /// From those to prefix sums.
    Scan,
    /// From those to each sky's highest Z_Bi.
    Search,
}

macro_rules! files {
    ($($name:ident),*) => { concat!($(include_str!(concat!("../../../shaders/", stringify!($name), ".wgsl"))),*) };
}

impl Shader {
    /// As the device gets it.
    pub fn source(self) -> String {
        constants::wgsl()
            + match self {
                Self::Sums => files!(runs, sums),
                Self::Rule => files!(wide, rule),
                Self::Significance => files!(logarithm, likelihood, series, tail, binomial, significance),
                Self::Draw => files!(logarithm, likelihood, series, tail, binomial, trials, random, draw),
                Self::Scan => files!(trials, scan),
                Self::Search => files!(logarithm, likelihood, series, tail, binomial, runs, trials, search),
            }
            + files!(entry)
    }
}
