//! Which events a job takes, and the grid that they are binned on.

use super::Factor;
use crate::maps::{MapSpec, Role};
use crate::sky::Radius;
use std::path::PathBuf;

/// DL3 event lists. The job's `sum_planes` selects their energies, and its `frame` is that of the grid. With no radii and
/// no fit, it takes a disc of 0.1 degrees.
#[derive(Clone, Debug, Default)]
pub struct Events {
    /// Files, or folders with or without index tables.
    pub paths: Vec<PathBuf>,
    /// The runs to take; empty for all.
    pub obs_ids: Vec<u64>,
    /// The OBJECT of the runs to take, or the start of it.
    pub object: Option<String>,
    /// The start and the stop, in MJD on each file's time scale.
    pub time: Option<[f64; 2]>,
    /// From each run's pointing, in degrees. The default depends on the telescope.
    pub max_offset: Option<f64>,
    /// The ranges of phase that give on counts; empty for all. A range may wrap from 1 to 0.
    pub on_phase: Vec<[f64; 2]>,
    /// The middle of the grid, as RA and Dec in degrees. By default that of the runs.
    pub center: Option<[f64; 2]>,
    /// The grid's width and height in degrees. By default all that the runs cover.
    pub width: Option<[f64; 2]>,
    /// In degrees; by default 0.02.
    pub pixel: Option<f64>,
    /// A map whose grid is taken in place of those three.
    pub like: Option<MapSpec>,
    /// Where the off counts come from.
    pub background: EventBackground,
    /// Where to write the binned events, as a gammapy dataset.
    pub save_dataset: Option<PathBuf>,
}

/// The background of binned events.
#[derive(Clone, Debug)]
pub enum EventBackground {
    /// A ring round each pixel.
    Ring {
        /// The inner and the outer radius. By default 0.5 and 0.8 degrees, and the ring then widens where it must.
        radii: Option<[Radius; 2]>,
        /// The threshold of iterated exclusion. By default 5, unless there are both radii and an exclusion.
        exclude_above: Option<f32>,
        /// By default from the tables if every run has one, and else from the data.
        acceptance: Option<Acceptance>,
    },
    /// The counts that are expected with no source.
    Model(MapSpec),
    /// The events in these ranges of phase.
    OffPhase(Vec<[f64; 2]>),
}

/// The shape of the background.
#[derive(Clone, Debug)]
pub enum Acceptance {
    /// Made run by run.
    From(AcceptanceSource),
    /// As it is.
    Given(Factor),
}

/// What each run's acceptance is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AcceptanceSource {
    /// Each run's BKG table
    Table,
    /// A smooth function of the offset, fitted to the events
    Data,
}

impl Default for EventBackground {
    fn default() -> Self {
        Self::Ring { radii: None, exclude_above: None, acceptance: None }
    }
}

impl Events {
    /// The model or the acceptance, if a map gives it.
    pub(crate) fn given_map(&self) -> Option<(Role, &MapSpec)> {
        match &self.background {
            EventBackground::Model(map) => Some((Role::Model, map)),
            EventBackground::Ring { acceptance: Some(Acceptance::Given(Factor::Map(map))), .. } => {
                Some((Role::AcceptanceOn, map))
            }
            _ => None,
        }
    }

    pub(crate) fn off_phase(&self) -> &[[f64; 2]] {
        if let EventBackground::OffPhase(ranges) = &self.background { ranges } else { &[] }
    }
}
