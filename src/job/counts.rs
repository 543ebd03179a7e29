//! Where a job's counts and its background come from.

use super::Events;
use crate::maps::{MapSpec, Role};
use crate::sky::Radius;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Where the counts and alpha come from.
#[derive(Clone, Debug)]
pub enum Counts {
    /// Separate maps.
    Maps {
        /// Counts in the on region.
        on: MapSpec,
        /// The off counts, or the background that they imply.
        off: Off,
        /// The ratio of the exposures.
        alpha: Box<Alpha>,
    },
    /// Counts, and the counts that are expected with no source.
    Model {
        /// The counts.
        on: MapSpec,
        /// It is taken as exact. Where it is 0 there is no data.
        model: MapSpec,
    },
    /// A gammapy `MapDatasetOnOff`, or a `MapDataset` whose background is the model, with its masks.
    Dataset(PathBuf),
    /// A gammapy dataset's counts with a ring. Its acceptance, or else its background, gives the background's shape.
    DatasetWithRing(PathBuf, Ring),
    /// Event lists, which are first binned into a dataset.
    Events(Box<Events>),
    /// Several of one kind on one grid, which are added up.
    Several(Vec<Counts>),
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

impl Counts {
    /// Itself, or each of [`Self::Several`].
    pub(crate) fn each(&self) -> Vec<&Self> {
        if let Self::Several(all) = self { all.iter().flat_map(Self::each).collect() } else { vec![self] }
    }

    pub(crate) fn ring(&self) -> Option<Ring> {
        match self {
            Self::Ring { ring, .. } | Self::DatasetWithRing(_, ring) => Some(*ring),
            Self::Several(all) => all.first()?.ring(),
            _ => None,
        }
    }

    pub(crate) fn paths(&self) -> Vec<&Path> {
        let maps: Vec<&MapSpec> = match self {
            Self::Dataset(path) | Self::DatasetWithRing(path, _) => return vec![path],
            Self::Several(all) => return all.iter().flat_map(Self::paths).collect(),
            Self::Events(events) => {
                events.like.iter().chain(events.given_map().map(|(_, map)| map)).collect()
            }
            Self::Model { on, model } => vec![on, model],
            Self::Ring { on, acceptance, .. } => [on].into_iter().chain(acceptance.as_map()).collect(),
            Self::Maps { on, off: Off::Counts(off) | Off::Background(off), alpha } => {
                let factors = alpha.factors().into_iter().flatten();
                [on, off].into_iter().chain(factors.filter_map(|(_, factor)| factor.as_map())).collect()
            }
        };
        maps.into_iter().map(|map| map.path.as_path()).collect()
    }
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
    /// 1 / alpha.
    Tau(Factor),
    /// The on acceptance and the off acceptance.
    Acceptances(Factor, Factor),
}

/// A number for all pixels, or a map.
#[derive(Clone, Debug)]
pub enum Factor<Map = MapSpec> {
    /// Positive and finite.
    Number(f64),
    /// A map, in which 0 is no data.
    Map(Map),
}

impl<Map> Factor<Map> {
    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }
}

/// Some of a cube's planes.
#[derive(Clone, Debug)]
pub enum Planes {
    /// All planes.
    All,
    /// The first to the last plane, counted from 1.
    Range(RangeInclusive<usize>),
    /// The planes that lie within these energies, in TeV.
    Energies(RangeInclusive<f64>),
}

impl Alpha {
    /// The numerator and the denominator of alpha; `None` stands for 1.
    pub(crate) fn factors(&self) -> [Option<(Role, &Factor)>; 2] {
        match self {
            Self::Alpha(alpha) => [Some((Role::Alpha, alpha)), None],
            Self::Tau(tau) => [None, Some((Role::Tau, tau))],
            Self::Acceptances(on, off) => [Some((Role::AcceptanceOn, on)), Some((Role::AcceptanceOff, off))],
        }
    }
}

/// What each pixel of an off map holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OffPixels {
    /// Each pixel counts its own events, as from off runs or time scrambling, and is summed over the disc
    Independent,
    /// Each pixel is already a sum over a ring, as from gammapy's ring maker, and is not summed again
    Ring,
}

/// The on counts round each pixel that serve as its off counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ring {
    /// The inner radius, inclusive.
    pub inner: Radius,
    /// The outer radius, inclusive.
    pub outer: Radius,
    /// Whether to exclude sources as they are found.
    pub iteration: Option<Iteration>,
}

/// Each ring keeps its inner radius, and grows until alpha is small enough.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Widening {
    /// The largest outer radius. By default 2.5 times the ring's own.
    pub ring_max: Option<Radius>,
    /// For the largest disc. By default four times that of a whole ring on a flat acceptance.
    pub max_alpha: Option<f64>,
}

/// Exclude what is significant, and repeat until nothing more is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Iteration {
    /// Pixels whose Z_Bi at any radius exceeds this are excluded. At least 3.
    pub threshold: f32,
    /// How far round such a pixel to exclude. By default twice the largest radius, or 2 pixels.
    pub margin: Option<Radius>,
}

impl Iteration {
    pub(crate) fn margin_for(self, radii: &[Radius]) -> Radius {
        self.margin.unwrap_or(Self::default_margin(radii))
    }

    pub(crate) fn default_margin(radii: &[Radius]) -> Radius {
        let largest = radii.iter().copied().max_by(|one, other| one.value().total_cmp(&other.value()));
        largest.unwrap_or(Radius::Pixels(1.0)).times(2.0)
    }
}
