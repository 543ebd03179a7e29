//! The checks: each shader, in each of its regimes.

use super::skies::{ALPHA, Grid, Sky, job, job_with, poisson, uniform};
use crate::analysis::Radius::{Degrees, Pixels as Px};
use crate::analysis::{
    Counts, Factor, Fit, Job, MapSpec, OffPixels, PsfSpec, Quantity, Radius, Ring, Trials,
};
use crate::backend::fit::FIT_TOLERANCE;
use crate::backend::{
    Backend, Cpu, Gpu, MODEL_ALPHA, Pixels, Reference, Significances, TOLERANCE, Values, relative_error,
};
use crate::observer::Control;
use crate::{Error, Observer, Result};

/// One comparison.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Check {
    /// What was compared.
    pub name: &'static str,
    /// Whether it is within the promised accuracy.
    pub passed: bool,
    /// In Z, relative to max(1, |Z|). NaN if there is no result.
    pub max_error: f64,
    /// Why the device gave no result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// Whether it passed, and the largest error.
type Outcome = Result<(bool, f64)>;
type Case = (&'static str, fn(&Gpu) -> Outcome);

const RING: Ring = Ring { inner: Px(4.0), outer: Px(7.0), iteration: None };

const CASES: [Case; 37] = [
    ("pixels: small whole counts, one alpha", |gpu| {
        pixels(gpu, Some(ALPHA), |[on, off, _]| [(40.0 * on).floor(), (200.0 * off).floor(), 0.0])
    }),
    ("pixels: small whole counts, any alpha", |gpu| {
        pixels(gpu, None, |[on, off, alpha]| {
            [(12.0 * on).floor(), (30.0 * off).floor(), decades(alpha, -3.0, 2.0)]
        })
    }),
    ("pixels: fractional counts", |gpu| {
        pixels(gpu, None, |[on, off, alpha]| {
            [decades(on, -2.9, 2.0), decades(off, -2.9, 2.0), decades(alpha, -3.0, 2.0)]
        })
    }),
    ("pixels: large counts near the background", |gpu| {
        pixels(gpu, None, |[sigmas, off, alpha]| {
            let (off, alpha) = (decades(off, 3.0, 14.0).round(), decades(alpha, -1.0, 0.0));
            [(alpha * off + (16.0 * sigmas - 8.0) * (alpha * off).sqrt()).round(), off, alpha]
        })
    }),
    ("pixels: extreme counts and alphas", |gpu| {
        pixels(gpu, None, |[on, off, alpha]| {
            [decades(on, -1.0, 15.0).floor(), decades(off, -1.0, 15.0).floor(), decades(alpha, -20.0, 20.0)]
        })
    }),
    ("pixels: a model", |gpu| {
        pixels(gpu, Some(MODEL_ALPHA), |[sigmas, model, _]| {
            let model = decades(model, -6.0, 12.0);
            [
                (model + (16.0 * sigmas - 8.0) * (model + 1.0).sqrt()).round().max(0.0),
                model / MODEL_ALPHA,
                0.0,
            ]
        })
    }),
    ("pixels: no data and noise", |gpu| {
        pixels(gpu, None, |picks| {
            picks.map(|pick| [f64::NAN, f64::INFINITY, 0.0, 1e-4, 3.0][(5.0 * pick) as usize])
        })
    }),
    ("pixels: more than fill a buffer of 128 MiB", many_pixels),
    ("sums: one alpha", |gpu| verified(gpu, Sky::new(Grid::Flat(90), 3.0), job(&[Px(1.0), Px(7.5)]))),
    ("sums: large counts", |gpu| verified(gpu, Sky::new(Grid::Flat(60), 1e9), job(&[Px(4.0)]))),
    ("sums: a map of alpha", |gpu| verified(gpu, Sky::new(Grid::Flat(60), 0.3), with_alpha_map())),
    ("sums: ring sums", |gpu| {
        verified(
            gpu,
            Sky::new(Grid::Flat(60), 50.0),
            Job { off_pixels: Some(OffPixels::Ring), ..with_alpha_map() },
        )
    }),
    ("sums: a model", |gpu| verified(gpu, Sky::new(Grid::Flat(60), 1.0), with_model())),
    ("sums: a ring", |gpu| verified(gpu, Sky::new(Grid::Flat(60), 10.0), with_ring())),
    ("sums: a projected sky", |gpu| verified(gpu, Sky::new(Grid::Curved, 10.0), job(&[Degrees(17.0)]))),
    ("sums: HEALPix", |gpu| {
        verified(gpu, Sky::new(Grid::Healpix(32), 10.0), job(&[Degrees(4.0), Degrees(25.0)]))
    }),
    ("fits: sparse counts", |gpu| {
        verified(gpu, Sky::new(Grid::Flat(40), 0.05), fitted(with_model(), Px(2.0)))
    }),
    ("fits: a model", |gpu| verified(gpu, Sky::new(Grid::Flat(40), 1.0), fitted(with_model(), Px(1.0)))),
    ("fits: large counts in a ring", |gpu| {
        let counts = Counts::Ring { on: MapSpec::parse("on"), acceptance: Factor::Number(1.0), ring: RING };
        verified(gpu, Sky::new(Grid::Flat(30), 5e9), fitted(Job { counts, ..with_ring() }, Px(1.0)))
    }),
    ("fits: a ring", |gpu| verified(gpu, Sky::new(Grid::Flat(40), 1.0), fitted(with_ring(), Px(1.0)))),
    ("fits: off pixels", |gpu| {
        verified(gpu, Sky::new(Grid::Flat(40), 0.3), fitted(with_alpha_map(), Px(1.5)))
    }),
    ("fits: large counts in off pixels", |gpu| {
        verified(gpu, Sky::new(Grid::Flat(30), 5e9), fitted(job(&[]), Px(1.0)))
    }),
    ("fits: HEALPix", |gpu| {
        verified(gpu, Sky::new(Grid::Healpix(8), 1.0), fitted(with_model(), Degrees(8.0)))
    }),
    ("fits: limits and sensitivity", fitted_fluxes),
    ("null skies: single pixels", |gpu| null_skies(gpu, Sky::new(Grid::Flat(24), 2.0), job(&[]))),
    ("null skies: small counts", |gpu| {
        null_skies(gpu, Sky::new(Grid::Flat(24), 30.0), job(&[Px(1.0), Px(4.0)]))
    }),
    ("null skies: large counts", |gpu| null_skies(gpu, Sky::new(Grid::Flat(12), 1e6), job(&[Px(5.0)]))),
    ("null skies: a map of alpha", |gpu| null_skies(gpu, Sky::new(Grid::Flat(24), 30.0), with_alpha_map())),
    ("null skies: a model", |gpu| null_skies(gpu, Sky::new(Grid::Flat(24), 1.0), with_model())),
    ("null skies: a ring", |gpu| null_skies(gpu, Sky::new(Grid::Flat(24), 30.0), with_ring())),
    ("null skies: HEALPix", |gpu| null_skies(gpu, Sky::new(Grid::Healpix(8), 5.0), job(&[Degrees(20.0)]))),
    ("null skies: fits to a model", |gpu| {
        null_fits(gpu, Sky::new(Grid::Flat(16), 1.0), fitted(with_model(), Px(1.0)))
    }),
    ("null skies: fits in a ring", |gpu| {
        null_fits(gpu, Sky::new(Grid::Flat(16), 3.0), fitted(with_ring(), Px(1.0)))
    }),
    ("null skies: fits to off pixels", |gpu| {
        null_fits(gpu, Sky::new(Grid::Flat(16), 1e3), fitted(with_alpha_map(), Px(1.0)))
    }),
    ("null skies: fits in a ring on HEALPix", |gpu| {
        let counts = Counts::Ring { on: MapSpec::parse("on"), acceptance: Factor::Number(1.0), ring: RING };
        null_fits(gpu, Sky::new(Grid::Healpix(8), 3.0), fitted(Job { counts, ..with_ring() }, Px(1.0)))
    }),
    ("lost work is noticed", lost_work),
    ("null skies: a buffer above 128 MiB", large_buffer),
];

pub(super) fn run(gpu: &Gpu, observer: &dyn Observer) -> Result<Vec<Check>> {
    let cases = &CASES[..CASES.len() - usize::from(gpu.binding_bytes() <= Gpu::MAX_BINDING_BYTES)];
    observer.start(cases.len());
    let check = |&(name, case): &Case| {
        Control { observer, threads: 1 }.proceed()?;
        let ((passed, max_error), failure) = match case(gpu) {
            Err(Error::Device(cause)) => ((false, f64::NAN), Some(cause)),
            outcome => (outcome?, None),
        };
        observer.advance(1);
        Ok(Check { name, passed, max_error, failure })
    };
    cases.iter().map(check).collect()
}

/// A share of the way between two powers of ten.
fn decades(share: f64, from: f64, to: f64) -> f64 {
    10_f64.powf(from + share * (to - from))
}

fn with_alpha_map() -> Job {
    job_with(Factor::Map(MapSpec::parse("alpha")), &[Px(3.0)])
}

/// The map of alpha serves as the model of a sky with a mean off count of 1.
fn with_model() -> Job {
    let [on, model] = ["on", "alpha"].map(MapSpec::parse);
    Job { counts: Counts::Model { on, model }, off_pixels: None, ..job(&[Px(3.0)]) }
}

fn with_ring() -> Job {
    let counts = Counts::Ring {
        on: MapSpec::parse("on"),
        acceptance: Factor::Map(MapSpec::parse("alpha")),
        ring: RING,
    };
    Job { counts, off_pixels: None, ..job(&[Px(2.0)]) }
}

fn fitted(job: Job, sigma: Radius) -> Job {
    let fit = Fit { psf: PsfSpec::Gaussian(sigma), radius: None, extensions: vec![] };
    Job { fit: Some(fit), radii: vec![], maps: Quantity::FLUXES.into(), ..job }
}

/// They are in counts here, and their iterations stop at about a thousandth.
fn fitted_fluxes(gpu: &Gpu) -> Outcome {
    let (sky, mut max_error) = (Sky::new(Grid::Flat(24), 3.0), 0.0_f64);
    for job in [with_model(), with_ring(), with_alpha_map()].map(|job| fitted(job, Px(1.0))) {
        let both = [sky.run(&job, gpu, &())?, sky.run(&job, &Reference, &())?];
        for layer in 0..job.maps.len() {
            let mut values = [[0.0; 24 * 24]; 2];
            both.iter().zip(&mut values).try_for_each(|(results, out)| results.read_layer(layer, out))?;
            max_error = errors(&values[0], &values[1]).fold(max_error, f64::max);
        }
    }
    Ok((max_error <= 5e-3, max_error))
}

fn evaluate(backend: &dyn Backend, pixels: Pixels, len: usize) -> Result<[Vec<f32>; 2]> {
    let [mut z_pl, mut z_bi] = [vec![0.0; len], vec![0.0; len]];
    backend.evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) })?;
    Ok([z_pl, z_bi])
}

