//! How a user names a map: `path`, `path[HDU]` or `path[HDU][COLUMN]`.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where a map is.
#[derive(Clone, Debug)]
pub struct MapSpec {
    /// The file.
    pub path: PathBuf,
    /// An HDU's name, or its number from 0. If `None`, the file must hold one map, or one named for its role.
    pub hdu: Option<String>,
    /// A HEALPix table's column.
    pub column: Option<String>,
}

impl MapSpec {
    /// Parses what a user typed. If a file exists with the brackets in its name, they are part of the path.
    pub fn parse(typed: impl AsRef<OsStr>) -> Self {
        let mut path = typed.as_ref().as_bytes();
        let mut selectors = vec![];
        while selectors.len() < 2
            && Path::new(OsStr::from_bytes(path)).symlink_metadata().is_err()
            && let Some(opened) = path.strip_suffix(b"]")
            && let Some(start) = opened.iter().rposition(|&byte| byte == b'[').filter(|&start| start > 0)
        {
            selectors.push(String::from_utf8_lossy(&opened[start + 1..]).trim().to_owned());
            path = &opened[..start];
        }
        let mut next = || selectors.pop().filter(|selector| !selector.is_empty());
        Self { path: OsStr::from_bytes(path).into(), hdu: next(), column: next() }
    }

    /// The spec in the form that [`Self::parse`] reads.
    pub fn typed(&self) -> OsString {
        let mut typed = self.path.clone().into_os_string();
        let hdu = self.hdu.as_deref().or(self.column.as_ref().map(|_| ""));
        for selector in [hdu, self.column.as_deref()].into_iter().flatten() {
            typed.push(format!("[{selector}]"));
        }
        typed
    }
}

impl fmt::Display for MapSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.typed().display().fmt(f)
    }
}
