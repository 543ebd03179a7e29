//! A memory-mapped file whose truncation gives an error instead of a fatal SIGBUS. Reading without a mapping
//! makes a job 60% slower when its HEALPix maps differ in ordering.

use crate::Result;
use crate::error::{Context, bad};
use crate::storage::Storage;
use memmap2::Mmap;
use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, compiler_fence};

pub struct Mapped {
    bytes: Mmap,
    /// Set once a read has faulted and the mapping has been replaced by zeros.
    is_lost: AtomicBool,
}

thread_local! {
    static BEING_READ: Cell<*const Mapped> = const { Cell::new(std::ptr::null()) };
}

/// The previous SIGBUS action, restored when a fault cannot be handled here.
static EARLIER: OnceLock<nix::Result<SigAction>> = OnceLock::new();

impl Mapped {
    pub fn new(file: &dyn Storage) -> Result<Self> {
        let action =
            SigAction::new(SigHandler::SigAction(on_bus_error), SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler makes only system calls and atomic stores.
        EARLIER.get_or_init(|| unsafe { sigaction(Signal::SIGBUS, &action) });
        let bytes = file.map().about("cannot map it into memory to match its pixels")?;
        Ok(Self { bytes, is_lost: AtomicBool::new(false) })
    }

    /// Fills `out` with the `N` bytes at each offset.
    pub(super) fn pick<const N: usize>(
        &self,
        offsets: impl Iterator<Item = usize>,
        out: &mut [u8],
    ) -> Result<()> {
        BEING_READ.set(self);
        compiler_fence(SeqCst);
        let (bytes, mut is_short) = (&self.bytes[..], false);
        for (out, offset) in out.as_chunks_mut::<N>().0.iter_mut().zip(offsets) {
            match bytes.get(offset..).and_then(<[u8]>::first_chunk) {
                Some(value) => *out = *value,
                None => is_short = true,
            }
        }
        compiler_fence(SeqCst);
        BEING_READ.set(std::ptr::null());
        if is_short || self.is_lost.load(SeqCst) {
            Err(bad!("part of the file can no longer be read"))
        } else {
            Ok(())
        }
    }
}

/// The system sends SIGBUS for a page that is no longer in the file, and repeats the read when this returns.
extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `info`, and `BEING_READ` is set only while its mapping is borrowed. The
    // zeros replace just that mapping, which is unmapped as usual later.
    unsafe {
        let is_at_fault =
            |mapped: &&Mapped| mapped.bytes.as_ptr_range().contains(&(*info).si_addr().cast_const().cast());
        if let Some(Mapped { bytes, is_lost }) = BEING_READ.get().as_ref().filter(is_at_fault) {
            is_lost.store(true, SeqCst);
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            if libc::mmap(bytes.as_ptr().cast_mut().cast(), bytes.len(), libc::PROT_READ, flags, -1, 0)
                != libc::MAP_FAILED
            {
                return;
            }
        }
        if let Some(Ok(earlier)) = EARLIER.get() {
            _ = sigaction(Signal::SIGBUS, earlier);
        }
    }
}
