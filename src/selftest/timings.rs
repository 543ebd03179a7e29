//! The same work on the GPU and on the CPU.

use super::skies::{ALPHA, Grid, Sky, job, poisson};
use crate::analysis::{Job, Pace, Radius, Trials, gpu_would_win};
use crate::backend::{Backend, Cpu, Gpu, Kind, Pixels, Significances, Values};
use crate::parallel::{cores, try_fold};
use crate::{Error, Observer, Result};
use std::time::{Duration, Instant};

/// A job that takes longer is stopped, and its time is estimated from its progress.
const LIMIT: Duration = Duration::from_secs(25);
const RESIDENT_PIXELS: usize = 1 << 25;
const SKIES: u64 = 100_000;

/// What can be timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    /// Both significances of 2^25 pixels that are already on the device, with an alpha each
    Pixels,
    /// The whole job at NSIDE 2048, with radii of 0.5, 1, 2 and 3 degrees
    Discs,
    /// The whole job with 100,000 null skies of 512 x 512 pixels, and a disc of 5
    Skies,
}

/// One part's times. The CPU has all cores.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Timing {
    /// The part.
    pub name: Part,
    /// Without the time to open the device. NaN if it made no progress within the limit.
    pub gpu_seconds: f64,
    /// The same on the CPU.
    pub cpu_seconds: f64,
    /// Whether either was estimated from a first share of the work.
    pub is_estimate: bool,
    /// What `auto` would choose for work that takes so long.
    pub auto: Kind,
}

impl Part {
    pub(super) fn time(self, gpu: &Gpu, suits_auto: bool, observer: &dyn Observer) -> Result<Timing> {
        let on_both = |sky: Sky, job: Job| {
            Ok::<_, Error>([
                time_job(&sky, &job, gpu, observer)?,
                time_job(&sky, &job, &Cpu::default(), observer)?,
            ])
        };
        let [(gpu_seconds, gpu_was_stopped), (cpu_seconds, cpu_was_stopped)] = match self {
            Self::Pixels => time_resident(gpu)?.map(|seconds| (seconds, false)),
            Self::Discs => {
                on_both(Sky::new(Grid::Healpix(2048), 2.0), job(&[0.5, 1.0, 2.0, 3.0].map(Radius::Degrees)))?
            }
            Self::Skies => {
                let trials = Some(Trials { count: SKIES, ..Trials::default() });
                on_both(Sky::new(Grid::Flat(512), 30.0), Job { trials, ..job(&[Radius::Pixels(5.0)]) })?
            }
        };
        let auto = if suits_auto && gpu_would_win(cpu_seconds, gpu_seconds) { Kind::Gpu } else { Kind::Cpu };
        Ok(Timing {
            name: self,
            gpu_seconds,
            cpu_seconds,
            is_estimate: gpu_was_stopped || cpu_was_stopped,
            auto,
        })
    }
}

/// Stops a job at the limit.
struct Stopwatch<'a> {
    started: Instant,
    pace: Pace,
    observer: &'a dyn Observer,
}

impl Observer for Stopwatch<'_> {
    fn start(&self, pixels: usize) {
        self.pace.start(pixels);
        self.observer.start(pixels);
    }

    fn advance(&self, pixels: usize) {
        self.pace.advance(pixels);
        self.observer.advance(pixels);
    }

    fn should_stop(&self) -> bool {
        self.started.elapsed() > LIMIT || self.observer.should_stop()
    }
}

/// Its seconds, and whether it was stopped.
fn time_job(sky: &Sky, job: &Job, backend: &dyn Backend, observer: &dyn Observer) -> Result<(f64, bool)> {
    let stopwatch = Stopwatch { started: Instant::now(), pace: Pace::default(), observer };
    match sky.run(job, backend, &stopwatch) {
        Err(Error::Interrupted) if !observer.should_stop() => {
            let to_go = stopwatch.pace.to_go().map_or(f64::NAN, |(_, seconds)| seconds);
            Ok((stopwatch.started.elapsed().as_secs_f64() + to_go, true))
        }
        outcome => Ok((outcome?.summary.seconds, false)),
    }
}

/// On the GPU and on the CPU, at a mean n_off of 30.
fn time_resident(gpu: &Gpu) -> Result<[f64; 2]> {
    const BLOCK: usize = 1 << 15;
    let len = RESIDENT_PIXELS;
    let [n_on, n_off, alpha] =
        [poisson(30.0 * ALPHA, 1, len), poisson(30.0, 2, len), vec![ALPHA as f32; len]];
    let pixels = Pixels { n_on: Values::F32(&n_on), n_off: Values::F32(&n_off), alpha: Values::F32(&alpha) };
    let (mut z_pl, mut z_bi, cpu) = (vec![0.0; len], vec![0.0; len], Cpu::default());
    let resident = gpu.evaluate_and_keep(pixels, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) })?;
    let on_cpu = |times| {
        (0..times).try_for_each(|_| {
            let blocks = (0..len / BLOCK).zip(z_pl.chunks_mut(BLOCK).zip(z_bi.chunks_mut(BLOCK)));
            let evaluate = |(): &mut (), (number, (z_pl, z_bi))| {
                cpu.evaluate(
                    pixels.slice(number * BLOCK..(number + 1) * BLOCK),
                    Significances { z_pl, z_bi: Some(z_bi) },
                )
            };
            try_fold(blocks, cores().get(), evaluate).map(drop)
        })
    };
    Ok([seconds_each(|times| resident.recompute(times))?, seconds_each(on_cpu)?])
}

/// Repeats the work so often that starting it does not count.
fn seconds_each(mut repeat: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let mut times = 1;
    loop {
        let started = Instant::now();
        repeat(times)?;
        if started.elapsed() > Duration::from_millis(100) {
            return Ok(started.elapsed().as_secs_f64() / times as f64);
        }
        times *= 2;
    }
}
