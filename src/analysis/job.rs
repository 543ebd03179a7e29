//! What to do.

use super::{OffPixels, Quantity, Ring, Trials};
use crate::backend::Choice;
use crate::distinct::distinct;
use crate::maps::{MapSpec, Role};
use crate::sky::{Frame, Radius};
use crate::{Error, Result};
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// One run of the main job.
#[derive(Clone, Debug)]
pub struct Job {
    /// The counts and alpha.
    pub counts: Counts,
    /// Files that are read in place of others, whose names then stand in messages and headers.
    pub stand_ins: HashMap<PathBuf, PathBuf>,
    /// For HEALPix maps that state none.
    pub frame: Option<Frame>,
    /// Non-zero is data; zero is no data.
    pub mask: Option<MapSpec>,
    /// Non-zero is usable as background.
    pub exclusion: Option<MapSpec>,
    /// The discs to sum over. Without any, each pixel is its own on region.
    pub radii: Vec<Radius>,
    /// Needed with radii, unless alpha is a number or the counts come from a ring.
    pub off_pixels: Option<OffPixels>,
    /// The planes to add up first. Without them each plane stands alone.
    pub sum_planes: Option<Planes>,
    /// alpha is known only to within this fraction, from 0 to below 1.
    pub alpha_systematic: f64,
    /// The Z_Bi that a hot spot must reach.
    pub threshold: f32,
    /// How far every path from a hot spot to a higher pixel must first drop.
    pub prominence: f32,
    /// The upper limit is where -2 ln L has risen by the square of this.
    pub limit_sigma: f64,
    /// Null skies, for significances after trials.
    pub trials: Option<Trials>,
    /// Where to write all hot spots. Each name's ending sets its format.
    pub sources: Vec<PathBuf>,
    /// Where to write a PNG picture.
    pub plot: Option<PathBuf>,
    /// What to write, in order.
    pub maps: Vec<Quantity>,
    /// Where to write it.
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

/// Where the counts and alpha come from.
#[derive(Clone, Debug)]
pub enum Counts {
    /// Separate maps.
    Maps {
        /// Counts in the on region.
        on: MapSpec,
        /// The background's measurement.
        off: Off,
        /// The ratio of the exposures.
        alpha: Box<Alpha>,
    },
    /// A gammapy `MapDatasetOnOff`, with its masks.
    Dataset(PathBuf),
    /// One map, whose counts in a ring round each pixel are that pixel's off counts.
    Ring {
        /// The counts.
        on: MapSpec,
        /// The shape of the background, to any scale. A number declares it flat.
        acceptance: Factor,
        /// The ring.
        ring: Ring,
    },
}

/// The forms that off counts are stored in.
#[derive(Clone, Debug)]
pub enum Off {
    /// n_off itself.
    Counts(MapSpec),
    /// alpha times n_off.
    Background(MapSpec),
}

/// The forms that alpha is given in.
#[derive(Clone, Debug)]
pub enum Alpha {
    /// On exposure over off exposure.
    Alpha(Factor),
    /// Its inverse.
    Tau(Factor),
    /// The on acceptance and the off acceptance.
    Acceptances(Factor, Factor),
}

/// A number for all pixels, or a map.
#[derive(Clone, Debug)]
pub enum Factor<Map = MapSpec> {
    /// Positive and finite.
    Number(f64),
    /// 0 is no data.
    Map(Map),
}

impl<Map> Factor<Map> {
    pub(super) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }
}

/// Some of a cube's planes.
#[derive(Clone, Debug)]
pub enum Planes {
    /// Every one.
    All,
    /// Counted from 1.
    Range(RangeInclusive<usize>),
}

impl Job {
    pub(crate) const OUTPUT: &str = "significance.fits";
    pub(crate) const THRESHOLD: f32 = 5.0;
    pub(crate) const PROMINENCE: f32 = 3.0;
    pub(crate) const LIMIT_SIGMA: f64 = 2.0;

