//! The ones' complement sums of the `DATASUM` and `CHECKSUM` cards.

use super::{FitsFile, Hdu};
use crate::Result;
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use fearless_simd::{Level, dispatch};

/// The sum of big-endian 32-bit words, the last padded with zeros. Partial sums combine by [`add`] in any order.
pub(super) fn sum(bytes: &[u8]) -> u32 {
    let (words, rest) = bytes.as_chunks::<4>();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    // Short enough that the carries cannot overflow a u64.
    words.chunks(1 << 30).fold(u32::from_be_bytes(last), |total, words| {
        let wide: u64 =
            dispatch!(Level::new(), _ => words.iter().map(|&word| u64::from(u32::from_be_bytes(word))).sum());
        add(total, add((wide >> 32) as u32, wide as u32))
    })
}

pub(super) fn add(left: u32, right: u32) -> u32 {
    let (sum, carry) = left.overflowing_add(right);
    sum + u32::from(carry)
}

impl FitsFile {
    /// The keyword, `DATASUM` or `CHECKSUM`, whose value does not match the HDU's bytes, if any.
    pub fn wrong_checksum(&self, hdu: &Hdu, control: Control) -> Result<Option<&'static str>> {
        let (datasum, checksum) = (hdu.header.text("DATASUM"), hdu.header.text("CHECKSUM"));
        if datasum.is_none() && checksum.is_none() {
            return Ok(None);
        }
        // Padding is taken to be zeros. ASCII tables pad with spaces, but are never read.
        let data = self.sum_range(hdu.data_start, hdu.data_bytes, control)?;
        if datasum.is_some_and(|stated| stated.parse() != Ok(data)) {
            return Ok(Some("DATASUM"));
        }
        let header = self.sum_range(hdu.header_start, hdu.data_start - hdu.header_start, control)?;
        Ok((checksum.is_some() && add(header, data) != u32::MAX).then_some("CHECKSUM"))
    }

    fn sum_range(&self, start: u64, bytes: u64, control: Control) -> Result<u32> {
        let pieces = chunks(0..bytes as usize, 1 << 18);
        let sums = try_fold(pieces, control.threads, |(total, buffer): &mut (u32, Vec<u8>), piece| {
            buffer.resize(piece.len(), 0);
            self.bytes.read_exact_at(buffer, start + piece.start as u64)?;
            *total = add(*total, sum(buffer));
            control.proceed()
        })?;
        Ok(sums.into_iter().map(|(total, _)| total).fold(0, add))
    }
}
