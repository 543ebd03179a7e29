//! Images in each of their forms, and finding the one that is meant.

use crate::support::{Folder, Hdu, TAN, assert_close, counts, empty_primary, image, table};
use fitsio::FitsFile;
use fitsio::images::{ImageDescription, ImageType};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

tests!(Folder:
    every_bitpix,
    scaled_and_unsigned_integers,
    marks_of_no_data,
    gzip_whatever_its_name,
    bzip2_xz_and_padded_gzip,
    tile_compression_as_cfitsio_reads_it,
    axes_of_length_one,
    harmless_irregularities,
    hdu_is_found_by_role_name_or_number,
    doubt_about_the_hdu_is_an_error,
    a_map_named_for_another_role_must_be_chosen,
    odd_file_names_are_literal,
    a_wrong_checksum_is_a_warning,
);

const NAN: f64 = f64::NAN;

fn every_bitpix(folder: &Folder) {
    let values = counts(1, 35, 256);
    for bitpix in [8, 16, 32, 64, -32, -64] {
        folder.put_fits("map.fits", &[image(bitpix, &[7, 5], &values)]);
        assert_eq!(folder.read_back("map.fits"), values, "{bitpix}");
    }
}

fn scaled_and_unsigned_integers(folder: &Folder) {
    let cases = [
        (8, "BZERO=-128", [128.0, 255.0], [0.0, 127.0]),
        (16, "BZERO=32768", [-32768.0, 32767.0], [0.0, 65535.0]),
        (16, "BSCALE=0.25; BZERO=1.0D1", [-40.0, 3.0], [0.0, 10.75]),
        (32, "BZERO=2147483648", [-2_147_483_647.0, 2_147_483_647.0], [1.0, 4_294_967_295.0]),
        (32, "", [16_777_217.0, 1.0], [16_777_217.0, 1.0]),
        (64, "", [1e12 + 1.0, 1.0], [1e12 + 1.0, 1.0]),
        (-32, "BSCALE=2; BZERO=1e9", [0.5, 0.0], [1e9 + 1.0, 1e9]),
    ];
    for (bitpix, cards, stored, values) in cases {
        folder.put_fits("map.fits", &[image(bitpix, &[2, 1], &stored).with(cards)]);
        assert_eq!(folder.read_back("map.fits"), values, "{cards}");
    }
    let mut unsigned = image(64, &[2, 1], &[]).with("BZERO=9223372036854775808");
    unsigned.data = [i64::MIN + 3, i64::MIN + 1025].iter().flat_map(|stored| stored.to_be_bytes()).collect();
    folder.put_fits("map.fits", &[unsigned]);
    assert_eq!(folder.read_back("map.fits"), [3.0, 1025.0]);
}

fn marks_of_no_data(folder: &Folder) {
    let integers = [
        (8, "BLANK=255", 255.0),
        (16, "BLANK=0; BSCALE=1; BZERO=0", 0.0),
        (32, "BLANK=-1", -1.0),
        (64, "BLANK=99", 99.0),
    ];
    let floats = [NAN, f64::INFINITY, f64::NEG_INFINITY, -1.6375e30]
        .into_iter()
        .flat_map(|mark| [(-32, "", mark), (-64, "BLANK=4", mark)]);
    for (bitpix, cards, mark) in integers.into_iter().chain(floats) {
        folder.put_fits("map.fits", &[image(bitpix, &[2, 1], &[mark, 4.0]).with(cards)]);
        assert_close(&folder.read_back("map.fits"), &[NAN, 4.0], 0.0);
    }
}

fn gzip_whatever_its_name(folder: &Folder) {
    let values = counts(1, 200_000, 50);
    let bytes = Hdu::file(&[empty_primary(), image(32, &[500, 400], &values)]);
    folder.put_gzipped("map.fits", &bytes);
    assert_eq!(folder.read_back("map.fits"), values);

    // Parallel compressors write several members.
    folder.put_gzipped("first", &bytes[..9999]);
    folder.put_gzipped("second", &bytes[9999..]);
    folder.put("members.fits.gz", &[folder.get("first"), folder.get("second")].concat());
    assert_eq!(folder.read_back("members.fits.gz"), values);
    folder.refuse("--on members.fits --off map.fits --alpha 1 --overwrite", &["members.fits: No such file"]);
}

fn bzip2_xz_and_padded_gzip(folder: &Folder) {
    let values = counts(1, 20_000, 50);
    let bytes = Hdu::file(&[image(32, &[200, 100], &values)]);
    let mut bzip2 = bzip2::write::BzEncoder::new(vec![], bzip2::Compression::fast());
    let mut xz = lzma_rust2::XzWriter::new(vec![], lzma_rust2::XzOptions::with_preset(1)).unwrap();
    bzip2.write_all(&bytes).and(xz.write_all(&bytes)).unwrap();
    folder.put_gzipped("map", &bytes);
    let gzip = folder.get("map");
    for padding in [1, 512] {
        folder.put("map", &[gzip.clone(), vec![0; padding]].concat());
        assert_eq!(folder.read_back("map"), values);
    }
    for (name, packed) in [("bzip2", bzip2.finish().unwrap()), ("xz", xz.finish().unwrap())] {
        folder.put("map", &packed);
        assert_eq!(folder.read_back("map"), values);
        folder.put("map", &packed[..packed.len() - 5]);
        folder.refuse("--on map --off map --alpha 1 --overwrite", &[name, "truncated or damaged"]);
    }
}

