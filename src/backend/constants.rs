//! Every threshold and coefficient of the kernels, defined once for the SIMD code and the shader.

use super::lanes::Lanes;
use fearless_simd::prelude::*;

/// Defines each entry in Rust, and `wgsl()` to give the same under the same names in WGSL.
macro_rules! twins {
    (
        $($(#[$constant_doc:meta])* const $constant:ident: $type:ident = $value:expr;)*
        @polynomials
        $($(#[$polynomial_doc:meta])* fn $polynomial:ident = $coefficients:expr;)*
    ) => {
        $($(#[$constant_doc])* pub(crate) const $constant: $type = $value;)*
        $(
            $(#[$polynomial_doc])*
            #[inline(always)]
            pub(crate) fn $polynomial<S: Simd>(x: Lanes<S>) -> Lanes<S> {
                horner(x, $coefficients)
            }
        )*
        pub(crate) fn wgsl() -> String {
            [
                $(format!("const {}: {} = {:?};\n", stringify!($constant), stringify!($type).replace("usize", "u32"), $constant),)*
                $(wgsl_horner(stringify!($polynomial), &$coefficients),)*
            ]
            .concat()
        }
    };
}

twins! {
    /// A count below this is noise from an FFT or lossy compression, and counts as 0.
    const NOISE_BELOW: f32 = 0.001;
    /// Stands for a count of 0 inside a logarithm.
    const NEARLY_ZERO: f32 = 1e-30;
    const LN_2: f32 = std::f32::consts::LN_2;
    const LN_ROOT_TWO_PI: f32 = 0.918_938_5;

    /// Above the alpha of a background model with any systematic, and below every other alpha.
    const MODEL_ALPHA_BELOW: f32 = 9e-21;
    /// With this many off counts for each on count, more would change no significance in f32.
    const AMPLE_OFF_COUNTS: f32 = 16_777_216.0;

    /// Z_Bi comes from the series where both counts reach this, else from its p-value.
    const SERIES_FROM: f32 = 10.0;
    /// The series' closed forms cancel for |eta| below this, so polynomials stand in.
    const NEAR_BELOW: f32 = 0.75;
    /// Enough for 3e-6 in Z wherever the continued fraction is used.
    const FRACTION_DEPTH: u32 = 8;
    /// The continued fraction is slow where n_on, n p and p are all below these; a power series is not.
    const POWER_SERIES_N_ON_BELOW: f32 = 1.0;
    const POWER_SERIES_MEAN_BELOW: f32 = 1.5;
    const POWER_SERIES_P_BELOW: f32 = 0.5;
    const POWER_SERIES_TERMS: u32 = 10;
    /// Above this ln p_Bi the quantile is taken from 1 - p_Bi.
    const COMPLEMENT_ABOVE: f32 = -0.4;
    const QUANTILE_CENTRE: f32 = 0.625;
    const CENTRAL_MIDDLE: f32 = 4.0;

    const WORKGROUP_SIZE: u32 = 256;
    /// Of the workgroups that are done.
    const COUNTERS: usize = 64;

    // The rules for sums, as the shader tells them apart.
    const ONE_ALPHA: u32 = 0;
    const VARYING_ALPHA: u32 = 1;
    const RING_SUMS_WITH_ALPHA: u32 = 2;
    const TWO_ACCEPTANCES: u32 = 3;
    const MAX_TERMS: usize = 7;
    /// A row of prefix sums repeats its first and its last value so often, so that lanes past its ends
    /// need no test.
    const PAD: usize = 64;

    /// Null skies that are simulated together: four for each lane.
    const SKIES: usize = 64;
    /// The most centres that are searched together. The shader takes them in two halves.
    const SEGMENT: usize = 8;
    const KEY_PARITY: u32 = 0x1bd1_1bda;
    /// The chance of each random word.
    const PER_WORD: f32 = 1.0 / (1_u64 << 32) as f32;
    /// So many words at each end of their range are too coarse for a tail, and take more bits.
    const EXTREME_WORDS: i32 = 1 << 16;
    /// From this variance on, a series for the quantile costs less than a walk through a table.
    const SERIES_VARIANCE_FROM: f32 = 36.0;
    const NO_TABLE: u32 = u32::MAX;
    /// No extreme word gives a count further than this from the ends of its table.
    const BEYOND_TABLE: f32 = 63.0;
    /// A bound must miss a sky's maximum by this much, which is far more than rounding, to dismiss a disc.
    const SEARCH_MARGIN: f32 = 1e-3;
    // How the off count follows from the draws, as the shader tells the ways apart.
    const OFF_IS_REST: u32 = 0;
    const OFF_IS_WEIGHTED: u32 = 1;
    const OFF_IN_RING: u32 = 2;
    /// Threads in each row of a dispatch for null skies.
    const DISPATCH_WIDTH: usize = 1 << 18;

    /// The most centres that share a kernel in a fit: one for each lane.
    const FIT_GROUP: usize = 16;
    /// An amplitude stays this share of the way to a bound, at which some pixel would expect no counts.
    const INSIDE_BOUND: f32 = 0.999_999;
    const LARGEST_STEP: f32 = 1e28;
    /// Each iteration ends after a step this small: in ln L, and relative to the distance to the limit or to the
    /// sensitivity. What is left is about its square.
    const CONVERGED_GAIN: f32 = 1e-3;
    const CONVERGED_LIMIT: f32 = 3e-4;
    const CONVERGED_SENSITIVITY: f32 = 3e-3;
    /// For a bright source, rounding keeps the gain above that. It ends on a step below this share of its amplitude.
    const CONVERGED_STEP: f32 = 1e-5;
    const MAX_FIT_STEPS: u32 = 40;
    /// The shader's last stage.
    const FIT_DONE: u32 = 5;

    const ANNULI: usize = 4;
    /// An annulus ends where the PSF falls below these shares of its peak. A Gaussian has 35%, 65% and 88% within them.
    const INNER_LEVEL: f32 = 0.65;
    const MIDDLE_LEVEL: f32 = 0.35;
    const OUTER_LEVEL: f32 = 0.12;
    /// Layers are added up until their kernels expect 200 off counts. A background from fewer biases the flux, and the
    /// biases of many layers would add up. This is in 256ths of a count, whose sums are exact on every back end.
    const FULL_POOL: f32 = 51_200.0;
    /// The last pool takes all the layers that are left.
    const MAX_POOLS: usize = 32;
    /// A search among annuli ends after a step below this share of its result, or one that gains less than this in ln L.
    const CONVERGED_ROOT: f32 = 1e-4;
    const CONVERGED_ROOT_GAIN: f32 = 1e-10;
    /// The error on no counts.
    const LEAST_ERROR: f32 = crate::stats::LEAST_ERROR as f32;

    // Lowest power first. All but `exp_slope` are fitted by data/generate/polynomials.py.
    @polynomials

    /// `(2 atanh(s) - 2 s) / s³` in `s²`, for |s| <= 0.2.
    fn atanh_rest = [0.66666836, 0.39966965, 0.30197075];
    /// `a` times the error of Stirling's formula for `ln Gamma(a)`, in `1 / a`, for a >= 1.
    fn stirling_rest = [
        0.08333225, 2.1158834e-05, -0.0029122368, 0.0003664433, 0.00041255006, -0.00015871588,
    ];
    /// `Z - r` in `1 / sqrt(r) - QUANTILE_CENTRE`, where `r = sqrt(-2 ln tail)`, for tail <= 0.8.
    fn quantile_rest = [
        -0.7825712, -1.4384451, 0.30272803, 0.32302356, -0.5258054, 0.39851263, -0.19504207,
        0.06794038, -0.031034172, 0.45120004, -1.098779, 0.7380919,
    ];
    /// The normal quantile of `(1 + x) / 2` over `x`, in `-ln(1 - x²) - CENTRAL_MIDDLE`, for tails from 2^-16.
    fn central_quantile = [
        2.6287107, 0.3229419, -0.010212431, -0.00028800635, 0.0001682931, -2.2097433e-05, 6.5678836e-07,
        2.7473243e-07, -4.54875e-08, 7.5452095e-10, 4.5225051e-10, -3.38084e-11,
    ];
    /// `(exp(x) - 1) / x`, for |x| <= 0.4.
    fn exp_slope = [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];

    // `cI_etaJ` is the factor of eta^J in the series' term cI, in skew, for |eta| < NEAR_BELOW.
    fn c1_eta0 = [0.50000453, 0.16666208];
    fn c1_eta1 = [0.06250703, 0.08336143, -0.006920389];
    fn c1_eta2 = [0.010394617, 0.0145810535, 0.0035079273, -5.621885e-05];
    fn c1_eta3 = [0.0012657344, 0.0019948871, 0.001602487, -0.0002483964];
    fn c1_eta4 = [8.633675e-05, 0.00034642854];
    fn c2_eta0 = [-0.010458744, -0.022881955, -0.0035138002, 0.0010334207];
    fn c2_eta1 = [-0.0033128648, -0.0084546795, -0.0026818572, -0.00060217874];
    fn c2_eta2 = [-0.0010316524, -0.0019238273, -0.0023831925];
    fn c3_eta0 = [-0.00090012245, 4.064306e-05, -0.0023285164];
}

#[inline(always)]
fn horner<S: Simd, const N: usize>(x: Lanes<S>, coefficients: [f32; N]) -> Lanes<S> {
    let mut sum = Lanes::splat(x.simd, coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

fn wgsl_horner(name: &str, coefficients: &[f32]) -> String {
    let terms = coefficients.iter().rev().map(|c| format!("{c:e}f"));
    let body = terms.reduce(|sum, c| format!("fma({sum}, x, {c})")).unwrap_or_default();
    format!("fn {name}(x: f32) -> f32 {{ return {body}; }}\n")
}
