//! Fluxes, with answers from integrals done by hand and from simulated sources.

use super::PAIR;
use crate::support::{Folder, Hdu, TAN, Written, assert_close, empty_primary, image, table};
use skymap::stats::z_pl;

tests!(Folder:
    without_an_exposure_they_are_counts,
    units_are_converted_and_written,
    a_systematic_widens_them,
    the_spectrum_weights_the_planes_that_have_data,
    a_hole_in_one_plane_makes_no_spike,
    an_exposure_is_interpolated_between_its_nodes,
    planes_of_time_add_their_exposures,
    a_dispersion_and_a_psf_take_their_shares,
    simulated_fluxes_are_unbiased_and_their_errors_cover,
    bad_exposures_are_refused,
);

const MODEL: &str = "--on on.fits --model model.fits --exposure exposure.fits";

pub(super) fn bands(name: &str, stem: &str, edges: &[f64], unit: &str) -> Hdu {
    let ([low, high], rows) = (["MIN", "MAX"].map(|end| format!("{stem}_{end}")), edges.len() - 1);
    table(rows, &[(&low, 'D', &edges[..rows]), (&high, 'D', &edges[1..])]).with(&format!(
        "EXTNAME='{name}'; TUNIT1='{unit}'; TUNIT2='{unit}'; AXCOLS1='{low},{high}'; MJDREF=5E4"
    ))
}

fn put_exposure(folder: &Folder, axes: &[usize], values: &[f64], unit: &str, bands: &[Hdu]) {
    let map = image(-64, axes, values).with(&format!("BUNIT='{unit}'"));
    folder.put_fits("exposure.fits", &[&[map], bands].concat());
}

/// Two pixels in two planes, with an excess of 10 in each. The second pixel has no data in the first plane.
fn put_cube(folder: &Folder, bands: &[Hdu]) {
    folder.put_fits("on.fits", &[&[image(-32, &[2, 1, 2], &[11.0, f64::NAN, 11.0, 11.0])], bands].concat());
    folder.put_image("model.fits", &[2, 1, 2], &[1.0; 4]);
}

#[track_caller]
fn assert_exposures(written: &Written, exact: &[f64], tolerance: f64) {
    let (excesses, fluxes) = (written.image("EXCESS"), written.image("FLUX"));
    let ratios: Vec<_> = excesses.iter().zip(fluxes).map(|(excess, flux)| excess / flux).collect();
    assert_close(&ratios, exact, tolerance);
}

fn without_an_exposure_they_are_counts(folder: &Folder) {
    let [on, off] = folder.put_pair(&[9, 8]);
    let written =
        folder.succeed(&format!("{PAIR} --maps all,flux,flux_err,flux_ul,sensitivity --limit-sigma 3"));
    assert_eq!(written.card("FLUX_UL", "BUNIT").unwrap(), "count");
    assert_eq!(written.image("FLUX"), written.image("EXCESS"));
    assert_eq!(written.image("FLUX_UL"), written.image("UPPER_LIMIT"));
    let errors: Vec<_> = on.iter().zip(&off).map(|(on, off)| (on + 0.04 * off).sqrt().max(0.5)).collect();
    assert_close(&written.image("FLUX_ERR"), &errors, 1e-6);
    let reached = written
        .image("SENSITIVITY")
        .into_iter()
        .zip(off)
        .map(|(excess, off)| z_pl(0.2 * off + excess, off, 0.2));
    assert_close(&reached.collect::<Vec<_>>(), &[5.0; 72], 1e-6);
    assert!(written.json["fluxes"].is_null() && written.json["peak"]["flux"].is_null());
    assert_eq!(folder.succeed(&format!("{PAIR} --maps all")).json["maps"].as_array().unwrap().len(), 10);
}

fn units_are_converted_and_written(folder: &Folder) {
    folder.put_image("on.fits", &[4, 1], &[50.0, 9.0, 9.0, 9.0]);
    folder.put_image("model.fits", &[4, 1], &[1.0; 4]);
    for (unit, scale) in [("cm2 s", 1.0), ("m**2*s", 1e4), ("h m^2", 3.6e7), ("s.cm2", 1.0)] {
        put_exposure(folder, &[4, 1], &[2.0, 3.0, 0.0, f64::INFINITY], unit, &[]);
        let written = folder.succeed(&format!("{MODEL} --maps all"));
        assert_exposures(&written, &[2.0 * scale, 3.0 * scale, f64::NAN, f64::NAN], 1e-6);
        let cards = ["BUNIT", "PSF", "EXPO_MAP"].map(|keyword| written.card("SENSITIVITY", keyword).unwrap());
        assert_eq!(cards, ["cm-2 s-1", "none", "exposure.fits"]);
        assert_close(&[written.json["peak"]["flux"].as_f64().unwrap() * scale], &[24.5], 1e-6);
    }
    put_exposure(folder, &[4, 1], &[2.0; 4], "", &[]);
    assert!(
        String::from_utf8_lossy(&folder.run(&format!("{MODEL} --overwrite")).stderr)
            .contains("taken to be in cm2 s")
    );
}

