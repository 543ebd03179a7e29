//! Sources that are too faint or too wide for any one disc to show, as on a sparse map without discs. They can
//! still have more counts than the whole background, and so spoil its check.

use super::moments::{Cell, cell_bits};
use crate::maps::Geometry;
use rustc_hash::{FxHashMap, FxHashSet};

/// The sum of Z_PL over a square that holds such a source is so many standard errors high.
const HIGH: f64 = 3.5;
/// What takes more than this share of the squares is no source.
const MOST: f64 = 0.3;

/// High squares of the map, and those round them.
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
    /// `None` if there are none, or too many. `mean` is that of an empty sky, and `area` that of a disc.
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
            // A square of long cells has a margin of its own to either side.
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
