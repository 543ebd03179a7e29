//! The regions round sources that the background check leaves out, and which of them are too wide to be sources.

use super::moments::cell_bits;
use crate::Result;
use crate::dataset::BlockReader;
use crate::products::neighbourhood::Neighbourhood;
use crate::products::peaks::{FloodFill, GROW_Z, PeakSearch, PixelSet, SOURCE_Z, Step};

/// A region is too wide if it is flat (see [`Region::levelness`]) and covers this share of its plane's data.
/// The limits are lower at the edge of the data, since a real source would fall off on all sides.
const WIDE_IF_ENCLOSED: Limits = Limits { share: 0.2, levelness: 0.9 };
const WIDE_AT_EDGE: Limits = Limits { share: 0.1, levelness: 0.75 };
/// The smallest region that can be too wide, in discs and in pixels. A bright point alone covers four discs.
const FEWEST_DISCS: f64 = 10.0;
const FEWEST_PIXELS: f64 = 100.0;

struct Limits {
    share: f64,
    levelness: f64,
}

#[derive(Default)]
pub struct SourceMask {
    /// For each cell of the moments, whether a region or its margin touches it.
    cells: Vec<bool>,
    /// The regions that are too wide, and their cells.
    wide: PixelSet,
    wide_cells: Vec<bool>,
    /// For each region that is too wide, its peak's cell and its share of a plane's data.
    pub wide_shares: Vec<(u32, f64)>,
    /// Whether sources cover over half of the data. The other fields are then empty.
    pub cover_most: bool,
}

impl SourceMask {
    pub fn touch(&self, cell: u32) -> bool {
        self.cells.get(cell as usize) == Some(&true)
    }

    pub fn is_wide_in(&self, cell: u32) -> bool {
        self.wide_cells.get(cell as usize) == Some(&true)
    }

    pub fn is_too_wide(&self, index: usize) -> bool {
        self.cover_most || self.wide.contains(index)
    }
}

/// Connected pixels above `GROW_Z`.
#[derive(Default)]
struct Region {
    pixels: usize,
    sum: f64,
    sum_of_squares: f64,
    /// The neighbouring pixels at or below `GROW_Z`.
    rim: Vec<usize>,
}

impl Region {
    /// The square of the mean Z over the mean square: 1 for a plateau, and 0.6 for a Gaussian of 40 sigma.
    fn levelness(&self) -> f64 {
        self.sum * self.sum / self.sum_of_squares / self.pixels as f64
    }

    fn is_too_wide(
        &self,
        reader: BlockReader,
        seen: &PixelSet,
        plane_data: f64,
        disc_area: f64,
    ) -> Result<bool> {
        let exceeds = |limits: Limits| {
            self.pixels as f64 > (limits.share * plane_data).max(FEWEST_DISCS * disc_area).max(FEWEST_PIXELS)
                && self.levelness() > limits.levelness
        };
        if exceeds(WIDE_IF_ENCLOSED) || !exceeds(WIDE_AT_EDGE) {
            return Ok(exceeds(WIDE_IF_ENCLOSED));
        }
        let (adjacency, mut neighbourhood) =
            (reader.dataset.geometry.adjacency(), Neighbourhood::new(reader));
        let mut is_at_edge = seen.iter().any(|index| adjacency.is_at_border(index));
        // A sample of the rim is enough: an edge that matters is long.
        for &index in self.rim.iter().step_by(self.rim.len() / 1000 + 1) {
            is_at_edge = is_at_edge || neighbourhood.within(index, 1.0)?.is_cut;
        }
        Ok(is_at_edge)
    }
}

impl PeakSearch<'_> {
    /// Masks the pixels above `GROW_Z` round each source, with a margin of `radius` + 2 pixels.
    pub fn source_mask(&self, reader: BlockReader, radius: f64, valid_pixels: usize) -> Result<SourceMask> {
        let cover_most = || Ok(SourceMask { cover_most: true, ..SourceMask::default() });
        if 2 * self.strips.iter().map(|stored| stored.source_pixels).sum::<usize>() > valid_pixels {
            return cover_most();
        }
        let geometry = self.map.geometry;
        let (plane_data, disc_area) =
            (valid_pixels as f64 / geometry.planes() as f64, std::f64::consts::PI * radius * radius);
        let (mut fill, mut covered, mut rim) = (FloodFill::default(), 0, vec![]);
        let (mut all, mut wide, mut wide_shares) = (PixelSet::default(), PixelSet::default(), vec![]);
        let (pixels, bits) = (geometry.whole().len(), cell_bits(geometry.whole().len()));
        for stored in self.with_candidates() {
            for candidate in self.map.candidates(stored)? {
                if candidate.z_bi < SOURCE_Z || all.contains(candidate.index) {
                    continue;
                }
                let Some(mut region) = self.region(&mut fill, candidate.index, valid_pixels / 2 - covered)?
                else {
                    return cover_most();
                };
                if region.is_too_wide(reader, &fill.seen, plane_data, disc_area)? {
                    wide.add(&fill.seen);
                    wide_shares.push(((candidate.index >> bits) as u32, region.pixels as f64 / plane_data));
                }
                all.add(&fill.seen);
                covered += region.pixels;
                rim.append(&mut region.rim);
            }
        }
        for _ in 0..=radius.ceil() as usize {
            for index in std::mem::take(&mut rim) {
                self.map.adjacency.each(index, |other| rim.extend(all.insert(other).then_some(other)));
            }
            self.control.proceed()?;
            if rim.is_empty() {
                break;
            }
        }
        let [cells, wide_cells] = [&all, &wide].map(|set| {
            let mut cells = vec![false; pixels.div_ceil(1 << bits)];
            set.iter().for_each(|index| cells[index >> bits] = true);
            cells
        });
        Ok(SourceMask { cells, wide, wide_cells, wide_shares, cover_most: false })
    }

    /// The region round `candidate`, or `None` if it exceeds `most` pixels. Leaves it and its rim in `fill.seen`.
    fn region(&self, fill: &mut FloodFill, candidate: usize, most: usize) -> Result<Option<Region>> {
        let mut region = Region::default();
        fill.clear();
        fill.offer(candidate);
        let is_whole = fill.flood(self, |z, index| {
            if z <= GROW_Z {
                region.rim.push(index);
                return Step::Skip;
            }
            region.pixels += 1;
            region.sum += f64::from(z);
            region.sum_of_squares += f64::from(z).powi(2);
            if region.pixels > most { Step::Stop } else { Step::Enter }
        })?;
        Ok(is_whole.then_some(region))
    }
}
