//! Counts against a background model, with answers from the formulas themselves.

use crate::support::{Folder, Written, assert_close, image, ring_sums};

tests!(Folder:
    pixels_and_discs_have_the_cash_and_poisson_values,
    errors_and_limits_follow_the_likelihood,
    counts_where_the_model_is_zero_are_counted_and_left_out,
    a_systematic_moves_the_model,
    a_model_of_one_plane_suits_the_sum_of_a_cube,
    the_background_check_knows_a_model,
    bad_models_are_refused,
    one_measurement_or_a_table,
);

const MODEL: &str = "--on on.fits --model model.fits";

fn cash(n_on: f64, model: f64) -> f64 {
    let term = if n_on == 0.0 { 0.0 } else { n_on * (n_on / model).ln() };
    (2.0 * (term - n_on + model)).max(0.0).sqrt().copysign(n_on - model)
}

fn poisson_z(n_on: f64, model: f64) -> f64 {
    match xsf::gammainc(n_on, model) {
        _ if n_on == 0.0 => f64::NEG_INFINITY,
        chance if chance < 0.5 => -xsf::ndtri(chance),
        _ => xsf::ndtri(xsf::gammaincc(n_on, model)),
    }
}

#[track_caller]
pub(super) fn assert_against_model(written: &Written, n_on: &[f64], model: &[f64]) {
    for (name, statistic) in [("Z_PL", cash as fn(_, _) -> _), ("Z_BI", poisson_z)] {
        let exact = |(&n_on, &model): (&f64, &f64)| if n_on.is_nan() { n_on } else { statistic(n_on, model) };
        assert_close(&written.image(name), &n_on.iter().zip(model).map(exact).collect::<Vec<_>>(), 1e-5);
    }
}

/// An empty sky whose model falls by `decades` across the map. Returns the counts and the model.
fn put_sky(folder: &Folder, side: usize, level: f64, decades: f64) -> [Vec<f64>; 2] {
    let mean =
        |index| f64::from((level * 10_f64.powf(-decades * (index % side) as f64 / side as f64)) as f32);
    let model: Vec<_> = (0..side * side).map(mean).collect();
    folder.put_fits("model.fits", &[image(-32, &[side; 2], &model)]);
    [folder.put_poisson("on.fits", &[side; 2], 1, mean), model]
}

fn pixels_and_discs_have_the_cash_and_poisson_values(folder: &Folder) {
    let [on, model] = put_sky(folder, 50, 1e4, 9.0);
    let written = folder.succeed(&format!("{MODEL} --verify --maps all"));
    assert_against_model(&written, &on, &model);
    assert_eq!(written.image("BACKGROUND"), model);
    assert!(["N_OFF", "ALPHA"].iter().all(|name| written.image(name).iter().all(|value| value.is_nan())));
    assert_eq!(
        (&written.json["test"], written.card("Z_BI", "TEST")),
        (&"poisson".into(), Some("poisson".into()))
    );
    assert!(written.json["peak"]["alpha"].is_null() && written.json["peak"]["background"].is_f64());

    let written = folder.succeed(&format!("{MODEL} --verify --radius 3px"));
    let [on, model] = [on, model].map(|values| ring_sums(50, [0, 3], &values));
    assert_against_model(&written, &on, &model);
}

fn errors_and_limits_follow_the_likelihood(folder: &Folder) {
    let [on, model] = put_sky(folder, 20, 1e3, 6.0);
    let written = folder.succeed(&format!("{MODEL} --maps all --limit-sigma 3"));
    let [low, high, limit] = ["ERR_LO", "ERR_HI", "UPPER_LIMIT"].map(|name| written.image(name));
    for (index, &n_on) in on.iter().enumerate() {
        let means = [n_on + high[index], model[index] + limit[index]];
        assert_close(&means.map(|mean| cash(n_on, mean)), &[-1.0, -3.0], 1e-4);
        // With no counts, the mean is at its bound of 0 already.
        let (found, exact) =
            if n_on > 0.0 { (cash(n_on, n_on - low[index]), 1.0) } else { (low[index], 0.0) };
        assert_close(&[found], &[exact], 1e-4);
    }
}

fn counts_where_the_model_is_zero_are_counted_and_left_out(folder: &Folder) {
    folder.put_image("on.fits", &[6], &[3.0, 4.0, 1.0, 0.0, 2.0, 9.0]);
    folder.put_image("model.fits", &[6], &[0.0, 1e-17, -1e-17, 0.0, 1.5, f64::NAN]);
    for discs in ["", "--radius 2px"] {
        let output = folder.run(&format!("{MODEL} {discs} --json --overwrite"));
        assert!(String::from_utf8_lossy(&output.stderr).contains("8 counts lie where the model is 0"));
        let written =
            Written::open(&folder.path("significance.fits"), serde_json::from_slice(&output.stdout).unwrap());
        assert_eq!(written.json["counts_without_model"], 8.0);
        assert_against_model(&written, &[f64::NAN, f64::NAN, f64::NAN, f64::NAN, 2.0, f64::NAN], &[1.5; 6]);
    }
}

