//! Hot spots: local maxima from which every path to a higher pixel first drops by the prominence.
//!
//! Each candidate is flood-filled down by the prominence, until a higher pixel is found. Most fills stop early,
//! and those of true hot spots cannot overlap, so the total cost is about one visit to each pixel.

use super::PeakPixel;
use super::bit_fill::{self, Verdict};
use super::candidates::is_above;
use super::flood_fill::{FloodFill, PeakSearch, Step};
use crate::Result;
use crate::maps::Geometry;
use crate::parallel::try_fold;

/// A hot spot on a plateau of more pixels than this stays at the plateau's first pixel.
const MAX_PLATEAU: usize = 1 << 20;

impl FloodFill {
    /// Whether a fill from `candidate` over the pixels above `level` finds no higher pixel.
    fn is_prominent(&mut self, search: &PeakSearch, candidate: (f32, usize), level: f32) -> Result<bool> {
        let (adjacency, mut outcome) = (&search.map.adjacency, Ok(()));
        let read = |index, out: &mut [f32]| {
            if outcome.is_ok() {
                outcome = self.z_values.read(search.map, &search.strips, index, out);
            }
        };
        let verdict = adjacency.image_size().map(|size| bit_fill::flood(size, candidate, level, read));
        outcome?;
        match verdict {
            Some(Verdict::ReachesHigher) => return Ok(false),
            Some(Verdict::Enclosed) if !adjacency.has_seam() => return Ok(true),
            _ => {}
        }
        self.clear();
        self.offer(candidate.1);
        self.flood(search, |z, index| match z {
            _ if is_above((z, index), candidate) => Step::Stop,
            _ if z > level => Step::Enter,
            _ => Step::Skip,
        })
    }

    /// The candidate, moved to the middle of its plateau; `None` if it is not a hot spot.
    fn judge(
        &mut self,
        search: &PeakSearch,
        candidate: PeakPixel,
        prominence: f32,
    ) -> Result<Option<PeakPixel>> {
        let (top, first) = (candidate.z_bi, candidate.index);
        if !self.is_prominent(search, (top, first), bit_fill::level(top, prominence))? {
            return Ok(None);
        }
        let mut plateau = vec![];
        self.clear();
        self.offer(first);
        let is_whole = self.flood(search, |z, index| {
            plateau.extend((z == top).then_some(index));
            if plateau.len() > MAX_PLATEAU {
                Step::Stop
            } else if z == top {
                Step::Enter
            } else {
                Step::Skip
            }
        })?;
        if !is_whole || plateau.len() == 1 {
            return Ok(Some(candidate));
        }
        let index = middle(search.map.geometry, &mut plateau);
        // Equal Z means equal counts, but the middle pixel may have them under another hypothesis.
        Ok(Some(PeakPixel {
            index,
            hypothesis: search.map.best_hypothesis(&search.strips, index)?,
            ..candidate
        }))
    }
}

/// The pixel nearest the mean position of `pixels`. A tie goes to the first.
fn middle(geometry: &Geometry, pixels: &mut [usize]) -> usize {
    pixels.sort_unstable();
    let direction = geometry.directions();
    let points: Vec<_> = pixels.iter().map(|index| direction(index % geometry.plane_pixels())).collect();
    let mean =
        [0, 1, 2].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
    let away =
        |place: usize| (0..3).map(|axis| (points[place][axis] - mean[axis]).powi(2)).sum::<f64>() as f32;
    pixels[(0..points.len()).min_by(|&one, &other| away(one).total_cmp(&away(other))).unwrap_or(0)]
}

impl PeakSearch<'_> {
    /// The number of hot spots, and the strongest `keep` of them in order.
    pub fn hot_spots(&self, threshold: f32, prominence: f32, keep: usize) -> Result<(usize, Vec<PeakPixel>)> {
        let best = |spots: &mut Vec<PeakPixel>| {
            spots.sort_unstable_by(PeakPixel::rank);
            spots.truncate(keep);
        };
        let strips: Vec<_> = self.with_candidates().collect();
        let states = try_fold(
            strips.into_iter(),
            self.control.threads,
            |state: &mut (FloodFill, usize, Vec<_>), stored| {
                let (fill, count, spots) = state;
                for candidate in
                    self.map.candidates(stored)?.into_iter().filter(|candidate| candidate.z_bi >= threshold)
                {
                    if let Some(spot) = fill.judge(self, candidate, prominence)? {
                        *count += 1;
                        spots.try_reserve(1)?;
                        spots.push(spot);
                    }
                }
                if spots.len() / 2 > keep {
                    best(spots);
                }
                self.control.proceed()
            },
        )?;
        let count = states.iter().map(|(_, count, _)| count).sum();
        let mut spots = states.into_iter().flat_map(|(.., spots)| spots).collect();
        best(&mut spots);
        Ok((count, spots))
    }
}
