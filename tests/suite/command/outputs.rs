//! The table and the picture, as files.

use super::PAIR;
use crate::support::{Folder, TAN, empty_primary, image, table};

tests!(Folder:
    all_paths_are_checked_first,
    a_failed_job_leaves_none_of_its_files,
    a_name_that_is_taken_meanwhile_undoes_the_others,
    a_reduced_picture_keeps_a_lone_peak,
    the_picture_is_of_the_peaks_plane,
    any_map_can_be_drawn,
);

const ALL: &str = "--sources spots.ecsv --plot map.png";

fn all_paths_are_checked_first(folder: &Folder) {
    // The inputs are not even FITS files.
    ["on.fits", "off.fits", "old.png", "old.csv"].iter().for_each(|name| folder.put(name, b"earlier"));
    for (options, words) in [
        ("--plot old.png", "--overwrite"),
        ("--sources old.csv", "--overwrite"),
        ("--sources on.fits --overwrite", "replace an input"),
        ("--plot missing/map.png", "does not exist"),
        ("--sources ./significance.fits", "two outputs"),
    ] {
        folder.refuse(&format!("{PAIR} {options}"), &[words]);
    }
    for options in [
        "--plot map.pdf",
        "--sources spots.txt",
        "--alpha-systematic 5",
        "--threshold nan",
        "--prominence -1",
        "--limit-sigma 0",
    ] {
        assert_eq!(folder.run(&format!("{PAIR} {options}")).status.code(), Some(2), "{options}");
    }
}

fn a_failed_job_leaves_none_of_its_files(folder: &Folder) {
    folder.put_pair(&[20, 20]);
    // The maps and the table fit, and the picture does not.
    folder.refuse_after("ulimit -f 60", &format!("{PAIR} {ALL}"), &["map.png"]);
    assert_eq!(folder.succeed(&format!("{PAIR} {ALL}")).json["plot"], "map.png");
    assert_eq!(folder.names(), ["map.png", "off.fits", "on.fits", "significance.fits", "spots.ecsv"]);
}

fn a_name_that_is_taken_meanwhile_undoes_the_others(folder: &Folder) {
    struct Rival<'a>(&'a Folder);
    impl skymap::Observer for Rival<'_> {
        fn start(&self, _: usize) {
            self.0.put("map.png", b"theirs");
        }
    }
    folder.put_pair(&[20, 20]);
    let job = skymap::analysis::Job { plot: Some(folder.path("map.png")), overwrite: false, ..folder.job() };
    assert!(skymap::analysis::run(&job, &Rival(folder)).is_err());
    assert_eq!(
        (folder.names(), folder.get("map.png")),
        (["map.png", "off.fits", "on.fits"].map(String::from).into(), b"theirs".into())
    );
}

/// The columns of the pixels that have the colour scale's top colour, left of the colour bar.
fn brightest(folder: &Folder, job: &str) -> Vec<usize> {
    folder.succeed(&format!("{job} --plot map.png"));
    let mut reader = png::Decoder::new(std::io::Cursor::new(folder.get("map.png"))).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    let pixels = bytes.as_chunks::<4>().0.iter().enumerate();
    pixels
        .filter(|(_, pixel)| **pixel == [252, 255, 164, 255])
        .map(|(index, _)| index % width)
        .filter(|&column| column < 840)
        .collect()
}

fn a_reduced_picture_keeps_a_lone_peak(folder: &Folder) {
    let mut on = vec![2.0; 3000 * 3000];
    on[1234 * 3000 + 2101] = 250.0;
    folder.put_fits("on.fits", &[image(8, &[3000, 3000], &on)]);
    folder.put_fits("off.fits", &[image(8, &[3000, 3000], &vec![10.0; on.len()])]);
    assert_eq!(brightest(folder, PAIR), [120 + 2101 * 720 / 3000]);
}

fn the_picture_is_of_the_peaks_plane(folder: &Folder) {
    let mut on = vec![2.0; 3 * 400];
    (on[205], on[400 + 215]) = (100.0, 250.0);
    folder.put_image("on.fits", &[20, 20, 3], &on);
    folder.put_image("off.fits", &[20, 20, 3], &[10.0; 1200]);
    let columns = brightest(folder, PAIR);
    assert!(columns.len() > 500 && columns.iter().all(|column| (column - 120) * 20 / 720 == 15));
}

fn any_map_can_be_drawn(folder: &Folder) {
    let healpix = |nside: usize, pixels: &[f64]| {
        let map = table(pixels.len(), &[("PIX", 'K', pixels), ("COUNTS", 'D', &vec![3e14; pixels.len()])]);
        vec![
            empty_primary(),
            map.with(&format!("PIXTYPE='HEALPIX'; NSIDE={nside}; ORDERING='RING'; COORDSYS='C'")),
        ]
    };
    let ones = |cards: &str| vec![image(8, &[5, 4], &[1.0; 20]).with(TAN).with(cards)];
    for hdus in [
        vec![image(8, &[1], &[0.0])],
        vec![image(-32, &[2, 2], &[f64::NAN; 4])],
        vec![image(8, &[1, 5000], &[1.0; 5000])],
        ones("CDELT1=0.0; CDELT2=0.0"),
        ones("CDELT1=1E-14; CDELT2=1E300"),
        ones("CTYPE1='RA---AIT'; CTYPE2='DEC--AIT'; CDELT1=500.0; CDELT2=500.0"),
        ones("CTYPE1='RA---CAR'; CTYPE2='DEC--CAR'; CDELT1=1E7"),
        healpix(1, &[0.0]),
        healpix(3, &[0.0, 107.0]),
        healpix(1 << 24, &[0.0]),
        healpix(1 << 24, &[5e14, 5e14 + 1.0]),
    ] {
        folder.put_fits("on.fits", &hdus);
        let output = folder
            .run("--on on.fits --off on.fits --alpha 1e-9 --plot map.png --sources spots.reg --overwrite");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(folder.get("map.png").starts_with(b"\x89PNG"));
    }
}
