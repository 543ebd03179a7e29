//! Turning one compressed tile back into the bytes that a plain image would hold.

use super::Header;
use super::cfitsio::{self, damaged};
use super::encoding::Format;
use crate::Result;
use crate::error::{bad, try_resize};
use flate2::bufread::GzDecoder;
use std::io::Read;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Stored,
    Gzip { shuffled: bool },
    Rice { block: usize, value_bytes: usize },
    Plio { offset: i32 },
    Hcompress { smooth: bool },
}

/// How a tile of floats was rounded to integers.
#[derive(Clone, Copy)]
pub(super) struct Quantisation {
    pub scale: f64,
    pub zero: f64,
    pub null: Option<f64>,
    /// Where this tile starts in the standard's random sequence.
    pub dither: Option<usize>,
    pub keeps_zeros: bool,
}

pub(super) struct Tile {
    pub codec: Codec,
    pub format: Format,
    pub quantisation: Option<Quantisation>,
    pub width: usize,
}

impl Codec {
    pub fn new(header: &Header, zero: f64) -> Result<Self> {
        let parameter = |name: &str, default| match (1..10)
            .find(|number| header.word(&format!("ZNAME{number}")) == name)
        {
            Some(number) => header.size(&format!("ZVAL{number}"), None),
            None => Ok(default),
        };
        Ok(match header.word("ZCMPTYPE").as_str() {
            "NOCOMPRESS" => Self::Stored,
            "GZIP_1" => Self::Gzip { shuffled: false },
            "GZIP_2" => Self::Gzip { shuffled: true },
            "RICE_1" | "RICE_ONE" => {
                Self::Rice { block: parameter("BLOCKSIZE", 32)?, value_bytes: parameter("BYTEPIX", 4)? }
            }
            // PLIO cannot hold negative numbers, so unsigned images are stored without their offset.
            "PLIO_1" => Self::Plio { offset: if zero == 32768.0 { 32768 } else { 0 } },
            "HCOMPRESS_1" => Self::Hcompress {
                smooth: header.word("ZNAME2") == "SMOOTH"
                    && matches!(header.word("ZVAL2").as_str(), "1" | "T"),
            },
            other => return Err(bad!("tile compression '{other}' is not supported")),
        })
    }
}

impl Tile {
    /// Fills `out` with big-endian values.
    pub fn unpack(&self, input: &mut Vec<u8>, integers: &mut Vec<i32>, out: &mut [u8]) -> Result<()> {
        let len = out.len() / self.format.bytes();
        let integers = try_resize(integers, len)?;
        match self.codec {
            Codec::Stored | Codec::Gzip { .. } => {
                let bytes = self.inflate(input, len)?;
                if self.quantisation.is_none() && bytes.len() == out.len() {
                    out.copy_from_slice(&bytes);
                    return Ok(());
                } else if bytes.len() != len * size_of::<i32>() {
                    return Err(damaged());
                }
                integers
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(value, &bytes)| *value = i32::from_be_bytes(bytes));
            }
            Codec::Rice { block, value_bytes } => cfitsio::rice(input, value_bytes, block, integers)?,
            Codec::Hcompress { smooth } => cfitsio::hcompress(input, self.width, smooth, integers)?,
            Codec::Plio { offset } => {
                cfitsio::plio(input, integers)?;
                integers.iter_mut().for_each(|value| *value = value.saturating_sub(offset));
            }
        }
        let values = integers.iter().copied();
        match (self.format, self.quantisation) {
            (Format::F32, Some(rule)) => {
                store(out, rule.restore(values).map(|value| (value as f32).to_be_bytes()))
            }
            (Format::F64, Some(rule)) => store(out, rule.restore(values).map(f64::to_be_bytes)),
            // Lossy compression can overshoot the type's range.
            (Format::U8, None) => store(out, values.map(|value| [value.clamp(0, 255) as u8])),
            (Format::I16, None) => {
                store(out, values.map(|value| (value.clamp(-32768, 32767) as i16).to_be_bytes()))
            }
            (Format::I32, None) => store(out, values.map(i32::to_be_bytes)),
            (Format::I64, None) => store(out, values.map(|value| i64::from(value).to_be_bytes())),
            _ => return Err(bad!("its tiles hold a kind of number that does not suit ZBITPIX")),
        }
        Ok(())
    }

    /// The tile's bytes, gunzipped and unshuffled as needed. `len` is the number of pixels.
    fn inflate(&self, input: &[u8], len: usize) -> Result<Vec<u8>> {
        let Codec::Gzip { shuffled } = self.codec else { return Ok(input.to_vec()) };
        let most = len * self.format.bytes().max(size_of::<i32>());
        let mut bytes = vec![];
        bytes.try_reserve_exact(most + 1)?;
        GzDecoder::new(input).take(most as u64 + 1).read_to_end(&mut bytes).map_err(|_| damaged())?;
        if !shuffled || bytes.is_empty() || !bytes.len().is_multiple_of(len) {
            return Ok(bytes);
        }
        // GZIP_2 stores the first byte of every value, then every second byte, and so on.
        let size = bytes.len() / len;
        let mut natural = vec![];
        try_resize(&mut natural, bytes.len())?;
        for (place, plane) in bytes.chunks(len).enumerate() {
            natural.chunks_exact_mut(size).zip(plane).for_each(|(value, &byte)| value[place] = byte);
        }
        Ok(natural)
    }
}

fn store<const N: usize>(out: &mut [u8], values: impl Iterator<Item = [u8; N]>) {
    out.as_chunks_mut().0.iter_mut().zip(values).for_each(|(out, value)| *out = value);
}

/// The FITS standard's 10,000 random numbers.
static DITHER: LazyLock<Vec<f32>> = LazyLock::new(|| {
    const MODULUS: u64 = 2_147_483_647;
    let seeds = std::iter::successors(Some(16807), |seed| Some(seed * 16807 % MODULUS));
    seeds.take(10_000).map(|seed| (seed as f64 / MODULUS as f64) as f32).collect()
});

impl Quantisation {
    fn restore(self, integers: impl Iterator<Item = i32>) -> impl Iterator<Item = f64> {
        const EXACT_ZERO: i32 = -2_147_483_646;
        let seeds = DITHER.iter().cycle().skip(self.dither.unwrap_or(0) % DITHER.len());
        let randoms = seeds.flat_map(|seed| &DITHER[(seed * 500.0) as usize..]);
        integers.zip(randoms).map(move |(integer, &random)| match f64::from(integer) {
            stored if Some(stored) == self.null => f64::NAN,
            _ if self.keeps_zeros && integer == EXACT_ZERO => 0.0,
            stored if self.dither.is_some() => (stored - f64::from(random) + 0.5) * self.scale + self.zero,
            stored => stored * self.scale + self.zero,
        })
    }
}
