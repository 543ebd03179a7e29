//! Rings that widen, against sums that are made pixel by pixel.

use crate::AnyBackend;
use crate::support::{Folder, TAN, Written, assert_close, distance, image, poisson, run_only_on};
use skymap::analysis::{
    Counts, Factor, Fit, Iteration, Job, MapSpec, PsfSpec, Quantity, Radius, Ring, Trials, Widening,
};
use skymap::backend::Reference;

tests!(AnyBackend: each_ring_is_the_least_that_suffices, null_skies_and_fits_take_the_same_rings, curved_skies);

const SIDE: usize = 40;
const MAX_ALPHA: f64 = 0.23;

fn acceptance(index: usize) -> f64 {
    (-0.04 * (index % SIDE) as f64).exp()
}

fn is_usable(index: usize) -> bool {
    distance(SIDE, index, [15.0, 20.0]) > 9.0
}

/// `cards` has the maps' WCS. The ring runs from 3 to 5 units, and may grow to 13 in steps of 1.
fn job(folder: &Folder, cards: &str, unit: fn(f64) -> Radius) -> (Job, Vec<f64>) {
    let mean = |index| 9.0 * acceptance(index) + if index == 5 * SIDE + 30 { 200.0 } else { 0.0 };
    let (on, all) = (poisson(1, SIDE * SIDE, mean), || 0..SIDE * SIDE);
    let maps =
        [on.clone(), all().map(acceptance).collect(), all().map(|index| is_usable(index).into()).collect()];
    let names = ["on.fits", "acceptance.fits", "exclusion.fits"];
    for (name, values) in names.iter().zip(&maps) {
        folder.put_fits(name, &[image(-64, &[SIDE, SIDE], values).with(cards)]);
    }
    let [counts, shape, exclusion] = names.map(|name| MapSpec::parse(folder.path(name)));
    let ring = Ring { inner: unit(3.0), outer: unit(5.0), iteration: None };
    let job = Job {
        counts: Counts::Ring { on: counts, acceptance: Factor::Map(shape), ring },
        exclusion: Some(exclusion),
        widening: Some(Widening { ring_max: Some(unit(13.0)), max_alpha: Some(MAX_ALPHA) }),
        radii: vec![unit(1.0), unit(1.5)],
        maps: vec![Quantity::NOff, Quantity::Alpha],
        verify: true,
        ..folder.job()
    };
    (job, on)
}

fn each_ring_is_the_least_that_suffices(backend: &AnyBackend) {
    for iteration in [None, Some(Iteration { threshold: 5.0, margin: None })] {
        let folder = Folder::new();
        let (mut job, on) = job(&folder, "", Radius::Pixels);
        if let Counts::Ring { ring, .. } = &mut job.counts {
            ring.iteration = iteration;
        }
        let summary = run_only_on(backend, job);
        let written = Written::open(&folder.path("significance.fits"), serde_json::Value::Null);
        let usable = iteration.map(|_| written.image("EXCLUSION_MASK"));
        let is_usable = |index: usize| usable.as_ref().map_or(is_usable(index), |mask| mask[index] != 0.0);
        assert_eq!(is_usable(5 * SIDE + 30), iteration.is_none());

        let (mut expected, mut widened) = (vec![], 0);
        for centre in 0..SIDE * SIDE {
            let apart =
                |index| distance(SIDE, index, [centre % SIDE, centre / SIDE].map(|place| place as f64));
            let in_disc: f64 = (0..SIDE * SIDE).filter(|&index| apart(index) <= 1.5).map(acceptance).sum();
            let ring = |outer: u8| {
                (0..SIDE * SIDE)
                    .filter(move |&index| (3.0..=outer.into()).contains(&apart(index)) && is_usable(index))
            };
            let outer = (5..13)
                .find(|&outer| in_disc <= MAX_ALPHA * ring(outer).map(acceptance).sum::<f64>())
                .unwrap_or(13);
            expected.push(ring(outer).map(|index| on[index]).sum());
            widened += usize::from(outer > 5);
        }
        assert_close(&written.image("N_OFF"), &expected, 0.0);
        let ring = summary.ring.unwrap();
        assert!(widened > 300 && ring.widening.unwrap().widened == widened && ring.empty == 0);
    }
}

fn null_skies_and_fits_take_the_same_rings(backend: &AnyBackend) {
    let fit = Fit { psf: PsfSpec::Gaussian(Radius::Pixels(0.7)), radius: None, extensions: vec![] };
    for fit in [None, Some(fit)] {
        let folder = Folder::new();
        let [found, exact] = [backend, &Reference].map(|backend| {
            let trials = Trials { count: 8, save: Some(folder.path("maxima.fits")), ..Trials::default() };
            let (job, _) = job(&folder, "", Radius::Pixels);
            let radii = if fit.is_some() { vec![] } else { job.radii };
            let summary = run_only_on(backend, Job { trials: Some(trials), fit: fit.clone(), radii, ..job });
            assert_eq!(summary.valid_pixels, SIDE * SIDE);
            Written::open(&folder.path("maxima.fits"), serde_json::Value::Null).image("SKY_MAXIMA")
        });
        assert!(exact.iter().all(|z| (2.0..5.0).contains(z)), "{exact:?}");
        assert_close(&found, &exact, 1e-4);
    }
}

fn curved_skies(backend: &AnyBackend) {
    for projection in ["SFL", "ZEA"] {
        let folder = Folder::new();
        let cards = format!(
            "{TAN}; CTYPE1='RA---{projection}'; CTYPE2='DEC--{projection}'; CDELT1=-1; CDELT2=1; CRPIX1=20; CRPIX2=-20; CRVAL2=0"
        );
        let (job, _) = job(&folder, &cards, Radius::Degrees);
        let fixed = |outer: f64| {
            let Counts::Ring { on, acceptance, ring } = job.counts.clone() else { unreachable!() };
            let counts =
                Counts::Ring { on, acceptance, ring: Ring { outer: Radius::Degrees(outer), ..ring } };
            Job { counts, widening: None, radii: vec![job.radii[1]], verify: false, ..job.clone() }
        };
        let maps = |job: Job| {
            run_only_on(backend, job);
            let written = Written::open(&folder.path("significance.fits"), serde_json::Value::Null);
            ["N_OFF", "ALPHA"].map(|name| written.image(name))
        };
        let sizes: Vec<_> = (5..=13).map(|outer| maps(fixed(outer.into()))).collect();
        let least = |index: usize| {
            sizes.iter().find(|[_, alpha]| alpha[index] <= MAX_ALPHA).unwrap_or(&sizes[8])[0][index]
        };
        assert_close(&maps(job.clone())[0], &Vec::from_iter((0..SIDE * SIDE).map(least)), 0.0);
    }
}
