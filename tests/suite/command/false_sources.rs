//! Empty skies whose inputs invite a false source.

use crate::support::{Folder, Written, assert_close, distance, image, poisson, ring_sums};

tests!(Folder:
    summed_planes_weigh_their_acceptance_by_their_counts,
    null_skies_of_such_planes_are_those_of_the_true_acceptance,
    a_level_acceptance_only_spells_alpha,
    a_step_in_the_acceptance_is_seen_along_either_axis,
    ring_sums_are_not_taken_as_independent,
    independent_and_noiseless_off_maps_need_no_option,
    a_wrong_kind_of_off_pixels_is_named,
    weighted_counts_have_no_global_p_value,
    a_rate_is_refused,
);

const SIDE: usize = 90;
const PLANE: usize = SIDE * SIDE;
const CUBE: [usize; 3] = [SIDE, SIDE, 3];
const RING: &str = "--on on.fits --mask mask.fits --sum-planes --radius 4px --ring 12px,18px";

fn field(len: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..len).map(value).collect()
}

fn shape(index: usize) -> f64 {
    (-(distance(SIDE, index, [45.0; 2]) / 60.0).powi(2)).exp()
}

fn mean(index: usize) -> f64 {
    [60.0, 6.0, 0.6][index / PLANE] * shape(index)
}

/// The brightest plane ends early, and the faintest has a hole.
fn mask(index: usize) -> f64 {
    f64::from(
        [distance(SIDE, index, [45.0; 2]) < 38.0, true, distance(SIDE, index, [30.0; 2]) > 4.0]
            [index / PLANE],
    )
}

#[track_caller]
fn assert_empty(written: &Written) {
    let null = &written.json["null"];
    let is_unit = (null["std"].as_f64().unwrap() - 1.0).abs() < 0.15;
    assert!(written.json["hot_spot_count"] == 0 && null["alarm"].is_null() && is_unit, "{}", written.json);
}

fn put_cube(folder: &Folder, source: f64) -> Vec<f64> {
    folder.put_image("mask.fits", &CUBE, &field(3 * PLANE, mask));
    folder.put_image("true.fits", &CUBE, &field(3 * PLANE, mean));
    folder.put_image("shape.fits", &[SIDE; 2], &field(PLANE, shape));
    let is_source = |index| index / PLANE == 1 && distance(SIDE, index, [45.0; 2]) < 3.0;
    folder.put_poisson("on.fits", &CUBE, 3, |index| {
        mask(index) * mean(index) + source * f64::from(is_source(index))
    })
}

fn summed_planes_weigh_their_acceptance_by_their_counts(folder: &Folder) {
    folder.put_image(
        "scaled.fits",
        &CUBE,
        &field(3 * PLANE, |index| shape(index) * [1.0, 5.0, 1e3][index / PLANE]),
    );
    // The source has more counts than its plane's background, and must not weigh it.
    for source in [0.0, 2000.0] {
        put_cube(folder, source);
        let run = |acceptance: &str| folder.succeed(&format!("{RING} --acceptance-on {acceptance}.fits"));
        let exact = run("true").image("Z_PL");
        for written in [run("shape"), run("scaled")] {
            assert_close(&written.image("Z_PL"), &exact, 0.2);
            if source == 0.0 {
                assert_empty(&written);
            }
        }
    }
}

fn null_skies_of_such_planes_are_those_of_the_true_acceptance(folder: &Folder) {
    put_cube(folder, 0.0);
    let [exact, found] = ["true", "shape"].map(|name| {
        let written = folder.succeed(&format!("{RING} --acceptance-on {name}.fits --trials 500"));
        written.json["trials"]["effective_trials_z"].as_f64().unwrap()
    });
    assert!((found - exact).abs() < 0.1, "{found}, not {exact}");
}

fn a_level_acceptance_only_spells_alpha(folder: &Folder) {
    let on = put_cube(folder, 0.0);
    let in_rings = ring_sums(SIDE, [12, 18], &field(3 * PLANE, |index| mask(index) * mean(index)));
    folder.put_image("off.fits", &CUBE, &ring_sums(SIDE, [12, 18], &on));
    folder.put_image("alpha.fits", &CUBE, &field(3 * PLANE, |index| mean(index) / in_rings[index]));
    folder.put_image("tau.fits", &CUBE, &field(3 * PLANE, |index| in_rings[index] / mean(index)));
    folder.put_image(
        "off_shape.fits",
        &CUBE,
        &field(3 * PLANE, |index| shape(index) * in_rings[index] / mean(index)),
    );
    folder.put_image("ones.fits", &CUBE, &[1.0; 3 * PLANE]);
    let run = |alpha: &str| {
        folder.succeed(&format!(
            "--on on.fits --off off.fits --mask mask.fits --sum-planes --radius 4px --off-pixels ring {alpha}"
        ))
    };
    let exact = run("--alpha alpha.fits");
    assert_empty(&exact);
    let exact = exact.image("Z_PL");
    for [on, off] in [["ones.fits", "tau.fits"], ["1", "tau.fits"], ["alpha.fits", "ones.fits"]] {
        assert_close(
            &run(&format!("--acceptance-on {on} --acceptance-off {off}")).image("Z_PL"),
            &exact,
            1e-5,
        );
    }
    // These have the shape, but not the spectrum.
    assert_empty(&run("--acceptance-on shape.fits --acceptance-off off_shape.fits"));
}