/// Has CFITSIO compress an image as `how` says, and returns what CFITSIO reads back from it.
pub fn put_compressed(
    folder: &Folder,
    how: &str,
    data_type: ImageType,
    dimensions: &[usize],
    values: &[f64],
) -> Vec<f64> {
    let path = folder.path("map.fz");
    _ = std::fs::remove_file(&path);
    let mut file = FitsFile::create(format!("{}[compress {how}]", path.display())).open().unwrap();
    let hdu = file.create_image("MAP", &ImageDescription { data_type, dimensions }).unwrap();
    match data_type {
        ImageType::UnsignedByte => {
            hdu.write_image(&mut file, &values.iter().map(|&value| value as u8).collect::<Vec<_>>())
        }
        ImageType::Short => {
            hdu.write_image(&mut file, &values.iter().map(|&value| value as i16).collect::<Vec<_>>())
        }
        ImageType::UnsignedShort => {
            hdu.write_image(&mut file, &values.iter().map(|&value| value as u16).collect::<Vec<_>>())
        }
        ImageType::Long => {
            hdu.write_image(&mut file, &values.iter().map(|&value| value as i32).collect::<Vec<_>>())
        }
        ImageType::Float => {
            hdu.write_image(&mut file, &values.iter().map(|&value| value as f32).collect::<Vec<_>>())
        }
        _ => hdu.write_image(&mut file, values),
    }
    .unwrap_or_else(|error| panic!("{how} {data_type:?}: {error}"));
    drop(file);
    let mut file = FitsFile::open(&path).unwrap();
    file.hdu(1).unwrap().read_image(&mut file).unwrap()
}

fn tile_compression_as_cfitsio_reads_it(folder: &Folder) {
    use ImageType::{Double, Float, Long, Short, UnsignedByte, UnsignedShort};
    let values: Vec<f64> = counts(1, 3 * 110 * 100, 100).iter().map(|count| count + 100.0).collect();
    for how in ["R", "G", "P", "H", "R 16,7,2", "H 20,20", "G 100,110"] {
        for data_type in [UnsignedByte, Short, UnsignedShort, Long] {
            put_compressed(folder, how, data_type, &[3, 110, 100], &values);
            assert_eq!(folder.read_back("map.fz"), values, "{how} {data_type:?}");
        }
    }
    // Tiles of 11,000 pixels run past the end of the table of dithers.
    for (how, data_type) in [
        ("R", Float),
        ("R 100,110", Float),
        ("G;q 16", Double),
        ("R;q0 4", Float),
        ("R;qz 4", Float),
        ("G;q 0", Float),
        ("H;s 2", Float),
        ("HS;s 2", Long),
    ] {
        let unpacked = put_compressed(folder, how, data_type, &[3, 110, 100], &values);
        assert_close(&folder.read_back("map.fz"), &unpacked, 1e-7);
    }
}

fn axes_of_length_one(folder: &Folder) {
    let [on, off] = folder.put_pair(&[6, 4]);
    folder.put_fits("on.fits", &[image(16, &[6, 4, 1, 1], &on).with(TAN)]);
    let written = folder.succeed(super::PAIR);
    written.assert_significances(&on, &off, |_| 0.2);
    assert_eq!(written.axes("Z_BI"), [6, 4, 1, 1]);
    assert_eq!(written.card("Z_BI", "BANDSHDU").as_ref(), written.names.last());
    assert_eq!(folder.succeed("--on off.fits --off on.fits --alpha 1").axes("Z_BI"), [6, 4]);
}

fn harmless_irregularities(folder: &Folder) {
    let hdu =
        image(16, &[2, 1], &[3.0, 4.0]).with("SKEW=1.5, 2.5; OBSERVER='unclosed; BZERO=0.0 / a comment");
    let clean = Hdu::file(&[hdu]);
    let mut latin = clean.clone();
    latin[80 * 6 + 14] = 0xe9;
    for bytes in
        [clean[..2884].to_vec(), [&clean[..], &[0; 5000]].concat(), [&clean[..], b"\n"].concat(), latin]
    {
        folder.put("map.fits", &bytes);
        folder.put_gzipped("map.fits.gz", &bytes);
        assert_eq!([folder.read_back("map.fits"), folder.read_back("map.fits.gz")], [[3.0, 4.0]; 2]);
    }
}

