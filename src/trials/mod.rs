//! Post-trials significance: how often a null sky's highest Z_Bi reaches a hot spot's.

mod file;
mod fingerprint;
mod maxima;
mod post;
mod simulate;
mod tile;

pub use file::SavedMaxima;
pub use maxima::SkyRange;
pub use post::{Distribution, Needed, Post, TrialsSummary};

use crate::backend::Backend;
use crate::background::NullModel;
use crate::error::{Context, misuse};
use crate::fit::Fitter;
use crate::fits::{Card, FitsFile};
use crate::job::Trials;
use crate::maps::InputFiles;
use crate::{Result, memory};
use maxima::Maxima;
use std::time::Instant;

/// Leaves room for any range in a signed 64-bit number.
const MAX_SKY: u64 = 1 << 62;

impl Trials {
    /// Fails with [`crate::Error::Usage`] if there are no skies, or their numbers are too large.
    pub(crate) fn check(&self) -> Result<()> {
        let cause = if self.count == 0 && self.merge.is_empty() {
            "there are no null skies: give `trials` of at least 1, or `merge_maxima`"
        } else if self.first_sky.saturating_add(self.count) > MAX_SKY {
            "`first_sky` plus `trials` must be at most 2^62"
        } else {
            return Ok(());
        };
        Err(misuse!("{cause}"))
    }

    fn range(&self) -> SkyRange {
        SkyRange { seed: self.seed, first_sky: self.first_sky, skies: self.count }
    }
}

/// A simulation whose inputs have been checked.
pub struct Simulation<'a> {
    trials: &'a Trials,
    null: NullModel<'a>,
    fitter: Option<&'a Fitter<'a>>,
    fingerprint: String,
    merged: Maxima,
}

/// What the null skies gave.
pub struct Simulated {
    pub distribution: Distribution,
    pub summary: TrialsSummary,
    pub maxima: SavedMaxima,
}

impl<'a> Simulation<'a> {
    /// Checks the inputs and reads the maxima to merge, from `files` if they are there and else from disk.
    pub fn new(
        trials: &'a Trials,
        null: NullModel<'a>,
        fitter: Option<&'a Fitter>,
        files: &InputFiles,
    ) -> Result<Self> {
        // The maxima, their merged ranges and a sorted copy.
        memory::require(
            (trials.count as usize).saturating_mul(3 * size_of::<f32>()),
            "the maxima of so many skies",
        )?;
        let (fingerprint, control) = (fingerprint::of(&null, fitter)?, null.reader.control);
        let mut merged = Maxima::default();
        for path in &trials.merge {
            let mut merge = |file: &FitsFile| file::read(file, &fingerprint, &mut merged, control);
            match files.get(path) {
                Ok(file) => merge(&file.fits),
                Err(_) => FitsFile::open(path, control).and_then(|file| merge(&file)),
            }
            .about(path.display())?;
        }
        merged.require_new(trials.range()).about("`trials`")?;
        Ok(Self { trials, null, fitter, fingerprint, merged })
    }

    /// Cards for the outputs' headers. They are the same however the skies were split among runs.
    pub fn cards(&self) -> Vec<Card> {
        let ranges: Vec<_> =
            self.merged.ranges().chain([self.trials.range()]).filter(|range| range.skies > 0).collect();
        let seed = ranges.first().filter(|first| ranges.iter().all(|range| range.seed == first.seed));
        let seed = seed.map_or("several".into(), |range| range.seed.to_string());
        vec![
            Card::integer("TRIALS", ranges.iter().map(|range| range.skies).sum::<u64>()),
            Card::word("SEED", &seed, "--seed"),
        ]
    }

    /// `tests` is the number of pixels with data, under all hypotheses.
    pub fn run(self, backend: &dyn Backend, tests: usize) -> Result<Simulated> {
        let (started, Self { trials, null, fitter, fingerprint, merged: mut maxima }) =
            (Instant::now(), self);
        if trials.count > 0 {
            maxima.add(trials.range(), simulate::maxima(&null, fitter, backend, trials.range())?)?;
        }
        let (seconds, distribution) = (started.elapsed().as_secs_f64(), Distribution::new(&maxima)?);
        let summary = distribution.summary(
            maxima.ranges().collect(),
            null.background.ring().is_some(),
            fitter.is_none().then_some(tests),
            seconds,
        );
        Ok(Simulated { distribution, summary, maxima: SavedMaxima { maxima, fingerprint } })
    }
}
