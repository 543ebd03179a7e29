//! The header cards that say how an output was made.

use super::{Counts, Factor, Job, Off};
use crate::backend::Backend;
use crate::fits::Card;
use crate::maps::{MapSpec, Role};
use std::ops::Range;

/// No date is among them, so the same job gives the same bytes.
pub(super) fn record(job: &Job, backend: &dyn Backend, summed: Option<&Range<usize>>) -> Vec<Card> {
    let mut cards = vec![
        Card::word("CREATOR", concat!("skymap ", env!("CARGO_PKG_VERSION")), ""),
        Card::word("LONGSTRN", "OGIP 1.0", "long text goes on in CONTINUE cards"),
        Card::word("BACKEND", &backend.kind().to_string(), ""),
    ];
    cards.extend(Card::text("DEVICE", backend.device().as_bytes(), ""));
    let map = |role, spec: &MapSpec| {
        Card::text(keyword(role), spec.typed().as_encoded_bytes(), &format!("--{role}"))
    };
    match &job.counts {
        Counts::Dataset(path) => {
            cards.extend(Card::text("DATASET", path.as_os_str().as_encoded_bytes(), "--dataset"))
        }
        Counts::Maps { on, off, alpha } => {
            cards.extend(map(Role::On, on));
            cards.extend(match off {
                Off::Counts(spec) => map(Role::Off, spec),
                Off::Background(spec) => map(Role::Background, spec),
            });
            for (role, factor) in alpha.factors().into_iter().flatten() {
                match factor {
                    Factor::Number(number) => {
                        cards.push(Card::real(keyword(role), *number, &format!("--{role}")))
                    }
                    Factor::Map(spec) => cards.extend(map(role, spec)),
                }
            }
        }
    }
    cards.extend(job.mask.iter().flat_map(|spec| map(Role::Mask, spec)));
    cards.extend(summed.map(|planes| {
        Card::word("SUMPLANE", &format!("{}-{}", planes.start + 1, planes.end), "--sum-planes")
    }));
    cards.extend(job.verify.then(|| Card::yes("VERIFIED")));
    cards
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
    }
}