/// `pixel` makes n_on, n_off and alpha of three uniform numbers.
fn pixels(gpu: &Gpu, one_alpha: Option<f64>, pixel: fn([f64; 3]) -> [f64; 3]) -> Outcome {
    const LEN: usize = 30_001;
    let made: Vec<_> = (0..LEN).map(|index| pixel([0, 1, 2].map(|seed| uniform(seed, index)))).collect();
    let [n_on, n_off, alpha] = [0, 1, 2].map(|part| made.iter().map(|pixel| pixel[part]).collect::<Vec<_>>());
    let pixels = Pixels {
        n_on: Values::F64(&n_on),
        n_off: Values::F64(&n_off),
        alpha: one_alpha.map_or(Values::F64(&alpha), Values::Scalar),
    };
    let (found, mut passed, mut max_error) = (evaluate(gpu, pixels, LEN)?, true, 0.0_f64);
    for (index, exact) in Reference::values(pixels, LEN, 0.0).enumerate() {
        let (errors, is_within) =
            Reference::compare(pixels, index, found.each_ref().map(|z| z[index]), exact);
        passed &= is_within;
        max_error = max_error.max(errors[0]).max(errors[1]);
    }
    Ok((passed, max_error))
}

fn errors(found: &[f32], expected: &[f32]) -> impl Iterator<Item = f64> {
    found.iter().zip(expected).map(|(&found, &expected)| relative_error(found.into(), expected.into()))
}

