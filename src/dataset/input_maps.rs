//! Reading a block of every input, and cleaning it into n_on, n_off and alpha.

use super::model;
use super::validation::{Fault, Field, first_fault, may_lack_off_exposure, without_off_exposure};
use crate::backend::sums::Summands;
use crate::backend::{Pixels, Values};
use crate::error::{bad, try_resize};
use crate::fits::Sample;
use crate::job::Factor;
use crate::maps::{Block, Geometry, Reader};
use crate::{Error, Result};
use fearless_simd::{Level, dispatch};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct InputMaps<'a> {
    pub geometry: Geometry,
    pub on: Reader<'a>,
    /// `None` if a ring is to make the off counts. They are then read as 0, and alpha as 1.
    pub off: Option<Reader<'a>>,
    pub off_kind: OffKind,
    /// The numerator and the denominator of alpha.
    pub alpha: [Factor<Reader<'a>>; 2],
    /// The factor on alpha from their units, such as 3600 for hours over seconds.
    pub alpha_scale: f64,
    /// Whether `alpha` holds two acceptances, and not alpha or tau.
    pub has_acceptances: bool,
    /// For each acceptance, the range of values that are rounding noise and are read as 0.
    pub acceptance_noise: [Option<RangeInclusive<f64>>; 2],
    /// For every pixel of every plane, the alpha that stands in for a lost one, or 0. Empty if none is lost.
    pub restored_alphas: Vec<f32>,
    /// What each plane's acceptance is multiplied by when planes are summed. Empty if all are 1.
    pub plane_weights: Vec<f64>,
    pub masks: Vec<Reader<'a>>,
    pub exclusion: Option<Reader<'a>>,
    /// Whether the numerator of alpha is the background's shape, and so has a sum of its own.
    pub sums_acceptance: bool,
    /// Whether a read has met counts where the model is 0.
    pub has_counts_without_model: AtomicBool,
}

/// What the off map holds.
#[derive(Clone, Copy, PartialEq)]
pub enum OffKind {
    Counts,
    /// alpha times the counts.
    Background,
    /// The expected counts. A model of one plane for a summed cube is shared equally by the summed planes.
    Model {
        shared_by: usize,
    },
}

/// One thread's memory for reading. Each buffer holds f32 or f64.
#[derive(Default)]
pub struct ReadBuffers {
    raw: Vec<u8>,
    pub on: OnBuffers,
    off: Vec<f64>,
    alpha: Vec<f64>,
    acceptance: Vec<f64>,
    spare: Vec<f64>,
}

/// The on counts of the latest block, and what masking them has shown.
#[derive(Default)]
pub struct OnBuffers {
    counts: Vec<f64>,
    usable: Vec<bool>,
    pub counts_without_model: f64,
}

