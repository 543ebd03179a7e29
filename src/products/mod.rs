//! The sinks that an estimator's results go to, and what is concluded from them at the end.
//!
//! In this module a pixel's index runs on from one plane to the next.

mod background_check;
mod catalogue;
mod deficits;
mod derived;
mod figure;
mod findings;
mod flags;
mod fluxes;
mod maps;
mod neighbourhood;
mod peaks;
mod picture;
mod report;
mod summary;
mod verification;

pub use background_check::{BackgroundCheck, BackgroundChecker};
pub use catalogue::{Catalogue, Format};
#[cfg(feature = "python")]
pub use catalogue::{Cells, LOCAL};
pub use deficits::DeficitFinder;
pub use figure::{MAX_MARKS, draw};
pub use findings::Findings;
pub use flags::{Flag, Flags};
pub use fluxes::Flux;
pub use maps::{MapWriter, MapsInMemory, StoredMaps};
pub use peaks::PeakFinder;
pub use picture::Picture;
pub use report::brief;
pub use summary::{AtRadius, Extension, FitSummary, GlobalBound, Peak, RingSummary, Summary, Test};
pub use verification::{Difference, Verification, Verifier};

use crate::backend::sums::Evaluated;
use crate::maps::{Block, Geometry};

/// Whether a pixel has any on or off count. No data gives NaN; no counts gives Z_PL = 0 and Z_Bi = -inf.
#[inline(always)]
fn holds_counts(z_pl: f32, z_bi: f32) -> bool {
    (z_pl.abs() > 0.0) | (z_bi > f32::NEG_INFINITY)
}

/// The results for consecutive pixels, under every hypothesis.
struct Strip<'a> {
    first: usize,
    by_hypothesis: Vec<Evaluated<'a>>,
}

impl<'a> Strip<'a> {
    /// Splits a block into strips of consecutive pixels.
    fn all(
        block: &Block,
        geometry: &Geometry,
        by_hypothesis: &[Evaluated<'a>],
    ) -> impl Iterator<Item = Self> {
        block.image_ranges(geometry.plane_pixels()).scan(0, move |done, range| {
            let part = *done..*done + range.len();
            *done = part.end;
            Some(Self {
                first: range.start,
                by_hypothesis: by_hypothesis.iter().map(|all| all.slice(part.clone())).collect(),
            })
        })
    }

    fn len(&self) -> usize {
        self.by_hypothesis[0].z_pl.len()
    }
}
