//! Maps in which alpha is missing wherever there are no off counts, as gammapy leaves them.

use crate::support::{Folder, assert_close, distance, empty_primary, image, poisson, table};

tests!(Folder:
    every_form_gives_the_values_of_the_whole_map,
    a_varying_alpha_is_taken_from_the_neighbours,
    healpix_and_a_plane_with_no_off_counts,
    null_skies_are_those_of_the_whole_map,
    no_exposure_stays_no_data,
    a_narrow_strip_with_no_exposure_makes_no_source,
    fft_noise_is_no_data,
);

const SIDE: usize = 80;
const AXES: [usize; 2] = [SIDE; 2];
const NAN: f64 = f64::NAN;
const JOB: &str = "--on on.fits --radius 4px --off-pixels independent";

/// Returns the off counts.
fn put_sky(folder: &Folder, mean_off: f64, alpha: impl Fn(usize) -> f64) -> Vec<f64> {
    let source = |index| f64::from(distance(SIDE, index, [40.0; 2]) < 4.0);
    folder.put_poisson("on.fits", &AXES, 1, |index| alpha(index) * mean_off + source(index));
    folder.put_poisson("off.fits", &AXES, 2, |_| mean_off)
}

fn where_counted(off: &[f64], value: impl Fn(usize) -> f64, otherwise: f64) -> Vec<f64> {
    (0..off.len()).map(|index| if off[index] > 0.0 { value(index) } else { otherwise }).collect()
}

fn every_form_gives_the_values_of_the_whole_map(folder: &Folder) {
    for mean_off in [0.01, 0.9, 3.0, 6.0] {
        let off = put_sky(folder, mean_off, |_| 0.25);
        let exact = folder.succeed(&format!("{JOB} --off off.fits --alpha 0.25")).image("Z_PL");
        folder.put_image("zero.fits", &AXES, &where_counted(&off, |_| 0.25, 0.0));
        folder.put_image("nan.fits", &AXES, &where_counted(&off, |_| 0.25, NAN));
        folder.put_image("tau.fits", &AXES, &where_counted(&off, |_| 4.0, NAN));
        folder.put_image("background.fits", &AXES, &where_counted(&off, |index| off[index] / 4.0, 0.0));
        for form in [
            "--off off.fits --alpha zero.fits",
            "--off off.fits --alpha nan.fits",
            "--off off.fits --tau tau.fits",
            "--off off.fits --acceptance-on 1 --acceptance-off tau.fits",
            "--background background.fits --alpha zero.fits",
        ] {
            assert_close(&folder.succeed(&format!("{JOB} {form} --verify")).image("Z_PL"), &exact, 1e-5);
        }
    }
}

fn a_varying_alpha_is_taken_from_the_neighbours(folder: &Folder) {
    let alpha = |index| 0.1 + 0.005 * distance(SIDE, index, [10.0, 20.0]);
    let off = put_sky(folder, 0.5, alpha);
    folder.put_image("whole.fits", &AXES, &(0..off.len()).map(alpha).collect::<Vec<_>>());
    folder.put_image("lost.fits", &AXES, &where_counted(&off, alpha, 0.0));
    let [exact, found] = ["whole", "lost"]
        .map(|name| folder.succeed(&format!("{JOB} --off off.fits --alpha {name}.fits")).image("Z_PL"));
    assert_close(&found, &exact, 0.02);
}

fn healpix_and_a_plane_with_no_off_counts(folder: &Folder) {
    let put = |name, values: &[f64]| {
        let planes = table(3072, &[("CHANNEL1", 'E', &values[..3072]), ("CHANNEL2", 'E', &values[3072..])]);
        folder.put_fits(
            name,
            &[empty_primary(), planes.with("PIXTYPE='HEALPIX'; NSIDE=16; ORDERING='NESTED'")],
        );
    };
    let off = poisson(1, 6144, |index| if index < 3072 { 0.7 } else { 0.0 });
    put("on.fits", &poisson(2, 6144, |index| if index < 3072 { 0.35 } else { 0.002 }));
    put("off.fits", &off);
    put("alpha.fits", &where_counted(&off, |_| 0.5, 0.0));
    for options in ["", "--radius 9 --off-pixels independent"] {
        let [exact, found] = ["0.5", "alpha.fits"].map(|alpha| {
            let written = folder.succeed(&format!("--on on.fits --off off.fits --alpha {alpha} {options}"));
            ["CHANNEL1", "CHANNEL2"].map(|plane| written.column("Z_PL", plane)).concat()
        });
        assert_close(&found, &exact, 1e-5);
    }
}

