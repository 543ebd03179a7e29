//! The FITS format: headers, arrays, tables, compression and checksums. Sky coordinates are handled elsewhere.
//!
//! Values are read by offset, from any thread. Compressed data are first unpacked into an unnamed temporary file.

mod array;
mod card;
mod cfitsio;
mod checksum;
mod compression;
mod encoding;
mod file;
mod hdu;
mod header;
mod mapped;
mod output;
mod stream;
mod table;
mod tile;
mod tiled_image;
mod unit;

pub use array::Array;
pub use card::Card;
pub use encoding::Sample;
pub use file::FitsFile;
pub use hdu::Hdu;
pub use header::Header;
pub use mapped::Mapped;
pub use output::{NewHdu, Output, write_file};
pub use table::{Column, Table};
pub use tiled_image::TiledImage;
pub use unit::Unit;

/// Headers and data both fill whole records of this many bytes.
const RECORD: u64 = 2880;

/// The most values in a map, planes included: sixteen images of 65,536², or 85 skies at NSIDE 8192.
pub const MAX_PIXELS: usize = 1 << 36;

/// The product of a map's axes, if it is within the limit.
pub fn count_pixels(axes: &[usize]) -> crate::Result<usize> {
    let pixels = axes.iter().try_fold(1_usize, |product, &axis| product.checked_mul(axis));
    pixels.filter(|&pixels| pixels <= MAX_PIXELS).ok_or_else(|| {
        crate::error::bad!("its header claims {} pixels, over the limit of {MAX_PIXELS}", describe_axes(axes))
    })
}

/// Formats axis lengths, such as `125 x 125 x 3`.
pub fn describe_axes(axes: &[usize]) -> String {
    axes.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}
