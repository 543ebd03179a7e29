//! The command on the sample runs. tests/python/test_simulated_runs.py and tests/interop/test_events.py check the values.

use crate::support::{Folder, Hdu, TAN, empty_primary, image, table};

tests!(Folder: one_option_is_the_whole_job, a_saved_dataset_gives_the_same_maps, bad_runs_are_refused, options_that_do_not_suit);

const RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/runs");

/// A few events, with every kind of table.
pub fn small_run() -> Vec<Hdu> {
    let spread =
        |middle: f64, step: f64| Vec::from_iter((0..12).map(|row| middle + (f64::from(row) * step).sin()));
    let [ra, dec, energy, time] = [spread(10.0, 1.0), spread(0.0, 2.0), spread(3.0, 3.0), spread(5.0, 4.0)];
    let events = table(12, &[("RA", 'E', &ra), ("DEC", 'E', &dec), ("ENERGY", 'E', &energy), ("TIME", 'D', &time)])
        .with("EXTNAME='EVENTS'; OBS_ID=1; RA_PNT=10; DEC_PNT=0; MJDREFI=50000; GEOLON=0; GEOLAT=30; DEADC=1; TUNIT3='TeV'");
    let axes = [
        ("ENERG_LO", 'E', &[0.1, 5.0][..]),
        ("ENERG_HI", 'E', &[5.0, 50.0]),
        ("THETA_LO", 'E', &[0.0, 1.0]),
        ("THETA_HI", 'E', &[1.0, 3.0]),
    ];
    let irf = |class: &str, more: &[(&str, char, &[f64])]| {
        table(1, &[&axes[..], more].concat()).with(&format!("HDUCLAS2='{class}'"))
    };
    let pair = |stem: [&'static str; 2], edges: &'static [f64]| {
        [(stem[0], 'E', &edges[..2]), (stem[1], 'E', &edges[1..])]
    };
    let sides =
        [pair(["DETX_LO", "DETX_HI"], &[-3.0, 0.0, 3.0]), pair(["DETY_LO", "DETY_HI"], &[-3.0, 0.0, 3.0])]
            .concat();
    let with =
        |axes: &[(&'static str, char, &'static [f64])], name| [axes, &[(name, 'E', &[1.0; 8])]].concat();
    vec![
        empty_primary(),
        events,
        table(1, &[("START", 'D', &[0.0]), ("STOP", 'D', &[10.0])]).with("EXTNAME='GTI'"),
        irf("EFF_AREA", &[("EFFAREA", 'E', &[1e5; 4])]).with("LO_THRES=1; HI_THRES=20"),
        irf("EDISP", &with(&pair(["MIGRA_LO", "MIGRA_HI"], &[0.5, 1.0, 1.5]), "MATRIX"))
            .with("TDIM7='(2,2,2)'"),
        irf("RPSF", &with(&pair(["RAD_LO", "RAD_HI"], &[0.0, 0.1, 0.2]), "RPSF")),
        irf("BKG", &with(&sides, "BKG")).with("FOVALIGN='ALTAZ'"),
    ]
}

fn one_option_is_the_whole_job(folder: &Folder) {
    let written = folder.succeed(&format!("--events {RUNS} --plot map.png --sources spots.ecsv --verify"));
    let (json, peak) = (&written.json, &written.json["peak"]);
    assert!(json["hot_spot_count"] == 1 && json["null"]["alarm"].is_null(), "{json}");
    assert!(
        (peak["ra"].as_f64().unwrap() - 83.63).hypot(peak["dec"].as_f64().unwrap() - 22.01) < 0.03,
        "{peak}"
    );
    // The source has 8e-12 above 1 TeV, and the lowest threshold is 0.6.
    assert!(
        (peak["flux"].as_f64().unwrap() - 8e-12 / 0.6).abs() < 2.0 * peak["flux_err"].as_f64().unwrap(),
        "{peak}"
    );
    assert_eq!(written.card("Z_PL", "OBS_IDS").unwrap(), "1,2,3,4");

    let text =
        String::from_utf8(folder.run(&format!("--events {RUNS} --obs-id 1,3 --overwrite")).stdout).unwrap();
    for line in [
        "runs        1, 3\n",
        "not among the runs asked for: 2, 4\n",
        "BKG tables",
        "0.5 deg to 0.8 deg",
        "up to 2 deg",
    ] {
        assert!(text.contains(line), "{text}");
    }
}

fn a_saved_dataset_gives_the_same_maps(folder: &Folder) {
    let cases = [
        ("", "--ring 0.5,0.8 --ring-max 2 --exclude-above 5"),
        ("--on-phase 0.35:0.45 --off-phase 0.6:0.2", "--off-pixels independent"),
    ];
    for (for_events, for_dataset) in cases {
        let maps = "--radius 0.1 --maps z_bi,flux";
        let first = folder
            .succeed(&format!("--events {RUNS} --pixel 0.04 {for_events} {maps} --save-dataset d.fits"));
        let first = ["Z_BI", "FLUX"].map(|name| format!("{:?}", first.image(name)));
        let again = folder.succeed(&format!("--dataset d.fits {for_dataset} {maps}"));
        assert!(first == ["Z_BI", "FLUX"].map(|name| format!("{:?}", again.image(name))), "{for_events}");
    }
}

fn bad_runs_are_refused(folder: &Folder) {
    let whole = std::fs::read(format!("{RUNS}/run_1.fits.gz")).unwrap();
    folder.put("cut.fits.gz", &whole[..whole.len() / 2]);
    folder.put("run.fits.gz", &whole);
    folder.put_fits("bare.fits", &[image(-32, &[4, 4], &[1.0; 16])]);
    folder.put_fits("far.fits", &[image(-32, &[4, 4], &[1.0; 16]).with(TAN).with("CRVAL1=200")]);
    std::fs::create_dir(folder.path("empty")).unwrap();
    for (arguments, words) in [
        ("cut.fits.gz", &["cut.fits.gz", "truncated"][..]),
        (".", &["cut.fits.gz", "truncated"]),
        ("run.fits.gz run.fits.gz", &["run.fits.gz", "given twice"]),
        ("empty", &["empty", "no FITS file"]),
        ("run.fits.gz --obs-id 7", &["run.fits.gz", "no run 7"]),
        ("run.fits.gz --object Vela", &["run.fits.gz", "'Sample'"]),
        ("run.fits.gz --energy 150TeV:", &["run.fits.gz", "leaves no event"]),
        ("run.fits.gz --on-phase 0.5:0.5000001", &["run.fits.gz", "leaves no event"]),
        ("run.fits.gz --time :50000", &["run.fits.gz", "--time"]),
        ("run.fits.gz --center 0,0", &["run.fits.gz", "no run covers"]),
        ("run.fits.gz --like far.fits", &["run.fits.gz", "no run covers"]),
        ("run.fits.gz --like bare.fits", &["bare.fits", "no sky coordinates"]),
        ("run.fits.gz --max-offset 3", &["run.fits.gz", "ends at an offset of 2.5 deg"]),
        ("run.fits.gz --pixel 0.0001 --width 100", &["limit"]),
        ("run.fits.gz --save-dataset run.fits.gz --overwrite", &["run.fits.gz", "would replace an input"]),
    ] {
        folder.refuse(&format!("--events {arguments}"), words);
    }
}

fn options_that_do_not_suit(folder: &Folder) {
    for (arguments, words) in [
        ("--off off.fits", "--events cannot be used with --off"),
        ("--off-phase 0:0.5", "--off-phase needs --on-phase"),
        ("--on-phase 0.9:0.1 --off-phase 0.05:0.5", "must not overlap"),
        ("--on-phase 0:0.1 --off-phase 0.2:0.5 --ring 1,2", "cannot be used with --ring"),
        ("--model m.fits --acceptance data", "cannot be used with --acceptance"),
        ("--like m.fits --width 3", "--width cannot be used with --like"),
        ("--pixel 2px", "must be an angle"),
        ("--center 0,91", "the Dec of --center"),
        ("--sum-planes 1-2", "give --energy"),
        ("--ring-max 0.7", "must exceed the ring's outer radius"),
        ("--radius 0.6 --ring 0.5,0.8", "must exceed the disc's radius"),
    ] {
        folder.misuse(&format!("--events absent {arguments}"), words);
    }
    folder.misuse("--dataset d.fits --object Crab", "--object needs --events");
    folder.misuse("--on on.fits --off off.fits --alpha 1 --max-alpha 0.1", "work only with --ring");
}
