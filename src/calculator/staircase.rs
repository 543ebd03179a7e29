//! The chance that a recipe reaches a claimed significance, as an exact sum over n_on and n_off.
//!
//! Every recipe rises with n_on and falls with n_off, so each n_off has a least n_on that reaches the claim: a step
//! of a staircase. The steps do not depend on the means, and reduce the double sum to one sum of Poisson tails.

use crate::Result;
use crate::backend::{Backend, Cpu, MAX_COUNT, Pixels, Significances, TOLERANCE, Values};
use crate::observer::Control;
use crate::stats::{Recipe, ln_poisson, z_poisson};
use rustc_hash::FxHashMap;

/// Steps are computed and cached for this many values of n_off at a time.
const PAGE: usize = 256;
/// A term whose logarithm is this far below the sum's changes no digit of the sum.
const NEGLIGIBLE: f64 = 42.0;
/// If n_on drops by more than this between steps, recomputing the Poisson tail is faster than adding terms.
const LONGEST_WALK: f64 = 500.0;

pub(super) struct Staircase<'a> {
    recipe: Recipe,
    tau: f64,
    claim: f64,
    cpu: Cpu,
    /// By page of off counts: the least n_on that reaches the claim at each n_off, or infinity.
    pages: FxHashMap<usize, [f64; PAGE + 1]>,
    control: Control<'a>,
}

impl<'a> Staircase<'a> {
    /// The claim must be positive.
    pub fn new(recipe: Recipe, tau: f64, claim: f64, control: Control<'a>) -> Self {
        Self { recipe, tau, claim, cpu: Cpu::default(), pages: FxHashMap::default(), control }
    }

    /// Whether these counts reach the claim. False where the recipe is undefined.
    fn reaches(&self, n_on: f64, n_off: f64) -> bool {
        let alpha = self.tau.recip();
        if self.recipe == Recipe::ZBi {
            // The CPU kernel is ten times as fast as `Recipe::z`, and exact enough unless Z is very near the claim.
            let (mut z_pl, mut z_bi) = ([0.0], [f32::NAN]);
            let pixels = Pixels {
                n_on: Values::Scalar(n_on),
                n_off: Values::Scalar(n_off),
                alpha: Values::F64(&[alpha]),
            };
            let is_done =
                self.cpu.evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) }).is_ok();
            let lead = f64::from(z_bi[0]) - self.claim;
            if is_done && lead.abs() > 2.0 * TOLERANCE * self.claim.max(1.0) {
                return lead > 0.0;
            }
        }
        // Recipes such as s/sqrt(b) often equal the claim exactly, and must not miss it through rounding.
        self.recipe.z(n_on, n_off, alpha) >= self.claim * (1.0 - 1e-12)
    }

    /// The least n_on that reaches the claim, given one that falls short and one that is enough.
    fn bisect(&self, n_off: f64, [mut short, mut enough]: [f64; 2]) -> f64 {
        while enough - short > 1.0 {
            let middle = short.midpoint(enough).floor();
            if self.reaches(middle, n_off) { enough = middle } else { short = middle }
        }
        enough
    }

    fn search(&self, n_off: f64) -> f64 {
        let (mut short, mut step) = (-1.0, (n_off / self.tau).clamp(1.0, MAX_COUNT).ceil());
        while !self.reaches(short + step, n_off) {
            (short, step) = (short + step, if short < 0.0 { step.sqrt().ceil() } else { 2.0 * step });
            if short + step > MAX_COUNT {
                return f64::INFINITY;
            }
        }
        self.bisect(n_off, [short, short + step])
    }

    /// Fills in the steps between the first and the last.
    fn fill(&self, first_off: usize, steps: &mut [f64]) {
        let (middle, [low, high]) = (steps.len() / 2, [steps[0], steps[steps.len() - 1]]);
        if low == high {
            steps.fill(low);
        } else if steps.len() > 2 {
            let n_off = (first_off + middle) as f64;
            // Some recipes are undefined at n_off = 0, so the step there is not a lower bound for the others.
            let short = if first_off == 0 { -1.0 } else { low - 1.0 };
            steps[middle] =
                if high.is_finite() { self.bisect(n_off, [short, high]) } else { self.search(n_off) };
            self.fill(first_off, &mut steps[..=middle]);
            self.fill(first_off + middle, &mut steps[middle..]);
        }
    }

    fn page(&mut self, number: usize) -> Result<&[f64; PAGE + 1]> {
        if !self.pages.contains_key(&number) {
            self.control.proceed()?;
            let mut steps = [0.0; PAGE + 1];
            [steps[0], steps[PAGE]] = [number, number + 1].map(|page| self.search((page * PAGE) as f64));
            self.fill(number * PAGE, &mut steps);
            self.pages.insert(number, steps);
        }
        Ok(&self.pages[&number])
    }

    /// The logarithm of the chance, if n_on has the mean `background + signal` and n_off `tau background`.
    pub fn ln_chance(&mut self, background: f64, signal: f64) -> Result<f64> {
        let mut sum = Sum { on_mean: background + signal, off_mean: self.tau * background, ..Sum::EMPTY };
        // Terms with a larger n_off are negligible: its Poisson chance is tiny, and the n_on tail only shrinks.
        let highest = (sum.off_mean + 9.5 * sum.off_mean.sqrt() + 25.0) as usize;
        for number in (0..=highest / PAGE).rev() {
            let (first, steps) = (number * PAGE, self.page(number)?);
            for n_off in (first..=highest.min(first + PAGE - 1)).rev() {
                sum.add(n_off as f64, steps[n_off - first]);
            }
            // The n_on tail is at most 1, so the Poisson chance of n_off bounds each remaining term.
            if (first as f64) < sum.off_mean
                && ln_poisson(first as f64, sum.off_mean) < sum.ln_total() - NEGLIGIBLE
            {
                break;
            }
        }
        Ok(sum.ln_total().min(0.0))
    }
}

