//! The rows that some discs need, as the terms of a rule and as prefix sums of their digits.

use super::digits::{Digits, Extent, SMALLEST};
use super::rule::{Region, Rule, Summand, by_rule};
use super::{MAX_TERMS, PAD};
use crate::Result;
use crate::backend::patch_list::PatchList;
use crate::backend::{Measurement, Pixels, Values};
use crate::error::{bad, try_resize};
use crate::memory;
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use crate::sky::{Footprint, Rows, Window};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// The inputs of a run of pixels.
#[derive(Clone, Copy)]
pub(crate) struct Summands<'a> {
    pub pixels: Pixels<'a>,
    /// The on acceptance, where the rule needs it.
    pub acceptance: Values<'a>,
    /// As background. Empty if all are.
    pub usable: &'a [bool],
}

impl<'a> Summands<'a> {
    /// For summing one map with [`Rule::OneAlpha`].
    pub fn on_counts(n_on: Values<'a>) -> Self {
        let one = Values::Scalar(1.0);
        Self { pixels: Pixels { n_on, n_off: Values::Scalar(0.0), alpha: one }, acceptance: one, usable: &[] }
    }
}

/// What a back end sums over. Its parts are the library's own business.
pub struct Tile<'a> {
    pub(crate) rule: Rule,
    pub(crate) rows: &'a Rows,
    /// Those that are stored.
    pub(crate) held: Range<usize>,
    /// One for each radius.
    pub(crate) discs: Vec<Footprint<'a>>,
    /// The rule's centre or ring, which is the same at every radius.
    pub(crate) background: Option<Footprint<'a>>,
    pub(crate) memory: &'a TileMemory,
    pub(crate) control: Control<'a>,
}

/// A tile's memory, which serves one tile after another.
#[derive(Default)]
pub(crate) struct TileMemory {
    /// 0 where there is no data. The first is left as it was if nothing is excluded, and has no digits.
    pub terms: [Vec<f64>; MAX_TERMS],
    has_data: Vec<bool>,
    usable: Vec<bool>,
    /// For each term.
    pub digits: Vec<Digits>,
    /// No sum of any term is larger.
    pub largest_sum: f64,
    /// One plane for each digit, and in it each row with its padding.
    prefixes: Vec<i32>,
    plane_len: usize,
    rows: Vec<PaddedRow>,
}

/// Part of a tile, which one thread fills.
pub(crate) struct Filling<'a> {
    pub pixels: Range<usize>,
    terms: [&'a mut [f64]; MAX_TERMS],
    has_data: &'a mut [bool],
    usable: &'a mut [bool],
}

impl TileMemory {
    /// At least what a tile of so many pixels takes.
    pub fn least_bytes(rule: Rule, pixels: usize) -> usize {
        pixels * ((rule.regions().len() - 1) * (size_of::<f64>() + size_of::<i32>()) + 2)
    }

    /// Makes room for these pixels, in parts of at most `size`.
    pub fn parts(
        &mut self,
        rule: Rule,
        pixels: Range<usize>,
        size: usize,
    ) -> Result<impl Iterator<Item = Filling<'_>> + Send> {
        let mut terms: [&mut [f64]; MAX_TERMS] = Default::default();
        for (term, stored) in terms.iter_mut().zip(&mut self.terms).take(rule.regions().len()) {
            *term = try_resize(stored, pixels.len())?;
        }
        let has_data = try_resize(&mut self.has_data, pixels.len())?.chunks_mut(size);
        let usable = try_resize(&mut self.usable, pixels.len())?.chunks_mut(size);
        Ok(chunks(pixels, size).zip(has_data.zip(usable)).map(move |(pixels, (has_data, usable))| {
            let terms = terms.each_mut().map(|term| term.split_off_mut(..pixels.len()).unwrap_or_default());
            Filling { pixels, terms, has_data, usable }
        }))
    }

    /// Makes the prefix sums, once all parts are filled. Each term comes with the most pixels that it is
    /// summed over.
    pub fn accumulate(
        &mut self,
        rows: &Rows,
        held: Range<usize>,
        terms: impl Iterator<Item = (Extent, usize)>,
        control: Control,
    ) -> Result<()> {
        let pixels = rows.pixels(held.clone());
        self.digits.clear();
        self.largest_sum = 0.0;
        for (extent, summed_pixels) in terms {
            self.largest_sum = self.largest_sum.max(extent.largest * summed_pixels as f64);
            let digits = Digits::new(self.digit_count(), extent, summed_pixels.min(pixels.len()));
            self.digits.push(digits.ok_or_else(|| bad!("a disc exceeds the limit of 2^30 pixels"))?);
        }
        let padded = |part: &Range<usize>| rows.pixels(part.clone()).len() + 2 * PAD * part.len();
        self.plane_len = padded(&held);
        self.rows.clear();
        self.rows.extend(held.clone().map(|row| PaddedRow {
            first: padded(&(held.start..row)) + PAD,
            len: rows.pixels(row..row + 1).len(),
        }));
        let len = self.digit_count() * self.plane_len;
        memory::require(len * size_of::<i32>(), "the sums")?;

        let mut prefixes = try_resize(&mut self.prefixes, len)?;
        let (groups, mut parts) = (rows.groups(held, 1 << 15), vec![]);
        for (digits, values) in self.digits.iter().zip(&self.terms) {
            for (plane, part) in
                digits.planes().flat_map(|plane| groups.iter().map(move |part| (plane, part)))
            {
                let out = prefixes.split_off_mut(..padded(part)).unwrap_or_default();
                parts.push((
                    *digits,
                    plane,
                    &values[rows.start(part.start) - pixels.start..],
                    part.clone(),
                    out,
                ));
            }
        }
        try_fold(parts.into_iter(), control.threads, |(), (digits, plane, mut values, part, mut out)| {
            for len in part.map(|row| rows.pixels(row..row + 1).len()) {
                let row = out.split_off_mut(..len + 2 * PAD).unwrap_or_default();
                digits.accumulate(plane, values.split_off(..len).unwrap_or_default(), row);
            }
            control.proceed()
        })?;
        Ok(())
    }

    pub fn digit_count(&self) -> usize {
        self.digits.last().map_or_default(|digits| digits.planes().end)
    }

    pub fn prefixes(&self, plane: usize) -> &[i32] {
        &self.prefixes[plane * self.plane_len..][..self.plane_len]
    }

    pub fn plane_len(&self) -> usize {
        self.plane_len
    }
}

