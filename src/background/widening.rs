//! Rings that grow until alpha is small enough. They are chosen on the acceptance alone, never on counts.

use crate::Result;
use crate::backend::sums::Rule;
use crate::backend::{Cpu, Wanted};
use crate::dataset::{BlockBuffers, BlockReader, Dataset};
use crate::error::misuse;
use crate::job::{Ring, Widening, check_option};
use crate::observer::Control;
use crate::sky::{Discs, Radius};
use crate::tiling::{Pass, Tiling};
use std::f64::consts::PI;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// From the ring's own outer radius to the largest.
const STEPS: u8 = 8;
/// By default a ring widens once it has lost three quarters of its area.
const ALPHA_FACTOR: f64 = 4.0;

/// How far rings were let grow.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct WideningSummary {
    /// The largest outer radius.
    pub ring_max: Radius,
    /// A ring grows while the alpha of the largest disc is above this.
    pub max_alpha: f64,
    /// The pixels whose rings have grown.
    pub widened: usize,
}

impl Widening {
    /// Fails if it does not suit the ring.
    pub(crate) fn check(self, ring: Option<Ring>) -> Result<()> {
        let ring = ring.ok_or_else(|| misuse!("`ring_max` and `max_alpha` work only with `ring`"))?;
        let widest = self.widest(ring);
        if widest.unit() != ring.outer.unit()
            || !(widest.value() > ring.outer.value() && widest.value().is_finite())
        {
            return Err(misuse!(
                "`ring_max` must exceed the ring's outer radius, {}, in the same unit",
                ring.outer
            ));
        }
        self.max_alpha.map_or(Ok(()), |alpha| {
            check_option("`max_alpha`", alpha, f64::MIN_POSITIVE..f64::INFINITY, "above 0")
        })
    }

    pub(crate) fn widest(self, ring: Ring) -> Radius {
        self.ring_max.unwrap_or(ring.outer.times(2.5))
    }
}

pub struct Widener<'a> {
    /// They follow `choices`.
    pub rings: Discs,
    /// For each pixel, its number of steps. All planes of a cube share it.
    choices: Arc<[AtomicU8]>,
    tiling: Tiling<'a>,
    ring_max: Radius,
    max_alpha: f64,
}

impl<'a> Widener<'a> {
    /// `radii` are those of the job's discs. `None` if the dataset is not one for sums.
    pub fn new(
        widening: Widening,
        ring: Ring,
        radii: &[Radius],
        dataset: &'a Dataset,
        control: Control<'a>,
    ) -> Result<Option<Self>> {
        let (geometry, Some(surface)) = (&dataset.geometry, &dataset.surface) else { return Ok(None) };
        let ring_max = widening.widest(ring);
        let growth = ring_max.value() / ring.outer.value() - 1.0;
        let size = |step: u8| {
            let outer = ring.outer.times(1.0 + growth * f64::from(step) / f64::from(STEPS));
            dataset.discs(Some(ring.inner), outer, control)
        };
        let choices: Arc<[_]> = (0..geometry.plane_pixels()).map(|_| AtomicU8::new(0)).collect();
        let rings = Discs::widened((0..=STEPS).map(size).collect::<Result<_>>()?, choices.clone());

        let area = |radius: Radius| PI * geometry.in_pixels(radius).powi(2);
        let largest = radii.iter().copied().max_by(|&one, &other| area(one).total_cmp(&area(other)));
        let usual_alpha = largest.map_or(1.0, area).max(1.0) / (area(ring.outer) - area(ring.inner));
        // Two digits, so that the summary states it exactly.
        let rounded = |alpha: f64| format!("{alpha:.1e}").parse().unwrap_or(alpha);
        let max_alpha = widening.max_alpha.unwrap_or(rounded(ALPHA_FACTOR * usual_alpha));

        let disc = largest.map_or(Ok(Discs::CENTRES), |radius| dataset.discs(None, radius, control))?;
        let (rows, quiet) = (surface.rows.clone(), Control { observer: &(), ..control });
        let tiling = Tiling::new(Rule::OwnRing, geometry, rows, vec![disc], Some(rings.clone()), quiet)?;
        Ok(Some(Self { rings, choices, tiling, ring_max, max_alpha }))
    }

    /// Grows the rings for what `reader` excludes, and says if any has grown. That is done on the CPU, so that every back end gets the same ones.
    pub fn widen(&self, reader: BlockReader) -> Result<bool> {
        let mut passes = 0;
        for plane in 0..reader.dataset.geometry.planes() {
            let has_grown = AtomicBool::new(true);
            while has_grown.swap(false, Relaxed) {
                let pass = Pass::<BlockBuffers> {
                    backend: &Cpu::default(),
                    wanted: Wanted::Sums,
                    read: &|block, buffers| reader.control.proceed().and(reader.read(block, buffers)),
                    visit: &|results| {
                        let sums = results.by_hypothesis[0].sums.all()?;
                        for (index, choice) in self.choices[results.block.pixels.clone()].iter().enumerate() {
                            let is_narrow =
                                sums.alpha.get(index) > self.max_alpha && !sums.n_on.get(index).is_nan();
                            if is_narrow && choice.load(Relaxed) < STEPS {
                                choice.fetch_add(1, Relaxed);
                                has_grown.store(true, Relaxed);
                            }
                        }
                        Ok(())
                    },
                };
                self.tiling.run(plane..plane + 1, pass)?;
                passes += 1;
            }
        }
        Ok(passes > reader.dataset.geometry.planes())
    }

    pub fn summary(&self) -> WideningSummary {
        let widened = self.choices.iter().filter(|choice| choice.load(Relaxed) > 0).count();
        WideningSummary { ring_max: self.ring_max, max_alpha: self.max_alpha, widened }
    }
}