/// Sums P(n_off) P(at least n_on) in decreasing order of n_off. Each term follows from the last by a few
/// multiplications, in units of an earlier reference term whose logarithm is `ln_unit`.
struct Sum {
    on_mean: f64,
    off_mean: f64,
    /// The logarithm of the sum of all terms before the reference term.
    ln_settled: f64,
    ln_unit: f64,
    since: f64,
    term: f64,
    /// The latest term's least n_on. `hazard` is P(exactly n_on) / P(at least n_on).
    n_on: f64,
    hazard: f64,
}

impl Sum {
    const EMPTY: Self = Self {
        on_mean: 0.0,
        off_mean: 0.0,
        ln_settled: f64::NEG_INFINITY,
        ln_unit: f64::NEG_INFINITY,
        since: 0.0,
        term: 0.0,
        n_on: f64::INFINITY,
        hazard: 0.0,
    };

    fn add(&mut self, n_off: f64, n_on: f64) {
        if (0.0..=LONGEST_WALK).contains(&(self.n_on - n_on)) {
            self.term *= (n_off + 1.0) / self.off_mean;
            while self.n_on > n_on {
                let added = self.hazard * self.n_on / self.on_mean;
                (self.term, self.hazard, self.n_on) =
                    (self.term * (1.0 + added), added / (1.0 + added), self.n_on - 1.0);
            }
            if (1e-100..1e100).contains(&self.term) {
                self.since += self.term;
                return;
            }
        }
        let ln_tail = if n_on.is_infinite() {
            -n_on
        } else if n_on == 0.0 {
            0.0
        } else {
            xsf::log_ndtr(-z_poisson(n_on, self.on_mean))
        };
        (self.ln_settled, self.ln_unit) = (self.ln_total(), ln_poisson(n_off, self.off_mean) + ln_tail);
        (self.since, self.term, self.n_on) = (1.0, 1.0, n_on);
        self.hazard = (ln_poisson(n_on, self.on_mean) - ln_tail).exp();
    }

    fn ln_total(&self) -> f64 {
        let (one, other) = (self.ln_settled, self.ln_unit + self.since.ln());
        if one.min(other) == f64::NEG_INFINITY {
            one.max(other)
        } else {
            one.max(other) + (-(one - other).abs()).exp().ln_1p()
        }
    }
}