    /// The command's defaults: Z_PL and Z_Bi into `significance.fits`, on all cores.
    pub fn new(counts: Counts) -> Self {
        Self {
            counts,
            stand_ins: HashMap::new(),
            frame: None,
            mask: None,
            exclusion: None,
            radii: vec![],
            off_pixels: None,
            sum_planes: None,
            alpha_systematic: 0.0,
            threshold: Self::THRESHOLD,
            prominence: Self::PROMINENCE,
            limit_sigma: Self::LIMIT_SIGMA,
            trials: None,
            sources: vec![],
            plot: None,
            maps: vec![Quantity::ZPl, Quantity::ZBi],
            output: Self::OUTPUT.into(),
            overwrite: false,
            backend: Choice::Auto,
            threads: crate::parallel::cores(),
            verify: false,
        }
    }

    /// Fails with [`Error::Usage`] if an option is out of range, or if some do not go together.
    pub(super) fn check(&self) -> Result<()> {
        if self.maps.is_empty() {
            return Err(Error::Usage("no map was asked for".into()));
        }
        check_option(
            "--alpha-systematic",
            self.alpha_systematic,
            0.0..1.0,
            "a fraction from 0 to below 1, such as 0.02 for 2%",
        )?;
        check_option("--threshold", self.threshold.into(), f64::MIN..f64::INFINITY, "a finite number")?;
        check_option(
            "--prominence",
            self.prominence.into(),
            0.0..f64::INFINITY,
            "a finite number, 0 or more",
        )?;
        check_limit_sigma(self.limit_sigma)?;
        self.trials.as_ref().map_or(Ok(()), |trials| trials.check(self))?;
        self.check_discs()
    }

    pub(super) fn distinct_maps(&self) -> Vec<Quantity> {
        distinct(self.maps.iter().copied())
    }

    /// The one that is read for this name.
    pub(super) fn file<'a>(&'a self, name: &'a Path) -> &'a Path {
        self.stand_ins.get(name).map_or(name, PathBuf::as_path)
    }

    /// Each file of maps once, as it was spelled.
    pub(super) fn paths(&self) -> Vec<&Path> {
        let mut paths = vec![];
        match &self.counts {
            Counts::Dataset(path) => paths.push(path.as_path()),
            Counts::Ring { on, acceptance, .. } => {
                paths.extend([on].into_iter().chain(acceptance.as_map()).map(|map| map.path.as_path()));
            }
            Counts::Maps { on, off: Off::Counts(off) | Off::Background(off), alpha } => {
                paths.extend([on.path.as_path(), &off.path]);
                let factors = alpha.factors().into_iter().flatten();
                paths.extend(factors.filter_map(|(_, factor)| Some(factor.as_map()?.path.as_path())));
            }
        }
        paths.extend(self.mask.iter().chain(&self.exclusion).map(|map| map.path.as_path()));
        distinct(paths)
    }
}

impl Alpha {
    /// The numerator and the denominator, where they are not 1.
    pub(super) fn factors(&self) -> [Option<(Role, &Factor)>; 2] {
        match self {
            Self::Alpha(alpha) => [Some((Role::Alpha, alpha)), None],
            Self::Tau(tau) => [None, Some((Role::Tau, tau))],
            Self::Acceptances(on, off) => [Some((Role::AcceptanceOn, on)), Some((Role::AcceptanceOff, off))],
        }
    }
}

pub(crate) fn check_limit_sigma(sigmas: f64) -> Result<()> {
    check_option("--limit-sigma", sigmas, 0.01..100.0, "from 0.01 to below 100")
}

fn check_option(option: &str, value: f64, range: std::ops::Range<f64>, wanted: &str) -> Result<()> {
    if range.contains(&value) {
        Ok(())
    } else {
        Err(Error::Usage(format!("{option} must be {wanted}, not {}", value as f32)))
    }
}
