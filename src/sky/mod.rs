//! Where on the sky a map's pixels lie.

mod healpix;
mod pixel_list;
mod region;
mod wcs;

pub use healpix::{Healpix, Ordering};
pub use pixel_list::{Piece, PixelList};
pub use region::region_pixels;
pub use wcs::{Outline, Wcs, axis_of_card};

use crate::Result;
use crate::error::bad;
use std::fmt::Display;

const ICRS: &str = "ICRS";
const GALACTIC: &str = "Galactic";
const ECLIPTIC: &str = "ecliptic";

/// Fails, in the words that all such failures use, unless `same`.
pub fn require_same(same: bool, what: impl Display, ours: impl Display, theirs: impl Display) -> Result<()> {
    if same { Ok(()) } else { Err(bad!("{what} is {ours} against {theirs}")) }
}
