//! Simulated maps in a temporary folder, and jobs on them.

use crate::Result;
use crate::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off, OffPixels, Quantity, Radius};
use crate::arrays::write_stand_in;
use crate::backend::trials::Binomial;
use crate::backend::{Choice, Reference};
use crate::observer::Control;
use std::path::PathBuf;

pub(super) const ALPHA: f64 = 0.2;

#[derive(Clone, Copy)]
pub(super) enum Grid {
    /// A square image with no coordinates.
    Flat(usize),
    /// The whole sky in AIT, 72 by 36 pixels.
    Curved,
    /// With its NSIDE.
    Healpix(usize),
}

impl Grid {
    fn shape(self) -> Vec<usize> {
        match self {
            Self::Flat(side) => vec![side; 2],
            Self::Curved => vec![36, 72],
            Self::Healpix(nside) => vec![12 * nside * nside],
        }
    }

    pub fn pixels(self) -> usize {
        self.shape().iter().product()
    }
}

/// Drawing is slow, so beyond some thousand they repeat, with a period that no grid shares.
pub(super) fn poisson(mean: f64, seed: u64, len: usize) -> Vec<f32> {
    let drawn: Vec<_> = (0..len.min(4099))
        .map(|law| Reference::draw(Binomial::poisson(mean), seed, 0, law as u64) as f32)
        .collect();
    drawn.into_iter().cycle().take(len).collect()
}

/// From 0 to 1, with no pattern.
pub(super) fn uniform(seed: u64, index: usize) -> f64 {
    (xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed) >> 11) as f64 / (1_u64 << 53) as f64
}

/// An empty sky's on and off maps.
pub(super) struct Sky {
    folder: tempfile::TempDir,
    grid: Grid,
    pub on: MapSpec,
    pub off: MapSpec,
}

impl Sky {
    pub fn new(grid: Grid, mean_off: f64) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let [on, off] =
            ["on", "off"].map(|name| MapSpec { path: folder.path().join(name), hdu: None, column: None });
        let sky = Self { folder, grid, on, off };
        sky.write("on", &poisson(ALPHA * mean_off, 1, grid.pixels()))?;
        sky.write("off", &poisson(mean_off, 2, grid.pixels()))?;
        Ok(sky)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, values: &[f32]) -> Result<MapSpec> {
        const AIT: [&str; 6] = [
            "CTYPE1  = 'GLON-AIT'",
            "CTYPE2  = 'GLAT-AIT'",
            "CRPIX1  = 36.5",
            "CRPIX2  = 18.5",
            "CDELT1  = -4.6",
            "CDELT2  = 4.6",
        ];
        let cards = AIT
            .iter()
            .filter(|_| matches!(self.grid, Grid::Curved))
            .map(|card| format!("{card:80}"))
            .collect::<String>();
        let (shape, ordering) = (self.grid.shape(), matches!(self.grid, Grid::Healpix(_)).then_some("RING"));
        let array = ndarray::ArrayView::from_shape(shape.clone(), values)
            .map_err(|cause| crate::error::bad!("{cause}"))?;
        let control = Control { observer: &(), threads: crate::parallel::cores().get() };
        write_stand_in(&self.path(name), (&array, &shape), (cards.as_bytes(), ordering), control)?;
        Ok(MapSpec { path: self.path(name), hdu: None, column: None })
    }

    /// A map that scatters by a factor of two round this.
    pub fn scattered(&self, name: &str, middle: f64) -> Result<Factor> {
        let value = |index| (middle * 2_f64.powf(uniform(middle.to_bits(), index) - 0.5)) as f32;
        self.write(name, &(0..self.grid.pixels()).map(value).collect::<Vec<_>>()).map(Factor::Map)
    }

    pub fn with_alpha(&self, alpha: Alpha) -> Counts {
        Counts::Maps { on: self.on.clone(), off: Off::Counts(self.off.clone()), alpha: Box::new(alpha) }
    }

    /// With one alpha and independent off pixels. A back end that fails is an error.
    pub fn job(&self, radii: &[Radius]) -> Job {
        Job {
            radii: radii.into(),
            off_pixels: Some(OffPixels::Independent),
            maps: vec![Quantity::ZBi],
            output: self.path("maps"),
            overwrite: true,
            backend: Choice::Gpu,
            ..Job::new(self.with_alpha(Alpha::Alpha(Factor::Number(ALPHA))))
        }
    }
}
