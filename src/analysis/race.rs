//! How `auto` chooses. A job starts on the CPU. If one of its steps turns out to be long, the CPU is paused and
//! the job starts again on the GPU, for a short trial. The slower of the two runs is then dropped.

use crate::backend::Backend;
use crate::{Error, Observer, Result};
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

/// A step is long if it has so many seconds to go. A GPU takes about half a second to open.
const LONG_SECONDS: f64 = 2.0;
/// The GPU repeats all that came before, so the step must also have this many times as much to go.
const TIMES_ELAPSED: f64 = 4.0;
/// The GPU's trial takes this share of the CPU's time to go, but no more than so many seconds beyond catching up.
const TRIAL_SHARE: f64 = 0.08;
const TRIAL_SECONDS: f64 = 5.0;
/// The GPU wins if it needs less than this share of that time.
const WINNING_SHARE: f64 = 0.9;
const TICK: Duration = Duration::from_millis(50);

/// What `auto` comes to for a job of one step that takes so long on each.
pub(crate) fn gpu_would_win(cpu_seconds: f64, gpu_seconds: f64) -> bool {
    cpu_seconds >= LONG_SECONDS && gpu_seconds < WINNING_SHARE * cpu_seconds
}

/// An observer that knows how fast a run is going.
#[derive(Default)]
pub(crate) struct Pace(Mutex<Option<Step>>);

#[derive(Clone, Copy)]
struct Step {
    /// From 0.
    number: usize,
    started: Instant,
    total: usize,
    done: usize,
    /// When the first of it was done, and how much that was.
    first: Option<(Instant, usize)>,
}

impl Pace {
    fn step(&self) -> MutexGuard<'_, Option<Step>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The current step's number, and the seconds that it has to go. `None` until some of it is done.
    pub fn to_go(&self) -> Option<(usize, f64)> {
        let Step { number, started, total, done, .. } = self.step().filter(|step| step.done > 0)?;
        Some((number, started.elapsed().as_secs_f64() * total.saturating_sub(done) as f64 / done as f64))
    }

    /// The same without the step's preparation, which would make it seem longer than it is. `None` until it has
    /// been at work for a while.
    fn steadily_to_go(&self) -> Option<(usize, f64)> {
        let Step { number, total, done, first, .. } = (*self.step())?;
        let (since, before) =
            first.filter(|&(since, before)| since.elapsed() >= 3 * TICK && done > before)?;
        Some((
            number,
            since.elapsed().as_secs_f64() * total.saturating_sub(done) as f64 / (done - before) as f64,
        ))
    }
}

impl Observer for Pace {
    fn start(&self, total: usize) {
        let mut step = self.step();
        *step = Some(Step {
            number: step.map_or_default(|step| step.number + 1),
            started: Instant::now(),
            total,
            done: 0,
            first: None,
        });
    }

    fn advance(&self, pixels: usize) {
        if let Some(step) = &mut *self.step() {
            step.done = step.done.saturating_add(pixels);
            step.first.get_or_insert_with(|| (Instant::now(), pixels));
        }
    }
}

/// Whose run is the job's. While the GPU is on trial, the CPU waits and leaves it the cores.
const CPU: u8 = 0;
const ON_TRIAL: u8 = 1;
const GPU: u8 = 2;

/// One of the runs. The user sees the progress of the one that leads.
struct Runner<'a> {
    own: u8,
    leader: &'a AtomicU8,
    pace: Pace,
    observer: &'a dyn Observer,
    /// For the GPU: the step that the CPU is in, and the seconds that it has to go.
    to_beat: Option<(usize, f64)>,
}

impl Runner<'_> {
    fn leads(&self) -> bool {
        self.leader.load(SeqCst) == self.own
    }

    fn end_trial(&self, winner: u8) -> bool {
        self.leader.compare_exchange(ON_TRIAL, winner, SeqCst, SeqCst).is_ok()
    }
}

impl Observer for Runner<'_> {
    fn warn(&self, message: &str) {
        self.observer.warn(message);
    }

    fn start(&self, total: usize) {
        self.pace.start(total);
        if self.leads() {
            self.observer.start(total);
        }
    }

    fn advance(&self, pixels: usize) {
        self.pace.advance(pixels);
        let is_ahead = |(step, seconds): (usize, f64)| {
            self.pace
                .to_go()
                .is_some_and(|own| own.0 > step || (own.0 == step && own.1 < WINNING_SHARE * seconds))
        };
        if self.leads() {
            self.observer.advance(pixels);
        } else if self.to_beat.is_some_and(is_ahead) && self.end_trial(GPU) {
            self.pace
                .step()
                .inspect(|step| self.observer.start(step.total))
                .inspect(|step| self.observer.advance(step.done));
        }
    }

    fn should_stop(&self) -> bool {
        while self.own == CPU && self.leader.load(SeqCst) == ON_TRIAL {
            std::thread::sleep(TICK / 10);
        }
        ![self.own, ON_TRIAL].contains(&self.leader.load(SeqCst)) || self.observer.should_stop()
    }
}

