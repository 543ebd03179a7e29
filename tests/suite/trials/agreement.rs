//! Each fast back end gives each sky the maximum that the reference finds by running the whole job on it.

use super::{map, simulate, skies, with_alpha, with_model, with_ring};
use crate::AnyBackend;
use crate::support::{Folder, assert_close, counts, empty_primary, image, table};
use skymap::analysis::{Factor, Job, Planes, Radius, Trials};
use skymap::backend::Reference;
use std::collections::BTreeMap;
use std::sync::Mutex;

tests!(AnyBackend: images, alpha_maps, models, cubes, rings, whole_skies);

const NAN: f64 = f64::NAN;

/// The skies lie either side of the end of a group.
#[track_caller]
fn assert_agrees(name: &str, folder: &Folder, backend: &AnyBackend, job: Job, count: u64) {
    static EXACT: Mutex<BTreeMap<String, Vec<f64>>> = Mutex::new(BTreeMap::new());
    let trials = Trials { first_sky: 128 - count / 2, ..skies(count) };
    let exact = || simulate(folder, &Reference, job.clone(), trials.clone()).1;
    let exact = EXACT.lock().unwrap().entry(name.into()).or_insert_with(exact).clone();
    assert!(
        exact.iter().all(|z| z.is_finite()) && exact.iter().any(|z| (z - exact[0]).abs() > 0.01),
        "{name}"
    );
    assert_close(&simulate(folder, backend, job, trials).1, &exact, 1e-5);
}

fn put_counts(folder: &Folder, axes: &[usize], limit: u32) {
    let len = axes.iter().product();
    let mut on = counts(1, len, limit);
    on.iter_mut().step_by(11).for_each(|count| *count = NAN);
    folder.put_image("on.fits", axes, &on);
    folder.put_image("off.fits", axes, &counts(2, len, 4 * limit));
}

fn pixels(radii: &[f64]) -> Vec<Radius> {
    radii.iter().copied().map(Radius::Pixels).collect()
}

/// From 0.2 down by so many decades, with no pattern.
fn alphas(len: usize, decades: f64) -> Vec<f64> {
    counts(3, len, 1000).iter().map(|step| 0.2 * 10_f64.powf(-decades * step / 1000.0)).collect()
}

fn images(backend: &AnyBackend) {
    // The tall one has two bands, and the last has sums beyond 16 bits.
    for (axes, limit, radii, count) in [
        ([21, 37], 2, &[][..], 16),
        ([300, 3], 500, &[], 16),
        ([21, 37], 9, &[1.0, 4.5], 16),
        ([1, 40], 2, &[60.0], 16),
        ([1, 17_000], 2, &[2.0], 4),
        ([12, 9], 400_000, &[5.0], 16),
    ] {
        let folder = Folder::new();
        put_counts(&folder, &axes, limit);
        assert_agrees(
            &format!("{axes:?} {limit}"),
            &folder,
            backend,
            Job { radii: pixels(radii), ..folder.job() },
            count,
        );
    }
}

fn models(backend: &AnyBackend) {
    for (level, radii, model_systematic) in
        [(3.0, &[][..], 0.0), (20.0, &[1.0, 3.0], 0.1), (1e9, &[4.0], 0.0)]
    {
        let (folder, axes) = (Folder::new(), [13, 11, 2]);
        put_counts(&folder, &axes, 3);
        let mut model: Vec<_> = alphas(286, 3.0).iter().map(|share| level * share).collect();
        model.iter_mut().step_by(17).for_each(|mean| *mean = 0.0);
        let sum_planes = (level > 3.0).then_some(Planes::All);
        let job =
            Job { radii: pixels(radii), model_systematic, sum_planes, ..with_model(&folder, &axes, &model) };
        assert_agrees(&format!("model {level}"), &folder, backend, job, 16);
    }
}

