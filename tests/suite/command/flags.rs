//! What is said against single hot spots, and how seldom against those of a sound sky.

use crate::support::{Folder, Written, distance, empty_primary, poisson, table};
use rand::prelude::*;
use skymap::analysis::{Flag, Job, Radius, run};

tests!(Folder:
    a_hole_of_any_size_is_flagged,
    a_hole_in_healpix_is_flagged,
    a_wide_region_is_flagged,
    a_shell_or_a_bright_source_is_not,
    the_edge_of_the_data_is_flagged,
    sound_skies_seldom_raise_the_alarm,
    faulty_skies_nearly_always_do,
    a_wide_background_rescales_hot_spots,
);

const SIDE: usize = 120;
const JOB: &str = "--on on.fits --off off.fits --alpha 0.2";

fn put_sky(folder: &Folder, seed: u64, on: impl Fn(usize) -> f64, off: impl Fn(usize) -> f64) {
    folder.put_poisson("on.fits", &[SIDE; 2], 2 * seed, on);
    folder.put_poisson("off.fits", &[SIDE; 2], 2 * seed + 1, off);
}

fn gaussian(index: usize, centre: [f64; 2], width: f64) -> f64 {
    (-(distance(SIDE, index, centre) / width).powi(2) / 2.0).exp()
}

/// The peak's flags, and the alarm.
fn verdict(folder: &Folder, options: &str) -> [String; 2] {
    let json = folder.succeed(&format!("{JOB} {options}")).json;
    assert!(json["hot_spot_count"] != 0, "{options}: {json}");
    [&json["peak"]["flags"], &json["null"]["alarm"]].map(|text| text.as_str().unwrap_or_default().into())
}

fn a_hole_of_any_size_is_flagged(folder: &Folder) {
    type Hole = fn(usize) -> bool;
    let holes: [(f64, Hole, &str); 9] = [
        (200.0, |index| index == 5000, ""),
        (200.0, |index| distance(SIDE, index, [50.0; 2]) <= 2.0, "--radius 5px"),
        (50.0, |index| distance(SIDE, index, [50.0; 2]) <= 6.0, "--radius 5px"),
        (50.0, |index| distance(SIDE, index, [50.0; 2]) <= 6.0, "--radius 2px,5px --exclusion on.fits"),
        (50.0, |index| distance(SIDE, index, [60.0; 2]) <= 45.0, ""),
        (50.0, |index| index % SIDE < 2, "--radius 5px"),
        (2.0, |index| index / SIDE < 12, "--radius 5px"),
        (1.5, |index| index % SIDE < 12, "--radius 5px"),
        (0.4, |index| distance(SIDE, index, [50.0; 2]) <= 14.0, "--radius 12px"),
    ];
    for (number, (level, is_hole, options)) in holes.into_iter().enumerate() {
        put_sky(folder, 1, |_| 0.2 * level, |index| if is_hole(index) { 0.0 } else { level });
        let [flags, alarm] = verdict(folder, options);
        assert!(
            flags.contains("no_off_counts") && alarm.contains("saved as zeros"),
            "{number}: {flags}; {alarm}"
        );
    }
}

fn a_hole_in_healpix_is_flagged(folder: &Folder) {
    for ordering in ["RING", "NESTED"] {
        for (name, level) in [("on.fits", 40.0), ("off.fits", 200.0)] {
            let is_hole = |index| name == "off.fits" && (6000..6008).contains(&index);
            let counts = poisson(level as u64, 12_288, |index| if is_hole(index) { 0.0 } else { level });
            let cards = format!("PIXTYPE='HEALPIX'; NSIDE=32; ORDERING='{ordering}'; COORDSYS='G'");
            folder.put_fits(name, &[empty_primary(), table(12_288, &[("T", 'E', &counts)]).with(&cards)]);
        }
        for options in ["", "--radius 4"] {
            assert_eq!(verdict(folder, options)[0], "no_off_counts", "{ordering} {options}");
        }
    }
}

