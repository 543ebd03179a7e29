//! Rings that grow until alpha is small enough. They are chosen on the acceptance alone, never on counts.

use crate::Result;
use crate::backend::sums::Rule;
use crate::backend::{Cpu, Wanted};
use crate::dataset::{BlockBuffers, BlockReader, Dataset};
use crate::error::{misuse, try_resize};
use crate::job::{Ring, Widening, check_option};
use crate::observer::Control;
use crate::parallel::Pool;
use crate::sky::{Discs, Radius, Rows};
use crate::tiling::{Pass, Tiling};
use std::f64::consts::PI;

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

pub struct Widener {
    /// They follow `choices`.
    pub rings: Discs,
    /// For each pixel, its number of steps. All planes of a cube share it.
    choices: Vec<u8>,
    /// Those that have been needed so far.
    sizes: Vec<Discs>,
    ring: Ring,
    /// The job's largest.
    disc: Discs,
    ring_max: Radius,
    max_alpha: f64,
}

impl Widener {
    /// `radii` are those of the job's discs.
    pub fn new(
        widening: Widening,
        ring: Ring,
        radii: &[Radius],
        dataset: &Dataset,
        control: Control,
    ) -> Result<Self> {
        let (geometry, rings) = (&dataset.geometry, dataset.discs(Some(ring.inner), ring.outer, control)?);
        let area = |radius: Radius| PI * geometry.in_pixels(radius).powi(2);
        let largest = radii.iter().copied().max_by(|&one, &other| area(one).total_cmp(&area(other)));
        let usual_alpha = largest.map_or(1.0, area).max(1.0) / (area(ring.outer) - area(ring.inner));
        // Two digits, so that the summary states it exactly.
        let rounded = |alpha: f64| format!("{alpha:.1e}").parse().unwrap_or(alpha);
        let max_alpha = widening.max_alpha.unwrap_or(rounded(ALPHA_FACTOR * usual_alpha));

        let disc = largest.map_or(Ok(Discs::CENTRES), |radius| dataset.discs(None, radius, control))?;
        let (mut choices, sizes) = (vec![], vec![rings.clone()]);
        try_resize(&mut choices, geometry.plane_pixels())?;
        Ok(Self { rings, choices, sizes, ring, disc, ring_max: widening.widest(ring), max_alpha })
    }

    /// Grows the rings for what `reader` excludes, and says if any has grown.
    pub fn widen(&mut self, reader: BlockReader, rows: &Rows) -> Result<bool> {
        let (Ring { inner, outer, .. }, mut has_grown) = (self.ring, false);
        loop {
            let narrow = self.narrow_pixels(reader, rows)?;
            narrow.iter().for_each(|&pixel| self.choices[pixel] += 1);
            let Some(most) = narrow.iter().map(|&pixel| self.choices[pixel]).max() else {
                return Ok(has_grown);
            };
            if usize::from(most) == self.sizes.len() {
                let growth =
                    (self.ring_max.value() / outer.value() - 1.0) * f64::from(most) / f64::from(STEPS);
                self.sizes.push(reader.dataset.discs(
                    Some(inner),
                    outer.times(1.0 + growth),
                    reader.control,
                )?);
            }
            (self.rings, has_grown) = (Discs::widened(self.sizes.clone(), self.choices.clone(), rows), true);
        }
    }

    /// Those whose rings should grow, and can. They are found on the CPU, so that every back end gets the same rings.
    fn narrow_pixels(&self, reader: BlockReader, rows: &Rows) -> Result<Vec<usize>> {
        let (geometry, quiet, parts) =
            (&reader.dataset.geometry, Control { observer: &(), ..reader.control }, Pool::default());
        let pass = Pass::<BlockBuffers> {
            backend: &Cpu::default(),
            wanted: Wanted::Sums,
            read: &|block, buffers| reader.control.proceed().and(reader.read(block, buffers)),
            visit: &|results| {
                let (sums, pixels) = (results.by_hypothesis[0].sums.all()?, results.block.pixels.clone());
                let is_narrow = |&(index, pixel): &(usize, usize)| {
                    sums.alpha.get(index) > self.max_alpha
                        && !sums.n_on.get(index).is_nan()
                        && self.choices[pixel] < STEPS
                };
                parts.give_back(Vec::from_iter(pixels.enumerate().filter(is_narrow).map(|(_, pixel)| pixel)));
                Ok(())
            },
        };
        let (discs, rings) = (vec![self.disc.clone()], Some(self.rings.clone()));
        Tiling::new(Rule::OwnRing, geometry, rows.clone(), discs, rings, quiet)?
            .run(0..geometry.planes(), pass)?;
        let mut narrow: Vec<_> = parts.drain().flatten().collect();
        narrow.sort_unstable();
        narrow.dedup();
        Ok(narrow)
    }

    pub fn summary(&self) -> WideningSummary {
        let widened = self.choices.iter().filter(|&&choice| choice > 0).count();
        WideningSummary { ring_max: self.ring_max, max_alpha: self.max_alpha, widened }
    }
}
