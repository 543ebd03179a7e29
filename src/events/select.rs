//! Choosing among the listed runs. Each one that is left out is recorded, with the reason.

use super::BinnedRun;
use super::files::RunFiles;
use super::run::{MAX_USUAL_OFFSET, Run, pointing};
use super::store::Listed;
use super::summary::{LeftOut, Reason, some_of};
use crate::Result;
use crate::error::{Context, bad};
use crate::job::Events;
use crate::lists::distinct;
use crate::parallel::try_map;
use crate::sky::{Direction, dot};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use std::collections::HashMap;

/// No run is wanted whose pointing is further than its own reach and this many degrees from a map.
const MARGIN: f64 = 5.0;

/// A part of the sky.
#[derive(Clone, Copy)]
pub struct Cone {
    pub axis: Direction,
    pub degrees: f64,
}

impl Cone {
    /// Whether a field of this radius in degrees overlaps it.
    pub fn meets(self, pointing: Direction, degrees: f64) -> bool {
        dot(self.axis, pointing).clamp(-1.0, 1.0).acos().to_degrees() <= self.degrees + degrees
    }
}

pub struct Selection {
    pub left_out: Vec<LeftOut>,
}

impl Selection {
    /// Keeps the runs for which `reason` gives none.
    pub fn sift<T: AsRef<Listed>>(
        &mut self,
        runs: &mut Vec<T>,
        mut reason: impl FnMut(&T) -> Option<Reason>,
    ) {
        runs.retain(|run| {
            let Listed { obs_id, path, .. } = run.as_ref();
            let left_out = reason(run).map(|reason| LeftOut {
                obs_id: *obs_id,
                file: path.display().to_string(),
                reason,
            });
            left_out.map(|left_out| self.left_out.push(left_out)).is_none()
        });
    }

    /// Fails, saying why, if no run is left.
    pub fn require_some<T>(&self, runs: &[T], events: &Events) -> Result<()> {
        let Some(last) = self.left_out.last().filter(|_| runs.is_empty()) else { return Ok(()) };
        let paths = some_of(events.paths.iter().map(|path| path.display().to_string()), 2);
        Err(bad!("{paths}: {}", last.reason.for_all()))
    }

    /// What can be decided from the indices and the first headers. `place` holds the map, if that is known yet.
    pub fn by_headers(
        &mut self,
        mut runs: Vec<Listed>,
        events: &Events,
        place: Option<Cone>,
        files: &RunFiles,
    ) -> Result<Vec<Listed>> {
        let is_unwanted = |obs_id| !events.obs_ids.is_empty() && !events.obs_ids.contains(&obs_id);
        self.sift(&mut runs, |run| run.obs_id.is_some_and(is_unwanted).then_some(Reason::OtherRun));
        let described = try_map(runs.iter_mut(), files.control.threads, |run| describe(run, files))?;
        let mut has_events = described.into_iter();
        self.sift(&mut runs, |_| (has_events.next() == Some(false)).then_some(Reason::NoEventList));
        self.sift(&mut runs, |run| {
            run.obs_id.map_or(!events.obs_ids.is_empty(), is_unwanted).then_some(Reason::OtherRun)
        });
        let paths = || some_of(events.paths.iter().map(|path| path.display().to_string()), 2);
        if let Some(missing) =
            events.obs_ids.iter().find(|&&obs_id| runs.iter().all(|run| run.obs_id != Some(obs_id)))
        {
            return Err(bad!("{}: there is no run {missing}", paths()));
        }
        self.require_some(&runs, events)?;

        if let Some(wanted) = &events.object {
            let name = object_meant(wanted, &runs).about(paths())?;
            self.sift(&mut runs, |run| {
                (run.object.as_deref().map(plain) != Some(name.clone())).then_some(Reason::OtherObject)
            });
        }
        let reach = events.max_offset.unwrap_or(MAX_USUAL_OFFSET);
        match place {
            Some(place) => {
                let is_far = |pointing| !place.meets(pointing, reach + MARGIN);
                self.sift(&mut runs, |run| run.pointing.is_some_and(is_far).then_some(Reason::Elsewhere));
            }
            None => require_one_field(&runs, reach)?,
        }
        self.require_some(&runs, events).map(|()| runs)
    }
}

