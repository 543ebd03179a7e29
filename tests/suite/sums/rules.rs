//! Each kind of off map.

use super::{Mode, NAN, Sky, assert_same};
use crate::AnyBackend;
use rand::prelude::*;
use rand_distr::Poisson;
use skymap::backend::Kind;

tests!(AnyBackend:
    every_rule_matches_direct_sums,
    noise_is_judged_after_summing,
    rings_leave_out_what_is_excluded,
    odd_shapes_and_many_bands,
    varying_alpha_gives_no_excess_of_false_detections,
);

const MODES: [Mode; 4] =
    [Mode::OneAlpha(0.2549), Mode::VaryingAlpha, Mode::RingSumsWithAcceptances, Mode::RingSumsWithAlpha];

/// With holes of each kind, a corner with no off counts, and one with no counts at all.
fn patchy_sky(size: [usize; 2]) -> Sky {
    let mut random = StdRng::seed_from_u64(1);
    Sky::new(size, |x, y| {
        let [on, off] = [(4, x < 9 && y > 14), (12, x < 9)]
            .map(|(limit, is_empty)| if is_empty { 0.0 } else { random.random_range(0..limit).into() });
        let mut pixel = [on, off, random.random_range(0.5..2.0), random.random_range(1.0..30.0)];
        match random.random_range(0..60) {
            part @ 0..4 => pixel[part] = NAN,
            part @ 4..6 => pixel[part - 2] = 0.0,
            6 => pixel[0] = f64::INFINITY,
            _ => {}
        }
        pixel
    })
}

fn every_rule_matches_direct_sums(backend: &AnyBackend) {
    let sky = patchy_sky([37, 23]);
    for mode in MODES {
        for radius in [0.4, 1.0, 2.9, 5.0, 1e9] {
            sky.assert_direct_sums(backend, mode, radius);
        }
    }
}

fn noise_is_judged_after_summing(backend: &AnyBackend) {
    let on = [0.0008, 0.0008, NAN, -0.25, 3.0, NAN, -0.4, -0.4, NAN, 1e-7, -3e-7];
    let sky = Sky::new([on.len(), 1], |x, _| [on[x], on[x], 1.0, 5.0]);
    let written = sky.assert_direct_sums(backend, Mode::OneAlpha(0.2), 1.0);
    assert_same(&written.image("N_ON"), &[0.0016, 0.0016, NAN, 2.75, 2.75, NAN, 0.0, 0.0, NAN, 0.0, 0.0]);

    let sky = Sky::new([20, 3], |x, y| {
        [(x + y) as f64, [-1e-7, 0.0, 4.0, 7.5, 2e-8][x / 4], 1.0 + 0.01 * x as f64, 9.0 + x as f64]
    });
    for mode in [Mode::RingSumsWithAcceptances, Mode::RingSumsWithAlpha] {
        sky.assert_direct_sums(backend, mode, 2.0);
    }
}

fn rings_leave_out_what_is_excluded(backend: &AnyBackend) {
    let mut sky = patchy_sky([41, 30]);
    for (index, usable) in sky.usable.iter_mut().enumerate() {
        *usable = f64::from(index % 41 < 24 && index % 7 != 0);
    }
    for (radius, inner, outer) in [(2.0, 3.0, 5.0), (0.5, 1.0, 1.2), (4.0, 4.1, 100.0), (1.0, 60.0, 70.0)] {
        let written = sky.assert_direct_sums(backend, Mode::Ring(inner, outer), radius);
        assert_eq!(written.json["ring"]["empty"] == 0, outer == 100.0);
    }
}

fn odd_shapes_and_many_bands(backend: &AnyBackend) {
    // The reference would only be slow on the largest, which has a row longer than any window.
    let long_row = if backend.kind() == Kind::Reference { 3000 } else { 1_100_000 };
    for size in [[1, 1], [1, 5000], [67, 4100], [long_row, 1]] {
        patchy_sky(size).assert_direct_sums(backend, Mode::OneAlpha(0.2), 3.0);
    }
}

/// Half of each disc has an alpha of 0.1 and half of 1. The discs that are counted do not overlap.
fn varying_alpha_gives_no_excess_of_false_detections(backend: &AnyBackend) {
    // The reference takes 4 µs for each pixel.
    let side = if backend.kind() == Kind::Reference { 300 } else { 900 };
    let mut random = StdRng::seed_from_u64(2);
    let sky = Sky::new([side, side], |x, y| {
        let alpha = if (x + y) % 2 == 0 { 0.1 } else { 1.0 };
        let [on, off] = [4.0, 4.0 / alpha].map(|mean| Poisson::new(mean).unwrap().sample(&mut random));
        [on, off, alpha, 1.0]
    });
    let written = sky.run(backend, Mode::VaryingAlpha, 1.5);
    let centres: Vec<_> = (0..side * side).filter(|index| index % 3 == 1 && index / side % 3 == 1).collect();
    let z_bi = written.image("Z_BI");
    for (claim, chance) in [(2.0, 0.022_750), (3.0, 0.001_349_9), (3.5, 0.000_232_63)] {
        let found = centres.iter().filter(|&&centre| z_bi[centre] >= claim).count() as f64;
        let expected = chance * centres.len() as f64;
        assert!(
            found <= expected + 2.0 * expected.sqrt(),
            "{found} at {claim}, where {expected} are expected"
        );
    }
    let z_pl = written.image("Z_PL");
    let variance = centres.iter().map(|&centre| z_pl[centre].powi(2)).sum::<f64>() / centres.len() as f64;
    assert!((variance - 1.0).abs() < 0.04, "{variance}");
}
