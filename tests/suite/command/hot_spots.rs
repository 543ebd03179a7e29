//! Which pixels are hot spots.

use super::PAIR;
use crate::support::{Folder, Hdu, TAN, Written, empty_primary, image, table};
use rand::prelude::*;
use rand_distr::Poisson;

tests!(Folder:
    hot_spots_match_a_merge_of_the_sorted_pixels,
    unbroken_high_ground_matches_it_at_several_radii,
    a_dip_of_the_prominence_parts_two_sources,
    a_plateau_or_several_radii_give_one_row,
    a_plateau_is_marked_at_its_middle,
    a_source_on_the_seam_is_one,
    a_source_on_a_sheared_rim_is_one,
    a_source_at_the_far_pole_is_one,
    healpix_sources_are_found_once,
    the_global_bound_counts_every_test,
    high_ground_everywhere_needs_little_memory,
);

/// These columns of each row.
fn rows(folder: &Folder, job: &str, columns: &[&str]) -> (Vec<Vec<f64>>, Written) {
    let written = folder.succeed(&format!("{job} --sources spots.csv"));
    let mut reader = csv::Reader::from_path(folder.path("spots.csv")).unwrap();
    let names = reader.headers().unwrap().clone();
    let places: Vec<_> =
        columns.iter().map(|wanted| names.iter().position(|name| name == *wanted).unwrap()).collect();
    let row =
        |record: csv::StringRecord| places.iter().map(|&place| record[place].parse().unwrap()).collect();
    let rows: Vec<_> = reader.records().map(Result::unwrap).map(row).collect();
    assert_eq!(written.json["hot_spot_count"], rows.len());
    (rows, written)
}

/// On a background of 10,000 that is known well, each 100 counts are about a sigma.
fn put_heights(folder: &Folder, axes: &[usize], cards: &str, height: impl FnMut(usize) -> f64) -> String {
    let on: Vec<_> = (0..axes.iter().product()).map(height).map(|z| 1e4 + 100.0 * z).collect();
    folder.put_fits("on.fits", &[image(-64, axes, &on).with(cards)]);
    folder.put_image("off.fits", axes, &vec![1e10; on.len()]);
    "--on on.fits --off off.fits --alpha 1e-6".into()
}

/// Pixels join from the highest down. Where two hills meet, the lower one's top has its prominence.
fn prominent(z: &[f64], [width, height]: [usize; 2], threshold: f64, prominence: f64) -> Vec<usize> {
    let mut order: Vec<_> = (0..z.len()).filter(|&index| z[index].is_finite()).collect();
    order.sort_by(|&one, &other| z[other].total_cmp(&z[one]));
    let (mut parents, mut is_spot) = (vec![None; z.len()], vec![true; z.len()]);
    let top = |parents: &mut [Option<usize>], mut at: usize| {
        while let Some(up) = parents[at].filter(|&up| up != at) {
            (parents[at], at) = (parents[up], up);
        }
        at
    };
    for &index in &order {
        parents[index] = Some(index);
        let (x, y, first) = (index % width, index / width % height, index - index % (width * height));
        let near = |at: usize, len: usize| at.saturating_sub(1)..len.min(at + 2);
        for other in near(y, height).flat_map(|y| near(x, width).map(move |x| first + y * width + x)) {
            let mut tops = [index, other].map(|at| top(&mut parents, at));
            tops.sort_by(|&one, &other| z[other].total_cmp(&z[one]).then(one.cmp(&other)));
            if parents[other].is_some() && tops[0] != tops[1] {
                (parents[tops[1]], is_spot[tops[1]]) = (Some(tops[0]), z[tops[1]] - z[index] >= prominence);
            }
        }
    }
    order.into_iter().filter(|&index| is_spot[index] && z[index] >= threshold).collect()
}

