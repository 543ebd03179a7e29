//! All tests of the library and the command. Those that take a back end run on every one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

/// Names the functions of a module as tests. One that is left out is dead code, which CI refuses.
macro_rules! tests {
    ($argument:ty: $($test:ident),* $(,)?) => {
        pub const TESTS: &[crate::Test<$argument>] = &[$((concat!(module_path!(), "::", stringify!($test)), $test)),*];
    };
}

mod calculator;
mod command;
mod fits;
mod kernel;
mod sums;
mod support;
mod trials;
mod widening;

use libtest_mimic::{Arguments, Completion, Trial};
use skymap::backend::{Adapter, Backend, Cpu, Gpu, Reference};
use std::sync::LazyLock;
use support::Folder;

type Test<Argument> = (&'static str, fn(&Argument));
type AnyBackend = dyn Backend;

static ADAPTER: LazyLock<Option<Adapter>> = LazyLock::new(|| Adapter::best().ok());
static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new(ADAPTER.as_ref().unwrap()).unwrap());
static CPUS: LazyLock<Vec<Cpu>> = LazyLock::new(Cpu::all);

fn main() -> std::process::ExitCode {
    let mut trials = vec![];
    let on_every_backend =
        [kernel::ON_EVERY_BACKEND, sums::ON_EVERY_BACKEND, trials::ON_EVERY_BACKEND].concat().concat();
    for &(name, test) in &on_every_backend {
        trials.push(trial(format!("{name}::reference"), move || test(&Reference)));
    }
    for &(name, test) in
        on_every_backend.iter().chain(trials::AGAINST_THE_REFERENCE).chain(fits::TESTS).chain(widening::TESTS)
    {
        trials.extend(CPUS.iter().map(|cpu| trial(format!("{name}::{}", cpu.device()), move || test(cpu))));
        trials.push(gpu_trial(format!("{name}::gpu"), move || test(&*GPU)));
    }
    for &(name, test) in kernel::ON_THE_HOST
        .iter()
        .chain(command::ON_THE_HOST)
        .chain(calculator::ON_THE_HOST)
        .chain(trials::ON_THE_HOST)
        .copied()
        .flatten()
    {
        trials.push(trial(name.into(), move || test(&Folder::new())));
    }
    for &(name, test) in command::gpu::TESTS {
        trials.push(gpu_trial(name.into(), move || test(&Folder::new())));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name.trim_start_matches("suite::"), move || {
        test();
        Ok(())
    })
}

fn gpu_trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::ignorable_test(name.trim_start_matches("suite::"), move || {
        if ADAPTER.is_some() {
            test();
            Ok(Completion::Completed)
        } else if std::env::var_os("SKYMAP_REQUIRE_GPU").is_some() {
            Err("no GPU adapter, and SKYMAP_REQUIRE_GPU is set".into())
        } else {
            Ok(Completion::ignored_with("no GPU adapter; Mesa's software Vulkan will do"))
        }
    })
}
