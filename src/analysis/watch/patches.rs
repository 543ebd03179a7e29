//! Sources that are too faint or too wide for any one disc to show, as on a sparse map without discs. They can
//! still have more counts than the whole background, and so spoil its check.

use super::spread::{Cell, cell_bits};
use crate::maps::Geometry;
use rustc_hash::{FxHashMap, FxHashSet};

/// The sum of Z_PL over a tile that holds such a source is so many standard errors high.
const HIGH: f64 = 3.5;
/// What takes more than this share of the tiles is no source.
const MOST: f64 = 0.3;

/// High tiles of the map, and those round them.
pub(super) struct Patches {
    tiling: Tiling,
    tiles: FxHashSet<[usize; 2]>,
}

#[derive(Clone, Copy)]
struct Tiling {
    cell_bits: u32,
    row_pixels: usize,
    side: usize,
}

impl Tiling {
    fn tile(self, cell: u32) -> [usize; 2] {
        let first = (cell as usize) << self.cell_bits;
        [first % self.row_pixels / self.side.max(1 << self.cell_bits), first / self.row_pixels / self.side]
    }
}

impl Patches {
    /// `None` if there are none, or too many. `mean` is that of an empty sky, and `area` that of a disc.
    pub fn find<'a>(
        cells: impl Iterator<Item = &'a Cell>,
        mean: f64,
        area: f64,
        geometry: &Geometry,
    ) -> Option<Self> {
        let side = (2.0 * area.sqrt()).max(6.0) as usize;
        // On HEALPix a tile is a run of pixels.
        let row_pixels = geometry.adjacency().image_size().map_or(side, |[width, _]| width);
        let tiling = Tiling { cell_bits: cell_bits(geometry.whole().len()), row_pixels, side };
        let mut sums = FxHashMap::<_, [f64; 2]>::default();
        for cell in cells {
            let [pixels, sum] = sums.entry(tiling.tile(cell.number)).or_default();
            *pixels += f64::from(cell.pixels);
            *sum += cell.sum;
        }
        let high =
            sums.iter().filter(|(_, [pixels, sum])| sum - pixels * mean > HIGH * (pixels * area).sqrt());
        let around = |&[x, y]: &[usize; 2]| {
            // A tile of long cells has a margin of its own to either side.
            let steps = (0..9).filter(|step| tiling.cell_bits == 0 || step % 3 == 1);
            steps.map(move |step| [(x + step % 3).wrapping_sub(1), (y + step / 3).wrapping_sub(1)])
        };
        let tiles: FxHashSet<_> =
            high.flat_map(|(tile, _)| around(tile)).filter(|tile| sums.contains_key(tile)).collect();
        (!tiles.is_empty() && tiles.len() as f64 <= MOST * sums.len() as f64)
            .then_some(Self { tiling, tiles })
    }

    pub fn touch(&self, cell: u32) -> bool {
        self.tiles.contains(&self.tiling.tile(cell))
    }
}
