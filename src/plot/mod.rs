//! Draws plots as PNG bytes, with no system font or library. Callers supply the data and write the files.

mod axis;
mod canvas;
mod colour_bar;
mod coverage_figure;
mod grid;
mod histogram;
mod maxima;
mod power_figure;
mod sky_figure;

pub use coverage_figure::CoverageFigure;
pub use histogram::{HISTOGRAM_BINS, histogram_bin};
pub use maxima::Maxima;
pub use power_figure::PowerFigure;
pub use sky_figure::{MAP_ROOM, SkyFigure};
