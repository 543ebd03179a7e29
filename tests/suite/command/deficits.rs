//! Places below the background.

use crate::support::{Folder, Written, assert_close, distance};

tests!(Folder: a_model_that_subtracts_too_much_is_found, a_deficit_has_the_chance_of_so_few_counts, an_empty_sky_has_deficits_at_the_stated_rate);

fn a_model_that_subtracts_too_much_is_found(folder: &Folder) {
    let bump = |index, centre| (-distance(80, index, centre).powi(2) / 4.0).exp();
    folder.put_poisson("on.fits", &[80; 2], 1, |index| 50.0 + 100.0 * bump(index, [60.0, 60.0]));
    let model: Vec<_> = (0..6400).map(|index| 50.0 + 300.0 * bump(index, [20.0, 30.0])).collect();
    folder.put_image("model.fits", &[80; 2], &model);
    let job = "--on on.fits --model model.fits --radius 1px,2px --trials 64 --sources spots.fits";
    let json = folder.succeed(job).json;
    assert!(json["lowest"]["z_pl"].as_f64().unwrap() < -30.0 && json["deficits"].is_null());

    let json = folder.succeed(&format!("{job} --deficits")).json;
    let deficit = &json["deficits"][0];
    assert_eq!(
        [&json["deficit_count"], &json["hot_spot_count"], &deficit["x"], &deficit["y"]],
        [1, 1, 20, 30]
    );
    assert_close(&[deficit["z_bi"].as_f64().unwrap()], &[json["lowest"]["z_bi"].as_f64().unwrap()], 1e-5);
    let table = Written::open(&folder.path("spots.fits"), serde_json::Value::Null);
    assert_eq!(table.column("HOT_SPOTS", "x"), [60.0, 20.0]);
    assert!(table.column("HOT_SPOTS", "p_post")[1].is_nan());
}

fn a_deficit_has_the_chance_of_so_few_counts(folder: &Folder) {
    folder.put_image("on.fits", &[4], &[0.0, f64::NAN, 3.0, 0.0]);
    folder.put_image("other.fits", &[4], &[40.0, 1.0, 60.0, 0.5]);
    let poisson = |mean: f64| (-mean).exp() * (1.0 + mean + mean.powi(2) / 2.0 + mean.powi(3) / 6.0);
    // Three or fewer on counts among 63, each at even odds.
    let binomial = (1.0 + 63.0 + 1953.0 + 39_711.0) / 2_f64.powi(63);
    for (background, chances) in [
        ("--model other.fits", [poisson(60.0), (-40_f64).exp()]),
        ("--model other.fits --model-systematic 0.1", [poisson(54.0), (-36_f64).exp()]),
        ("--off other.fits --alpha 1", [binomial, 2_f64.powi(-40)]),
    ] {
        let output = folder.run(&format!("--on on.fits {background} --deficits --json --overwrite"));
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let found: Vec<_> =
            json["deficits"].as_array().unwrap().iter().map(|spot| spot["z_bi"].as_f64().unwrap()).collect();
        assert_close(&found, &chances.map(xsf::ndtri), 1e-5);
    }
}

/// Of a million pixels, 1,350 would pass 3 sigma if counts were continuous. An exact test never passes more.
fn an_empty_sky_has_deficits_at_the_stated_rate(folder: &Folder) {
    for (mean, least) in [(7.0, 750), (400.0, 1000)] {
        folder.put_poisson("on.fits", &[1000; 2], 1, |_| mean);
        folder.put_image("model.fits", &[1000; 2], &vec![mean; 1_000_000]);
        let json =
            folder.succeed("--on on.fits --model model.fits --deficits --threshold 3 --prominence 0").json;
        let count = json["deficit_count"].as_u64().unwrap();
        assert!((least..1460).contains(&count), "{count} at {mean}");
    }
}
