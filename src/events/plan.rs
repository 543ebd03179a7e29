//! From the listed runs to those that are binned, with their cuts, the grid and the planes.

use super::field::{Coverage, View};
use super::files::RunFiles;
use super::grid;
use super::response::ResponseAxes;
use super::run::{Run, Wants};
use super::select::{Cone, Selection, require_distinct};
use super::store::Listing;
use super::summary::Reason;
use crate::error::{Context, bad, misuse};
use crate::job::{Acceptance, AcceptanceSource, EventBackground, Events, Job, Planes, PsfSpec, Quantity};
use crate::maps::{Geometry, InputFiles, Map, Role};
use crate::observer::Control;
use crate::parallel::try_map;
use crate::sky::{Frame, Locator, Radius};
use crate::{Result, memory};

/// Of pixels times planes. The on and the off bins are numbered in 32 bits.
const MAX_BINS: usize = 1 << 31;
/// In TeV. No response is read beyond these.
const ENERGY_LIMITS: [f64; 2] = [1e-6, 1e6];
/// In degrees: about the sigma of a Cherenkov telescope's PSF.
const COARSE_PIXEL: f64 = 0.07;

/// What all runs are binned on, and what is made of them.
pub struct Plan {
    /// Without planes.
    pub geometry: Geometry,
    pub locator: Locator,
    pub coverage: Coverage,
    /// In TeV. The ends of a single plane may be 0 and infinite.
    pub planes: Vec<[f64; 2]>,
    /// Whether they are those of a map that the job names.
    pub has_given_planes: bool,
    /// `None` if no acceptance is to be made.
    pub acceptance: Option<AcceptanceSource>,
    /// `None` if there are to be no fluxes.
    pub response_axes: Option<ResponseAxes>,
    pub no_fluxes: Option<String>,
}

impl Plan {
    /// Also the runs that it is for, and the record of the others.
    pub fn new(
        job: &Job,
        events: &Events,
        listing: Listing,
        inputs: &InputFiles,
        files: &RunFiles,
    ) -> Result<(Self, Vec<Run>, Selection)> {
        let (given, given_planes) = given_grid(job, events, inputs, files)?.unzip();
        let ((given_planes, chosen), centre) = (given_planes.flatten().unzip(), grid::centre(events));
        let place = match &given {
            Some(geometry) => Some(grid::cone_round(geometry)?),
            None => centre.map(|axis| Cone {
                axis,
                degrees: events.width.map_or(0.0, |[width, height]| width.hypot(height) / 2.0),
            }),
        };
        let mut selection = Selection { left_out: listing.left_out };
        let listed = selection.by_headers(listing.runs, events, place, files)?;

        let energy = match (&job.sum_planes, chosen) {
            // An end moves to the edge of a plane, since a model has that plane whole.
            (Some(Planes::Energies(range)), Some([low, high])) => [
                if *range.start() > 0.0 { low } else { 0.0 },
                if range.end().is_finite() { high } else { f64::INFINITY },
            ],
            (Some(Planes::Energies(range)), None) => [*range.start(), *range.end()],
            _ => [0.0, f64::INFINITY],
        };
        let wants = wants(job, events);
        let mut runs = try_map(listed.iter(), files.control.threads, |listed| {
            Run::open(listed, events, energy, wants, files)
        })?;
        require_distinct(&runs)?;
        selection.sift(&mut runs, |run| run.good_times.0.is_empty().then_some(Reason::OtherTime));
        if let Some(place) =
            place.filter(|place| place.degrees == 0.0 && events.obs_ids.is_empty() && events.object.is_none())
        {
            let misses = |run: &Run| {
                run.listed.pointing.is_some_and(|pointing| !place.meets(pointing, run.max_offset))
            };
            selection.sift(&mut runs, |run| misses(run).then_some(Reason::Elsewhere));
        }
        selection.require_some(&runs, events)?;
        require_pointings(&runs, events, given.is_some())?;

        let acceptance = acceptance_source(&mut runs, events)?;
        chosen.inspect(|&energies| runs.iter_mut().for_each(|run| run.cut_energies(energies)));
        selection.sift(&mut runs, |run| (run.energies[0] >= run.energies[1]).then_some(Reason::NoEvent));
        selection.require_some(&runs, events)?;

        let views: Vec<_> = runs.iter().filter_map(View::of).collect();
        let (frame, pixel) = (job.frame.unwrap_or(Frame::Icrs), events.pixel.unwrap_or(grid::PIXEL));
        let geometry = given.map_or_else(|| grid::image(frame, centre, events.width, pixel, &views), Ok)?;
        require_room(&geometry, 1, &runs)?;
        let locator = geometry.locator()?;
        let coverage = Coverage::new(&geometry, &locator, &views, files.control)?;
        selection.sift(&mut runs, |run| {
            View::of(run).is_some_and(|view| !coverage.is_covered_by(&view)).then_some(Reason::Elsewhere)
        });
        selection.require_some(&runs, events)?;

        let no_fluxes = runs
            .iter()
            .filter(|_| wants.exposure)
            .find_map(|run| Some(format!("{}: {}", run.path(), run.no_fluxes()?)));
        if let Some(cause) = no_fluxes.as_ref().filter(|_| requires_response(job)) {
            return Err(bad!("{cause}, so it gives no map of flux or of the PSF"));
        }
        let has_response = wants.exposure && no_fluxes.is_none();
        let pixel = geometry.in_degrees(Radius::Pixels(1.0));
        if has_response && pixel > COARSE_PIXEL {
            let effect = "so the flux of a source that is off a pixel's centre comes out too low";
            files
                .control
                .observer
                .warn(&format!("pixels of {pixel:.2} deg are coarse beside the PSF, {effect}"));
        }
        let has_given_planes = given_planes.is_some();
        let is_split = has_response && job.fit.is_some() && events.given_map().is_none();
        let planes = given_planes.unwrap_or_else(|| grid::planes_for(&runs, is_split));
        require_room(&geometry, planes.len(), &runs)?;
        let analysed =
            [planes[0][0].max(ENERGY_LIMITS[0]), planes[planes.len() - 1][1].min(ENERGY_LIMITS[1])];
        let response_axes = has_response.then(|| ResponseAxes::new(analysed, wants.psf));
        warn_of_uncut_model(job, events, has_given_planes, files.control);
        let plan = Self {
            geometry,
            locator,
            coverage,
            planes,
            has_given_planes,
            acceptance,
            response_axes,
            no_fluxes,
        };
        Ok((plan, runs, selection))
    }
}