impl InputMaps<'_> {
    fn alpha_maps(&self) -> impl Iterator<Item = &Reader<'_>> {
        self.alpha.iter().filter_map(Factor::as_map)
    }

    pub fn scalar_alpha(&self) -> Option<f64> {
        let [Factor::Number(numerator), Factor::Number(denominator)] = self.alpha else { return None };
        Some(numerator / denominator)
    }

    pub fn has_model(&self) -> bool {
        matches!(self.off_kind, OffKind::Model { .. })
    }

    pub fn alpha_varies_by_plane(&self) -> bool {
        self.alpha_maps().any(|map| map.planes > 1)
    }

    pub fn read<'a>(&self, block: &Block, buffers: &'a mut ReadBuffers) -> Result<Summands<'a>> {
        let ReadBuffers { raw, on, off, alpha, acceptance, spare } = buffers;
        let (acceptance, alpha) = self.read_alpha(block, raw, acceptance, alpha)?;
        let n_off = match (&self.off, self.off_kind) {
            (None, _) => Values::Scalar(0.0),
            (Some(map), OffKind::Model { shared_by: 1 }) if map.fits_f32() => {
                Values::F32(model::as_off_counts(read_as(map, block, raw, off)?, 1))
            }
            (Some(map), OffKind::Model { shared_by }) => {
                Values::F64(model::as_off_counts(read_as(map, block, raw, off)?, shared_by))
            }
            (Some(background), OffKind::Background) => {
                let counts = read_as::<f64>(background, block, raw, off)?;
                let alphas = try_resize(spare, block.len())?;
                alpha.copy_to(alphas);
                update(
                    counts,
                    alphas,
                    |background, alpha| if background == 0.0 { 0.0 } else { background / alpha },
                );
                Values::F64(counts)
            }
            (Some(counts), OffKind::Counts) => read_values(counts, block, raw, off)?,
        };
        let (n_on, usable) = if self.on.fits_f32() {
            let (counts, usable) = self.read_masked_on(block, [n_off, alpha], raw, spare, on)?;
            (Values::F32(counts), usable)
        } else {
            let (counts, usable) = self.read_masked_on(block, [n_off, alpha], raw, spare, on)?;
            (Values::F64(counts), usable)
        };

        let pixels = Pixels { n_on, n_off, alpha };
        let summands = Summands { pixels, acceptance, usable };
        first_fault(pixels, block.len()).map_or(Ok(summands), |fault| Err(self.blame(fault, block)))
    }

    /// The on acceptance, and alpha.
    fn read_alpha<'a>(
        &self,
        block: &Block,
        raw: &mut Vec<u8>,
        acceptance: &'a mut Vec<f64>,
        alpha: &'a mut Vec<f64>,
    ) -> Result<(Values<'a>, Values<'a>)> {
        let is_as_stored =
            self.alpha_scale == 1.0 && !self.has_acceptances && self.restored_alphas.is_empty();
        Ok(match &self.alpha {
            [Factor::Number(_), _] if self.off.is_none() => (Values::Scalar(1.0), Values::Scalar(1.0)),
            &[Factor::Number(numerator), Factor::Number(denominator)] => {
                (Values::Scalar(numerator), Values::Scalar(numerator / denominator))
            }
            _ if self.off.is_none() => {
                let (acceptances, ones) =
                    (self.read_factor(0, block, raw, acceptance)?, try_resize(alpha, block.len())?);
                // Alpha is 1, but takes over a missing or bad acceptance so that the checks see it.
                update(
                    ones,
                    acceptances,
                    |_, value: f64| if value > 0.0 && value.is_finite() { 1.0 } else { value },
                );
                (Values::F64(acceptances), Values::F64(ones))
            }
            [Factor::Map(map), Factor::Number(1.0)] if is_as_stored => {
                let values = read_values(map, block, raw, alpha)?;
                (values, values)
            }
            _ => {
                let tops = self.read_factor(0, block, raw, acceptance)?;
                let ratios = self.read_factor(1, block, raw, alpha)?;
                // Two negative factors must not pass for a good alpha.
                update(ratios, tops, |bottom, top| {
                    (top / bottom * self.alpha_scale).copysign(top.min(bottom))
                });
                for (plane, ratios) in block.planes.clone().zip(ratios.chunks_mut(block.pixels.len())) {
                    let first = plane * self.geometry.plane_pixels() + block.pixels.start;
                    let restored = self.restored_alphas.get(first..).unwrap_or_default();
                    update(
                        ratios,
                        restored,
                        |own, restored| if restored > 0.0 { restored.into() } else { own },
                    );
                }
                (Values::F64(tops), Values::F64(ratios))
            }
        })
    }

    /// Reads the numerator (`place` 0) or the denominator (1) of alpha.
    pub fn read_factor<'a>(
        &self,
        place: usize,
        block: &Block,
        raw: &mut Vec<u8>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<&'a mut [f64]> {
        let values = try_resize(buffer, block.len())?;
        match &self.alpha[place] {
            Factor::Map(map) => map.read(block, raw, values)?,
            Factor::Number(number) => values.fill(*number),
        }
        if let Some((least, most)) = self.acceptance_noise[place].clone().map(RangeInclusive::into_inner) {
            dispatch!(Level::new(), _ => for value in values.iter_mut() {
                *value = if (*value >= least) & (*value <= most) { 0.0 } else { *value };
            });
        }
        Ok(values)
    }

    /// No data in one input is no data in all, so the masks need only mark the on counts.
    fn read_masked_on<'a, T: Sample>(
        &self,
        block: &Block,
        [n_off, alpha]: [Values; 2],
        raw: &mut Vec<u8>,
        spare: &mut Vec<f64>,
        OnBuffers { counts: on, usable, counts_without_model }: &'a mut OnBuffers,
    ) -> Result<(&'a [T], &'a [bool])> {
        let counts = read_as::<T>(&self.on, block, raw, on)?;
        self.geometry.blank_off_sky(block, counts);
        if self.off.is_some() && may_lack_off_exposure(alpha) {
            without_off_exposure(n_off, alpha, counts.len()).for_each(|index| counts[index] = T::nan());
        }
        for mask in &self.masks {
            if mask.fits_f32() {
                update(counts, read_as::<f32>(mask, block, raw, spare)?, masked);
            } else {
                update(counts, read_as::<f64>(mask, block, raw, spare)?, masked);
            }
        }
        usable.clear();
        if let Some(exclusion) = &self.exclusion {
            let values = read_as::<f64>(exclusion, block, raw, spare)?;
            usable.extend(values.iter().map(|&value| value.is_finite() & (value != 0.0)));
            update(counts, values, |count, value| if value.is_finite() { count } else { T::nan() });
        }
        if self.has_model() {
            *counts_without_model = model::blank_where_zero(counts, n_off);
            if *counts_without_model > 0.0 {
                self.has_counts_without_model.store(true, Relaxed);
            }
        }
        Ok((counts, usable))
    }

    /// Names the file behind a fault, and the value as that file has it.
    fn blame(&self, mut fault: Fault, block: &Block) -> Error {
        let (plane, pixel) = block.position(fault.index);
        let mut maps: Vec<&Reader> = match fault.field {
            Field::On => vec![&self.on],
            Field::Off | Field::Model => self.off.iter().collect(),
            Field::Alpha => self.alpha_maps().collect(),
        };
        let stored_if_negative = |map: &Reader| {
            let mut value = [0.0];
            map.read(&Block { planes: plane..plane + 1, pixels: pixel..pixel + 1 }, &mut vec![], &mut value)
                .ok()?;
            (value[0] < 0.0).then_some(value[0])
        };
        if let Some((map, value)) = maps.iter().find_map(|&map| Some((map, stored_if_negative(map)?))) {
            (maps, fault.value) = (vec![map], value);
        }
        let names: Vec<_> = maps.iter().map(|map| map.spec.to_string()).collect();
        let divided = if fault.field == Field::Off && self.off_kind == OffKind::Background {
            " (n_off is this over alpha)"
        } else {
            ""
        };
        bad!("{}: {}: {fault}{divided}", names.join(" and "), self.geometry.locate((plane, pixel)))
    }
}

