//! Post-trials significance: how often a null sky's highest Z_Bi reaches a hot spot's.

mod file;
mod fingerprint;
mod maxima;
mod null;
mod post;
mod rehearsal;
mod ring_model;
mod simulate;

pub use maxima::SkyRange;
pub(super) use post::Distribution;
pub use post::{Needed, Post, TrialsSummary};

use super::exclusion::Excluded;
use super::flow::Flow;
use super::{Job, OffPixels};
use crate::backend::Backend;
use crate::error::Context;
use crate::fits::Card;
use crate::target::{Staged, Target};
use crate::{Error, Result, memory};
use maxima::Maxima;
use null::Null;
use std::path::PathBuf;
use std::time::Instant;

/// Leaves room for any range in a signed 64-bit number.
const MAX_SKY: u64 = 1 << 62;

/// The null skies of a job. Each depends on the inputs, the seed and its own number alone.
#[derive(Clone, Debug, Default)]
pub struct Trials {
    /// How many to simulate. It may be 0 if there are some to merge.
    pub count: u64,
    /// Of the random numbers.
    pub seed: u64,
    /// The number of the first, from 0.
    pub first_sky: u64,
    /// Files of maxima that were saved for the same inputs, whose skies count too.
    pub merge: Vec<PathBuf>,
    /// Where to save the maxima of all those skies.
    pub save: Option<PathBuf>,
}

impl Trials {
    /// Fails with [`Error::Usage`].
    pub(super) fn check(&self, job: &Job) -> Result<()> {
        let cause = if self.count == 0 && self.merge.is_empty() {
            "there are no null skies: give --trials of at least 1, or --merge-maxima"
        } else if self.first_sky.saturating_add(self.count) > MAX_SKY {
            "--first-sky plus --trials must be at most 2^62"
        } else if job.off_pixels == Some(OffPixels::Ring) && job.ring().is_none() {
            "--trials cannot simulate ring sums that were made elsewhere, because the events that they share \
             are unknown. Have skymap make them from the on map: give --ring R_IN,R_OUT, --acceptance-on and \
             --exclusion in place of the off map. For a dataset, give its file to --on, --acceptance-on and --mask"
        } else {
            return Ok(());
        };
        Err(Error::Usage(cause.into()))
    }

    fn range(&self) -> SkyRange {
        SkyRange { seed: self.seed, first_sky: self.first_sky, skies: self.count }
    }
}

/// Trials that nothing but a failing machine can now prevent.
pub(super) struct Simulation<'a> {
    trials: &'a Trials,
    null: Null<'a>,
    fingerprint: String,
    merged: Maxima,
}

impl<'a> Simulation<'a> {
    pub fn new(job: &'a Job, trials: &'a Trials, flow: &'a Flow, excluded: &'a Excluded) -> Result<Self> {
        // The maxima, their merged ranges and a sorted copy.
        memory::require(
            (trials.count as usize).saturating_mul(3 * size_of::<f32>()),
            "the maxima of so many skies",
        )?;
        let null = Null::new(job, flow, excluded);
        let fingerprint = null.fingerprint()?;
        let mut merged = Maxima::default();
        for path in &trials.merge {
            for (range, values) in
                file::read(path, &fingerprint, flow.source.control).about(path.display())?
            {
                merged.add(range, values).about(path.display())?;
            }
        }
        merged.require_new(trials.range()).about("--trials")?;
        Ok(Self { trials, null, fingerprint, merged })
    }

    /// For the outputs' headers. They do not say how the work was shared.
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

    pub fn run<'b>(
        &self,
        backend: &dyn Backend,
        tests: usize,
        target: Option<&'b Target>,
    ) -> Result<(Distribution, TrialsSummary, Option<Staged<'b>>)> {
        let (started, mut maxima) = (Instant::now(), self.merged.clone());
        if self.trials.count > 0 {
            maxima.add(self.trials.range(), self.null.simulate(backend, self.trials.range())?)?;
        }
        let seconds = started.elapsed().as_secs_f64();
        let save = |target| file::stage(target, &maxima, &self.fingerprint, self.null.source.control);
        let staged = target.map(save).transpose()?;
        let distribution = Distribution::new(&maxima)?;
        let summary =
            distribution.summary(maxima.ranges().collect(), (self.null.job.ring().is_some(), tests), seconds);
        Ok((distribution, summary, staged))
    }
}
