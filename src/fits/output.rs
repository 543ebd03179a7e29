//! Writing a FITS file, with its data in any order and from any thread.

use super::{Card, RECORD, cfitsio, checksum};
use crate::Result;
use crate::storage::Storage;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// An HDU to be written.
pub struct NewHdu {
    /// Every card except `DATASUM`, `CHECKSUM` and `END`.
    pub cards: Vec<Card>,
    pub data_bytes: u64,
}

impl NewHdu {
    /// An image HDU of float32, or of float64 if `wide`.
    pub fn image(primary: bool, axes: &[usize], wide: bool) -> Self {
        let value_bytes: u8 = if wide { 8 } else { 4 };
        let mut cards = vec![
            if primary { Card::yes("SIMPLE") } else { Card::word("XTENSION", "IMAGE", "") },
            Card::integer("BITPIX", -8 * i32::from(value_bytes)),
            Card::size("NAXIS", axes.len()),
        ];
        cards.extend((1..).zip(axes).map(|(axis, &len)| Card::size(&format!("NAXIS{axis}"), len)));
        cards.extend(if primary {
            vec![Card::yes("EXTEND")]
        } else {
            vec![Card::size("PCOUNT", 0), Card::size("GCOUNT", 1)]
        });
        let pixels = if axes.is_empty() { 0 } else { axes.iter().product() };
        Self { cards, data_bytes: pixels as u64 * u64::from(value_bytes) }
    }

    fn header(&self, data_sum: u32) -> Vec<u8> {
        let with_checksum = |checksum: &str| {
            let closing = [
                Card::word("DATASUM", &data_sum.to_string(), ""),
                Card::word("CHECKSUM", checksum, ""),
                Card::from_bytes(b"END"),
            ];
            let mut bytes: Vec<u8> =
                self.cards.iter().chain(&closing).flat_map(Card::as_bytes).copied().collect();
            bytes.resize(bytes.len().next_multiple_of(RECORD as usize), b' ');
            bytes
        };
        let sum = checksum::add(checksum::sum(&with_checksum(&"0".repeat(16))), data_sum);
        with_checksum(&cfitsio::encode_checksum(sum))
    }
}

struct Placed {
    hdu: NewHdu,
    header_start: u64,
    data_start: u64,
    data_sum: AtomicU32,
}

pub struct Output {
    storage: Arc<dyn Storage>,
    hdus: Vec<Placed>,
}

impl Output {
    pub fn create(storage: Arc<dyn Storage>, hdus: Vec<NewHdu>) -> Result<Self> {
        let mut end = 0;
        let place = |hdu: NewHdu| {
            let (header_start, data_start) = (end, end + hdu.header(0).len() as u64);
            end = data_start + hdu.data_bytes.next_multiple_of(RECORD);
            Placed { hdu, header_start, data_start, data_sum: AtomicU32::new(0) }
        };
        let hdus = hdus.into_iter().map(place).collect();
        storage.reserve(end)?;
        Ok(Self { storage, hdus })
    }

    /// Writes part of an HDU's data. For the checksum, write each byte once, and keep `offset` a multiple of four.
    pub fn write(&self, hdu: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        let placed = &self.hdus[hdu];
        let sum = checksum::sum(bytes);
        placed.data_sum.update(Ordering::Relaxed, Ordering::Relaxed, |total| checksum::add(total, sum));
        Ok(self.storage.write_all_at(bytes, placed.data_start + offset)?)
    }

    /// Writes the headers.
    pub fn finish(self) -> Result<()> {
        for placed in self.hdus {
            self.storage
                .write_all_at(&placed.hdu.header(placed.data_sum.into_inner()), placed.header_start)?;
        }
        Ok(())
    }
}

/// Writes a file from start to end, given each HDU's cards and data.
pub fn write_file(
    hdus: impl IntoIterator<Item = (Vec<Card>, Vec<u8>)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (cards, data) in hdus {
        out.write_all(&NewHdu { cards, data_bytes: data.len() as u64 }.header(checksum::sum(&data)))?;
        out.write_all(&data)?;
        out.write_all(&vec![0; data.len().next_multiple_of(RECORD as usize) - data.len()])?;
    }
    Ok(())
}
