//! The pixels that have counts, as a list by position, and the part of it that a group's kernels cover.

use super::solve::Problem;
use crate::backend::constants::FIT_GROUP;
use crate::backend::fit::{FitTile, Group, Kernel, Layers};
use crate::backend::lanes::Lanes;
use fearless_simd::{Level, dispatch, prelude::*};

/// A pixel with this much background is listed even with no counts, so that its background is taken from its own
/// counts. Summed apart, the two would cancel.
const DENSE_FROM: f32 = 1.0;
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

/// The source's counts for unit flux where the background is below [`DENSE_FROM`], and 0 elsewhere.
pub(super) fn sparse_source_counts(layers: &Layers) -> Vec<f32> {
    let (weights, backgrounds) = layers.planes();
    let counts = |(&weight, &background): (&f32, &f32)| {
        if background < DENSE_FROM { weight * background } else { 0.0 }
    };
    dispatch!(Level::new(), _ => weights.iter().zip(backgrounds).map(counts).collect())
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
#[derive(Default)]
pub(super) struct ReversedKernel {
    kernel: Option<Kernel>,
    shares: Vec<f32>,
    layer_len: usize,
}

impl ReversedKernel {
    #[inline(always)]
    pub fn load(&mut self, tile: &FitTile, kernel: Kernel) {
        if self.kernel.replace(kernel) == Some(kernel) {
            return;
        }
        let runs = tile.kernels.runs(kernel);
        self.layer_len = kernel.pixels as usize + GAP * runs.len();
        self.shares.clear();
        for layer in 0..tile.layers.count {
            let mut shares = tile.kernels.shares(kernel, layer);
            for run in runs {
                self.shares.extend([0.0; GAP]);
                self.shares.extend(shares.split_off(..run.len as usize).unwrap_or_default().iter().rev());
            }
        }
        self.shares.extend([0.0; GAP]);
    }
}

pub(super) struct Gathered<S: Simd> {
    /// Each pixel's counts and weight. Both are 0 in a lane whose kernel lacks it.
    pub events: Vec<[Lanes<S>; 2]>,
    /// The sums of the weights times each event's residual, and times its background.
    pub residuals: Lanes<S>,
    pub dense_counts: Lanes<S>,
}

impl<S: Simd> Gathered<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { events: vec![], residuals: Lanes::splat(simd, 0.0), dense_counts: Lanes::splat(simd, 0.0) }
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
        problem: &Problem<S>,
    ) {
        let (zero, mut run_end) = (Lanes::splat(simd, 0.0), 0);
        (self.residuals, self.dense_counts) = (zero, zero);
        self.events.clear();
        for run in tile.kernels.runs(group.kernel) {
            run_end += GAP + run.len as usize;
            let Some(row) = tile.layers.row(group.row, run.row) else { continue };
            let first = row.start as isize + group.column as isize + run.column as isize;
            let start = first.max(row.start as isize).min(row.end as isize) as usize;
            let end = (first + (run.len as usize + GAP) as isize)
                .max(row.start as isize)
                .min(row.end as isize) as usize;
            let (mut residuals, mut dense_counts) = (zero, zero);
            for event in &events.all[events.before[start] as usize..events.before[end] as usize] {
                let offset = event.layer as usize * kernel.layer_len + run_end
                    - 1
                    - (event.place as isize - first) as usize;
                let shares = Lanes::from_slice(simd, &kernel.shares[offset..offset + FIT_GROUP]);
                let weights = shares * event.weight * scale;
                residuals =
                    weights.mul_add(problem.shift.mul_add(-event.background, event.residual), residuals);
                dense_counts = weights.mul_add(event.background, dense_counts);
                if event.counts > 0.0 {
                    self.events
                        .push([shares.simd_gt(0.0).select(Lanes::splat(simd, event.counts), zero), weights]);
                }
            }
            self.residuals += residuals;
            self.dense_counts += dense_counts;
        }
    }
}
