//! One measurement. tests/interop checks Z_N, Z_P and the Gamma posterior against mpmath.

use super::{json, numbers, text};
use crate::support::{Folder, assert_close};
use clap::ValueEnum;
use skymap::stats::Recipe;

tests!(Folder:
    all_96_published_values,
    a_background_with_its_error_is_counts_and_tau,
    undefined_recipes_do_not_stop_the_others,
    tiny_chances_are_printed_from_their_logarithm,
    every_recipe_rises_with_n_on_at_any_size,
    bad_values_are_refused,
);

/// The cases of Linnemann's talk (Banff, 2010), as printed and as recomputed.
fn all_96_published_values(folder: &Folder) {
    let mut table = csv::Reader::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/data/recipes.csv")).unwrap();
    let rows: Vec<(f64, f64, f64, String, f64, f64)> = table.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 96);
    for case in rows.chunks(12) {
        let (n_on, n_off, tau, ..) = case[0];
        let found = json(folder, &format!("point --on {n_on} --off {n_off} --tau {tau}"));
        for (.., recipe, _, recomputed) in case {
            assert!((found[recipe].as_f64().unwrap() - recomputed).abs() < 1e-5, "{recipe} of {found}");
        }
    }
}

fn a_background_with_its_error_is_counts_and_tau(folder: &Folder) {
    let keys = ["n_off", "tau", "z_bi", "z_n", "excess", "err_lo", "err_hi", "upper_limit"];
    let counts = numbers(&json(folder, "point --on 2 --off 50 --alpha 0.2"), keys);
    assert_close(&counts[4..], &[-8.0, 1.909058, 2.182019, -3.094283], 1e-6);
    for background in
        [format!("--background 10 --background-error {}", 2_f64.sqrt()), "--background 10 --tau 5".into()]
    {
        assert_close(&numbers(&json(folder, &format!("point --on 2 {background}")), keys), &counts, 1e-9);
    }
}

fn undefined_recipes_do_not_stop_the_others(folder: &Folder) {
    let found = json(folder, "point --on 5 --off 0 --alpha 0.2");
    assert_eq!(
        found["undefined"],
        serde_json::json!(["z_n", "z_bo", "z_p", "z_sb", "z_p_shifted", "z_sb_shifted"])
    );
    assert_close(
        &numbers(&found, ["z_sb", "z_pl", "z_bi", "p_bi"]),
        &[f64::NAN, 4.232917988, 3.654980381, 6_f64.powi(-5)],
        1e-9,
    );
    let lines = text(folder, "point --on 5 --off 0 --alpha 0.2");
    assert!(lines.lines().any(|line| line.starts_with("z_sb ") && line.contains("undefined")));
    assert_eq!(numbers(&json(folder, "point --on 0 --off 0 --alpha 1"), ["z_pl", "p_bi"]), [0.0, 1.0]);
}

fn tiny_chances_are_printed_from_their_logarithm(folder: &Folder) {
    // 6 to the power of -1000.
    assert!(text(folder, "point --on 1000 --off 0 --alpha 0.2").contains("p = 7.06e-779"));
}

fn every_recipe_rises_with_n_on_at_any_size(_: &Folder) {
    for recipe in Recipe::value_variants() {
        for (n_off, alpha) in [0.001, 1.0, 30.0, 1e6, 1e15]
            .into_iter()
            .flat_map(|n_off| [1e-20, 1e-6, 0.2, 50.0, 1e20].map(|alpha| (n_off, alpha)))
        {
            let z = [0.001, 1.0, 7.0, 1e3, 1e9, 1e15].map(|n_on| recipe.z(n_on, n_off, alpha));
            // The variances of these two grow with n_on, so far below the background they need not rise.
            let may_fall = matches!(recipe, Recipe::ZNn | Recipe::ZBin);
            let rises =
                z.array_windows().all(|[z, next]| *next >= z - 1e-9 * z.abs() || (may_fall && *z < 0.0));
            assert!(rises && z.iter().all(|z| z.is_finite()), "{recipe} at {n_off}, {alpha}: {z:?}");
        }
    }
}

fn bad_values_are_refused(folder: &Folder) {
    for (arguments, words) in [
        ("--on -1 --off 5 --alpha 1", "n_on"),
        ("--on 1 --off nan --alpha 1", "n_off"),
        ("--on 1 --off 1e16 --alpha 1", "1e15"),
        ("--on 1 --off 5 --tau 0", "alpha and tau"),
        ("--on 1 --background 3 --background-error 0", "positive"),
        ("--on 1 --background 0.01 --background-error 1", "30 times"),
    ] {
        folder.refuse(&format!("point {arguments}"), &[words]);
    }
    for arguments in
        ["", "--on 1 --off 5", "--on 1 --off 5 --alpha 1 --tau 1", "--on 1 --off 5 --background-error 1"]
    {
        assert_eq!(folder.run(&format!("point {arguments}")).status.code(), Some(2), "{arguments}");
    }
}
