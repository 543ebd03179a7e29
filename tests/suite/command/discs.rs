//! The options for discs and rings, and what the output records of them.

use super::PAIR;
use crate::support::{Folder, TAN, Written, assert_close, counts, empty_primary, image, table};
use rand::prelude::*;
use rand_distr::Poisson;

tests!(Folder:
    several_radii_are_versions_of_each_map,
    radii_take_units,
    options_that_do_not_fit_are_usage_errors,
    angles_need_a_known_projection,
    planes_stand_alone_or_are_summed_first,
    sums_past_the_limit_are_refused,
    output_does_not_depend_on_threads,
    exclusion_keeps_sources_out_of_the_null,
    iterated_exclusion_frees_the_rings_of_a_source,
    a_mask_of_the_reverse_sense_is_pointed_out,
    exclusion_that_runs_away_is_pointed_out,
    far_patches_on_fine_rings_cost_no_more_than_their_pixels,
);

const RING: &str = "--on on.fits --ring 5px,9px --radius 2px --acceptance-on 1";

fn several_radii_are_versions_of_each_map(folder: &Folder) {
    folder.put_pair(&[30, 20]);
    let alone = ["0.04", "3px"].map(|radius| {
        let written = folder.succeed(&format!("{PAIR} --radius {radius}"));
        (written.image("Z_BI"), written.json)
    });
    let both = folder.succeed(&format!("{PAIR} --radius 0.04,3px --verify"));
    assert_eq!(both.names, ["Z_PL", "Z_BI", "Z_PL", "Z_BI"]);
    for (hdu, (z_bi, json), cards) in
        [(1, &alone[0], ["1", "0.04", "deg"]), (3, &alone[1], ["2", "3.0", "px"])]
    {
        assert_eq!(both.image(hdu), *z_bi);
        assert_eq!(["EXTVER", "RADIUS", "RADUNIT"].map(|key| both.card(hdu, key).unwrap()), cards);
        assert_eq!(both.card(hdu, "OFF_PIX").unwrap(), "independent");
        assert_eq!(both.json["radii"][hdu / 2]["peak"], json["peak"]);
    }
    let highest = alone
        .iter()
        .map(|(_, json)| &json["peak"])
        .max_by_key(|peak| (peak["z_bi"].as_f64().unwrap() * 1e6) as i64);
    assert_eq!(both.json["peak"], *highest.unwrap());
    assert_eq!((&both.json["off_pixels"], &both.json["valid_pixels"]), (&"independent".into(), &600.into()));
}

fn radii_take_units(folder: &Folder) {
    folder.put_pair(&[30, 20]);
    let maps = ["0.1", "0.1deg", "1e-1DEG", "0.1°", "6arcmin", "360arcsec", "5px", "5pixels"]
        .map(|radius| folder.succeed(&format!("{PAIR} --radius {radius}")).image("Z_PL"));
    assert!(maps.iter().all(|map| *map == maps[0]));
}

fn options_that_do_not_fit_are_usage_errors(folder: &Folder) {
    folder.put_pair(&[6, 4]);
    let ring = "--on on.fits --acceptance-on 1 --ring";
    for (arguments, words) in [
        ("--on on.fits --off off.fits --alpha off.fits --radius 1px".into(), "overstates a source"),
        (format!("{PAIR} --radius 0,1"), "positive"),
        (format!("{PAIR} --radius -1"), "positive"),
        (format!("{PAIR} --radius 1e999"), "positive"),
        (format!("{PAIR} --radius nan"), "0.1deg"),
        (format!("{PAIR} --radius 5km"), "0.1deg"),
        (format!("{PAIR} --ring 1,2"), "cannot be used with"),
        (format!("{PAIR} --exclude-above 5"), "--ring"),
        ("--on on.fits --ring 1,2".into(), "--acceptance-on"),
        ("--on on.fits --off off.fits --acceptance-on 1".into(), "--acceptance-off"),
        (format!("{ring} 1"), "inner and the outer"),
        (format!("{ring} 2,1"), "must exceed"),
        (format!("{ring} 0.1,0.2 --radius 6arcmin"), "must exceed the disc's radius"),
        (format!("{ring} 20,30px"), "all in pixels"),
        (format!("{ring} 1,2 --acceptance-off 1"), "cannot be used with"),
        (format!("{ring} 1,2 --off-pixels independent"), "not independent"),
        (format!("{ring} 1,2 --exclude-above 2.9"), "at least 3"),
    ] {
        let output = folder.run(&arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(words), "{arguments}: {message}");
    }
    assert_eq!(folder.names(), ["off.fits", "on.fits"]);
}

