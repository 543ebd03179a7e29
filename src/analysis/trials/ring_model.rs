//! The mean counts of a null sky for `--ring`: the acceptance, scaled to a ring that leaves out sources.

use super::null::{Null, PART};
use crate::analysis::Iteration;
use crate::analysis::exclusion::Excluded;
use crate::analysis::source::{Source, SourceBuffers};
use crate::analysis::sweep::{Sweep, Visit};
use crate::backend::sums::Rule;
use crate::backend::{Cpu, Measurement, Wanted};
use crate::error::{bad, try_resize};
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::chunks;
use crate::sky::Discs;
use crate::{Error, Result};

/// A brighter source that stayed in the rings would haunt every sky.
const SOURCES: Iteration = Iteration { threshold: 5.0, margin: None };

/// It is made on the CPU, so that every back end draws from the same means.
pub(super) struct RingModel<'a> {
    source: Source<'a>,
    /// The job's own exclusion, and the sources.
    excluded: Excluded,
    /// Each pixel alone, with its ring.
    sweep: Sweep<'a>,
}

impl<'a> RingModel<'a> {
    /// `None` without a ring.
    pub fn new(null: &Null<'a>) -> Result<Option<Self>> {
        let (flow, source) = (null.flow, null.source);
        let Some(sweep) = flow.sweep.as_ref().filter(|_| null.job.ring().is_some()) else { return Ok(None) };
        let excluded = flow.exclude_by(SOURCES, source, &Cpu::default())?;
        let control = Control { observer: &(), ..source.control };
        let sweep = Sweep::new(Rule::OwnRing, sweep.rows, vec![Discs::CENTRES], flow.rings()?, control)?;
        Ok(Some(Self { source, excluded, sweep }))
    }

    pub fn means(&self, plane: usize) -> Result<Vec<f64>> {
        let source = Source { excluded: &self.excluded.flags, ..self.source };
        let mut means = self.plane_wide_means(source, plane)?;
        let parts = self.sweep.run(
            &Cpu::default(),
            plane..plane + 1,
            Wanted::Sums,
            |block, buffers| source.control.proceed().and(source.read(block, buffers)),
            |parts: &mut Vec<_>, visit: Visit| {
                let (first, sums) = (visit.block.pixels.start, visit.outcomes[0].results().0);
                let mean =
                    |index| Measurement::at(sums, index).map_or(f64::NAN, |ring| ring.alpha * ring.n_off);
                parts.push((first, (0..visit.block.len()).map(mean).collect::<Vec<_>>()));
                Ok::<_, Error>(())
            },
        )?;
        for (first, part) in parts.into_iter().flatten() {
            let pairs = means[first..].iter_mut().zip(part);
            pairs.filter(|(_, own)| !own.is_nan()).for_each(|(mean, own)| *mean = own);
        }
        Ok(means)
    }

    /// These serve the pixels whose rings are empty.
    fn plane_wide_means(&self, source: Source, plane: usize) -> Result<Vec<f64>> {
        let (mut means, mut buffers) = (vec![], SourceBuffers::default());
        let (mut counts, mut usable_acceptance, mut has_data) = (0.0, 0.0, false);
        try_resize(&mut means, source.geometry.plane_pixels())?;
        for pixels in chunks(0..means.len(), PART) {
            let block = Block { planes: plane..plane + 1, pixels };
            let summands = source.read(&block, &mut buffers)?;
            for (index, mean) in means[block.pixels].iter_mut().enumerate() {
                if let Some(pixel) = Measurement::at(summands.pixels, index) {
                    (*mean, has_data) = (summands.acceptance.get(index), true);
                    if summands.usable[index] {
                        counts += pixel.n_on;
                        usable_acceptance += *mean;
                    }
                }
            }
            source.control.proceed()?;
        }
        if has_data && usable_acceptance == 0.0 {
            return Err(bad!(
                "{}: --trials finds no background to simulate, since every pixel is excluded or near a hot spot. \
                 Does --acceptance-on have the background's shape?",
                source.inputs.on.spec
            ));
        }
        means.iter_mut().for_each(|mean| *mean *= counts / usable_acceptance);
        Ok(means)
    }
}
