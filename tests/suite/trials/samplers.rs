//! A map of one pixel, or of two with a ring, shows each draw in its maximum.

use super::{affordable, ln_binomial, map, simulate, skies, with_alpha, with_ring};
use crate::AnyBackend;
use crate::support::{Folder, error};
use skymap::analysis::{Factor, Trials};
use skymap::stats::z_bi;

tests!(AnyBackend:
    binomial_draws_are_exact_quantiles,
    the_highest_counts_follow_their_variates,
    the_far_tails_are_resolved,
    poisson_draws_are_exact_quantiles,
);

pub mod host {
    use super::*;

    tests!(Folder: the_tests_generator_is_threefry, a_million_draws_fit_their_distribution);

    /// The known answers that come with Random123.
    fn the_tests_generator_is_threefry(_: &Folder) {
        assert_eq!(threefry([0; 4], [0; 4]), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
        let digits_of_pi = threefry(
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89],
        );
        assert_eq!(digits_of_pi, [0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84]);
    }

    fn a_million_draws_fit_their_distribution(folder: &Folder) {
        for (events, alpha) in [(3.0, 0.01), (30.0, 0.2), (150.0, 1.0), (2000.0, 0.1)] {
            let mut maxima =
                one_pixel(folder, &skymap::backend::Cpu::default(), events, alpha, skies(1 << 20));
            maxima.sort_by(f64::total_cmp);
            let (mut chi_square, mut bins) = (0.0, 0.0);
            for count in (0..=events as u32).map(f64::from) {
                let expected = ln_binomial(count, events, alpha).exp() * maxima.len() as f64;
                if expected > 10.0 {
                    let z = z_bi(count, events - count, alpha);
                    let found = maxima.partition_point(|&other| other <= z + 1e-3)
                        - maxima.partition_point(|&other| other < z - 1e-3);
                    chi_square += (found as f64 - expected).powi(2) / expected;
                    bins += 1.0;
                }
            }
            assert!(
                bins > 1.0 && chi_square < bins + 5.0 * f64::sqrt(2.0 * bins),
                "{events}: {chi_square} for {bins}"
            );
        }
    }
}

/// Tables and the series, either side of where they meet; rare events, and rare misses.
const LAWS: [(f64, f64); 11] = [
    (1.0, 0.2),
    (7.0, 1e-9),
    (12.0, 0.2),
    (40.0, 1e6),
    (143.0, 1.0),
    (145.0, 1.0),
    (36_000.0, 1e-3),
    (37_000.0, 1e-3),
    (37_000.0, 1e3),
    (3000.0, 0.2),
    (1e6, 0.05),
];

fn threefry(mut x: [u32; 4], key: [u32; 4]) -> [u32; 4] {
    const TURNS: [[u32; 2]; 8] =
        [[10, 26], [11, 21], [13, 27], [23, 5], [6, 20], [17, 11], [25, 10], [18, 20]];
    let keys = [key[0], key[1], key[2], key[3], key.iter().fold(0x1bd11bda, |parity, word| parity ^ word)];
    for round in 0..=20 {
        if round % 4 == 0 {
            (0..4).for_each(|word| x[word] = x[word].wrapping_add(keys[(round / 4 + word) % 5]));
            x[3] = x[3].wrapping_add(round as u32 / 4);
        }
        let pairs = if round % 2 == 0 { [(0, 1), (2, 3)] } else { [(0, 3), (2, 1)] };
        for ((sum, other), turn) in pairs.into_iter().zip(TURNS[round % 8]).filter(|_| round < 20) {
            x[sum] = x[sum].wrapping_add(x[other]);
            x[other] = x[other].rotate_left(turn) ^ x[sum];
        }
    }
    x
}

/// The normal variate of a sky and a pixel, as docs/trials.md defines it.
fn variate(seed: u64, sky: u64, pixel: u32) -> f64 {
    let counter = [(sky / 4) as u32, (sky >> 34) as u32, pixel, 0];
    let [word, next] =
        [0, 1].map(|depth| threefry(counter, [seed as u32, (seed >> 32) as u32, depth, 0])[sky as usize % 4]);
    let beyond = if word >> 31 == 0 { (1 << 31) - 1 - word } else { word - (1 << 31) };
    let fraction = if beyond < 1 << 16 { (f64::from(next % (1 << 31)) + 0.5) / 2_f64.powi(31) } else { 0.5 };
    let z = xsf::ndtri((f64::from(beyond) + fraction) / 2_f64.powi(32));
    if word >> 31 == 0 { -z } else { z }
}

/// The chance of each count, added up from both ends so that neither tail is rounded away.
struct Exact {
    first: f64,
    /// For each count from `first` on, the normal quantile of the chance of fewer.
    quantiles: Vec<f64>,
}

impl Exact {
    fn new(mean: f64, sigma: f64, most: f64, ln_chance: impl Fn(f64) -> f64) -> Self {
        let (first, last) =
            ((mean - 12.0 * sigma - 40.0).max(0.0).floor(), (mean + 12.0 * sigma + 40.0).min(most));
        let chances: Vec<_> =
            (first as u64..=last as u64).map(|count| ln_chance(count as f64).exp()).collect();
        let mut from = vec![0.0; chances.len() + 1];
        (0..chances.len()).rev().for_each(|index| from[index] = from[index + 1] + chances[index]);
        let mut fewer = 0.0;
        let quantiles = chances.iter().zip(from).map(|(chance, from)| {
            let z = if fewer < from { xsf::ndtri(fewer) } else { -xsf::ndtri(from) };
            fewer += chance;
            z
        });
        Self { first, quantiles: quantiles.collect() }
    }

