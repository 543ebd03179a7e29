//! Walking through a file's HDUs from start to end, compressed or not.

use super::card::CARD_BYTES;
use super::compression::Compression;
use super::{Card, Hdu, Header, RECORD};
use crate::Result;
use crate::error::{Context, bad};
use crate::observer::Control;
use crate::storage::{Cursor, Storage};
use std::fs::File;
use std::io::{Read, Write};

/// The limit for all of a file's headers together: about 200,000 cards.
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// A 65,536² float64 image is half of this.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;
/// Some writers leave padding after the last HDU, but none this much.
const MAX_TRAILING_BYTES: u64 = 1 << 20;

pub(super) trait Stream {
    /// The next record, or what there is of it.
    fn record(&mut self) -> Result<Vec<u8>>;
    /// Skips `bytes` bytes. Returns false if the stream ends first.
    fn skip(&mut self, bytes: u64) -> Result<bool>;
}

/// It stops before the data of an HDU that `is_last`.
pub(super) fn read_hdus(stream: &mut impl Stream, is_last: fn(&Hdu) -> bool) -> Result<Vec<Hdu>> {
    let mut hdus = vec![];
    let (mut position, mut header_bytes) = (0, 0);
    loop {
        let number = hdus.len();
        let mut record = stream.record()?;
        if number == 0 && record.is_empty() {
            return Err(bad!("the file is empty"));
        } else if number == 0 && !record.starts_with(b"SIMPLE  =") {
            return Err(bad!("not a FITS file, plain or compressed with gzip, bzip2 or xz"));
        } else if number > 0
            && (record.is_empty() || !b"XTENSION".starts_with(&record[..record.len().min(8)]))
        {
            return Ok(hdus);
        }

        let header_start = position;
        let mut cards = vec![];
        loop {
            if record.len() < RECORD as usize {
                return Err(bad!("the file is truncated in the header of HDU {number}"));
            }
            position += RECORD;
            header_bytes += RECORD;
            if header_bytes > MAX_HEADER_BYTES {
                return Err(bad!("its headers exceed the limit of {} MiB", MAX_HEADER_BYTES >> 20));
            }
            let before = cards.len();
            cards.extend(
                record.chunks(CARD_BYTES).map(Card::from_bytes).take_while(|card| card.keyword() != "END"),
            );
            if (cards.len() - before) * CARD_BYTES < record.len() {
                break;
            }
            record = stream.record()?;
        }

        let hdu = Hdu::new(number, Header::new(cards), header_start, position)
            .about(format_args!("HDU {number}"))?;
        if is_last(&hdu) {
            hdus.push(hdu);
            return Ok(hdus);
        } else if !stream.skip(hdu.data_bytes)? {
            return Err(bad!(
                "the file is truncated: HDU {number} should hold {} bytes of data",
                hdu.data_bytes
            ));
        }
        // The last HDU's padding may be missing, at no loss.
        let padded = hdu.data_bytes.next_multiple_of(RECORD);
        stream.skip(padded - hdu.data_bytes)?;
        position += padded;
        hdus.push(hdu);
    }
}

impl Stream for Cursor<'_> {
    fn record(&mut self) -> Result<Vec<u8>> {
        let mut record = Vec::with_capacity(RECORD as usize);
        self.take(RECORD).read_to_end(&mut record)?;
        Ok(record)
    }

    fn skip(&mut self, bytes: u64) -> Result<bool> {
        let left = self.storage.size()?.saturating_sub(self.position);
        self.position += bytes.min(left);
        Ok(bytes <= left)
    }
}

/// Unpacks only as much as the headers declare, so that a decompression bomb is refused early.
pub(super) struct Inflater<'a> {
    compression: Compression,
    decoder: Box<dyn Read + 'a>,
    most_bytes: u64,
    position: u64,
    buffer: Vec<u8>,
    unpacked: File,
    control: Control<'a>,
}

impl<'a> Inflater<'a> {
    pub fn new(file: &'a dyn Storage, compression: Compression, control: Control<'a>) -> Result<Self> {
        Ok(Self {
            compression,
            decoder: compression.decoder(file),
            most_bytes: compression.most_unpacked(file.size()?),
            position: 0,
            buffer: vec![0; 1 << 18],
            unpacked: temporary_file()?,
            control,
        })
    }

    /// Reads on to the end, where the stream's own checksum is tested.
    pub fn finish(mut self) -> Result<File> {
        if self.skip(MAX_TRAILING_BYTES)? {
            return Err(bad!("the {} stream goes on far past the last HDU", self.compression));
        }
        Ok(self.unpacked)
    }

    fn inflate(&mut self, most: u64) -> Result<&[u8]> {
        self.control.proceed()?;
        let room = self.buffer.len().min(most as usize);
        let mut filled = 0;
        while filled < room {
            match self
                .decoder
                .read(&mut self.buffer[filled..room])
                .about(format_args!("the {} stream is truncated or damaged", self.compression))?
            {
                0 => break,
                count => filled += count,
            }
        }
        self.unpacked.write_all(&self.buffer[..filled]).about(unpacking())?;
        self.position += filled as u64;
        Ok(&self.buffer[..filled])
    }
}

impl Stream for Inflater<'_> {
    fn record(&mut self) -> Result<Vec<u8>> {
        Ok(self.inflate(RECORD)?.to_vec())
    }

    fn skip(&mut self, bytes: u64) -> Result<bool> {
        let end = self.position + bytes;
        check_unpacked_size(end)?;
        if bytes > MAX_TRAILING_BYTES && end > self.most_bytes {
            return Ok(false);
        }
        while self.position < end && !self.inflate(end - self.position)?.is_empty() {}
        Ok(self.position == end)
    }
}

pub(super) fn check_unpacked_size(bytes: u64) -> Result<()> {
    if bytes > MAX_UNPACKED_BYTES {
        return Err(bad!(
            "it would unpack to {} GiB, over the limit of {} GiB",
            bytes.div_ceil(1 << 30),
            MAX_UNPACKED_BYTES >> 30
        ));
    }
    Ok(())
}

/// An unnamed file, so that nothing is left behind after a crash.
pub(super) fn temporary_file() -> Result<File> {
    tempfile::tempfile().about(unpacking())
}

pub(super) fn unpacking() -> impl std::fmt::Display {
    std::fmt::from_fn(|f| {
        write!(f, "cannot unpack it into {} (set TMPDIR to choose a folder)", std::env::temp_dir().display())
    })
}
