//! What holds for all counts, tried on seeded random ones.

use super::{Case, assert_accurate, evaluate, evaluate_pixels, with_pixels};
use crate::AnyBackend;
use rand::prelude::*;
use skymap::backend::{Pixels, Values};
use skymap::stats::{z_bi, z_pl};

tests!(AnyBackend:
    agrees_with_the_reference,
    rises_with_n_on,
    z_bi_is_at_most_z_pl,
    swapping_on_and_off_changes_the_sign,
    a_pixel_does_not_depend_on_its_neighbours,
);

/// Whole counts over all decades, half of them within a few sigma of balance.
fn random_cases(seed: u64, len: usize) -> Vec<Case> {
    let mut random = StdRng::seed_from_u64(seed);
    let case = |_| {
        let [n_on, n_off] = [(); 2].map(|()| {
            let decades = *[1.3, 3.0, 12.0].choose(&mut random).unwrap();
            10_f64.powf(random.random_range(0.0..decades)).floor()
        });
        let sigma = (1.0 / n_on + 1.0 / n_off).sqrt();
        let balanced = n_on / n_off * (random.random_range(-5.0..5.0) * sigma).exp();
        [
            n_on,
            n_off - 1.0,
            if random.random() { balanced } else { 10_f64.powf(random.random_range(-9.0..6.0)) },
        ]
    };
    (0..len).map(case).collect()
}

/// Two results may each be off by the tolerance.
fn slack(z: f32) -> f32 {
    2e-5 * z.abs().max(1.0)
}

fn agrees_with_the_reference(backend: &AnyBackend) {
    let mut cases = random_cases(1, 20_000);
    for (index, case) in cases.iter_mut().enumerate().step_by(2) {
        let scale = [0.0013, 0.07, 0.73][index % 3];
        *case = [case[0] * scale, case[1] * scale, case[2]];
    }
    for (&case, found) in cases.iter().zip(evaluate(backend, &cases)) {
        assert_accurate(case, found, [z_pl, z_bi].map(|z| z(case[0], case[1], case[2])));
    }
}

fn rises_with_n_on(backend: &AnyBackend) {
    let cases = random_cases(2, 20_000);
    let [before, after] = [-1.0, 0.0].map(|step| {
        evaluate(
            backend,
            &cases.iter().map(|&[n_on, n_off, alpha]| [n_on + step, n_off, alpha]).collect::<Vec<_>>(),
        )
    });
    for ((case, before), after) in cases.iter().zip(before).zip(after) {
        for (before, after) in before.into_iter().zip(after) {
            // At low counts one more is far above any rounding.
            let rises = if case[0] < 100.0 && case[1] < 100.0 && case[2] < 100.0 {
                after > before
            } else {
                after >= before - slack(after)
            };
            assert!(rises, "{case:?}: {before} then {after}");
        }
    }
}

fn z_bi_is_at_most_z_pl(backend: &AnyBackend) {
    let cases = random_cases(3, 20_000);
    for (case, [z_pl, z_bi]) in cases.iter().zip(evaluate(backend, &cases)) {
        assert!(z_bi <= z_pl + slack(z_pl), "{case:?}: {z_bi} and {z_pl}");
    }
}

fn swapping_on_and_off_changes_the_sign(backend: &AnyBackend) {
    let cases = random_cases(4, 20_000);
    let direct = evaluate(backend, &cases);
    // n_on or more is the complement of n_off + 1 or more in the off region.
    for (statistic, shift) in [(0, 0.0), (1, 1.0)] {
        let swapped: Vec<_> =
            cases.iter().map(|&[n_on, n_off, alpha]| [n_off + shift, n_on - shift, 1.0 / alpha]).collect();
        for ((case, direct), swapped) in cases.iter().zip(&direct).zip(evaluate(backend, &swapped)) {
            assert!(
                (direct[statistic] + swapped[statistic]).abs() <= slack(direct[statistic]),
                "{case:?}: {direct:?} and {swapped:?}"
            );
        }
    }
}

fn a_pixel_does_not_depend_on_its_neighbours(backend: &AnyBackend) {
    let mut random = StdRng::seed_from_u64(5);
    // In this order like pixels lie together, so the table and every shortcut are taken.
    let mut cases: Vec<Case> = vec![];
    for mean in [0.5, 3.0, 30.0, 500.0, 1e4, 1e9] {
        let counts = [0.2 * mean, mean].map(|mean| rand_distr::Poisson::new(mean).unwrap());
        cases.extend((0..12_000).map(|_| [random.sample(counts[0]), random.sample(counts[1]), 0.2]));
    }
    cases[..500].iter_mut().step_by(3).for_each(|case| case[0] += 1e-9);
    cases[500..1000].iter_mut().step_by(3).for_each(|case| case[1] = f64::NAN);
    let mut order: Vec<usize> = (0..cases.len()).collect();
    order.shuffle(&mut random);
    let shuffled: Vec<_> = order.iter().map(|&index| cases[index]).collect();

    let [together, apart] = [&cases, &shuffled].map(|cases| {
        with_pixels(cases, |pixels| {
            evaluate_pixels(backend, Pixels { alpha: Values::Scalar(0.2), ..pixels }, cases.len())
        })
    });
    for (index, apart) in order.into_iter().zip(apart) {
        assert_eq!(together[index].map(f32::to_bits), apart.map(f32::to_bits), "{:?}", cases[index]);
    }
}