fn a_systematic_moves_the_model(folder: &Folder) {
    folder.put_image("on.fits", &[3], &[150.0, 105.0, 50.0]);
    folder.put_image("model.fits", &[3], &[100.0; 3]);
    let written = folder.succeed(&format!("{MODEL} --model-systematic 0.1 --verify"));
    assert_close(&written.image("Z_PL"), &[cash(150.0, 110.0), 0.0, cash(50.0, 90.0)], 1e-5);
    assert_close(&written.image("Z_BI"), &[150.0, 105.0, 50.0].map(|n_on| poisson_z(n_on, 110.0)), 1e-5);
    assert_eq!([&written.json["model_systematic"], &written.json["alpha_systematic"]], [0.1, 0.0]);
    folder.misuse(&format!("{MODEL} --alpha-systematic 0.1"), "give --model-systematic");
    folder.misuse("--on on.fits --off on.fits --alpha 1 --model-systematic 0.1", "give --alpha-systematic");
}

fn a_model_of_one_plane_suits_the_sum_of_a_cube(folder: &Folder) {
    let planes = [[1.0, 4e11, 2.0], [2.0, 3e11, f64::NAN], [4.0, 3e11 + 2e6, 1.0]];
    folder.put_image("on.fits", &[3, 1, 3], planes.as_flattened());
    folder.put_image("model.fits", &[3, 1], &[5.0, 1e12, 3.0]);
    let written = folder.succeed(&format!("{MODEL} --sum-planes"));
    // The model does not say how much of it belongs to a plane that has no data.
    assert_close(&written.image("Z_PL"), &[cash(7.0, 5.0), 2.0, f64::NAN], 1e-5);
    folder.refuse(&format!("{MODEL} --overwrite"), &["model.fits", "one plane", "--sum-planes"]);
}

fn the_background_check_knows_a_model(folder: &Folder) {
    for level in [0.02, 2.0, 500.0] {
        let [_, model] = put_sky(folder, 200, level, 1.0);
        let check = &folder.succeed(&format!("{MODEL} --radius 2px")).json["null"];
        assert!(check["alarm"].is_null() && check["is_off"] == false, "{level}: {check}");
        let too_high: Vec<_> = model.iter().map(|mean| 2.0 * mean).collect();
        folder.put_image("model.fits", &[200; 2], &too_high);
        let alarm = folder.succeed(&format!("{MODEL} --radius 2px")).json["null"]["alarm"].to_string();
        assert!(alarm.contains("a model of the wrong level; the counts suggest 0."), "{level}: {alarm}");
    }
}

fn bad_models_are_refused(folder: &Folder) {
    folder.put_image("on.fits", &[2, 2], &[1.0; 4]);
    for (model, words) in [
        (image(-32, &[2, 2], &[1.0, -0.25, 1.0, 1.0]), "pixel x = 1, y = 0: the model -0.25 is negative"),
        (image(-32, &[2, 2], &[1.0, 1e30, 1.0, 1.0]), "the model is over the limit"),
        (image(-32, &[4, 1], &[1.0; 4]), "the shape"),
        (image(-32, &[2, 2], &[1.0; 4]).with("BUNIT='s-1 sr-1'"), "needs counts"),
        (image(-32, &[2, 2], &[1.0; 4]).with("EXTNAME='COUNTS_OFF'"), "suits --off"),
    ] {
        folder.put_fits("model.fits", &[model]);
        folder.refuse(MODEL, &["model.fits", words]);
    }
    for (others, words) in [
        ("--alpha 1", "cannot be used with --alpha"),
        ("--ring 1px,2px", "give it as --acceptance-on"),
        ("--radius 1px --off-pixels ring", "no effect"),
    ] {
        folder.misuse(&format!("{MODEL} {others}"), words);
    }
}

fn one_measurement_or_a_table(folder: &Folder) {
    let json =
        |arguments| serde_json::from_slice::<serde_json::Value>(&folder.run(arguments).stdout).unwrap();
    folder.put("rows.csv", b"n_on,model\n9,1.5\n");
    let table = json("point --table rows.csv --json");
    for found in [&json("point --on 9 --model 1.5 --json"), &table["rows"][0]] {
        let values = ["z_pl", "z_bi", "excess"].map(|key| found[key].as_f64().unwrap());
        assert_close(&values, &[cash(9.0, 1.5), poisson_z(9.0, 1.5), 7.5], 1e-6);
        assert!(found["z_sb"].is_null() && found["alpha"].is_null());
    }
    folder.refuse("point --on 9 --model 0", &["the model must be from"]);
    folder.misuse("point --on 9 --model 1 --alpha 1", "cannot be used with");
    // Beside off counts, the column is a label.
    folder.put("rows.csv", b"n_on,n_off,alpha,model\n9,3,0.5,7\n");
    assert_eq!(json("point --table rows.csv --json")["rows"][0]["excess"], 7.5);
}
