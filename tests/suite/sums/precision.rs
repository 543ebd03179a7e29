//! Sums where floating point, or 32 bits, would fail.

use super::{Mode, Sky, assert_same};
use crate::AnyBackend;
use rand::prelude::*;

tests!(AnyBackend:
    whole_counts_add_up_exactly,
    the_excess_survives_1e12_counts,
    a_bright_pixel_leaves_its_row_alone,
    acceptances_may_span_any_range,
);

fn whole_counts_add_up_exactly(backend: &AnyBackend) {
    let mut random = StdRng::seed_from_u64(3);
    // The first fills a digit to its last bit, and its prefix sums wrap.
    for counts in [(1_u64 << 24) - 1..1 << 24, 0..1 << 32, 0..1 << 43] {
        let sky = Sky::new([300, 12], |_, _| [random.random_range(counts.clone()) as f64, 1.0, 1.0, 1.0]);
        let exact: Vec<_> = (0..3600).map(|centre| sky.direct(Mode::OneAlpha(1.0), 5.0, centre)[0]).collect();
        assert_same(&sky.run(backend, Mode::OneAlpha(1.0), 5.0).image("N_ON"), &exact);
    }
}

/// A null sky, so that the excess is a millionth of the counts.
fn the_excess_survives_1e12_counts(backend: &AnyBackend) {
    let mut random = StdRng::seed_from_u64(4);
    let mut noisy = |mean: f64| (mean + mean.sqrt() * random.random_range(-2.0..2.0)).round();
    for mode in [
        Mode::OneAlpha(0.2549),
        Mode::VaryingAlpha,
        Mode::RingSumsWithAcceptances,
        Mode::RingSumsWithAlpha,
        Mode::Ring(3.0, 4.0),
    ] {
        let sky = Sky::new([25, 20], |x, y| {
            let top = 1.0 + (x as f64 * 0.37 + y as f64).sin() / 3.0;
            let bottom = if let Mode::OneAlpha(alpha) = mode { top / alpha } else { 3.0 + (x as f64).cos() };
            [noisy(2e10 * top), noisy(2e10 * bottom), top, bottom]
        });
        let written = sky.assert_direct_sums(backend, mode, 2.0);
        assert!(written.image("Z_PL").iter().all(|z| z.abs() < 6.0), "{mode:?}");
    }
}

fn a_bright_pixel_leaves_its_row_alone(backend: &AnyBackend) {
    let sky = Sky::new([200, 3], |x, _| {
        let scale = if x == 3 { 1e13 } else { 0.01 };
        [scale * (1.1 + x as f64).sqrt(), scale * 7.3, 1.0, 2.0 + (x % 5) as f64]
    });
    sky.assert_direct_sums(backend, Mode::OneAlpha(0.3), 2.0);
    sky.assert_direct_sums(backend, Mode::VaryingAlpha, 2.0);
}

/// So many digits also exceed what a GPU can bind at once.
fn acceptances_may_span_any_range(backend: &AnyBackend) {
    let sky = Sky::new([14_000, 16], |x, y| {
        let acceptance = 10_f64.powf(x as f64 / 26.0 - 270.0);
        [((x + y) % 5) as f64, (x % 50) as f64, acceptance, acceptance * (20.0 + (x % 3) as f64)]
    });
    sky.assert_direct_sums(backend, Mode::Ring(2.0, 3.0), 1.0);
}
