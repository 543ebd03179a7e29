//! Decodes stored numbers: byte order, scale, zero offset and no-data markers.

use super::Header;
use crate::Result;
use crate::error::bad;
use fearless_simd::{Level, dispatch};

/// HEALPix's mark of no data. healpy also leaves it in the images that it projects.
const UNSEEN: f64 = -1.6375e30;

/// f32 or f64.
pub trait Sample: num_traits::Float + num_traits::ToBytes + bytemuck::Pod + Default {
    fn from_f64(value: f64) -> Self;
}

impl Sample for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as Self
    }
}

impl Sample for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Logical,
    U8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Format {
    pub fn from_bitpix(header: &Header, keyword: &str) -> Result<Self> {
        match header.integer(keyword)?.ok_or_else(|| bad!("the header lacks {keyword}"))? {
            8 => Ok(Self::U8),
            16 => Ok(Self::I16),
            32 => Ok(Self::I32),
            64 => Ok(Self::I64),
            -32 => Ok(Self::F32),
            -64 => Ok(Self::F64),
            other => Err(bad!("{keyword} = {other} is no FITS number format")),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Logical | Self::U8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Encoding {
    pub format: Format,
    scale: f64,
    pub zero: f64,
    null: Option<i64>,
    /// The stored value that a HEALPix table's `BAD_DATA` card names, or NaN.
    bad: f64,
}

impl Encoding {
    /// Reads the scale, the zero and the null value from the cards with these keywords.
    pub fn new(format: Format, header: &Header, [scale, zero, null]: [&str; 3]) -> Result<Self> {
        let encoding = Self {
            format,
            scale: header.real(scale)?.unwrap_or(1.0),
            zero: header.real(zero)?.unwrap_or(0.0),
            null: if format.is_float() { None } else { header.integer(null)? },
            bad: header.real("BAD_DATA")?.unwrap_or(f64::NAN),
        };
        if encoding.scale == 0.0 {
            return Err(bad!("{scale} = 0 would give every pixel the same value"));
        }
        Ok(encoding)
    }

    /// Whether f32 holds every value exactly.
    pub fn fits_f32(&self) -> bool {
        self.scale == 1.0
            && match self.format {
                Format::Logical | Format::U8 | Format::I16 => {
                    self.zero.fract() == 0.0 && self.zero.abs() < 1e6
                }
                Format::F32 => self.zero == 0.0,
                Format::I32 | Format::I64 | Format::F64 => false,
            }
    }

    /// Decodes one value from every `stride` bytes. No data becomes NaN.
    pub fn decode<T: Sample>(&self, bytes: &[u8], stride: usize, out: &mut [T]) {
        dispatch!(Level::new(), _ => self.decode_inlined(bytes, stride, out));
    }

    pub fn blank<T: Sample>(&self, values: &mut [T]) {
        let bad = self.bad::<T>();
        dispatch!(Level::new(), _ => for value in values {
            *value = if is_unseen(*value) | (*value == bad) { T::nan() } else { *value };
        });
    }

    fn bad<T: Sample>(&self) -> T {
        T::from_f64(if self.format == Format::F32 { f64::from(self.bad as f32) } else { self.bad })
    }

    #[inline(always)]
    fn decode_inlined<T: Sample>(&self, bytes: &[u8], stride: usize, out: &mut [T]) {
        let (scale, zero, bad) = (T::from_f64(self.scale), T::from_f64(self.zero), self.bad::<T>());
        let unless = |no_data: bool, stored: f64| {
            let stored = T::from_f64(stored);
            if no_data | (stored == bad) { T::nan() } else { stored * scale + zero }
        };
        let float = |stored: f64| unless(is_unseen(T::from_f64(stored)), stored);
        let (null, narrow_null) = (self.null, self.null.and_then(|null| i32::try_from(null).ok()));
        let integer = |stored: i32| unless(Some(stored) == narrow_null, f64::from(stored));
        match self.format {
            Format::Logical => each(bytes, stride, out, |[byte]| unless(byte == 0, f64::from(byte == b'T'))),
            Format::U8 => each(bytes, stride, out, |[byte]| integer(byte.into())),
            Format::I16 => each(bytes, stride, out, |bytes| integer(i16::from_be_bytes(bytes).into())),
            Format::I32 => each(bytes, stride, out, |bytes| integer(i32::from_be_bytes(bytes))),
            // FITS stores a u64 minus 2^63. Adding that back in f64 would round counts to multiples of 1024.
            Format::I64 if self.zero == 2_f64.powi(63) && self.scale == 1.0 => {
                each(bytes, stride, out, |bytes| {
                    let stored = i64::from_be_bytes(bytes);
                    if Some(stored) == null {
                        T::nan()
                    } else {
                        T::from_f64(stored.abs_diff(i64::MIN) as f64)
                    }
                })
            }
            Format::I64 => each(bytes, stride, out, |bytes| {
                let stored = i64::from_be_bytes(bytes);
                unless(Some(stored) == null, stored as f64)
            }),
            Format::F32 => each(bytes, stride, out, |bytes| float(f32::from_be_bytes(bytes).into())),
            Format::F64 => each(bytes, stride, out, |bytes| float(f64::from_be_bytes(bytes))),
        }
    }
}

#[inline(always)]
fn is_unseen<T: Sample>(value: T) -> bool {
    (value - T::from_f64(UNSEEN)).abs() < T::from_f64(UNSEEN * -1e-5)
}

#[inline(always)]
fn each<const N: usize, T>(bytes: &[u8], stride: usize, out: &mut [T], decode: impl Fn([u8; N]) -> T) {
    let mut packed = [[0; N]; 256];
    let tile = if stride == N { out.len().max(1) } else { packed.len() };
    for (out, bytes) in out.chunks_mut(tile).zip(bytes.chunks(tile * stride)) {
        let mut stored = bytes.as_chunks().0;
        if stride > N {
            // Pack strided values first, so that decoding vectorises. The last row may be shorter than `stride`.
            for (index, packed) in packed.iter_mut().enumerate().take(out.len()) {
                packed.copy_from_slice(&bytes[index * stride..index * stride + N]);
            }
            stored = &packed;
        }
        for index in 0..out.len().min(stored.len()) {
            out[index] = decode(stored[index]);
        }
    }
}
