//! Sums over discs and rings: what all back ends start from and what they give back.
//!
//! Each term of a [`Rule`] is cut into digits, and each digit gets a wrapping prefix sum along the rows.
//! A run of pixels is then one subtraction for each digit, and its sum is exact.

mod digits;
mod rule;
mod tile;

pub(crate) use super::constants::{MAX_TERMS, PAD};
pub(crate) use digits::{Digits, Extent};
pub(crate) use rule::{Region, Rule, Summand};
pub use tile::Tile;
pub(crate) use tile::{PaddedRow, Summands, TileMemory};

use super::patch_list::PatchList;
use super::{Measurement, Pixels, Significances, Values};
use crate::error::try_resize;
use crate::sky::Window;
use crate::{Error, Result};
use std::ops::Range;

/// A back end that holds a tile. Several threads may call at once.
pub trait UploadedTile: Sync {
    /// Works on the window's pixels at each radius.
    fn evaluate(&self, window: &Window, wanted: Wanted, out: &mut WindowResults) -> Result<()>;
}

/// What is needed of every pixel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// n_on, n_off and alpha.
    Sums,
    /// Z_PL and Z_Bi. The sums of a few pixels can still be asked for.
    Significances,
    /// All five.
    Both,
}

/// n_on, n_off and alpha of consecutive pixels.
#[derive(Clone, Copy)]
pub(crate) enum Sums<'a> {
    All(Pixels<'a>),
    /// They stayed on the GPU, so each is summed again when it is asked for.
    OnDemand {
        tile: &'a Tile<'a>,
        discs: &'a PatchList,
        /// In the map's plane.
        first_pixel: usize,
    },
}

impl<'a> Sums<'a> {
    /// Fails unless they were [`Wanted`].
    pub fn all(self) -> Result<Pixels<'a>> {
        if let Self::All(pixels) = self {
            Ok(pixels)
        } else {
            Err(Error::Device("the sums stayed on the GPU".into()))
        }
    }

    /// `None` if the pixel has no data.
    pub fn at(self, index: usize) -> Option<Measurement> {
        match self {
            Self::All(pixels) => Measurement::at(pixels, index),
            Self::OnDemand { tile, discs, first_pixel } => tile.measure(discs, first_pixel + index),
        }
    }
}

/// Consecutive pixels under one hypothesis. Only the parts that were [`Wanted`] mean anything.
#[derive(Clone, Copy)]
pub(crate) struct Evaluated<'a> {
    pub sums: Sums<'a>,
    pub z_pl: &'a [f32],
    pub z_bi: &'a [f32],
    /// Whether each disc is clear of excluded pixels. Empty if all are.
    pub is_clear: &'a [bool],
}

impl Evaluated<'_> {
    pub fn slice(self, range: Range<usize>) -> Self {
        let sums = match self.sums {
            Sums::All(pixels) => Sums::All(pixels.slice(range.clone())),
            Sums::OnDemand { tile, discs, first_pixel } => {
                Sums::OnDemand { tile, discs, first_pixel: first_pixel + range.start }
            }
        };
        let [z_pl, z_bi] = [self.z_pl, self.z_bi].map(|z| &z[range.clone()]);
        Self { sums, z_pl, z_bi, is_clear: self.is_clear.get(range).unwrap_or_default() }
    }
}

/// One thread's memory for a window's results.
#[derive(Default)]
pub struct WindowResults {
    pub(crate) by_hypothesis: Vec<WindowResult>,
    /// One plane for each digit.
    pub(crate) digit_sums: Vec<i32>,
}

/// A window at one radius. A pixel with no data has NaN in n_on and in both significances.
#[derive(Default)]
pub(crate) struct WindowResult {
    len: usize,
    /// n_on, n_off and alpha.
    summed: [Vec<f64>; 3],
    scalar_alpha: Option<f64>,
    /// Whether a disc has no excluded pixel. Empty if none in the tile has.
    is_clear: Vec<bool>,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
    /// Whether `summed` was left unfilled, and `discs` serves in its place.
    pub(super) is_on_demand: bool,
    pub(super) discs: PatchList,
}