/// The reference would take too long, so the CPU stands in for it.
fn many_pixels(gpu: &Gpu) -> Outcome {
    let len = Gpu::DISPATCH_PIXELS + 1001;
    let [n_on, n_off, alpha] = [poisson(200.0, 1, len), poisson(1000.0, 2, len), vec![ALPHA as f32; len]];
    let pixels = Pixels { n_on: Values::F32(&n_on), n_off: Values::F32(&n_off), alpha: Values::F32(&alpha) };
    let (found, expected) = (evaluate(gpu, pixels, len)?, evaluate(&Cpu::default(), pixels, len)?);
    let max_error =
        found.iter().zip(&expected).flat_map(|(found, expected)| errors(found, expected)).fold(0.0, f64::max);
    Ok((max_error <= TOLERANCE, max_error))
}

fn verified(gpu: &Gpu, sky: Sky, job: Job) -> Outcome {
    let verification = sky.run(&Job { verify: true, ..job }, gpu, &())?.summary.verify;
    Ok(verification.map_or((false, f64::NAN), |found| {
        (found.mismatches == 0, found.z_pl.max_error.max(found.z_bi.max_error))
    }))
}

fn null_skies(gpu: &Gpu, sky: Sky, job: Job) -> Outcome {
    compare_maxima([gpu, &Reference], &sky, job, 32, TOLERANCE)
}

