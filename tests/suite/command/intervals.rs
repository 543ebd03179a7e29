//! Errors and upper limits.

use super::PAIR;
use crate::support::{Folder, assert_close};
use skymap::stats::profile_distance;

tests!(Folder:
    maps_have_the_published_values,
    distances_match_a_search_of_the_likelihood,
    the_limit_takes_its_sigma,
    a_systematic_widens_errors_and_limits,
);

fn maps_have_the_published_values(folder: &Folder) {
    folder.put_image("on.fits", &[6, 1], &[0.0, 0.0, 5.0, 2.0, 0.0, f64::NAN]);
    folder.put_image("off.fits", &[6, 1], &[0.0, 10.0, 0.0, 50.0, -1e-7, 1.0]);
    folder.put_image("alpha.fits", &[6, 1], &[0.2, 0.2, 0.2, 0.2, 5.0, 0.2]);
    let written = folder.succeed("--on on.fits --off off.fits --alpha alpha.fits --maps all");
    assert_close(&written.image("ERR_LO"), &[0.1, 0.700807, 1.915916, 1.909058, 2.5, f64::NAN], 1e-6);
    assert_close(&written.image("ERR_HI"), &[0.5, 0.676784, 2.581106, 2.182019, 0.5, f64::NAN], 1e-6);
    assert_close(&written.image("UPPER_LIMIT"), &[2.0, 0.176784, 10.893762, -3.094283, 2.0, f64::NAN], 1e-6);
}

/// The other way round: the furthest signal on the contour of the two means, by thirds and by halves.
fn searched_distance(n_on: f64, n_off: f64, alpha: f64, sigmas: f64) -> f64 {
    // How far a mean can move, up or down, before its own ln L has fallen so far.
    let moved = |count: f64, fall: f64, sign: f64| {
        let fallen = |by: f64| match sign * by / count {
            _ if count == 0.0 => by,
            ratio if ratio.abs() < 1e-4 => count * ratio * ratio * (0.5 - ratio / 3.0 + ratio * ratio / 4.0),
            ratio => count * (ratio - ratio.ln_1p()),
        };
        let mut range = [0.0, if sign > 0.0 { 10.0 * (fall + (fall * count).sqrt()) } else { count }];
        for _ in 0..100 {
            let middle = range[0].midpoint(range[1]);
            range[usize::from(fallen(middle) > fall)] = middle;
        }
        range[0]
    };
    let (fall, sign) = (sigmas * sigmas / 2.0, sigmas.signum());
    let distance =
        |share: f64| moved(n_on, share * fall, sign) + alpha * moved(n_off, (1.0 - share) * fall, -sign);
    let [mut low, mut high] = [0.0, 1.0];
    for _ in 0..80 {
        let [left, right] = [(2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0];
        [low, high] = if distance(left) < distance(right) { [left, high] } else { [low, right] };
    }
    distance(low).max(distance(0.0)).max(distance(1.0))
}

fn distances_match_a_search_of_the_likelihood(_: &Folder) {
    let counts = [0.0, 0.001, 0.4, 1.0, 3.0, 47.0, 1e4, 1e15];
    for (n_on, n_off) in counts.into_iter().flat_map(|n_on| counts.map(|n_off| (n_on, n_off))) {
        for alpha in [1e-20, 1e-9, 0.01, 0.2, 1.0, 5.0, 1e6, 1e20] {
            for sigmas in [-1.0, 0.01, 1.0, 2.0, 99.0] {
                let (found, exact) = (
                    profile_distance(n_on, n_off, alpha, sigmas),
                    searched_distance(n_on, n_off, alpha, sigmas),
                );
                assert!(
                    (found / exact - 1.0).abs() < 1e-7,
                    "{:?}: {found}, not {exact}",
                    [n_on, n_off, alpha, sigmas]
                );
            }
        }
    }
}

fn the_limit_takes_its_sigma(folder: &Folder) {
    folder.put_pair(&[7, 9]);
    let job = format!("{PAIR} --maps excess,err_hi,upper_limit --limit-sigma 1");
    let written = folder.succeed(&job);
    let sums: Vec<_> = written
        .image("EXCESS")
        .iter()
        .zip(written.image("ERR_HI"))
        .map(|(excess, error)| excess + error)
        .collect();
    assert_close(&written.image("UPPER_LIMIT"), &sums, 2e-6);
    assert_eq!(written.card("UPPER_LIMIT", "UL_SIGMA").unwrap(), "1.0");
    folder.misuse(&format!("{PAIR} --limit-sigma 3"), "--limit-sigma has no effect");
}

/// Against the furthest signal that any of the allowed alphas reaches.
fn a_systematic_widens_errors_and_limits(folder: &Folder) {
    let [on, off] = folder.put_pair(&[5, 4]);
    folder.put_image("alpha.fits", &[5, 4], &[0.2; 20]);
    let furthest = |sigmas: f64| -> Vec<f64> {
        let from_nominal = |n_on, n_off, alpha: f64| {
            sigmas.signum() * (0.2 - alpha) * n_off + searched_distance(n_on, n_off, alpha, sigmas)
        };
        let alphas = [0.14, 0.17, 0.2, 0.23, 0.26];
        let most = |(&n_on, &n_off)| {
            alphas.map(|alpha| from_nominal(n_on, n_off, alpha)).into_iter().fold(0.0, f64::max)
        };
        on.iter().zip(&off).map(most).collect()
    };
    for alpha in ["0.2", "alpha.fits"] {
        let written = folder.succeed(&format!(
            "--on on.fits --off off.fits --alpha {alpha} --alpha-systematic 0.3 --maps all"
        ));
        let limits: Vec<_> =
            written.image("EXCESS").iter().zip(furthest(2.0)).map(|(excess, rise)| excess + rise).collect();
        assert_close(&written.image("ERR_LO"), &furthest(-1.0), 1e-6);
        assert_close(&written.image("ERR_HI"), &furthest(1.0), 1e-6);
        assert_close(&written.image("UPPER_LIMIT"), &limits, 2e-6);
    }
}