fn angles_need_a_known_projection(folder: &Folder) {
    let job = "--on on.fits --off on.fits --alpha 1 --maps n_on --radius";
    for (cards, words) in [
        ("CTYPE1='RA---PCO'; CTYPE2='DEC--PCO'", "PCO"),
        ("CTYPE1='RA---TAN-SIP'; CTYPE2='DEC--TAN-SIP'", "TAN-SIP"),
        ("CTYPE1='RA---SIN'; CTYPE2='DEC--SIN'; PV2_1=0.3", "PV2_1"),
        ("CTYPE1='DETX'; CTYPE2='DETY'", "no projection"),
        ("CTYPE1=; CTYPE2=", "no sky coordinates"),
        ("CUNIT1='furlong'", "FURLONG"),
        ("CTYPE2='DEC--SIN'", "two projections"),
        ("CRVAL2=120.0", "latitude of 120"),
        ("A_ORDER=2", "SIP"),
        ("CTYPE1='RA---CAR'; CTYPE2='DEC--CAR'; CDELT1=500.0", "720 degrees"),
    ] {
        folder.put_fits("on.fits", &[image(8, &[3, 3], &[1.0; 9]).with(TAN).with(cards)]);
        folder.refuse(&format!("{job} 0.1 --overwrite"), &["on.fits", words, "5px"]);
        assert_eq!(folder.succeed(&format!("{job} 1px")).image("N_ON")[4], 5.0);
    }
    for (cards, words) in [
        ("CDELT1=0.0", "singular"),
        ("CD1_1=0.01; CD1_2=0.02; CD2_1=0.02; CD2_2=0.04", "singular"),
        ("CTYPE2='GLAT-TAN'", "RA and GLAT"),
        ("CTYPE2='RA---TAN'", "RA and RA"),
    ] {
        folder.put_fits("on.fits", &[image(8, &[3, 3], &[1.0; 9]).with(TAN).with(cards)]);
        folder.refuse(&format!("{job} 0.1 --overwrite"), &["on.fits", words, "5px"]);
        let output = folder.run(&format!("{job} 1px --overwrite"));
        let [summary, warning] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert!(summary.contains("peak") && !summary.contains("RA ") && warning.contains(words), "{cards}");
    }
}

fn planes_stand_alone_or_are_summed_first(folder: &Folder) {
    let [on, off] = folder.put_pair(&[20, 15, 2]);
    let acceptance: Vec<_> = counts(3, 600, 9).iter().map(|value| value + 1.0).collect();
    folder.put_image("acceptance.fits", &[20, 15, 2], &acceptance);
    let jobs = [
        format!("{PAIR} --radius 2px"),
        "--on on.fits --acceptance-on acceptance.fits --radius 2px --ring 3px,5px".into(),
        "--on on.fits --off off.fits --acceptance-on acceptance.fits --acceptance-off 50 --radius 2px --off-pixels ring".into(),
    ];
    let run =
        |options: &str| jobs.each_ref().map(|job| folder.succeed(&format!("{job} {options}")).image("Z_PL"));
    let [cube, summed, second] = ["", "--sum-planes", "--sum-planes 2-2"].map(run);

    let put = |plane: &dyn Fn(&[f64]) -> Vec<f64>| {
        for (name, values) in [("on.fits", &on), ("off.fits", &off), ("acceptance.fits", &acceptance)] {
            folder.put_image(name, &[20, 15], &plane(values));
        }
        run("")
    };
    for (job, image) in put(&|values| values[300..].into()).iter().enumerate() {
        assert_close(&cube[job][300..], image, 0.0);
        assert_close(&second[job], image, 1e-6);
    }
    let images = put(&|values| (0..300).map(|pixel| values[pixel] + values[pixel + 300]).collect());
    assert_eq!(summed[..2], images[..2]);
}

