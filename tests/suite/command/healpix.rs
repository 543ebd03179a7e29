//! HEALPix tables.

use super::PAIR;
use crate::support::{Folder, Hdu, assert_close, counts, empty_primary, image, table};

tests!(Folder:
    every_row_length,
    orderings_and_coverages_mix,
    long_lists_of_pixels,
    channels_are_planes,
    columns_are_found_by_role_or_name,
    sparse_pixels_are_zero,
    a_partial_map_costs_its_own_pixels,
    logical_masks,
    careless_headers,
    an_image_may_hold_healpix,
    a_frame_can_be_given,
    forms_left_out_are_named,
);

const NAN: f64 = f64::NAN;
/// `healpy.nest2ring(2, range(48))`.
const RING_OF_NESTED: [usize; 48] = [
    13, 5, 4, 0, 15, 7, 6, 1, 17, 9, 8, 2, 19, 11, 10, 3, 28, 20, 27, 12, 30, 22, 21, 14, 32, 24, 23, 16, 34,
    26, 25, 18, 44, 37, 36, 29, 45, 39, 38, 31, 46, 41, 40, 33, 47, 43, 42, 35,
];

/// At NSIDE 2 in RING ordering, unless `cards` say otherwise.
pub fn healpix(rows: usize, columns: &[(&str, char, &[f64])], cards: &str) -> Vec<Hdu> {
    vec![
        empty_primary(),
        table(rows, columns).with("PIXTYPE='HEALPIX'; NSIDE=2; ORDERING='RING'").with(cards),
    ]
}

fn every_row_length(folder: &Folder) {
    let [mut on, off] = [1, 2].map(|seed| counts(seed, 49_152, 50));
    (on[77], on[78]) = (-1.6375e30, -999.9);
    for rows in [49_152, 48, 3, 1] {
        folder.put_fits(
            "both.fits",
            &healpix(rows, &[("OFF", 'I', &off), ("ON", 'E', &on)], "NSIDE=64; BAD_DATA=-999.9"),
        );
        let written = folder.succeed("--on both.fits --off both.fits --alpha 0.2 --maps excess");
        let excess = on.iter().zip(&off).map(|(on, off)| if *on < 0.0 { NAN } else { on - 0.2 * off });
        assert_close(&written.column("EXCESS", "CHANNEL1"), &excess.collect::<Vec<_>>(), 1e-7);
    }
}

fn orderings_and_coverages_mix(folder: &Folder) {
    // Each layout is its cards and, row by row, the pixel's own number and its RING number.
    let nested = |number: usize| (number, RING_OF_NESTED[number]);
    let layouts: [(&str, Vec<(usize, usize)>); 6] = [
        ("", (0..48).map(|number| (number, number)).collect()),
        ("ORDERING='NESTED'", (0..48).map(nested).collect()),
        ("INDXSCHM='EXPLICIT'", [0, 4, 5, 13, 20, 47].map(|number| (number, number)).into()),
        // As many pixels as the last, and then its very numbers for other pixels.
        ("INDXSCHM='EXPLICIT'", [0, 4, 6, 13, 20, 47].map(|number| (number, number)).into()),
        ("ORDERING='NESTED'; OBJECT='PARTIAL'", [0, 4, 6, 13, 20, 47].map(nested).into()),
        ("ORDERING='NESTED'; OBJECT='PARTIAL'", [44, 3, 1, 30, 0].map(nested).into()),
    ];
    let put = |name, (cards, rows): &(&str, Vec<(usize, usize)>)| {
        let (numbers, values): (Vec<_>, Vec<_>) =
            rows.iter().map(|&(own, ring)| (own as f64, ring as f64 + 100.0)).unzip();
        let columns = [("PIXEL", 'I', &numbers[..]), ("T", 'E', &values[..])];
        folder.put_fits(name, &healpix(rows.len(), &columns[usize::from(rows.len() == 48)..], cards));
    };
    for on in &layouts {
        for off in &layouts {
            put("on.fits", on);
            put("off.fits", off);
            let written = folder.succeed(&format!("{PAIR} --maps n_off"));
            let covered = |ring| off.1.iter().any(|&(_, other)| other == ring);
            let expected: Vec<_> =
                on.1.iter().map(|&(_, ring)| if covered(ring) { ring as f64 + 100.0 } else { NAN }).collect();
            assert_close(&written.column("N_OFF", "CHANNEL1"), &expected, 0.0);
            assert_eq!(
                written.card("N_OFF", "ORDERING").unwrap(),
                if on.0.contains("NESTED") { "NESTED" } else { "RING" }
            );
            if on.1.len() < 48 {
                assert!(
                    written.column("N_OFF", "PIX").into_iter().eq(on.1.iter().map(|&(own, _)| own as f64))
                );
            }
        }
    }
}

