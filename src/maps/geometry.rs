//! A map's geometry: its grid on the sky, and its planes if it is a cube.

use super::bands::Bands;
use super::{Axis, Block};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Header, count_pixels, describe_axes};
use crate::sky::{Healpix, Wcs, axis_of_card, require_same};
use std::fmt;

#[derive(Clone)]
pub struct Geometry {
    pub(super) sky: Sky,
    /// The lengths of the non-sky axes, including those of length 1. Their product is the number of planes.
    pub(super) plane_axes: Vec<usize>,
    pub(super) bands: Bands,
    /// The input's cards that also hold for the output.
    pub(super) cards: Vec<Card>,
}

#[derive(Clone)]
pub(super) enum Sky {
    /// A flat image, with one or two axes.
    Image {
        axes: Vec<usize>,
        wcs: Option<Box<Wcs>>,
    },
    Healpix(Healpix),
}

/// Where a pixel is.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Location {
    /// The column in an image, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<usize>,
    /// The row in an image, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<usize>,
    /// The HEALPix number, in the on map's ordering.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pixel: Option<u64>,
    /// The plane of a cube, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plane: Option<usize>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((x, y)) = self.x.zip(self.y) {
            write!(f, "pixel x = {x}, y = {y}")?;
        }
        self.pixel.map_or(Ok(()), |number| write!(f, "HEALPix pixel {number}"))?;
        self.plane.map_or(Ok(()), |plane| write!(f, " of plane {plane}"))
    }
}

impl Geometry {
    /// An image of one plane, with the cards of its WCS.
    pub fn image(size: [usize; 2], cards: Vec<Card>) -> Result<Self> {
        count_pixels(&size)?;
        let sky = Sky::Image { axes: size.into(), wcs: Wcs::new(&Header::new(cards.clone()))?.map(Box::new) };
        Ok(Self { sky, plane_axes: vec![], bands: Bands::default(), cards })
    }

    /// The same sky with other planes, fastest axis first. They are written as a table of this name.
    pub fn with_axes(&self, table: &str, axes: &[&Axis]) -> Self {
        let plane_axes = axes.iter().map(|axis| axis.bins.len()).collect();
        Self { plane_axes, bands: Bands::of_axes(table, axes), ..self.without_planes() }
    }

    pub fn plane_pixels(&self) -> usize {
        match &self.sky {
            Sky::Image { axes, .. } => axes.iter().product(),
            Sky::Healpix(grid) => grid.pixels(),
        }
    }

    pub fn planes(&self) -> usize {
        self.plane_axes.iter().product()
    }

    /// The map's shape as a numpy array. A HEALPix cube's planes lie along one axis.
    #[cfg(feature = "python")]
    pub fn array_shape(&self) -> Vec<usize> {
        match &self.sky {
            Sky::Image { axes, .. } => axes.iter().chain(&self.plane_axes).rev().copied().collect(),
            Sky::Healpix(grid) if self.plane_axes.is_empty() => vec![grid.pixels()],
            Sky::Healpix(grid) => vec![self.planes(), grid.pixels()],
        }
    }

    /// The numbers of a partial HEALPix map's pixels.
    #[cfg(feature = "python")]
    pub fn listed_pixels(&self) -> Option<Vec<u64>> {
        let Sky::Healpix(grid) = &self.sky else { return None };
        grid.listed.as_ref().map(|_| grid.numbers(0..grid.pixels()))
    }

    pub fn span(&self, planes: std::ops::Range<usize>) -> super::PlaneSpan {
        self.bands.span(planes)
    }

    pub fn whole(&self) -> Block {
        Block { planes: 0..self.planes(), pixels: 0..self.plane_pixels() }
    }

    /// Blocks of about `size` values, each lying together in the file: a table keeps a pixel's planes
    /// side by side, and an image a plane's pixels.
    pub fn split(&self, block: Block, size: usize) -> impl Iterator<Item = Block> + Send + use<> {
        let (planes, pixels) = (block.planes.len(), block.pixels.len());
        match self.sky {
            Sky::Image { .. } => block.split(size / pixels, size),
            Sky::Healpix(_) => block.split(planes, size / planes),
        }
    }

