//! What a caller asks for, before anything is checked or opened.

mod counts;
mod event_options;
mod events;
mod fit;
mod options;
mod parse;
mod quantity;
mod spelling;

pub use counts::{Alpha, Counts, Factor, Iteration, Off, OffPixels, Planes, Ring, Widening};
pub use events::{Acceptance, AcceptanceSource, EventBackground, Events};
pub use fit::{Fit, PsfSpec};
pub(crate) use options::{Options, one_of};
pub(crate) use parse::exactly_whole;
pub use quantity::Quantity;
pub(crate) use spelling::Spelling;
#[cfg(feature = "python")]
pub(crate) use {
    event_options::EventOptions,
    parse::{parse_center, parse_energies, parse_planes, parse_span},
};

use crate::Result;
use crate::backend::Choice;
use crate::error::misuse;
use crate::lists::distinct;
use crate::maps::MapSpec;
use crate::sky::{Frame, Radius};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// One run of the main job.
#[derive(Clone, Debug)]
pub struct Job {
    /// The counts and alpha.
    pub counts: Counts,
    /// The frame of HEALPix maps that state none.
    pub frame: Option<Frame>,
    /// The pixels to analyse: non-zero is data, and zero is no data.
    pub mask: Option<MapSpec>,
    /// A map in which non-zero is usable as background, or DS9 regions or a catalogue of what is not.
    pub exclusion: Option<MapSpec>,
    /// How far round each listed position to exclude. By default twice the largest radius, or 2 pixels.
    pub exclusion_margin: Option<Radius>,
    /// Lets rings grow where too little of them is usable.
    pub widening: Option<Widening>,
    /// The discs to sum over. Without any, each pixel is its own on region.
    pub radii: Vec<Radius>,
    /// A PSF fit, in place of discs.
    pub fit: Option<Fit>,
    /// What each off pixel holds. Needed with radii, unless alpha is a number or there is a ring.
    pub off_pixels: Option<OffPixels>,
    /// The planes to add up first. Without them each plane stands alone.
    pub sum_planes: Option<Planes>,
    /// alpha is known only to within this fraction, from 0 to below 1.
    pub alpha_systematic: f64,
    /// The same for a background model.
    pub model_systematic: f64,
    /// For fluxes: the effective area times the live time. It takes the place of a dataset's own.
    pub exposure: Option<MapSpec>,
    /// For fluxes: the spectrum is E to the minus this, by default 2.
    pub index: Option<f64>,
    /// The Z_Bi that a hot spot must reach.
    pub threshold: f32,
    /// How far every path from a hot spot to a higher pixel must first drop.
    pub prominence: f32,
    /// Whether to list the places that are as far below the background, too.
    pub deficits: bool,
    /// The upper limit is where -2 ln L has risen by the square of this.
    pub limit_sigma: f64,
    /// Null skies, for significances after trials.
    pub trials: Option<Trials>,
    /// Where to write all hot spots. Each name's ending sets its format.
    pub sources: Vec<PathBuf>,
    /// Where to write a PNG picture.
    pub plot: Option<PathBuf>,
    /// The maps to write, in order. A fit has no Z_Bi, and leaves it out.
    pub maps: Vec<Quantity>,
    /// Whether to write the fluxes too if there is an exposure or a fit, and TS if there is a fit.
    pub adds_suitable_maps: bool,
    /// The FITS file for the maps.
    pub output: PathBuf,
    /// Whether an existing output may be replaced. An input never is.
    pub overwrite: bool,
    /// What computes the significances.
    pub backend: Choice,
    /// The most CPU threads to use.
    pub threads: NonZeroUsize,
    /// Whether to compare every pixel with the f64 reference.
    pub verify: bool,
}

/// The null skies of a job. Each depends on the inputs, the seed and its own number alone.
#[derive(Clone, Debug, Default)]
pub struct Trials {
    /// How many skies to simulate. It may be 0 if there are some to merge.
    pub count: u64,
    /// The seed for the simulated skies.
    pub seed: u64,
    /// The number of the first sky, from 0.
    pub first_sky: u64,
    /// Files of maxima that were saved for the same inputs, whose skies count too.
    pub merge: Vec<PathBuf>,
    /// Where to save the maxima of the simulated and the merged skies.
    pub save: Option<PathBuf>,
}

