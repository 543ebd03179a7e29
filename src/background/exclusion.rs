//! Iterated exclusion: sources are found, left out of the rings, and found again more strongly.

use crate::backend::sums::{Rule, Summands};
use crate::backend::{Backend, Values, Wanted};
use crate::dataset::{BlockBuffers, BlockReader};
use crate::job::Iteration;
use crate::sky::Radius;
use crate::tiling::{Pass, Tiling};
use crate::{Result, memory};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub struct Exclusion {
    /// Whether each pixel of each plane is excluded. Empty if nothing was iterated.
    pub flags: Vec<AtomicBool>,
    /// Those whose margins are excluded.
    significant: Vec<AtomicBool>,
    /// The number of passes that found more to exclude.
    pub iterations: usize,
}

impl Exclusion {
    /// Adds sources to what `reader` excludes. A second call goes on from the first.
    /// An excluded pixel stays excluded, so the loop must end.
    pub fn iterate(
        &mut self,
        iteration: Iteration,
        radii: &[Radius],
        tiling: &Tiling,
        reader: BlockReader,
        backend: &dyn Backend,
    ) -> Result<()> {
        let BlockReader { dataset, control, .. } = reader;
        let (planes, len) = (0..dataset.geometry.planes(), dataset.geometry.whole().len());
        memory::require(2 * len, "the masks of iterated exclusion")?;
        let margin = vec![dataset.discs(None, iteration.margin_for(radii), control)?];
        let margins =
            Tiling::new(Rule::OneAlpha(1.0), &dataset.geometry, tiling.rows.clone(), margin, None, control)?;
        if self.flags.is_empty() {
            (self.significant, self.flags) = (cleared(len)?, cleared(len)?);
            self.flags
                .iter()
                .zip(reader.excluded)
                .for_each(|(flag, before)| flag.store(before.load(Relaxed), Relaxed));
        }
        let (significant, excluded, has_grown) = (&self.significant, &self.flags, AtomicBool::new(false));
        let reader = BlockReader { excluded, ..reader };
        loop {
            let find_significant = Pass::<BlockBuffers> {
                backend,
                wanted: Wanted::Significances,
                read: &|block, buffers| reader.read(block, buffers),
                visit: &|results| {
                    for evaluated in results.by_hypothesis {
                        let flags = dataset.flags_in(significant, results.block).iter().zip(evaluated.z_bi);
                        for (flag, _) in flags.filter(|&(_, &z_bi)| z_bi > iteration.threshold) {
                            has_grown.fetch_or(!flag.swap(true, Relaxed), Relaxed);
                        }
                    }
                    Ok(())
                },
            };
            tiling.run(planes.clone(), find_significant)?;
            if !has_grown.swap(false, Relaxed) {
                return Ok(());
            }

            // A pixel is near a significant one if the flags in the margin round it sum to more than 0.
            let exclude_their_margins = Pass::<Vec<f32>> {
                backend,
                wanted: Wanted::Sums,
                read: &|block, flags| {
                    flags.clear();
                    flags.extend(
                        dataset.flags_in(significant, block).iter().map(|flag| f32::from(flag.load(Relaxed))),
                    );
                    Ok(Summands::on_counts(Values::F32(flags)))
                },
                visit: &|results| {
                    let nearby = results.by_hypothesis[0].sums.all()?.n_on;
                    let flags = dataset.flags_in(excluded, results.block).iter().enumerate();
                    flags
                        .filter(|&(index, _)| nearby.get(index) > 0.0)
                        .for_each(|(_, flag)| flag.store(true, Relaxed));
                    Ok(())
                },
            };
            margins.run(planes.clone(), exclude_their_margins)?;
            self.iterations += 1;
        }
    }
}

fn cleared(len: usize) -> Result<Vec<AtomicBool>> {
    let mut flags = vec![];
    flags.try_reserve_exact(len)?;
    flags.resize_with(len, AtomicBool::default);
    Ok(flags)
}
