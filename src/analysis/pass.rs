//! One pass over all blocks, from the inputs to a finished file.

use super::inputs::{Inputs, ReadBuffers};
use super::planes::PlaneSums;
use super::quantity::Widened;
use super::record::record;
use super::summary::Tally;
use super::{Job, Quantity, Summary, Verification};
use crate::backend::{Backend, Significances, Work};
use crate::error::{bad, try_resize};
use crate::fits::Target;
use crate::maps::{Block, Geometry, Layer, Writer};
use crate::observer::Control;
use crate::parallel::try_fold;
use crate::{Error, Result};
use std::ops::Range;

pub(super) struct Pass<'a> {
    job: &'a Job,
    inputs: &'a Inputs,
    target: &'a Target,
    control: Control<'a>,
    /// The planes to add up, from 0.
    summed: Option<Range<usize>>,
    /// The output's.
    geometry: Geometry,
    maps: Vec<Quantity>,
}

/// Why a pass ends early.
enum Stop {
    Failed(Error),
    /// float32 would round this layer's counts.
    NeedsWide(usize),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// One thread's memory and findings.
#[derive(Default)]
struct Worker {
    read: ReadBuffers,
    sums: PlaneSums,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
    widened: Widened,
    narrow: Vec<f32>,
    wide: Vec<f64>,
    raw: Vec<u8>,
    tally: Tally,
    verification: Verification,
}

impl<'a> Pass<'a> {
    pub fn new(job: &'a Job, inputs: &'a Inputs, target: &'a Target, control: Control<'a>) -> Result<Self> {
        let summed = job.sum_planes.as_ref().map(|planes| planes.resolve(inputs)).transpose()?;
        let geometry =
            if summed.is_some() { inputs.geometry.without_planes() } else { inputs.geometry.clone() };
        let mut seen = std::collections::HashSet::new();
        let maps: Vec<_> = job.maps.iter().copied().filter(|&quantity| seen.insert(quantity)).collect();
        if maps.is_empty() {
            return Err(bad!("no map was asked for"));
        }
        Ok(Self { job, inputs, target, control, summed, geometry, maps })
    }

    pub fn work(&self) -> Work {
        Work {
            pixels: self.geometry.whole().len(),
            alpha_per_pixel: self.inputs.alpha_varies(),
            threads: self.control.threads,
        }
    }

    pub fn run(&self, backend: &dyn Backend) -> Result<Summary> {
        // A layer's precision fixes the file's layout, yet only its values can tell what they need.
        let mut layers: Vec<_> =
            self.maps.iter().map(|quantity| Layer { name: quantity.to_string(), wide: false }).collect();
        loop {
            match self.attempt(backend, &layers) {
                Ok(summary) => return Ok(summary),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::NeedsWide(layer)) => layers[layer].wide = true,
            }
        }
    }

    fn attempt(&self, backend: &dyn Backend, layers: &[Layer]) -> Result<Summary, Stop> {
        let writer = Writer::create(
            self.target,
            &self.geometry,
            layers,
            &record(self.job, backend, self.summed.as_ref()),
        )?;
        let schedule = backend.schedule(self.control.threads);
        let whole = self.geometry.whole();
        self.control.observer.start(whole.len());
        let workers = try_fold(
            self.geometry.split(whole.clone(), schedule.block_pixels),
            schedule.threads,
            |worker, block| {
                self.process(worker, &block, backend, &writer, layers)?;
                self.control.observer.advance(block.len());
                Ok::<_, Stop>(self.control.proceed()?)
            },
        )?;

        let (mut tally, mut verification) = (Tally::default(), Verification::default());
        for worker in &workers {
            tally.merge(&worker.tally);
            verification.merge(&worker.verification);
        }
        let trusted = verification.mismatches == 0;
        if trusted {
            writer.finish(self.control)?;
        }
        Ok(Summary {
            backend: backend.kind(),
            device: backend.device().into(),
            shape: self.geometry.to_string(),
            pixels: whole.len(),
            valid_pixels: tally.valid,
            peak: tally.peak(),
            null: tally.null(),
            verify: self.job.verify.then_some(verification),
            output: trusted.then(|| self.job.output.display().to_string()),
            maps: self.maps.clone(),
            seconds: 0.0,
        })
    }

    fn process(
        &self,
        worker: &mut Worker,
        block: &Block,
        backend: &dyn Backend,
        writer: &Writer,
        layers: &[Layer],
    ) -> Result<(), Stop> {
        let len = block.len();
        let pixels = match self.summed.clone() {
            None => self.inputs.read(block, &mut worker.read)?,
            Some(planes) => worker.sums.sum(
                self.inputs,
                &Block { planes, pixels: block.pixels.clone() },
                &mut worker.read,
                self.control,
            )?,
        };
        let (z_pl, z_bi) = (try_resize(&mut worker.z_pl, len)?, try_resize(&mut worker.z_bi, len)?);
        backend.evaluate(pixels, Significances { z_pl, z_bi: Some(z_bi) })?;

        worker.tally.watch(&self.geometry, block, pixels, z_pl, z_bi);
        if self.job.verify {
            worker.verification.watch(&self.geometry, block, pixels, [z_pl, z_bi], self.control)?;
        }

        if !self.maps.iter().all(|quantity| quantity.is_significance()) {
            worker.widened.fill(pixels, len);
        }
        for (layer, &quantity) in self.maps.iter().enumerate() {
            match quantity {
                Quantity::ZPl => writer.write(layer, block, z_pl, &mut worker.raw)?,
                Quantity::ZBi => writer.write(layer, block, z_bi, &mut worker.raw)?,
                _ if layers[layer].wide => {
                    let values = try_resize(&mut worker.wide, len)?;
                    worker.widened.derive(quantity, values);
                    writer.write(layer, block, values, &mut worker.raw)?;
                }
                _ => {
                    let values = try_resize(&mut worker.narrow, len)?;
                    if !worker.widened.derive(quantity, values) && quantity.is_count() {
                        return Err(Stop::NeedsWide(layer));
                    }
                    writer.write(layer, block, values, &mut worker.raw)?;
                }
            }
        }
        Ok(())
    }
}