impl Job {
    pub(crate) const OUTPUT: &str = "significance.fits";
    pub(crate) const THRESHOLD: f32 = 5.0;
    pub(crate) const PROMINENCE: f32 = 3.0;
    pub(crate) const INDEX: f64 = 2.0;
    pub(crate) const LIMIT_SIGMA: f64 = 2.0;

    /// The command's defaults: Z_PL and Z_Bi into `significance.fits`, on all cores.
    pub fn new(counts: Counts) -> Self {
        Self {
            counts,
            frame: None,
            mask: None,
            exclusion: None,
            exclusion_margin: None,
            widening: None,
            radii: vec![],
            fit: None,
            off_pixels: None,
            sum_planes: None,
            alpha_systematic: 0.0,
            model_systematic: 0.0,
            exposure: None,
            index: None,
            threshold: Self::THRESHOLD,
            prominence: Self::PROMINENCE,
            deficits: false,
            limit_sigma: Self::LIMIT_SIGMA,
            trials: None,
            sources: vec![],
            plot: None,
            maps: Quantity::SIGNIFICANCES.into(),
            adds_suitable_maps: false,
            output: Self::OUTPUT.into(),
            overwrite: false,
            backend: Choice::Auto,
            threads: crate::parallel::cores(),
            verify: false,
        }
    }

    pub(crate) fn events(&self) -> Option<&Events> {
        if let Counts::Events(events) = &self.counts { Some(events) } else { None }
    }

    /// False if it would get fluxes only because a dataset has an exposure.
    pub(crate) fn asks_for_fluxes(&self) -> bool {
        self.fit.is_some()
            || self.exposure.is_some()
            || self.index.is_some()
            || self.maps.iter().copied().any(Quantity::is_flux)
    }

    /// The sizes that must be above 0.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = Radius> {
        let ring = self.counts.ring();
        let margin = ring.and_then(|ring| ring.iteration?.margin);
        self.radii
            .iter()
            .copied()
            .chain(ring.into_iter().flat_map(|ring| [ring.inner, ring.outer]))
            .chain(margin)
            .chain(self.exclusion_margin)
            .chain(self.fit.iter().flat_map(|fit| {
                let sigma = if let PsfSpec::Gaussian(sigma) = fit.psf { Some(sigma) } else { None };
                fit.extensions
                    .iter()
                    .copied()
                    .filter(|size| size.value() != 0.0)
                    .chain(fit.radius)
                    .chain(sigma)
            }))
    }

    /// The files of the input maps, each once, as they were typed.
    pub(crate) fn paths(&self) -> Vec<&Path> {
        let mut paths = self.counts.paths();
        paths.extend(
            self.mask.iter().chain(&self.exclusion).chain(&self.exposure).map(|map| map.path.as_path()),
        );
        paths.extend(self.fit.iter().flat_map(|fit| fit.psf.file()).map(|map| map.path.as_path()));
        distinct(paths)
    }

    /// The files of maps and of maxima, which no output may replace.
    pub(crate) fn input_paths(&self) -> Vec<&Path> {
        let merged = self.trials.iter().flat_map(|trials| &trials.merge).map(PathBuf::as_path);
        self.paths().into_iter().chain(merged).collect()
    }
}

pub(crate) fn check_limit_sigma(sigmas: f64) -> Result<()> {
    check_option("`limit_sigma`", sigmas, 0.01..100.0, "from 0.01 to below 100")
}

pub(crate) fn check_option(
    option: &str,
    value: f64,
    range: std::ops::Range<f64>,
    wanted: &str,
) -> Result<()> {
    if range.contains(&value) {
        Ok(())
    } else {
        Err(misuse!("{option} must be {wanted}, not {}", value as f32))
    }
}
