//! The two sums of a fit that need every pixel of its kernel, and no counts.

use super::events::DENSE_FROM;
use crate::backend::fit::{FitTile, Group, Kernel, Layers, RunInMap};
use crate::backend::lanes::Lanes;
use fearless_simd::{Level, dispatch, prelude::*};

pub(super) struct Convolver {
    /// The source's counts for unit flux where the background is below [`DENSE_FROM`], and 0 elsewhere.
    sparse: Vec<f32>,
    /// For each layer, the largest weight in each row, and the largest share in each run of the latest kernel.
    largest_weights: Vec<f32>,
    largest_shares: Vec<f32>,
}

/// Values that are not negative sort like their bits, and whole numbers vectorise.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())))
}

impl Convolver {
    pub fn new(layers: &Layers) -> Self {
        let ((weights, backgrounds), mut largest_weights) = (layers.planes(), vec![]);
        let mut sparse = vec![0.0; weights.len()];
        dispatch!(Level::new(), _ => {
            for (sparse, (&weight, &background)) in sparse.iter_mut().zip(weights.iter().zip(backgrounds)) {
                *sparse = if background < DENSE_FROM { weight * background } else { 0.0 };
            }
            for weights in weights.chunks(layers.len()) {
                for &[start, end] in layers.row_starts.array_windows() {
                    largest_weights.push(largest(&weights[start as usize..end as usize]));
                }
            }
        });
        Self { sparse, largest_weights, largest_shares: vec![] }
    }

    #[inline(always)]
    pub fn load(&mut self, tile: &FitTile, kernel: Kernel) {
        self.largest_shares.clear();
        for layer in 0..tile.layers.count {
            let mut shares = tile.kernels.shares(kernel, layer);
            for run in tile.kernels.runs(kernel) {
                self.largest_shares.push(largest(shares.split_off(..run.len as usize).unwrap_or_default()));
            }
        }
    }

    /// The source's counts in the pixels of low background.
    #[inline(always)]
    pub fn sparse_counts<S: Simd>(
        &self,
        simd: S,
        tile: &FitTile,
        group: &Group,
        runs: &[RunInMap],
    ) -> Lanes<S> {
        let (zero, rows) = (Lanes::splat(simd, 0.0), tile.layers.row_starts.len() - 1);
        let mut total = zero;
        for (layer, sparse) in self.sparse.chunks(tile.layers.len()).enumerate() {
            let shares = tile.kernels.shares(group.kernel, layer);
            for run in runs.iter().filter(|run| self.largest_weights[layer * rows + run.row] > 0.0) {
                // Short sums keep the rounding small, and the processor can overlap them.
                let (mut sums, (fours, rest)) = ([zero; 4], shares[run.pixels.clone()].as_chunks::<4>());
                let mut values = &sparse[run.place..];
                for (four, values) in fours.iter().zip(values.array_windows::<19>().step_by(4)) {
                    for step in 0..4 {
                        sums[step] =
                            Lanes::from_slice(simd, &values[step..step + 16]).mul_add(four[step], sums[step]);
                    }
                }
                values = &values[4 * fours.len()..];
                for (&share, values) in rest.iter().zip(values.array_windows()) {
                    sums[3] = Lanes::load_array_ref(simd, values).mul_add(share, sums[3]);
                }
                total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
            }
        }
        total
    }

    /// It starts with the middle run, and skips the runs that cannot beat what it has.
    #[inline(always)]
    pub fn largest_weight<S: Simd>(
        &self,
        simd: S,
        tile: &FitTile,
        group: &Group,
        runs: &[RunInMap],
    ) -> Lanes<S> {
        let (rows, all_runs) = (tile.layers.row_starts.len() - 1, tile.kernels.runs(group.kernel).len());
        let (mut largest, mut least) = (Lanes::splat(simd, 0.0), 0.0);
        let (earlier, later) = runs.split_at(runs.len() / 2);
        for part in [later, earlier] {
            for run in part {
                for layer in (0..tile.layers.count).rev() {
                    if self.largest_shares[layer * all_runs + run.number]
                        * self.largest_weights[layer * rows + run.row]
                        > least
                    {
                        let weights = &tile.layers.planes().0[layer * tile.layers.len() + run.place..];
                        let mut in_run = Lanes::splat(simd, 0.0);
                        for (&share, weights) in tile.kernels.shares(group.kernel, layer)[run.pixels.clone()]
                            .iter()
                            .zip(weights.array_windows())
                        {
                            in_run = in_run.max(Lanes::load_array_ref(simd, weights) * share);
                        }
                        largest = largest.max(in_run);
                        least = largest.reduce_min();
                    }
                }
            }
        }
        largest
    }
}
