//! Which pixels lie in the disc, or the ring, round each pixel of a map.
//!
//! A disc is a short list of runs along rows, and a patch of neighbouring centres shares one list.
//! Every back end sums over these same patches.

mod balls;
mod curved;
mod flat;
mod parallels;
mod patch;
mod tracer;
mod widened;

pub use patch::{Edge, Patch, Run};

use super::wcs::Plane;
use super::{Healpix, Radius, Rows, Wcs, Window};
use crate::Result;
use crate::error::bad;
use crate::observer::Control;
use curved::{Curved, CurvedTile};
use flat::Flat;
use parallels::{Parallel, Parallels};
use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;
use widened::{Widened, WidenedTile};

/// Relative slack that keeps pixels on a disc's edge inside it. A header may give the pixel size to only six digits.
const HEADER_SLACK: f64 = 5e-6;
const EXACT_SLACK: f64 = 1e-12;

/// The range of distances from the centre that a disc or ring covers, both ends included.
#[derive(Clone, Copy)]
struct Shape {
    /// 0 for a disc.
    inner: f64,
    outer: f64,
}

/// A map's pixel grid, as rows with the geometry needed to find discs on them.
pub struct Surface {
    pub rows: Rows,
    kind: SurfaceKind,
}

enum SurfaceKind {
    Image { size: [usize; 2], wcs: Option<Box<Wcs>> },
    Healpix { spacing: f64, parallels: Arc<[Parallel]> },
}

impl Surface {
    pub fn image(size: [usize; 2], wcs: Option<Box<Wcs>>) -> Self {
        Self { rows: Rows::Even { width: size[0], height: size[1] }, kind: SurfaceKind::Image { size, wcs } }
    }

    /// For a grid from [`Healpix::along_rings`].
    pub fn healpix(grid: &Healpix) -> Self {
        let parallels: Arc<[_]> = grid.ring_parts().into_iter().map(Parallel::of_ring).collect();
        let mut starts = vec![0];
        starts.extend(parallels.iter().scan(0, |end, parallel| {
            *end += parallel.columns.len();
            Some(*end)
        }));

        Self { rows: Rows::Uneven(starts), kind: SurfaceKind::Healpix { spacing: grid.spacing(), parallels } }
    }

    /// Discs of radius `outer`, or rings if `inner` is given. Both radii must have the same unit.
    pub(crate) fn discs(&self, inner: Option<Radius>, outer: Radius, control: Control) -> Result<Discs> {
        let shape = |unit: f64, slack: f64| Shape {
            inner: inner.map_or_default(Radius::value) * unit * (1.0 - slack),
            outer: outer.value() * unit * (1.0 + slack),
        };
        let degree = 1_f64.to_radians();
        let kind = match (&self.kind, outer) {
            (SurfaceKind::Healpix { spacing, parallels }, _) => {
                let unit = if let Radius::Pixels(_) = outer { *spacing } else { degree };
                Kind::Parallels(Parallels::new(parallels.clone(), shape(unit, EXACT_SLACK)))
            }
            (SurfaceKind::Image { size, .. }, Radius::Pixels(_)) => {
                Kind::Flat(Flat::new([[1.0, 0.0], [0.0, 1.0]], *size, shape(1.0, EXACT_SLACK)))
            }
            (SurfaceKind::Image { size, wcs }, Radius::Degrees(_)) => {
                let plane = measurable(wcs.as_deref(), *size).map_err(|cause| {
                    bad!("{cause}, so {outer} cannot be measured on it; give the size in pixels, such as 5px")
                })?;
                let shape = shape(degree, HEADER_SLACK);
                if flat::is_flat(&plane, *size, shape.outer) {
                    Kind::Flat(Flat::new(plane.steps(), *size, shape))
                } else if let Some(parallels) = Parallel::of_image(&plane, *size) {
                    Kind::Parallels(Parallels::new(parallels, shape))
                } else {
                    Kind::Curved(Curved::new(plane, *size, shape, control)?)
                }
            }
        };
        Ok(Discs(Some(Arc::new(kind))))
    }
}

/// The image's plane, if its header gives it a size that makes sense.
pub fn measurable(wcs: Option<&Wcs>, size: [usize; 2]) -> Result<Plane> {
    let plane = wcs.ok_or_else(|| bad!("it has no sky coordinates"))?.plane()?;
    let [[a, b], [c, d]] = plane.steps();
    let ([column, row], area) = ([a.hypot(b), c.hypot(d)], (a * d - b * c).abs());
    let far = plane.point(0.0, 0.0).iter().any(|place| place.is_nan() || place.abs() > 1e6);
    if !(area > 1e-6 * column * row && column.min(row) > 1e-12) || far {
        Err(bad!("its header gives the pixels no proper size or place"))
    } else if plane.projection.parallel(0.0).is_some()
        && (a * size[0] as f64).abs().max((c * size[1] as f64).abs()) > 4.0 * PI
    {
        Err(bad!("by its header it is more than 720 degrees wide"))
    } else {
        Ok(plane)
    }
}

