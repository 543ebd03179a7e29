//! Reading a block of every input, and cleaning it into n_on, n_off and alpha.

use super::Factor;
use super::limits::{Fault, Field, first_fault};
use crate::backend::{Pixels, Values};
use crate::error::{bad, try_resize};
use crate::fits::Sample;
use crate::maps::{Block, Geometry, Reader};
use crate::{Error, Result};
use fearless_simd::{Level, dispatch};

pub(super) struct Inputs {
    pub geometry: Geometry,
    pub on: Reader,
    pub off: Reader,
    pub off_is_background: bool,
    /// The numerator and the denominator.
    pub alpha: [Factor<Reader>; 2],
    /// What their units leave over, such as 3600 for hours over seconds.
    pub alpha_scale: f64,
    pub masks: Vec<Reader>,
}

/// One thread's memory for reading. Each buffer holds f32 or f64.
#[derive(Default)]
pub(super) struct ReadBuffers {
    raw: Vec<u8>,
    on: Vec<f64>,
    off: Vec<f64>,
    alpha: Vec<f64>,
    spare: Vec<f64>,
}

impl Inputs {
    fn alpha_maps(&self) -> impl Iterator<Item = &Reader> {
        self.alpha.iter().filter_map(Factor::as_map)
    }

    pub fn alpha_varies(&self) -> bool {
        self.alpha_maps().next().is_some()
    }

    pub fn alpha_varies_by_plane(&self) -> bool {
        self.alpha_maps().any(|map| map.planes > 1)
    }

    pub fn read<'a>(&self, block: &Block, buffers: &'a mut ReadBuffers) -> Result<Pixels<'a>> {
        let ReadBuffers { raw, on, off, alpha, spare } = buffers;
        let n_on = if self.on.fits_f32() {
            Values::F32(self.read_masked_on(block, raw, on, spare)?)
        } else {
            Values::F64(self.read_masked_on(block, raw, on, spare)?)
        };
        let alpha = match &self.alpha {
            [Factor::Number(numerator), Factor::Number(denominator)] => {
                Values::Scalar(numerator / denominator)
            }
            [Factor::Map(map), Factor::Number(1.0)] if self.alpha_scale == 1.0 => {
                read_values(map, block, raw, alpha)?
            }
            [numerator, denominator] => {
                let ratios = read_factor(numerator, block, raw, alpha)?;
                // Two negative factors must not pass for a good alpha.
                update(ratios, read_factor(denominator, block, raw, spare)?, |top, bottom| {
                    (top / bottom * self.alpha_scale).copysign(top.min(bottom))
                });
                Values::F64(ratios)
            }
        };
        let n_off = if self.off_is_background {
            let counts = read_as::<f64>(&self.off, block, raw, off)?;
            let alphas = try_resize(spare, block.len())?;
            alpha.copy_to(alphas);
            update(
                counts,
                alphas,
                |background, alpha| if alpha == 0.0 { f64::NAN } else { background / alpha },
            );
            Values::F64(counts)
        } else {
            read_values(&self.off, block, raw, off)?
        };

        let pixels = Pixels { n_on, n_off, alpha };
        first_fault(pixels, block.len()).map_or(Ok(pixels), |fault| Err(self.blame(fault, block)))
    }

    /// No data in one input is no data in all, so the masks need only mark the on counts.
    fn read_masked_on<'a, T: Sample>(
        &self,
        block: &Block,
        raw: &mut Vec<u8>,
        on: &'a mut Vec<f64>,
        spare: &mut Vec<f64>,
    ) -> Result<&'a [T]> {
        let counts = read_as::<T>(&self.on, block, raw, on)?;
        self.geometry.blank_off_sky(block, counts);
        for mask in &self.masks {
            if mask.fits_f32() {
                update(counts, read_as::<f32>(mask, block, raw, spare)?, masked);
            } else {
                update(counts, read_as::<f64>(mask, block, raw, spare)?, masked);
            }
        }
        Ok(counts)
    }

    /// Names the file behind a fault, and the value as that file has it.
    fn blame(&self, mut fault: Fault, block: &Block) -> Error {
        let (plane, pixel) = block.position(fault.index);
        let mut maps: Vec<&Reader> = match fault.field {
            Field::On => vec![&self.on],
            Field::Off => vec![&self.off],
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
        let divided = if fault.field == Field::Off && self.off_is_background {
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

/// In f32 where that loses nothing, which halves the memory traffic.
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

fn read_factor<'a>(
    factor: &Factor<Reader>,
    block: &Block,
    raw: &mut Vec<u8>,
    buffer: &'a mut Vec<f64>,
) -> Result<&'a mut [f64]> {
    match factor {
        Factor::Map(map) => read_as(map, block, raw, buffer),
        Factor::Number(number) => {
            let values = try_resize(buffer, block.len())?;
            values.fill(*number);
            Ok(values)
        }
    }
}

fn masked<T: Sample, Mask: Sample>(count: T, mask: Mask) -> T {
    if mask.is_finite() & (mask != Mask::zero()) { count } else { T::nan() }
}

fn update<T: Copy, U: Copy>(values: &mut [T], others: &[U], combine: impl Fn(T, U) -> T) {
    dispatch!(Level::new(), _ => values.iter_mut().zip(others).for_each(|(value, &other)| *value = combine(*value, other)));
}
