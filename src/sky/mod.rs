//! Where on the sky a map's pixels lie.

mod adjacency;
mod discs;
mod far_pole;
mod frame;
mod healpix;
mod locator;
mod pixel_list;
mod radius;
mod region;
mod renumber;
mod rings;
mod rows;
mod view;
mod wcs;

pub use adjacency::Adjacency;
pub use discs::{Discs, Edge, Footprint, Patch, Reach, Run, Surface, measurable};
pub use frame::{ECLIPTIC, Frame, GALACTIC, ICRS, Position, degrees, in_icrs};
pub use healpix::{Healpix, Ordering};
pub use locator::{FrameAxes, Locator};
pub use pixel_list::{Piece, PixelList};
pub use radius::Radius;
pub use region::region_pixels;
pub use rows::{Rows, STRIP, Window};
pub use view::View;
pub use wcs::{Direction, Plane, Wcs, axis_of_card, cross, direction, dot};

use crate::Result;
use crate::error::bad;
use std::fmt::Display;

/// Unless `same`, fails with the standard message for two maps that differ in `what`.
pub fn require_same(same: bool, what: impl Display, ours: impl Display, theirs: impl Display) -> Result<()> {
    if same { Ok(()) } else { Err(bad!("{what} is {ours} against {theirs}")) }
}
