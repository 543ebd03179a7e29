//! Each null sky's highest Z_Bi, with no sky counted twice.

use crate::Result;
use crate::error::bad;

/// Consecutive null skies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct SkyRange {
    /// Skies of different seeds are independent, whatever their numbers.
    pub seed: u64,
    /// The number of the first sky, from 0.
    pub first_sky: u64,
    /// The number of skies.
    pub skies: u64,
}

impl SkyRange {
    pub(super) fn end(self) -> u64 {
        self.first_sky + self.skies
    }
}

/// Ranges of skies with their maxima, in order. Adjacent ranges are joined.
#[derive(Clone, Default)]
pub(super) struct Maxima(pub Vec<(SkyRange, Vec<f32>)>);

impl Maxima {
    pub fn ranges(&self) -> impl Iterator<Item = SkyRange> {
        self.0.iter().map(|&(range, _)| range)
    }

    pub fn require_new(&self, range: SkyRange) -> Result<()> {
        let seed = range.seed;
        let same_seed = || self.ranges().filter(|other| other.seed == seed);
        let mut shared =
            same_seed().map(|other| other.first_sky.max(range.first_sky)..other.end().min(range.end()));
        shared.find(|shared| !shared.is_empty()).map_or(Ok(()), |shared| {
            let free = same_seed().map(SkyRange::end).fold(0, u64::max);
            Err(bad!(
                "skies {} to {} of seed {seed} overlap those merged before, and would count twice; give each run \
                 its own skies, such as with `first_sky={free}`",
                shared.start,
                shared.end - 1
            ))
        })
    }

    pub fn add(&mut self, range: SkyRange, values: Vec<f32>) -> Result<()> {
        self.require_new(range)?;
        self.0.insert(self.0.partition_point(|&(other, _)| other < range), (range, values));
        self.0.dedup_by(|(next, more), (range, values)| {
            let meet = (range.seed, range.end()) == (next.seed, next.first_sky);
            if meet {
                range.skies += next.skies;
                values.append(more);
            }
            meet
        });
        Ok(())
    }
}
