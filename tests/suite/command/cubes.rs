//! Cubes, plane by plane and summed.

use super::PAIR;
use crate::support::{Folder, Hdu, TAN, assert_close, counts, image, table};

tests!(Folder:
    planes_stand_alone_with_their_bands,
    flat_alpha_and_mask_apply_to_every_plane,
    sums_with_one_alpha,
    sums_with_alpha_varying_by_plane,
    a_cube_of_one_alpha_sums_exactly,
    noise_is_judged_after_summing,
    third_axes_are_compared_by_meaning,
    cubes_must_have_the_same_planes,
);

const NAN: f64 = f64::NAN;

fn bands(edges: &[f64], unit: &str) -> Hdu {
    let columns = [("E_MIN", 'D', &edges[..edges.len() - 1]), ("E_MAX", 'D', &edges[1..])];
    table(edges.len() - 1, &columns).with(&format!("EXTNAME='EBOUNDS'; TUNIT1='{unit}'; TUNIT2='{unit}'"))
}

fn planes_stand_alone_with_their_bands(folder: &Folder) {
    let [mut on, off] = folder.put_pair(&[5, 4, 3]);
    on[47] = 500.0;
    let cube = image(32, &[5, 4, 3], &on).with(TAN).with("CTYPE3='Energy'; CRVAL3=1.0; WCSSHAPE='(5,4,3)'");
    folder.put_fits("on.fits", &[cube, bands(&[1.0, 2.0, 4.0, 8.0], "TeV")]);
    let written = folder.succeed(PAIR);
    written.assert_significances(&on, &off, |_| 0.2);
    assert_eq!(written.names, ["Z_PL", "Z_BI", "EBOUNDS"]);
    assert_eq!(written.column("EBOUNDS", "E_MAX"), [2.0, 4.0, 8.0]);
    assert_eq!(written.card("Z_BI", "CTYPE3").unwrap(), "Energy");
    assert_eq!(["x", "y", "plane"].map(|key| written.json["peak"][key].as_u64().unwrap()), [2, 1, 3]);

    let summed = folder.succeed(&format!("{PAIR} --sum-planes"));
    assert_eq!((summed.names.len(), summed.axes("Z_PL")), (2, vec![5, 4]));
    assert_eq!(
        ["CTYPE3", "BANDSHDU", "WCSSHAPE", "SUMPLANE"].map(|card| summed.card("Z_PL", card)),
        [None, None, None, Some("1-3".into())]
    );
}

fn flat_alpha_and_mask_apply_to_every_plane(folder: &Folder) {
    // Many planes to a block, and many blocks to a plane.
    for [width, height, planes] in [[3, 2, 7], [200, 170, 2]] {
        let [on, off] = folder.put_pair(&[width, height, planes]);
        let (alpha, mask) = (counts(1, width * height, 4), counts(2, width * height, 3));
        folder.put_image("alpha.fits", &[width, height], &alpha);
        folder.put_image("mask.fits", &[width, height, 1], &mask);
        folder
            .succeed("--on on.fits --off off.fits --alpha alpha.fits --mask mask.fits")
            .assert_significances(&on, &off, |index| {
                let pixel = index % (width * height);
                if alpha[pixel] * mask[pixel] == 0.0 { NAN } else { alpha[pixel] }
            });
    }
}

fn sums_with_one_alpha(folder: &Folder) {
    folder.put_image("on.fits", &[3, 1, 3], &[1.0, NAN, NAN, 2.0, 20.0, NAN, 4.0, 40.0, 9.0]);
    folder.put_image("off.fits", &[3, 1, 3], &[3.0, 30.0, 1.0, 5.0, 50.0, 1.0, 7.0, 70.0, NAN]);
    folder.put_image("alpha.fits", &[3, 1], &[0.1, 0.3, 0.5]);
    folder.succeed(&format!("{PAIR} --sum-planes")).assert_significances(
        &[7.0, 60.0, NAN],
        &[15.0, 120.0, NAN],
        |_| 0.2,
    );
    folder.succeed(&format!("{PAIR} --sum-planes 1-2")).assert_significances(
        &[3.0, 20.0, NAN],
        &[8.0, 50.0, NAN],
        |_| 0.2,
    );
    let written = folder.succeed("--on on.fits --off off.fits --alpha alpha.fits --sum-planes 2-3");
    written.assert_significances(&[6.0, 60.0, NAN], &[12.0, 120.0, NAN], |index| [0.1, 0.3, 0.5][index]);
    folder.refuse(&format!("{PAIR} --overwrite --sum-planes 2-4"), &["on.fits", "planes 2 to 4 of 3"]);
}

