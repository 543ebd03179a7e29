//! Maps so small that every sky can be listed with its chance.

use super::{affordable, ln_binomial, map, simulate, skies, with_alpha};
use crate::AnyBackend;
use crate::support::Folder;
use skymap::analysis::{Factor, Job, Radius, Summary};
use skymap::stats::{PValue, z_bi};

tests!(AnyBackend: one_pixel_gives_p_bi, ties_count, a_tiny_map_gives_the_exact_chance, threads_and_ranges_change_nothing);

#[track_caller]
fn assert_chance(summary: &Summary, exact: f64) {
    let (post, skies) = (summary.peak.unwrap().post.unwrap(), summary.trials.as_ref().unwrap().skies as f64);
    let sigma = (exact * (1.0 - exact) / skies).sqrt();
    assert!((post.p_post - exact).abs() < 4.0 * sigma + 1.0 / skies, "{} against {exact}", post.p_post);
    assert!(
        (0.7..1.4).contains(&(post.p_post_err / sigma)),
        "an error of {} against {sigma}",
        post.p_post_err
    );
    assert!((PValue::of(post.z_post).value() / post.p_post - 1.0).abs() < 1e-9 && !post.post_is_bound);
}

fn one_pixel_gives_p_bi(backend: &AnyBackend) {
    for [n_on, n_off, alpha, systematic] in
        [[4.0, 5.0, 0.2, 0.0], [2100.0, 10_000.0, 0.2, 0.01], [3.0, 0.0, 1.0, 0.2]]
    {
        let folder = Folder::new();
        folder.put_image("on.fits", &[1, 1], &[n_on]);
        folder.put_image("off.fits", &[1, 1], &[n_off]);
        let job = Job { alpha_systematic: systematic, ..with_alpha(&folder, Factor::Number(alpha)) };
        let summary = simulate(&folder, backend, job, skies(affordable(backend, 100_000))).0;
        assert_chance(&summary, PValue::of(z_bi(n_on, n_off, alpha * (1.0 + systematic))).value());
        assert!((summary.trials.unwrap().effective_trials - 1.0).abs() < 0.2);
    }
}

/// Each pixel has one event, so a sky either ties with the peak or has no on count at all.
fn ties_count(backend: &AnyBackend) {
    let folder = Folder::new();
    folder.put_image("on.fits", &[5, 1], &[0.0, 0.0, 1.0, 0.0, 0.0]);
    folder.put_image("off.fits", &[5, 1], &[1.0, 1.0, 0.0, 1.0, 1.0]);
    let (summary, maxima) = simulate(&folder, backend, folder.job(), skies(affordable(backend, 40_000)));
    assert_chance(&summary, 1.0 - (5.0_f64 / 6.0).powi(5));
    let reaching = maxima.iter().filter(|z| z.is_finite()).count();
    assert_eq!(summary.peak.unwrap().post.unwrap().p_post, (reaching + 1) as f64 / (maxima.len() + 1) as f64);
}

fn a_tiny_map_gives_the_exact_chance(backend: &AnyBackend) {
    const ON: [f64; 6] = [2.0, 1.0, 0.0, 1.0, 0.0, 0.0];
    const EVENTS: [f64; 6] = [3.0, 1.0, 4.0, 2.0, 0.0, 3.0];
    for (alphas, systematic) in
        [([0.3; 6], 0.0), ([0.1, 1.0, 0.3, 0.25, 0.5, 0.02], 0.0), ([0.1, 0.2, 0.3, 0.2, 0.5, 0.4], 0.3)]
    {
        let highest = |on: &[f64; 6]| {
            let discs = (0..6_usize).flat_map(|centre| [(centre, 0), (centre, 1)]).map(|(centre, radius)| {
                let is_in = |pixel: &usize| {
                    (pixel % 3).abs_diff(centre % 3) + (pixel / 3).abs_diff(centre / 3) <= radius
                };
                let sum = |term: &dyn Fn(usize) -> f64| (0..6).filter(is_in).map(term).sum::<f64>();
                let weight = |pixel: usize| EVENTS[pixel] * alphas[pixel] / (1.0 + alphas[pixel]);
                let alpha = sum(&|pixel| weight(pixel) * alphas[pixel]) / sum(&weight);
                let n_off = sum(&|pixel| alphas[pixel] * (EVENTS[pixel] - on[pixel])) / alpha;
                z_bi(sum(&|pixel| on[pixel]), n_off, alpha * (1.0 + systematic))
            });
            discs.fold(f64::NEG_INFINITY, f64::max)
        };
        let (peak, mut exact) = (highest(&ON), 0.0);
        for mut number in 0..EVENTS.iter().map(|events| *events as usize + 1).product() {
            let on = EVENTS.map(|events| {
                let count = number % (events as usize + 1);
                number /= events as usize + 1;
                count as f64
            });
            let ln_chance: f64 = (0..6)
                .map(|pixel| ln_binomial(on[pixel], EVENTS[pixel], alphas[pixel] * (1.0 + systematic)))
                .sum();
            exact += if highest(&on) >= peak - 1e-9 { ln_chance.exp() } else { 0.0 };
        }

        let folder = Folder::new();
        folder.put_image("on.fits", &[3, 2], &ON);
        folder.put_image(
            "off.fits",
            &[3, 2],
            &std::array::from_fn::<_, 6, _>(|pixel| EVENTS[pixel] - ON[pixel]),
        );
        let job = Job {
            radii: vec![Radius::Pixels(0.5), Radius::Pixels(1.0)],
            alpha_systematic: systematic,
            ..with_alpha(&folder, Factor::Map(map(&folder, "alpha.fits", &[3, 2], &alphas)))
        };
        assert_chance(&simulate(&folder, backend, job, skies(affordable(backend, 100_000))).0, exact);
    }
}

fn threads_and_ranges_change_nothing(backend: &AnyBackend) {
    let folder = Folder::new();
    folder.put_poisson("on.fits", &[7, 5], 1, |index| if index % 11 == 0 { f64::NAN } else { 400.0 });
    folder.put_poisson("off.fits", &[7, 5], 2, |_| 2000.0);
    let run = |threads, first_sky, count| {
        let threads = std::num::NonZeroUsize::new(threads).unwrap();
        let job = Job { radii: vec![Radius::Pixels(1.0)], threads, ..folder.job() };
        simulate(&folder, backend, job, skymap::analysis::Trials { first_sky, ..skies(count) }).1
    };
    assert_eq!(run(1, 0, 300), [run(2, 0, 1), run(5, 1, 130), run(3, 131, 169)].concat());
}
