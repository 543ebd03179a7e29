//! Adding up the runs: their counts, and a background of the kind that the job asks for.

use super::acceptance::Scale;
use super::dataset_file::{DatasetMap, energy_axis};
use super::event_list::hull;
use super::field::View;
use super::{Binned, EventsSummary};
use crate::Result;
use crate::error::{Context, bad, try_resize};
use crate::fits::FitsFile;
use crate::job::{Acceptance, EventBackground, Events, Factor};
use crate::maps::{Geometry, InputFiles, Map};

/// The acceptance is scaled again while sources are found anew in more than this share of the pixels, but only so often.
const SETTLED_SHARE: f64 = 2e-3;
const MAX_SEARCHES: usize = 3;

/// What decides which pixels are background.
pub struct SourceFinder<'a> {
    /// Whether the job excludes or masks some pixels itself.
    pub has_masks: bool,
    pub is_iterated: bool,
    /// Takes a dataset, and gives the pixels that the job excludes or masks; with `true`, also those near a source.
    pub find: &'a dyn Fn(FitsFile, bool) -> Result<Vec<usize>>,
}

pub struct Stacked {
    pub file: FitsFile,
    pub summary: EventsSummary,
}

impl Binned<'_> {
    pub fn stack(mut self, events: &Events, inputs: &InputFiles, finder: &SourceFinder) -> Result<Stacked> {
        let energies = energy_axis(self.finite_planes());
        let (geometry, counts) = (self.plan.geometry.with_axes("COUNTS_BANDS", &[&energies]), self.counts()?);
        let (on, off) = counts.split_at(geometry.whole().len());
        let constant = |value: f64| vec![value as f32; on.len()];
        let (mut scales, mut others) = (vec![], vec![]);
        match &events.background {
            EventBackground::OffPhase(_) => {
                others.extend(
                    ["ACCEPTANCE", "ACCEPTANCE_OFF"].into_iter().zip(self.phase_shares.map(constant)),
                );
            }
            &EventBackground::Ring {
                acceptance: Some(Acceptance::Given(Factor::Number(number))), ..
            } => {
                (number > 0.0 && (number as f32).is_normal())
                    .ok_or_else(|| bad!("`acceptance_on` must be a positive number, not {number}"))?;
                others.push(("BACKGROUND", constant(number)));
            }
            _ => {
                let (background, own) = match self.given_background(events, inputs)? {
                    Some(mut given) => {
                        given.iter_mut().for_each(|value| *value *= self.phase_shares[0] as f32);
                        (given, vec![])
                    }
                    None => self.iterated_acceptance(&geometry, on, finder)?,
                };
                scales = own;
                others.push(("BACKGROUND", background));
            }
        }
        // An acceptance that was made here is 0 where there is no data, so the engine needs no mask.
        if scales.is_empty() || events.save_dataset.is_some() {
            others.push(("MASK_SAFE", self.covered()));
        }
        let mut maps = vec![DatasetMap::new("COUNTS", &geometry, on)];
        maps.extend((!off.is_empty()).then(|| DatasetMap::new("COUNTS_OFF", &geometry, off)));
        maps.extend(others.iter().map(|(name, values)| DatasetMap::new(name, &geometry, values)));
        let file = self.whole_file(maps, &energies)?;
        let summary =
            EventsSummary::new(&self.runs, &scales, self.plan.acceptance, std::mem::take(&mut self.left_out));
        Ok(Stacked { file, summary: EventsSummary { no_fluxes: self.plan.no_fluxes, ..summary } })
    }

    /// Where nothing else bounds the energies, the events do.
    fn finite_planes(&self) -> Vec<[f64; 2]> {
        let [least, most] =
            self.runs.iter().map(|run| run.selected.extremes).reduce(hull).unwrap_or([1.0; 2]);
        let bounded = |&[low, high]: &[f64; 2]| {
            [if low > 0.0 { low } else { least }, if high.is_finite() { high } else { most * 1.0001 }]
        };
        self.plan.planes.iter().map(bounded).collect()
    }

    /// The cube of on counts, and after it any of off counts.
    fn counts(&self) -> Result<Vec<f32>> {
        const MOST: f32 = (1 << f32::MANTISSA_DIGITS) as f32;
        let mut counts = vec![];
        try_resize(
            &mut counts,
            (1 + usize::from(self.phase_shares[1] > 0.0)) * self.plan.planes.len() * self.pixels,
        )?;
        for part in self.runs.iter().flat_map(|run| &run.selected.bins) {
            for bin in self.scratch.read(part)? {
                let count: &mut f32 = &mut counts[bin as usize];
                (*count < MOST).ok_or_else(|| {
                    bad!("a pixel has more than the limit of {MOST} events; give a smaller `pixel`")
                })?;
                *count += 1.0;
            }
            self.control.proceed()?;
        }
        Ok(counts)
    }

    /// 1 in the bins that some run covers, and else 0.
    fn covered(&self) -> Vec<f32> {
        let mut mask = vec![0.0; self.plan.planes.len() * self.pixels];
        for run in self.runs.iter().map(|run| &run.run) {
            let whole = std::iter::once(0..self.pixels).collect();
            let ranges = View::of(run).map_or(whole, |view| self.plan.coverage.field(&view).ranges);
            for (&plane, mask) in self.plan.planes.iter().zip(mask.chunks_mut(self.pixels)) {
                let [low, high] = run.energies_in(plane);
                ranges.iter().filter(|_| low < high).for_each(|range| mask[range.clone()].fill(1.0));
            }
        }
        mask
    }

    /// The model or the acceptance, if the job has a map of it.
    fn given_background(&self, events: &Events, inputs: &InputFiles) -> Result<Option<Vec<f32>>> {
        let Some((role, spec)) = events.given_map() else { return Ok(None) };
        let map = Map::find(inputs.get(&spec.path)?, spec, role, None, self.control)?;
        let (block, mut values) =
            (crate::maps::Block { planes: 0..self.plan.planes.len(), pixels: 0..self.pixels }, vec![]);
        map.test_checksums(self.control)?;
        map.into_reader(&self.plan.geometry, self.control)?.read(
            &block,
            &mut vec![],
            try_resize(&mut values, block.len())?,
        )?;
        let most = values.iter().copied().fold(0.0, f32::max);
        match values.iter().position(|&value| value < -1e-5 * most) {
            Some(index) => {
                Err(bad!("{}: it is negative", self.plan.geometry.locate((0, index % self.pixels))))
                    .about(spec)
            }
            None => Ok(Some(values)),
        }
    }

    /// Sources raise the scales of the runs, so they are found and left out, and the runs are scaled again.
    fn iterated_acceptance(
        &self,
        geometry: &Geometry,
        on: &[f32],
        finder: &SourceFinder,
    ) -> Result<(Vec<f32>, Vec<Scale>)> {
        let usable = |acceptance: &[f32], is_searched: bool| -> Result<Vec<bool>> {
            // A mask may have the planes of a map that the job names. Otherwise their sum is quicker to search.
            let summed = (!self.plan.has_given_planes).then(|| [self.summed(on), self.summed(acceptance)]);
            let (geometry, [on, acceptance]) = match &summed {
                Some([on, acceptance]) => (&self.plan.geometry, [&on[..], acceptance]),
                None => (geometry, [on, acceptance]),
            };
            let maps = [
                DatasetMap::new("COUNTS", geometry, on),
                DatasetMap::new("BACKGROUND", geometry, acceptance),
            ];
            let mut is_usable = vec![true; self.pixels];
            (finder.find)(self.file(&maps, vec![])?, is_searched)?
                .into_iter()
                .for_each(|pixel| is_usable[pixel] = false);
            Ok(is_usable)
        };
        let mut is_usable =
            if finder.has_masks { usable(&vec![1.0; on.len()], false)? } else { vec![true; self.pixels] };
        let (mut acceptance, mut scales) = self.acceptance(&is_usable)?;
        for search in 0..if finder.is_iterated { MAX_SEARCHES } else { 0 } {
            let before = std::mem::replace(&mut is_usable, usable(&acceptance, true)?);
            let covered = Vec::from_iter(
                (0..)
                    .zip(self.summed(&acceptance))
                    .filter(|&(_, value)| value > 0.0)
                    .map(|(pixel, _): (u32, _)| pixel),
            );
            let changed =
                covered.iter().filter(|&&pixel| before[pixel as usize] != is_usable[pixel as usize]).count();
            if changed == 0 || (search > 0 && (changed as f64) < SETTLED_SHARE * covered.len() as f64) {
                break;
            }
            let earlier = std::mem::take(&mut scales);
            drop(acceptance);
            (acceptance, scales) = self.acceptance(&is_usable)?;
            // A ring does not depend on the level of a table, so a small change of scale finds no other sources.
            let is_steady = earlier
                .iter()
                .zip(&scales)
                .all(|(earlier, now)| (now.factor / earlier.factor - 1.0).abs() < 0.1);
            if is_steady && self.runs[0].background.is_some() {
                break;
            }
        }
        Ok((acceptance, scales))
    }

    fn summed(&self, cube: &[f32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.pixels];
        cube.chunks(self.pixels)
            .for_each(|plane| sum.iter_mut().zip(plane).for_each(|(sum, value)| *sum += value));
        sum
    }
}