impl Filling<'_> {
    /// Widens `extents` by the terms' values.
    pub fn fill(self, rule: Rule, summands: Summands, extents: &mut [Extent; MAX_TERMS]) {
        const CHUNK: usize = 256;
        let Self { mut terms, has_data, usable, .. } = self;
        if summands.usable.is_empty() {
            usable.fill(true)
        } else {
            usable.copy_from_slice(summands.usable)
        }
        let Summands { pixels: Pixels { n_on, n_off, alpha }, acceptance, .. } = summands;
        let sources = [n_on, n_off, alpha, acceptance];
        let (mut inputs, mut values) = ([[0.0; CHUNK]; 4], [[0.0; CHUNK]; MAX_TERMS]);
        dispatch!(Level::new(), simd => for part in chunks(0..has_data.len(), CHUNK) {
            for (input, source) in inputs.iter_mut().zip(sources) {
                if part.start == 0 || !matches!(source, Values::Scalar(_)) {
                    source.slice(part.clone()).copy_to(&mut input[..part.len()]);
                }
            }
            let flags = has_data[part.clone()].iter_mut().zip(&usable[part.clone()]);
            by_rule!(rule, rule => {
                for (index, (flag, &usable)) in (0..CHUNK).zip(flags) {
                    let [on, off, alpha, acceptance] =
                        [inputs[0][index], inputs[1][index], inputs[2][index], inputs[3][index]];
                    let has_data = Measurement::new(on, off, alpha).is_some();
                    *flag = has_data;
                    let terms = rule.terms(Summand { on, off, alpha, acceptance, usable });
                    for (values, term) in values.iter_mut().zip(terms).take(rule.regions().len()) {
                        values[index] = if has_data & (SMALLEST..f64::INFINITY).contains(&term.abs()) { term } else { 0.0 };
                    }
                }
            });
            for term in usize::from(summands.usable.is_empty())..rule.regions().len() {
                terms[term][part.clone()].copy_from_slice(&values[term][..part.len()]);
                // What is left from an earlier chunk changes no extent.
                extents[term] = extents[term].join(Extent::of(simd, values[term].as_chunks().0));
            }
        });
    }
}

impl Tile<'_> {
    /// Where the window's pixels are among those that are stored.
    pub(crate) fn place(&self, pixels: &Range<usize>) -> Range<usize> {
        let first = self.rows.start(self.held.start);
        pixels.start - first..pixels.end - first
    }

    pub(crate) fn has_data(&self, window: &Window) -> &[bool] {
        &self.memory.has_data[self.place(&window.pixels)]
    }

    pub(crate) fn usable(&self, window: &Window) -> &[bool] {
        &self.memory.usable[self.place(&window.pixels)]
    }

    /// The terms that are summed over the discs, or else those that are not.
    pub(crate) fn terms(&self, of_discs: bool) -> Range<usize> {
        let regions = self.rule.regions();
        let discs = regions.partition_point(|&region| region == Region::Disc);
        if of_discs { 0..discs } else { discs..regions.len() }
    }

    /// The planes of those terms' digits.
    pub(crate) fn planes(&self, of_discs: bool) -> Range<usize> {
        let start = |term: usize| {
            self.memory.digits.get(term).map_or(self.memory.digit_count(), |digits| digits.planes().start)
        };
        let terms = self.terms(of_discs);
        start(terms.start)..start(terms.end)
    }

    /// One pixel's sums over a disc from the list, for a rule that has no other region.
    pub(super) fn measure(&self, discs: &PatchList, pixel: usize) -> Option<Measurement> {
        let row = self.rows.row_of(pixel);
        let (row, column) = (row - self.held.start, pixel - self.rows.start(row));
        let mut sums = [0.0; MAX_TERMS];
        for (sum, digits) in sums.iter_mut().zip(&self.memory.digits) {
            let digit_sums: Vec<_> =
                digits.planes().map(|plane| discs.sum(self, plane, row, column)).collect();
            digits.join(digit_sums.chunks(1), std::slice::from_mut(sum));
        }
        let [n_on, n_off, alpha] = self.rule.combine(sums);
        Measurement::new(n_on, n_off, alpha)
            .filter(|_| self.memory.has_data[self.place(&(pixel..pixel)).start])
    }

    /// The row so far from another; `None` if the map has no such row.
    #[inline(always)]
    pub(crate) fn row(&self, from: usize, offset: isize) -> Option<PaddedRow> {
        self.memory.rows.get((from - self.held.start).wrapping_add_signed(offset)).copied()
    }
}

/// A row's place in each plane of prefix sums.
#[derive(Clone, Copy)]
pub(crate) struct PaddedRow {
    first: usize,
    pub len: usize,
}

impl PaddedRow {
    /// Where up to [`PAD`] prefix sums from a column on are, wherever that column is.
    #[inline(always)]
    pub fn index(self, column: isize) -> usize {
        self.first.wrapping_add_signed(column.max(-(PAD as isize)).min(self.len as isize))
    }
}
