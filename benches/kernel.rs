//! Times a kernel on counts that `benches/run.py` makes, so that the peers get the very same ones.
//!
//! `cargo bench --bench kernel -- off|model ON OFF`, where ON and OFF hold raw float32, prints one JSON
//! line for each case. With `model`, OFF is the background model.

use serde_json::json;
use skymap::backend::{Backend, Cpu, MODEL_ALPHA, Pixels, Significances, Values};
use std::error::Error;
use std::time::{Duration, Instant};

const ALPHA: f64 = 0.2;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [background, on, off] = &arguments[..] else { return Err("run this through benches/run.py".into()) };
    let (n_on, mut n_off) = (read_counts(on)?, read_counts(off)?);
    let alphas = vec![ALPHA as f32; n_on.len()];
    let (mut z_pl, mut z_bi) = (vec![0.0; n_on.len()], vec![0.0; n_on.len()]);

    let mut cases = vec![("scalar", Values::Scalar(ALPHA)), ("map", Values::F32(&alphas))];
    if background == "model" {
        n_off.iter_mut().for_each(|model| *model /= MODEL_ALPHA as f32);
        cases = vec![("model", Values::Scalar(MODEL_ALPHA))];
    }
    for (kind, alpha) in cases {
        let pixels = Pixels { n_on: Values::F32(&n_on), n_off: Values::F32(&n_off), alpha };
        let report = |device: &str, statistics: &str, seconds: f64| {
            let ns_per_pixel = seconds * 1e9 / n_on.len() as f64;
            println!(
                "{}",
                json!({"device": device, "alpha": kind, "statistics": statistics, "ns": ns_per_pixel})
            );
        };
        for cpu in Cpu::all() {
            for (statistics, both) in [("z_pl", false), ("both", true)] {
                let seconds = fastest(|| {
                    cpu.evaluate(pixels, Significances { z_pl: &mut z_pl, z_bi: both.then_some(&mut z_bi) })
                })?;
                report(cpu.device(), statistics, seconds);
            }
        }
    }
    Ok(())
}

fn read_counts(path: &str) -> std::io::Result<Vec<f32>> {
    Ok(std::fs::read(path)?.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect())
}

/// The least time of at least three runs and a fifth of a second.
fn fastest(mut run: impl FnMut() -> skymap::Result<()>) -> skymap::Result<f64> {
    let (began, mut times) = (Instant::now(), vec![]);
    while times.len() < 3 || began.elapsed() < Duration::from_millis(200) {
        let started = Instant::now();
        run()?;
        times.push(started.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::INFINITY, f64::min))
}