/// The disc or ring round every pixel.
#[derive(Clone)]
pub struct Discs(Option<Arc<Kind>>);

enum Kind {
    /// The same on the whole image.
    Flat(Flat),
    /// Rows are circles of latitude.
    Parallels(Parallels),
    /// Any other projection.
    Curved(Curved),
    /// Rings that differ from pixel to pixel.
    Widened(Widened),
}

/// The rows that the discs centred on some rows cover, and a bound on their size.
#[derive(Clone, Debug)]
pub struct Reach {
    pub rows: Range<usize>,
    /// An upper bound on the number of pixels in one disc.
    pub pixels: usize,
}

impl Reach {
    pub fn join(self, other: Self) -> Self {
        Self {
            rows: self.rows.start.min(other.rows.start)..self.rows.end.max(other.rows.end),
            pixels: self.pixels.max(other.pixels),
        }
    }
}

impl Discs {
    /// Each pixel alone.
    pub const CENTRES: Self = Self(None);

    /// Each pixel takes the one of `sizes`, which rise, that `choices` has for it.
    pub fn widened(sizes: Vec<Self>, choices: Vec<u8>, rows: &Rows) -> Self {
        Self(Some(Arc::new(Kind::Widened(Widened::new(sizes, choices, rows)))))
    }

    pub fn reach(&self, rows: Range<usize>) -> Reach {
        let own = Reach { rows: rows.clone(), pixels: 1 };
        match self.0.as_deref() {
            None => own,
            Some(Kind::Flat(flat)) => own.join(flat.reach(rows)),
            Some(Kind::Parallels(parallels)) => rows.map(|row| parallels.reach(row)).fold(own, Reach::join),
            Some(Kind::Curved(curved)) => own.join(curved.reach(rows)),
            Some(Kind::Widened(widened)) => widened.reach(rows),
        }
    }

    /// The discs on the tile of rows `held`. Use it only for centres whose [`Self::reach`] lies within the tile.
    pub fn within<'a>(&'a self, rows: &'a Rows, held: Range<usize>) -> Footprint<'a> {
        Footprint(match self.0.as_deref() {
            None => OnTile::Centres(rows),
            Some(Kind::Flat(flat)) => OnTile::Flat(flat),
            Some(Kind::Parallels(parallels)) => OnTile::Parallels(parallels),
            Some(Kind::Curved(curved)) => OnTile::Curved(curved.tile(held)),
            Some(Kind::Widened(widened)) => OnTile::Widened(widened.tile(rows, held)),
        })
    }
}

/// Discs on a tile of rows.
pub struct Footprint<'a>(OnTile<'a>);

enum OnTile<'a> {
    Centres(&'a Rows),
    Flat(&'a Flat),
    Parallels(&'a Parallels),
    Curved(CurvedTile<'a>),
    Widened(WidenedTile<'a>),
}

impl Footprint<'_> {
    /// Calls `visit` on patches that cover each on-sky pixel of the window exactly once.
    pub fn patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        match &self.0 {
            OnTile::Centres(rows) => {
                for row in window.rows.clone() {
                    let columns =
                        window.columns.start..window.columns.end.min(rows.pixels(row..row + 1).len());
                    visit(Patch::rigid(row..row + 1, columns, &[Run::rigid(0, 0..1)]));
                }
            }
            OnTile::Flat(flat) => flat.patches(window, visit),
            OnTile::Parallels(parallels) => parallels.patches(window, false, visit),
            OnTile::Curved(curved) => curved.patches(window, visit),
            OnTile::Widened(widened) => widened.patches(window, visit),
        }
    }

    /// Whether [`Self::wrapping_patches`] has runs that wrap, as on a whole HEALPix sky.
    pub fn wraps(&self) -> bool {
        matches!(self.0, OnTile::Parallels(parallels) if parallels.are_closed)
    }

    /// The same discs in fewer patches, for a back end that can follow a run past the end of its row and round
    /// to the other end.
    pub fn wrapping_patches(&self, window: &Window, visit: &mut dyn FnMut(Patch)) {
        match &self.0 {
            OnTile::Parallels(parallels) => parallels.patches(window, parallels.are_closed, visit),
            _ => self.patches(window, visit),
        }
    }
}

/// The part of `range` that lies within `bounds`.
fn clip(range: Range<isize>, bounds: &Range<usize>) -> Range<usize> {
    let within = |end: isize| (end.max(0) as usize).max(bounds.start).min(bounds.end);
    within(range.start)..within(range.end)
}

fn signed(range: &Range<usize>) -> Range<isize> {
    range.start as isize..range.end as isize
}
