//! What the command says, saves, merges and refuses.

use super::maxima;
use crate::support::{Folder, TAN, counts, image};
use serde_json::{Value, json};

tests!(Folder:
    hot_spots_get_their_chances,
    the_levels_needed_are_those_of_independent_pixels,
    split_runs_merge_to_the_single_run,
    foreign_and_overlapping_maxima_are_refused,
    what_cannot_be_simulated_is_explained,
    a_seed_needs_skies,
    rounded_backgrounds_are_whole,
    an_empty_map_has_no_maxima,
);

const JOB: &str = "--on on.fits --off off.fits --alpha 0.2 --radius 2px";

/// About 4 on counts and 20 off counts in each pixel, with a bright source and a faint one.
fn put_sky(folder: &Folder) -> Vec<f64> {
    let mut on = counts(1, 1600, 9);
    (on[410], on[1230]) = (200.0, 38.0);
    folder.put_fits("on.fits", &[image(-32, &[40, 40], &on).with(TAN)]);
    folder.put_image(
        "off.fits",
        &[40, 40],
        &counts(2, 1600, 5).iter().map(|count| count + 18.0).collect::<Vec<_>>(),
    );
    on
}

fn hot_spots_get_their_chances(folder: &Folder) {
    put_sky(folder);
    let job = format!("{JOB} --threshold 3.5 --prominence 2");
    let local = folder.succeed(&job);
    let (local_map, local_spots) = (local.image("Z_BI"), local.json["hot_spots"].clone());
    let options = format!("{job} --trials 2e3 --seed 5 --save-maxima maxima.fits");
    let written = folder.succeed(&format!("{options} --sources spots.csv --plot map.png"));
    assert_eq!(written.image("Z_BI"), local_map);
    assert_eq!([written.card(0, "TRIALS").unwrap(), written.card(0, "SEED").unwrap()], ["2000", "5"]);

    let (spots, maxima) = (written.json["hot_spots"].as_array().unwrap(), maxima(folder, "maxima.fits"));
    let table = String::from_utf8(folder.get("spots.csv")).unwrap();
    assert!(table.lines().next().unwrap().ends_with(
        "z_bi,p_post,z_post,p_post_err,z_post_err,post_is_bound,z_rescaled,p_post_rescaled,background,flags"
    ));
    for ((spot, local), line) in spots.iter().zip(local_spots.as_array().unwrap()).zip(table.lines().skip(1))
    {
        assert!(local.as_object().unwrap().iter().all(|(key, value)| spot[key] == *value));
        let z = spot["z_bi"].as_f64().unwrap();
        let reaching = maxima.iter().filter(|&&maximum| maximum >= z - 2e-5 * z).count();
        let chance = (reaching + 1) as f64 / 2001.0;
        assert!(
            (spot["p_post"].as_f64().unwrap() / chance - 1.0).abs() < 1e-15
                && line.contains(&format!(",{chance:?},"))
        );
        assert_eq!((&spot["post_is_bound"], line.contains(",True,")), (&json!(reaching == 0), reaching == 0));
        assert_eq!(spot["p_post_err"].is_null(), reaching == 0);
    }
    assert_eq!([&spots[0]["post_is_bound"], &spots[1]["post_is_bound"]], [true, false]);
    assert_eq!(written.json["peak"], spots[0]);

    let text =
        String::from_utf8(folder.run(&format!("{options} --sources spots.fits --overwrite")).stdout).unwrap();
    for words in [
        "p_post <= 5.00e-4, z_post >= 3.29 (a bound",
        "2000 null skies; off pixels",
        "effective number of trials",
        "7408 skies",
    ] {
        assert!(text.contains(words), "{text}");
    }
    let table = crate::support::Written::open(&folder.path("spots.fits"), Value::Null);
    assert_eq!(table.column("HOT_SPOTS", "p_post")[0], 1.0 / 2001.0);
}

fn the_levels_needed_are_those_of_independent_pixels(folder: &Folder) {
    folder.put_image("on.fits", &[10, 10], &[2e7; 100]);
    folder.put_image("off.fits", &[10, 10], &[1e8; 100]);
    let trials = &folder.succeed("--on on.fits --off off.fits --alpha 0.2 --trials 200000").json["trials"];
    let number = |value: &Value| value.as_f64().unwrap();
    assert!((number(&trials["effective_trials"]) - 100.0).abs() < 3.0);
    // scipy's norm.isf of 1 - (1 - p)^(1/100) at 3 sigma, and of p / 100 at 5 sigma.
    let [three, five] = [0, 1].map(|place| &trials["needed"][place]);
    assert!((number(&three["local_z"]) - 4.1973).abs() < 4.0 * number(&three["local_z_err"]));
    assert!((0.007..0.025).contains(&number(&three["local_z_err"])));
    assert!(five["local_z"].is_null() && five["skies_to_tell"] == 34_885_558);
    assert!((number(&five["local_z_at_most"]) - 5.8243).abs() < 1e-3);
}

