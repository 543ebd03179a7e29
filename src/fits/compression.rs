//! Files that are compressed as a whole.

use crate::storage::{Cursor, Storage};
use flate2::bufread::GzDecoder;
use std::io::{self, BufRead, BufReader, Read};

/// The xz decoder's memory limit. `xz -9` needs 65 MiB.
const MAX_XZ_KIB: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Compression {
    Gzip,
    Bzip2,
    Xz,
}

impl Compression {
    /// Detects the compression from the file's first bytes, not its name.
    pub fn of(file: &dyn Storage) -> io::Result<Option<Self>> {
        let mut magic = [0; 6];
        file.read_at(&mut magic, 0)?;
        Ok(match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0] => Some(Self::Xz),
            _ => None,
        })
    }

    pub fn decoder(self, file: &dyn Storage) -> Box<dyn Read + '_> {
        let packed = BufReader::with_capacity(1 << 15, Cursor::new(file));
        match self {
            Self::Gzip => Box::new(PaddedGzip(Some(GzDecoder::new(packed)))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, MAX_XZ_KIB)),
        }
    }

    /// An upper bound on the unpacked size of a file of `bytes` bytes.
    pub fn most_unpacked(self, bytes: u64) -> u64 {
        if self == Self::Gzip { bytes.saturating_mul(1032) } else { u64::MAX }
    }
}

/// Archives pad gzip files with zeros, which gzip allows and flate2's `MultiGzDecoder` refuses.
struct PaddedGzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for PaddedGzip<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(out)?;
            if count > 0 || out.is_empty() {
                return Ok(count);
            }
            let has_more = member.get_mut().fill_buf()?.first().is_some_and(|&byte| byte != 0);
            self.0 = self.0.take().filter(|_| has_more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}
