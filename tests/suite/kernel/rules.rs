//! The special pixels, and the forms that inputs come in.

use super::{assert_accurate, evaluate, evaluate_pixels, with_pixels};
use crate::AnyBackend;
use skymap::backend::{Pixels, Significances, Values};
use skymap::stats::{z_bi, z_pl};

tests!(AnyBackend:
    no_data_is_nan,
    no_on_counts_is_a_deficit,
    noise_counts_as_zero,
    small_counts_with_scalar_alpha,
    float32_inputs_keep_the_excess,
    z_pl_alone_is_the_same,
    every_short_length_is_filled,
);

fn no_data_is_nan(backend: &AnyBackend) {
    let mut cases = vec![[3.0, 5.0, 0.0], [0.0, 0.0, 0.0], [3.0, 5.0, -0.0]];
    for absent in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        for other in [0.0, 4.0, 1e9] {
            cases.extend([
                [absent, other, 0.2],
                [other, absent, 0.2],
                [other, other, absent],
                [absent, absent, 1.0],
            ]);
        }
    }
    for (case, found) in cases.iter().zip(evaluate(backend, &cases)) {
        assert!(found.iter().all(|z| z.is_nan()), "{case:?} gives {found:?}");
    }
}

fn no_on_counts_is_a_deficit(backend: &AnyBackend) {
    let cases =
        [[0.0, 0.0, 0.2], [0.0, 0.0, 1e-20], [0.0, 0.001, 1e-20], [0.0, 1.0, 1e-9], [0.0, 1e15, 1e20]];
    for (case, [z_pl, z_bi]) in cases.iter().zip(evaluate(backend, &cases)) {
        assert!(
            if case[1] == 0.0 { z_pl.to_bits() == 0 } else { z_pl < 0.0 && z_pl.is_finite() },
            "{case:?}: {z_pl}"
        );
        assert_eq!(z_bi, f32::NEG_INFINITY);
    }
}

fn noise_counts_as_zero(backend: &AnyBackend) {
    let cases =
        |zero| [[zero, 7.0, 0.2], [7.0, zero, 0.2], [zero, zero, 0.2], [1.0, zero, 1e6], [zero, 1.0, 1e-9]];
    for noise in [-0.499, -1e-7, -0.0, 1e-300, 1e-7, 0.000_999] {
        assert_eq!(evaluate(backend, &cases(noise)), evaluate(backend, &cases(0.0)), "{noise}");
    }
}

/// Enough pixels, in and around the table of small counts, that the table is made and used.
fn small_counts_with_scalar_alpha(backend: &AnyBackend) {
    let counts = [
        0.0,
        1.0,
        2.0,
        2.5,
        9.0,
        31.0,
        32.0,
        127.0,
        128.0,
        511.0,
        512.0,
        2047.0,
        2048.0,
        65536.0,
        -1e-7,
        f64::NAN,
    ];
    for alpha in [0.2, 1e-4, 1.0, 3e3] {
        let pairs: Vec<_> =
            counts.iter().flat_map(|&n_on| counts.map(|n_off| [n_on, n_off, alpha])).collect();
        // Long runs fill whole groups of lanes; the rest mixes hits with misses.
        let runs = pairs.iter().flat_map(|&pair| [pair; 40]);
        let cases: Vec<_> = runs.chain(pairs.iter().copied().cycle().take(60_000)).collect();
        let exact: Vec<_> = pairs
            .iter()
            .map(|&[n_on, n_off, _]| {
                if (n_on + n_off).is_nan() {
                    [f64::NAN; 2]
                } else {
                    [z_pl, z_bi].map(|z| z(n_on.max(0.0), n_off.max(0.0), alpha))
                }
            })
            .collect();
        let exact = exact.iter().flat_map(|&pair| [pair; 40]).chain(exact.iter().copied().cycle());

        let found = with_pixels(&cases, |pixels| {
            evaluate_pixels(backend, Pixels { alpha: Values::Scalar(alpha), ..pixels }, cases.len())
        });
        for ((&case, found), exact) in cases.iter().zip(found).zip(exact) {
            assert_accurate(case, found, exact);
        }
    }
}

fn float32_inputs_keep_the_excess(backend: &AnyBackend) {
    let n_on: Vec<f32> = (0..100_u8).map(|step| 2e9 + 1024.0 * f32::from(step)).collect();
    let (n_off, alphas) = (vec![1e10_f32; 100], vec![0.2_f32; 100]);
    for alpha in [Values::Scalar(0.2), Values::F32(&alphas)] {
        let pixels = Pixels { n_on: Values::F32(&n_on), n_off: Values::F32(&n_off), alpha };
        for (index, found) in evaluate_pixels(backend, pixels, 100).into_iter().enumerate() {
            let case = [pixels.n_on, pixels.n_off, alpha].map(|values| values.get(index));
            assert_accurate(case, found, [z_pl, z_bi].map(|z| z(case[0], case[1], case[2])));
        }
    }
}

fn z_pl_alone_is_the_same(backend: &AnyBackend) {
    let cases: Vec<_> = (0..1001).map(|index| [f64::from(index % 40), f64::from(index), 0.1]).collect();
    let mut alone = vec![0.0; cases.len()];
    with_pixels(&cases, |pixels| backend.evaluate(pixels, Significances { z_pl: &mut alone, z_bi: None }))
        .unwrap();
    assert!(evaluate(backend, &cases).iter().map(|both| both[0]).eq(alone));
}

fn every_short_length_is_filled(backend: &AnyBackend) {
    for len in 0..35 {
        let found = evaluate(backend, &vec![[11.0, 27.0, 1.0 / 3.0]; len]);
        assert_eq!(found.len(), len);
        found
            .into_iter()
            .for_each(|found| assert_accurate([11.0, 27.0, 1.0 / 3.0], found, [0.552_853_04, 0.400_966_974]));
    }
}
