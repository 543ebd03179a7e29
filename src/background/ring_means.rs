//! The mean counts of a null sky for `--ring`: the acceptance, scaled to a ring that leaves out sources.

use super::{Exclusion, NullModel};
use crate::Result;
use crate::backend::sums::Rule;
use crate::backend::{Cpu, Measurement, Wanted};
use crate::dataset::{BlockBuffers, BlockReader};
use crate::error::{bad, try_resize};
use crate::job::Iteration;
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::{Pool, chunks};
use crate::sky::Discs;
use crate::tiling::{Pass, Tiling};

/// Sources above this are left out of the rings, or their counts would raise the background of every sky.
const SOURCES: Iteration = Iteration { threshold: 5.0, margin: None };

/// Computes the mean counts on the CPU, so that every back end draws from the same ones.
pub struct RingMeans<'a> {
    reader: BlockReader<'a>,
    /// The job's own exclusion, and the sources.
    exclusion: Exclusion,
    /// A tiling with single pixels for discs, and the job's ring.
    tiling: Tiling<'a>,
}

impl<'a> RingMeans<'a> {
    /// `None` without a ring.
    pub fn new(
        &NullModel { background, radii, tiling, reader, widener, .. }: &NullModel<'a>,
    ) -> Result<Option<Self>> {
        let Some(rings) = background.rings(reader.dataset, reader.control)? else { return Ok(None) };
        let mut exclusion = Exclusion::default();
        exclusion.iterate(SOURCES, radii, tiling, reader, &Cpu::default())?;
        let rings = widener.map_or(rings, |widener| widener.rings.clone());
        let (geometry, quiet) = (&reader.dataset.geometry, Control { observer: &(), ..reader.control });
        let tiling = Tiling::new(
            Rule::OwnRing,
            geometry,
            tiling.rows.clone(),
            vec![Discs::CENTRES],
            Some(rings),
            quiet,
        )?;
        Ok(Some(Self { reader, exclusion, tiling }))
    }

    pub fn means(&self, plane: usize) -> Result<Vec<f64>> {
        let reader = BlockReader { excluded: &self.exclusion.flags, ..self.reader };
        let (mut means, parts) = (self.plane_wide_means(reader, plane)?, Pool::default());
        let pass = Pass::<BlockBuffers> {
            backend: &Cpu::default(),
            wanted: Wanted::Sums,
            read: &|block, buffers| reader.control.proceed().and(reader.read(block, buffers)),
            visit: &|results| {
                let mean = |index| {
                    results.by_hypothesis[0].sums.at(index).map_or(f64::NAN, |ring| ring.alpha * ring.n_off)
                };
                parts.give_back((
                    results.block.pixels.start,
                    Vec::from_iter((0..results.block.len()).map(mean)),
                ));
                Ok(())
            },
        };
        self.tiling.run(plane..plane + 1, pass)?;
        for (first, part) in parts.drain() {
            let pairs = means[first..].iter_mut().zip(part);
            pairs.filter(|(_, own)| !own.is_nan()).for_each(|(mean, own)| *mean = own);
        }
        Ok(means)
    }

    /// The acceptance scaled to the whole plane's usable counts, for pixels whose ring is empty.
    fn plane_wide_means(&self, reader: BlockReader, plane: usize) -> Result<Vec<f64>> {
        let (mut means, mut buffers) = (vec![], BlockBuffers::default());
        let (mut counts, mut usable_acceptance, mut has_data) = (0.0, 0.0, false);
        try_resize(&mut means, reader.dataset.geometry.plane_pixels())?;
        for pixels in chunks(0..means.len(), NullModel::PART) {
            let block = Block { planes: plane..plane + 1, pixels };
            let summands = reader.read(&block, &mut buffers)?;
            for (index, mean) in means[block.pixels].iter_mut().enumerate() {
                if let Some(pixel) = Measurement::at(summands.pixels, index) {
                    (*mean, has_data) = (summands.acceptance.get(index), true);
                    if summands.usable[index] {
                        counts += pixel.n_on;
                        usable_acceptance += *mean;
                    }
                }
            }
            reader.control.proceed()?;
        }
        if has_data && usable_acceptance == 0.0 {
            return Err(bad!(
                "{}: `trials` finds no background to simulate, since every pixel is excluded or near a hot spot. \
                 Does `acceptance_on` have the background's shape?",
                reader.dataset.maps().on.spec
            ));
        }
        means.iter_mut().for_each(|mean| *mean *= counts / usable_acceptance);
        Ok(means)
    }
}
