//! What became of each run.

use super::BinnedRun;
use super::acceptance::Scale;
use crate::job::AcceptanceSource;
use crate::lists::{distinct, median};
use crate::maps::PlaneSpan;
use serde::Serialize;
use std::fmt;

/// The runs that a line of text names. The JSON has them all.
const NAMED: usize = 24;
/// A run stands out if its scale is further than this factor from the median, and than four times the others' scatter.
const SCALE_FACTOR: f64 = 1.5;
/// All do if the median is further than this one from their tables.
const TABLE_FACTOR: f64 = 3.0;
/// A run also stands out if its counts differ from its acceptance by more than this share.
const MISFIT: f64 = 0.15;

/// How events were binned.
#[derive(Clone, Debug, Serialize)]
pub struct EventsSummary {
    /// The events that were selected, in all runs.
    pub count: usize,
    /// In seconds.
    pub live_time: f64,
    /// What the acceptance was made from; `None` if the job needs none, or was given one.
    pub acceptance: Option<AcceptanceSource>,
    /// Why there are no fluxes, if they were wanted but not required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_fluxes: Option<String>,
    /// The runs that were used.
    pub runs: Vec<RunSummary>,
    /// The others.
    pub left_out: Vec<LeftOut>,
}

/// A run that was used.
#[derive(Clone, Debug, Serialize)]
pub struct RunSummary {
    /// Its OBS_ID.
    pub obs_id: Option<u64>,
    /// The file of its events.
    pub file: String,
    /// Its OBJECT.
    pub object: Option<String>,
    /// Its events that were selected.
    pub count: usize,
    /// In seconds.
    pub live_time: f64,
    /// The energies and the times that were selected.
    #[serde(flatten)]
    pub span: PlaneSpan,
    /// In degrees; `None` if it has no pointing.
    pub max_offset: Option<f64>,
    /// Its counts outside the exclusion over those of its BKG table; or without tables, its rate over the median run's.
    pub scale: Option<f64>,
    /// The share by which its counts differ from its acceptance across the field, beyond their noise.
    pub misfit: Option<f64>,
    /// What stands out.
    pub flags: Vec<RunFlag>,
}

/// A reason to look at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunFlag {
    /// Its scale is far from the others'.
    Scale,
    /// Its counts do not have the shape of its acceptance.
    Background,
    /// The job's energies reach beyond its safe ones.
    UnsafeEnergies,
    /// It lacks an effective area or a BKG table, though other runs of its telescope have one.
    MissingTable,
}

/// A run or a file that was not used.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Its OBS_ID.
    pub obs_id: Option<u64>,
    /// The file of its events.
    pub file: String,
    /// Why.
    pub reason: Reason,
}

/// Why a run was not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It is a file in a folder, and has no event list.
    NoEventList,
    /// It is a file in a store's folder that the index does not name.
    NotInIndex,
    /// It is a folder too far down to be searched.
    TooDeep,
    /// Its number was not asked for.
    OtherRun,
    /// Its target was not asked for.
    OtherObject,
    /// It does not cover the map, or its centre.
    Elsewhere,
    /// It has no good time within the times that were asked for.
    OtherTime,
    /// None of its events is selected.
    NoEvent,
}

impl Reason {
    fn words(self) -> &'static str {
        match self {
            Self::NoEventList => "no event list",
            Self::NotInIndex => "not in the store's index",
            Self::TooDeep => "too far down to be searched",
            Self::OtherRun => "not among the runs asked for",
            Self::OtherObject => "another target",
            Self::Elsewhere => "pointing elsewhere",
            Self::OtherTime => "at other times",
            Self::NoEvent => "no event selected",
        }
    }

    /// What to say if it leaves no run.
    pub(super) fn for_all(self) -> &'static str {
        match self {
            Self::NoEventList | Self::NotInIndex | Self::TooDeep => "no file has an event list",
            Self::OtherRun | Self::OtherObject => "no run is selected",
            Self::Elsewhere => "no run covers the map or its `center`, so no event is left",
            Self::OtherTime => "no run has good time within `time`, so no event is left",
            Self::NoEvent => "the selection leaves no event",
        }
    }
}

