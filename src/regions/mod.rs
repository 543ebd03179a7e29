//! Regions of the sky from DS9 files and catalogues, and the pixels that they cover.

mod angles;
mod catalogue;
mod coverage;
mod ds9;

pub use coverage::covered_pixels;

use crate::Result;
use crate::error::Context;
use crate::maps::{InputFiles, MapSpec};
use crate::sky::Radius;

pub struct Region {
    /// The name of its celestial frame; `None` for an image's own pixels, counted from 0.
    frame: Option<&'static str>,
    /// The longitude and the latitude in degrees, or x and y.
    centre: [f64; 2],
    shape: Shape,
}

impl Region {
    /// Whether it is a position, which takes its size from the job's margin.
    pub fn is_listed(&self) -> bool {
        matches!(self.shape, Shape::Source(_))
    }
}

/// Angles are in degrees, from the west towards the north, or from x towards y.
enum Shape {
    /// A listed position, with the source's own radius in degrees. The job adds its margin.
    Source(f64),
    /// The inner and the outer radius. A circle's inner one is 0.
    Annulus([Radius; 2]),
    /// The half axes, and the first one's angle.
    Ellipse([Radius; 2], f64),
    /// The half sides, and the first one's angle.
    Box([Radius; 2], f64),
    /// The corners, given like the centre.
    Polygon(Vec<[f64; 2]>),
}

/// `None` if the file holds a map instead. `has_physical_pixels` says that DS9's are not the image's.
pub fn read(files: &InputFiles, spec: &MapSpec, has_physical_pixels: bool) -> Result<Option<Vec<Region>>> {
    let ends_in = |wanted| spec.path.extension().is_some_and(|end| end.eq_ignore_ascii_case(wanted));
    match files.text(&spec.path) {
        Some(text) if ends_in("reg") || ends_in("ds9") => ds9::parse(text, has_physical_pixels).map(Some),
        Some(text) => catalogue::parse(text).map(Some),
        None => catalogue::from_fits(&files.get(&spec.path)?.fits, spec.hdu.as_deref()),
    }
    .about(spec)
}