fn alpha_maps(backend: &AnyBackend) {
    for (limit, decades, radii, alpha_systematic) in [
        (2, 0.1, &[2.0][..], 0.0),
        (30, 8.0, &[1.0, 3.0], 0.0),
        (5000, 1.0, &[2.0], 0.05),
        (9, 3.0, &[], 0.05),
    ] {
        let folder = Folder::new();
        put_counts(&folder, &[19, 18], limit);
        let alpha = Factor::Map(map(&folder, "alpha.fits", &[19, 18], &alphas(19 * 18, decades)));
        let job = Job { radii: pixels(radii), alpha_systematic, ..with_alpha(&folder, alpha) };
        assert_agrees(&format!("alpha map {limit}"), &folder, backend, job, 16);
    }
}

fn cubes(backend: &AnyBackend) {
    let folder = Folder::new();
    put_counts(&folder, &[9, 8, 4], 5);
    let mask = Some(map(&folder, "mask.fits", &[9, 8], &counts(4, 72, 5)));
    let summed = Some(Planes::Range(2..=4));
    let job = Job { radii: pixels(&[2.0]), mask, ..folder.job() };
    assert_agrees("planes", &folder, backend, job.clone(), 16);
    assert_agrees("summed planes", &folder, backend, Job { sum_planes: summed.clone(), ..job }, 16);
    let alpha = Factor::Map(map(&folder, "alpha.fits", &[9, 8, 4], &alphas(288, 1.0)));
    let job = Job { sum_planes: summed, ..with_alpha(&folder, alpha) };
    assert_agrees("mixed planes", &folder, backend, job.clone(), 16);
    // Here a disc's alpha changes with the draws.
    assert_agrees(
        "mixed discs",
        &folder,
        backend,
        Job { radii: pixels(&[2.0]), alpha_systematic: 0.1, ..job },
        16,
    );
}

fn rings(backend: &AnyBackend) {
    for (scale, radii) in [(1.0, &[1.0, 2.0][..]), (300.0, &[]), (3e6, &[1.0])] {
        let folder = Folder::new();
        let acceptance = alphas(20 * 19, 0.5);
        let mut on: Vec<_> = acceptance.iter().map(|acceptance| (acceptance * 5.0 * scale).round()).collect();
        on[210] += (40.0 * scale.sqrt()).round();
        folder.put_image("on.fits", &[20, 19], &on);
        let job = Job {
            radii: pixels(radii),
            exclusion: Some(map(&folder, "exclusion.fits", &[20, 19], &counts(5, 380, 6))),
            ..with_ring(
                &folder,
                Factor::Map(map(&folder, "acceptance.fits", &[20, 19], &acceptance)),
                [2.5, 4.0],
            )
        };
        if scale < 1e6 {
            assert_agrees(&format!("ring {scale}"), &folder, backend, job, 16);
        } else {
            // A draw within the kernels' accuracy of a step may differ by one count, in thousands of them.
            let [found, exact] =
                [backend, &Reference].map(|backend| simulate(&folder, backend, job.clone(), skies(8)).1);
            assert_close(&found, &exact, 1.0 / scale.sqrt());
        }
    }
}

fn whole_skies(backend: &AnyBackend) {
    let healpix = |seed| {
        let table = table(768, &[("COUNTS", 'E', &counts(seed, 768, 9))]);
        vec![empty_primary(), table.with("PIXTYPE='HEALPIX'; NSIDE=8; ORDERING='NESTED'")]
    };
    let projected = |name: &'static str| {
        move |seed| {
            let cards = format!(
                "CTYPE1='GLON-{name}'; CTYPE2='GLAT-{name}'; CRVAL1=0; CRVAL2=0; CRPIX1=18.5; CRPIX2=9.5; CDELT1=-10; CDELT2=10"
            );
            vec![image(-32, &[36, 18], &counts(seed, 648, 9)).with(&cards)]
        }
    };
    for (name, hdus) in
        [("HEALPix", &healpix as &dyn Fn(u64) -> _), ("CAR", &projected("CAR")), ("AIT", &projected("AIT"))]
    {
        let folder = Folder::new();
        folder.put_fits("on.fits", &hdus(1));
        folder.put_fits("off.fits", &hdus(2));
        let job = Job { radii: vec![Radius::Degrees(12.0), Radius::Degrees(33.0)], ..folder.job() };
        assert_agrees(name, &folder, backend, job, 24);
    }
}