fn channels_are_planes(folder: &Folder) {
    let [first, second] = [1, 2].map(|seed| counts(seed, 48, 50));
    folder.put_fits("cube.fits", &healpix(48, &[("CHANNEL10", 'J', &second), ("CHANNEL9", 'D', &first)], ""));
    let arguments = "--on cube.fits --off cube.fits --alpha 1 --maps n_on";
    let written = folder.succeed(arguments);
    assert_eq!(
        [written.column("N_ON", "CHANNEL1"), written.column("N_ON", "CHANNEL2")],
        [first.clone(), second.clone()]
    );
    let summed = folder.succeed(&format!("{arguments} --sum-planes")).column("N_ON", "CHANNEL1");
    assert!(summed.into_iter().eq(first.iter().zip(&second).map(|(first, second)| first + second)));
}

fn columns_are_found_by_role_or_name(folder: &Folder) {
    let columns = [
        ("data map", 'E', &[7.0; 48][..]),
        ("background map", 'E', &[2.0; 48]),
        ("exposure map", 'E', &[9.0; 48]),
    ];
    folder.put_fits("hawc.fits", &healpix(4, &columns, ""));
    let excess = |arguments| {
        folder.succeed(&format!("{arguments} --alpha 0.5 --maps excess")).column("EXCESS", "CHANNEL1")[0]
    };
    assert_eq!(excess("--on hawc.fits --background hawc.fits"), 5.0);
    folder.refuse(
        "--on hawc.fits --off hawc.fits --alpha 1 --overwrite",
        &["DATA MAP, BACKGROUND MAP, EXPOSURE MAP"],
    );

    folder.put_fits("iq.fits", &healpix(48, &[("I", 'E', &[7.0; 48]), ("Q", 'E', &[2.0; 48])], ""));
    assert_eq!(excess("--on iq.fits[1][i] --off iq.fits[][Q]"), 6.0);
    folder.refuse("--on iq.fits[1][U] --off iq.fits --alpha 1 --overwrite", &["no such column", "I, Q"]);
}

fn sparse_pixels_are_zero(folder: &Folder) {
    let columns = [
        ("PIX", 'K', &[3.0, 1.0, 3.0][..]),
        ("CHANNEL", 'I', &[1.0, 0.0, 0.0]),
        ("VALUE", 'D', &[5.0, 6.0, 7.0]),
    ];
    // The four pixels round the north pole are at latitude 66.4, and the next at 41.8.
    for (region, pixels) in [("", 48), ("HPX_REG='DISK(0.,90.,30.)'", 4)] {
        let mut hdus = healpix(3, &columns, &format!("INDXSCHM='SPARSE'; NSIDE=; {region}"));
        hdus.push(
            table(2, &[("NSIDE", 'K', &[2.0, 2.0]), ("NPIX", 'K', &[2.0, 1.0])]).with("EXTNAME='BANDS'"),
        );
        folder.put_fits("sparse.fits", &hdus);
        let written = folder.succeed("--on sparse.fits --off sparse.fits --alpha 1 --maps n_on");
        for (column, start) in [("CHANNEL1", [0.0, 6.0, 0.0, 7.0]), ("CHANNEL2", [0.0, 0.0, 0.0, 5.0])] {
            assert_eq!(written.column("N_ON", column), [&start[..], &vec![0.0; pixels - 4]].concat());
        }
    }
}

