//! How `auto` chooses, between stand-ins that are as slow as a test needs.

use super::engine::{Warnings, altered};
use crate::support::{Folder, Written};
use skymap::analysis::run_on_faster;
use skymap::backend::{Backend, Cpu};
use skymap::{Error, Result};
use std::time::Duration;

tests!(Folder:
    a_short_job_opens_no_device,
    a_faster_device_takes_over,
    a_slower_device_is_dropped,
    a_device_that_fails_leaves_the_job_to_the_cpu,
);

/// What the stand-in for the GPU writes as each block's first Z_Bi.
const MARK: f32 = 4.321;

fn a_short_job_opens_no_device(folder: &Folder) {
    folder.put_pair(&[40, 30]);
    run_on_faster(&folder.job(), &(), &Cpu::default(), || panic!("the device was opened")).unwrap();
}

/// The CPU would take 20 s over its 1,000 blocks, but hurries after the first 100. Returns
/// the blocks that the GPU made in the output, and the warnings.
fn race(folder: &Folder, gpu: Result<fn(usize) -> Result<()>>) -> (usize, String) {
    folder.put_poisson("on.fits", &[100, 100], 1, |_| 4.0);
    folder.put_poisson("off.fits", &[100, 100], 2, |_| 20.0);
    let cpu = altered(1, 10, |block, _| {
        std::thread::sleep(Duration::from_millis(if block > 100 { 0 } else { 20 }));
        Ok(())
    });
    let open = move || -> Result<Option<Box<dyn Backend>>> {
        let on_block = gpu?;
        Ok(Some(altered(1, 10, move |block, z_bi| {
            z_bi[0] = MARK;
            on_block(block)
        })))
    };
    let warnings = Warnings::default();
    run_on_faster(&folder.job(), &warnings, &*cpu, open).unwrap();
    assert_eq!(folder.names(), ["off.fits", "on.fits", "significance.fits"]);
    let z_bi = Written::open(&folder.path("significance.fits"), ().into()).image("Z_BI");
    (z_bi.iter().filter(|&&z| z == f64::from(MARK)).count(), warnings.0.into_inner().unwrap().concat())
}

fn a_faster_device_takes_over(folder: &Folder) {
    assert_eq!(race(folder, Ok(|_| Ok(()))), (1000, String::new()));
}

fn a_slower_device_is_dropped(folder: &Folder) {
    let slowly = |_| {
        std::thread::sleep(Duration::from_millis(400));
        Ok(())
    };
    assert_eq!(race(folder, Ok(slowly)), (0, String::new()));
}

fn a_device_that_fails_leaves_the_job_to_the_cpu(folder: &Folder) {
    fn broke() -> Error {
        Error::Device("it broke".into())
    }
    assert_eq!(race(folder, Err(broke())), (0, "it broke; staying on the CPU".into()));
    assert_eq!(race(folder, Ok(|_| Err(broke()))), (0, "it broke; staying on the CPU".into()));
    let late = |block| if block == 900 { Err(broke()) } else { Ok(()) };
    assert_eq!(race(folder, Ok(late)), (0, "it broke; starting again on the CPU".into()));
}
