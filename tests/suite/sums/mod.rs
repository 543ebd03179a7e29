//! Discs and rings on every back end, against sums that the tests make pixel by pixel.

mod geometry;
mod precision;
mod rules;
mod systematic;

use crate::support::{Folder, Written, assert_close, run_only_on};
use crate::{AnyBackend, Test};
use skymap::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off, OffPixels, Quantity, Radius, Ring};
use skymap::stats::{z_bi, z_pl};

pub const ON_EVERY_BACKEND: &[&[Test<AnyBackend>]] =
    &[rules::TESTS, precision::TESTS, geometry::TESTS, systematic::TESTS];

const NAN: f64 = f64::NAN;

/// The rows of the table in docs/discs.md.
#[derive(Clone, Copy, Debug)]
enum Mode {
    OneAlpha(f64),
    VaryingAlpha,
    RingSumsWithAcceptances,
    RingSumsWithAlpha,
    Ring(f64, f64),
}

/// alpha is `top / bottom`. A ring takes `top` as its acceptance.
struct Sky {
    size: [usize; 2],
    on: Vec<f64>,
    off: Vec<f64>,
    top: Vec<f64>,
    bottom: Vec<f64>,
    usable: Vec<f64>,
}

impl Sky {
    /// `pixel` gives on, off, top and bottom.
    fn new(size: [usize; 2], mut pixel: impl FnMut(usize, usize) -> [f64; 4]) -> Self {
        let pixels: Vec<_> =
            (0..size[0] * size[1]).map(|index| pixel(index % size[0], index / size[0])).collect();
        let [on, off, top, bottom] =
            [0, 1, 2, 3].map(|part| pixels.iter().map(|pixel| pixel[part]).collect());
        Self { size, on, off, top, bottom, usable: vec![1.0; pixels.len()] }
    }

    fn alpha(&self, index: usize) -> f64 {
        self.top[index] / self.bottom[index]
    }

    fn run(&self, backend: &AnyBackend, mode: Mode, radius: f64) -> Written {
        let folder = Folder::new();
        let map = |name: &str, values: &[f64]| {
            folder.put_image(name, &self.size, values);
            MapSpec::parse(folder.path(name))
        };
        let (on, top) = (map("on", &self.on), || Factor::Map(map("top", &self.top)));
        let alphas = || {
            Alpha::Alpha(Factor::Map(map(
                "alpha",
                &(0..self.on.len()).map(|index| self.alpha(index)).collect::<Vec<_>>(),
            )))
        };
        let with = |alpha| Counts::Maps {
            on: on.clone(),
            off: Off::Counts(map("off", &self.off)),
            alpha: Box::new(alpha),
        };
        let (counts, off_pixels) = match mode {
            Mode::OneAlpha(alpha) => (with(Alpha::Alpha(Factor::Number(alpha))), None),
            Mode::VaryingAlpha => (with(alphas()), Some(OffPixels::Independent)),
            Mode::RingSumsWithAlpha => (with(alphas()), Some(OffPixels::Ring)),
            Mode::RingSumsWithAcceptances => (
                with(Alpha::Acceptances(top(), Factor::Map(map("bottom", &self.bottom)))),
                Some(OffPixels::Ring),
            ),
            Mode::Ring(inner, outer) => {
                let ring =
                    Ring { inner: Radius::Pixels(inner), outer: Radius::Pixels(outer), iteration: None };
                (Counts::Ring { on: on.clone(), acceptance: top(), ring }, None)
            }
        };
        let exclusion = self.usable.contains(&0.0).then(|| map("usable", &self.usable));
        run(
            &folder,
            backend,
            Job { counts, off_pixels, exclusion, radii: vec![Radius::Pixels(radius)], ..folder.job() },
        )
    }

    fn has_data(&self, mode: Mode, index: usize) -> bool {
        let others = match mode {
            Mode::OneAlpha(alpha) => [self.off[index], alpha],
            Mode::Ring(..) => [0.0, self.top[index]],
            _ => [self.off[index], self.alpha(index)],
        };
        (self.on[index] + others[0] + others[1]).is_finite() && others[1] > 0.0
    }

