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