fn a_systematic_widens_them(folder: &Folder) {
    let [on, off] = folder.put_pair(&[9, 8]);
    let written = folder.succeed(&format!("{PAIR} --alpha-systematic 0.1 --maps flux_err,sensitivity"));
    let errors = on.iter().zip(&off).map(|(on, off)| (on + 0.04 * off).sqrt().max(0.5) + 0.02 * off);
    assert_close(&written.image("FLUX_ERR"), &errors.collect::<Vec<_>>(), 1e-6);
    let at_sensitivity =
        written.image("SENSITIVITY").into_iter().zip(off).map(|(excess, off)| 0.2 * off + excess);
    folder.put_image("on.fits", &[9, 8], &at_sensitivity.collect::<Vec<_>>());
    assert_close(&folder.succeed(&format!("{PAIR} --alpha-systematic 0.1")).image("Z_PL"), &[5.0; 72], 1e-5);
}

fn the_spectrum_weights_the_planes_that_have_data(folder: &Folder) {
    put_cube(folder, &[bands("BANDS", "E", &[1.0, 2.0, 8.0], "TeV")]);
    let true_energies = bands("BANDS", "ENERGY_TRUE", &[5e2, 1e3, 2e3, 8e3], "GeV");
    put_exposure(folder, &[2, 1, 3], &[1e9, 1e9, 7.0, 7.0, 14.0, 14.0], "cm2 s", &[true_energies]);
    // Of the flux, the first plane has 4/7 at an index of 2, and 1/3 at an index of 1.
    for (options, exact) in [
        ("", &[7.0, f64::NAN, 14.0, 14.0][..]),
        ("--sum-planes", &[10.0, 6.0]),
        ("--sum-planes --index 1", &[35.0 / 3.0, 28.0 / 3.0]),
        ("--energy 2TeV:", &[14.0, 14.0]),
    ] {
        assert_exposures(&folder.succeed(&format!("{MODEL} --maps all {options}")), exact, 1e-6);
    }
    put_exposure(folder, &[2, 1], &[7.0; 2], "cm2 s", &[]);
    assert_exposures(&folder.succeed(&format!("{MODEL} --maps all --sum-planes")), &[7.0, 3.0], 1e-6);
}

fn a_hole_in_one_plane_makes_no_spike(folder: &Folder) {
    let mut on = [2.0; 10];
    on[2] = f64::NAN;
    folder.put_fits("on.fits", &[image(-32, &[5, 1, 2], &on), bands("BANDS", "E", &[1.0, 3.0, 9.0], "TeV")]);
    folder.put_image("model.fits", &[5, 1, 2], &[1.0; 10]);
    put_exposure(folder, &[5, 1], &[12.0; 5], "cm2 s", &[]);
    // The first plane has 3/4 of the flux, and lacks one of three pixels in the middle discs.
    assert_exposures(
        &folder.succeed(&format!("{MODEL} --maps all --sum-planes --radius 1px")),
        &[12.0, 9.0, 9.0, 9.0, 12.0],
        1e-6,
    );
}

fn an_exposure_is_interpolated_between_its_nodes(folder: &Folder) {
    put_cube(folder, &[bands("BANDS", "E", &[1.0, 10.0, 100.0], "GeV")]);
    // As gtexpcube2 writes it. It is 1 + log10(E / GeV), whose mean under E^-2 in a decade is known.
    let nodes = table(3, &[("Energy", 'D', &[1e3, 1e4, 1e5])]).with("EXTNAME='ENERGIES'");
    put_exposure(folder, &[2, 1, 3], &[1.0, 1.0, 2.0, 2.0, 3.0, 3.0], "cm2 s", &[nodes]);
    let mean = 1.0 + std::f64::consts::LOG10_E - 1.0 / 9.0;
    assert_exposures(
        &folder.succeed(&format!("{MODEL} --maps all")),
        &[mean, f64::NAN, mean + 1.0, mean + 1.0],
        2e-4,
    );
}