fn split_runs_merge_to_the_single_run(folder: &Folder) {
    put_sky(folder);
    let run = |options: &str| {
        let mut json = folder.succeed(&format!("{JOB} --threshold 3 {options}")).json;
        json["trials"]["seconds"].take();
        [json["trials"].take(), json["hot_spots"].take()]
    };
    let whole = run("--trials 1000 --save-maxima whole.fits");
    run("--trials 333 --save-maxima first.fits --threads 1");
    run("--trials 600 --first-sky 400 --save-maxima last.fits.gz");
    // Neither the name nor the form of an input matters.
    folder.put_gzipped("off.fits", &folder.get("off.fits"));
    assert_eq!(
        run("--trials 67 --first-sky 333 --merge-maxima last.fits.gz first.fits --save-maxima merged.fits"),
        whole
    );
    assert_eq!(folder.get("merged.fits"), folder.get("whole.fits"));
    assert_eq!(run("--merge-maxima merged.fits"), whole);

    run("--trials 50 --seed 18446744073709551615 --merge-maxima first.fits --save-maxima two.fits");
    let ranges =
        json!([{"seed": 0, "first_sky": 0, "skies": 333}, {"seed": u64::MAX, "first_sky": 0, "skies": 50}]);
    assert_eq!(run("--merge-maxima two.fits")[0]["ranges"], ranges);
}

fn foreign_and_overlapping_maxima_are_refused(folder: &Folder) {
    let mut on = put_sky(folder);
    folder.succeed(&format!("{JOB} --trials 100 --save-maxima first.fits"));
    folder.succeed(&format!("{JOB} --trials 100 --first-sky 99 --save-maxima second.fits"));
    let refuse = |job: &str, options: &str, words: &[&str]| {
        folder.refuse(&format!("{job} --overwrite {options}"), words)
    };
    refuse(JOB, "--merge-maxima first.fits second.fits", &["second.fits", "skies 99 to 99", "overlap"]);
    refuse(JOB, "--merge-maxima first.fits --trials 10", &["overlap", "--first-sky 100"]);
    refuse(JOB, "--merge-maxima on.fits", &["on.fits", "--save-maxima"]);
    refuse(JOB, "--merge-maxima first.fits --save-maxima first.fits", &["replace an input"]);

    folder.put_image("mask.fits", &[40, 40], &counts(3, 1600, 900));
    on.swap(0, 410);
    folder.put_fits("other.fits", &[image(-32, &[40, 40], &on).with(TAN)]);
    for job in [
        JOB.replace("0.2", "0.21"),
        JOB.replace("2px", "2px,3px"),
        JOB.replace("on.fits", "other.fits"),
        JOB.replace("--radius 2px", ""),
        format!("{JOB} --mask mask.fits"),
        format!("{JOB} --alpha-systematic 0.01"),
    ] {
        refuse(&job, "--merge-maxima first.fits", &["first.fits", "other inputs"]);
    }

    let mut bytes = folder.get("first.fits");
    bytes[2890] ^= 1;
    folder.put("first.fits", &bytes);
    refuse(JOB, "--merge-maxima first.fits", &["first.fits", "damaged"]);
}

fn what_cannot_be_simulated_is_explained(folder: &Folder) {
    let mut counts = put_sky(folder);
    counts[83] = 2.5;
    folder.put_image("weighted.fits", &[40, 40], &counts);
    for job in [
        JOB.replace("on.fits", "weighted.fits"),
        JOB.replace("off.fits", "weighted.fits"),
        "--on weighted.fits --ring 2px,4px --acceptance-on 1".into(),
    ] {
        folder.refuse(
            &format!("{job} --trials 10"),
            &["weighted.fits", "x = 3, y = 2", "2.5", "whole events", "raw counts"],
        );
    }
    folder.refuse(&format!("{JOB} --trials 9e14"), &["not enough memory"]);
    for (options, words) in [
        ("--trials 10 --off-pixels ring", "give --ring"),
        ("--trials 0", "at least 1"),
        ("--trials 1.5", "whole number"),
        ("--trials -3", "whole number"),
        ("--save-maxima maxima.fits", "--trials"),
        ("--trials 10 --first-sky 18446744073709551615", "2^62"),
    ] {
        let output = folder.run(&format!("{JOB} {options}"));
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(words),
            "{options}"
        );
    }
}

fn rounded_backgrounds_are_whole(folder: &Folder) {
    put_sky(folder);
    let off = counts(4, 1600, 100_000);
    folder.put_image("off.fits", &[40, 40], &off);
    folder.put_fits(
        "background.fits",
        &[image(-32, &[40, 40], &off.iter().map(|count| 0.2 * count).collect::<Vec<_>>())],
    );
    folder.succeed(&format!("{JOB} --trials 64 --save-maxima off.max"));
    folder.succeed(&format!(
        "{} --trials 64 --save-maxima background.max",
        JOB.replace("--off off", "--background background")
    ));
    assert_eq!(folder.get("off.max"), folder.get("background.max"));
}

fn an_empty_map_has_no_maxima(folder: &Folder) {
    ["on.fits", "off.fits"].iter().for_each(|name| folder.put_image(name, &[9, 9], &[0.0; 81]));
    for job in [JOB, "--on on.fits --ring 2px,4px --acceptance-on 1"] {
        let written =
            folder.succeed(&format!("{job} --trials 8000 --save-maxima maxima.fits --plot map.png"));
        assert!(written.json["peak"].is_null() && written.json["trials"]["effective_trials"].is_null());
        assert_eq!(maxima(folder, "maxima.fits"), [f64::NEG_INFINITY; 8000]);
    }
}

fn a_seed_needs_skies(folder: &Folder) {
    for options in ["--seed 3", "--seed 3 --merge-maxima maxima.fits"] {
        folder.misuse(&format!("{JOB} {options}"), "--trials");
    }
}
