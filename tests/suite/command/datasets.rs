//! MapDatasets, several datasets together, and the energies and times of planes.

use super::models::assert_against_model;
use crate::support::{Folder, Hdu, assert_close, empty_primary, image, poisson, table};

tests!(Folder:
    datasets_are_added_up_under_their_own_masks,
    on_off_datasets_keep_their_background_and_its_variance,
    a_ring_scales_each_dataset_to_its_counts,
    datasets_that_do_not_belong_together_are_refused,
    energies_pick_planes,
    narrow_planes_are_picked_exactly,
    a_model_of_one_plane_must_have_the_summed_energies,
    hot_spots_give_their_planes_energies_and_times,
);

fn put_dataset(folder: &Folder, name: &str, axes: &[usize], maps: &[(&str, &[f64])]) {
    let named =
        |&(name, values): &(&str, &[f64])| image(-64, axes, values).with(&format!("EXTNAME='{name}'"));
    folder.put_fits(name, &[vec![empty_primary()], maps.iter().map(named).collect()].concat());
}

fn datasets_are_added_up_under_their_own_masks(folder: &Folder) {
    let (axes, nan) = ([2, 1, 2], f64::NAN);
    let first: [(_, &[_]); 3] = [
        ("COUNTS", &[5.0, 9.0, 3.0, 2.0]),
        ("BACKGROUND", &[1.0, 2.0, 3.0, 4.0]),
        ("MASK_SAFE", &[1.0, 0.0, 1.0, 0.0]),
    ];
    put_dataset(folder, "a.fits", &axes, &first);
    put_dataset(
        folder,
        "b.fits",
        &axes,
        &[("COUNTS", &[1.0, 2.0, 0.0, nan]), ("BACKGROUND", &[0.5, 0.25, 0.0, 8.0])],
    );
    for (arguments, n_on, model) in [
        ("a.fits", &[5.0, nan, 3.0, nan][..], &[1.0, nan, 3.0, nan][..]),
        ("a.fits b.fits", &[6.0, 2.0, 3.0, nan], &[1.5, 0.25, 3.0, nan]),
        ("a.fits --dataset b.fits --radius 1px", &[8.0, 8.0, 3.0, nan], &[1.75, 1.75, 3.0, nan]),
        ("a.fits b.fits --sum-planes", &[9.0, 2.0], &[4.5, 0.25]),
    ] {
        assert_against_model(&folder.succeed(&format!("--dataset {arguments} --verify")), n_on, model);
    }
}

fn on_off_datasets_keep_their_background_and_its_variance(folder: &Folder) {
    // The same counts as two planes of one cube, whose sum has its own tests.
    let maps = [[9.0, 4.0, 1.0, 7.0], [20.0, 30.0, 5.0, 2.0], [1.0; 4], [5.0, 5.0, 2.0, 1.0]];
    let names = ["COUNTS", "COUNTS_OFF", "ACCEPTANCE", "ACCEPTANCE_OFF"];
    for (name, axes, part) in
        [("a.fits", &[2, 1][..], 0..2), ("b.fits", &[2, 1], 2..4), ("cube.fits", &[2, 1, 2], 0..4)]
    {
        let parts: Vec<_> = names.into_iter().zip(maps.iter().map(|values| &values[part.clone()])).collect();
        put_dataset(folder, name, axes, &parts);
    }
    let [several, cube] = ["a.fits b.fits", "cube.fits --sum-planes"].map(|arguments| {
        let written = folder.succeed(&format!("--dataset {arguments} --maps z_bi,background"));
        ["Z_BI", "BACKGROUND"].map(|name| written.image(name))
    });
    assert_eq!(several, cube);
    folder.misuse("--dataset a.fits --radius 1px", "--off-pixels");
    assert_close(&several[1], &[6.5, 8.0], 1e-6);
}

/// The second covers half the map, and its background is ten times too low, with the wrong spectrum.
fn a_ring_scales_each_dataset_to_its_counts(folder: &Folder) {
    let half: Vec<_> = (0..7200).map(|index| f64::from(index % 60 < 30)).collect();
    for (seed, name, means, level, mask) in
        [(1, "a.fits", [200.0; 2], 200.0, &[1.0; 7200][..]), (2, "b.fits", [280.0, 120.0], 20.0, &half)]
    {
        let counts = poisson(seed, 7200, |index| means[index / 3600]);
        put_dataset(
            folder,
            name,
            &[60, 60, 2],
            &[("COUNTS", &counts), ("BACKGROUND", &[level; 7200]), ("MASK_SAFE", mask)],
        );
    }
    for planes in ["", "--sum-planes"] {
        let json = folder
            .succeed(&format!("--dataset a.fits b.fits --ring 4px,8px --radius 2px --trials 64 {planes}"))
            .json;
        assert!(
            json["hot_spot_count"] == 0 && json["null"]["alarm"].is_null() && json["test"] == "on_off",
            "{json}"
        );
    }
}

