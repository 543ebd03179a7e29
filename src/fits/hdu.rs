//! One header and the place of its data.

use super::encoding::{Encoding, Format};
use super::{Array, Header, count_pixels};
use crate::Result;
use crate::error::bad;

#[derive(Clone, Debug)]
pub struct Hdu {
    /// The HDU's index in the file. The primary is 0.
    pub number: usize,
    pub header: Header,
    pub(super) header_start: u64,
    pub data_start: u64,
    /// The size of the data, without padding.
    pub data_bytes: u64,
}

impl Hdu {
    pub(super) fn new(number: usize, header: Header, header_start: u64, data_start: u64) -> Result<Self> {
        let value_bytes = Format::from_bitpix(&header, "BITPIX")?.bytes();
        let axes = header.axes("NAXIS")?;
        let mut hdu = Self { number, header, header_start, data_start, data_bytes: 0 };
        if hdu.header.word("GROUPS") == "T" {
            return Err(bad!("random groups are not supported"));
        }
        if hdu.is_plain_image() {
            hdu.data_bytes = if axes.is_empty() { 0 } else { (count_pixels(&axes)? * value_bytes) as u64 };
        } else {
            let mut factors = [usize::from(!axes.is_empty()), value_bytes].into_iter().chain(axes);
            let heap = hdu.header.size("PCOUNT", Some(0))?;
            let bytes = factors.try_fold(1, usize::checked_mul).and_then(|bytes| bytes.checked_add(heap));
            hdu.data_bytes = bytes
                .filter(|&bytes| bytes < 1 << 50)
                .ok_or_else(|| bad!("its header claims an impossible size"))?
                as u64;
        }
        Ok(hdu)
    }

    /// `EXTNAME` in capitals. Without one, `PRIMARY` for the first HDU and empty for the others.
    pub fn name(&self) -> String {
        let name = self.header.word("EXTNAME");
        if name.is_empty() && self.number == 0 { "PRIMARY".into() } else { name }
    }

    fn is_plain_image(&self) -> bool {
        self.number == 0 || self.header.word("XTENSION") == "IMAGE"
    }

    fn is_binary(&self) -> bool {
        self.number > 0 && self.header.word("XTENSION") == "BINTABLE"
    }

    pub fn is_tiled_image(&self) -> bool {
        self.is_binary() && self.header.word("ZIMAGE") == "T"
    }

    /// An image with at least one pixel, plain or tile-compressed.
    pub fn is_image(&self) -> bool {
        (self.is_plain_image() && self.data_bytes > 0) || self.is_tiled_image()
    }

    pub fn is_table(&self) -> bool {
        self.is_binary() && !self.is_tiled_image()
    }

    /// An image's axes, fastest first.
    pub fn image_axes(&self) -> Result<Vec<usize>> {
        let axes = self.header.axes(if self.is_tiled_image() { "ZNAXIS" } else { "NAXIS" })?;
        if axes.is_empty() || count_pixels(&axes)? == 0 {
            return Err(bad!("the image has no pixels"));
        }
        Ok(axes)
    }

    /// The values of a plain image.
    pub fn image_array(&self) -> Result<Array> {
        let format = Format::from_bitpix(&self.header, "BITPIX")?;
        Ok(Array::contiguous(
            self.data_start,
            Encoding::new(format, &self.header, ["BSCALE", "BZERO", "BLANK"])?,
        ))
    }
}
