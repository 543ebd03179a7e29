//! Finds input values that are out of bounds. A pixel with no data in some input is never refused.

use crate::backend::{MAX_ALPHA, MAX_COUNT, MIN_ALPHA, MODEL_ALPHA, Pixels, Values, is_noise};
use crate::error::bad;
use crate::maps::{Block, Geometry};
use crate::{Error, Result};
use fearless_simd::{Level, dispatch};
use std::fmt;

/// Counts at or below this are refused. Negative ones above it are noise from an FFT or lossy compression.
const NEGATIVE_FROM: f64 = -0.5;
/// With less than half an off count, an alpha above this comes from dividing by rounding noise.
const ALPHA_OVER_NOISE: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Field {
    On,
    Off,
    Alpha,
    /// As off counts.
    Model,
}

pub(crate) struct Fault {
    pub index: usize,
    pub field: Field,
    pub value: f64,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = Shortest(self.value);
        match (self.field, self.value < 0.0) {
            (Field::Model, true) => write!(f, "the model {value} is negative"),
            (Field::Model, false) => write!(f, "the model is over the limit of {MAX_COUNT:e}"),
            (Field::Alpha, true) => write!(f, "the value {value} is negative"),
            (Field::Alpha, false) => alpha_outside_limits(self.value).fmt(f),
            (_, true) => write!(f, "the count {value} is negative"),
            (_, false) => write!(f, "the count {value} is over the limit of {MAX_COUNT:e}"),
        }
    }
}

/// Displays a value without the spurious digits that widening it from float32 adds.
struct Shortest(f64);

impl fmt::Display for Shortest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let narrow = self.0 as f32;
        let text = if f64::from(narrow) == self.0 && self.0.abs() < 1e7 {
            format!("{narrow:?}")
        } else {
            format!("{:?}", self.0)
        };
        f.write_str(text.strip_suffix(".0").unwrap_or(&text))
    }
}

pub(crate) fn check_scalar_alpha(alpha: f64) -> Result<()> {
    (MIN_ALPHA..=MAX_ALPHA).contains(&alpha).ok_or_else(|| alpha_outside_limits(alpha))
}

fn alpha_outside_limits(alpha: f64) -> Error {
    bad!("alpha = {} is outside the limits of {MIN_ALPHA:e} to {MAX_ALPHA:e}", Shortest(alpha))
}

/// Where a whole ring is excluded, gammapy's FFT leaves noise of either sign in the off counts and in their
/// acceptance, and its map of alpha has the largest float in place of infinity.
fn has_no_off_exposure(n_off: f64, alpha: f64) -> bool {
    if n_off == 0.0 {
        !(-ALPHA_OVER_NOISE..=MAX_ALPHA).contains(&alpha) && !alpha.is_nan()
    } else {
        (n_off.abs() < -NEGATIVE_FROM && alpha.abs() > ALPHA_OVER_NOISE)
            || (is_noise(n_off.abs()) && alpha < 0.0)
    }
}

/// The indices of pixels with no off exposure, perhaps repeated. They include noisy off counts near a huge alpha,
/// since after a sum over energy, noise divided by noise can look like a good alpha.
pub fn without_off_exposure(n_off: Values, alpha: Values, len: usize) -> impl Iterator<Item = usize> {
    const CLOSE: usize = 3;
    (0..len).filter(move |&index| has_no_off_exposure(n_off.get(index), alpha.get(index))).flat_map(
        move |index| {
            let reach = if alpha.get(index).abs() > ALPHA_OVER_NOISE { CLOSE } else { 0 };
            let is_bare_noise =
                move |other: usize| n_off.get(other) != 0.0 && is_noise(n_off.get(other).abs());
            (index.saturating_sub(reach)..len.min(index + reach + 1))
                .filter(move |&other| other == index || is_bare_noise(other))
        },
    )
}

/// A fast, branchless test that rules out missing off exposure in nearly every block.
pub fn may_lack_off_exposure(alpha: Values) -> bool {
    #[inline(always)]
    fn any<T: crate::fits::Sample>(alphas: &[T]) -> bool {
        let is_odd = |alpha: T| {
            (alpha < T::zero()) | (alpha > T::from_f64(ALPHA_OVER_NOISE)) & (alpha < T::infinity())
        };
        alphas.iter().fold(false, |any, &alpha| any | is_odd(alpha))
    }
    dispatch!(Level::new(), _ => match alpha {
        Values::Scalar(_) => false,
        Values::F32(alphas) => any(alphas),
        Values::F64(alphas) => any(alphas),
    })
}

/// Checks summed counts, which can exceed the limits even if every term is within them.
pub fn check_sums(sums: Pixels, geometry: &Geometry, block: &Block) -> Result<()> {
    first_fault(sums, block.len()).map_or(Ok(()), |fault| {
        Err(bad!("{}: after summing, {fault}", geometry.locate(block.position(fault.index))))
    })
}

/// The first of `len` pixels that has data and a value out of bounds.
pub(crate) fn first_fault(pixels: Pixels, len: usize) -> Option<Fault> {
    let (alpha, off) =
        if pixels.has_model() { (Values::Scalar(1.0), Field::Model) } else { (pixels.alpha, Field::Off) };
    let fields = [(Field::Alpha, alpha), (Field::On, pixels.n_on), (off, pixels.n_off)];
    if !fields.iter().any(|&(field, values)| may_be_at_fault(field, values)) {
        return None;
    }
    (0..len).find_map(|index| {
        let values = fields.map(|(field, values)| (field, values.get(index)));
        let has_data = values.iter().all(|(_, value)| value.is_finite()) && values[0].1 != 0.0;
        let (field, value) =
            values.into_iter().find(|&(field, value)| has_data && is_outside(field, value))?;
        Some(Fault { index, field, value })
    })
}

/// A fast, branchless test that rules out a fault in nearly every block.
fn may_be_at_fault(field: Field, values: Values) -> bool {
    dispatch!(Level::new(), _ => match values {
        Values::Scalar(value) => is_outside(field, value),
        Values::F32(values) => values.iter().fold(false, |any, &value| any | is_outside(field, value)),
        Values::F64(values) => values.iter().fold(false, |any, &value| any | is_outside(field, value)),
    })
}

#[inline(always)]
fn is_outside<T: crate::fits::Sample>(field: Field, value: T) -> bool {
    let bound = T::from_f64;
    match field {
        Field::Alpha => (value < bound(MIN_ALPHA)) & (value != T::zero()) | (value > bound(MAX_ALPHA)),
        Field::Model => (value < T::zero()) | (value > bound(MAX_COUNT / MODEL_ALPHA)),
        Field::On | Field::Off => (value <= bound(NEGATIVE_FROM)) | (value > bound(MAX_COUNT)),
    }
}