const PAIR: &str = "--on on.fits --off off.fits --radius 4px";

fn put_ring_sums(folder: &Folder, level: f64, ring: [isize; 2]) {
    let on = folder.put_poisson("on.fits", &[SIDE; 2], 1, |index| level * shape(index));
    folder.put_image("off.fits", &[SIDE; 2], &ring_sums(SIDE, ring, &on));
}

fn ring_sums_are_not_taken_as_independent(folder: &Folder) {
    for (level, ring) in [(10.0, [15, 20]), (0.01, [15, 20]), (1.0, [8, 10]), (10.0, [25, 40])] {
        put_ring_sums(folder, level, ring);
        folder.misuse(&format!("{PAIR} --alpha 0.002"), "needs --off-pixels");
    }
}

fn independent_and_noiseless_off_maps_need_no_option(folder: &Folder) {
    let mut job =
        skymap::analysis::Job { radii: vec![skymap::analysis::Radius::Pixels(2.0)], ..folder.job() };
    job.threads = std::num::NonZeroUsize::MIN;
    for seed in 0..600 {
        let (side, level) = ([6, 20, 50][seed % 3], [0.003, 0.1, 1.0, 30.0, 1e5][seed % 5]);
        folder.put_image("on.fits", &[side; 2], &vec![0.0; side * side]);
        folder.put_poisson("off.fits", &[side; 2], seed as u64, |index| {
            level * (1.0 + (index % side) as f64 / 20.0)
        });
        assert!(skymap::analysis::run(&job, &()).is_ok(), "seed {seed}");
    }
    folder.put_poisson("on.fits", &[SIDE; 2], 1, |_| 4.0);
    for model in [field(PLANE, |_| 20.0), field(PLANE, |index| (200.0 * shape(index)).round())] {
        folder.put_image("off.fits", &[SIDE; 2], &model);
        folder.succeed(&format!("{PAIR} --alpha 0.2"));
    }
}

fn a_wrong_kind_of_off_pixels_is_named(folder: &Folder) {
    let alarm =
        |options: &str| folder.succeed(&format!("{PAIR} {options}")).json["null"]["alarm"].to_string();
    put_ring_sums(folder, 10.0, [15, 20]);
    assert!(alarm("--alpha 0.0018 --off-pixels independent").contains("--off-pixels should be ring"));
    for level in [0.5, 50.0] {
        folder.put_poisson("on.fits", &[SIDE; 2], 1, |_| 0.2 * level);
        folder.put_poisson("off.fits", &[SIDE; 2], 2, |_| level);
        assert!(alarm("--alpha 0.2 --off-pixels ring").contains("--off-pixels should be independent"));
        assert_eq!(alarm("--alpha 0.2 --off-pixels independent"), "null");
    }
}

fn weighted_counts_have_no_global_p_value(folder: &Folder) {
    folder.put_poisson("off.fits", &[SIDE; 2], 2, |_| 50.0);
    let on = poisson(1, PLANE, |_| 10.0);
    for (weight, noise, has_bound) in [(1.0, 0.0, true), (1.0, 1e-6, true), (1.25, 0.0, false)] {
        folder.put_image("on.fits", &[SIDE; 2], &field(PLANE, |index| weight * on[index] + noise));
        let job = format!("{PAIR} --alpha 0.2 --plot map.png");
        assert_eq!(folder.succeed(&job).json["global"].is_object(), has_bound);
        let text = folder.run(&format!("{job} --overwrite")).stdout;
        assert_eq!(String::from_utf8_lossy(&text).contains("global p"), has_bound);
    }
}

fn a_rate_is_refused(folder: &Folder) {
    folder.put_pair(&[2, 2]);
    let put = |unit| {
        folder.put_fits("map.fits", &[image(-32, &[2, 2], &[1.0; 4]).with(&format!("BUNIT='{unit}'"))])
    };
    for unit in ["cm-2 s-1", "counts/s", "Hz", "ct / deg2", "1/(TeV sr)", "10**3 count"] {
        put(unit);
        for inputs in ["map.fits --off off.fits", "on.fits --off map.fits", "on.fits --background map.fits"] {
            folder.refuse(
                &format!("--on {inputs} --alpha 0.2 --overwrite"),
                &["map.fits", unit, "needs counts"],
            );
        }
    }
    for unit in ["count", "Counts/pixel", "photon", "unknown", ""] {
        put(unit);
        assert_eq!(folder.read_back("map.fits"), [1.0; 4]);
    }
}

/// The acceptance doubles where the background does not, and alpha is right.
fn a_step_in_the_acceptance_is_seen_along_either_axis(folder: &Folder) {
    put_ring_sums(folder, 60.0, [12, 18]);
    let in_rings = ring_sums(SIDE, [12, 18], &field(PLANE, shape));
    for place in [|index| index % SIDE, |index| index / SIDE] as [fn(usize) -> usize; 2] {
        let step = |index| if place(index) < 40 { 1.0 } else { 2.0 };
        folder.put_image("top.fits", &[SIDE; 2], &field(PLANE, |index| step(index) * shape(index)));
        folder.put_image("bottom.fits", &[SIDE; 2], &field(PLANE, |index| step(index) * in_rings[index]));
        assert_empty(&folder.succeed(&format!(
            "{PAIR} --off-pixels ring --acceptance-on top.fits --acceptance-off bottom.fits"
        )));
    }
}
