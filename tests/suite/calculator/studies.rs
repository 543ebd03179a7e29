//! Coverage and power.

use super::{json, numbers, text};
use crate::support::{Folder, assert_close};
use clap::ValueEnum;
use skymap::calculator::{Study, coverage, power};
use skymap::stats::Recipe;

tests!(Folder:
    published_coverage_and_power,
    every_recipe_matches_the_double_sum,
    z_bi_never_overstates_and_others_do,
    huge_claims_and_backgrounds,
    the_needed_signal_and_exposure_have_their_power,
    pictures_are_drawn,
    bad_studies_are_refused,
);

fn column(found: &serde_json::Value, key: &str) -> Vec<f64> {
    found["results"].as_array().unwrap().iter().map(|result| result[key].as_f64().unwrap()).collect()
}

fn published_coverage_and_power(folder: &Folder) {
    for (arguments, key, exact, tolerance) in [
        ("coverage --background 10 --tau 1 --claim 5", "z_true", [5.3595, 4.9366], 2e-5),
        ("coverage --background 1 --alpha 0.2 --claim 3", "z_true", [3.3415, 2.9281], 2e-5),
        ("power --background 10 --signal 20 --tau 1 --claim 5", "power", [0.02094, 0.03393], 5e-6),
        ("power --background 3 --signal 15 --tau 5 --claim 5", "power", [0.42798, 0.47192], 5e-6),
    ] {
        assert_close(&column(&json(folder, arguments), key)[..2], &exact, tolerance);
    }
}

fn every_recipe_matches_the_double_sum(_: &Folder) {
    let poisson = |mean: f64, counts: u32| -> Vec<f64> {
        (0..counts)
            .map(f64::from)
            .map(|count| (count * mean.ln() - mean - xsf::gammaln(count + 1.0)).exp())
            .collect()
    };
    // The second has off counts on two pages of the staircase.
    for (background, tau, claim, [ons, offs]) in
        [(0.7, 1.0, 3.0, [70, 20]), (6.0, 42.0, 2.0, [45, 370]), (9.0, 0.15, 4.0, [130, 18])]
    {
        for &recipe in Recipe::value_variants() {
            let study = Study {
                recipes: vec![recipe],
                backgrounds: vec![background],
                taus: vec![tau],
                claims: vec![claim],
            };
            let outcomes = (0..offs).flat_map(|n_off| (0..ons).map(move |n_on| [n_on, n_off]));
            let reaching: Vec<_> = outcomes
                .filter(|&[n_on, n_off]| recipe.z(n_on.into(), n_off.into(), 1.0 / tau) >= claim - 1e-12)
                .collect();
            for found in power(&study, &[0.0, 4.0], &()).unwrap() {
                let (on, off) = (poisson(background + found.signal, ons), poisson(tau * background, offs));
                let exact: f64 =
                    reaching.iter().map(|&[n_on, n_off]| on[n_on as usize] * off[n_off as usize]).sum();
                assert!((found.power / exact - 1.0).abs() < 1e-8, "{found:?}, not {exact}");
            }
        }
    }
}

fn z_bi_never_overstates_and_others_do(folder: &Folder) {
    for claim in [3.0, 5.0] {
        let lowest = |recipe: &str, count: usize| {
            let found = json(
                folder,
                &format!(
                    "coverage --background 0.5:1000:{count} --tau 0.1:20:{count} --claim {claim} --recipes {recipe}"
                ),
            );
            assert_eq!(column(&found, "z_true").len(), count * count);
            column(&found, "z_true").into_iter().fold(f64::MAX, f64::min)
        };
        assert!(lowest("z_bi", 50) > claim);
        assert!(lowest("z_n", 6) < claim - 0.5 && lowest("z_sb", 6) < claim - 1.5);
    }
}

fn huge_claims_and_backgrounds(_: &Folder) {
    let z_true = |background, tau, claim| {
        let study = Study {
            recipes: Recipe::RECOMMENDED.into(),
            backgrounds: vec![background],
            taus: vec![tau],
            claims: vec![claim],
        };
        coverage(&study, &()).unwrap().iter().map(|result| result.z_true).collect::<Vec<_>>()
    };
    assert_close(&z_true(1e6, 3.0, 5.0), &[5.0; 2], 3e-4);
    assert_close(&z_true(1e5, 1.0, 60.0), &[60.0; 2], 3e-3);
    // Nearly all the chance is in the least outcome that reaches the claim with no off count.
    let [least_for_bi, mean] = [295.0, 1e-9_f64];
    let ln_chance = least_for_bi * mean.ln() - xsf::gammaln(least_for_bi + 1.0);
    assert!(
        Recipe::ZBi.z(least_for_bi, 0.0, 1.0) >= 20.01 && Recipe::ZBi.z(least_for_bi - 1.0, 0.0, 1.0) < 20.01
    );
    assert_close(&z_true(mean, 1.0, 20.01)[..1], &[-xsf::ndtri_exp(ln_chance)], 1e-9);
}

fn the_needed_signal_and_exposure_have_their_power(folder: &Folder) {
    let found = json(folder, "power --background 10 --signal 20 --tau 2");
    assert_eq!(found["needed"].as_array().unwrap().len(), 4);
    for needed in found["needed"].as_array().unwrap() {
        let ([signal, power], factor) =
            (numbers(needed, ["signal", "power"]), needed["exposure"][0].as_f64().unwrap());
        for (background, signal) in [(10.0, signal), (10.0 * factor, 20.0 * factor)] {
            let again = format!(
                "power --background {background} --signal {signal} --tau 2 --recipes {}",
                needed["recipe"].as_str().unwrap()
            );
            assert_close(&column(&json(folder, &again), "power"), &[power], 1e-7);
        }
    }
    assert_eq!(column(&json(folder, "power --background 10 --tau 2 --power 0.8"), "power"), [0.8; 2]);
    assert!(text(folder, "power --background 10 --signal 0 --tau 2").contains("out of reach"));
}

fn pictures_are_drawn(folder: &Folder) {
    for arguments in [
        "coverage --background 1:100:5 --tau 5,1,1 --recipes z_bi,z_sb --claim 3,5",
        "coverage --background 10 --tau 1 --recipes z_pl",
        "power --background 3,10 --signal 15 --tau 5",
        "power --background 1e-9 --tau 1 --recipes z_bi",
    ] {
        text(folder, &format!("{arguments} --plot study.png --overwrite"));
        assert!(folder.get("study.png").starts_with(b"\x89PNG"));
        folder.refuse(&format!("{arguments} --plot study.png"), &["--overwrite"]);
    }
}

fn bad_studies_are_refused(folder: &Folder) {
    for (arguments, words) in [
        ("coverage --background 0 --tau 1", "the background"),
        ("coverage --background -1:5 --tau 1", "the background"),
        ("coverage --background 1 --alpha 0", "tau"),
        ("coverage --background 1e9 --tau 20", "tau times"),
        ("coverage --background 1 --tau 1 --claim 0", "the claim"),
        ("coverage --background 1:2:10000 --tau 1:2:10000", "combinations"),
        ("power --background 1 --tau 1 --signal -1", "the signal"),
        ("power --background 1 --tau 1 --power 90", "the power"),
    ] {
        folder.refuse(&arguments.replace(" -1:", "=-1:"), &[words]);
    }
}