    /// n_on, n_off and alpha, straight from the table.
    fn direct(&self, mode: Mode, radius: f64, centre: usize) -> [f64; 3] {
        let ([width, height], (x, y)) = (self.size, (centre % self.size[0], centre / self.size[0]));
        let between = |inner: f64, outer: f64| -> Vec<usize> {
            let near =
                |at: usize, len: usize| at.saturating_sub(outer as usize)..len.min(at + outer as usize + 1);
            let square = near(y, height).flat_map(|row| near(x, width).map(move |column| (column, row)));
            let distance = |(column, row): (usize, usize)| {
                ((column.abs_diff(x).pow(2) + row.abs_diff(y).pow(2)) as f64).sqrt()
            };
            let pixels = square.filter(|&pixel| (inner..=outer).contains(&distance(pixel)));
            pixels
                .map(|(column, row)| row * width + column)
                .filter(|&index| self.has_data(mode, index))
                .collect()
        };
        let disc = between(0.0, radius);
        let sum = |term: &dyn Fn(usize) -> f64| disc.iter().map(|&index| term(index)).sum::<f64>();
        let (background, alphas) = (sum(&|i| self.alpha(i) * self.off[i]), sum(&|i| self.alpha(i)));
        let weight = |i: usize| (self.on[i] + self.off[i]) * self.alpha(i) / (1.0 + self.alpha(i));
        let off = self.off[centre];
        let (n_off, alpha) = match mode {
            Mode::OneAlpha(alpha) => (sum(&|i| self.off[i]), alpha),
            Mode::VaryingAlpha if sum(&weight) == 0.0 => (0.0, alphas / disc.len() as f64),
            Mode::VaryingAlpha => {
                let alpha = sum(&|i| weight(i) * self.alpha(i)) / sum(&weight);
                (background / alpha, alpha)
            }
            Mode::RingSumsWithAcceptances => (off, sum(&|i| self.top[i]) / self.bottom[centre]),
            Mode::RingSumsWithAlpha => (off, if off < 0.001 { alphas } else { background / off }),
            Mode::Ring(inner, outer) => {
                let ring = between(inner, outer);
                let in_ring = |values: &[f64]| ring.iter().map(|&i| values[i] * self.usable[i]).sum::<f64>();
                (in_ring(&self.on), sum(&|i| self.top[i]) / in_ring(&self.top))
            }
        };
        let denoise = |count: f64| if count < 0.001 { 0.0 } else { count };
        if self.has_data(mode, centre) && alpha.is_finite() {
            [denoise(sum(&|i| self.on[i])), denoise(n_off), alpha]
        } else {
            [NAN; 3]
        }
    }

    /// Returns what was written.
    #[track_caller]
    fn assert_direct_sums(&self, backend: &AnyBackend, mode: Mode, radius: f64) -> Written {
        let written = self.run(backend, mode, radius);
        let [n_on, n_off, alpha, found_pl, found_bi] =
            ["N_ON", "N_OFF", "ALPHA", "Z_PL", "Z_BI"].map(|name| written.image(name));
        // All pixels of a small map, and a sample of a large one.
        for centre in (0..n_on.len()).step_by(n_on.len() / 2000 * 2 + 1) {
            let [on, off, exact_alpha] = self.direct(mode, radius, centre);
            let z =
                [z_pl, z_bi].map(|statistic| if on.is_nan() { NAN } else { statistic(on, off, exact_alpha) });
            let is_small_fraction = |count: f64| count < 8.0 && count.fract() != 0.0;
            let tolerance = if is_small_fraction(on) || is_small_fraction(off) { 1e-4 } else { 1e-5 };
            let found = [
                n_on[centre],
                n_off[centre],
                alpha[centre] / exact_alpha,
                found_pl[centre],
                found_bi[centre],
            ];
            let (exact, tolerances) =
                ([on, off, on * 0.0 + 1.0, z[0], z[1]], [1e-13, 1e-13, 1e-7, 1e-5, tolerance]);
            let is_close = |part: usize| crate::support::error(found[part], exact[part]) <= tolerances[part];
            assert!(
                (0..5).all(is_close),
                "{mode:?}, radius {radius}, pixel {centre}: {found:?}, not {exact:?}"
            );
        }
        written
    }
}

fn run(folder: &Folder, backend: &AnyBackend, job: Job) -> Written {
    let maps = vec![Quantity::ZPl, Quantity::ZBi, Quantity::NOn, Quantity::NOff, Quantity::Alpha];
    let summary = run_only_on(backend, Job { maps, ..job });
    Written::open(&folder.path("significance.fits"), serde_json::to_value(summary).unwrap())
}

#[track_caller]
fn assert_same(found: &[f64], exact: &[f64]) {
    assert_close(found, exact, 0.0);
}
