//! The pixels of a map: their sky and their planes.

use super::Block;
use super::bands::Bands;
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Sample, describe_axes};
use crate::observer::Control;
use crate::parallel::chunks;
use crate::sky::{Healpix, Position, Surface, Wcs, axis_of_card, require_same};
use std::fmt;
use std::ops::Range;

#[derive(Clone)]
pub struct Geometry {
    pub(super) sky: Sky,
    /// The axes beyond the sky's, those of length 1 too. Together they count the planes.
    pub(super) plane_axes: Vec<usize>,
    pub(super) bands: Bands,
    /// The input's cards that also hold for the output.
    pub(super) cards: Vec<Card>,
}

#[derive(Clone)]
pub(super) enum Sky {
    /// One or two axes.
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
    pub fn plane_pixels(&self) -> usize {
        match &self.sky {
            Sky::Image { axes, .. } => axes.iter().product(),
            Sky::Healpix(grid) => grid.pixels(),
        }
    }

    pub fn planes(&self) -> usize {
        self.plane_axes.iter().product()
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

    pub fn position(&self, index: usize) -> Position {
        let position = match &self.sky {
            Sky::Image { axes, wcs } => {
                wcs.as_ref().and_then(|wcs| wcs.position(index % axes[0], index / axes[0]))
            }
            Sky::Healpix(grid) => {
                grid.numbers(index..index + 1).pop().and_then(|number| grid.position(number))
            }
        };
        position.unwrap_or(Position::UNKNOWN)
    }

    /// The same pixels in an order that discs can be summed in, and what the discs are drawn on.
    pub(crate) fn in_rows(&self, control: Control) -> Result<(Self, Surface)> {
        Ok(match &self.sky {
            Sky::Image { axes, wcs } => (self.clone(), Surface::image(image_shape(axes), wcs.clone())),
            Sky::Healpix(grid) => {
                let rings = grid.along_rings(control)?;
                let surface = Surface::healpix(&rings);
                (Self { sky: Sky::Healpix(rings), ..self.clone() }, surface)
            }
        })
    }

    /// What is left when the planes are added up.
    pub fn without_planes(&self) -> Self {
        let cards = self.cards.iter().filter(|card| !is_about_planes(card)).cloned().collect();
        Self { sky: self.sky.clone(), plane_axes: vec![], bands: Bands::default(), cards }
    }

    /// Says what differs, unless `other` has the same sky and the same planes. With `spans_planes`, a
    /// single plane will do.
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

    /// Takes from a map of the same sky the coordinates and bands that this one lacks, so that later
    /// maps are held to them and the output has them. Says whether it took coordinates.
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

    /// Sets NaN where an all-sky image runs off the sky. Integer maps hold 0 there.
    pub fn blank_off_sky<T: Sample>(&self, block: &Block, values: &mut [T]) {
        let Sky::Image { axes, wcs: Some(wcs) } = &self.sky else { return };
        let ([width, height], Ok(plane)) = (image_shape(axes), wcs.plane()) else { return };
        // The sky is convex, so what lies between pixels that are on it is too.
        let spans_sky = |columns: &Range<usize>, row: usize| {
            plane.is_on_sky(columns.start as f64, row as f64)
                && plane.is_on_sky((columns.end - 1) as f64, row as f64)
        };
        if spans_sky(&(0..width), 0) && spans_sky(&(0..width), height - 1) {
            return;
        }
        for mut values in values.chunks_exact_mut(block.pixels.len()) {
            for row in block.pixels.start / width..block.pixels.end.div_ceil(width) {
                let in_row =
                    block.pixels.start.saturating_sub(row * width)..width.min(block.pixels.end - row * width);
                for columns in chunks(in_row, 64) {
                    let part = values.split_off_mut(..columns.len()).unwrap_or_default();
                    if !spans_sky(&columns, row) {
                        let off_sky = columns
                            .zip(part)
                            .filter(|&(column, _)| !plane.is_on_sky(column as f64, row as f64));
                        off_sky.for_each(|(_, value)| *value = T::nan());
                    }
                }
            }
        }
    }
}

fn is_about_planes(card: &Card) -> bool {
    axis_of_card(card.keyword()).is_some_and(|axis| axis > 2)
}

/// The width and the height, which is 1 if there is no second axis.
fn image_shape(axes: &[usize]) -> [usize; 2] {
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