fn named(name: &str, value: f64) -> Hdu {
    image(-32, &[1, 1], &[value]).with(&format!("EXTNAME='{name}'"))
}

fn hdu_is_found_by_role_name_or_number(folder: &Folder) {
    let events = table(1, &[("TIME", 'D', &[0.0])]);
    folder.put_fits(
        "hess.fits",
        &[named("Significance", 9.0), events, named("On", 11.0), named("OFF", 27.0), named("ALPHA", 0.25)],
    );
    folder.succeed("--on hess.fits --off hess.fits --alpha hess.fits").assert_significances(
        &[11.0],
        &[27.0],
        |_| 0.25,
    );
    for (map, value) in
        [("hess.fits[off]", 27.0), ("hess.fits[2]", 11.0), ("hess.fits[0]", 9.0), ("hess.fits[PRIMARY]", 9.0)]
    {
        assert_eq!(folder.read_back(map), [value]);
    }
}

fn doubt_about_the_hdu_is_an_error(folder: &Folder) {
    let events = table(1, &[("TIME", 'D', &[0.0])]).with("EXTNAME='EVENTS'");
    folder.put_fits("events.fits", &[empty_primary(), events.clone()]);
    folder.put_fits("many.fits", &[named("EXCESS", 1.0), named("SCI", 1.0), named("SCI", 1.0), events]);
    folder.put_fits("two.fits", &[named("ON", 1.0), named("COUNTS", 2.0)]);
    for (map, words) in [
        ("many.fits", "[0] EXCESS, [1] SCI, [2] SCI"),
        ("two.fits", "several maps"),
        ("many.fits[SCI]", "choose one by number"),
        ("many.fits[7]", "no such HDU"),
        ("many.fits[EVENTS]", "is no image"),
        ("many.fits[1][X]", "no columns"),
        ("many.fits[1:1,1:1]", "no such HDU"),
        ("events.fits", "no image or HEALPix map"),
    ] {
        folder.refuse(&format!("--on {map} --off {map} --alpha 1"), &[map, words]);
    }
}

fn odd_file_names_are_literal(folder: &Folder) {
    let long = "it's a long name, ".repeat(12) + "&";
    let names = [
        "on[1].fits",
        "on.fits[1]",
        "J0534+2200",
        "a.fits(b.fits)",
        "!x",
        "mem:",
        "-",
        "with space ",
        "Größe\n'.fits",
        &long,
    ];
    for name in
        names.iter().map(OsStr::new).chain(cfg!(target_os = "linux").then(|| OsStr::from_bytes(b"\xff.fits")))
    {
        let folder = Folder::new();
        std::fs::write(folder.path(name), Hdu::file(&[named("A", 5.0)])).unwrap();
        let mut command = folder.command("--alpha 1 -o !out[1].fits");
        let output = command.arg("--on").arg(name).arg("--off").arg(name).output().unwrap();
        assert!(output.status.success(), "{name:?}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(folder.names().len(), 2);
        let header = &folder.get("!out[1].fits")[..2880];
        assert!(header.iter().all(|byte| (b' '..=b'~').contains(byte)), "{name:?}");
    }
    folder.put_fits("it's.fits", &[named("A", 5.0)]);
    let written = folder.succeed("--on it's.fits[A] --off it's.fits --alpha 1");
    assert_eq!(written.card("Z_PL", "ON_MAP").unwrap(), "it's.fits[A]");
}

fn a_wrong_checksum_is_a_warning(folder: &Folder) {
    folder.put_pair(&[9, 7]);
    folder.succeed(&format!("{} --maps n_on", super::PAIR));
    let summed = folder.get("significance.fits");
    folder.put("summed.fits", &summed);
    folder.read_back("summed.fits");
    for (position, card) in [(2880 + 3, "DATASUM"), (79, "CHECKSUM")] {
        let mut changed = summed.clone();
        changed[position] ^= 1;
        folder.put("changed.fits", &changed);
        let output = folder.run("--on changed.fits --off changed.fits --alpha 1 --overwrite");
        let warning = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && warning.lines().count() == 1, "{warning}");
        assert!(warning.starts_with(&format!("warning: changed.fits: its {card} is wrong")), "{warning}");
    }
}

fn a_map_named_for_another_role_must_be_chosen(folder: &Folder) {
    folder.put_fits("c.fits", &[named("COUNTS", 5.0)]);
    for (name, job) in [
        ("BACKGROUND", "--on c.fits --alpha 1 --off"),
        ("OFF", "--on c.fits --alpha 1 --background"),
        ("COUNTS_OFF", "--off c.fits --alpha 1 --on"),
        ("ALPHA", "--on c.fits --off c.fits --tau"),
    ] {
        folder.put_fits("map.fits", &[named(name, 1.0)]);
        folder.refuse(&format!("{job} map.fits --overwrite"), &["map.fits", name, "FILE[HDU]"]);
        folder.succeed(&format!("{job} map.fits[0]"));
    }
}
