//! The header cards that say how an output was made.

use crate::background::Widener;
use crate::estimator::Estimation;
use crate::events::EventsSummary;
use crate::fits::Card;
use crate::flux::FluxMethod;
use crate::job::{Counts, Factor, Job, Off, Planes};
use crate::maps::{MapSpec, Role};

/// A header names at most so many files of events, and so many runs.
const NAMED: usize = 100;

/// No date is among them, so the same job gives the same bytes.
pub(super) fn provenance(
    job: &Job,
    Estimation { estimator, dataset, response, backend, exclusion, widener, .. }: &Estimation,
) -> Vec<Card> {
    let option = |role: Role| format!("--{role}").replace('_', "-");
    let mut cards = vec![
        Card::creator(),
        Card::word("LONGSTRN", "OGIP 1.0", "long text goes on in CONTINUE cards"),
        Card::word("BACKEND", &backend.kind().to_string(), ""),
    ];
    cards.extend(Card::text("DEVICE", backend.device().as_bytes(), ""));
    let map =
        |role, spec: &MapSpec| Card::text(keyword(role), spec.typed().as_encoded_bytes(), &option(role));
    let factor = |role, factor: &Factor| match factor {
        Factor::Number(number) => vec![Card::real(keyword(role), *number, &option(role))],
        Factor::Map(spec) => map(role, spec),
    };
    for (number, counts) in (1..).zip(job.counts.each()) {
        match counts {
            Counts::Dataset(path) | Counts::DatasetWithRing(path, _) => {
                let keyword = if number == 1 { "DATASET".into() } else { format!("DS{number}") };
                cards.extend(Card::text(&keyword, path.as_os_str().as_encoded_bytes(), "--dataset"))
            }
            // A keyword can stand only once.
            _ if number > 1 => {}
            Counts::Several(_) => {}
            Counts::Events(events) => {
                let paths: Vec<_> =
                    events.paths.iter().take(NAMED).map(|path| path.as_os_str().as_encoded_bytes()).collect();
                cards.extend(Card::text("EVENTS", &paths.join(&b' '), "--events"));
                let maps =
                    events.given_map().into_iter().chain(events.like.iter().map(|spec| (Role::Like, spec)));
                cards.extend(maps.flat_map(|(role, spec)| map(role, spec)));
                for (keyword, ranges) in [
                    ("ON_PHASE", &events.on_phase[..]),
                    ("OFFPHASE", events.off_phase()),
                    ("MJD_CUT", events.time.as_slice()),
                ] {
                    let typed: Vec<_> = ranges.iter().map(|[start, end]| format!("{start}:{end}")).collect();
                    cards.extend(
                        Card::text(keyword, typed.join(",").as_bytes(), "")
                            .into_iter()
                            .filter(|_| !ranges.is_empty()),
                    );
                }
            }
            Counts::Ring { on, acceptance, .. } => {
                cards.extend([map(Role::On, on), factor(Role::AcceptanceOn, acceptance)].concat());
            }
            Counts::Model { on, model } => {
                cards.extend([map(Role::On, on), map(Role::Model, model)].concat())
            }
            Counts::Maps { on, off, alpha } => {
                cards.extend(map(Role::On, on));
                cards.extend(match off {
                    Off::Counts(spec) => map(Role::Off, spec),
                    Off::Background(spec) => map(Role::Background, spec),
                });
                cards.extend(
                    alpha.factors().into_iter().flatten().flat_map(|(role, value)| factor(role, value)),
                );
            }
        }
    }
    let ring = estimator.background.ring();
    cards.extend(
        ring.iter()
            .flat_map(|ring| [ring.inner.card("RING_IN", "--ring"), ring.outer.card("RING_OUT", "--ring")]),
    );
    if let Some(widening) = widener.as_ref().map(Widener::summary) {
        cards.extend([
            widening.ring_max.card("RING_MAX", "--ring-max"),
            Card::real("MAXALPHA", widening.max_alpha, "--max-alpha"),
        ]);
    }
    let is_model = estimator.background.is_model();
    cards.extend(
        job.fit
            .iter()
            .flat_map(|fit| Card::text(keyword(Role::Psf), fit.psf.to_string().as_bytes(), "--psf")),
    );
    cards.extend(
        (is_model && !estimator.is_fit)
            .then(|| Card::word("TEST", "poisson", "Z_PL is Cash's, Z_BI is exact Poisson")),
    );
    cards.extend(job.mask.iter().flat_map(|spec| map(Role::Mask, spec)));
    cards.extend(job.exclusion.iter().flat_map(|spec| map(Role::Exclusion, spec)));
    cards.extend(estimator.off_pixels().map(|kind| Card::word("OFF_PIX", &kind.to_string(), "--off-pixels")));
    if let Some(iteration) = estimator.background.iteration() {
        cards.push(Card::real("EXCL_Z", iteration.threshold.into(), "--exclude-above"));
        cards.push(iteration.margin_for(&estimator.radii).card("EXCL_PAD", "--exclude-margin"));
        cards.push(Card::size("EXCL_N", exclusion.iterations));
    }
    cards.extend(dataset.summed_planes.as_ref().map(|planes| {
        Card::word("SUMPLANE", &format!("{}-{}", planes.start + 1, planes.end), "--sum-planes")
    }));
    if estimator.alpha_systematic > 0.0 {
        let [keyword, option] =
            if is_model { ["MODELSYS", "--model-systematic"] } else { ["ALPHASYS", "--alpha-systematic"] };
        cards.push(Card::real(keyword, estimator.alpha_systematic, option));
    }
    cards.extend(job.exposure.iter().flat_map(|spec| map(Role::Exposure, spec)));
    if let Some(FluxMethod { index, dispersion, psf }) = response.map(|response| response.method) {
        let known = |is_known| if is_known { "dataset" } else { "none" };
        let without_psf = if psf { "" } else { "fluxes take a source to lie wholly in the disc" };
        cards.push(Card::real("SP_INDEX", index, "--index: fluxes are for E^-SP_INDEX"));
        cards.push(Card::word("EDISP", known(dispersion), ""));
        cards.extend((!estimator.is_fit).then(|| Card::word("PSF", known(psf), without_psf)));
    }
    if matches!(job.sum_planes, Some(Planes::Energies(_)))
        || job.events().is_some()
        || (response.is_some() && dataset.geometry.planes() == 1)
    {
        let edges =
            dataset.spans().into_iter().flat_map(|span| [("E_MIN", span.e_min), ("E_MAX", span.e_max)]);
        cards.extend(edges.filter_map(|(keyword, energy)| Some(Card::real(keyword, energy?, "[TeV]"))));
    }
    cards.extend(job.verify.then(|| Card::yes("VERIFIED")));
    cards
}