fn sums_with_alpha_varying_by_plane(folder: &Folder) {
    folder.put_image("on.fits", &[4, 1, 2], &[2.0, 0.0, 5.0, 1.0, 6.0, 0.0, 3.0, 1.0]);
    folder.put_image("off.fits", &[4, 1, 2], &[8.0, -1e-7, 5.0, 1.0, 4.0, 1e-7, 9.0, 1.0]);
    folder.put_image("alpha.fits", &[4, 1, 2], &[0.25, 0.25, 0.0, 0.0, 1.0, 1.0, 0.5, 0.0]);
    let written = folder.succeed("--on on.fits --off off.fits --alpha alpha.fits --sum-planes --maps all");
    // In the first pixel w is 2 and 5, so alpha is 5.5 / 7, and the background is 2 + 4.
    let (alpha, n_off) = ([5.5 / 7.0, 0.625, 0.5, NAN], [6.0 * 7.0 / 5.5, 0.0, 9.0, NAN]);
    assert_close(&written.image("ALPHA"), &alpha, 1e-7);
    assert_close(&written.image("N_OFF"), &n_off, 1e-14);
    written.assert_significances(&[8.0, 0.0, 3.0, NAN], &n_off, |index| alpha[index]);
}

fn noise_is_judged_after_summing(folder: &Folder) {
    folder.put_image("on.fits", &[3, 1, 2], &[0.0008, -0.25, -0.4, 0.0008, 3.0, -0.4]);
    let written = folder.succeed("--on on.fits --off on.fits --alpha 1 --sum-planes --maps n_on");
    assert_eq!(written.image("N_ON"), [0.0016, 2.75, 0.0]);
}

fn cubes_must_have_the_same_planes(folder: &Folder) {
    let cube = |planes| image(8, &[2, 2, planes], &vec![1.0; 4 * planes]);
    folder.put_fits("on.fits", &[cube(2), bands(&[1.0, 2.0, 4.0], "TeV")]);
    for (off, words) in [
        (vec![cube(3)], "2 x 2 x 2 against 2 x 2 x 3"),
        (vec![image(8, &[2, 2], &[1.0; 4])], "2 x 2 x 2 against 2 x 2"),
        (vec![cube(2), bands(&[1.0, 2.0, 5.0], "TeV")], "energy band of plane 2"),
        (vec![cube(2), bands(&[1.0, 2.0, 4.0], "GeV")], "energy band of plane 1"),
        (
            vec![cube(2), table(2, &[("NPIX", 'K', &[2.0, 2.0, 1.0, 1.0])]).with("EXTNAME='BANDS'")],
            "different grid for each band",
        ),
    ] {
        folder.put_fits("off.fits", &off);
        folder.refuse(PAIR, &["off.fits", words]);
    }
    folder.put_fits("off.fits", &[cube(2), bands(&[1e9, 2e9, 4e9], "keV")]);
    folder.succeed(PAIR);
}

fn third_axes_are_compared_by_meaning(folder: &Folder) {
    let cube = |cards| {
        image(8, &[1, 1, 2], &[1.0; 2])
            .with("CTYPE3='Energy'; CUNIT3='GeV'; CRVAL3=1; CRPIX3=1; CDELT3=2")
            .with(cards)
    };
    folder.put_fits("on.fits", &[cube("")]);
    for cards in ["CUNIT3='TeV'", "CUNIT3=; CRVAL3=7", "CTYPE3='TIME'", "PC3_3=3"] {
        folder.put_fits("off.fits", &[cube(cards)]);
        folder.refuse(PAIR, &["on.fits and off.fits do not match", "axis"]);
    }
    folder.put_fits(
        "off.fits",
        &[cube("CTYPE3='photon energy'; CUNIT3='MeV'; CRVAL3=3000; CRPIX3=2; CDELT3=1; PC3_3=2000")],
    );
    folder.succeed(PAIR);

    // Bands that the on map lacks come from the next map, and bind the rest.
    folder.put_fits("on.fits", &[cube("CTYPE3=")]);
    folder.put_fits("off.fits", &[cube(""), bands(&[1.0, 2.0, 4.0], "TeV")]);
    folder.put_fits("alpha.fits", &[cube(""), bands(&[1.0, 3.0, 4.0], "TeV")]);
    assert_eq!(folder.succeed(PAIR).column("EBOUNDS", "E_MIN"), [1.0, 2.0]);
    folder.refuse(
        "--on on.fits --off off.fits --alpha alpha.fits --overwrite",
        &["alpha.fits", "energy band of plane 1"],
    );
}

fn a_cube_of_one_alpha_sums_exactly(folder: &Folder) {
    let [_, off] = folder.put_pair(&[50, 1, 2]);
    folder.put_image("alpha.fits", &[50, 1, 2], &[0.2; 100]);
    let written = folder.succeed("--on on.fits --off off.fits --alpha alpha.fits --sum-planes --maps n_off");
    assert!(written.image("N_OFF").into_iter().eq((0..50).map(|pixel| off[pixel] + off[50 + pixel])));
}
