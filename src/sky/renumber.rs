//! Converts between HEALPix's RING and NESTED pixel numbers.

use super::{Healpix, Ordering};
use fearless_simd::{Level, dispatch};

impl Healpix {
    /// Turns this grid's numbers into those of the same pixels in another ordering.
    pub fn renumber(&self, numbers: &mut [u64], ordering: Ordering) {
        let layer = || cdshealpix::nested::get(self.nside.ilog2() as u8);
        match (self.ordering, ordering) {
            (Ordering::Ring, Ordering::Nested) => {
                let mut eastwards = Eastwards::new(self.nside as u64);
                numbers.iter_mut().for_each(|number| *number = eastwards.nested(*number, layer()));
            }
            (Ordering::Nested, Ordering::Ring) => {
                let nside = self.nside as u64;
                dispatch!(Level::new(), _ => numbers.iter_mut().for_each(|number| *number = ring_number(nside, *number)));
            }
            _ => {}
        }
    }
}

/// The RING number of a NESTED pixel (Górski et al. 2005), with no branch or table so that it vectorises.
#[inline(always)]
fn ring_number(nside: u64, nested: u64) -> u64 {
    let even_bits = |mut bits: u64| {
        bits &= 0x5555_5555_5555_5555;
        for (shift, mask) in [
            (1, 0x3333_3333_3333_3333),
            (2, 0x0f0f_0f0f_0f0f_0f0f),
            (4, 0x00ff_00ff_00ff_00ff),
            (8, 0x0000_ffff_0000_ffff),
            (16, 0xffff_ffff),
        ] {
            bits = (bits | bits >> shift) & mask;
        }
        bits as i64
    };
    // Both factors fit 32 bits, which AVX2 can multiply.
    let times = |one: i64, other: i64| (u64::from(one as u32) * u64::from(other as u32)) as i64;
    let (depth, side) = (nside.trailing_zeros(), nside as i64);
    let (face, within) = ((nested >> (2 * depth)) as i64, nested & (nside * nside - 1));
    let (x, y) = (even_bits(within), even_bits(within >> 1));
    // `ring` counts from 1 at the north pole, and `quarter` is a quarter of the pixels in that ring.
    let ring = (((face >> 2) + 2) << depth) - x - y - 1;
    let quarter = ring.min(4 * side - ring).min(side);
    let before_cap = 2 * times(quarter, quarter - 1);
    let (first, shift) = if ring < side {
        (before_cap, 0)
    } else if ring > 3 * side {
        (12 * side * side - before_cap - 4 * quarter, 0)
    } else {
        (before_cap + ((ring - side) << (depth + 2)), (ring - side) & 1)
    };
    // The face's longitude, in eighths of a turn.
    let eighths = 2 * (face & 3) + (!face >> 2 & 1);
    let place = (times(eighths, quarter) + x - y - 1 + shift) >> 1;
    (first + place + if place < 0 { 4 * quarter } else { 0 }) as u64
}

/// Finds NESTED numbers along a ring. Within a face, a step east adds 1 to x and takes 1 from y, whose
/// bits alternate in the number.
struct Eastwards {
    nside: u64,
    /// The RING and NESTED numbers of the last pixel converted.
    ring: u64,
    nested: u64,
}

impl Eastwards {
    fn new(nside: u64) -> Self {
        // NESTED pixel 0 has y = 0, which forces a full conversion on the first call.
        Self { nside, ring: 0, nested: 0 }
    }

    #[inline]
    fn nested(&mut self, ring: u64, layer: &cdshealpix::nested::Layer) -> u64 {
        let face_bits = self.nside * self.nside - 1;
        let (x_bits, y_bits) = (face_bits & 0x5555_5555_5555_5555, face_bits & 0xaaaa_aaaa_aaaa_aaaa);
        let (x, y) = (self.nested & x_bits, self.nested & y_bits);
        // In the equatorial belt a ring starts in mid-face, where the next RING number is not a step east.
        let starts_ring = ring.wrapping_sub(2 * self.nside * (self.nside - 1)) & (4 * self.nside - 1) == 0;
        self.nested = if ring == self.ring + 1 && x != x_bits && y != 0 && !starts_ring {
            self.nested & !face_bits | ((x | y_bits) + 1) & x_bits | (y - 1) & y_bits
        } else {
            layer.from_ring(ring)
        };
        self.ring = ring;
        self.nested
    }
}