fn hot_spots_match_a_merge_of_the_sorted_pixels(folder: &Folder) {
    let mut random = StdRng::seed_from_u64(1);
    // Several blocks in each of two planes, with long ridges, rough ground and holes.
    let job = put_heights(folder, &[700, 150, 2], "", |index| {
        let hills = 3.0 * ((index % 700) as f64 / 19.0).sin() + 3.0 * ((index / 700) as f64 / 11.0).cos();
        if random.random_ratio(1, 50) { f64::NAN } else { hills + random.random_range(-2.2..2.2) }
    });
    for (threshold, prominence, threads) in
        [(5.0, 3.0, 1), (5.0, 3.0, 3), (-1.0, 2.0, 2), (7.5, 0.001, 2), (6.0, 50.0, 2)]
    {
        let job = format!("{job} --threshold {threshold} --prominence {prominence} --threads {threads}");
        let (found, written) = rows(folder, &job, &["x", "y", "plane"]);
        let found: Vec<_> =
            found.iter().map(|row| (row[0] + 700.0 * (row[1] + 150.0 * (row[2] - 1.0))) as usize).collect();
        assert!(
            !found.is_empty()
                && found == prominent(&written.image("Z_BI"), [700, 150], threshold, prominence),
            "{job}"
        );
    }
}

fn unbroken_high_ground_matches_it_at_several_radii(folder: &Folder) {
    let mut random = StdRng::seed_from_u64(2);
    let job = put_heights(folder, &[700, 150], "", |_| random.random_range(9.0..12.0));
    for radii in ["0.5px", "0.5px,1px"] {
        let (found, written) = rows(folder, &format!("{job} --radius {radii} --prominence 1"), &["x", "y"]);
        let found: Vec<_> = found.iter().map(|row| (row[0] + 700.0 * row[1]) as usize).collect();
        // The larger disc is the higher everywhere.
        let highest = written.image(written.names.len() - 1);
        assert!(found.len() > 100 && found == prominent(&highest, [700, 150], 5.0, 1.0), "{radii}");
    }
}

fn a_dip_of_the_prominence_parts_two_sources(folder: &Folder) {
    let job = put_heights(folder, &[9, 1], "", |index| [0.0, 9.0, 5.5, 8.0, 0.0, 7.0, 3.5, 12.0, 4.9][index]);
    assert_eq!(rows(folder, &job, &["x"]).0, [[7.0], [1.0], [5.0]]);
    assert_eq!(rows(folder, &format!("{job} --prominence 2"), &["x"]).0, [[7.0], [1.0], [3.0], [5.0]]);
    let (none, written) = rows(folder, &format!("{job} --threshold 13"), &["x"]);
    assert!(none.is_empty() && written.json["peak"]["x"] == 7);
}

fn a_plateau_or_several_radii_give_one_row(folder: &Folder) {
    let job = put_heights(folder, &[60, 40], "", |index| match (index % 60, index / 60) {
        (10, 20) => 100.0,
        (37..=45, 16..=24) => 2.0,
        _ => 0.0,
    });
    assert_eq!(rows(folder, &format!("{job} --radius 3px"), &["x", "y"]).0, [[10.0, 20.0], [41.0, 20.0]]);
    let (found, written) = rows(folder, &format!("{job} --radius 3px,1px,5px"), &["x", "y", "radius"]);
    assert_eq!(found, [[10.0, 20.0, 1.0], [41.0, 20.0, 5.0]]);
    assert_eq!(written.json["peak"], written.json["hot_spots"][0]);
}

fn a_source_on_the_seam_is_one(folder: &Folder) {
    for (projection, spots) in [("CAR", 1), ("AIT", 1), ("MOL", 1), ("TAN", 2)] {
        let step = if projection == "CAR" { 4.0 } else { 3.6 };
        let cards = format!(
            "CTYPE1='GLON-{projection}'; CTYPE2='GLAT-{projection}'; CDELT1=-{step}; CDELT2={step}; CRPIX1=45.5; CRPIX2=23"
        );
        let job = put_heights(folder, &[90, 45], &cards, |index| match (index % 90, index / 90) {
            (0, 22) => 9.0,
            (89, 21) => 8.0,
            _ => 0.0,
        });
        assert_eq!(rows(folder, &job, &["x"]).0.len(), spots, "{projection}");
    }
}

