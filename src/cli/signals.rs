//! On a fatal signal, removes unfinished files and exits at once, whatever the job is doing.

use nix::libc;
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::{flag, iterator::Signals, low_level::emulate_default_handler};
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

/// Installs the handlers; `farewell` runs just before the exit. If that fails, signals keep their usual effect.
pub fn catch(farewell: impl FnOnce() + Send + 'static) {
    // With SIGXFSZ caught, a file size limit gives a write error instead of killing the process.
    _ = flag::register(SIGXFSZ, Arc::default());
    let (listening, is_listening) = mpsc::channel::<()>();
    _ = std::thread::Builder::new().spawn(move || {
        // Batch schedulers use the last four.
        let fatal = [SIGINT, SIGTERM, SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM];
        let fatal: Vec<_> = fatal.into_iter().filter(|&signal| !is_ignored(signal)).collect();
        let Ok(mut signals) = Signals::new(&fatal) else { return };
        drop(listening);
        let Some(signal) = signals.forever().next() else { return };
        crate::output_file::remove_unfinished();
        // `farewell` may block on a full pipe, so from here a second signal kills at once.
        let is_final = Arc::new(AtomicBool::new(true));
        fatal.iter().for_each(|&signal| _ = flag::register_conditional_default(signal, is_final.clone()));
        farewell();
        // Die of the signal itself, so that a shell loop that runs skymap stops too.
        _ = emulate_default_handler(signal);
    });
    _ = is_listening.recv();
}

/// `nohup` and a shell's background jobs ignore signals on purpose.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
