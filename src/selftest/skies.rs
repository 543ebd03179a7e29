//! Simulated maps, and jobs on them.

use crate::analysis::{Keep, Results, analyse};
use crate::backend::trials::Binomial;
use crate::backend::{Backend, Choice, Reference};
use crate::fits::FitsFile;
use crate::job::{Alpha, Counts, Factor, Job, Off, OffPixels, Quantity};
use crate::maps::{ArrayImage, InputFiles, MapFile, MapSpec};
use crate::sky::Radius;
use crate::{Observer, Result};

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
        .map(|sampler| Reference::draw(Binomial::poisson(mean), seed, 0, sampler as u64) as f32)
        .collect();
    drawn.into_iter().cycle().take(len).collect()
}

/// From 0 to 1, with no pattern.
pub(super) fn uniform(seed: u64, index: usize) -> f64 {
    (xxhash_rust::xxh3::xxh3_64_with_seed(&index.to_le_bytes(), seed) >> 11) as f64 / (1_u64 << 53) as f64
}

/// An empty sky's on and off maps, and a map of alpha that scatters by a factor of two.
pub(super) struct Sky {
    grid: Grid,
    maps: [(&'static str, Vec<f32>); 3],
}

impl Sky {
    pub fn new(grid: Grid, mean_off: f64) -> Self {
        let len = grid.pixels();
        let alphas = (0..len.min(4099)).map(|index| (ALPHA * 2_f64.powf(uniform(3, index) - 0.5)) as f32);
        let maps = [
            ("on", poisson(ALPHA * mean_off, 1, len)),
            ("off", poisson(mean_off, 2, len)),
            ("alpha", alphas.cycle().take(len).collect()),
        ];
        Self { grid, maps }
    }

    pub fn run(&self, job: &Job, backend: &dyn Backend, observer: &dyn Observer) -> Result<Results> {
        let cards: &[_] = match self.grid {
            Grid::Flat(_) => &[],
            Grid::Curved => &[
                "CTYPE1  = 'GLON-AIT'",
                "CTYPE2  = 'GLAT-AIT'",
                "CRPIX1  = 36.5",
                "CRPIX2  = 18.5",
                "CDELT1  = -4.6",
                "CDELT2  = 4.6",
            ],
            Grid::Healpix(_) => &["ORDERING= 'RING'"],
        };
        let cards: String = cards.iter().map(|card| format!("{card:80}")).collect();
        let (views, mut files) = (
            self.maps.each_ref().map(|(name, values)| (name, ndarray::aview1(values))),
            InputFiles::default(),
        );
        for (name, values) in &views {
            files.insert(
                name,
                MapFile::new(FitsFile::empty()?)
                    .with_image(ArrayImage { values, shape: self.grid.shape() }, &cards)?,
            );
        }
        analyse(job, files, Keep::Memory { writes_maps: false, may_draw: false }, Some(backend), observer)
    }
}

/// On a [`Sky`], with independent off pixels. A back end that fails is an error.
pub(super) fn job_with(alpha: Factor, radii: &[Radius]) -> Job {
    let [on, off] = ["on", "off"].map(MapSpec::parse);
    Job {
        radii: radii.into(),
        off_pixels: Some(OffPixels::Independent),
        maps: vec![Quantity::ZBi],
        backend: Choice::Gpu,
        ..Job::new(Counts::Maps { on, off: Off::Counts(off), alpha: Box::new(Alpha::Alpha(alpha)) })
    }
}

/// With one alpha.
pub(super) fn job(radii: &[Radius]) -> Job {
    job_with(Factor::Number(ALPHA), radii)
}