/// Fills in what no index has said. False if the file has no events.
fn describe(run: &mut Listed, files: &RunFiles) -> Result<bool> {
    if run.pointing.is_some() {
        return Ok(true);
    }
    let Some(header) = files.events_header(&run.path)? else {
        return if run.is_incidental {
            Ok(false)
        } else {
            Err(bad!("{}: it has no event list", run.path.display()))
        };
    };
    run.obs_id = run.obs_id.or_else(|| header.text("OBS_ID")?.parse().ok());
    (run.object, run.pointing) = (header.text("OBJECT"), pointing(&header).about(run.path.display())?);
    files.control.proceed().map(|()| true)
}

/// Names are typed with and without spaces, and in any case.
fn plain(name: &str) -> String {
    name.to_lowercase().replace([' ', '_'], "")
}

/// The plain name of the one target that is, or starts with, `wanted`.
fn object_meant(wanted: &str, runs: &[Listed]) -> Result<String> {
    let names: HashMap<_, _> =
        runs.iter().filter_map(|run| run.object.as_ref()).map(|name| (plain(name), name)).collect();
    let own = plain(wanted);
    let similar: Vec<_> = names.keys().filter(|name| name.starts_with(&own) && !own.is_empty()).collect();
    match similar[..] {
        _ if names.contains_key(&own) => Ok(own),
        [only] => Ok(only.clone()),
        _ => {
            let mut known: Vec<_> =
                names.iter().filter(|(name, _)| similar.is_empty() || similar.contains(name)).collect();
            known.sort();
            let known = some_of(known.into_iter().map(|(_, name)| format!("'{name}'")), 10);
            Err(bad!(
                "`object` '{wanted}' is not the name of one target; the runs have {}",
                if known.is_empty() { "none" } else { &known }
            ))
        }
    }
}

/// Fails unless overlapping fields of view join all the runs.
fn require_one_field(runs: &[Listed], reach: f64) -> Result<()> {
    let pointings =
        runs.iter().enumerate().filter_map(|(place, run)| Some(GeomWithData::new(run.pointing?, place)));
    let Some(first) = pointings.clone().next() else { return Ok(()) };
    let (mut apart, mut joined) = (RTree::bulk_load(pointings.collect()), vec![first]);
    let squared_chord = (2.0 * reach.to_radians().sin()).powi(2);
    while let Some(run) = joined.pop() {
        joined.extend(apart.drain_within_distance(*run.geom(), squared_chord));
    }
    let Some(other) = apart.iter().map(|run| run.data).min() else { return Ok(()) };
    let objects = distinct(runs.iter().take(1000).filter_map(|run| run.object.as_ref()));
    let objects = some_of(objects.into_iter().map(|name| format!("'{name}'")), 8);
    Err(bad!(
        "{} and {} are runs of unrelated fields; choose some with `object`, `obs_id` or `center`{}",
        runs[first.data].path.display(),
        runs[other].path.display(),
        if objects.is_empty() { String::new() } else { format!(". The targets are {objects}") }
    ))
}

/// Fails if two are one run, whatever their files are called. Simulated runs may share a number, at different times.
pub fn require_distinct(runs: &[Run]) -> Result<()> {
    let mut alike = HashMap::<_, Vec<&Run>>::new();
    for run in runs {
        let earlier = alike.entry((&run.telescope, run.listed.obs_id.ok_or(run.rows))).or_default();
        let is_same = |other: &&&Run| other.mjd[0] < run.mjd[1] && run.mjd[0] < other.mjd[1];
        if let Some(other) = earlier.iter().find(is_same) {
            let [path, other] = [run, other].map(|run| run.listed.path.display());
            let also = if path.to_string() == other.to_string() {
                String::new()
            } else {
                format!(" (also as {other})")
            };
            return Err(bad!("{path}: the run is given twice{also}, which would count its events twice"));
        }
        earlier.push(run);
    }
    Ok(())
}

/// Fails if two lists share events, as a list does with a part of itself, or with a copy under another number.
pub fn require_own_events(runs: &[BinnedRun]) -> Result<()> {
    let mut hashes: Vec<_> = runs
        .iter()
        .enumerate()
        .flat_map(|(run, own)| own.selected.sample.iter().map(move |&hash| (hash, run)))
        .collect();
    hashes.sort_unstable();
    match hashes.array_windows().find(|[one, next]| one.0 == next.0 && one.1 != next.1) {
        Some(&[(_, one), (_, other)]) => Err(bad!(
            "{}: it shares events with {}, which would count them twice",
            runs[other].run.path(),
            runs[one].run.path()
        )),
        None => Ok(()),
    }
}