fn a_wide_region_is_flagged(folder: &Folder) {
    type Region = fn(usize) -> bool;
    let regions: [Region; 3] = [
        |index| index % SIDE < 50,
        |index| index / SIDE > 102,
        |index| distance(SIDE, index, [60.0; 2]) < 35.0,
    ];
    for is_wrong in regions {
        put_sky(folder, 1, |index| if is_wrong(index) { 20.0 } else { 10.0 }, |_| 50.0);
        let [flags, alarm] = verdict(folder, "--radius 4px --sources spots.ecsv --sources spots.reg");
        assert!(flags.contains("too_wide") && alarm.contains("too wide for a source"), "{flags}; {alarm}");
        for name in ["spots.ecsv", "spots.reg"] {
            assert!(String::from_utf8(folder.get(name)).unwrap().contains(&flags));
        }
    }
}

fn a_shell_or_a_bright_source_is_not(folder: &Folder) {
    let shell = |index| 3.0 * (-((distance(SIDE, index, [60.0; 2]) - 15.0) / 5.0).powi(2)).exp();
    let bright = |index| 500.0 * gaussian(index, [60.0; 2], 11.0);
    for source in [&shell as &dyn Fn(usize) -> f64, &bright] {
        put_sky(folder, 1, |index| 10.0 + source(index), |_| 50.0);
        assert_eq!(verdict(folder, "--radius 4px"), ["", ""]);
    }
}

fn the_edge_of_the_data_is_flagged(folder: &Folder) {
    for (x, beyond, flags) in [
        (1.0, 1.0, "edge"),
        (30.0, 1.0, ""),
        (79.0, f64::NAN, "edge"),
        (79.0, 0.0, "edge"),
        (60.0, f64::NAN, ""),
    ] {
        let exposure = |index| if index % SIDE > 80 { beyond } else { 1.0 };
        put_sky(
            folder,
            1,
            |index| exposure(index) * (10.0 + 60.0 * gaussian(index, [x, 40.0], 2.0)),
            |index| exposure(index) * 50.0,
        );
        assert_eq!(verdict(folder, "--radius 4px"), [flags, ""], "{x} {beyond}");
    }
}

/// A pointed field with a mask, at any counts. Half have sources. It returns the job and the off map's means.
fn put_random_sky(folder: &Folder, seed: u64) -> (Job, Vec<f64>) {
    let mut random = StdRng::seed_from_u64(seed);
    let (level, alpha) =
        (10_f64.powf(random.random_range(-2.0..3.0)), *[0.03, 0.2, 1.0].choose(&mut random).unwrap());
    let (radius, width) =
        (*[0.0, 2.0, 5.0, 8.0].choose(&mut random).unwrap(), random.random_range(25.0..200.0));
    let mut place = || [0; 2].map(|_| random.random_range(0.0..SIDE as f64));
    let (star, places) = (place(), [place(), place(), place()]);
    let acceptance =
        |index| if distance(SIDE, index, star) < 8.0 { f64::NAN } else { gaussian(index, [60.0; 2], width) };
    // From too faint to be found up to 40 sigma or so.
    let sources: Vec<_> = places[..[0, 1, 0, 3][seed as usize % 4]]
        .iter()
        .map(|&place| {
            let (size, sigmas): (f64, f64) = (random.random_range(1.0..4.0), random.random_range(3.0..40.0));
            (
                place,
                size,
                sigmas * (sigmas / 8.0 + (12.0 * size * size * alpha * level).sqrt()) / (6.3 * size * size),
            )
        })
        .collect();
    let signal = |index| {
        sources.iter().map(|&(place, size, height)| height * gaussian(index, place, size)).sum::<f64>()
    };
    put_sky(
        folder,
        seed,
        |index| acceptance(index) * (alpha * level + signal(index)),
        |index| acceptance(index) * level,
    );
    let job = Job {
        radii: (radius > 0.0).then_some(Radius::Pixels(radius)).into_iter().collect(),
        threads: std::num::NonZeroUsize::MIN,
        ..folder.job_with(skymap::analysis::Factor::Number(alpha))
    };
    (job, (0..SIDE * SIDE).map(|index| acceptance(index) * level).collect())
}