fn sums_past_the_limit_are_refused(folder: &Folder) {
    folder.put_image("on.fits", &[3, 1], &[1.0, 9e14, 9e14]);
    for backend in ["cpu", "reference"] {
        let job = format!("--on on.fits --off on.fits --alpha 1 --radius 1px --backend {backend}");
        folder.refuse(&job, &["on.fits", "x = 1", "after summing", "1e15"]);
    }
    folder.put_hollow("on.fits", 250_000);
    folder.refuse("--on on.fits --off on.fits --alpha 1 --radius 1e6px", &["not enough memory"]);
}

fn output_does_not_depend_on_threads(folder: &Folder) {
    folder.put_pair(&[530, 1100]);
    let wide = format!("{TAN}; CDELT1=-0.1; CDELT2=0.1");
    let alpha: Vec<_> = counts(4, 530 * 1100, 1000).iter().map(|value| 0.1 + value / 7000.0).collect();
    for (name, values) in [("on.fits", &counts(5, alpha.len(), 9)), ("alpha.fits", &alpha)] {
        folder.put_fits(name, &[image(-64, &[530, 1100], values).with(&wide)]);
    }
    let job = "--on on.fits --off on.fits --alpha alpha.fits --radius 0.3 --off-pixels independent --maps z_bi,n_off";
    let outputs = [1, 2, 7].map(|threads| {
        let summary = folder.succeed(&format!("{job} --threads {threads}")).json;
        (folder.get("significance.fits"), summary["peak"].clone())
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

/// A flat background of 20, and a broad source at (30, 25).
fn put_source(folder: &Folder) {
    let mut random = StdRng::seed_from_u64(6);
    let mean = |index: usize| 20.0 + 60.0 * (-distance(index).powi(2) / 18.0).exp();
    let on: Vec<_> =
        (0..60 * 50).map(|index| Poisson::new(mean(index)).unwrap().sample(&mut random)).collect();
    folder.put_image("on.fits", &[60, 50], &on);
}

fn distance(index: usize) -> f64 {
    ((index % 60) as f64 - 30.0).hypot((index / 60) as f64 - 25.0)
}

fn put_mask(folder: &Folder, usable: impl Fn(f64) -> bool) {
    let mask: Vec<_> = (0..60 * 50).map(|index| f64::from(usable(distance(index)))).collect();
    folder.put_image("mask.fits", &[60, 50], &mask);
}

fn exclusion_keeps_sources_out_of_the_null(folder: &Folder) {
    put_source(folder);
    put_mask(folder, |distance| distance > 12.0);
    folder.put_image("off.fits", &[60, 50], &[20_000.0; 3000]);
    for options in ["", "--radius 1px"] {
        let job = format!("--on on.fits --off off.fits --alpha 0.001 --exclusion mask.fits {options}");
        let written = folder.succeed(&job);
        let steps: &[usize] = if options.is_empty() { &[0] } else { &[0, 1, 60] };
        let is_clear = |index: usize| {
            steps.iter().all(|step| distance(index + step).min(distance(index.abs_diff(*step))) > 12.0)
        };
        let clear: Vec<_> = written
            .image("Z_PL")
            .into_iter()
            .enumerate()
            .filter(|&(index, _)| is_clear(index))
            .map(|(_, z)| z)
            .collect();
        let mean = clear.iter().sum::<f64>() / clear.len() as f64;
        let std = (clear.iter().map(|z| (z - mean).powi(2)).sum::<f64>() / clear.len() as f64).sqrt();
        let found = ["pixels", "mean", "std"].map(|key| written.json["null"][key].as_f64().unwrap());
        assert_close(&found, &[clear.len() as f64, mean, std], 1e-6);
    }
}

fn iterated_exclusion_frees_the_rings_of_a_source(folder: &Folder) {
    put_source(folder);
    let job = "--on on.fits --ring 9px,16px --radius 2px --acceptance-on 1";
    let lowest = |written: &Written| written.image("Z_PL").into_iter().fold(0.0, f64::min);
    let plain = folder.succeed(job);
    let iterated = folder.succeed(&format!("{job} --exclude-above 5"));
    assert!(lowest(&plain) < -4.5 && lowest(&iterated) > -4.0);
    assert_eq!(iterated.names, ["Z_PL", "Z_BI", "EXCLUSION_MASK"]);
    let cards = ["RING_IN", "RING_OUT", "EXCL_Z", "EXCL_PAD"].map(|key| iterated.card("Z_PL", key).unwrap());
    assert_eq!(cards, ["9.0", "16.0", "5.0", "4.0"]);

    // It is stable: the mask is just what lies within the margin of a significant pixel.
    let (mask, z_bi) = (iterated.image("EXCLUSION_MASK"), iterated.image("Z_BI"));
    let significant: Vec<_> = (0..3000).filter(|&index| z_bi[index] > 5.0).collect();
    let is_near =
        |a: usize, b: usize| (a % 60).abs_diff(b % 60).pow(2) + (a / 60).abs_diff(b / 60).pow(2) <= 16;
    assert!(significant.len() > 50);
    assert!(
        (0..3000).all(|index| (mask[index] == 0.0) == significant.iter().any(|&other| is_near(index, other)))
    );

    folder.put("earlier.fits", &folder.get("significance.fits"));
    assert_close(&folder.succeed(&format!("{job} --exclusion earlier.fits")).image("Z_BI"), &z_bi, 0.0);

    put_mask(folder, |distance| distance < 35.0);
    let both =
        folder.succeed(&format!("{job} --exclude-above 5 --exclusion mask.fits")).image("EXCLUSION_MASK");
    assert_eq!([both[0], both[25 * 60 + 30], both[25 * 60 + 5]], [0.0, 0.0, 1.0]);
}

fn a_mask_of_the_reverse_sense_is_pointed_out(folder: &Folder) {
    put_source(folder);
    put_mask(folder, |distance| distance < 6.0);
    let output = folder.run(&format!("{RING} --exclusion mask.fits"));
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("ctools"));
}

fn exclusion_that_runs_away_is_pointed_out(folder: &Folder) {
    let dome: Vec<_> =
        (0..3000).map(|index| (900.0 * (-distance(index).powi(2) / 600.0).exp()).round()).collect();
    folder.put_image("on.fits", &[60, 50], &dome);
    let output = folder.run(&format!("{RING} --exclude-above 5"));
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stderr).contains("exclusion has spread")
    );
}

fn far_patches_on_fine_rings_cost_no_more_than_their_pixels(folder: &Folder) {
    let (nside, ring) = (1_u64 << 24, 1_u64 << 26);
    let first = 2 * nside * (nside - 1) + 1000;
    let pixels: Vec<_> =
        (0..800).map(|index| (first + index / 2 * ring + index % 2 * 2_000_000) as f64).collect();
    let map = table(800, &[("PIX", 'K', &pixels), ("COUNTS", 'J', &[1.0; 800])]);
    folder.put_fits(
        "on.fits",
        &[empty_primary(), map.with(&format!("PIXTYPE='HEALPIX'; NSIDE={nside}; ORDERING='RING'"))],
    );
    let job = "--on on.fits --off on.fits --alpha 1 --radius 100px --threads 1";
    assert!(folder.command_after("ulimit -v 1000000", job).output().unwrap().status.success());
}