fn null_fits(gpu: &Gpu, sky: Sky, job: Job) -> Outcome {
    compare_maxima([gpu, &Cpu::default()], &sky, job, 32, FIT_TOLERANCE)
}

/// A batch of 32 quads of skies takes 256 bytes a pixel.
fn large_buffer(gpu: &Gpu) -> Outcome {
    let sky = Sky::new(Grid::Flat(1000), 2.0);
    compare_maxima([gpu, &Cpu::default()], &sky, job(&[Px(2.0)]), 512, TOLERANCE)
}

/// A draw at a step of its distribution may rightly differ by one count, so the worst sixteenth of the skies is
/// left out.
fn compare_maxima(backends: [&dyn Backend; 2], sky: &Sky, job: Job, count: u64, tolerance: f64) -> Outcome {
    let job = Job { trials: Some(Trials { count, ..Trials::default() }), ..job };
    let [found, expected] = backends.map(|backend| -> Result<Vec<f32>> {
        Ok(sky
            .run(&job, backend, &())?
            .findings
            .trials
            .iter()
            .flat_map(|trials| trials.maxima.values())
            .collect())
    });
    let mut errors: Vec<_> = errors(&found?, &expected?).collect();
    errors.sort_by(|one, other| other.total_cmp(one));
    let max_error = errors.get(errors.len() / 16).copied().unwrap_or(f64::NAN);
    Ok((max_error <= tolerance, max_error))
}

fn lost_work(gpu: &Gpu) -> Outcome {
    let one = Values::Scalar(1.0);
    let pixels = Pixels { n_on: one, n_off: one, alpha: one };
    evaluate(gpu, pixels, 1)?;
    gpu.lose_dispatch(0);
    Ok((evaluate(gpu, pixels, 1).is_err(), 0.0))
}
