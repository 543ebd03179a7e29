//! Z_Bi for one group of lanes, for callers with too few groups to gain from the queue in `significance`.

use super::likelihood::{Split, ln_likelihood_ratio, signed_root};
use super::series::z_from_series;
use super::tail::{beta_split, ln_tail, oriented_fraction, quantile};
use crate::backend::constants::SERIES_FROM;
use crate::backend::lanes::{Lanes, Mask};
use fearless_simd::prelude::*;

#[inline(always)]
pub(super) fn z_pl<S: Simd>(split: Split<S>) -> Lanes<S> {
    signed_root(ln_likelihood_ratio(split), split.residual)
}

/// Only the `wanted` lanes of the result mean anything. Those lanes must have on counts.
#[inline(never)]
pub(super) fn z_bi<S: Simd>(simd: S, split: &Split<S>, z_pl: Lanes<S>, wanted: Mask<S>) -> Lanes<S> {
    simd.vectorize(
        #[inline(always)]
        || {
            let large = split.a.min(split.b).simd_ge(SERIES_FROM);
            let mut z = z_pl;
            if (large & wanted).any_true() {
                z = z_from_series(split, z_pl, large & wanted);
            }
            if (!large & wanted).any_true() {
                let split = beta_split(Split { a: split.a.max(1.0), ..*split });
                z = large.select(
                    z,
                    quantile(ln_tail(split, ln_likelihood_ratio(split), oriented_fraction(split))),
                );
            }
            z
        },
    )
}