fn sound_skies_seldom_raise_the_alarm(folder: &Folder) {
    const SKIES: u64 = 3000;
    let (mut alarms, mut spots, mut flagged) = (vec![], 0, 0);
    for seed in 0..SKIES {
        let summary = run(&put_random_sky(folder, seed).0, &()).unwrap();
        alarms.extend(summary.null.alarm.map(|alarm| (seed, alarm)));
        spots += summary.hot_spots.len();
        flagged += summary
            .hot_spots
            .iter()
            .filter(|spot| spot.flags.contains(Flag::NoOffCounts) || spot.flags.contains(Flag::TooWide))
            .count();
    }
    println!(
        "{} of {SKIES} sound skies raise the alarm; {flagged} of {spots} hot spots are flagged: {alarms:?}",
        alarms.len()
    );
    assert!(100 * alarms.len() < SKIES as usize && spots > 1000 && 100 * flagged < spots);
}

/// Of the holes in an off map that make a hot spot.
fn faulty_skies_nearly_always_do(folder: &Folder) {
    let (mut false_sources, mut missed) = (0, vec![]);
    for seed in (0..4000).step_by(2) {
        let (job, means) = put_random_sky(folder, seed);
        let (centre, size) = (
            [20 + seed % 79, 20 + seed % 83].map(|place| place as f64),
            [1.0, 3.0, 6.0, 12.0, 25.0][seed as usize % 5],
        );
        folder.put_poisson("off.fits", &[SIDE; 2], 2 * seed + 1, |index| {
            means[index] * f64::from(distance(SIDE, index, centre) > size)
        });
        let summary = run(&job, &()).unwrap();
        if summary.hot_spot_count > 0 {
            false_sources += 1;
            missed.extend(summary.null.alarm.is_none().then_some(seed));
        }
    }
    println!("{} of {false_sources} skies with a false source raise no alarm: {missed:?}", missed.len());
    assert!(false_sources > 500 && 20 * missed.len() < false_sources);
}

fn a_wide_background_rescales_hot_spots(folder: &Folder) {
    let job = format!(
        "{JOB} --radius 2px --threshold 4 --trials 4000 --save-maxima maxima.fits --sources spots.fits"
    );
    // Each pixel's true mean scatters by this, which widens Z by the root of 1 + 100 scatter² / 1.2.
    for (scatter, width) in [(0.0, 1.0), (0.05, 1.1)] {
        let wobble = poisson(9, SIDE * SIDE, |_| 1e4);
        let mean = |index: usize| 100.0 * (1.0 + scatter * (wobble[index] - 1e4) / 100.0);
        put_sky(
            folder,
            2,
            |index| mean(index) + 15.0 * f64::from(distance(SIDE, index, [60.0; 2]) <= 2.0),
            |_| 500.0,
        );
        let json = folder.succeed(&job).json;
        let [z_bi, rescaled, p_post, p_post_rescaled] = ["z_bi", "z_rescaled", "p_post", "p_post_rescaled"]
            .map(|key| json["peak"][key].as_f64().unwrap());
        assert!(rescaled <= z_bi && (z_bi / rescaled - width).abs() < 0.03, "{json}");
        let maxima = Written::open(&folder.path("maxima.fits"), ().into()).image("SKY_MAXIMA");
        let reaching = maxima.iter().filter(|&&maximum| maximum >= rescaled).count() as f64;
        assert!(
            (4001.0 * p_post_rescaled - reaching - 1.0).abs() < 1.5
                && (width == 1.0 || p_post_rescaled > 2.0 * p_post),
            "{json}"
        );
        assert_eq!(
            Written::open(&folder.path("spots.fits"), ().into()).column("HOT_SPOTS", "p_post_rescaled")[0],
            p_post_rescaled
        );
        let text = String::from_utf8(folder.run(&format!("{job} --overwrite")).stdout).unwrap();
        assert_eq!(text.contains("z_rescaled") && text.contains("p_post_rescaled"), width > 1.0, "{text}");
    }
}