    pub fn locate(&self, (plane, index): (usize, usize)) -> Location {
        let plane = (self.planes() > 1).then_some(plane + 1);
        match &self.sky {
            Sky::Image { axes, .. } => {
                Location { x: Some(index % axes[0]), y: Some(index / axes[0]), pixel: None, plane }
            }
            Sky::Healpix(grid) => {
                let mut numbers = grid.numbers(index..index + 1);
                grid.renumber(&mut numbers, grid.numbering);
                Location { x: None, y: None, pixel: numbers.pop(), plane }
            }
        }
    }

    /// The geometry of the map after summing over its planes.
    pub fn without_planes(&self) -> Self {
        let cards = self.cards.iter().filter(|card| !is_about_planes(card)).cloned().collect();
        Self { sky: self.sky.clone(), plane_axes: vec![], bands: Bands::default(), cards }
    }

    /// Fails, saying what differs, unless `other` has the same sky and planes.
    /// With `spans_planes`, `other` may instead have one plane, which applies to all.
    pub fn require_same(&self, other: &Self, spans_planes: bool) -> Result<()> {
        let same_shape = |same| require_same(same, "the shape", self, other);
        match (&self.sky, &other.sky) {
            (Sky::Healpix(ours), Sky::Healpix(theirs)) => ours.require_same(theirs)?,
            (Sky::Image { axes, wcs }, Sky::Image { axes: other_axes, wcs: other_wcs }) => {
                let shape = image_shape(axes);
                same_shape(shape == image_shape(other_axes))?;
                wcs.as_ref()
                    .zip(other_wcs.as_ref())
                    .map_or(Ok(()), |(ours, theirs)| ours.require_same(theirs, shape))?;
            }
            _ => return Err(bad!("one is an image and the other HEALPix")),
        }
        if spans_planes && other.planes() == 1 && self.planes() > 1 {
            return Ok(());
        }
        let long_axes =
            |geometry: &Self| geometry.plane_axes.iter().copied().filter(|&len| len > 1).collect::<Vec<_>>();
        same_shape(long_axes(self) == long_axes(other))?;
        self.bands.require_same(&other.bands)
    }

    /// A kernel is laid on a map pixel for pixel, so a WCS of its own must agree with that.
    pub fn require_kernel_for(&self, map: &Self) -> Result<()> {
        match (&self.sky, &map.sky) {
            (Sky::Image { axes, wcs: Some(wcs) }, Sky::Image { wcs: other, .. }) => {
                wcs.require_kernel_for(other.as_deref(), image_shape(axes))
            }
            _ => Ok(()),
        }
    }

    /// Copies the coordinates and bands that this map lacks from `other`, so that later maps are checked
    /// against them and the output has them. Returns whether coordinates were copied.
    pub fn adopt_coordinates(&mut self, other: &Self) -> bool {
        let same_axes = self.plane_axes == other.plane_axes;
        if same_axes {
            self.bands.adopt(&other.bands);
        }
        match (&mut self.sky, &other.sky) {
            (Sky::Healpix(ours), Sky::Healpix(theirs)) => ours.adopt_frame(theirs),
            (Sky::Image { wcs: wcs @ None, .. }, Sky::Image { wcs: Some(theirs), .. }) => {
                *wcs = Some(theirs.clone());
                let is_wcs = |card: &Card| axis_of_card(card.keyword()).is_some();
                let theirs =
                    other.cards.iter().filter(|card| is_wcs(card) && (same_axes || !is_about_planes(card)));
                self.cards.retain(|card| !is_wcs(card));
                self.cards.extend(theirs.cloned());
                true
            }
            _ => false,
        }
    }
}

fn is_about_planes(card: &Card) -> bool {
    axis_of_card(card.keyword()).is_some_and(|axis| axis > 2)
}

/// The width and the height, which is 1 if there is no second axis.
pub(super) fn image_shape(axes: &[usize]) -> [usize; 2] {
    [axes[0], axes.get(1).copied().unwrap_or(1)]
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.sky {
            Sky::Image { axes, .. } => f.write_str(&describe_axes(&[&axes[..], &self.plane_axes].concat())),
            Sky::Healpix(grid) => {
                let coverage = if grid.listed.is_some() { "partial" } else { "full" };
                write!(f, "{coverage} HEALPix sky of NSIDE {} ({})", grid.nside, grid.ordering)?;
                if self.planes() > 1 { write!(f, " x {}", describe_axes(&self.plane_axes)) } else { Ok(()) }
            }
        }
    }
}
