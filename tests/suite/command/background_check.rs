//! When the background check raises its alarm, and what it blames.

use crate::support::Folder;
use rand::prelude::*;
use rand_distr::Poisson;

tests!(Folder:
    empty_skies_pass_at_any_counts,
    sources_and_no_data_raise_no_alarm,
    each_fault_is_named,
    a_difference_too_small_to_matter_passes,
    a_source_on_a_sparse_sky_is_no_hole,
    a_few_large_discs_still_show_a_gross_fault,
    a_systematic_changes_nothing,
    a_planes_fault_is_not_hidden_by_the_others,
    empty_cubes_pass_though_some_planes_are_sparse,
    a_source_that_fades_with_energy_raises_no_alarm,
    a_modelled_background_is_judged_as_one,
);

/// `means` gives those of on and off at a pixel's index.
fn put_counts(folder: &Folder, seed: u64, axes: &[usize], means: impl Fn(usize) -> [f64; 2]) {
    let mut random = StdRng::seed_from_u64(seed);
    for (part, name) in ["on.fits", "off.fits"].into_iter().enumerate() {
        let mut draw = |mean: f64| Poisson::new(mean).map_or(mean, |counts| counts.sample(&mut random));
        let counts: Vec<_> = (0..axes.iter().product()).map(|index| draw(means(index)[part])).collect();
        folder.put_image(name, axes, &counts);
    }
}

/// `means` gives those of on and off at a column and a row.
fn put_sky(folder: &Folder, side: usize, means: impl Fn(f64, f64) -> [f64; 2]) {
    put_counts(folder, 7, &[side, side], |index| means((index % side) as f64, (index / side) as f64));
}

fn check(folder: &Folder, options: &str) -> serde_json::Value {
    folder.succeed(&format!("--on on.fits --off off.fits {options}")).json["null"].clone()
}

fn empty_skies_pass_at_any_counts(folder: &Folder) {
    for (mean, alpha) in [(0.02, 0.2), (0.5, 0.03), (3.0, 1.0), (2.0, 7.0), (70.0, 0.2), (1e7, 0.2)] {
        put_sky(folder, 400, |_, _| [alpha * mean, mean]);
        for radius in ["", "--radius 2px"] {
            let null = check(folder, &format!("--alpha {alpha} {radius}"));
            let [mean, expected_mean, std, expected_std] =
                ["mean", "expected_mean", "std", "expected_std"].map(|key| null[key].as_f64().unwrap());
            assert!(
                null["alarm"].is_null()
                    && (mean - expected_mean).abs() < 0.04
                    && (std - expected_std).abs() < 0.04,
                "{null}"
            );
        }
    }
}

fn sources_and_no_data_raise_no_alarm(folder: &Folder) {
    put_sky(folder, 200, |x, y| {
        let source = 40.0 * (-((x - 120.0).hypot(y - 80.0) / 14.0).powi(2)).exp();
        if x < 60.0 {
            [f64::NAN, 0.0]
        } else if y > 170.0 {
            [0.0; 2]
        } else {
            [4.0 + source, 20.0]
        }
    });
    for radius in ["", "--radius 3px"] {
        let null = check(folder, &format!("--alpha 0.2 {radius}"));
        assert!(null["alarm"].is_null() && (null["std"].as_f64().unwrap() - 1.0).abs() < 0.07, "{null}");
        assert!((18_000..140 * 174).contains(&null["pixels"].as_u64().unwrap()), "{null}");
    }
}

fn each_fault_is_named(folder: &Folder) {
    type Means = fn(f64, f64) -> [f64; 2];
    let faults: [(Means, _, _); 7] = [
        (|_, _| [4.0, 20.0], "--alpha 5", "swapped"),
        (|_, _| [20.0, 4.0], "--tau 5", "swapped"),
        (|_, _| [4.0, 20.0], "--alpha 0.25", "a wrong alpha; the counts suggest 0.8"),
        (|_, _| [40.0, 200.0], "--alpha 0.1", "cover most of the map. Likely cause: a wrong alpha"),
        (|x, _| [400.0 + 35.0 * (x / 9.0).sin(), 2000.0], "--alpha 0.2", "acceptance"),
        (|x, _| [2.0, if x < 50.0 { 0.0 } else { 10.0 }], "--alpha 0.2", "zeros"),
        (|x, _| [100.0, if x < 20.0 { 0.0 } else { 500.0 }], "--alpha 0.2", "zeros"),
    ];
    for (means, options, cause) in faults {
        put_sky(folder, 150, means);
        for radius in ["", "--radius 2px"] {
            let null = check(folder, &format!("{options} {radius}"));
            assert!(
                null["alarm"].as_str().is_some_and(|alarm| alarm.contains(cause)),
                "{options} {radius}: {null}"
            );
        }
    }
}

fn a_difference_too_small_to_matter_passes(folder: &Folder) {
    put_sky(folder, 600, |_, _| [20.4, 100.0]);
    let null = check(folder, "--alpha 0.2");
    let shift = null["mean"].as_f64().unwrap() - null["expected_mean"].as_f64().unwrap();
    assert!(null["alarm"].is_null() && shift > 30.0 / 600.0, "{null}");
}

fn a_source_on_a_sparse_sky_is_no_hole(folder: &Folder) {
    put_sky(folder, 250, |x, y| [0.0005 + (-((x - 125.0).hypot(y - 125.0) / 5.0).powi(2)).exp(), 0.0025]);
    assert!(check(folder, "--alpha 0.2 --radius 5px")["alarm"].is_null());
}

