//! On empty skies that another library draws, p_post is at most a for a share a of them or fewer.

use super::{map, with_alpha, with_model, with_ring};
use crate::support::Folder;
use rand::prelude::*;
use rand_distr::Poisson;
use skymap::analysis::{Factor, Job, Planes, Radius, Trials, run};

tests!(Folder:
    with_one_alpha,
    with_an_alpha_map,
    with_summed_planes,
    with_a_systematic,
    with_a_model,
    with_a_ring,
    with_a_sparse_ring,
    with_a_ring_and_a_systematic,
    a_source_does_not_haunt_the_rings,
);

const SIDE: usize = 24;
const MAPS: u64 = 1200;

fn field(planes: usize, value: impl Fn(f64, f64, usize) -> f64) -> Vec<f64> {
    let place = |index: usize| (index % SIDE) as f64 / SIDE as f64;
    (0..planes * SIDE * SIDE)
        .map(|index| value(place(index), place(index / SIDE), index / SIDE / SIDE))
        .collect()
}

fn put_sky(folder: &Folder, name: &str, means: &[f64], random: &mut StdRng) {
    let counts: Vec<_> = means.iter().map(|&mean| Poisson::new(mean).unwrap().sample(random)).collect();
    folder.put_image(name, &[SIDE, SIDE, means.len() / SIDE / SIDE], &counts);
}

/// `least` is the share of the stated rate that false claims must keep, so that p_post is not useless.
#[track_caller]
fn assert_calibrated(folder: &Folder, job: Job, means: &[(&str, &[f64])], least: f64) {
    let mut random = StdRng::seed_from_u64(7);
    let chances = (0..MAPS).map(|seed| {
        means.iter().for_each(|(name, means)| put_sky(folder, name, means, &mut random));
        let trials = Some(Trials { count: 127, seed, ..Trials::default() });
        let job = Job {
            trials,
            radii: vec![Radius::Pixels(2.0)],
            threads: std::num::NonZeroUsize::MIN,
            ..job.clone()
        };
        run(&job, &()).unwrap().peak.unwrap().post.unwrap().p_post
    });
    let chances: Vec<_> = chances.collect();
    for level in [1.0 / 128.0, 1.0 / 32.0, 0.125, 0.5] {
        let (found, expected) =
            (chances.iter().filter(|&&chance| chance <= level).count() as f64, level * MAPS as f64);
        let slack = |share: f64| 3.0 * (share * expected * (1.0 - share * level)).sqrt();
        assert!(
            (least * expected - slack(least)..expected + slack(1.0)).contains(&found),
            "{found} at {level}, not {expected}"
        );
    }
}

fn on_and_off(folder: &Folder, job: Job, alphas: &[f64], mean_off: f64) {
    let off = field(alphas.len() / SIDE / SIDE, |x, _, _| mean_off * (0.2 + x));
    let on: Vec<_> = off.iter().zip(alphas).map(|(off, alpha)| off * alpha).collect();
    // Ties count against a claim, which costs a tenth of the rate at low counts.
    assert_calibrated(folder, job, &[("on.fits", &on), ("off.fits", &off)], 0.9);
}

fn with_one_alpha(folder: &Folder) {
    on_and_off(folder, folder.job(), &field(1, |_, _, _| 0.2), 1.0);
}

fn with_an_alpha_map(folder: &Folder) {
    let alphas = field(1, |x, y, _| if (40.0 * x + 70.0 * y).sin() > 0.0 { 0.1 } else { 1.0 });
    on_and_off(
        folder,
        with_alpha(folder, Factor::Map(map(folder, "alpha.fits", &[SIDE; 2], &alphas))),
        &alphas,
        3.0,
    );
}

fn with_summed_planes(folder: &Folder) {
    let alphas = field(3, |_, y, plane| [0.05, 0.3, 1.0][plane] * (1.0 + y));
    let job = with_alpha(folder, Factor::Map(map(folder, "alpha.fits", &[SIDE, SIDE, 3], &alphas)));
    on_and_off(folder, Job { sum_planes: Some(Planes::All), ..job }, &alphas, 0.5);
}

/// The true alpha is the highest that is allowed.
fn with_a_systematic(folder: &Folder) {
    on_and_off(folder, Job { alpha_systematic: 0.1, ..folder.job() }, &field(1, |_, _, _| 0.22), 50.0);
}

/// With a systematic, the true model is the highest that is allowed.
fn with_a_model(folder: &Folder) {
    for (level, model_systematic) in [(0.05, 0.0), (30.0, 0.05)] {
        let model = field(1, |x, y, _| level * (0.1 + x * y));
        let means: Vec<_> = model.iter().map(|mean| mean * (1.0 + model_systematic)).collect();
        let job = Job { model_systematic, ..with_model(folder, &[SIDE; 2], &model) };
        assert_calibrated(folder, job, &[("on.fits", &means)], 0.9);
    }
}

fn ring_job(folder: &Folder, mean: f64) -> (Job, Vec<f64>) {
    let means = field(1, |x, y, _| mean * (-2.0 * ((x - 0.5).powi(2) + (y - 0.5).powi(2))).exp());
    (with_ring(folder, Factor::Map(map(folder, "acceptance.fits", &[SIDE; 2], &means)), [3.0, 6.0]), means)
}

fn with_a_ring(folder: &Folder) {
    let (job, means) = ring_job(folder, 20.0);
    assert_calibrated(folder, job, &[("on.fits", &means)], 0.5);
}

fn with_a_sparse_ring(folder: &Folder) {
    let (job, means) = ring_job(folder, 0.05);
    assert_calibrated(folder, job, &[("on.fits", &means)], 0.5);
}

/// In some patches the acceptance is too low by the whole systematic. The rings there are partly so too, which
/// makes the test cautious, and the more so the larger the systematic is.
fn with_a_ring_and_a_systematic(folder: &Folder) {
    let (job, means) = ring_job(folder, 100.0);
    let patches = field(1, |x, y, _| f64::from((x * 3.0).fract() < 0.6 && (y * 3.0).fract() < 0.6));
    for (alpha_systematic, least) in [(0.002, 0.5), (0.03, 0.1)] {
        let means: Vec<_> =
            means.iter().zip(&patches).map(|(mean, patch)| mean * (1.0 + alpha_systematic * patch)).collect();
        assert_calibrated(folder, Job { alpha_systematic, ..job.clone() }, &[("on.fits", &means)], least);
    }
}

fn a_source_does_not_haunt_the_rings(folder: &Folder) {
    let (job, mut means) = ring_job(folder, 20.0);
    let [empty, with_source] = [0.0, 20_000.0].map(|source| {
        means[SIDE * SIDE / 2 + SIDE / 2] += source;
        put_sky(folder, "on.fits", &means, &mut StdRng::seed_from_u64(1));
        let trials = Some(Trials { count: 4000, ..Trials::default() });
        run(&Job { trials, radii: vec![Radius::Pixels(2.0)], ..job.clone() }, &()).unwrap().trials.unwrap()
    });
    assert!(
        (with_source.effective_trials_z - empty.effective_trials_z).abs() < 0.15 && with_source.approximate
    );
}