fn healpix_sources_are_found_once(folder: &Folder) {
    // On a pole, on longitude 0, and where three faces meet.
    let sources = [[0.0, 90.0], [0.0, 10.0], [90.0, -41.8]].map(|place: [f64; 2]| place.map(f64::to_radians));
    for (nside, ordering, step) in [(64, "RING", 1), (64, "NESTED", 1), (60, "RING", 1), (64, "NESTED", 2)] {
        let centre = |pixel| {
            if ordering == "RING" {
                cdshealpix::ring::center(nside, pixel)
            } else {
                cdshealpix::nested::center(6, pixel)
            }
        };
        let height = |(lon, lat): (f64, f64)| -> f64 {
            let cosine =
                |[other, up]: [f64; 2]| lat.sin() * up.sin() + lat.cos() * up.cos() * (lon - other).cos();
            (0..)
                .zip(sources)
                .map(|(rank, source)| f64::from(30 - 5 * rank) * (200.0 * (cosine(source) - 1.0)).exp())
                .sum()
        };
        let pixels: Vec<_> = (0..12 * u64::from(nside).pow(2))
            .filter(|&pixel| step == 1 || height(centre(pixel)) > 0.1)
            .collect();
        let numbers: Vec<_> = pixels.iter().map(|&pixel| pixel as f64).collect();
        let put = |name, values: Vec<f64>| {
            let columns = [("PIX", 'K', &numbers[..]), ("COUNTS", 'D', &values[..])];
            let map: Hdu = table(values.len(), &columns[2 - step..]);
            let cards = format!("PIXTYPE='HEALPIX'; NSIDE={nside}; ORDERING='{ordering}'; COORDSYS='G'");
            folder.put_fits(name, &[empty_primary(), map.with(&cards)]);
        };
        put("on.fits", pixels.iter().map(|&pixel| 1e4 + 100.0 * height(centre(pixel))).collect());
        put("off.fits", vec![5e4; pixels.len()]);
        for radius in ["", "--radius 2"] {
            let (found, _) = rows(folder, &format!("{PAIR} {radius}"), &["pixel", "glat"]);
            assert_eq!(found.len(), 3, "{nside} {ordering} {radius}");
            for (row, source) in found.iter().zip(sources) {
                assert!(
                    (row[1] - source[1].to_degrees()).abs() < 1.5
                        && (centre(row[0] as u64).1.to_degrees() - row[1]).abs() < 1e-4
                );
            }
        }
    }
}

fn the_global_bound_counts_every_test(folder: &Folder) {
    folder.put_image("on.fits", &[5, 1, 2], &[9.0, 0.0, 0.0, 0.0, f64::NAN, 0.0, 0.0, 0.0, 0.0, 0.0]);
    folder.put_image("off.fits", &[5, 1, 2], &[0.0; 10]);
    // All nine counts fall on the on side, each with a chance of a sixth.
    let global = folder.succeed(&format!("{PAIR} --radius 0.5px,1px")).json["global"].clone();
    assert_eq!(global["tests"], 18);
    assert!((global["p_at_most"].as_f64().unwrap() / (18.0 / 6_f64.powi(9)) - 1.0).abs() < 1e-4);

    for (count, words) in [(9.0, "p <= 1.0e-7"), (2.0, "p <= 0.028"), (1000.0, "p <= 7.1e-779")] {
        folder.put_image("on.fits", &[1, 1], &[count]);
        folder.put_image("off.fits", &[1, 1], &[0.0]);
        let summary = String::from_utf8(folder.run(&format!("{PAIR} --overwrite")).stdout).unwrap();
        assert!(summary.contains(words), "{summary}");
    }
}