fn read_as<'a, T: Sample>(
    map: &Reader,
    block: &Block,
    raw: &mut Vec<u8>,
    buffer: &'a mut Vec<f64>,
) -> Result<&'a mut [T]> {
    let words = try_resize(buffer, (block.len() * size_of::<T>()).div_ceil(size_of::<f64>()))?;
    let values = &mut bytemuck::cast_slice_mut(words)[..block.len()];
    map.read(block, raw, values)?;
    Ok(values)
}

/// Reads as f32 where that loses nothing, which halves the memory traffic.
fn read_values<'a>(
    map: &Reader,
    block: &Block,
    raw: &mut Vec<u8>,
    buffer: &'a mut Vec<f64>,
) -> Result<Values<'a>> {
    Ok(if map.fits_f32() {
        Values::F32(read_as(map, block, raw, buffer)?)
    } else {
        Values::F64(read_as(map, block, raw, buffer)?)
    })
}

fn masked<T: Sample, Mask: Sample>(count: T, mask: Mask) -> T {
    if mask.is_finite() & (mask != Mask::zero()) { count } else { T::nan() }
}

fn update<T: Copy, U: Copy>(values: &mut [T], others: &[U], combine: impl Fn(T, U) -> T) {
    dispatch!(Level::new(), _ => values.iter_mut().zip(others).for_each(|(value, &other)| *value = combine(*value, other)));
}