pub(super) fn events_cards(events: &EventsSummary) -> Vec<Card> {
    let mut cards =
        vec![Card::size("RUNS", events.runs.len()), Card::real("LIVETIME", events.live_time, "[s]")];
    let obs_ids: Vec<_> = events.runs.iter().filter_map(|run| Some(run.obs_id?.to_string())).collect();
    if (1..=NAMED).contains(&obs_ids.len()) {
        cards.extend(Card::text("OBS_IDS", obs_ids.join(",").as_bytes(), ""));
    }
    cards.extend(events.acceptance.map(|source| Card::word("ACCEPT", &source.to_string(), "--acceptance")));
    cards
}

fn keyword(role: Role) -> &'static str {
    match role {
        Role::On => "ON_MAP",
        Role::Off => "OFF_MAP",
        Role::Background => "BKG_MAP",
        Role::Model => "MODEL",
        Role::Alpha => "ALPHA",
        Role::Tau => "TAU",
        Role::AcceptanceOn => "ACC_ON",
        Role::AcceptanceOff => "ACC_OFF",
        Role::Mask => "MASK_MAP",
        Role::Exclusion => "EXCL_MAP",
        Role::Exposure => "EXPO_MAP",
        Role::Psf => "PSF_FIT",
        Role::Like => "LIKE_MAP",
    }
}
