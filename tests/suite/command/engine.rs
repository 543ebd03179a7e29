//! The job on back ends that split the work oddly, fail or lie.

use crate::support::{Folder, Written, run_only_on};
use skymap::analysis::{Factor, Job, MapSpec, Planes, Trials, run, run_on};
use skymap::backend::{Backend, Choice, Cpu, Kind, NullTile, Pixels, Schedule, Significances, Skies};
use skymap::{Error, Observer};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

tests!(Folder:
    output_does_not_depend_on_blocks_or_threads,
    auto_falls_back_when_the_device_fails,
    a_chosen_device_that_fails_is_an_error,
    verify_finds_one_wrong_pixel,
    wrong_null_skies_are_noticed,
    null_skies_of_summed_planes_use_the_chosen_back_end,
    stopping_leaves_nothing,
);

/// The CPU back end with its own schedule, and a hook after each block.
struct Altered<Hook> {
    cpu: Cpu,
    schedule: Schedule,
    blocks: AtomicUsize,
    hook: Hook,
}

fn altered(
    threads: usize,
    block_pixels: usize,
    hook: impl Fn(usize, &mut [f32]) -> skymap::Result<()> + Send + Sync + 'static,
) -> Box<dyn Backend> {
    Box::new(Altered {
        cpu: Cpu::default(),
        schedule: Schedule { threads, block_pixels },
        blocks: AtomicUsize::new(0),
        hook,
    })
}

impl<Hook: Fn(usize, &mut [f32]) -> skymap::Result<()> + Send + Sync> Backend for Altered<Hook> {
    fn kind(&self) -> Kind {
        Kind::Gpu
    }

    fn device(&self) -> &str {
        "altered"
    }

    fn evaluate(&self, pixels: Pixels, out: Significances) -> skymap::Result<()> {
        let z_bi = out.z_bi.unwrap();
        self.cpu.evaluate(pixels, Significances { z_pl: out.z_pl, z_bi: Some(z_bi) })?;
        (self.hook)(self.blocks.fetch_add(1, Ordering::Relaxed), z_bi)
    }

    /// As if its submissions were lost.
    fn simulate(&self, _: &NullTile, _: Skies) -> skymap::Result<()> {
        Ok(())
    }

    fn schedule(&self, _: usize) -> Schedule {
        self.schedule
    }
}

fn fails_in_block_3() -> Box<dyn Backend> {
    altered(2, 100, |block, _| if block == 3 { Err(Error::Device("it broke".into())) } else { Ok(()) })
}

#[derive(Default)]
pub struct Warnings(pub Mutex<Vec<String>>);

impl Observer for Warnings {
    fn warn(&self, message: &str) {
        self.0.lock().unwrap().push(message.into());
    }
}

fn output_does_not_depend_on_blocks_or_threads(folder: &Folder) {
    folder.put_pair(&[131, 67, 11]);
    for sum_planes in [None, Some(Planes::All)] {
        let job = Job { sum_planes, ..folder.job() };
        let outcomes = [(1, 1 << 20), (1, 7), (2, 1000), (3, 8777), (7, 20_001), (64, 16)].map(
            |(threads, block_pixels)| {
                let summary = run_on(&job, &(), &*altered(threads, block_pixels, |_, _| Ok(()))).unwrap();
                (
                    folder.get("significance.fits"),
                    format!("{:?}", (summary.peak, summary.null, summary.valid_pixels)),
                )
            },
        );
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
    }
}

fn auto_falls_back_when_the_device_fails(folder: &Folder) {
    let [on, off] = folder.put_pair(&[40, 30]);
    let warnings = Warnings::default();
    let summary = run_on(&folder.job(), &warnings, &*fails_in_block_3()).unwrap();
    assert_eq!(summary.backend, Kind::Cpu);
    // These counts are no sky.
    let alarm = format!("the background check failed: {}", summary.null.alarm.unwrap());
    assert_eq!(*warnings.0.lock().unwrap(), ["it broke; starting again on the CPU", &alarm]);
    let written = Written::open(&folder.path("significance.fits"), ().into());
    written.assert_significances(&on, &off, |_| 0.2);
    assert_eq!(written.card("Z_PL", "BACKEND").unwrap(), "cpu");
}

fn a_chosen_device_that_fails_is_an_error(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    let job = Job { backend: Choice::Gpu, ..folder.job() };
    std::assert_matches!(run_on(&job, &(), &*fails_in_block_3()), Err(Error::Device(_)));
    assert_eq!(folder.names(), ["off.fits", "on.fits"]);
}

fn verify_finds_one_wrong_pixel(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    folder.put("significance.fits", b"earlier");
    let job = Job { verify: true, ..folder.job() };
    let faults: [fn(f32) -> f32; 3] = [|z| z + 2e-5 * z.abs().max(1.0), |_| f32::NAN, |_| f32::NEG_INFINITY];
    for fault in faults {
        let lying = altered(1, 100, move |block, z_bi| {
            z_bi[5] = if block == 2 { fault(z_bi[5]) } else { z_bi[5] };
            Ok(())
        });
        let summary = run_on(&job, &(), &*lying).unwrap();
        let verification = summary.verify.unwrap();
        assert_eq!(verification.mismatches, 1);
        assert_eq!(verification.z_bi.location.unwrap().to_string(), "pixel x = 5, y = 5");
        assert_eq!((summary.output, folder.get("significance.fits")), (None, b"earlier".into()));
    }
}

fn stopping_leaves_nothing(folder: &Folder) {
    struct Impatient;
    impl Observer for Impatient {
        fn should_stop(&self) -> bool {
            true
        }
    }
    folder.put_pair(&[40, 30]);
    std::assert_matches!(run(&folder.job(), &Impatient), Err(Error::Interrupted));
    assert_eq!(folder.names(), ["off.fits", "on.fits"]);
}

fn wrong_null_skies_are_noticed(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    let job = Job { trials: Some(Trials { count: 200, ..Trials::default() }), ..folder.job() };
    let (spoilt, warnings) = (&*altered(1, 100, |_, _| Ok(())), Warnings::default());
    let error = run_on(&Job { backend: Choice::Gpu, ..job.clone() }, &(), spoilt).unwrap_err();
    assert_eq!(error.to_string(), "altered: its null skies differ from the CPU's");
    assert_eq!(folder.names(), ["off.fits", "on.fits"]);

    let [taken_over, plain] = [run_on(&job, &warnings, spoilt), run(&job, &())].map(Result::unwrap);
    assert_eq!(taken_over.trials.unwrap().highest_z, plain.trials.unwrap().highest_z);
    assert!(warnings.0.lock().unwrap()[0].ends_with("starting again on the CPU"));
}

/// Planes of different alphas take the one way that does not go through [`Backend::simulate`].
fn null_skies_of_summed_planes_use_the_chosen_back_end(folder: &Folder) {
    folder.put_pair(&[8, 6, 2]);
    folder.put_image("alpha.fits", &[8, 6, 2], &[[0.2; 48], [0.3; 48]].concat());
    let job = Job {
        sum_planes: Some(Planes::All),
        trials: Some(Trials { count: 64, ..Trials::default() }),
        ..folder.job_with(Factor::Map(MapSpec::parse(folder.path("alpha.fits"))))
    };
    let marking = altered(1, 100, |_, z_bi| {
        z_bi[0] = 99.0;
        Ok(())
    });
    assert_eq!(run_only_on(&*marking, job).trials.unwrap().highest_z, 99.0);
}
