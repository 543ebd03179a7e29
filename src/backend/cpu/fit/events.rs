//! The pixels that have counts, as a list by position, and the part of it that a group's kernels cover.

use crate::backend::constants::FIT_GROUP;
use crate::backend::fit::{FitTile, Group, Kernel, Layers};
use crate::backend::lanes::Lanes;
use fearless_simd::{Level, dispatch, prelude::*};

/// A pixel with this much background is listed even with no counts, so that its background is taken from its own
/// counts. Summed apart, the two would cancel.
pub(super) const DENSE_FROM: f32 = 1.0;
/// The zeros before each run of a [`ReversedKernel`].
const GAP: usize = FIT_GROUP - 1;

#[derive(Clone, Copy, Default)]
struct Event {
    /// In its layer.
    place: u32,
    layer: u32,
    counts: f32,
    weight: f32,
    /// 0 if it is below [`DENSE_FROM`], and then `residual` is the counts.
    background: f32,
    residual: f32,
}

pub(super) struct Events {
    all: Vec<Event>,
    /// For each place in a layer, the events before it in all layers.
    before: Vec<u32>,
}

impl Events {
    pub fn new(layers: &Layers, (counts, residuals): (&[f32], &[f32])) -> Self {
        let ((weights, backgrounds), len) = (layers.planes(), layers.len());
        let is_listed = |counts: f32, background: f32| (counts > 0.0) | (background >= DENSE_FROM);
        // Each place is counted two further on, so that filling the list leaves it with its start.
        let mut before = vec![0_u32; len + 2];
        dispatch!(Level::new(), _ => for (counts, backgrounds) in counts.chunks(len).zip(backgrounds.chunks(len)) {
            for (total, (&counts, &background)) in before[2..].iter_mut().zip(counts.iter().zip(backgrounds)) {
                *total += u32::from(is_listed(counts, background));
            }
        });
        let total = before.iter_mut().fold(0, |total, own| {
            *own += total;
            *own
        });
        let mut all = vec![Event::default(); total as usize];
        dispatch!(Level::new(), simd => for layer in 0..layers.count {
            let groups = counts[layer * len..][..len].as_chunks().0.iter().zip(backgrounds[layer * len..].as_chunks().0);
            // A layer ends in a whole group of zeros, so the remainder has no events.
            for (group, (own_counts, own_backgrounds)) in groups.enumerate() {
                let listed = Lanes::load_array_ref(simd, own_counts).simd_gt(0.0) | Lanes::load_array_ref(simd, own_backgrounds).simd_ge(DENSE_FROM);
                let mut lanes = listed.to_bitmask();
                while lanes != 0 {
                    let place = group * FIT_GROUP + lanes.trailing_zeros() as usize;
                    let (index, is_dense) = (layer * len + place, backgrounds[layer * len + place] >= DENSE_FROM);
                    all[before[place + 1] as usize] = Event {
                        place: place as u32,
                        layer: layer as u32,
                        counts: counts[index],
                        weight: weights[index],
                        background: if is_dense { backgrounds[index] } else { 0.0 },
                        residual: if is_dense { residuals[index] } else { counts[index] },
                    };
                    before[place + 1] += 1;
                    lanes &= lanes - 1;
                }
            }
        });
        Self { all, before }
    }
}

/// A kernel with each run backwards between zeros. One load then gives a pixel's shares for consecutive centres.
/// The zeros are negative, which tells a pixel outside the kernel from one with no exposure.
#[derive(Default)]
pub(super) struct ReversedKernel {
    kernel: Option<Kernel>,
    shares: Vec<f32>,
    layer_len: usize,
}

impl ReversedKernel {
    /// Returns false if it has this kernel already.
    #[inline(always)]
    pub fn load(&mut self, tile: &FitTile, kernel: Kernel) -> bool {
        if self.kernel.replace(kernel) == Some(kernel) {
            return false;
        }
        let runs = tile.kernels.runs(kernel);
        self.layer_len = kernel.pixels as usize + GAP * runs.len();
        self.shares.clear();
        for layer in 0..tile.layers.count {
            let mut shares = tile.kernels.shares(kernel, layer);
            for run in runs {
                self.shares.extend([-0.0; GAP]);
                self.shares.extend(shares.split_off(..run.len as usize).unwrap_or_default().iter().rev());
            }
        }
        self.shares.extend([-0.0; GAP]);
        true
    }
}

pub(super) struct Gathered<S: Simd> {
    /// Each pixel's counts and weights. The weight is -0.0 in a lane whose kernel lacks it.
    counts: Vec<f32>,
    weights: Vec<Lanes<S>>,
    /// Those lists only grow, and this much of them is in use.
    pub len: usize,
    /// The sums of the counts times the weights, and times their squares.
    pub moments: [Lanes<S>; 2],
    /// The sums of the weights times each event's residual, and times its background.
    pub residuals: Lanes<S>,
    pub dense_counts: Lanes<S>,
}

impl<S: Simd> Gathered<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            counts: vec![],
            weights: vec![],
            len: 0,
            moments: [zero; 2],
            residuals: zero,
            dense_counts: zero,
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<(f32, Lanes<S>)> {
        if index < self.len { Some((self.counts[index], self.weights[index])) } else { None }
    }

    /// The weights are multiplied by `scale`.
    #[inline(always)]
    pub fn gather(
        &mut self,
        simd: S,
        tile: &FitTile,
        group: &Group,
        (events, kernel): (&Events, &ReversedKernel),
        scale: Lanes<S>,
        shift: Lanes<S>,
    ) {
        let (zero, mut run_end) = (Lanes::splat(simd, 0.0), 0);
        (self.residuals, self.dense_counts) = (zero, zero);
        let mut moments = [zero; 2];
        self.len = 0;
        for run in tile.kernels.runs(group.kernel) {
            run_end += GAP + run.len as usize;
            let Some(row) = tile.layers.row(group.row, run.row) else { continue };
            let first = row.start as isize + group.column as isize + run.column as isize;
            let start = first.max(row.start as isize).min(row.end as isize) as usize;
            let end = (first + (run.len as usize + GAP) as isize)
                .max(row.start as isize)
                .min(row.end as isize) as usize;
            let (mut residuals, mut dense_counts) = (zero, zero);
            let in_run = &events.all[events.before[start] as usize..events.before[end] as usize];
            if self.counts.len() < self.len + in_run.len() {
                self.counts.resize(self.len + in_run.len(), 0.0);
                self.weights.resize(self.len + in_run.len(), zero);
            }
            let (all_counts, all_weights, mut len) = (&mut self.counts[..], &mut self.weights[..], self.len);
            for event in in_run {
                let offset = event.layer as usize * kernel.layer_len + run_end
                    - 1
                    - (event.place as isize - first) as usize;
                let shares = Lanes::from_slice(simd, &kernel.shares[offset..offset + FIT_GROUP]);
                let weights = shares * event.weight * scale;
                residuals = weights.mul_add(shift.mul_add(-event.background, event.residual), residuals);
                dense_counts = weights.mul_add(event.background, dense_counts);
                moments = [
                    weights.mul_add(event.counts, moments[0]),
                    (weights * event.counts).mul_add(weights, moments[1]),
                ];
                (all_counts[len], all_weights[len]) = (event.counts, weights);
                len += usize::from(event.counts > 0.0);
            }
            self.len = len;
            self.residuals += residuals;
            self.dense_counts += dense_counts;
        }
        self.moments = moments;
    }
}
