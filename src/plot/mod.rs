//! Pictures as PNG files, with no system font or library. It knows nothing of skies or files.

mod canvas;
mod colour_bar;
mod grid;
mod histogram;
mod sky_figure;

pub use histogram::{HISTOGRAM_BINS, histogram_bin};
pub use sky_figure::{MAP_ROOM, SkyFigure};
