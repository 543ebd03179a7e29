//! The options for event lists. The comments here are the command's help.

use super::options::refuse;
use super::parse::{map, parse_center, parse_span, whole};
use super::{Acceptance, AcceptanceSource, EventBackground, Events, Factor};
use crate::Result;
use crate::error::misuse;
use crate::maps::MapSpec;
use crate::sky::Radius;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Event lists")]
pub(crate) struct EventOptions {
    /// DL3 files, or a folder of them with or without index tables, in place of --on. The defaults are then a disc of
    /// 0.1 deg, a ring of 0.5 to 0.8 deg that widens where it must, --exclude-above 5 and each run's safe energies
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub events: Vec<PathBuf>,

    /// The runs to take, separated by commas
    #[arg(long, value_name = "LIST", value_parser = whole, value_delimiter = ',')]
    pub obs_id: Vec<u64>,

    /// Take the runs on this target
    #[arg(long, value_name = "NAME")]
    pub object: Option<String>,

    /// Take the events between these MJDs. Either end may be empty
    #[arg(long, value_name = "START:STOP", value_parser = parse_span)]
    pub time: Option<[f64; 2]>,

    /// How far from each run's pointing to take events [default: by telescope]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    pub max_offset: Option<Radius>,

    /// The middle of the map, in ICRS degrees. Without --obs-id or --object it also chooses the runs [default: the
    /// middle of the runs]
    #[arg(long, value_name = "RA,DEC", value_parser = parse_center, allow_hyphen_values = true)]
    pub center: Option<[f64; 2]>,

    /// The map's width, and perhaps its height [default: all that the runs cover]
    #[arg(long, value_name = "W[,H]", value_delimiter = ',', allow_hyphen_values = true)]
    pub width: Vec<Radius>,

    /// The size of a pixel [default: 0.02deg]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    pub pixel: Option<Radius>,

    /// Bin onto the grid of this image or HEALPix map
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub like: Option<MapSpec>,

    /// What gives the background's shape [default: the tables, if every run has one]
    #[arg(long, value_enum, ignore_case = true)]
    pub acceptance: Option<AcceptanceSource>,

    /// Count the events in these ranges of PHASE, such as 0.98:0.03,0.37:0.42
    #[arg(long, value_name = "A:B", value_parser = parse_span, value_delimiter = ',', allow_hyphen_values = true)]
    pub on_phase: Vec<[f64; 2]>,

    /// Take the off counts from these ranges of PHASE, in place of a ring
    #[arg(long, value_name = "A:B", value_parser = parse_span, value_delimiter = ',', allow_hyphen_values = true)]
    pub off_phase: Vec<[f64; 2]>,

    /// Write the binned events as a gammapy dataset
    #[arg(long, value_name = "FILE")]
    pub save_dataset: Option<PathBuf>,
}

/// The job's other options that bear on the background of events.
pub(super) struct BackgroundOptions {
    pub model: Option<MapSpec>,
    pub acceptance_on: Option<Factor>,
    pub ring: Option<[Radius; 2]>,
    pub exclude_above: Option<f32>,
}

impl EventOptions {
    /// Fails if there are no event lists, but an option for them.
    pub(super) fn require_events(&self) -> Result<()> {
        let options = [
            ("obs_id", !self.obs_id.is_empty()),
            ("object", self.object.is_some()),
            ("time", self.time.is_some()),
            ("max_offset", self.max_offset.is_some()),
            ("center", self.center.is_some()),
            ("width", !self.width.is_empty()),
            ("pixel", self.pixel.is_some()),
            ("like", self.like.is_some()),
            ("acceptance", self.acceptance.is_some()),
            ("on_phase", !self.on_phase.is_empty()),
            ("off_phase", !self.off_phase.is_empty()),
            ("save_dataset", self.save_dataset.is_some()),
        ];
        let idle = options.into_iter().find(|&(_, is_given)| is_given && self.events.is_empty());
        idle.map_or(Ok(()), |(name, _)| Err(misuse!("`{name}` needs `events`")))
    }

    pub(super) fn take(&mut self, others: BackgroundOptions) -> Result<Events> {
        let degrees = |name: &str, size: Radius| match size {
            Radius::Degrees(degrees) => Ok(degrees),
            Radius::Pixels(_) => Err(misuse!("`{name}` must be an angle, not {size}")),
        };
        let width = match self.width[..] {
            [] => None,
            [side] => Some([degrees("width", side)?; 2]),
            [width, height] => Some([degrees("width", width)?, degrees("width", height)?]),
            _ => return Err(misuse!("`width` takes a width, and perhaps a height")),
        };
        Ok(Events {
            background: self.background(others)?,
            paths: std::mem::take(&mut self.events),
            obs_ids: self.obs_id.clone(),
            object: self.object.take(),
            time: self.time,
            max_offset: self.max_offset.map(|size| degrees("max_offset", size)).transpose()?,
            on_phase: self.on_phase.clone(),
            center: self.center,
            width,
            pixel: self.pixel.map(|size| degrees("pixel", size)).transpose()?,
            like: self.like.take(),
            save_dataset: self.save_dataset.take(),
        })
    }

    fn background(&self, others: BackgroundOptions) -> Result<EventBackground> {
        let BackgroundOptions { model, acceptance_on, ring: radii, exclude_above } = others;
        let options = [
            ("acceptance", self.acceptance.is_some()),
            ("acceptance_on", acceptance_on.is_some()),
            ("ring", radii.is_some()),
            ("exclude_above", exclude_above.is_some()),
            ("model", model.is_some()),
        ];
        if !self.off_phase.is_empty() {
            refuse("off_phase", &options).map(|()| EventBackground::OffPhase(self.off_phase.clone()))
        } else if let Some(model) = model {
            refuse("model", &options[..4]).map(|()| EventBackground::Model(model))
        } else {
            acceptance_on.iter().try_for_each(|_| refuse("acceptance_on", &options[..1]))?;
            let acceptance = acceptance_on.map(Acceptance::Given).or(self.acceptance.map(Acceptance::From));
            Ok(EventBackground::Ring { radii, exclude_above, acceptance })
        }
    }
}