fn a_few_large_discs_still_show_a_gross_fault(folder: &Folder) {
    put_sky(folder, 100, |_, _| [4.0, 20.0]);
    assert!(check(folder, "--alpha 0.2 --radius 30px")["alarm"].is_null());
    assert!(check(folder, "--alpha 5 --radius 30px")["alarm"].as_str().unwrap().contains("swapped"));
}

fn a_systematic_changes_nothing(folder: &Folder) {
    put_sky(folder, 200, |x, y| [2.0 + 2.0 * (-((x - 99.0).hypot(y - 99.0) / 28.0).powi(2)).exp(), 10.0]);
    assert_eq!(
        check(folder, "--alpha 0.2 --radius 5px"),
        check(folder, "--alpha 0.2 --radius 5px --alpha-systematic 0.5")
    );
}

/// `means` gives those of on and off in a plane, counted from 1, at a distance from its middle.
fn put_cube(folder: &Folder, seed: u64, [side, planes]: [usize; 2], means: impl Fn(usize, f64) -> [f64; 2]) {
    let distance = |index: usize| {
        ((index % side) as f64 - side as f64 / 2.0).hypot((index / side % side) as f64 - side as f64 / 2.0)
    };
    put_counts(folder, seed, &[side, side, planes], |index| {
        means(1 + index / (side * side), distance(index))
    });
}

fn a_planes_fault_is_not_hidden_by_the_others(folder: &Folder) {
    type Factor = fn(usize) -> f64;
    let faults: [(_, Factor, &[usize], _); 6] = [
        (
            [100, 2],
            |plane| if plane == 1 { 1.2 } else { 0.8 },
            &[1, 2],
            "2 of 2 planes fail; in plane 1, Z_PL",
        ),
        ([150, 20], |plane| if plane == 17 { 0.75 } else { 1.0 }, &[17], "in plane 17, Z_PL has mean"),
        ([60, 4], |plane| if plane == 2 { 0.3 } else { 1.0 }, &[2], "in plane 2, Z_PL has mean"),
        ([60, 12], |plane| if plane == 12 { 9.0 } else { 1.0 }, &[12], "in plane 12, hot spots cover"),
        ([40, 300], |plane| if plane == 7 { 9.0 } else { 1.0 }, &[7], "in plane 7, hot spots cover"),
        (
            [20, 600],
            |plane| if (5..=6).contains(&plane) { 0.5 } else { 1.0 },
            &[5, 6],
            "in planes 5 to 6, Z_PL",
        ),
    ];
    for (size, factor, planes, start) in faults {
        put_cube(folder, 7, size, |plane, _| [4.0 * factor(plane), 20.0]);
        let null = check(folder, "--alpha 0.2");
        let alarm = null["alarm"].as_str().unwrap_or_default();
        assert!(alarm.starts_with(start) && alarm.contains("a wrong alpha"), "{start}: {null}");
        assert_eq!(null["failed_planes"], serde_json::json!(planes));
    }
    put_cube(folder, 7, [100, 5], |plane, distance| {
        [100.0, if plane == 3 && distance < 25.0 { 0.0 } else { 500.0 }]
    });
    assert!(
        check(folder, "--alpha 0.2")["alarm"]
            .as_str()
            .unwrap()
            .starts_with("in plane 3, hot spots lie where")
    );
}

fn empty_cubes_pass_though_some_planes_are_sparse(folder: &Folder) {
    for seed in 0..40 {
        let (size, alpha) = ([[8, 64], [40, 30]][seed % 2], [0.03, 0.2, 1.0][seed % 3]);
        put_cube(folder, seed as u64, size, |plane, _| {
            [alpha, 1.0].map(|share| share * 30.0 / (plane * plane) as f64 + share)
        });
        let null = check(folder, &format!("--alpha {alpha}"));
        assert!(null["alarm"].is_null(), "seed {seed}: {null}");
    }
}

fn a_source_that_fades_with_energy_raises_no_alarm(folder: &Folder) {
    // Without a disc, most of the wider source is too faint to be found, and rightly counts as emission.
    let sources: [(_, &[_]); 2] =
        [([5.0, 25.0, 9.0], &["", "--radius 2.5px"]), ([0.5, 16.0, 14.0], &["--radius 2.5px"])];
    for (seed, ([level, height, width], radii)) in (0..10).zip(sources.into_iter().cycle()) {
        put_cube(folder, seed, [100, 12], |plane, distance| {
            let background = level * 0.43_f64.powi(plane as i32 - 1);
            [
                background + height * 0.56_f64.powi(plane as i32 - 1) * (-(distance / width).powi(2)).exp(),
                5.0 * background,
            ]
        });
        for radius in radii {
            let null = check(folder, &format!("--alpha 0.2 {radius}"));
            assert!(null["alarm"].is_null(), "seed {seed} {radius}: {null}");
        }
    }
}

fn a_modelled_background_is_judged_as_one(folder: &Folder) {
    let background = |plane: usize| 5.03 * 0.4_f64.powi(plane as i32 - 1);
    for (seed, alpha) in (0..).zip([0.001, 0.05, 1.0]) {
        for factor in [1.0, 1.5] {
            put_cube(folder, seed, [100, 14], |plane, _| [factor * background(plane), 0.0]);
            let off: Vec<_> = (0..140_000).map(|index| background(1 + index / 10_000) / alpha).collect();
            folder.put_image("off.fits", &[100, 100, 14], &off);
            let null = check(folder, &format!("--alpha {alpha}"));
            assert_eq!(null["alarm"].is_null(), factor == 1.0, "{alpha}: {null}");
        }
    }
    folder.put_image("off.fits", &[100, 100, 14], &[1e6 + 0.5; 140_000]);
    for alpha in ["1e-20", "1e20"] {
        assert!(check(folder, &format!("--alpha {alpha}"))["alarm"].is_string());
    }
}
