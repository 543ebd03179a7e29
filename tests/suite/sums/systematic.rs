//! `--alpha-systematic`, with and without discs.

use super::{NAN, run};
use crate::AnyBackend;
use crate::support::{Folder, assert_close};
use skymap::analysis::{Alpha, Counts, Factor, Job, MapSpec, OffPixels, Radius};
use skymap::stats::{z_bi, z_pl};

tests!(AnyBackend: alpha_is_taken_at_its_least_favourable);

fn alpha_is_taken_at_its_least_favourable(backend: &AnyBackend) {
    let folder = Folder::new();
    // An excess, two within the systematic, a deficit, and each kind of zero.
    let on = [11_000.0, 10_050.0, 9_950.0, 9_000.0, 0.0, 5.0, 0.0, NAN];
    let off = [50_000.0, 50_000.0, 50_000.0, 50_000.0, 10.0, 0.0, 0.0, 1.0];
    for (name, values) in [("on.fits", on), ("off.fits", off), ("alpha.fits", [0.2; 8])] {
        folder.put_image(name, &[8, 1], &values);
    }
    let exact_pl =
        [8.031557, 0.0, 0.0, z_pl(9e3, 5e4, 0.198), z_pl(0.0, 10.0, 0.198), z_pl(5.0, 0.0, 0.202), 0.0, NAN];
    let exact_bi: Vec<_> =
        (0..8).map(|index| if index < 7 { z_bi(on[index], off[index], 0.202) } else { NAN }).collect();
    for alpha in [Factor::Number(0.2), Factor::Map(MapSpec::parse(folder.path("alpha.fits")))] {
        for radii in [vec![], vec![Radius::Pixels(0.5)]] {
            let off_pixels = Some(OffPixels::Independent);
            let mut job = Job { alpha_systematic: 0.01, verify: true, radii, off_pixels, ..folder.job() };
            if let Counts::Maps { alpha: given, .. } = &mut job.counts {
                **given = Alpha::Alpha(alpha.clone());
            }
            let written = run(&folder, backend, job);
            assert_close(&written.image("Z_PL"), &exact_pl, 1e-5);
            assert_close(&written.image("Z_BI"), &exact_bi, 1e-5);
            assert_close(&written.image("ALPHA")[..7], &[0.2; 7], 1e-8);
            assert_eq!(written.card("Z_PL", "ALPHASYS").unwrap(), "0.01");
        }
    }
}
