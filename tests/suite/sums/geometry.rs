//! Which pixels a disc has. tests/interop compares many more skies with astropy and healpy.

use super::{assert_same, run};
use crate::AnyBackend;
use crate::support::{Folder, TAN, counts, empty_primary, image, table};
use skymap::analysis::{Job, Radius};
use std::f64::consts::SQRT_2;

tests!(AnyBackend:
    the_edge_is_in,
    a_nearly_flat_field_has_flat_discs,
    healpix_discs_are_exact,
    all_sky_discs_cross_the_seam_and_the_poles,
);

fn disc_sums(backend: &AnyBackend, hdus: &[crate::support::Hdu], degrees: f64) -> crate::support::Written {
    let folder = Folder::new();
    ["on.fits", "off.fits"].iter().for_each(|name| folder.put_fits(name, hdus));
    run(&folder, backend, Job { radii: vec![Radius::Degrees(degrees)], ..folder.job() })
}

fn angle([lon, lat]: [f64; 2], other: [f64; 2]) -> f64 {
    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let total = haversine(lat - other[1]) + lat.cos() * other[1].cos() * haversine(lon - other[0]);
    2.0 * total.min(1.0).sqrt().asin().to_degrees()
}

fn sum_within(places: &[[f64; 2]], values: &[f64], centre: [f64; 2], degrees: f64) -> f64 {
    places
        .iter()
        .zip(values)
        .filter(|(place, _)| angle(**place, centre) <= degrees)
        .map(|(_, value)| value)
        .sum()
}

fn the_edge_is_in(backend: &AnyBackend) {
    for (scale, degrees) in [
        ("CDELT1=-0.1; CDELT2=0.1", 0.3),
        ("CDELT1=-0.100000001490116; CDELT2=0.100000001490116", 0.3),
        ("CDELT1=-0.0166667; CDELT2=0.0166667", 3.0 / 60.0),
        ("CDELT1=-0.1; CDELT2=0.1; CROTA2=33.0", 0.3),
        ("CDELT1=-6.0; CDELT2=6.0; CUNIT1='arcmin'; CUNIT2='arcmin'", 0.3),
        ("CDELT1=-360.0; CDELT2=360.0; CUNIT1='arcsecs'; CUNIT2='arcsecs'", 0.3),
        ("CRVAL2=0.0; CDELT1=-0.001745329; CDELT2=0.001745329; CUNIT1='radian'; CUNIT2='radian'", 0.3),
    ] {
        let ones = image(8, &[9, 9], &[1.0; 81]).with(TAN).with(scale);
        assert_eq!(disc_sums(backend, &[ones], degrees).image("N_ON")[40], 29.0, "{scale}");
    }
    // Pixels twice as high as wide: 7 in the middle row and 5 in each of the next.
    let ones = image(8, &[9, 9], &[1.0; 81]).with(TAN).with("CDELT1=-0.1; CDELT2=0.2");
    assert_eq!(disc_sums(backend, &[ones], 0.3).image("N_ON")[40], 17.0);
}

/// Its far corner is 5.3 degrees from the tangent point, and stretched by 0.9%.
fn a_nearly_flat_field_has_flat_discs(backend: &AnyBackend) {
    let ones =
        image(8, &[76, 76], &[1.0; 76 * 76]).with(TAN).with("CDELT1=-0.05; CDELT2=0.05; CRPIX1=1; CRPIX2=1");
    let offsets = (-14..=14).flat_map(|x: i32| (-14..=14).map(move |y: i32| x * x + y * y));
    let flat = offsets.filter(|&square| square <= 193).count() as f64;
    let sums = disc_sums(backend, &[ones], 0.05 * 193.9_f64.sqrt()).image("N_ON");
    assert_eq!([20, 40, 60].map(|place| sums[place * 77]), [flat; 3]);
}

fn healpix_discs_are_exact(backend: &AnyBackend) {
    let values = counts(1, 12 * 16 * 16, 1000);
    for ordering in ["RING", "NESTED"] {
        let centre = |pixel| match ordering {
            "RING" => cdshealpix::ring::center(16, pixel),
            _ => cdshealpix::nested::center(4, pixel),
        };
        let places: Vec<[f64; 2]> = (0..values.len() as u64).map(|pixel| centre(pixel).into()).collect();
        let map = table(values.len(), &[("COUNTS", 'J', &values)])
            .with(&format!("PIXTYPE='HEALPIX'; NSIDE=16; ORDERING='{ordering}'"));
        for degrees in [9.0, 77.7] {
            let found =
                disc_sums(backend, &[empty_primary(), map.clone()], degrees).column("N_ON", "CHANNEL1");
            let exact = places.iter().step_by(7).map(|&centre| sum_within(&places, &values, centre, degrees));
            assert_same(&found.into_iter().step_by(7).collect::<Vec<_>>(), &exact.collect::<Vec<_>>());
        }
    }
}

fn all_sky_discs_cross_the_seam_and_the_poles(backend: &AnyBackend) {
    let hammer = |x: f64, y: f64| {
        let z = (1.0 - x * x / 16.0 - y * y / 4.0).sqrt();
        let latitude = if z * z >= 0.5 { (y * z).asin() } else { f64::NAN };
        [2.0 * (z * x / 2.0).atan2(2.0 * z * z - 1.0), latitude]
    };
    let mollweide = |x: f64, y: f64| {
        let gamma = (y / SQRT_2).asin();
        let latitude = ((2.0 * gamma + (2.0 * gamma).sin()) / std::f64::consts::PI).asin();
        [
            std::f64::consts::PI * x / (2.0 * SQRT_2 * gamma.cos()),
            if x * x + 4.0 * y * y <= 8.0 { latitude } else { f64::NAN },
        ]
    };
    let projections = [("AIT", hammer as fn(_, _) -> _), ("MOL", mollweide), ("CAR", |x, y| [x, y])];
    let values = counts(2, 90 * 45, 1000);
    for (name, to_sky) in projections {
        let on_plane = |place: usize, middle: f64| (4.0 * (place as f64 - middle)).to_radians();
        let places: Vec<_> = (0..values.len())
            .map(|index| to_sky(on_plane(index % 90, 44.5), on_plane(index / 90, 22.0)))
            .collect();
        let cards = format!(
            "CTYPE1='GLON-{name}'; CTYPE2='GLAT-{name}'; CDELT1=4.0; CDELT2=4.0; CRPIX1=45.5; CRPIX2=23"
        );
        let found = disc_sums(backend, &[image(16, &[90, 45], &values).with(&cards)], 15.0).image("N_ON");
        for (&centre, found) in places.iter().zip(found).step_by(7) {
            let [least, most] = [14.85, 15.15].map(|degrees| sum_within(&places, &values, centre, degrees));
            assert!(
                if centre[1].is_nan() { found.is_nan() } else { (least..=most).contains(&found) },
                "{name} at {centre:?}"
            );
        }
    }
}