fn datasets_that_do_not_belong_together_are_refused(folder: &Folder) {
    let ones = |names: &[&'static str]| names.iter().map(|&name| (name, &[1.0; 4][..])).collect::<Vec<_>>();
    put_dataset(folder, "a.fits", &[2, 2], &ones(&["COUNTS", "BACKGROUND"]));
    for (axes, names, words) in [
        ([4, 1], &["COUNTS", "BACKGROUND"][..], "do not match: the shape"),
        (
            [2, 2],
            &["COUNTS", "COUNTS_OFF", "ACCEPTANCE", "ACCEPTANCE_OFF"],
            "a background model and b.fits has off counts",
        ),
        ([2, 2], &["COUNTS", "EXPOSURE"], "no HDU COUNTS_OFF or BACKGROUND"),
        ([2, 2], &["COUNTS", "BACKGROUND", "ACCEPTANCE", "ACCEPTANCE_OFF"], "no HDU COUNTS_OFF"),
    ] {
        put_dataset(folder, "b.fits", &axes, &ones(names));
        folder.refuse("--dataset a.fits b.fits", &["b.fits", words]);
    }
    folder.refuse("--dataset a.fits ./a.fits", &["given twice"]);
}

/// One pixel in three planes, with 1, 20 and 300 counts on a model of 1.
fn put_cube(folder: &Folder, bands: Hdu) {
    folder.put_fits("on.fits", &[image(-32, &[1, 1, 3], &[1.0, 20.0, 300.0]), bands.with("EXTNAME='BANDS'")]);
    folder.put_image("model.fits", &[1, 1, 3], &[1.0; 3]);
}

fn energy_bands() -> Hdu {
    let edges = [100.0, 316.227_766, 1000.0, 10_000.0];
    table(3, &[("E_MIN", 'D', &edges[..3]), ("E_MAX", 'D', &edges[1..])]).with("TUNIT1='GeV'; TUNIT2='GeV'")
}

fn energies_pick_planes(folder: &Folder) {
    let job = |energy: &str| format!("--on on.fits --model model.fits --maps n_on --energy {energy}");
    put_cube(folder, energy_bands());
    for (energy, n_on, e_max) in
        [(":1TeV", 21.0, 1.0), ("0.317TeV:", 320.0, 10.0), ("316GeV:1e6MeV", 20.0, 1.0)]
    {
        let written = folder.succeed(&job(energy));
        assert_eq!((written.image("N_ON"), &written.json["e_max"]), (vec![n_on], &e_max.into()), "{energy}");
    }
    let output = folder.run(&(job("200GeV:5TeV") + " --overwrite"));
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("0.3162 to 1 TeV are used")
    );
    folder.refuse(&(job("20TeV:") + " --overwrite"), &["none of its 3 planes, of 0.1 to 10 TeV"]);
    ["1:10", "10TeV:1TeV", "1TeV", "1s:"].iter().for_each(|energy| folder.misuse(&job(energy), "with units"));
    folder.misuse(&job("1TeV: --sum-planes"), "cannot be used with");
    folder.refuse(
        "--on model.fits --model model.fits --energy 1TeV: --overwrite",
        &["table of the planes' energies"],
    );
}

fn narrow_planes_are_picked_exactly(folder: &Folder) {
    let edges = [1000.0, 1002.0, 1004.0, 1006.0];
    put_cube(
        folder,
        table(3, &[("E_MIN", 'D', &edges[..3]), ("E_MAX", 'D', &edges[1..])])
            .with("TUNIT1='GeV'; TUNIT2='GeV'"),
    );
    let written = folder.succeed("--on on.fits --model model.fits --maps n_on --energy 1002GeV:1004GeV");
    assert_eq!(written.image("N_ON"), [20.0]);
}

fn a_model_of_one_plane_must_have_the_summed_energies(folder: &Folder) {
    put_cube(folder, energy_bands());
    let band = table(1, &[("E_MIN", 'D', &[0.1]), ("E_MAX", 'D', &[1.0])])
        .with("TUNIT1='TeV'; TUNIT2='TeV'; EXTNAME='BANDS'");
    folder.put_fits("model.fits", &[image(-32, &[1, 1, 1], &[18.0]), band]);
    let job = "--on on.fits --model model.fits";
    assert_against_model(&folder.succeed(&format!("{job} --energy :1TeV")), &[21.0], &[18.0]);
    folder
        .refuse(&format!("{job} --sum-planes --overwrite"), &["is for 0.1 to 1 TeV", "cover 0.1 to 10 TeV"]);
}

fn hot_spots_give_their_planes_energies_and_times(folder: &Folder) {
    let times = table(3, &[("TIME_MIN", 'D', &[0.0, 6.0, 12.0]), ("TIME_MAX", 'D', &[3.0, 9.0, 18.0])])
        .with("TUNIT1='h'; TUNIT2='h'; MJDREFI=58000; MJDREFF=0.25");
    for (bands, keys, ends) in [
        (energy_bands(), ["e_min", "e_max"], [1.0, 10.0]),
        (times, ["t_start", "t_stop"], [58_000.75, 58_001.0]),
    ] {
        put_cube(folder, bands);
        let json = folder.succeed("--on on.fits --model model.fits --sources spots.fits").json;
        let spots = crate::support::Written::open(&folder.path("spots.fits"), serde_json::Value::Null);
        assert_close(&keys.map(|key| json["peak"][key].as_f64().unwrap()), &ends, 1e-12);
        assert_close(&keys.map(|key| spots.column("HOT_SPOTS", key)[0]), &ends, 1e-12);
    }
}