fn planes_of_time_add_their_exposures(folder: &Folder) {
    put_cube(folder, &[bands("BANDS", "TIME", &[0.0, 1.0, 2.0], "d")]);
    put_exposure(folder, &[2, 1, 2], &[3.0, 3.0, 5.0, 5.0], "cm2 s", &[]);
    assert_exposures(&folder.succeed(&format!("{MODEL} --maps all")), &[3.0, f64::NAN, 5.0, 5.0], 1e-6);
    assert_exposures(&folder.succeed(&format!("{MODEL} --maps all --sum-planes")), &[8.0, 5.0], 1e-6);
    put_exposure(folder, &[2, 1], &[8.0; 2], "cm2 s", &[]);
    assert_exposures(&folder.succeed(&format!("{MODEL} --maps all --sum-planes")), &[8.0, 4.0], 1e-6);
    folder.refuse(&format!("{MODEL} --overwrite"), &["exposure.fits", "each needs its own exposure"]);
    folder.refuse(
        &format!("{MODEL} --sum-planes 1-1 --overwrite"),
        &["exposure.fits", "each needs its own exposure"],
    );
}

/// 9 x 9 pixels of 0.1 deg in one plane of 1 to 2 TeV, with an excess of 1 in each. Half of the photons of 1 to 2 TeV
/// are counted, and a quarter of those of 2 to 4 TeV. The PSF is flat within 1 deg, and the same in its 2 x 2 cells.
pub(super) fn dataset_with_irfs() -> Vec<Hdu> {
    let sky = "CTYPE1='RA---TAN'; CTYPE2='DEC--TAN'; CRVAL1=83; CRVAL2=22; CRPIX1=5; CRPIX2=5; CDELT1=-0.1; CDELT2=0.1";
    let map = |name: &str, planes, value| {
        image(-32, &[9, 9, planes], &vec![value; 81 * planes]).with(sky).with(&format!("EXTNAME='{name}'"))
    };
    let with_true_energy = |name: &str, stem: &str, [low, high]: [f64; 2], unit: &str| {
        let names = ["MIN", "MAX"].map(|end| format!("{stem}_{end}"));
        table(
            2,
            &[
                (&names[0], 'D', &[low; 2]),
                (&names[1], 'D', &[high; 2]),
                ("ENERGY_TRUE_MIN", 'D', &[1.0, 2.0]),
                ("ENERGY_TRUE_MAX", 'D', &[2.0, 4.0]),
            ],
        )
        .with(&format!("EXTNAME='{name}'; TUNIT1='{unit}'; TUNIT2='{unit}'; AXCOLS1='{}'", names.join(",")))
        .with("TUNIT3='TeV'; TUNIT4='TeV'; AXCOLS2='ENERGY_TRUE_MIN,ENERGY_TRUE_MAX'")
    };
    vec![
        empty_primary(),
        map("COUNTS", 1, 2.0),
        bands("COUNTS_BANDS", "E", &[1.0, 2.0], "TeV"),
        map("BACKGROUND", 1, 1.0),
        map("EXPOSURE", 2, 1.0).with("BUNIT='m2 s'"),
        bands("EXPOSURE_BANDS", "ENERGY_TRUE", &[1.0, 2.0, 4.0], "TeV"),
        table(2, &[("DATA", 'E', &[0.5, 0.25])]).with("EXTNAME='EDISP'"),
        with_true_energy("EDISP_BANDS", "E", [1.0, 2.0], "TeV"),
        image(-32, &[2, 2, 1, 2], &[0.3; 8])
            .with(sky)
            .with("EXTNAME='PSF'; BUNIT='deg-2'; CRPIX1=1.5; CRPIX2=1.5"),
        with_true_energy("PSF_BANDS", "RAD", [0.0, 1.0], "deg"),
    ]
}

fn a_dispersion_and_a_psf_take_their_shares(folder: &Folder) {
    folder.put_fits("a.fits", &dataset_with_irfs());
    folder.put_fits("b.fits", &dataset_with_irfs());
    // The disc's pixels add as much to the excess as to the PSF's share, wherever an edge cuts it.
    let flux = 1.0 / (1e4 * (0.5 + 0.25 / 2.0) * 0.3 * 0.01);
    for options in ["", "--radius 2px", "--radius 0.45,0.1", "b.fits --radius 3px"] {
        let written = folder.succeed(&format!("--dataset a.fits {options} --maps flux"));
        assert_close(
            &written.image("FLUX").iter().map(|found| found / flux).collect::<Vec<_>>(),
            &[1.0; 81],
            1e-3,
        );
        assert_eq!(written.card("FLUX", "PSF").unwrap(), "dataset");
    }
    put_exposure(folder, &[9, 9, 1], &[1.0; 81], "m2 s", &[bands("BANDS", "E", &[1.0, 4.0], "TeV")]);
    folder.refuse(
        "--dataset a.fits --exposure exposure.fits --overwrite",
        &["exposure.fits", "of true energy"],
    );
    put_exposure(
        folder,
        &[9, 9, 1],
        &[1.0; 81],
        "m2 s",
        &[bands("BANDS", "ENERGY_TRUE", &[1.0, 2.0], "TeV")],
    );
    folder.refuse(
        "--dataset a.fits --exposure exposure.fits --overwrite",
        &["exposure.fits", "covers 1 to 4 TeV"],
    );
    let unfilled = image(-32, &[9, 9], &[0.0; 81]).with("EXTNAME='EXPOSURE'");
    folder.put_fits("b.fits", &[&dataset_with_irfs()[..4], &[unfilled]].concat());
    assert_eq!(folder.succeed("--dataset b.fits --maps flux").card("FLUX", "BUNIT").unwrap(), "count");
    folder.refuse("--dataset a.fits b.fits --maps flux --overwrite", &["b.fits", "it has no exposure"]);
    assert!(folder.run("--dataset a.fits b.fits --overwrite").status.success());
    folder.misuse("--dataset a.fits b.fits --exposure a.fits", "several datasets");
}