impl WindowResults {
    /// Makes room, and returns the planes for the digits' sums with the outcome for each radius.
    pub(crate) fn prepare(&mut self, tile: &Tile, len: usize) -> Result<(&mut [i32], &mut [WindowResult])> {
        self.by_hypothesis.resize_with(tile.discs.len(), WindowResult::default);
        for outcome in &mut self.by_hypothesis {
            (outcome.len, outcome.is_on_demand) = (len, false);
            outcome.is_clear.resize(if tile.memory.digits[0].planes().is_empty() { 0 } else { len }, true);
            outcome.scalar_alpha = if let Rule::OneAlpha(alpha) = tile.rule { Some(alpha) } else { None };
            let varying = if outcome.scalar_alpha.is_some() { 2 } else { 3 };
            for values in &mut outcome.summed[..varying] {
                try_resize(values, len)?;
            }
            try_resize(&mut outcome.z_pl, len)?;
            try_resize(&mut outcome.z_bi, len)?;
        }
        Ok((try_resize(&mut self.digit_sums, tile.memory.digit_count() * len)?, &mut self.by_hypothesis))
    }
}

impl WindowResult {
    pub fn evaluated<'a>(&'a self, tile: &'a Tile, window: &Window) -> Evaluated<'a> {
        let sums = if self.is_on_demand {
            Sums::OnDemand { tile, discs: &self.discs, first_pixel: window.pixels.start }
        } else {
            Sums::All(pixels(&self.summed, self.scalar_alpha, self.len))
        };
        Evaluated {
            sums,
            z_pl: &self.z_pl[..self.len],
            z_bi: &self.z_bi[..self.len],
            is_clear: &self.is_clear,
        }
    }

    /// The summed pixels, and the room for their significances.
    pub fn for_evaluation(&mut self) -> (Pixels<'_>, Significances<'_>) {
        let out = Significances { z_pl: &mut self.z_pl[..self.len], z_bi: Some(&mut self.z_bi[..self.len]) };
        (pixels(&self.summed, self.scalar_alpha, self.len), out)
    }

    /// Sets part of the window from the sums of the rule's terms.
    pub fn combine(&mut self, rule: Rule, part: Range<usize>, sums: [&[f64]; MAX_TERMS], has_data: &[bool]) {
        let is_clear = self.is_clear.get_mut(part.clone()).unwrap_or_default();
        is_clear.iter_mut().zip(sums[0]).for_each(|(is_clear, &excluded)| *is_clear = excluded == 0.0);
        let out = self.summed.each_mut().map(|values| values.get_mut(part.clone()).unwrap_or_default());
        rule.combine_all(sums, &has_data[part], out);
    }

    /// Sets the whole window from the planes of its digits' sums.
    pub fn combine_digits(&mut self, tile: &Tile, window: &Window, digit_sums: &[i32]) {
        const CHUNK: usize = 512;
        let mut sums = [[0.0; CHUNK]; MAX_TERMS];
        for part in crate::parallel::chunks(0..self.len, CHUNK) {
            for (digits, sums) in
                tile.memory.digits.iter().zip(&mut sums).filter(|(digits, _)| !digits.planes().is_empty())
            {
                let planes = digits.planes().map(|plane| &digit_sums[plane * self.len..][part.clone()]);
                digits.join(planes, &mut sums[..part.len()]);
            }
            self.combine(tile.rule, part, sums.each_ref().map(|sums| &sums[..]), tile.has_data(window));
        }
    }
}

fn pixels([n_on, n_off, alpha]: &[Vec<f64>; 3], scalar_alpha: Option<f64>, len: usize) -> Pixels<'_> {
    Pixels {
        n_on: Values::F64(&n_on[..len]),
        n_off: Values::F64(&n_off[..len]),
        alpha: scalar_alpha.map_or_else(|| Values::F64(&alpha[..len]), Values::Scalar),
    }
}
