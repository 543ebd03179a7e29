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
