//! Maps in FITS files or in arrays: finding them, lining up their pixels, and writing new ones like them.

mod axes;
mod bands;
mod block;
mod file;
mod geometry;
mod healpix_table;
mod lookup;
mod map;
mod on_sky;
mod pixel_numbers;
mod reader;
mod reorder;
mod select;
mod spec;
mod writer;

pub use axes::{Axis, AxisKind};
pub use bands::PlaneSpan;
pub use block::Block;
pub use file::{ArrayImage, InputFiles, MapFile};
pub use geometry::{Geometry, Location};
pub use map::Map;
pub use reader::Reader;
pub use reorder::Reorder;
pub use select::{Role, is_map};
pub use spec::MapSpec;
pub use writer::{Layer, Writer};
