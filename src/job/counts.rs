//! Where a job's counts and its background come from.

use crate::maps::{MapSpec, Role};
use crate::sky::Radius;
use std::ops::RangeInclusive;
use std::path::PathBuf;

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
    pub(crate) fn as_map(&self) -> Option<&Map> {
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

impl Alpha {
    /// The numerator and the denominator, where they are not 1.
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
    /// Its own events, as from off runs or time scrambling. They are summed over the disc
    Independent,
    /// The sum over a ring round it, as from gammapy's ring maker. It is not summed again
    Ring,
}

/// The on counts round each pixel that serve as its off counts.
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    /// Pixels at this distance are in.
    pub inner: Radius,
    /// So are those at this one.
    pub outer: Radius,
    /// Whether to exclude sources as they are found.
    pub iteration: Option<Iteration>,
}

/// Exclude what is significant, and repeat until nothing more is.
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    /// For Z_Bi at any radius; at least 3.
    pub threshold: f32,
    /// How far round such a pixel to exclude. By default twice the largest radius, or 2 pixels.
    pub margin: Option<Radius>,
}

impl Iteration {
    pub(crate) fn margin_for(self, radii: &[Radius]) -> Radius {
        let largest = radii.iter().copied().max_by(|one, other| one.value().total_cmp(&other.value()));
        self.margin.unwrap_or(largest.unwrap_or(Radius::Pixels(1.0)).times(2.0))
    }
}