/// `run` is the whole job on one back end. `open_gpu` is called at most once, while the CPU works on.
pub(super) fn race<T: Send>(
    observer: &dyn Observer,
    cpu: &dyn Backend,
    open_gpu: impl FnOnce() -> Result<Option<Box<dyn Backend>>> + Send,
    run: impl Fn(&dyn Backend, &dyn Observer) -> Result<T> + Sync,
) -> Result<T> {
    let (leader, started) = (AtomicU8::new(CPU), Instant::now());
    let on_cpu = Runner { own: CPU, leader: &leader, pace: Pace::default(), observer, to_beat: None };
    let (cpu_is_running, cpu_ends) = mpsc::channel::<()>();
    let (on_cpu, run) = (&on_cpu, &run);

    // Gives the GPU's outcome if it has won. Each step of the job gets one trial.
    let challenge = move || {
        let (mut open_gpu, mut gpu, mut next_step) = (Some(open_gpu), None, 0);
        while cpu_ends.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
            let elapsed = started.elapsed().as_secs_f64();
            let is_long = |&(step, seconds): &(usize, f64)| {
                step >= next_step && seconds >= LONG_SECONDS.max(TIMES_ELAPSED * elapsed)
            };
            let Some((step, _)) = on_cpu.pace.steadily_to_go().filter(is_long) else { continue };
            let warn = |error: &Error| observer.warn(&format!("{error}; staying on the CPU"));
            if let Some(open) = open_gpu.take() {
                gpu = open().inspect_err(warn).ok().flatten();
            }
            let Some(gpu) = gpu.as_deref() else { break };
            let to_beat =
                on_cpu.pace.steadily_to_go().filter(|now| now.0 == step && now.1 >= LONG_SECONDS / 2.0);
            let Some((_, seconds)) = to_beat else { continue };
            let on_gpu = Runner { own: GPU, pace: Pace::default(), to_beat, ..*on_cpu };
            let allowed = Duration::from_secs_f64((TRIAL_SHARE * seconds).min(TRIAL_SECONDS + 2.0 * elapsed));
            match try_out(&on_gpu, allowed, || run(gpu, &on_gpu)) {
                outcome if on_gpu.leads() => return Some(outcome),
                Err(error @ Error::Device(_)) => {
                    warn(&error);
                    break;
                }
                _ => next_step = step + 1,
            }
        }
        None
    };
    std::thread::scope(|scope| {
        // If the system refuses the thread, the job stays on the CPU.
        let challenger = std::thread::Builder::new().spawn_scoped(scope, challenge).ok();
        let outcome = run(cpu, on_cpu);
        drop(cpu_is_running);
        let join = |thread: std::thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        challenger.and_then(join).unwrap_or(outcome)
    })
}

/// Runs the job on the GPU, and lets the CPU go on unless the GPU has won in time. Another thread keeps the time,
/// since a slow device may not come back to ask.
fn try_out<T>(on_gpu: &Runner, allowed: Duration, run: impl FnOnce() -> T) -> T {
    let (gpu_is_running, gpu_ends) = mpsc::channel::<()>();
    on_gpu.leader.store(ON_TRIAL, SeqCst);
    std::thread::scope(|scope| {
        let keep_time = move || {
            _ = gpu_ends.recv_timeout(allowed);
            on_gpu.end_trial(CPU);
        };
        if std::thread::Builder::new().spawn_scoped(scope, keep_time).is_err() {
            on_gpu.end_trial(CPU);
        }
        let _until_it_ends = gpu_is_running;
        run()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Cpu, Kind, Reference};

    #[derive(Default)]
    struct Warnings(Mutex<String>);

    impl Observer for Warnings {
        fn warn(&self, message: &str) {
            self.0.lock().unwrap().push_str(message);
        }
    }

    fn broke() -> Error {
        Error::Device("it broke".into())
    }

    /// The CPU would take 20 s over its 1,000 blocks, but hurries after the first 100. The reference stands in for a
    /// GPU that does this for each block. Returns who finished, and the warnings.
    fn winner(gpu: Result<fn(usize) -> Result<()>>) -> (Option<Kind>, String) {
        let (warnings, on_gpu) = (Warnings::default(), gpu.as_ref().ok().copied());
        let run = |backend: &dyn Backend, observer: &dyn Observer| {
            observer.start(1000);
            for block in 0..1000 {
                match on_gpu.filter(|_| backend.kind() != Kind::Cpu) {
                    Some(on_gpu) => on_gpu(block)?,
                    None => std::thread::sleep(Duration::from_millis(if block > 100 { 0 } else { 20 })),
                }
                observer.advance(1);
                crate::observer::Control { observer, threads: 1 }.proceed()?;
            }
            Ok(backend.kind())
        };
        let kind = race(&warnings, &Cpu::default(), || gpu.map(|_| Some(Box::new(Reference) as _)), run);
        (kind.ok(), warnings.0.into_inner().unwrap())
    }

    #[test]
    fn a_short_job_opens_no_device() {
        race(&(), &Cpu::default(), || panic!("the device was opened"), |_, _| Ok(())).unwrap();
    }

    #[test]
    fn the_faster_device_finishes() {
        assert_eq!(winner(Ok(|_| Ok(()))), (Some(Kind::Reference), String::new()));
        let slowly = |_| {
            std::thread::sleep(Duration::from_millis(400));
            Ok(())
        };
        assert_eq!(winner(Ok(slowly)), (Some(Kind::Cpu), String::new()));
    }

    #[test]
    fn a_device_that_fails_on_trial_leaves_the_job_to_the_cpu() {
        let stays = (Some(Kind::Cpu), "it broke; staying on the CPU".into());
        assert_eq!(winner(Err(broke())), stays);
        assert_eq!(winner(Ok(|_| Err(broke()))), stays);
        // Once it has won, its failure is the job's, which the caller then starts again.
        assert_eq!(
            winner(Ok(|block| if block == 900 { Err(broke()) } else { Ok(()) })),
            (None, String::new())
        );
    }
}
