//! The storage unit of a thresholded map: a bit for each pixel, then the Z of each pixel whose bit is set,
//! then, if there are several hypotheses, the best hypothesis of each such pixel.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

pub const PAGE: usize = 1024;
pub const BIT_WORDS: usize = PAGE / 32;

pub type Bits = [u64; PAGE / 64];

/// Appends a page of the pixels whose bit is set to `words`. `hypothesis` is `None` if the job has only one.
pub fn store(bits: &Bits, z_values: &[f32], hypothesis: Option<impl Fn(usize) -> u32>, words: &mut Vec<u32>) {
    words.extend_from_slice(bytemuck::cast_slice(bits));
    if count(bits) == PAGE {
        words.extend_from_slice(bytemuck::cast_slice(z_values));
    } else {
        set_bits(bits).for_each(|index| words.push(z_values[index].to_bits()));
    }
    if let Some(hypothesis) = hypothesis {
        words.extend(set_bits(bits).map(hypothesis));
    }
}

/// The words that [`store`] wrote for one page.
pub struct Page(pub Vec<u32>);

impl Page {
    fn parts(&self) -> (Bits, &[f32], &[u32]) {
        let (bits, rest) = self.0.split_at(BIT_WORDS);
        let bits: Bits = bytemuck::pod_read_unaligned(bytemuck::cast_slice(bits));
        let (z_values, hypotheses) = rest.split_at(count(&bits));
        (bits, bytemuck::cast_slice(z_values), hypotheses)
    }

    /// Fills `out`, with minus infinity for the pixels that were left out.
    pub fn z_values(&self, out: &mut [f32]) {
        let (bits, z_values, _) = self.parts();
        if z_values.len() == out.len() {
            out.copy_from_slice(z_values);
        } else {
            out.fill(f32::NEG_INFINITY);
            set_bits(&bits).zip(z_values).for_each(|(place, &z)| out[place] = z);
        }
    }

    /// The best hypothesis of the pixel at `place`, which must have been stored.
    pub fn hypothesis(&self, place: usize) -> u32 {
        let (bits, _, hypotheses) = self.parts();
        hypotheses.get(set_bits(&bits).take_while(|&other| other < place).count()).copied().unwrap_or(0)
    }
}

/// A bit mask of the `z_values` above `level`. There may be at most `64 N` of them.
#[inline(always)]
pub fn above<const N: usize>(z_values: &[f32], level: f32) -> [u64; N] {
    let (mut bits, (groups, rest)) = ([0; N], z_values.as_chunks());
    dispatch!(Level::new(), simd => for (group, z) in groups.iter().enumerate().take(4 * N) {
        bits[group / 4] |= f32x16::load_array_ref(simd, z).simd_gt(level).to_bitmask() << (group % 4 * 16);
    });
    for (index, &z) in (16 * groups.len()..).zip(rest) {
        bits[index / 64] |= u64::from(z > level) << (index % 64);
    }
    bits
}

pub fn count(bits: &Bits) -> usize {
    bits.iter().map(|word| word.count_ones() as usize).sum()
}

pub fn set_bits(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(number, &word)| {
        let left = std::iter::successors(Some(word), |&left| Some(left & left.wrapping_sub(1)));
        left.take_while(|&left| left != 0).map(move |left| 64 * number + left.trailing_zeros() as usize)
    })
}