fn a_partial_map_costs_its_own_pixels(folder: &Folder) {
    let numbers = [13e12, 5.0, 3e9];
    let cards = "NSIDE=1048576; INDXSCHM='EXPLICIT'";
    folder
        .put_fits("on.fits", &healpix(3, &[("PIXEL", 'K', &numbers), ("T", 'E', &[90.0, 2.0, 3.0])], cards));
    folder
        .put_fits("off.fits", &healpix(2, &[("PIXEL", 'K', &[5.0, 13e12]), ("T", 'E', &[1.0, 2.0])], cards));
    let written = folder.succeed(PAIR);
    assert_eq!(written.column("Z_BI", "PIX"), numbers);
    assert_eq!(
        (&written.json["valid_pixels"], &written.json["peak"]["pixel"]),
        (&2.into(), &13_000_000_000_000_u64.into())
    );
}

fn logical_masks(folder: &Folder) {
    folder.put_fits("on.fits", &healpix(12, &[("T", 'E', &[1.0; 12])], "NSIDE=1"));
    folder.put_fits("mask.fits", &healpix(1, &[("T", 'L', &b"TTTFFFFFFF\0T".map(f64::from))], "NSIDE=1"));
    assert_eq!(
        folder.succeed("--on on.fits --off on.fits --alpha 1 --mask mask.fits").json["valid_pixels"],
        4
    );
}

fn forms_left_out_are_named(folder: &Folder) {
    let full = |cards| healpix(48, &[("T", 'E', &[1.0; 48])], cards);
    let partial =
        |numbers: [f64; 2], cards| healpix(2, &[("PIX", 'J', &numbers), ("VALUE", 'E', &[1.0; 2])], cards);
    let mut irregular = healpix(48, &[("CHANNEL1", 'E', &[1.0; 48]), ("CHANNEL2", 'E', &[1.0; 48])], "");
    irregular.push(table(2, &[("NSIDE", 'K', &[2.0, 1.0])]).with("EXTNAME='BANDS'"));
    folder.put_fits("on.fits", &full("COORDSYS='C'"));
    for (off, words) in [
        (irregular, "different grid for each band"),
        (full("ORDERING='NUNIQ'"), "'NUNIQ' is not supported"),
        (full("ORDERING="), "lacks ORDERING"),
        (full("NSIDE=4"), "48 values for 192 pixels"),
        (full("NSIDE=3; ORDERING='NESTED'"), "no power of two"),
        (full("NSIDE=4294967296"), "outside the limits"),
        (full("COORDSYS='GAL'"), "frame is ICRS against Galactic"),
        (full("COORDSYS='FK4'"), "frame is ICRS against FK4"),
        (healpix(12, &[("T", 'E', &[1.0; 12])], "NSIDE=1"), "NSIDE is 2 against 1"),
        (partial([0.0, 1.0], "INDXSCHM='LOCAL'"), "'LOCAL' is not supported"),
        (partial([0.0, 48.0], ""), "holds 48"),
        (partial([-1.0, 4.0], ""), "holds -1"),
        (partial([4.0, 4.0], ""), "same pixel"),
        (partial([0.0, 40.0], "INDXSCHM='SPARSE'; HPX_REG='DISK(0,90,30)'"), "outside its HPX_REG"),
        (partial([0.0, 1.0], "INDXSCHM='SPARSE'; HPX_REG='DISK_INC(0,90,30,4)'"), "DISK_INC"),
        (vec![image(8, &[48, 1], &[1.0; 48])], "one is an image"),
    ] {
        folder.put_fits("off.fits", &off);
        folder.refuse(PAIR, &["off.fits", words]);
    }
}

