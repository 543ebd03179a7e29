//! The sink that shrinks one plane of Z_PL to the size of a picture, and makes its histogram.

use super::{Strip, holds_counts};
use crate::Result;
use crate::backend::sums::Evaluated;
use crate::estimator::Sink;
use crate::maps::Geometry;
use crate::plot::{HISTOGRAM_BINS, MAP_ROOM, histogram_bin};
use crate::sky::View;
use crate::tiling::EvaluatedBlock;
use fearless_simd::{Level, dispatch};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// A picture cell shows its middle pixel, so that noise looks the same at any size. But a pixel with |Z| above
/// this takes over its cell, so that no peak is lost.
const STANDS_OUT: f32 = 4.0;
/// Pixels scanned at a time.
const PAGE: usize = 256;

pub struct Picture<'a> {
    geometry: &'a Geometry,
    pub view: View<'a>,
    /// The plane's pixels.
    pub pixels: Range<usize>,
    /// (pixel, cell) for the middle pixel of each cell that has one, in pixel order.
    shown: Vec<(usize, usize)>,
    /// One for each hypothesis.
    layers: Vec<Layer>,
}

struct Layer {
    /// Each cell's Z as a key that orders by |Z|, with the sign in the lowest bit. 0 is no data.
    cells: Vec<AtomicU32>,
    histogram: [AtomicUsize; HISTOGRAM_BINS],
}

impl<'a> Picture<'a> {
    /// An empty picture of the whole first plane.
    pub fn new(geometry: &'a Geometry, hypotheses: usize) -> Self {
        Self::of_plane(geometry, geometry.view(MAP_ROOM), 0, hypotheses)
    }

    pub(super) fn of_plane(geometry: &'a Geometry, view: View<'a>, plane: usize, hypotheses: usize) -> Self {
        let pixels = plane * geometry.plane_pixels()..(plane + 1) * geometry.plane_pixels();
        let cells = view.cells[0] * view.cells[1];
        let mut shown: Vec<_> =
            (0..cells).filter_map(|cell| Some((pixels.start + view.pixel(cell)?, cell))).collect();
        shown.sort_unstable_by_key(|&(pixel, _)| pixel);
        let layer = |_| Layer {
            cells: (0..cells).map(|_| AtomicU32::new(0)).collect(),
            histogram: [const { AtomicUsize::new(0) }; HISTOGRAM_BINS],
        };
        Self { geometry, view, pixels, shown, layers: (0..hypotheses).map(layer).collect() }
    }

    fn add(&self, strip: &Strip) {
        let (start, end) =
            (strip.first.max(self.pixels.start), (strip.first + strip.len()).min(self.pixels.end));
        let [from, to] =
            [start, end.max(start)].map(|bound| self.shown.partition_point(|&(pixel, _)| pixel < bound));
        for (layer, evaluated) in self.layers.iter().zip(&strip.by_hypothesis).filter(|_| start < end) {
            let paint = |cell: usize, z: f32| {
                let key = if z.is_nan() { 0 } else { (z.abs().to_bits() + 1) << 1 | u32::from(z > 0.0) };
                layer.cells[cell].fetch_max(key, Relaxed);
            };
            self.shown[from..to]
                .iter()
                .for_each(|&(pixel, cell)| paint(cell, evaluated.z_pl[pixel - strip.first]));
            let own = evaluated.slice(start - strip.first..end - strip.first);
            for (first, page) in (start - self.pixels.start..).step_by(PAGE).zip(own.z_pl.chunks(PAGE)) {
                if dispatch!(Level::new(), _ => page.iter().fold(false, |any, z| any | (z.abs() > STANDS_OUT)))
                {
                    for (index, &z) in (first..).zip(page).filter(|(_, z)| z.abs() > STANDS_OUT) {
                        self.view.cell(self.view.place(index)).into_iter().for_each(|cell| paint(cell, z));
                    }
                }
            }
            layer
                .histogram
                .iter()
                .zip(histogram(&own))
                .for_each(|(total, count)| _ = total.fetch_add(count, Relaxed));
        }
    }

    /// The cells' Z_PL, row by row from the bottom, with NaN for no data.
    pub fn values(&self, hypothesis: usize) -> Vec<f32> {
        let value = |key: u32| {
            (key >> 1).checked_sub(1).map_or(f32::NAN, |size| f32::from_bits(size | (!key & 1) << 31))
        };
        self.layers[hypothesis].cells.iter().map(|cell| value(cell.load(Relaxed))).collect()
    }

    pub fn histogram(&self, hypothesis: usize) -> [usize; HISTOGRAM_BINS] {
        self.layers[hypothesis].histogram.each_ref().map(|count| count.load(Relaxed))
    }
}

impl Sink for Picture<'_> {
    fn take(&self, results: &EvaluatedBlock) -> Result<()> {
        Strip::all(results.block, self.geometry, results.by_hypothesis).for_each(|strip| self.add(&strip));
        Ok(())
    }
}

/// The histogram of Z_PL over pixels with counts. Only the first `HISTOGRAM_BINS` entries are meaningful.
fn histogram(evaluated: &Evaluated) -> [usize; 256] {
    let (mut counts, mut bins) = ([0; 256], [0; PAGE]);
    for (z_pl, z_bi) in evaluated.z_pl.chunks(PAGE).zip(evaluated.z_bi.chunks(PAGE)) {
        dispatch!(Level::new(), _ => for ((bin, &z_pl), &z_bi) in bins.iter_mut().zip(z_pl).zip(z_bi) {
            *bin = if holds_counts(z_pl, z_bi) { histogram_bin(z_pl) } else { u8::MAX };
        });
        bins[..z_pl.len()].iter().for_each(|&bin| counts[usize::from(bin)] += 1);
    }
    counts
}
