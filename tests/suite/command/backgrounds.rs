//! Every way to give the background.

use crate::support::{Folder, counts, empty_primary, image};

tests!(Folder: all_forms_of_alpha_agree, background_is_alpha_times_n_off, dataset_with_both_masks, units_of_acceptances_are_converted,
    bad_factors_are_named);

const AXES: [usize; 2] = [9, 7];

/// Writes acceptances with a 0 in each, and returns their ratio.
fn put_acceptances(folder: &Folder) -> Vec<f64> {
    let [on, off] = [7, 8].map(|seed| counts(seed, 63, 9));
    let alpha: Vec<_> =
        on.iter().zip(&off).map(|(on, off)| if on * off == 0.0 { f64::NAN } else { on / off }).collect();
    assert!(on.contains(&0.0) && off.contains(&0.0));
    folder.put_image("acc_on.fits", &AXES, &on);
    folder.put_image("acc_off.fits", &AXES, &off);
    let or_zero = |value: f64| if value.is_nan() { 0.0 } else { value };
    folder.put_image("alpha.fits", &AXES, &alpha.iter().map(|&alpha| or_zero(alpha)).collect::<Vec<_>>());
    folder.put_image("tau.fits", &AXES, &alpha.iter().map(|&alpha| or_zero(1.0 / alpha)).collect::<Vec<_>>());
    alpha
}

fn all_forms_of_alpha_agree(folder: &Folder) {
    let [on, off] = folder.put_pair(&AXES);
    let alpha = put_acceptances(folder);
    let run = |how| folder.succeed(&format!("--on on.fits --off off.fits {how}"));
    for how in ["--tau 4", "--alpha 2.5e-1", "--acceptance-on 3 --acceptance-off 12"] {
        run(how).assert_significances(&on, &off, |_| 0.25);
    }
    for how in
        ["--alpha alpha.fits", "--tau tau.fits", "--acceptance-on acc_on.fits --acceptance-off acc_off.fits"]
    {
        run(how).assert_significances(&on, &off, |index| alpha[index]);
    }
    run("--acceptance-on alpha.fits --acceptance-off 2")
        .assert_significances(&on, &off, |index| alpha[index] / 2.0);
    run("--acceptance-on 2 --acceptance-off tau.fits")
        .assert_significances(&on, &off, |index| alpha[index] * 2.0);
}

fn background_is_alpha_times_n_off(folder: &Folder) {
    let [on, off] = folder.put_pair(&AXES);
    let alpha = put_acceptances(folder);
    for (how, alpha) in [("0.2", vec![0.2; 63]), ("alpha.fits", alpha)] {
        let background: Vec<_> = off
            .iter()
            .zip(&alpha)
            .map(|(off, alpha)| if alpha.is_nan() { 1.0 } else { off * alpha })
            .collect();
        folder.put_image("background.fits", &AXES, &background);
        let written = folder.succeed(&format!("--on on.fits --background background.fits --alpha {how}"));
        written.assert_significances(&on, &off, |index| alpha[index]);
    }
}

fn dataset_with_both_masks(folder: &Folder) {
    let part = |name, bitpix, values: [f64; 5]| {
        image(bitpix, &[5, 1, 1], &values).with(&format!("EXTNAME='{name}'"))
    };
    let mut hdus = vec![
        empty_primary(),
        part("COUNTS", -32, [4.0; 5]),
        part("MASK_SAFE", 64, [0.0, 1.0, 1.0, 1.0, 1.0]),
        part("MASK_FIT", 64, [1.0, 0.0, 1.0, 1.0, 1.0]),
        part("COUNTS_OFF", -32, [5.0, 5.0, 5.0, 5.0, -1e-7]),
        part("ACCEPTANCE", -32, [2.0; 5]),
        part("ACCEPTANCE_OFF", -32, [8.0; 5]),
    ];
    folder.put_fits("dataset.fits", &hdus);
    folder.put_fits("mask.fits", &[image(8, &[5, 1], &[1.0, 1.0, 0.0, 7.0, 1.0])]);
    let written = folder.succeed("--dataset dataset.fits --mask mask.fits");
    written.assert_significances(&[4.0; 5], &[f64::NAN, f64::NAN, f64::NAN, 5.0, 0.0], |_| 0.25);

    hdus.pop();
    folder.put_fits("dataset.fits", &hdus);
    folder.refuse("--dataset dataset.fits --overwrite", &["dataset.fits", "no HDU ACCEPTANCE_OFF"]);
}

fn bad_factors_are_named(folder: &Folder) {
    folder.put_image("good.fits", &[2, 1], &[1.0, 2.0]);
    folder.put_image("bad.fits", &[2, 1], &[1.0, -3.0]);
    for how in [
        "--off good.fits --acceptance-on bad.fits --acceptance-off good.fits",
        "--off good.fits --acceptance-on good.fits --acceptance-off bad.fits",
        "--off good.fits --acceptance-on bad.fits --acceptance-off bad.fits",
        "--off good.fits --tau bad.fits",
        "--background bad.fits --alpha 0.5",
        "--background good.fits --alpha bad.fits",
    ] {
        folder.refuse(
            &format!("--on good.fits {how}"),
            &["error: bad.fits: pixel x = 1, y = 0", "-3 is negative"],
        );
    }
}

fn units_of_acceptances_are_converted(folder: &Folder) {
    folder.put_image("counts.fits", &[1, 1], &[3.0]);
    let put =
        |name, unit| folder.put_fits(name, &[image(-32, &[1, 1], &[2.0]).with(&format!("BUNIT='{unit}'"))]);
    let job =
        "--on counts.fits --off counts.fits --acceptance-on a.fits --acceptance-off b.fits --maps alpha";
    for (on, off, alpha) in [
        ("h", "s", 3600.0),
        ("m2 s", "s*cm**2", 1e4),
        ("apples", "Apples", 1.0),
        ("s", "", 1.0),
        ("10**-2", "", 0.01),
        ("%", "1", 0.01),
        ("10**4 cm2 s", "m2 s", 1.0),
        ("h s-1", "", 3600.0),
        ("1", "min / s", 1.0 / 60.0),
    ] {
        put("a.fits", on);
        put("b.fits", off);
        assert_eq!(folder.succeed(job).image("ALPHA"), [f64::from(alpha as f32)], "{on} over {off}");
    }
    put("a.fits", "m2 s");
    put("b.fits", "s");
    folder.refuse(&format!("{job} --overwrite"), &["a.fits and b.fits", "'m2 s' against 's'"]);
}
