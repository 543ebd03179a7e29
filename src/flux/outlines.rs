//! The discs of some centres on an equal-area grid where no two are alike: HEALPix, MOL and SFL.
//! A pixel's share is looked up by distance, but in the core of a narrow PSF it is integrated over the pixel's outline.

use super::pixel_shares::{NEAR_PIXELS, PixelShares, TangentPlane, area};
use super::psf::Psf;
use crate::maps::Geometry;
use crate::sky::{Patch, Radius, Rows};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// The table by distance has so many steps in a pixel's size.
const STEPS: f64 = 32.0;

#[derive(Default)]
pub struct Outlines {
    /// First the table by distance, and then each pixel that is near a centre.
    pub shares: PixelShares,
    /// Each run of each disc, after its centre. All are numbered as in the map.
    pub runs: Vec<(usize, Range<usize>)>,
    /// For the pixels of the runs, their places in `shares`.
    pub places: Vec<u32>,
    /// Of the table by distance, which only grows.
    pub table_len: usize,
    reached: Range<usize>,
    /// These two are for the reached pixels, and are found when they are first needed.
    directions: Vec<[f64; 3]>,
    corners: Vec<Option<[[f64; 3]; 4]>>,
}

impl Outlines {
    /// `reached` must hold all the pixels of the discs that are drawn next, which must be for one PSF.
    pub fn start(&mut self, reached: Range<usize>) {
        (self.reached, self.table_len) = (reached, 0);
        self.directions.clear();
    }

    /// Finds the shares of the runs' pixels.
    pub fn weigh(&mut self, geometry: &Geometry, psf: &Psf) {
        if self.directions.is_empty() {
            self.directions.extend(self.reached.clone().map(geometry.directions()));
            self.corners.clear();
            self.corners.resize(self.reached.len(), None);
        }
        let Self { shares, runs, places, table_len, reached, directions, corners } = self;
        let side = geometry.in_degrees(Radius::Pixels(1.0)).to_radians();
        places.clear();
        dispatch!(Level::new(), _ => for (centre, run) in runs.iter() {
            let source = directions[centre - reached.start];
            places.extend(directions[run.start - reached.start..][..run.len()].iter().map(|[x, y, z]| {
                let squared = (x - source[0]).powi(2) + (y - source[1]).powi(2) + (z - source[2]).powi(2);
                ((squared as f32).sqrt() * (STEPS / side) as f32 + 0.5) as u32
            }));
        });

        shares.truncate(*table_len);
        for step in *table_len..places.iter().max().map_or_default(|&last| last as usize + 1) {
            shares.push(psf, [step as f64 * side / STEPS, 0.0], [[side, 0.0], [0.0, side]]);
        }
        *table_len = shares.len();
        if side < psf.smooth_below {
            return;
        }
        let (corners_of, mut places) = (geometry.corners(), &mut places[..]);
        for (centre, run) in runs.iter() {
            let pixels = run.clone().zip(places.split_off_mut(..run.len()).unwrap_or_default());
            let plane = TangentPlane::at(directions[centre - reached.start]);
            for (pixel, place) in pixels.filter(|(_, place)| **place < (NEAR_PIXELS * STEPS) as u32) {
                let corners = corners[pixel - reached.start].get_or_insert_with(|| corners_of(pixel));
                // At the rim of an all-sky image, a corner may be off the sky.
                if corners.as_flattened().iter().all(|part| part.is_finite()) {
                    *place = shares.len() as u32;
                    shares.push_outline(
                        &psf.edges,
                        with_area(corners.map(|corner| plane.place(corner)), side * side),
                    );
                }
            }
        }
    }

    /// Takes a patch's discs round some centres of one row. Until they are weighed, every pixel has the first share.
    pub fn find_runs(&mut self, rows: &Rows, patch: &Patch, columns: Range<usize>, row: usize) {
        self.runs.clear();
        for column in columns {
            for run in patch.runs {
                let Some(own_row) = row.checked_add_signed(run.row).filter(|&own| own < rows.count()) else {
                    continue;
                };
                let pixels = rows.pixels(own_row..own_row + 1);
                let [start, end] = [run.start, run.end].map(|edge| {
                    let column = column
                        .saturating_add_signed(edge.offset_at(column - patch.columns.start, patch.period));
                    (pixels.start + column.min(pixels.len())).clamp(self.reached.start, self.reached.end)
                });
                self.runs.extend((start < end).then_some((rows.start(row) + column, start..end)));
            }
        }
        self.places.clear();
        self.places.resize(self.runs.iter().map(|(_, run)| run.len()).sum(), 0);
    }
}

/// Near a pole a pixel's sides bulge, so straight lines between its corners miss some of its area.
fn with_area(corners: [[f64; 2]; 4], wanted: f64) -> [[f64; 2]; 4] {
    let middle = [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / 4.0);
    let scale = (wanted / area(corners).abs()).sqrt();
    corners.map(|corner| [0, 1].map(|axis| middle[axis] + scale * (corner[axis] - middle[axis])))
}
