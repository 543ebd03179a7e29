//! The header cards that say how an output was made.

use super::{Counts, Factor, Job, Off, Quantity};
use crate::backend::Backend;
use crate::fits::Card;
use crate::maps::{Layer, MapSpec, Role};
use crate::sky::Radius;
use std::ops::Range;

pub(super) fn creator() -> Card {
    Card::word("CREATOR", concat!("skymap ", env!("CARGO_PKG_VERSION")), "")
}

/// No date is among them, so the same job gives the same bytes.
pub(super) fn record(
    job: &Job,
    backend: &dyn Backend,
    summed: Option<&Range<usize>>,
    iterations: usize,
) -> Vec<Card> {
    let mut cards = vec![
        creator(),
        Card::word("LONGSTRN", "OGIP 1.0", "long text goes on in CONTINUE cards"),
        Card::word("BACKEND", &backend.kind().to_string(), ""),
    ];
    cards.extend(Card::text("DEVICE", backend.device().as_bytes(), ""));
    let map = |role, spec: &MapSpec| {
        Card::text(keyword(role), spec.typed().as_encoded_bytes(), &format!("--{role}"))
    };
    let factor = |role, factor: &Factor| match factor {
        Factor::Number(number) => vec![Card::real(keyword(role), *number, &format!("--{role}"))],
        Factor::Map(spec) => map(role, spec),
    };
    match &job.counts {
        Counts::Ring { on, acceptance, ring } => {
            cards.extend([map(Role::On, on), factor(Role::AcceptanceOn, acceptance)].concat());
            cards.extend([size("RING_IN", ring.inner, "--ring"), size("RING_OUT", ring.outer, "--ring")]);
        }
        Counts::Dataset(path) => {
            cards.extend(Card::text("DATASET", path.as_os_str().as_encoded_bytes(), "--dataset"))
        }
        Counts::Maps { on, off, alpha } => {
            cards.extend(map(Role::On, on));
            cards.extend(match off {
                Off::Counts(spec) => map(Role::Off, spec),
                Off::Background(spec) => map(Role::Background, spec),
            });
            cards.extend(alpha.factors().into_iter().flatten().flat_map(|(role, value)| factor(role, value)));
        }
    }
    cards.extend(job.mask.iter().flat_map(|spec| map(Role::Mask, spec)));
    cards.extend(job.exclusion.iter().flat_map(|spec| map(Role::Exclusion, spec)));
    cards.extend(
        job.off_pixels_in_force().map(|kind| Card::word("OFF_PIX", &kind.to_string(), "--off-pixels")),
    );
    if let Some(iteration) = job.iteration() {
        cards.push(Card::real("EXCL_Z", iteration.threshold.into(), "--exclude-above"));
        cards.push(size("EXCL_PAD", iteration.margin_for(&job.radii), "--exclude-margin"));
        cards.push(Card::size("EXCL_N", iterations));
    }
    cards.extend(summed.map(|planes| {
        Card::word("SUMPLANE", &format!("{}-{}", planes.start + 1, planes.end), "--sum-planes")
    }));
    cards.extend(
        (job.alpha_systematic > 0.0)
            .then(|| Card::real("ALPHASYS", job.alpha_systematic, "--alpha-systematic")),
    );
    cards.extend(job.verify.then(|| Card::yes("VERIFIED")));
    cards
}

/// The HDUs of the output, in order.
pub(super) fn layers(job: &Job, maps: &[Quantity], wide: &[Quantity]) -> Vec<Layer> {
    let mut layers = vec![];
    for version in 1..=job.radius_count() {
        let cards = job.radii.get(version - 1).map_or(vec![], |&radius| {
            vec![
                Card::size("EXTVER", version),
                size("RADIUS", radius, "--radius"),
                Card::word("RADUNIT", radius.unit(), ""),
            ]
        });
        for &map in maps {
            let mut cards = cards.clone();
            cards.extend(
                (map == Quantity::UpperLimit)
                    .then(|| Card::real("UL_SIGMA", job.limit_sigma, "--limit-sigma")),
            );
            layers.push(Layer { name: map.to_string(), wide: wide.contains(&map), cards });
        }
    }
    // gammapy reads an HDU with "mask" in its name as booleans.
    layers.extend(job.iteration().map(|_| Layer {
        name: "EXCLUSION_MASK".into(),
        wide: false,
        cards: vec![],
    }));
    layers
}

fn size(keyword: &str, radius: Radius, option: &str) -> Card {
    Card::real(keyword, radius.value(), &format!("[{}] {option}", radius.unit()))
}

fn keyword(role: Role) -> &'static str {
    match role {
        Role::On => "ON_MAP",
        Role::Off => "OFF_MAP",
        Role::Background => "BKG_MAP",
        Role::Alpha => "ALPHA",
        Role::Tau => "TAU",
        Role::AcceptanceOn => "ACC_ON",
        Role::AcceptanceOff => "ACC_OFF",
        Role::Mask => "MASK_MAP",
        Role::Exclusion => "EXCL_MAP",
    }
}