fn high_ground_everywhere_needs_little_memory(folder: &Folder) {
    let mut random = StdRng::seed_from_u64(2);
    for (name, mean) in [("on.fits", 100.0), ("off.fits", 20.0)] {
        let counts: Vec<_> = Poisson::new(mean).unwrap().sample_iter(&mut random).take(3000 * 3000).collect();
        folder.put_fits(name, &[image(8, &[3000, 3000], &counts)]);
    }
    let output = folder.command_after("ulimit -d 80000", &format!("{PAIR} --threads 1")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && message.contains("hot spots cover most of the map"), "{message}");
}

fn a_plateau_is_marked_at_its_middle(folder: &Folder) {
    let on: Vec<_> = (0..61 * 61)
        .map(|index| if [30 * 61 + 30, 31 * 61 + 30].contains(&index) { 10.0 } else { 0.0 })
        .collect();
    for cards in ["", TAN] {
        folder.put_fits("on.fits", &[image(8, &[61, 61], &on).with(cards)]);
        folder.put_image("off.fits", &[61, 61], &[0.0; 61 * 61]);
        for (radii, radius) in [("10px", 10.0), ("3px,10px", 3.0)] {
            let (found, _) = rows(folder, &format!("{PAIR} --radius {radii}"), &["x", "y", "radius"]);
            assert!(
                matches!(found[..], [ref row] if row[0] == 30.0 && (row[1] - 30.5).abs() == 0.5 && row[2] == radius),
                "{found:?}"
            );
        }
    }
}

fn a_source_on_a_sheared_rim_is_one(folder: &Folder) {
    let cards = "CTYPE1='GLON-SFL'; CTYPE2='GLAT-SFL'; CDELT1=1.0; CDELT2=1.0; CRPIX1=180.5; CRPIX2=90.5";
    for source in [45.0, 60.0, 75.0, 90.0].map(f64::to_radians) {
        let job = put_heights(folder, &[360, 180], cards, |index| {
            let [x, latitude] =
                [(index % 360) as f64 - 179.5, (index / 360) as f64 - 89.5].map(f64::to_radians);
            let cosine =
                latitude.sin() * source.sin() - latitude.cos() * source.cos() * (x / latitude.cos()).cos();
            40.0 * (365.0 * (cosine - 1.0)).exp()
        });
        for radius in ["", "--radius 3"] {
            assert_eq!(rows(folder, &format!("{job} {radius}"), &["x"]).0.len(), 1, "{source} {radius}");
        }
    }
}

fn a_source_at_the_far_pole_is_one(folder: &Folder) {
    let cards = "CTYPE1='GLON-ZEA'; CTYPE2='GLAT-ZEA'; CRVAL2=90; CDELT1=-1.0; CDELT2=1.0; CRPIX1=116.5; CRPIX2=116.5";
    // Each source's distance from the far pole, on either side of it.
    for sources in [&[0.0][..], &[4.0], &[11.0], &[22.0], &[-12.0, 12.0]] {
        let job = put_heights(folder, &[232, 232], cards, |index| {
            let [x, y] = [index % 232, index / 232].map(|place| (place as f64 - 115.5).to_radians());
            let from_pole = 2.0 * (x.hypot(y) / 2.0).min(1.0).acos();
            let height = |&source: &f64| {
                let (sin, cos) = source.to_radians().sin_cos();
                let cosine = from_pole.cos() * cos + from_pole.sin() * sin * (y.atan2(x) - 0.3).cos();
                40.0 * (800.0 * (cosine - 1.0)).exp()
            };
            sources.iter().map(height).sum()
        });
        for radius in ["", "--radius 3"] {
            assert_eq!(
                rows(folder, &format!("{job} {radius}"), &["x"]).0.len(),
                sources.len(),
                "{sources:?} {radius}"
            );
        }
    }
}