fn null_skies_are_those_of_the_whole_map(folder: &Folder) {
    let off = put_sky(folder, 0.9, |_| 0.25);
    folder.put_image("alpha.fits", &AXES, &where_counted(&off, |_| 0.25, 0.0));
    let [exact, found] = ["0.25", "alpha.fits"].map(|alpha| {
        folder
            .succeed(&format!("{JOB} --off off.fits --alpha {alpha} --trials 200 --save-maxima maxima.fits"));
        crate::support::Written::open(&folder.path("maxima.fits"), ().into()).image("SKY_MAXIMA")
    });
    assert_close(&found, &exact, 1e-5);
}

/// The on map has counts where the off map has no exposure.
fn no_exposure_stays_no_data(folder: &Folder) {
    let is_outside = |index| index % SIDE >= 40;
    for (mean_off, loses_alphas) in [(50.0, false), (1.5, false), (1.5, true)] {
        folder.put_poisson("on.fits", &AXES, 1, |_| 0.25 * mean_off);
        let off =
            folder.put_poisson("off.fits", &AXES, 2, |index| if is_outside(index) { 0.0 } else { mean_off });
        let has_none = |index| is_outside(index) || (loses_alphas && off[index] == 0.0);
        let alphas: Vec<_> = (0..off.len()).map(|index| if has_none(index) { 0.0 } else { 0.25 }).collect();
        folder.put_image("alpha.fits", &AXES, &alphas);
        let written = folder.succeed(&format!("{JOB} --off off.fits --alpha alpha.fits"));
        let (z_pl, valid) = (written.image("Z_PL"), written.json["valid_pixels"].as_u64().unwrap());
        assert!(
            (0..off.len()).filter(|&index| is_outside(index)).all(|index| z_pl[index].is_nan()),
            "{mean_off}"
        );
        assert!(valid > 3100 && written.json["hot_spot_count"] == 0, "{mean_off}: {valid}");
    }
}

fn fft_noise_is_no_data(folder: &Folder) {
    let with = |level: f64, noise: [f64; 2]| {
        let mut values = vec![level; 41 * 41];
        (values[210], values[212]) = (noise[0], noise[1]);
        values
    };
    let put = |name, values: Vec<f64>| folder.put_fits(name, &[image(-64, &[41, 41], &values)]);
    put("on.fits", with(2.0, [2.0; 2]));
    let assert_blank = |options: &str| {
        let z_pl = folder.succeed(&format!("--on on.fits --radius 5px {options}")).image("Z_PL");
        assert_eq!(
            (0..z_pl.len()).filter(|&index| z_pl[index].is_nan()).collect::<Vec<_>>(),
            [210, 212],
            "{options}"
        );
    };
    for (off, acceptance) in
        [([-9e-15, 1.4e-14], [-9e-15, 1.4e-14]), ([3e-5, -2e-5], [-1e-5, 2e-5]), ([0.0; 2], [1e-14, -1e-14])]
    {
        put("off.fits", with(200.0, off));
        put("acceptance.fits", with(100.0, acceptance));
        assert_blank("--off off.fits --off-pixels ring --acceptance-on 1 --acceptance-off acceptance.fits");
    }
    assert_blank("--ring 8px,12px --acceptance-on acceptance.fits");
    put("alpha.fits", with(0.01, [-1e14, f64::MAX]));
    assert_blank("--off off.fits --off-pixels ring --alpha alpha.fits");
    put("acceptance.fits", with(100.0, [-1.0, 1.0]));
    folder.refuse(
        "--on on.fits --ring 8px,12px --acceptance-on acceptance.fits --overwrite",
        &["-1 is negative"],
    );
}

fn a_narrow_strip_with_no_exposure_makes_no_source(folder: &Folder) {
    folder.put_poisson("on.fits", &AXES, 1, |_| 0.9);
    let off = folder.put_poisson("off.fits", &AXES, 2, |index| if index % SIDE < 8 { 0.0 } else { 0.9 });
    folder.put_image("tau.fits", &AXES, &where_counted(&off, |_| 1.0, NAN));
    let json =
        folder.succeed(&format!("{JOB} --off off.fits --acceptance-on 1 --acceptance-off tau.fits")).json;
    assert!(
        json["hot_spot_count"] == 0 && (5500..5800).contains(&json["valid_pixels"].as_u64().unwrap()),
        "{json}"
    );
}
