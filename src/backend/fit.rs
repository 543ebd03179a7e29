//! PSF fits: what all back ends start from, and what they give back. docs/fits.md has the likelihood.
//!
//! A pixel's `weight` w is the source's counts there for unit flux, over the background. With a known background, half
//! of TS at an amplitude t is the sum of n ln(1 + t w), less t times the source's counts S. With a ring, whose
//! pixels have w = 0, it is the sum of n ln(1 + t (w - mean)), where the mean of w is weighted by the acceptance.
//! Independent off pixels are summed in annuli, each of which has the on/off likelihood.

pub(crate) use super::constants::FIT_GROUP;
use super::constants::{FULL_POOL, INNER_LEVEL, MIDDLE_LEVEL, OUTER_LEVEL};
use crate::observer::Control;
use std::ops::Range;

/// Every back end's Z is within this times max(1, |Z|) of the reference's.
pub(crate) const FIT_TOLERANCE: f64 = 1e-4;

/// Some rows of a map, the kernels of some centres on them, and one sky of counts or more.
pub struct FitTile<'a> {
    pub(crate) layers: &'a Layers,
    pub(crate) kernels: &'a Kernels,
    /// For each sky in turn, the counts of all layers and then those counts less the background. With off pixels that
    /// background, which is alpha times the off counts, follows.
    pub(crate) skies: &'a [f32],
    /// For each sky, and each of a group's [`FIT_GROUP`] centres. Empty if the background is known.
    pub(crate) rings: &'a [RingSums],
    /// These two are for the first sky alone. Each is the rise in -ln L to look for, or 0 if it is not wanted.
    pub(crate) limit_rise: f32,
    pub(crate) sensitivity_rise: f32,
    pub(crate) control: Control<'a>,
}

/// The planes of all datasets. Each row has [`FIT_GROUP`] zeros on both sides, so that lanes past its ends need no test.
#[derive(Default)]
pub(crate) struct Layers {
    pub count: usize,
    /// The place of each row's first pixel in a layer, and then a layer's length.
    pub row_starts: Vec<u32>,
    /// For all layers, the source's counts if all fell into that pixel, over the background; and then that background.
    /// With off pixels: the source's counts, and then each of [`Layers::off_terms`]. All are 0 where there is no data.
    pub values: Vec<f32>,
    pub has_off_pixels: bool,
}

#[derive(Default)]
pub(crate) struct Kernels {
    pub groups: Vec<Group>,
    pub runs: Vec<KernelRun>,
    /// For each kernel and each layer, the PSF's share in each pixel of the runs. All are above 0.
    pub shares: Vec<f32>,
}

/// Up to [`FIT_GROUP`] consecutive centres with one kernel.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Group {
    /// Among the tile's rows.
    pub row: u32,
    pub column: u32,
    pub len: u32,
    pub kernel: Kernel,
}

#[derive(Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Kernel {
    pub first_run: u32,
    pub end_run: u32,
    pub first_share: u32,
    /// In one layer.
    pub pixels: u32,
}

/// Consecutive pixels of a kernel, by their offsets from its centre. They may lie outside the map.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct KernelRun {
    pub row: i32,
    pub column: i32,
    pub len: u32,
}

pub(crate) struct RunInMap {
    /// Among the kernel's runs.
    pub number: usize,
    /// Among the tile's rows.
    pub row: usize,
    /// Among the kernel's pixels.
    pub pixels: Range<usize>,
    /// In a layer, that of the first pixel for the group's first centre.
    pub place: usize,
}

/// The counts and the background that scale an acceptance. The background here is the layers' own, to any scale.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RingSums {
    pub ring_counts: f64,
    pub ring_background: f64,
    /// These two are over the ring and the kernel together.
    pub counts: f64,
    pub background: f64,
}

/// [`RingSums`] as the kernels in f32 take them. The default stands for a known background.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct RingTerms {
    /// The counts over the background, less 1, as the sum of two floats.
    pub shift: f32,
    pub shift_rest: f32,
    pub ring_counts: f32,
    /// 0 if there are no counts.
    pub per_count: f32,
    pub per_background: f32,
    pub ring_scale: f32,
}

/// One centre of one sky. Amplitudes are fluxes but for a ring's scale.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Fitted {
    /// The signed root of TS.
    pub(crate) z: f32,
    pub(crate) amplitude: f32,
    pub(crate) error: f32,
    /// With a ring, the total counts move too as the flux rises. `limit_rest` is the rise in -ln L that is left to them.
    pub(crate) limit: f32,
    pub(crate) limit_rest: f32,
    pub(crate) sensitivity: f32,
    /// S. If it is 0, there was nothing to fit.
    pub(crate) source_counts: f32,
    /// 1 if every iteration has converged, and else 0.
    pub(crate) converged: f32,
}

