//! `--psf` from the command line.

use super::fluxes::{bands, dataset_with_irfs};
use crate::support::{Folder, TAN, assert_close, distance, image, poisson};

tests!(Folder:
    one_pixel_has_the_closed_form,
    the_output_does_not_depend_on_threads,
    shared_skies_merge_with_the_same_fit_alone,
    bad_kernels_are_refused,
    options_that_do_not_go_with_a_fit,
);

const MODEL: &str = "--on on.fits --model model.fits";

fn put_sky(folder: &Folder, side: usize) {
    let source = |index| if distance(side, index, [10.0, 12.0]) < 1.5 { 9.0 } else { 0.0 };
    let on = poisson(1, side * side, |index| 0.5 + source(index));
    folder.put_fits("on.fits", &[image(-32, &[side; 2], &on).with(TAN)]);
    folder.put_image("model.fits", &[side; 2], &vec![0.5; side * side]);
}

fn one_pixel_has_the_closed_form(folder: &Folder) {
    let counts = [1.0, 2.0, 7.0, 1e6];
    folder.put_image("on.fits", &[4, 1], &counts);
    folder.put_image("model.fits", &[4, 1], &[2.0; 4]);
    folder.put_image("kernel.fits", &[1, 1], &[3.0]);
    let written = folder.succeed(&format!("{MODEL} --psf kernel.fits --maps ts,flux,flux_err"));
    let ts = counts.map(|n| 2.0 * (n * (n / 2.0).ln() - (n - 2.0)));
    assert_close(&written.image("TS").iter().map(|ts| ts.abs()).collect::<Vec<_>>(), &ts, 1e-5);
    assert_close(&written.image("FLUX"), &counts.map(|n| n - 2.0), 1e-5);
    assert_close(&written.image("FLUX_ERR"), &counts.map(f64::sqrt), 1e-5);
    assert_eq!(written.card("TS", "PSF_FIT").unwrap(), "kernel.fits");
}

fn the_output_does_not_depend_on_threads(folder: &Folder) {
    put_sky(folder, 200);
    for background in ["--model model.fits", "--acceptance-on model.fits --ring 5px,8px"] {
        let [one, three] = [1, 3].map(|threads| {
            let written = folder.succeed(&format!("--on on.fits {background} --psf 1px --threads {threads}"));
            (written.image("Z_PL"), written.json["null"].clone(), written.json["peak"].clone())
        });
        assert!(one == three && one.2["x"] == 10 && one.2["y"] == 12, "{}", one.2);
    }
}

fn shared_skies_merge_with_the_same_fit_alone(folder: &Folder) {
    put_sky(folder, 24);
    let job = format!("{MODEL} --psf 1px");
    folder.succeed(&format!("{job} --trials 90 --save-maxima all.fits"));
    folder.succeed(&format!("{job} --trials 20 --save-maxima first.fits"));
    let merged = folder.succeed(&format!("{job} --trials 70 --first-sky 20 --merge-maxima first.fits"));
    let whole = folder.succeed(&format!("{job} --merge-maxima all.fits"));
    for key in ["skies", "highest_z"] {
        assert_eq!(merged.json["trials"][key], whole.json["trials"][key]);
    }
    for other in ["--psf 1.2px", "--psf 1px --extension 0,1px", "--radius 2px"] {
        folder.refuse(&format!("{MODEL} {other} --merge-maxima all.fits --overwrite"), &["all.fits"]);
    }
}

fn bad_kernels_are_refused(folder: &Folder) {
    put_sky(folder, 24);
    let with = |value: f64| [1.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, value];
    for (kernel, words) in [
        (image(-32, &[3, 2], &[1.0; 6]), "odd size"),
        (image(-32, &[3, 3], &with(-0.1)), "negative"),
        (image(-32, &[3, 3], &with(f64::NAN)), "not finite"),
        (image(-32, &[3, 3], &[0.0; 9]), "empty"),
        (image(-32, &[3, 3], &with(1.0)).with(TAN).with("CDELT1=-0.05; CDELT2=0.05"), "0.05 deg"),
        (image(-32, &[3, 3], &with(1.0)).with(TAN), "CRPIX"),
        (image(-32, &[3, 3], &with(1.0)).with(TAN).with("CRPIX1=2; CRPIX2=2; CDELT1=0.02"), "direction"),
        (image(-32, &[3, 1, 3], &with(1.0)), "3 planes"),
    ] {
        folder.put_fits("kernel.fits", &[kernel]);
        folder.refuse(&format!("{MODEL} --psf kernel.fits"), &["kernel.fits", words]);
    }
    folder.refuse(&format!("{MODEL} --psf 1e6px"), &["kernel", "memory"]);

    folder.put_fits("dataset.fits", &dataset_with_irfs());
    let too_high = bands("BANDS", "E", &[10.0, 20.0, 40.0], "TeV");
    folder.put_fits("kernel.fits", &[image(-32, &[1, 1, 2], &[1.0; 2]), too_high]);
    folder.refuse("--dataset dataset.fits --psf kernel.fits", &["kernel.fits", "lacks some of the energies"]);
}

fn options_that_do_not_go_with_a_fit(folder: &Folder) {
    put_sky(folder, 24);
    for (options, words) in [
        ("--psf auto", "on.fits has no PSF"),
        ("--psf 1px --radius 2px", "--radius"),
        ("--psf 1px --maps z_bi", "z_bi"),
        ("--psf 1px --model-systematic 0.1", "systematic"),
        ("--extension 1px", "--psf"),
    ] {
        folder.misuse(&format!("{MODEL} {options}"), words);
    }
    folder.put_image("cube.fits", &[2, 2, 2], &[1.0; 8]);
    folder.misuse("--on cube.fits --model cube.fits --psf 1px --deficits", "the emptiest");
    folder.misuse("--on on.fits --acceptance-on 1 --ring 4px,8px --psf 2px", "must exceed the kernel's");
}