    fn binomial(events: f64, alpha: f64) -> Self {
        let mean = events * alpha / (1.0 + alpha);
        Self::new(mean, (mean / (1.0 + alpha)).sqrt(), events, |count| ln_binomial(count, events, alpha))
    }

    fn poisson(mean: f64) -> Self {
        Self::new(mean, mean.sqrt(), f64::MAX, |count| count * mean.ln() - mean - xsf::gammaln(count + 1.0))
    }

    /// The same twice, unless the variate is within the kernels' accuracy of a step.
    fn counts(&self, variate: f64) -> [f64; 2] {
        [-1e-5, 1e-5].map(|slack| {
            let variate = variate + slack * variate.abs().max(1.0);
            self.first + self.quantiles.partition_point(|&z| z <= variate) as f64 - 1.0
        })
    }
}

fn one_pixel(folder: &Folder, backend: &AnyBackend, events: f64, alpha: f64, trials: Trials) -> Vec<f64> {
    folder.put_image("on.fits", &[1, 1], &[1.0]);
    folder.put_image("off.fits", &[1, 1], &[events - 1.0]);
    simulate(folder, backend, with_alpha(folder, Factor::Number(alpha)), trials).1
}

#[track_caller]
fn assert_binomial(backend: &AnyBackend, trials: &Trials) {
    for (events, alpha) in LAWS {
        let (exact, mut known) = (Exact::binomial(events, alpha), std::collections::HashMap::new());
        let maxima = one_pixel(&Folder::new(), backend, events, alpha, trials.clone());
        assert_eq!(maxima.len() as u64, trials.count);
        for (sky, found) in (trials.first_sky..).zip(maxima) {
            let counts = exact.counts(variate(trials.seed, sky, 0));
            let allowed = counts.map(|count| {
                *known.entry(count as u64).or_insert_with(|| z_bi(count, events - count, alpha))
            });
            assert!(
                allowed.iter().any(|&z| error(found, z) <= 1e-5),
                "{events}, {alpha}, sky {sky}: {found}, not {allowed:?}"
            );
        }
    }
}

fn binomial_draws_are_exact_quantiles(backend: &AnyBackend) {
    // These pass the sky whose quad needs a second word.
    assert_binomial(backend, &Trials { first_sky: (1 << 34) - 333, ..skies(affordable(backend, 20_000)) });
}

/// Z_Bi is then its own variate, to within one count.
fn the_highest_counts_follow_their_variates(backend: &AnyBackend) {
    for (events, alpha) in [(1e10, 0.2), (1e15, 1e-6), (1e15, 0.5), (1e12, 1e3)] {
        let (trials, step) = (skies(affordable(backend, 4000)), (1.0 + alpha) / f64::sqrt(events * alpha));
        for (sky, found) in (0..).zip(one_pixel(&Folder::new(), backend, events, alpha, trials.clone())) {
            let variate = variate(trials.seed, sky, 0);
            assert!(
                error(found, variate - step / 2.0) < step / 2.0 + 1e-5,
                "{events}: {found} for {variate}"
            );
        }
    }
}

/// Skies of seed 0 whose first pixel lies far beyond what one word can reach, found by a search.
const FAR_SKIES: [u64; 2] = [14_241_551_106, 91_613_808_007];

fn the_far_tails_are_resolved(backend: &AnyBackend) {
    let [low, high] = FAR_SKIES.map(|sky| variate(0, sky, 0));
    assert!(low < -6.5 && high > 6.5, "{low}, {high}");
    for first_sky in FAR_SKIES {
        assert_binomial(backend, &Trials { count: 1, first_sky, ..Trials::default() });
        assert_poisson(backend, &Trials { count: 1, first_sky, ..Trials::default() });
    }
}

/// Each of two pixels is the other's ring, so the other's count sets its mean.
#[track_caller]
fn assert_poisson(backend: &AnyBackend, trials: &Trials) {
    for (counts, ratio) in
        [([0.0, 1.0], 1e-4), ([1.0, 3.0], 0.25), ([9.0, 141.0], 0.1), ([38.0, 35.0], 1.0), ([4e4, 2e5], 0.2)]
    {
        let folder = Folder::new();
        folder.put_image("on.fits", &[2, 1], &counts);
        let acceptance = Factor::Map(map(&folder, "acceptance.fits", &[2, 1], &[ratio, 1.0]));
        let maxima = simulate(&folder, backend, with_ring(&folder, acceptance, [0.5, 1.5]), trials.clone()).1;
        let laws = [counts[1] * ratio, counts[0] / ratio].map(|mean| Exact::poisson(mean.max(1e-300)));
        for (sky, found) in (trials.first_sky..).zip(maxima) {
            let [first, second] =
                [0, 1].map(|pixel| laws[pixel].counts(variate(trials.seed, sky, pixel as u32)));
            let mut pairs = first.into_iter().flat_map(|first| second.map(|second| (first, second)));
            let is_found = |(first, second)| {
                error(found, z_bi(first, second, ratio).max(z_bi(second, first, 1.0 / ratio))) <= 1e-5
            };
            assert!(
                pairs.any(is_found),
                "{counts:?}, sky {sky}: {found} is not from {first:?} and {second:?}"
            );
        }
    }
}

fn poisson_draws_are_exact_quantiles(backend: &AnyBackend) {
    assert_poisson(backend, &skies(affordable(backend, 2000)));
}
