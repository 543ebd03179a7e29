//! Counts that say how well the GPU is used, and that can be taken on a machine with none. They are not speeds.
//!
//! `cargo bench --bench counts -- [registers] [dispatches] [discs]` prints those parts, or all.

mod registers;

use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};
use skymap::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off, Radius, Trials, run_on};
use skymap::backend::{
    Adapter, Backend, Choice, Cpu, Gpu, Kind, NullTile, Pixels, Significances, Skies, hooks,
};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ALPHA: f64 = 0.2;
const NSIDE: usize = 2048;
const RADII: [f64; 4] = [0.5, 1.0, 2.0, 3.0];
/// Enough for batches of the largest size.
const SKIES: usize = 100_000;

fn main() -> Result<()> {
    let parts: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if is_wanted("registers") {
        registers::print()?;
    }
    let folder = tempfile::tempdir()?;
    let all_sky = || job(folder.path(), &[12 * NSIDE * NSIDE], 2.0, &RADII.map(Radius::Degrees));
    if is_wanted("dispatches") {
        print_dispatches("512 x 512", job(folder.path(), &[512, 512], 30.0, &[Radius::Pixels(5.0)])?)?;
        print_dispatches("NSIDE 2048", all_sky()?)?;
    }
    if is_wanted("discs") {
        print_discs(&all_sky()?)?;
    }
    Ok(())
}

/// On an empty sky with this mean off count. One axis is a whole HEALPix sky.
fn job(folder: &Path, axes: &[usize], mean_off: f64, radii: &[Radius]) -> Result<Job> {
    let mut random = rand::rngs::SmallRng::seed_from_u64(1);
    let mut map = |name: &str, mean: f64| -> Result<_> {
        let mut cards =
            vec!["SIMPLE  = T".into(), "BITPIX  = -32".into(), format!("NAXIS   = {}", axes.len())];
        cards.extend((1..).zip(axes).map(|(axis, len)| format!("NAXIS{axis}  = {len}")));
        cards.extend((axes.len() == 1).then(|| "ORDERING= 'RING'".into()));
        cards.push("END".into());
        let mut file = std::io::BufWriter::new(std::fs::File::create(folder.join(name))?);
        write!(file, "{:2880}", cards.iter().map(|card| format!("{card:80}")).collect::<String>())?;
        let pixels: usize = axes.iter().product();
        for count in Poisson::new(mean as f32)?.sample_iter(&mut random).take(pixels.next_multiple_of(720)) {
            file.write_all(&count.to_be_bytes())?;
        }
        file.flush()?;
        Ok(MapSpec::parse(folder.join(name)))
    };
    let (on, off) = (map("on", ALPHA * mean_off)?, Off::Counts(map("off", mean_off)?));
    Ok(Job {
        radii: radii.into(),
        output: folder.join("maps"),
        overwrite: true,
        backend: Choice::Gpu,
        ..Job::new(Counts::Maps { on, off, alpha: Box::new(Alpha::Alpha(Factor::Number(ALPHA))) })
    })
}

/// Notes how the GPU would cut up the null skies, and simulates none.
struct Planner {
    gpu: Gpu,
    cpu: Cpu,
    workgroups: Mutex<Vec<usize>>,
}

impl Backend for Planner {
    fn kind(&self) -> Kind {
        Kind::Cpu
    }

    fn device(&self) -> &str {
        self.cpu.device()
    }

    fn evaluate(&self, pixels: Pixels, out: Significances) -> skymap::Result<()> {
        self.cpu.evaluate(pixels, out)
    }

    fn simulate(&self, tile: &NullTile, _: Skies) -> skymap::Result<()> {
        _ = self.workgroups.lock().map(|mut all| all.extend(hooks::workgroups(&self.gpu, tile, SKIES)));
        Ok(())
    }
}

fn print_dispatches(name: &str, job: Job) -> Result<()> {
    let planner =
        Planner { gpu: Gpu::new(&Adapter::best()?)?, cpu: Cpu::default(), workgroups: Mutex::default() };
    run_on(&Job { trials: Some(Trials { count: 1, ..Trials::default() }), ..job }, &(), &planner)?;
    let least = planner.workgroups.into_inner()?.into_iter().min().ok_or("nothing was dispatched")?;
    println!("null skies, {name}: {least} workgroups in the smallest dispatch");
    Ok(())
}

fn print_discs(job: &Job) -> Result<()> {
    let gpu = Gpu::new(&Adapter::best()?)?;
    let nanoseconds = |backend: &dyn Backend| -> Result<f64> {
        let before = host_seconds()?;
        let pixels = run_on(job, &(), backend)?.pixels;
        Ok((host_seconds()? - before) * 1e9 / (pixels * job.radii.len()) as f64)
    };
    let (on_cpu, beside_gpu) = (nanoseconds(&Cpu::default())?, nanoseconds(&gpu)?);
    let traffic = hooks::traffic(&gpu);
    let [up, down] = [traffic.bytes_up, traffic.bytes_down].map(|bytes| bytes as f64 / 1e9);
    println!("discs, NSIDE 2048: {up:.2} GB up, {down:.2} GB down, {} waits", traffic.submissions);
    println!(
        "host time for a pixel and radius: {beside_gpu:.1} ns beside the GPU and {on_cpu:.1} ns on the CPU, 1/{:.1}",
        on_cpu / beside_gpu
    );
    Ok(())
}

/// The processor time of this process, less that of the threads that stand in for a GPU. Those are all that
/// outlive a job, but for the main one.
fn host_seconds() -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let ticks = |task: &Path| -> Result<f64> {
        let status = std::fs::read_to_string(task.join("stat"))?;
        let after_name = status.rsplit(')').next().unwrap_or_default();
        after_name.split_whitespace().skip(11).take(2).map(|ticks| Ok(ticks.parse::<f64>()?)).sum()
    };
    let mut own = ticks(Path::new("/proc/self"))?;
    for task in std::fs::read_dir("/proc/self/task")? {
        let task = task?.path();
        own -= if task.ends_with(std::process::id().to_string()) { 0.0 } else { ticks(&task)? };
    }
    Ok(own / TICKS_PER_SECOND)
}
