//! What a PSF fit looks for.

use crate::maps::MapSpec;
use crate::sky::Radius;

/// A source is fitted at each pixel, with one flux for all planes and datasets.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The point-spread function.
    pub psf: PsfSpec,
    /// Where the kernel is cut. By default that loses under 1% of Z.
    pub radius: Option<Radius>,
    /// The sigmas of the Gaussian sources to try, where 0 is a point. With none, the source is a point.
    pub extensions: Vec<Radius>,
}

/// Where a PSF comes from.
#[derive(Clone, Debug)]
pub enum PsfSpec {
    /// Each dataset has its own.
    Auto,
    /// With its sigma.
    Gaussian(Radius),
    /// A kernel image or cube on the map's pixel scale, a table from `gtpsf`, or gammapy's `PSFMap`.
    File(MapSpec),
}

impl PsfSpec {
    /// `auto`, a size, or else a file's name.
    pub(crate) fn parse(spec: MapSpec) -> Self {
        match spec.to_string() {
            typed if typed.eq_ignore_ascii_case("auto") => Self::Auto,
            typed => typed.parse().map_or(Self::File(spec), Self::Gaussian),
        }
    }

    pub(crate) fn file(&self) -> Option<&MapSpec> {
        if let Self::File(spec) = self { Some(spec) } else { None }
    }
}

impl std::fmt::Display for PsfSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Gaussian(sigma) => sigma.fmt(f),
            Self::File(spec) => spec.fmt(f),
        }
    }
}
