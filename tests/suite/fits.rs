//! PSF fits in f32 against the reference, which tests/interop/test_fits.py holds to scipy and gammapy.

use crate::AnyBackend;
use crate::support::{Folder, Written, assert_close, distance, poisson, run_only_on};
use rand::prelude::*;
use skymap::analysis::{
    Alpha, Counts, Factor, Fit, Job, MapSpec, Off, OffPixels, PsfSpec, Quantity, Radius, Ring, Trials,
};
use skymap::backend::Reference;

tests!(AnyBackend: random_skies, a_nearly_empty_ring, a_bright_source_on_large_counts, null_skies);

const SIDE: usize = 24;

struct Sky {
    seed: u64,
    /// Counts a pixel in the first plane. Each further plane has a tenth as many.
    level: f64,
    planes: usize,
    /// In each plane.
    source_counts: f64,
    sigma: f64,
    background: Background,
}

#[derive(Clone, Copy)]
enum Background {
    Model,
    Ring,
    /// With about this alpha, which varies across the map.
    OffPixels(f64),
}

impl Sky {
    fn job(&self, folder: &Folder) -> Job {
        let (axes, len) = ([SIDE, SIDE, self.planes], SIDE * SIDE * self.planes);
        let background = |index: usize| {
            self.level * 0.1_f64.powi((index / (SIDE * SIDE)) as i32) * (-0.1 * (index % SIDE) as f64).exp()
        };
        let source = |index: usize| {
            let falloff = (-0.5 * (distance(SIDE, index, [11.0, 12.0]) / self.sigma).powi(2)).exp();
            self.source_counts * falloff / (std::f64::consts::TAU * self.sigma * self.sigma)
        };
        let mean = |index| if index % 37 == 5 { f64::NAN } else { background(index) + source(index) };
        folder.put_image("on.fits", &axes, &poisson(self.seed, len, mean));
        folder.put_image("model.fits", &axes, &(0..len).map(background).collect::<Vec<_>>());
        let [on, model] = ["on.fits", "model.fits"].map(|name| MapSpec::parse(folder.path(name)));
        let [inner, outer] = [1.0, 3.0].map(|gap| Radius::Pixels(2.5 * self.sigma + gap));
        let (counts, off_pixels) = match self.background {
            Background::Model => (Counts::Model { on, model }, None),
            Background::Ring => {
                let ring = Ring { inner, outer, iteration: None };
                (Counts::Ring { on, acceptance: Factor::Map(model), ring }, None)
            }
            Background::OffPixels(typical) => {
                let alpha = |index: usize| typical * (1.0 + 0.3 * (index as f64).sin());
                folder.put_image("alpha.fits", &axes, &(0..len).map(alpha).collect::<Vec<_>>());
                folder.put_image(
                    "off.fits",
                    &axes,
                    &poisson(!self.seed, len, |index| background(index) / alpha(index)),
                );
                let [off, alpha] = ["off.fits", "alpha.fits"].map(|name| MapSpec::parse(folder.path(name)));
                (
                    Counts::Maps {
                        on,
                        off: Off::Counts(off),
                        alpha: Alpha::Alpha(Factor::Map(alpha)).into(),
                    },
                    Some(OffPixels::Independent),
                )
            }
        };
        let fit =
            Fit { psf: PsfSpec::Gaussian(Radius::Pixels(self.sigma)), radius: None, extensions: vec![] };
        let maps =
            vec![Quantity::ZPl, Quantity::Flux, Quantity::FluxErr, Quantity::FluxUl, Quantity::Sensitivity];
        Job { counts, off_pixels, fit: Some(fit), maps, ..folder.job() }
    }

    fn check(&self, backend: &AnyBackend) {
        let folder = Folder::new();
        let [found, exact] = [backend, &Reference].map(|backend| {
            let summary = run_only_on(backend, self.job(&folder));
            assert_eq!(summary.fit.unwrap().unconverged, 0, "seed {}", self.seed);
            let written = Written::open(&folder.path("significance.fits"), serde_json::Value::Null);
            ["Z_PL", "FLUX", "FLUX_UL", "SENSITIVITY", "FLUX_ERR"].map(|name| written.image(name))
        });
        assert!(exact[0].iter().filter(|z| z.is_finite()).count() > 500);
        assert_close(&found[0], &exact[0], 1e-4);
        let in_errors = |fluxes: &[f64]| -> Vec<_> {
            fluxes.iter().zip(&exact[4]).map(|(flux, error)| flux / error).collect()
        };
        (1..4).for_each(|map| assert_close(&in_errors(&found[map]), &in_errors(&exact[map]), 1e-2));
    }
}

fn random_skies(backend: &AnyBackend) {
    for seed in 0..26 {
        let (mut random, level) = (StdRng::seed_from_u64(seed), 10_f64.powi(seed as i32 / 2 - 3));
        let source_counts = [0.0, 3.0, 30.0, 3e3].choose(&mut random).unwrap() * (1.0 + level.sqrt());
        let (planes, sigma) = (random.random_range(1..4), random.random_range(0.3..1.5));
        let alpha = 10_f64.powf(random.random_range(-3.0..2.0));
        for background in
            [[Background::Model, Background::Ring][seed as usize % 2], Background::OffPixels(alpha)]
        {
            Sky { seed, level, planes, source_counts, sigma, background }.check(backend);
        }
    }
}

fn a_nearly_empty_ring(backend: &AnyBackend) {
    for seed in 0..4 {
        Sky { seed, level: 0.03, planes: 1, source_counts: 3e3, sigma: 2.0, background: Background::Ring }
            .check(backend);
    }
}

fn a_bright_source_on_large_counts(backend: &AnyBackend) {
    Sky { seed: 1, level: 1e7, planes: 2, source_counts: 1e10, sigma: 0.4, background: Background::Ring }
        .check(backend);
}

fn null_skies(backend: &AnyBackend) {
    use Background::{Model, OffPixels, Ring};
    for (background, level) in
        [(Model, 0.5), (Ring, 0.5), (Ring, 1e4), (OffPixels(0.2), 0.5), (OffPixels(3.0), 1e3)]
    {
        let (folder, sky) =
            (Folder::new(), Sky { seed: 1, level, planes: 2, source_counts: 0.0, sigma: 1.0, background });
        let [found, exact] = [backend, &Reference].map(|backend| {
            let trials = Trials { count: 20, save: Some(folder.path("maxima.fits")), ..Trials::default() };
            run_only_on(backend, Job { trials: Some(trials), ..sky.job(&folder) });
            Written::open(&folder.path("maxima.fits"), serde_json::Value::Null).image("SKY_MAXIMA")
        });
        assert!(exact.len() == 20 && exact.iter().all(|z| (1.0..6.0).contains(z)), "{exact:?}");
        assert_close(&found, &exact, 1e-4);
    }
}
