//! Sums over discs and rings: what all back ends start from and what they give back.
//!
//! Each term of a [`Rule`] is cut into digits, and each digit gets a wrapping prefix sum along the rows.
//! A run of pixels is then one subtraction for each digit, and its sum is exact.

mod band;
mod digits;
mod rule;

pub(crate) use super::constants::{MAX_TERMS, PAD};
pub use band::Band;
pub(crate) use band::{PaddedRow, Stored, Summands};
pub(crate) use digits::{Digits, Extent};
pub(crate) use rule::{Region, Rule, Summand};

use super::patch_list::PatchList;
use super::{Measurement, Pixels, Significances, Values};
use crate::Result;
use crate::error::try_resize;
use crate::sky::Window;
use std::ops::Range;

/// A back end that holds a band. Several threads may call at once.
pub trait Summer: Sync {
    /// Works on the window's pixels at each radius.
    fn evaluate(&self, window: &Window, wanted: Wanted, out: &mut Outcomes) -> Result<()>;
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
        band: &'a Band<'a>,
        discs: &'a PatchList,
        /// In the map's plane.
        first_pixel: usize,
    },
}

impl<'a> Sums<'a> {
    /// `None` if they are on demand.
    pub fn all(self) -> Option<Pixels<'a>> {
        if let Self::All(pixels) = self { Some(pixels) } else { None }
    }

    /// `None` if the pixel has no data.
    pub fn at(self, index: usize) -> Option<Measurement> {
        match self {
            Self::All(pixels) => Measurement::at(pixels, index),
            Self::OnDemand { band, discs, first_pixel } => band.measure(discs, first_pixel + index),
        }
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::All(pixels) => Self::All(pixels.slice(range)),
            Self::OnDemand { band, discs, first_pixel } => {
                Self::OnDemand { band, discs, first_pixel: first_pixel + range.start }
            }
        }
    }
}

/// One thread's memory for a window's results.
#[derive(Default)]
pub struct Outcomes {
    pub(crate) by_radius: Vec<Outcome>,
    /// One plane for each digit.
    pub(crate) digit_sums: Vec<i32>,
}

/// A window at one radius. A pixel with no data has NaN in n_on and in both significances.
#[derive(Default)]
pub(crate) struct Outcome {
    len: usize,
    /// n_on, n_off and alpha.
    summed: [Vec<f64>; 3],
    scalar_alpha: Option<f64>,
    /// Whether a disc has no excluded pixel. Empty if none in the band has.
    pub is_clear: Vec<bool>,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
    /// Whether `summed` was left unfilled, and `discs` serves in its place.
    pub(super) is_on_demand: bool,
    pub(super) discs: PatchList,
}

impl Outcomes {
    /// Makes room, and returns the planes for the digits' sums with the outcome for each radius.
    pub(crate) fn prepare(&mut self, band: &Band, len: usize) -> Result<(&mut [i32], &mut [Outcome])> {
        self.by_radius.resize_with(band.discs.len(), Outcome::default);
        for outcome in &mut self.by_radius {
            (outcome.len, outcome.is_on_demand) = (len, false);
            outcome.is_clear.resize(if band.stored.digits[0].planes().is_empty() { 0 } else { len }, true);
            outcome.scalar_alpha = if let Rule::OneAlpha(alpha) = band.rule { Some(alpha) } else { None };
            let varying = if outcome.scalar_alpha.is_some() { 2 } else { 3 };
            for values in &mut outcome.summed[..varying] {
                try_resize(values, len)?;
            }
            try_resize(&mut outcome.z_pl, len)?;
            try_resize(&mut outcome.z_bi, len)?;
        }
        Ok((try_resize(&mut self.digit_sums, band.stored.digit_count() * len)?, &mut self.by_radius))
    }
}

impl Outcome {
    pub fn results(&self) -> (Pixels<'_>, &[f32], &[f32]) {
        (pixels(&self.summed, self.scalar_alpha, self.len), &self.z_pl[..self.len], &self.z_bi[..self.len])
    }

    pub fn sums<'a>(&'a self, band: &'a Band, window: &Window) -> Sums<'a> {
        if self.is_on_demand {
            Sums::OnDemand { band, discs: &self.discs, first_pixel: window.pixels.start }
        } else {
            Sums::All(self.results().0)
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
    pub fn combine_digits(&mut self, band: &Band, window: &Window, digit_sums: &[i32]) {
        const TILE: usize = 512;
        let mut sums = [[0.0; TILE]; MAX_TERMS];
        for part in crate::parallel::chunks(0..self.len, TILE) {
            for (digits, sums) in
                band.stored.digits.iter().zip(&mut sums).filter(|(digits, _)| !digits.planes().is_empty())
            {
                let planes = digits.planes().map(|plane| &digit_sums[plane * self.len..][part.clone()]);
                digits.join(planes, &mut sums[..part.len()]);
            }
            self.combine(band.rule, part, sums.each_ref().map(|sums| &sums[..]), band.has_data(window));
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
