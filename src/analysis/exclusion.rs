//! Iterated exclusion: sources are found, left out of the rings, and found again more strongly.

use super::source::Source;
use super::sweep::{Sweep, Visit};
use crate::backend::sums::{Rule, Summands};
use crate::backend::{Backend, Pixels, Values, Wanted};
use crate::maps::Block;
use crate::sky::Discs;
use crate::{Error, Result, memory};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Excluded {
    pub flags: Vec<AtomicBool>,
    /// Those that excluded something.
    pub iterations: usize,
}

impl Excluded {
    /// Adds to what `source` excludes. A pixel that has been excluded stays so, which makes sure of an end.
    pub fn find(
        threshold: f32,
        margin: Discs,
        sweep: &Sweep,
        (source, backend): (Source, &dyn Backend),
    ) -> Result<Self> {
        let (planes, len) = (source.geometry.planes(), source.geometry.whole().len());
        memory::require(2 * len, "the masks of iterated exclusion")?;
        // This counts the significant pixels within the margin of each pixel.
        let dilation = Sweep::new(Rule::OneAlpha(1.0), sweep.rows, vec![margin], None, source.control)?;
        let (significant, excluded) = (cleared(len)?, cleared(len)?);
        excluded
            .iter()
            .zip(source.excluded)
            .for_each(|(flag, before)| flag.store(before.load(Relaxed), Relaxed));
        let source = Source { excluded: &excluded, ..source };

        let find = |grew: &mut bool, visit: Visit| {
            for outcome in visit.outcomes {
                let flags = source.flags(&significant, &visit.block).iter().zip(outcome.results().2);
                for (flag, _) in flags.filter(|&(_, &z_bi)| z_bi > threshold) {
                    *grew |= !flag.swap(true, Relaxed);
                }
            }
            Ok::<_, Error>(())
        };
        let exclude = |(): &mut (), visit: Visit| {
            let nearby = visit.outcomes[0].results().0.n_on;
            for (index, flag) in source.flags(&excluded, &visit.block).iter().enumerate() {
                if nearby.get(index) > 0.0 {
                    flag.store(true, Relaxed);
                }
            }
            Ok::<_, Error>(())
        };
        let mut iterations = 0;
        while sweep
            .run(
                backend,
                0..planes,
                Wanted::Significances,
                |block, buffers| source.read(block, buffers),
                find,
            )?
            .contains(&true)
        {
            let read = |block: &Block, counts: &mut Vec<f32>| {
                counts.clear();
                counts.extend(
                    source.flags(&significant, block).iter().map(|flag| f32::from(flag.load(Relaxed))),
                );
            };
            dilation.run(
                backend,
                0..planes,
                Wanted::Sums,
                |block, counts| {
                    read(block, counts);
                    Ok(as_counts(counts))
                },
                exclude,
            )?;
            iterations += 1;
        }
        Ok(Self { flags: excluded, iterations })
    }
}

fn cleared(len: usize) -> Result<Vec<AtomicBool>> {
    let mut flags = vec![];
    flags.try_reserve_exact(len)?;
    flags.resize_with(len, AtomicBool::default);
    Ok(flags)
}

fn as_counts(counts: &[f32]) -> Summands<'_> {
    let pixels = Pixels { n_on: Values::F32(counts), n_off: Values::Scalar(0.0), alpha: Values::Scalar(1.0) };
    Summands { pixels, acceptance: Values::Scalar(1.0), usable: &[] }
}
