//! Refusing work that cannot fit. The system grants more than it has, and kills the process later.

use crate::Result;
use crate::error::bad;
use nix::libc;

pub fn require(bytes: usize, what: &str) -> Result<()> {
    // SAFETY: `sysconf` only reads a number of the system's. nix offers this one on Linux alone.
    let [pages, page_bytes] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let [needed, installed] =
        [bytes as f64, pages as f64 * page_bytes as f64].map(|bytes| bytes / f64::from(1 << 30));
    if pages > 0 && needed > installed {
        return Err(bad!(
            "not enough memory: {what} need {needed:.1} GiB and this machine has {installed:.1}"
        ));
    }
    Ok(())
}

/// Has glibc reuse the buffers that one pass frees for the next. Taking them from the system anew is a tenth of a short job.
pub fn keep_freed_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 16 << 20), (libc::M_TRIM_THRESHOLD, 64 << 20)] {
        // SAFETY: `mallopt` only sets a number, under the allocator's own lock.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