/// The sky of the map that the job names; and if its planes are energies, those and the range of the chosen ones.
type GivenGrid = (Geometry, Option<(Vec<[f64; 2]>, [f64; 2])>);

fn given_grid(
    job: &Job,
    events: &Events,
    inputs: &InputFiles,
    files: &RunFiles,
) -> Result<Option<GivenGrid>> {
    let find = |(role, spec): (Role, &crate::maps::MapSpec)| {
        Map::find(inputs.get(&spec.path)?, spec, role, None, files.control)
    };
    let like = events.like.as_ref().map(|spec| find((Role::Like, spec))).transpose()?;
    let background = events.given_map().map(find).transpose()?;
    let Some(grid) = like.as_ref().or(background.as_ref()) else { return Ok(None) };
    let mut geometry = grid.geometry.without_planes();
    job.frame.map_or(Ok(()), |frame| geometry.set_frame(frame)).and(geometry.locator()).about(&grid.spec)?;
    let cube = background.as_ref().unwrap_or(grid);
    let planes = grid::planes_of(&cube.geometry);
    if let Some(Map { spec, geometry: own, .. }) = &background {
        geometry
            .require_same(&own.without_planes(), false)
            .about(format_args!("{} and {spec} do not match", grid.spec))?;
        if planes.is_none() && own.planes() > 1 {
            return Err(bad!(
                "{spec}: its planes must be energies that follow each other, for events to be binned in"
            ));
        }
    }
    let with_chosen = |planes: Vec<[f64; 2]>| {
        // The engine chooses them again, and warns then.
        let chosen =
            job.sum_planes.as_ref().unwrap_or(&Planes::All).resolve(&cube.geometry, &cube.spec, &())?;
        let energies = [planes[chosen.start][0], planes[chosen.end - 1][1]];
        Ok::<_, crate::Error>((planes, energies))
    };
    Ok(Some((geometry, planes.map(with_chosen).transpose()?)))
}

/// Nothing in a model's file says which events it is for.
fn warn_of_uncut_model(job: &Job, events: &Events, has_planes: bool, control: Control) {
    let cuts = [
        ("`energy`", matches!(job.sum_planes, Some(Planes::Energies(_))) && !has_planes),
        ("`time`", events.time.is_some()),
        ("`max_offset`", events.max_offset.is_some()),
    ];
    let cuts: Vec<_> = cuts.into_iter().filter(|&(_, is_given)| is_given).map(|(name, _)| name).collect();
    if let (EventBackground::Model(model), [_, ..]) = (&events.background, &cuts[..]) {
        let cuts = cuts.join(" and ");
        control.observer.warn(&format!(
            "{model} must be the model for the events selected by {cuts}, since it is not cut"
        ));
    }
}