/// Runs of every length in no order, over several blocks.
fn long_lists_of_pixels(folder: &Folder) {
    let list = |seed, modulus| {
        let kept: Vec<f64> = (0..196_608)
            .zip(counts(seed, 196_608, modulus))
            .filter(|&(_, draw)| draw > 0.0)
            .map(|(number, _)| f64::from(number))
            .collect();
        kept.rchunks(1000 * seed as usize).flatten().copied().collect::<Vec<_>>()
    };
    let (on, off) = (list(1, 9), list(7, 3));
    for (name, numbers) in [("on.fits", &on), ("off.fits", &off)] {
        folder.put_fits(
            name,
            &healpix(numbers.len(), &[("PIX", 'J', numbers), ("T", 'E', numbers)], "NSIDE=128"),
        );
    }
    let written = folder.succeed(&format!("{PAIR} --maps n_off"));
    let covered: std::collections::HashSet<_> = off.iter().map(|number| number.to_bits()).collect();
    let expected: Vec<_> =
        on.iter().map(|&number| if covered.contains(&number.to_bits()) { number } else { NAN }).collect();
    assert_close(&written.column("N_OFF", "CHANNEL1"), &expected, 0.0);
    assert_eq!(written.column("N_OFF", "PIX"), on);
}

fn careless_headers(folder: &Folder) {
    let values = counts(1, 48, 50);
    for cards in ["NSIDE=", "INDXSCHM='IMPLICIT'; OBJECT='PARTIAL'", "OBJECT='PARTIAL'"] {
        folder.put_fits("map.fits", &healpix(48, &[("TFLOAT", 'E', &values)], cards));
        assert_eq!(
            folder.succeed("--on map.fits --off map.fits --alpha 1 --maps n_on").column("N_ON", "CHANNEL1"),
            values
        );
    }
}

fn an_image_may_hold_healpix(folder: &Folder) {
    let [on, off] = [1, 2].map(|seed| counts(seed, 96, 50));
    let nested: Vec<_> = (0..96).map(|index| off[index / 48 * 48 + RING_OF_NESTED[index % 48]]).collect();
    for planes in [1, 2] {
        let sums = || {
            let written =
                folder.succeed(&format!("{PAIR} --radius 1.5px --off-pixels independent --maps excess"));
            written.column("EXCESS", &format!("CHANNEL{planes}"))
        };
        for (name, values) in [("on.fits", &on), ("off.fits", &off)] {
            folder.put_fits(
                name,
                &healpix(
                    48,
                    &[("CHANNEL1", 'E', &values[..48]), ("CHANNEL2", 'E', &values[48..])][..planes],
                    "",
                ),
            );
        }
        let exact = sums();
        for (name, values, cards) in [
            ("on.fits", &on, "PIXTYPE='HEALPIX'; ORDERING='RING'"),
            ("off.fits", &nested, "NSIDE=2; ORDERING='NESTED'"),
        ] {
            folder.put_fits(name, &[image(-32, &[48, planes][..planes], &values[..48 * planes]).with(cards)]);
        }
        assert_eq!(sums(), exact);
    }
    folder.put_fits("on.fits", &[image(-32, &[47], &on[..47]).with("PIXTYPE='HEALPIX'; ORDERING='RING'")]);
    folder.refuse(&format!("{PAIR} --overwrite"), &["on.fits", "no whole sky"]);
    // Made from HEALPix, with its cards left in.
    folder.put_fits(
        "on.fits",
        &[image(-32, &[48, 2], &on).with(crate::support::TAN).with("NSIDE=2; ORDERING='RING'")],
    );
    assert_eq!(folder.read_back("on.fits"), on);
}

fn a_frame_can_be_given(folder: &Folder) {
    let job = "--on map.fits --off map.fits --alpha 1";
    let put = |cards| folder.put_fits("map.fits", &healpix(48, &[("T", 'E', &counts(1, 48, 500))], cards));
    for (frame, system) in [("icrs", "COORDSYS='C'"), ("galactic", "COORDSYS='G'")] {
        put(system);
        let stated = folder.succeed(job).json["peak"].clone();
        put("");
        let given = folder.succeed(&format!("{job} --frame {frame}"));
        assert!(
            stated["ra"].is_number()
                && given.json["peak"] == stated
                && given.card("Z_BI", "COORDSYS").is_some()
        );
    }
    put("COORDSYS='G'");
    folder.refuse(&format!("{job} --frame icrs --overwrite"), &["Galactic against --frame ICRS"]);
    folder.put_pair(&[3, 3]);
    folder.misuse(&format!("{PAIR} --frame icrs"), "--frame is for HEALPix");
}
