//! Pictures as PNG files, with no system font or library. It knows nothing of skies or files.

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
