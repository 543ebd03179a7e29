//! What is summed for each kind of off map, and how the sums make n_on, n_off and alpha.
//! shaders/rule.wgsl is the twin of [`Rule::combine`].

use crate::backend::constants::MAX_TERMS;
use crate::backend::reference::is_noise;
use fearless_simd::{Level, dispatch};

/// Smaller counts would add digits to every sum, and change none that is not noise.
const NEGLIGIBLE_COUNT: f64 = 1e-24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    /// Independent off pixels with this alpha.
    OneAlpha(f64),
    /// Independent off pixels. The result keeps both the background and its variance.
    VaryingAlpha,
    /// Off pixels that are ring sums already.
    RingSumsWithAcceptances,
    RingSumsWithAlpha,
    /// The off counts are the on counts in a ring.
    OwnRing,
}

/// The pixels that a term is summed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Region {
    Disc,
    Centre,
    Ring,
}

/// One pixel's inputs.
#[derive(Clone, Copy)]
pub(crate) struct Summand {
    pub on: f64,
    pub off: f64,
    pub alpha: f64,
    /// The on acceptance.
    pub acceptance: f64,
    /// As background.
    pub usable: bool,
}

impl Rule {
    /// The region of each of [`Self::terms`].
    pub fn regions(self) -> &'static [Region] {
        use Region::{Centre, Disc, Ring};
        match self {
            Self::OneAlpha(_) => &[Disc; 3],
            Self::VaryingAlpha => &[Disc; 7],
            Self::RingSumsWithAcceptances => &[Disc, Disc, Disc, Centre, Centre],
            Self::RingSumsWithAlpha => &[Disc, Disc, Disc, Disc, Centre],
            Self::OwnRing => &[Disc, Disc, Disc, Ring, Ring],
        }
    }

    /// What a pixel with data adds to each sum. The first counts excluded pixels.
    #[inline(always)]
    pub fn terms(self, Summand { on, off, alpha, acceptance, usable }: Summand) -> [f64; MAX_TERMS] {
        let only = |wanted: bool, value: f64| if wanted { value } else { 0.0 };
        let (on, off) = (only(on.abs() > NEGLIGIBLE_COUNT, on), only(off.abs() > NEGLIGIBLE_COUNT, off));
        let [a, b, c, d, e, f] = match self {
            Self::OneAlpha(_) => [on, off, 0.0, 0.0, 0.0, 0.0],
            Self::VaryingAlpha => {
                // Noise below zero would make a weight negative, and the mean alpha anything at all.
                let weight = (only(on > 0.0, on) + only(off > 0.0, off)) * alpha / (1.0 + alpha);
                // The last two serve a disc with no counts, and cost nothing on a map with no empty pixel.
                let is_empty = is_noise(on) & is_noise(off);
                [on, alpha * off, weight, weight * alpha, only(is_empty, alpha), only(is_empty, 1.0)]
            }
            Self::RingSumsWithAcceptances => [on, acceptance, off, acceptance / alpha, 0.0, 0.0],
            Self::RingSumsWithAlpha => [on, alpha * off, alpha, off, 0.0, 0.0],
            Self::OwnRing => [on, acceptance, only(usable, on), only(usable, acceptance), 0.0, 0.0],
        };
        [only(!usable, 1.0), a, b, c, d, e, f]
    }

    /// n_on, n_off and alpha. A negative sum of noise is 0, and an empty ring's alpha is infinite.
    #[inline(always)]
    pub fn combine(self, [_, on, terms @ ..]: [f64; MAX_TERMS]) -> [f64; 3] {
        let (n_off, alpha) = match (self, terms) {
            (Self::OneAlpha(alpha), [off, ..]) => (off, alpha),
            (Self::VaryingAlpha, [background, weight, weighted_alpha, empty_alphas, empty_pixels]) => {
                let alpha = weighted_alpha / weight;
                let n_off = if weight > 0.0 { background / alpha } else { 0.0 };
                let is_empty = is_noise(on) & is_noise(n_off) & (empty_pixels > 0.0);
                (n_off, if is_empty { empty_alphas / empty_pixels } else { alpha })
            }
            (Self::RingSumsWithAcceptances | Self::OwnRing, [acceptance_on, off, acceptance_off, ..]) => {
                (off, acceptance_on / acceptance_off)
            }
            (Self::RingSumsWithAlpha, [background, alphas, off, ..]) => {
                (off, if !is_noise(off) & (background > 0.0) { background / off } else { alphas })
            }
        };
        let positive = |count: f64| if count > 0.0 { count } else { 0.0 };
        [positive(on), positive(n_off), alpha]
    }

    /// `out` has n_on, n_off and alpha, which may be empty.
    pub(super) fn combine_all(self, sums: [&[f64]; MAX_TERMS], has_data: &[bool], out: [&mut [f64]; 3]) {
        let [n_on, n_off, alpha] = out;
        // Slices of one length, by index, are what the compiler vectorises.
        let len = has_data.len();
        dispatch!(Level::new(), _ => by_rule!(self, rule => {
            let [_, a, b, c, d, e, f] = sums;
            let (a, b, c, d, e, f) = (&a[..len], &b[..len], &c[..len], &d[..len], &e[..len], &f[..len]);
            let (n_on, n_off, has_data) = (&mut n_on[..len], &mut n_off[..len], &has_data[..len]);
            for at in 0..len {
                let [on, off, _] = rule.combine([0.0, a[at], b[at], c[at], d[at], e[at], f[at]]);
                (n_on[at], n_off[at]) = (if has_data[at] { on } else { f64::NAN }, off);
            }
            for at in 0..len.min(alpha.len()) {
                alpha[at] = rule.combine([0.0, a[at], b[at], c[at], d[at], e[at], f[at]])[2];
            }
        }));
    }
}

/// Gives each rule its own copy of a loop, which can then vectorise.
macro_rules! by_rule {
    ($chosen:expr, $rule:ident => $body:block) => {
        match $chosen {
            $rule @ Rule::OneAlpha(_) => $body,
            $rule @ Rule::VaryingAlpha => $body,
            $rule @ Rule::RingSumsWithAcceptances => $body,
            $rule @ Rule::RingSumsWithAlpha => $body,
            $rule @ Rule::OwnRing => $body,
        }
    };
}
pub(super) use by_rule;