fn requires_response(job: &Job) -> bool {
    let needs_exposure =
        job.index.is_some() || (job.fit.is_none() && job.maps.iter().copied().any(Quantity::is_flux));
    job.fit.as_ref().is_some_and(|fit| matches!(fit.psf, PsfSpec::Auto))
        || (needs_exposure && job.exposure.is_none())
}

fn wants(job: &Job, events: &Events) -> Wants {
    let would_use = job.fit.is_some()
        || job.adds_suitable_maps
        || !job.sources.is_empty()
        || events.save_dataset.is_some();
    let exposure = requires_response(job) || (would_use && job.exposure.is_none());
    let has_own_psf = job.fit.as_ref().is_some_and(|fit| !matches!(fit.psf, PsfSpec::Auto));
    let background = matches!(
        events.background,
        EventBackground::Ring { acceptance: None | Some(Acceptance::From(AcceptanceSource::Table)), .. }
    );
    Wants { background, exposure, psf: exposure && !has_own_psf }
}

fn require_pointings(runs: &[Run], events: &Events, has_grid: bool) -> Result<()> {
    let Some(run) = runs.iter().find(|run| run.listed.pointing.is_none()) else { return Ok(()) };
    let makes_acceptance = matches!(
        events.background,
        EventBackground::Ring { acceptance: None | Some(Acceptance::From(_)), .. }
    );
    if makes_acceptance {
        Err(bad!(
            "{}: it has no pointing (RA_PNT and DEC_PNT), so no acceptance can be made for it; give `like` with `model`, or \
             `acceptance_on`",
            run.path()
        ))
    } else if let Some(other) = runs.iter().find(|run| run.listed.pointing.is_some()) {
        Err(bad!("{}: it has no pointing, though {} has", run.path(), other.path()))
    } else if !has_grid && events.center.zip(events.width).is_none() {
        Err(bad!("{}: it has no pointing; give `like`, or `center` and `width`", run.path()))
    } else if events.max_offset.is_some() {
        Err(misuse!("`max_offset` has no effect on {}, which has no pointing", run.path()))
    } else {
        Ok(())
    }
}

/// Also cuts each run to what its tables cover.
fn acceptance_source(runs: &mut [Run], events: &Events) -> Result<Option<AcceptanceSource>> {
    let lacking = runs.iter().find(|run| run.background.is_none());
    let source = match (&events.background, lacking) {
        (
            EventBackground::Ring { acceptance: Some(Acceptance::From(AcceptanceSource::Table)), .. },
            Some(run),
        ) => {
            return Err(bad!("{}: it has no BKG table; give `acceptance=data`", run.path()));
        }
        (EventBackground::Ring { acceptance: None | Some(Acceptance::From(_)), .. }, _) => {
            Some(if lacking.is_some() { AcceptanceSource::Data } else { AcceptanceSource::Table })
        }
        _ => None,
    };
    for run in runs {
        run.area.inspect(|&(_, energies)| run.cut_energies(energies));
        if let Some((offset, energies)) = run.background.filter(|_| source == Some(AcceptanceSource::Table)) {
            if events.max_offset.is_some_and(|wanted| wanted > offset) {
                return Err(bad!(
                    "{}: its BKG table ends at an offset of {offset} deg; give a `max_offset` within that, or `acceptance=data`",
                    run.path()
                ));
            }
            run.max_offset = run.max_offset.min(offset);
            run.cut_energies(energies);
        }
    }
    Ok(source)
}

fn require_room(geometry: &Geometry, planes: usize, runs: &[Run]) -> Result<()> {
    let (bins, pixel) =
        (geometry.plane_pixels().saturating_mul(planes), geometry.in_degrees(Radius::Pixels(1.0)));
    if bins > MAX_BINS {
        return Err(bad!(
            "the grid, {geometry}, is over the limit of 2^31 bins for events; give a larger `pixel`"
        ));
    } else if let Some(run) =
        runs.iter().find(|run| run.listed.pointing.is_some() && 2.0 * pixel > run.max_offset)
    {
        return Err(bad!(
            "{}: pixels of {pixel:.2} deg are too coarse for its field, of radius {} deg",
            run.path(),
            run.max_offset
        ));
    }
    memory::require(bins * 24, "the binned events")
}
