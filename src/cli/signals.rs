//! Putting off a signal until the job has removed its unfinished file.

use nix::libc;
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// A signal that cannot be caught keeps its usual effect, which harms no earlier output.
    pub fn catch() -> Self {
        let received = Arc::new(AtomicUsize::new(0));
        // Batch schedulers use the last four.
        let fatal = [SIGINT, SIGTERM, SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM];
        for signal in fatal.into_iter().filter(|&signal| !is_ignored(signal)) {
            _ = signal_hook::flag::register_usize(signal, received.clone(), signal as usize);
        }
        // A file size limit then fails the write, which is reported, and does not kill the process.
        _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
        Self(received)
    }

    pub fn received(&self) -> Option<c_int> {
        Some(self.0.load(Ordering::Relaxed) as c_int).filter(|&signal| signal != 0)
    }

    /// Dies of the signal, so that a shell's loop stops too.
    pub fn pass_on(&self) {
        if let Some(signal) = self.received() {
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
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