/// The first `most` of a list, and how many more there are.
pub(super) fn some_of(mut items: impl Iterator<Item = String>, most: usize) -> String {
    let named = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

fn name(obs_id: Option<u64>, file: &str) -> String {
    obs_id.map_or(file.into(), |obs_id| obs_id.to_string())
}

impl EventsSummary {
    /// `scales` has one for each run, or none.
    pub(super) fn new(
        runs: &[BinnedRun],
        scales: &[Scale],
        acceptance: Option<AcceptanceSource>,
        left_out: Vec<LeftOut>,
    ) -> Self {
        let describe = |BinnedRun { run, selected, .. }: &BinnedRun| {
            let ([e_min, e_max], [t_start, t_stop]) = (
                run.energies.map(|energy| Some(energy).filter(|energy| energy.is_normal())),
                run.good_times.span().map(|time| run.clock.zero.map(|_| run.clock.mjd(time))),
            );
            let is_unsafe = run.energies[0] < 0.999 * run.safe_energies[0]
                || run.energies[1] > 1.001 * run.safe_energies[1];
            RunSummary {
                obs_id: run.listed.obs_id,
                file: run.path().to_string(),
                object: run.listed.object.clone(),
                count: selected.count(),
                live_time: run.live_seconds(),
                span: PlaneSpan { e_min, e_max, t_start, t_stop },
                max_offset: run.listed.pointing.map(|_| run.max_offset),
                scale: None,
                misfit: None,
                flags: Vec::from_iter(is_unsafe.then_some(RunFlag::UnsafeEnergies)),
            }
        };
        let mut summary = Self {
            count: runs.iter().map(|run| run.selected.count()).sum(),
            live_time: runs.iter().map(|run| run.run.live_seconds()).sum(),
            acceptance,
            no_fluxes: None,
            runs: runs.iter().map(describe).collect(),
            left_out,
        };
        for telescope in distinct(runs.iter().map(|run| &run.run.telescope)) {
            let own: Vec<_> = (0..runs.len()).filter(|&run| runs[run].run.telescope == *telescope).collect();
            summary.judge(if scales.is_empty() { &[] } else { &own }, scales);
            let tables = |run: usize| runs[run].run.area.iter().chain(&runs[run].run.background).count();
            let most = own.iter().map(|&run| tables(run)).max();
            for &run in own.iter().filter(|&&run| Some(tables(run)) < most) {
                summary.runs[run].flags.push(RunFlag::MissingTable);
            }
        }
        summary
    }

    /// Compares these runs of one telescope with each other. Fewer than three are compared with their tables.
    fn judge(&mut self, runs: &[usize], scales: &[Scale]) {
        let logarithms: Vec<_> = runs.iter().map(|&run| scales[run].factor.ln()).collect();
        let Some(usual) = median(logarithms.clone()) else { return };
        let has_tables = self.acceptance == Some(AcceptanceSource::Table);
        let scatter =
            1.48 * median(logarithms.iter().map(|own| (own - usual).abs()).collect()).unwrap_or_default();
        let (expected, allowed) = match runs.len() {
            ..3 => (if has_tables { 0.0 } else { usual }, 2_f64.ln()),
            _ if has_tables && usual.abs() > TABLE_FACTOR.ln() => (0.0, TABLE_FACTOR.ln()),
            _ => (usual, SCALE_FACTOR.ln().max(4.0 * scatter)),
        };
        for (&run, logarithm) in runs.iter().zip(logarithms) {
            let (Scale { counts, misfit, is_misfit_real, .. }, run) = (scales[run], &mut self.runs[run]);
            (run.scale, run.misfit) =
                (Some((logarithm - if has_tables { 0.0 } else { usual }).exp()), Some(misfit));
            let noise = counts.max(counts * (expected - logarithm).exp()).sqrt().recip();
            run.flags
                .extend(((logarithm - expected).abs() > allowed.max(5.0 * noise)).then_some(RunFlag::Scale));
            run.flags.extend((is_misfit_real && misfit > MISFIT).then_some(RunFlag::Background));
        }
    }

    /// Such as `4 runs on Crab Nebula`.
    pub(crate) fn title(&self) -> String {
        let objects = distinct(self.runs.iter().take(1000).filter_map(|run| run.object.clone()));
        let on = if objects.is_empty() {
            String::new()
        } else {
            format!(" on {}", some_of(objects.into_iter(), 2))
        };
        format!("{} run{}{on}", self.runs.len(), if self.runs.len() == 1 { "" } else { "s" })
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        let describe = |flag: RunFlag, run: &RunSummary| match flag {
            RunFlag::Scale => {
                format!("{} ({:.2})", name(run.obs_id, &run.file), run.scale.unwrap_or_default())
            }
            RunFlag::Background => {
                format!("{} (by {:.0}%)", name(run.obs_id, &run.file), 100.0 * run.misfit.unwrap_or_default())
            }
            RunFlag::UnsafeEnergies | RunFlag::MissingTable => name(run.obs_id, &run.file),
        };
        let causes = [
            (RunFlag::Scale, "the scale of the background stands out in"),
            (RunFlag::Background, "the background does not have the shape of the acceptance in"),
            (RunFlag::UnsafeEnergies, "`energy` reaches beyond the safe energies of"),
            (
                RunFlag::MissingTable,
                "the effective area or the BKG table that other runs have is missing from",
            ),
        ];
        let warning = |(flag, cause): (RunFlag, &str)| {
            let flagged: Vec<_> = self
                .runs
                .iter()
                .filter(|run| run.flags.contains(&flag))
                .map(|run| describe(flag, run))
                .collect();
            let runs = if flagged.len() == 1 { "run" } else { "runs" };
            (!flagged.is_empty()).then(|| format!("{cause} {runs} {}", some_of(flagged.into_iter(), NAMED)))
        };
        causes.into_iter().filter_map(warning).collect()
    }

    /// The least and the most of some value of the runs, as text.
    fn range(&self, value: impl Fn(&RunSummary) -> Option<f64>) -> Option<String> {
        let values =
            self.runs.iter().filter_map(value).map(|value| format!("{value:.2e}").parse().unwrap_or(value));
        let [least, most] = values.map(|value| [value; 2]).reduce(super::event_list::hull)?;
        Some(if least == most { least.to_string() } else { format!("{least} to {most}") })
    }
}

impl fmt::Display for EventsSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "events      {} from {}, in a live time of {:.2} h",
            self.count,
            self.title(),
            self.live_time / 3600.0
        )?;
        let cuts = [
            self.range(|run| run.span.e_min).map(|range| format!("from a threshold of {range} TeV")),
            self.range(|run| run.max_offset).map(|range| format!("within {range} deg of the pointing")),
        ];
        let cuts: Vec<_> = cuts.into_iter().flatten().collect();
        if !cuts.is_empty() {
            writeln!(f, "            {}", cuts.join(", "))?;
        }
        writeln!(
            f,
            "runs        {}",
            some_of(self.runs.iter().map(|run| name(run.obs_id, &run.file)), NAMED)
        )?;
        for reason in distinct(self.left_out.iter().map(|run| run.reason)) {
            let runs = self
                .left_out
                .iter()
                .filter(|run| run.reason == reason)
                .map(|run| name(run.obs_id, &run.file));
            writeln!(f, "left out    {}: {}", reason.words(), some_of(runs, NAMED))?;
        }
        if let Some((source, scales)) = self.acceptance.zip(self.range(|run| run.scale)) {
            match source {
                AcceptanceSource::Table => {
                    writeln!(f, "acceptance  from the BKG tables, scaled by {scales}")?
                }
                AcceptanceSource::Data => {
                    writeln!(f, "acceptance  from the events, whose rates are {scales} times the median")?
                }
            }
        }
        self.no_fluxes.iter().try_for_each(|cause| writeln!(f, "fluxes      none: {cause}"))
    }
}
