//! The command's contract: its output, summary and exit status.

use super::PAIR;
use crate::support::{Folder, assert_close};
use serde_json::json;
use skymap::stats::z_pl;

tests!(Folder:
    writes_both_maps_with_the_wcs,
    summary_describes_the_map,
    sample_maps_show_their_source,
    values_that_are_not_finite_are_null,
    writes_the_maps_asked_for,
    counts_that_float32_would_round_are_float64,
    bad_values_are_named,
    no_data_is_never_a_bad_value,
    bad_usage_is_status_2,
    gpu_without_an_adapter_is_an_error,
    progress_shows_at_a_terminal,
);

fn writes_both_maps_with_the_wcs(folder: &Folder) {
    let [on, off] = folder.put_pair(&[301, 173]);
    for backend in ["cpu", "reference"] {
        let written = folder.succeed(&format!("{PAIR} --backend {backend} --verify"));
        written.assert_significances(&on, &off, |_| 0.2);
        assert_eq!(written.names, ["Z_PL", "Z_BI"]);
        assert_eq!(written.json["verify"]["mismatches"], 0);
        for name in ["Z_PL", "Z_BI"] {
            assert_eq!(written.axes(name), [301, 173]);
            let cards =
                ["BITPIX", "CTYPE1", "CRVAL1", "CDELT2", "ON_MAP", "OFF_MAP", "ALPHA", "BACKEND", "CREATOR"];
            let creator = concat!("skymap ", env!("CARGO_PKG_VERSION"));
            let values =
                ["-32", "RA---TAN", "83.633333", "0.02", "on.fits", "off.fits", "0.2", backend, creator];
            assert_eq!(cards.map(|card| written.card(name, card).unwrap()), values);
        }
    }
}

fn summary_describes_the_map(folder: &Folder) {
    folder.put_image("on.fits", &[3, 2], &[0.0, 2.0, f64::NAN, 0.0, 1000.0, 1000.0]);
    folder.put_image("off.fits", &[3, 2], &[0.0, 50.0, 1.0, 10.0, 100.0, 100.0]);
    // With a mask, the hot spot's surroundings stay in the mean and the width.
    folder.put_image("usable.fits", &[3, 2], &[1.0; 6]);
    let summary = folder.succeed(&format!("{PAIR} --exclusion usable.fits")).json;
    assert_eq!(
        [&summary["backend"], &summary["pixels"], &summary["valid_pixels"]],
        [&json!("cpu"), &json!(6), &json!(5)]
    );
    let peak = ["x", "y", "n_on", "n_off", "alpha", "excess", "z_pl", "z_bi"]
        .map(|key| summary["peak"][key].as_f64().unwrap());
    assert_close(&peak, &[1.0, 1.0, 1000.0, 100.0, 0.2, 980.0, 54.311_912, 54.279_518], 1e-5);

    let z = [z_pl(2.0, 50.0, 0.2), z_pl(0.0, 10.0, 0.2), 54.311_912, 54.311_912];
    let mean = z.iter().sum::<f64>() / 4.0;
    let std = (z.iter().map(|z| (z - mean).powi(2)).sum::<f64>() / 4.0).sqrt();
    assert_close(
        &["pixels", "mean", "std"].map(|key| summary["null"][key].as_f64().unwrap()),
        &[4.0, mean, std],
        1e-5,
    );

    let text = String::from_utf8(folder.run(&format!("{PAIR} --overwrite")).stdout).unwrap();
    for words in ["3 x 2", "cpu", "Z_Bi 54.28", "x = 1, y = 1", "significance.fits", "time"] {
        assert!(text.contains(words), "{text}");
    }
}

fn sample_maps_show_their_source(folder: &Folder) {
    for name in ["on.fits", "off.fits"] {
        std::fs::copy(format!("{}/data/{name}", env!("CARGO_MANIFEST_DIR")), folder.path(name)).unwrap();
    }
    let peak = &folder.succeed(PAIR).json["peak"];
    // The generator puts its brightest source at x = 74.7, y = 79.9.
    assert!((peak["x"].as_f64().unwrap() - 74.7).hypot(peak["y"].as_f64().unwrap() - 79.9) < 2.5);
    assert!(peak["z_bi"].as_f64().unwrap() > 10.0);
}

fn values_that_are_not_finite_are_null(folder: &Folder) {
    folder.put_image("zeros.fits", &[2, 2], &[0.0; 4]);
    let summary = folder.succeed("--on zeros.fits --off zeros.fits --alpha 1").json;
    assert!(summary["peak"].is_null() && summary["null"]["mean"].is_null());

    let output = folder.run("--on zeros.fits --off zeros.fits --alpha zeros.fits --overwrite");
    assert!(output.status.success() && output.stderr.starts_with(b"warning: no pixel has data"));
}

fn writes_the_maps_asked_for(folder: &Folder) {
    const NAN: f64 = f64::NAN;
    folder.put_image("on.fits", &[4, 1], &[10_010_000.0, -0.25, 3.0, 2.5]);
    folder.put_image("off.fits", &[4, 1], &[50_000_000.0, 10.0, NAN, 1e-5]);
    let written = folder.succeed(&format!("{PAIR} --maps all"));
    assert_eq!(
        written.names,
        ["Z_PL", "Z_BI", "EXCESS", "BACKGROUND", "N_ON", "N_OFF", "ALPHA", "ERR_LO", "ERR_HI", "UPPER_LIMIT"]
    );
    assert_close(&written.image("EXCESS"), &[10_000.0, -2.0, NAN, 2.5], 1e-7);
    assert_close(&written.image("BACKGROUND"), &[1e7, 2.0, NAN, 0.0], 1e-7);
    assert_close(&written.image("N_ON"), &[10_010_000.0, 0.0, NAN, 2.5], 0.0);
    assert_close(&written.image("N_OFF"), &[5e7, 10.0, NAN, 0.0], 0.0);
    assert_close(&written.image("ALPHA"), &[0.2, 0.2, NAN, 0.2], 1e-7);
    assert_eq!(folder.succeed(&format!("{PAIR} --maps excess,Z_BI,excess")).names, ["EXCESS", "Z_BI"]);
}

