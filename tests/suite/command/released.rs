//! Files that a release wrote must work in every later one.

use crate::support::Folder;

tests!(Folder: maxima_merge, an_output_serves_as_exclusion);

fn copy_released(folder: &Folder) {
    let released = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("data/released/0.1.0");
    for name in ["on.fits", "off.fits", "maxima.fits", "ring.fits"] {
        std::fs::copy(released.join(name), folder.path(name)).unwrap();
    }
}

fn maxima_merge(folder: &Folder) {
    copy_released(folder);
    let job =
        "--on on.fits --off off.fits --alpha 0.2 --radius 0.1 --threshold 3.5 --merge-maxima maxima.fits";
    for (more, p_post) in [("", 347.0 / 2001.0), ("--trials 1000 --seed 3 --first-sky 2000", 524.0 / 3001.0)]
    {
        let spot = &folder.succeed(&format!("{job} {more}")).json["hot_spots"][1];
        assert!(
            spot["x"] == 12 && spot["y"] == 33 && (spot["p_post"].as_f64().unwrap() - p_post).abs() < 1e-12,
            "{spot}"
        );
    }
}

fn an_output_serves_as_exclusion(folder: &Folder) {
    copy_released(folder);
    let json = folder
        .succeed("--on on.fits --acceptance-on 1 --radius 0.1 --ring 0.4,0.6 --exclusion ring.fits")
        .json;
    assert!(
        json["ring"]["excluded"] == 109 && json["peak"]["n_on"] == 114.0 && json["peak"]["n_off"] == 719.0,
        "{json}"
    );
}
