//! Fills in the lost alphas of one plane. A pixel that lacks off counts by chance takes its neighbours' alpha;
//! a pixel that lacks off exposure becomes no data.

use crate::Result;
use crate::observer::Control;
use crate::sky::Adjacency;
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

/// Marks a lost alpha. No data is 0.
pub const LOST: f32 = -1.0;
/// Where more off counts than this are expected, finding none is not chance.
pub const NEVER_MISSING: f64 = 25.0;
/// The off rate beside a gap is estimated from this many pixels with off counts.
const BESIDE: usize = 8;

pub struct Gaps<'a> {
    pub alphas: &'a mut [f32],
    /// The off counts, or where alpha is lost the on counts.
    pub counts: &'a [f32],
    pub adjacency: &'a Adjacency<'a>,
}

impl Gaps<'_> {
    /// Fills the gaps; pixels that no known alpha can reach stay `LOST`. If an acceptance marks the field of view
    /// (`is_bounded`), a gap without on counts is taken as a faint part of the field, not as outside it.
    pub fn fill(mut self, is_bounded: bool, control: Control) -> Result<()> {
        let (rates, scale) = (self.off_rates(), self.scale_for_on_counts());
        let depths = self.spread(control)?;
        // The area of the empty square round a pixel that is `depth` steps from the nearest off count.
        let square = |depth: u32| (2.0 * f64::from(depth) - 1.0).powi(2);
        let is_core = |index: usize| {
            depths[index] > 0 && f64::from(rates[index]) * square(depths[index]) > NEVER_MISSING
        };
        let mut is_seen = vec![false; depths.len()];
        for core in (0..depths.len()).filter(|&index| is_core(index)) {
            if std::mem::replace(&mut is_seen[core], true) {
                continue;
            }
            // Grow the hole from each core pixel to just beyond its empty square. The queue holds steps left.
            let (mut queue, mut hole) = (VecDeque::from([(core, 0)]), vec![]);
            while let Some((index, steps)) = queue.pop_front() {
                let steps = if is_core(index) { depths[index] } else { steps };
                self.adjacency.each(index, |other| {
                    let belongs = is_core(other) || (steps > 0 && depths[other] > 0);
                    if belongs && !std::mem::replace(&mut is_seen[other], true) {
                        queue.push_back((other, steps.saturating_sub(1)));
                    }
                });
                hole.push(index);
            }
            // `rates` looks only along rows and may reach a brighter area, so use the hole's own rim.
            let (rate, deepest) =
                (self.off_rate_around(&hole, &depths), hole.iter().map(|&index| depths[index]).max());
            let missing = deepest.map_or_default(|depth| rate * square(depth).min(hole.len() as f64));
            let sum = |values: &[f32]| hole.iter().map(|&index| f64::from(values[index])).sum::<f64>();
            let has_on_counts = sum(self.counts) > 0.3 * rate * sum(self.alphas);
            // A hole with no on counts biases nothing, so dropping it takes stronger evidence.
            let is_outside = !is_bounded && missing > 10.0 * NEVER_MISSING;
            if missing > NEVER_MISSING && (has_on_counts || is_outside || rate > NEVER_MISSING) {
                hole.iter().for_each(|&index| self.alphas[index] = 0.0);
            }
        }
        self.alphas
            .iter_mut()
            .zip(depths)
            .filter(|&(_, depth)| depth > 0)
            .for_each(|(alpha, _)| *alpha *= scale);
        Ok(())
    }

    /// The mean off count within three pixels of a hole.
    fn off_rate_around(&self, hole: &[usize], depths: &[u32]) -> f64 {
        let (mut seen, mut front): (FxHashSet<_>, _) = (hole.iter().copied().collect(), hole.to_vec());
        let (mut pixels, mut off) = (0.0, 0.0);
        for _ in 0..3 {
            for index in std::mem::take(&mut front) {
                self.adjacency.each(index, |other| {
                    front.extend((self.alphas[other] > 0.0 && seen.insert(other)).then_some(other))
                });
            }
            pixels += front.len() as f64;
            off += front
                .iter()
                .filter(|&&index| depths[index] == 0)
                .map(|&index| f64::from(self.counts[index]))
                .sum::<f64>();
        }
        off / pixels
    }

    /// For each lost pixel, the lower of the mean off counts before and after it along the rows.
    fn off_rates(&self) -> Vec<f32> {
        // For each pixel with an alpha: its index, and its rank among the pixels with a known or lost alpha.
        let with_data = self.alphas.iter().enumerate().filter(|&(_, &alpha)| alpha != 0.0).enumerate();
        let known: Vec<_> = with_data
            .filter(|&(_, (_, &alpha))| alpha > 0.0)
            .map(|(place, (index, _))| (index, place))
            .collect();
        let reach = BESIDE.min(known.len() / 2);
        let rate = |side: Option<&[(usize, usize)]>| {
            let (first, last) = side?.first().zip(side?.last())?;
            Some(
                (side?.iter().map(|&(index, _)| self.counts[index]).sum::<f32>() - 1.0)
                    / (last.1 - first.1 + 1) as f32,
            )
        };
        let mut rates = vec![0.0; self.alphas.len()];
        for next in 0..=known.len() {
            let gap = known[..next].last().map_or_default(|before| before.0 + 1)
                ..known.get(next).map_or(rates.len(), |after| after.0);
            let sides = [known.get(next.wrapping_sub(reach)..next), known.get(next..next + reach)];
            rates[gap].fill(sides.into_iter().filter_map(rate).reduce(f32::min).unwrap_or(0.0));
        }
        rates
    }

    /// The factor on restored alphas. After a sum over energy, alpha is that of the bands where the off counts
    /// fell. On counts favour bands of high alpha, by an amount that alpha's scatter between neighbours shows.
    fn scale_for_on_counts(&self) -> f32 {
        let width = self.adjacency.image_size().map_or(usize::MAX, |[width, _]| width);
        let known = || {
            self.alphas.iter().map(|&alpha| f64::from(alpha)).enumerate().filter(|&(_, alpha)| alpha > 0.0)
        };
        let pairs = known()
            .zip(known().skip(1))
            .filter(|(one, next)| next.0 - one.0 <= 8 && one.0 / width == next.0 / width);
        let (squares, products) = pairs.fold((0.0, 0.0), |(squares, products), ((_, one), (_, next))| {
            (squares + (one * one + next * next) / 2.0, products + one * next)
        });
        if products > 0.0 { (squares / products) as f32 } else { 1.0 }
    }

    /// Gives each lost pixel the mean alpha of its neighbours, from the known pixels outwards. Returns each
    /// pixel's distance in steps from a known alpha, or 0 if it was not filled.
    fn spread(&mut self, control: Control) -> Result<Vec<u32>> {
        let (alphas, mut depths) = (&mut *self.alphas, vec![0; self.counts.len()]);
        let mut front: Vec<_> = (0..alphas.len()).filter(|&index| alphas[index] == LOST).collect();
        for depth in 1.. {
            let mut reached = vec![];
            for part in front.chunks(1 << 15) {
                for &index in part {
                    let (mut sum, mut count) = (0.0, 0.0);
                    self.adjacency.each(index, |other| {
                        if alphas[other] > 0.0 {
                            (sum, count) = (sum + f64::from(alphas[other]), count + 1.0);
                        }
                    });
                    reached.extend((count > 0.0).then_some((index, (sum / count) as f32)));
                }
                control.proceed()?;
            }
            if reached.is_empty() {
                break;
            }
            reached.iter().for_each(|&(index, alpha)| (alphas[index], depths[index]) = (alpha, depth));
            front.clear();
            for (index, _) in reached {
                self.adjacency.each(index, |other| front.extend((alphas[other] == LOST).then_some(other)));
            }
            front.sort_unstable();
            front.dedup();
        }
        Ok(depths)
    }
}
