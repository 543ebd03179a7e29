//! Finds sources too faint or wide for any one disc to show, as on a sparse map without discs. They can still
//! hold more counts than the whole background, and so fail its check.

use super::moments::{Cell, cell_bits};
use crate::maps::Geometry;
use rustc_hash::{FxHashMap, FxHashSet};

/// A square holds a faint source if its sum of Z_PL is this many standard errors too high.
const HIGH: f64 = 3.5;
/// An excess that covers more than this share of the squares is not taken for sources.
const MOST: f64 = 0.3;

/// The squares of the map with a high sum of Z_PL, and their neighbours.
pub struct FaintSources {
    grid: Squares,
    squares: FxHashSet<[usize; 2]>,
}

#[derive(Clone, Copy)]
struct Squares {
    cell_bits: u32,
    row_pixels: usize,
    side: usize,
}

impl Squares {
    fn square(self, cell: u32) -> [usize; 2] {
        let first = (cell as usize) << self.cell_bits;
        [first % self.row_pixels / self.side.max(1 << self.cell_bits), first / self.row_pixels / self.side]
    }
}

impl FaintSources {
    /// `None` if no square is high, or too many are. `mean` is Z_PL's on an empty sky; `area` is a disc's.
    pub fn find<'a>(
        cells: impl Iterator<Item = &'a Cell>,
        mean: f64,
        area: f64,
        geometry: &Geometry,
    ) -> Option<Self> {
        let side = (2.0 * area.sqrt()).max(6.0) as usize;
        // On HEALPix a square is a run of pixels.
        let row_pixels = geometry.adjacency().image_size().map_or(side, |[width, _]| width);
        let grid = Squares { cell_bits: cell_bits(geometry.whole().len()), row_pixels, side };
        let mut sums = FxHashMap::<_, [f64; 2]>::default();
        for cell in cells {
            let [pixels, sum] = sums.entry(grid.square(cell.number)).or_default();
            *pixels += f64::from(cell.pixels);
            *sum += cell.sum;
        }
        let high =
            sums.iter().filter(|(_, [pixels, sum])| sum - pixels * mean > HIGH * (pixels * area).sqrt());
        let around = |&[x, y]: &[usize; 2]| {
            // Cells of many pixels make a square wide enough to need no neighbours to its left and right.
            let steps = (0..9).filter(|step| grid.cell_bits == 0 || step % 3 == 1);
            steps.map(move |step| [(x + step % 3).wrapping_sub(1), (y + step / 3).wrapping_sub(1)])
        };
        let squares: FxHashSet<_> =
            high.flat_map(|(square, _)| around(square)).filter(|square| sums.contains_key(square)).collect();
        (!squares.is_empty() && squares.len() as f64 <= MOST * sums.len() as f64)
            .then_some(Self { grid, squares })
    }

    pub fn touch(&self, cell: u32) -> bool {
        self.squares.contains(&self.grid.square(cell))
    }
}