fn counts_that_float32_would_round_are_float64(folder: &Folder) {
    let [mut on, off] = folder.put_pair(&[400, 300]);
    on[119_999] = 16_777_217.0;
    folder.put_image("on.fits", &[400, 300], &on);
    folder.put_image("off.fits", &[400, 300], &off);
    let written = folder.succeed(&format!("{PAIR} --maps n_on,n_off"));
    assert_eq!(["N_ON", "N_OFF"].map(|name| written.card(name, "BITPIX").unwrap()), ["-64", "-32"]);
    assert_eq!([written.image("N_ON"), written.image("N_OFF")], [on, off]);
}

fn bad_values_are_named(folder: &Folder) {
    let [mut values, _] = folder.put_pair(&[500, 400]);
    // Faults in many blocks: the first must be named, whichever thread finds one first.
    values[70_003..].fill(-2.0);
    for (first, on_words, alpha_words) in
        [(-0.5, "count -0.5 is negative", "-0.5 is negative"), (1e21, "over the limit", "outside the limits")]
    {
        values[70_003] = first;
        folder.put_image("bad.fits", &[500, 400], &values);
        let place = "bad.fits: pixel x = 3, y = 140";
        folder.refuse("--on bad.fits --off off.fits --alpha 0.2 --threads 4", &[place, on_words]);
        folder.refuse("--on on.fits --off bad.fits --alpha 0.2", &[place, on_words]);
        folder.refuse("--on on.fits --off off.fits --alpha bad.fits", &[place, alpha_words]);
    }
    for alpha in ["0", "-0.2", "nan", "inf", "1e-30"] {
        folder.refuse(&format!("--on on.fits --off off.fits --alpha {alpha}"), &["alpha"]);
    }
    folder.refuse("--on on.fits --off off.fits --tau 0", &["tau must be a positive number"]);
}

fn no_data_is_never_a_bad_value(folder: &Folder) {
    folder.put_image("on.fits", &[5, 1], &[-9999.0, -1.0, -1.0, f64::NEG_INFINITY, 4.0]);
    folder.put_image("off.fits", &[5, 1], &[1.0, 1.0, f64::NAN, 1.0, 5.0]);
    folder.put_image("alpha.fits", &[5, 1], &[0.2, 0.0, -1.0, 0.2, 0.2]);
    folder.put_image("mask.fits", &[5, 1], &[0.0, 1.0, 1.0, 1.0, 1.0]);
    let written = folder.succeed("--on on.fits --off off.fits --alpha alpha.fits --mask mask.fits");
    written.assert_significances(&[f64::NAN, f64::NAN, f64::NAN, f64::NAN, 4.0], &[5.0; 5], |_| 0.2);
}

fn bad_usage_is_status_2(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    let additions = [
        "--tau 5",
        "--background off.fits",
        "--dataset on.fits",
        "--acceptance-off 1",
        "--maps z",
        "--threads 0",
        "--backend fast",
        "--sum-planes 0-2",
        "--sum-planes 3-2",
        "extra",
    ];
    let whole = [
        "",
        "--on on.fits --alpha 1",
        "--on on.fits --off off.fits",
        "--off off.fits --alpha 1",
        "--on on.fits --off off.fits --acceptance-on 1",
        "--on on.fits --off off.fits --alpha 0,2",
    ];
    for arguments in additions.map(|more| format!("{PAIR} {more}")).iter().map(String::as_str).chain(whole) {
        let output = folder.run(arguments);
        assert_eq!((output.status.code(), output.stderr.is_empty()), (Some(2), false), "{arguments}");
    }
    assert_eq!(folder.names(), ["off.fits", "on.fits"]);
}

fn gpu_without_an_adapter_is_an_error(folder: &Folder) {
    folder.put_pair(&[4, 4]);
    let no_drivers = "export VK_DRIVER_FILES=none.json VK_ICD_FILENAMES=none.json";
    let [devices, reordered] = ["devices --json", "--json devices"]
        .map(|words| folder.command_after(no_drivers, words).output().unwrap().stdout);
    assert_eq!(devices, reordered);
    let devices: serde_json::Value = serde_json::from_slice(&devices).unwrap();
    assert_eq!(devices["cpu"]["instruction_sets"].as_array().unwrap().last().unwrap(), "scalar");
    // Metal cannot be hidden.
    if cfg!(target_os = "linux") {
        assert_eq!(devices["adapters"], json!([]));
        folder.refuse_after(no_drivers, &format!("{PAIR} --backend gpu"), &["no GPU adapter"]);
    }
}

fn progress_shows_at_a_terminal(folder: &Folder) {
    use std::io::{BufRead, BufReader};
    folder.put_hollow("zeros.fits", 16_384);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut child = folder
        .command("--on zeros.fits --off zeros.fits --alpha 1 --backend reference --threads 1 --maps z_pl")
        .env("TERM", "xterm")
        .stderr(terminal.slave)
        .spawn()
        .unwrap();
    let mut shown = vec![];
    let mut screen = BufReader::new(std::fs::File::from(terminal.master));
    screen.read_until(b'%', &mut shown).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(shown.ends_with(b"%"));
}
