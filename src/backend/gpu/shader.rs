//! The shaders, each put together from its files.

use crate::backend::constants::{self, OFF_IN_RING, OFF_IS_REST, OFF_IS_WEIGHTED};

/// A compute shader.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shader {
    /// From prefix sums to the digits of disc sums.
    Sums,
    /// From those digits to n_on, n_off, the excess and alpha.
    Rule,
    /// From those to Z_PL and Z_Bi.
    Significance,
    /// One step of each PSF fit.
    Fit,
    /// The whole of each fit to independent off pixels.
    OnOffFit,
    /// From random numbers to the null skies of fits.
    FitDraw,
    /// From those to prefix sums for rings.
    FitScan,
    /// From those to the start of each fit.
    FitStart,
    /// From finished fits to each sky's highest Z.
    FitMaxima,
    /// From random numbers to the counts of null skies.
    Draw,
    /// From those to prefix sums.
    Scan,
    /// From those to each sky's highest Z_Bi. Each kind of job has its own copy, which then needs few registers.
    Search {
        /// How the off count follows from the draws.
        off_sum: u32,
        /// Whether two skies share a word.
        is_packed: bool,
    },
}

macro_rules! files {
    ($($name:ident),*) => { concat!($(include_str!(concat!("../../../shaders/", stringify!($name), ".wgsl"))),*) };
}

impl Shader {
    /// Every one that a job can need.
    pub const ALL: [Self; 16] = [
        Self::Sums,
        Self::Rule,
        Self::Significance,
        Self::Fit,
        Self::OnOffFit,
        Self::FitDraw,
        Self::FitScan,
        Self::FitStart,
        Self::FitMaxima,
        Self::Draw,
        Self::Scan,
        Self::Search { off_sum: OFF_IS_REST, is_packed: true },
        Self::Search { off_sum: OFF_IS_REST, is_packed: false },
        Self::Search { off_sum: OFF_IN_RING, is_packed: true },
        Self::Search { off_sum: OFF_IN_RING, is_packed: false },
        Self::Search { off_sum: OFF_IS_WEIGHTED, is_packed: false },
    ];

    /// Its place in [`Self::ALL`].
    pub(super) fn index(self) -> usize {
        Self::ALL.iter().position(|&shader| shader == self).unwrap_or(0)
    }

    /// As the device gets it.
    pub fn source(self) -> String {
        let mut source = constants::wgsl();
        if let Self::Search { off_sum, is_packed } = self {
            source += &format!("const OFF_SUM = {off_sum}u;\nconst IS_PACKED = {is_packed};\n");
        }
        source
            + match self {
                Self::Sums => files!(runs, sums),
                Self::Rule => files!(wide, rule),
                Self::Significance => files!(logarithm, likelihood, series, tail, binomial, significance),
                Self::Draw => files!(
                    logarithm, likelihood, series, tail, binomial, baseline, trials, random, invert, draw
                ),
                Self::Fit => files!(logarithm, fit_types, fit_inputs, fit),
                Self::OnOffFit => files!(logarithm, fit_types, fit_inputs, annuli, on_off),
                Self::FitDraw => files!(
                    logarithm, likelihood, series, tail, binomial, baseline, random, invert, fit_types,
                    fit_draw
                ),
                Self::FitScan => files!(fit_types, fit_scan),
                Self::FitStart => files!(runs, fit_types, fit_start),
                Self::FitMaxima => files!(fit_types, fit_maxima),
                Self::Scan => files!(trials, scan),
                Self::Search { .. } => {
                    files!(logarithm, likelihood, series, tail, binomial, runs, baseline, trials, search)
                }
            }
            + files!(entry)
    }
}
