//! Files that are not what they should be. Each is refused within a memory cap.

use super::healpix::healpix;
use super::images::put_compressed;
use crate::support::{Folder, Hdu, counts, empty_primary, image};

tests!(Folder: not_maps_at_all, truncated_anywhere, absurd_headers, gzip_bombs_and_damage, absurd_tiles, a_tile_cut_short,
    large_maps_stream);

/// In KiB. macOS does not enforce it.
const MEMORY_CAP: &str = "ulimit -v 400000 2>/dev/null";

#[track_caller]
fn refuse(folder: &Folder, name: &str, words: &str) {
    folder.refuse_after(
        MEMORY_CAP,
        &format!("--on {name} --off {name} --alpha 1 --threads 2"),
        &[name, words],
    );
}

fn not_maps_at_all(folder: &Folder) {
    folder.put("empty.fits", b"");
    folder.put("page.fits", b"<html>Not found</html>");
    folder.put_gzipped("text.gz", &[b'x'; 9000]);
    std::fs::create_dir(folder.path("folder")).unwrap();
    nix::unistd::mkfifo(&folder.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (name, words) in [
        ("missing.fits", "No such file"),
        ("empty.fits", "is empty"),
        ("page.fits", "not a FITS file"),
        ("text.gz", "not a FITS file"),
        ("folder", "is a folder"),
        ("pipe", "not a regular file"),
    ] {
        refuse(folder, name, words);
    }
    let output = folder.command("--off x --alpha 1 --on").arg("two\nlines").output().unwrap();
    assert!(output.stderr.starts_with(br"error: two\nlines: No such file"));
}

fn truncated_anywhere(folder: &Folder) {
    let whole = Hdu::file(&[empty_primary(), image(16, &[40, 36], &counts(1, 1440, 999))]);
    for len in [10, 2879, 2881, 5000, 5760, 8639] {
        folder.put("cut.fits", &whole[..len]);
        refuse(folder, "cut.fits", "truncated");
        folder.put_gzipped("cut.fits", &whole[..len]);
        refuse(folder, "cut.fits", "truncated");
    }
}

fn absurd_headers(folder: &Folder) {
    for (cards, words) in [
        ("NAXIS1=1000000000; NAXIS2=1000000000", "over the limit"),
        ("NAXIS1=9223372036854775807; NAXIS2=9223372036854775807", "over the limit"),
        ("NAXIS1=99999999999999999999", "not a whole number"),
        ("NAXIS1=100000; NAXIS2=100000", "truncated"),
        ("NAXIS1=-2", "negative"),
        ("NAXIS1=0", "no image"),
        ("NAXIS=999999999", "lacks NAXIS3"),
        ("BITPIX=24", "BITPIX = 24"),
        ("BSCALE=0", "BSCALE = 0"),
        ("BZERO='abc'", "BZERO = abc is not a number"),
        ("GROUPS=T", "random groups"),
        ("CTYPE1='FREQ'; CTYPE2='RA---TAN'; CTYPE3='DEC--TAN'", "sky axes"),
    ] {
        folder.put_fits("bad.fits", &[image(16, &[2, 2], &[1.0; 4]).with(cards)]);
        refuse(folder, "bad.fits", words);
    }
    for (cards, words) in [
        ("PCOUNT=9223372036854775807", "impossible size"),
        ("TFORM1='99999999999999999E'", "wider than its rows"),
        ("TFORM1='1I'", "narrower than its rows"),
        ("TFIELDS=999999999", "TFORM2"),
    ] {
        folder.put_fits("bad.fits", &healpix(48, &[("T", 'E', &[1.0; 48])], cards));
        refuse(folder, "bad.fits", words);
    }
    let sparse =
        healpix(1, &[("PIX", 'K', &[0.0]), ("VALUE", 'E', &[1.0])], "INDXSCHM='SPARSE'; NSIDE=16777216");
    folder.put_fits("bad.fits", &sparse);
    refuse(folder, "bad.fits", "over the limit");
}

fn gzip_bombs_and_damage(folder: &Folder) {
    let small = Hdu::file(&[image(16, &[40, 36], &counts(1, 1440, 999))]);
    let claiming = |side| Hdu::file(&[image(-32, &[side, side], &[])]);
    // Members can be repeated, so 8 GiB take no time to make.
    let bomb = |start: &[u8], filler| {
        folder.put_gzipped("start", start);
        folder.put_gzipped("filler", &vec![filler; 1 << 23]);
        folder.put("bomb.gz", &[folder.get("start"), folder.get("filler").repeat(1024)].concat());
    };
    for (start, filler, words) in [
        (&b""[..], 0, "not a FITS file"),
        (&small, 0, "far past the last HDU"),
        (&small[..80], b' ', "headers exceed the limit"),
        (&claiming(200_000), 0, "over the limit of 64 GiB"),
        (&claiming(100_000), 0, "truncated"),
    ] {
        bomb(start, filler);
        refuse(folder, "bomb.gz", words);
    }

    folder.put_gzipped("good.gz", &small);
    let mut packed = folder.get("good.gz");
    folder.put("cut.gz", &packed[..packed.len() / 2]);
    refuse(folder, "cut.gz", "gzip stream is truncated or damaged");
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    folder.put("changed.gz", &packed);
    refuse(folder, "changed.gz", "gzip stream is truncated or damaged");
    folder.refuse_after(
        "export TMPDIR=absent",
        "--on good.gz --off good.gz --alpha 1",
        &["good.gz", "TMPDIR"],
    );
}

fn absurd_tiles(folder: &Folder) {
    put_compressed(folder, "R", fitsio::images::ImageType::Long, &[8, 8], &counts(1, 64, 99));
    let original = folder.get("map.fz");
    for (cards, words) in [
        (&[("ZTILE1", "0")][..], "ZTILE1 = 0"),
        (&[("ZNAXIS2", "9")], "8 tiles where its header implies 9"),
        (&[("ZNAXIS1", "900000000"), ("ZTILE1", "900000000")], "exceeds the limit"),
        (&[("ZNAXIS1", "200000000"), ("ZTILE1", "200000000")], ""),
        (&[("ZNAXIS1", "9000"), ("ZTILE1", "9000")], "damaged"),
        (&[("ZVAL1", "0")], "Rice block of 0"),
        (&[("ZCMPTYPE", "'BZIP2_1'")], "'BZIP2_1' is not supported"),
        (&[("ZCMPTYPE", "'HCOMPRESS_1'"), ("ZVAL2", "0")], "damaged"),
        (&[("PCOUNT", "1")], "damaged"),
    ] {
        let mut bytes = original.clone();
        for (keyword, value) in cards {
            let card = bytes
                .chunks_mut(80)
                .find(|card| card.starts_with(format!("{keyword:8}=").as_bytes()))
                .unwrap();
            card[10..].copy_from_slice(format!("{value:70}").as_bytes());
        }
        folder.put("bad.fz", &bytes);
        refuse(folder, "bad.fz", words);
    }
}

/// Its output alone is larger than the cap.
fn large_maps_stream(folder: &Folder) {
    folder.put_hollow("zeros.fits", 8192);
    let output = folder
        .command_after(MEMORY_CAP, "--on zeros.fits --off zeros.fits --alpha 1 --threads 2")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(folder.path("significance.fits").metadata().unwrap().len() > 8 * 8192 * 8192);
}

fn a_tile_cut_short(folder: &Folder) {
    for how in ["R 16,16", "H 16,16", "P 16,16", "G 16,16"] {
        put_compressed(folder, how, fitsio::images::ImageType::Long, &[16, 16], &counts(1, 256, 999));
        let mut bytes = folder.get("map.fz");
        let (count, _) = bytes[2 * 2880..].split_first_chunk_mut().unwrap();
        *count = (u32::from_be_bytes(*count) / 2).to_be_bytes();
        folder.put("cut.fz", &bytes);
        refuse(folder, "cut.fz", "tile is damaged");
    }
}