impl FitTile<'_> {
    pub(crate) fn sky_count(&self) -> usize {
        self.skies.len() / self.layers.sky_len()
    }

    /// The number of results for each sky.
    pub(crate) fn slots(&self) -> usize {
        self.kernels.groups.len() * FIT_GROUP
    }

    /// A sky's counts, and those less the background.
    pub(crate) fn sky(&self, sky: usize) -> (&[f32], &[f32]) {
        let len = self.layers.sky_len();
        self.skies[sky * len..][..len].split_at(len / 2)
    }

    /// What is summed over annuli: the source's counts, [`Layers::off_terms`], and a sky's three lists.
    pub(crate) fn annulus_terms(&self, sky: usize) -> [&[f32]; 7] {
        let (len, sky) = (self.layers.count * self.layers.len(), &self.skies[sky * self.layers.sky_len()..]);
        std::array::from_fn(|term| match term {
            ..4 => &self.layers.values[term * len..][..len],
            _ => &sky[(term - 4) * len..][..len],
        })
    }

    /// The rises in -ln L for a sky's limit and its sensitivity.
    pub(crate) fn rises(&self, sky: usize) -> [f32; 2] {
        if sky == 0 { [self.limit_rise, self.sensitivity_rise] } else { [0.0; 2] }
    }

    pub(crate) fn ring_terms(&self, slot: usize) -> RingTerms {
        self.rings.get(slot).map_or(RingTerms { ring_scale: 1.0, ..RingTerms::default() }, RingSums::terms)
    }
}

impl Layers {
    pub fn len(&self) -> usize {
        self.row_starts.last().map_or_default(|&len| len as usize)
    }

    /// The number of values in each sky.
    pub fn sky_len(&self) -> usize {
        (2 + usize::from(self.has_off_pixels)) * self.count * self.len()
    }

    /// What a pixel with so many on and off counts in all adds to an annulus: a weight and that weight times alpha,
    /// which give the annulus its alpha as they do a disc; and its part of [`FULL_POOL`]. None depends on how the counts
    /// split into on and off, which would bias the test.
    pub fn off_terms(events: f64, alpha: f64) -> [f32; 3] {
        // Pixels with no counts set alpha only where all are empty.
        let (weight, off_counts) = (events.max(1e-12) * alpha / (1.0 + alpha), events / (1.0 + alpha));
        [weight as f32, (weight * alpha) as f32, ((256.0 * off_counts).round() as f32).clamp(0.0, FULL_POOL)]
    }

    /// The weights and the background.
    pub fn planes(&self) -> (&[f32], &[f32]) {
        self.values.split_at(self.values.len() / 2)
    }

    /// The places of the pixels of the row so far from another; `None` if the tile has no such row.
    #[inline(always)]
    pub fn row(&self, from: u32, offset: i32) -> Option<Range<usize>> {
        let &[start, next] =
            self.row_starts.get(from.checked_add_signed(offset)? as usize..)?.first_chunk()?;
        Some(start as usize..next as usize - FIT_GROUP)
    }
}

/// The annulus of a pixel with this share of the PSF, counted from the centre.
#[inline(always)]
pub(crate) fn annulus_of(share: f32, peak: f32) -> usize {
    [INNER_LEVEL, MIDDLE_LEVEL, OUTER_LEVEL].into_iter().filter(|level| share < level * peak).count()
}

impl Kernels {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.runs.clear();
        self.shares.clear();
    }

    /// The place in a layer of one of the groups' centres.
    #[inline]
    pub fn place(&self, layers: &Layers, slot: usize) -> usize {
        let group = &self.groups[slot / FIT_GROUP];
        (layers.row_starts[group.row as usize] + group.column) as usize + slot % FIT_GROUP
    }

    /// For each run of a group's kernel, the part that is in the map for some centre.
    #[inline(always)]
    pub fn runs_in_map(&self, layers: &Layers, group: &Group, out: &mut Vec<RunInMap>) {
        let mut first = 0;
        out.clear();
        for (number, run) in self.runs(group.kernel).iter().enumerate() {
            let (column, row) = (
                group.column as isize + run.column as isize,
                layers.row(group.row, run.row).unwrap_or_default(),
            );
            let start = (1 - FIT_GROUP as isize - column).max(0);
            let end = (row.len() as isize - column).min(run.len as isize);
            if start < end && !row.is_empty() {
                let (pixels, place) = (
                    first + start as usize..first + end as usize,
                    row.start.wrapping_add_signed(column + start),
                );
                out.push(RunInMap {
                    number,
                    row: group.row.wrapping_add_signed(run.row) as usize,
                    pixels,
                    place,
                });
            }
            first += run.len as usize;
        }
    }

    #[inline(always)]
    pub fn runs(&self, kernel: Kernel) -> &[KernelRun] {
        &self.runs[kernel.first_run as usize..kernel.end_run as usize]
    }

    #[inline(always)]
    pub fn shares(&self, kernel: Kernel, layer: usize) -> &[f32] {
        &self.shares[kernel.first_share as usize + layer * kernel.pixels as usize..][..kernel.pixels as usize]
    }
}

impl RingSums {
    /// A ring with no counts still has this many for the sensitivity, which then takes its limit.
    const LEAST_COUNTS: f64 = 1e-6;

    /// The background's scale by the ring alone.
    pub fn ring_scale(&self) -> f64 {
        self.ring_counts.max(Self::LEAST_COUNTS) / self.ring_background
    }

    pub fn terms(&self) -> RingTerms {
        if self.ring_background == 0.0 {
            return RingTerms { ring_scale: 1.0, ..RingTerms::default() };
        }
        let shift = self.counts / self.background - 1.0;
        RingTerms {
            shift: shift as f32,
            shift_rest: (shift - f64::from(shift as f32)) as f32,
            ring_counts: self.ring_counts as f32,
            per_count: if self.counts > 0.0 { self.counts.recip() as f32 } else { 0.0 },
            per_background: self.background.recip() as f32,
            ring_scale: self.ring_scale() as f32,
        }
    }
}
