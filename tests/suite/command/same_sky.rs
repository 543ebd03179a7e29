//! Inputs must describe the same sky, however they spell it.

use super::PAIR;
use crate::support::{Folder, TAN, image};

tests!(Folder: spellings_of_one_sky_pass, different_skies_are_named, pixels_off_the_sky_have_no_data,
    keywords_in_lower_case_count, a_map_with_no_wcs_goes_by_shape);

const CAR: &str = "CTYPE1='GLON-CAR'; CTYPE2='GLAT-CAR'; CRVAL1=0.0; CRVAL2=0.0";

fn put(folder: &Folder, on: &str, off: &str) {
    for (name, cards) in [("on.fits", ""), ("off.fits", off)] {
        folder.put_fits(name, &[image(8, &[6, 4], &[1.0; 24]).with(TAN).with(on).with(cards)]);
    }
}

fn spellings_of_one_sky_pass(folder: &Folder) {
    for (on, off) in [
        ("", "CDELT1=; CDELT2=; CD1_1=-0.02; CD2_2=0.02"),
        ("", "CDELT1=1.0; CDELT2=1.0; PC1_1=-0.02; PC2_2=0.02"),
        ("", "CRVAL1=83.63333129882812; CDELT1=-0.019999999552965164"),
        ("", "CUNIT1='arcmin'; CDELT1=-1.2; CRVAL1=5017.99998"),
        ("", "CRVAL1=-276.366667; LONPOLE=180.0; LATPOLE=22.0145; CROTA2=0.0; PV2_1=0.0"),
        ("RADESYS='ICRS'", "RADESYS=; RADECSYS='FK5'; EQUINOX=2000.0"),
        ("CROTA2=30.0", "CROTA2=; CD1_1=-0.01732051; CD1_2=-0.01; CD2_1=-0.01; CD2_2=0.01732051"),
        ("CROTA2=90.0; CDELT1=0.02", "CROTA2=; PC001001=0; PC001002=-1; PC02_01=1; PC2_2=0"),
        ("CTYPE1='RA---CEA'; CTYPE2='DEC--CEA'", "PV2_1=1.0"),
        ("PV2_1=0.5; LONPOLE=0.0", "PV2_1=; PROJP1=0.5; LONPOLE=; PV1_3=0.0"),
        (CAR, "CRVAL1=359.8; CRPIX1=13.5; LONPOLE=0.0; LATPOLE=90.0"),
    ] {
        put(folder, on, off);
        folder.succeed(PAIR);
    }
}

fn different_skies_are_named(folder: &Folder) {
    for (on, off, words) in [
        ("", "NAXIS1=4; NAXIS2=6", "the shape is 6 x 4 against 4 x 6"),
        ("", "CTYPE1='GLON-TAN'; CTYPE2='GLAT-TAN'", "the frame is ICRS against Galactic"),
        ("", "EQUINOX=1950.0", "FK4 at equinox 1950"),
        ("", "CTYPE1='RA---SIN'; CTYPE2='DEC--SIN'", "the projection is TAN against SIN"),
        ("", "CTYPE1='DEC--TAN'; CTYPE2='RA---TAN'", "order of the axes"),
        ("", "CRPIX1=4.0", "the position"),
        ("", "CRVAL2=22.02", "the position"),
        ("", "CRVAL1=83.433333; CRPIX1=13.5", "the position"),
        ("", "CDELT1=0.02", "pixel scale or rotation is (-0.02, 0.02) deg against (0.02, 0.02) deg"),
        ("", "CDELT2=0.0201", "pixel scale"),
        ("", "CROTA2=1.0", "rotation"),
        ("", "LONPOLE=0.0", "LONPOLE"),
        ("", "PV2_1=0.5", "PV2_1"),
        ("", "PROJP1=0.5", "PV2_1"),
        ("", "PV1_3=0.0", "LONPOLE"),
        ("", "PC001002=0.3", "rotation"),
        (CAR, "LATPOLE=-90.0", "LATPOLE"),
        (CAR, "CRVAL2=0.2; CRPIX2=12.5", "the position"),
    ] {
        put(folder, on, off);
        folder.refuse(PAIR, &["on.fits and off.fits do not match", words]);
    }
}

fn a_map_with_no_wcs_goes_by_shape(folder: &Folder) {
    put(folder, "", "CRPIX1=1.0");
    folder.put_image("bare.fits", &[6, 4], &[1.0; 24]);
    let written = folder.succeed("--on bare.fits --off on.fits --alpha bare.fits");
    assert_eq!(written.card("Z_BI", "CTYPE2").unwrap(), "DEC--TAN");
    folder.refuse(
        "--on bare.fits --off on.fits --alpha off.fits --overwrite",
        &["error: on.fits and off.fits do not match"],
    );
}

fn pixels_off_the_sky_have_no_data(folder: &Folder) {
    // The ellipse reaches 162.06 degrees in x and 81.03 in y.
    let cards = "CTYPE1='GLON-AIT'; CTYPE2='GLAT-AIT'; CRPIX1=3; CRPIX2=2; CDELT1=-81; CDELT2=60";
    folder.put_fits("map.fits", &[image(32, &[5, 3, 2], &[0.0; 30]).with(cards)]);
    let on_sky: String =
        folder.read_back("map.fits").iter().map(|count| if count.is_nan() { '.' } else { '#' }).collect();
    assert_eq!(on_sky, ".###.#####.###.".repeat(2));
}

fn keywords_in_lower_case_count(folder: &Folder) {
    put(folder, "", "pc1_2=0.3");
    folder.refuse(PAIR, &["rotation"]);
    assert_eq!(
        folder.succeed("--on off.fits --off off.fits --alpha 1").card("Z_BI", "PC1_2").unwrap(),
        "0.3"
    );
}