fn simulated_fluxes_are_unbiased_and_their_errors_cover(folder: &Folder) {
    const PIXELS: usize = 200 * 200;
    let exposure = |index: usize| 1e12 * (1.0 + (index % 200) as f64 / 100.0);
    put_exposure(folder, &[200; 2], &(0..PIXELS).map(exposure).collect::<Vec<_>>(), "cm2 s", &[]);
    for (flux, background) in [(2e-11, 30.0), (1e-11, 2.0), (1e-9, 1e4)] {
        folder.put_poisson("on.fits", &[200; 2], 1, |index| background + flux * exposure(index));
        folder.put_poisson("off.fits", &[200; 2], 2, |_| background / 0.2);
        folder.put_image("model.fits", &[200; 2], &vec![background; PIXELS]);
        for job in [MODEL.into(), format!("{PAIR} --exposure exposure.fits")] {
            let written = folder.succeed(&format!("{job} --maps flux,flux_err,flux_ul"));
            let [found, error, limit] = ["FLUX", "FLUX_ERR", "FLUX_UL"].map(|name| written.image(name));
            let mean = |of: &dyn Fn(usize) -> f64| (0..PIXELS).map(of).sum::<f64>() / PIXELS as f64;
            assert_close(&[mean(&|at| found[at] / flux)], &[1.0], 5e-3);
            assert_close(&[mean(&|at| f64::from((found[at] - flux).abs() < error[at]))], &[0.683], 0.015);
            assert_close(&[mean(&|at| f64::from(limit[at] > flux))], &[0.977], 0.005);
        }
    }
}

fn bad_exposures_are_refused(folder: &Folder) {
    put_cube(folder, &[bands("BANDS", "E", &[1.0, 2.0, 8.0], "TeV")]);
    let refuse = |axes: &[usize], value: f64, unit, bands: &[Hdu], words| {
        put_exposure(folder, axes, &vec![value; axes.iter().product()], unit, bands);
        folder.refuse(&format!("{MODEL} --maps flux"), &["exposure.fits", words]);
    };
    let too_high = [bands("BANDS", "ENERGY_TRUE", &[2.0, 4.0, 9.0], "TeV")];
    refuse(&[2, 1], 1.0, "s", &[], "an area times a time");
    refuse(&[2, 1], -1.0, "m2 s", &[], "is negative");
    refuse(&[2, 1], 0.0, "m2 s", &[], "0 or NaN everywhere");
    refuse(&[3, 1], 1.0, "m2 s", &[], "do not match");
    refuse(&[2, 1, 3], 1.0, "m2 s", &[], "the shape");
    refuse(
        &[2, 1, 2],
        1.0,
        "m2 s",
        &[bands("BANDS", "ENERGY_TRUE", &[9.0, 4.0, 1.0], "TeV")],
        "does not rise",
    );
    refuse(&[2, 1, 2], 1.0, "m2 s", &too_high, "covers 2 to 9 TeV, but the counts cover 1 to 8 TeV");
    folder.succeed(&format!("{MODEL} --energy 2TeV:"));
    folder.misuse(&format!("{MODEL} --index -2"), "E^-G");
    folder.misuse("--on on.fits --model model.fits --index 2", "has no effect");
    put_cube(folder, &[]);
    folder
        .refuse(&format!("{MODEL} --sum-planes --overwrite"), &["exposure.fits", "do not say what energies"]);

    folder.put_pair(&[9, 8]);
    folder.put_fits("exposure.fits", &[image(-32, &[9, 8], &[1.0; 72]).with(TAN).with("CRVAL1=200")]);
    folder
        .refuse(&format!("{PAIR} --exposure exposure.fits --overwrite"), &["exposure.fits", "do not match"]);
}
