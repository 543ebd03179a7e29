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
);

/// `means` gives those of on and off at a column and a row.
fn put_sky(folder: &Folder, side: usize, means: impl Fn(f64, f64) -> [f64; 2]) {
    let mut random = StdRng::seed_from_u64(7);
    for (part, name) in ["on.fits", "off.fits"].into_iter().enumerate() {
        let mut draw = |mean: f64| Poisson::new(mean).map_or(mean, |counts| counts.sample(&mut random));
        let counts: Vec<_> = (0..side * side)
            .map(|index| draw(means((index % side) as f64, (index / side) as f64)[part]))
            .collect();
        folder.put_image(name, &[side, side], &counts);
    }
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

/// `means` gives those of on and off in a plane, counted from 1.
fn put_cube(folder: &Folder, seed: u64, axes: [usize; 3], means: impl Fn(usize) -> [f64; 2]) {
    let (mut random, pixels) = (StdRng::seed_from_u64(seed), axes[0] * axes[1]);
    for (part, name) in ["on.fits", "off.fits"].into_iter().enumerate() {
        let draw = |index| Poisson::new(means(1 + index / pixels)[part]).unwrap().sample(&mut random);
        folder.put_image(name, &axes, &(0..pixels * axes[2]).map(draw).collect::<Vec<_>>());
    }
}

fn a_planes_fault_is_not_hidden_by_the_others(folder: &Folder) {
    type Factor = fn(usize) -> f64;
    let faults: [(_, Factor, _); 4] = [
        ([100, 100, 2], |plane| if plane == 1 { 1.2 } else { 0.8 }, "in plane 1, Z_PL has mean"),
        ([150, 150, 20], |plane| if plane == 17 { 0.75 } else { 1.0 }, "in plane 17, Z_PL has mean"),
        ([60, 60, 12], |plane| if plane == 12 { 9.0 } else { 1.0 }, "in plane 12, hot spots cover"),
        ([30, 30, 128], |plane| if (5..=6).contains(&plane) { 0.5 } else { 1.0 }, "in planes 5 to 6, Z_PL"),
    ];
    for (axes, factor, start) in faults {
        put_cube(folder, 7, axes, |plane| [4.0 * factor(plane), 20.0]);
        let null = check(folder, "--alpha 0.2");
        assert!(null["alarm"].as_str().is_some_and(|alarm| alarm.starts_with(start)), "{start}: {null}");
    }
}

fn empty_cubes_pass_though_some_planes_are_sparse(folder: &Folder) {
    for seed in 0..40 {
        let (axes, alpha) = ([[8, 8, 64], [40, 40, 30]][seed % 2], [0.03, 0.2, 1.0][seed % 3]);
        put_cube(folder, seed as u64, axes, |plane| {
            [alpha, 1.0].map(|share| share * 30.0 / (plane * plane) as f64 + share)
        });
        let null = check(folder, &format!("--alpha {alpha}"));
        assert!(null["alarm"].is_null(), "seed {seed}: {null}");
    }
}
