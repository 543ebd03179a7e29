//! Where a map's pixels are on the sky, whether it is an image or HEALPix.

use super::geometry::{Sky, image_shape};
use super::{Block, Geometry};
use crate::error::bad;
use crate::fits::Sample;
use crate::observer::Control;
use crate::parallel::chunks;
use crate::sky::{Adjacency, Frame, Locator, Plane, Position, Radius, Surface, View, measurable};
use crate::{Error, Result};
use std::ops::Range;

impl Geometry {
    pub fn is_healpix(&self) -> bool {
        matches!(self.sky, Sky::Healpix(_))
    }

    /// `None` if the frame or the projection is not known.
    pub fn frame(&self) -> Option<&str> {
        match &self.sky {
            Sky::Image { wcs, .. } => wcs.as_ref().filter(|wcs| wcs.chart().is_some()).map(|wcs| wcs.frame()),
            Sky::Healpix(grid) => grid.frame(),
        }
    }

    /// Sets the frame of a HEALPix map. Fails for an image, or if the map states a different frame.
    pub fn set_frame(&mut self, frame: Frame) -> Result<()> {
        match &mut self.sky {
            Sky::Healpix(grid) => grid.set_frame(frame),
            Sky::Image { .. } => {
                Err(Error::Usage("`frame` is for HEALPix maps; an image's frame is in its WCS".into()))
            }
        }
    }

    /// Why an image's WCS is invalid, if it is.
    pub fn coordinate_fault(&self) -> Option<String> {
        if let Sky::Image { wcs: Some(wcs), .. } = &self.sky { wcs.fault() } else { None }
    }

    /// False for an image with no WCS at all.
    pub fn claims_sky(&self) -> bool {
        !matches!(self.sky, Sky::Image { wcs: None, .. })
    }

    pub fn has_positions(&self) -> bool {
        self.frame().and_then(|frame| Position::new(frame, [1.0, 0.0, 0.0])).is_some()
    }

    pub fn position(&self, index: usize) -> Position {
        let direction = self.directions()(index);
        self.frame().and_then(|frame| Position::new(frame, direction)).unwrap_or(Position::UNKNOWN)
    }

    /// A function from a pixel's index to its unit vector in the map's frame, or to `[x, y, 0]` without a usable WCS.
    pub fn directions(&self) -> impl Fn(usize) -> [f64; 3] {
        let chart = if let Sky::Image { wcs: Some(wcs), .. } = &self.sky { wcs.chart() } else { None };
        move |index| match &self.sky {
            Sky::Image { axes, .. } => {
                let [x, y] = [index % axes[0], index / axes[0]].map(|place| place as f64);
                chart.map_or([x, y, 0.0], |chart| chart.direction([x, y]))
            }
            Sky::Healpix(grid) => grid.direction(grid.numbers(index..index + 1)[0]),
        }
    }

    /// Like [`Self::directions`], for a pixel's four corners in turn. They are NaN where they are not known.
    pub fn corners(&self) -> impl Fn(usize) -> [[f64; 3]; 4] {
        let chart = if let Sky::Image { wcs: Some(wcs), .. } = &self.sky { wcs.chart() } else { None };
        move |index| match &self.sky {
            Sky::Image { axes, .. } => [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]].map(|[x, y]| {
                let corner = [(index % axes[0]) as f64 + x, (index / axes[0]) as f64 + y];
                chart.map_or([f64::NAN; 3], |chart| chart.direction(corner))
            }),
            Sky::Healpix(grid) => grid.corners(grid.numbers(index..index + 1)[0]),
        }
    }

    /// An image's projection, or `None` for HEALPix. Fails, saying why, if angles cannot be measured on it.
    pub fn plane(&self) -> Result<Option<Plane>> {
        let Sky::Image { axes, wcs } = &self.sky else { return Ok(None) };
        measurable(wcs.as_deref(), image_shape(axes)).map(Some)
    }

    /// Fails, saying why, if its pixels have no known places on the sky.
    pub fn locator(&self) -> Result<Locator> {
        self.plane()?;
        let (locator, hint) = match &self.sky {
            Sky::Image { axes, wcs } => (
                wcs.as_ref().and_then(|wcs| Locator::image(wcs.frame(), wcs.chart()?, image_shape(axes))),
                "",
            ),
            Sky::Healpix(grid) => (Locator::healpix(grid), "; give `frame`"),
        };
        locator.ok_or_else(|| bad!("its frame is not known{hint}"))
    }

    fn pixel_degrees(&self) -> f64 {
        match &self.sky {
            Sky::Image { wcs, .. } => wcs.as_ref().map_or(f64::NAN, |wcs| wcs.pixel_degrees()),
            Sky::Healpix(grid) => grid.spacing().to_degrees(),
        }
    }

    /// Converts a radius to pixels, using the pixel size at the reference point.
    pub fn in_pixels(&self, radius: Radius) -> f64 {
        match radius {
            Radius::Degrees(degrees) if degrees > 0.0 => degrees / self.pixel_degrees(),
            _ => radius.value(),
        }
    }

    pub fn in_degrees(&self, radius: Radius) -> f64 {
        if let Radius::Pixels(pixels) = radius { pixels * self.pixel_degrees() } else { radius.value() }
    }

    pub fn adjacency(&self) -> Adjacency<'_> {
        match &self.sky {
            Sky::Image { axes, wcs } => Adjacency::image(image_shape(axes), wcs.as_deref()),
            Sky::Healpix(grid) => Adjacency::healpix(grid),
        }
    }

    /// The map laid out for a picture of at most `room` pixels, as width and height.
    pub fn view(&self, room: [usize; 2]) -> View<'_> {
        match &self.sky {
            Sky::Image { axes, wcs } => View::image(image_shape(axes), wcs.as_deref(), room),
            Sky::Healpix(grid) => View::healpix(grid, room),
        }
    }

    /// This geometry in row order (HEALPix: along rings) for summing discs, and the surface that defines the discs.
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

    /// Sets NaN where an all-sky image runs off the sky. Integer maps hold 0 there.
    pub fn blank_off_sky<T: Sample>(&self, block: &Block, values: &mut [T]) {
        let Sky::Image { axes, wcs: Some(wcs) } = &self.sky else { return };
        let ([width, height], Ok(plane)) = (image_shape(axes), wcs.plane()) else { return };
        // The sky is convex in the image, so a span is on the sky if both of its ends are.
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
