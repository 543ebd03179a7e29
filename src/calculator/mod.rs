//! The on/off calculator: the significance of one measurement, or a table of them, by each recipe (formula);
//! and how often a recipe reaches a claimed significance without a signal (coverage) and with one (power).
//!
//! ```
//! use skymap::calculator::{Study, coverage};
//! use skymap::stats::Recipe;
//!
//! let study = Study { recipes: vec![Recipe::ZPl], backgrounds: vec![10.0], taus: vec![1.0], claims: vec![5.0] };
//! assert!((coverage(&study, &())?[0].z_true - 4.9366).abs() < 1e-4);
//! # Ok::<(), skymap::Error>(())
//! ```

mod coverage;
mod figures;
mod options;
mod point;
mod power;
mod report;
mod staircase;
mod study;
mod table;

pub use coverage::{Coverage, coverage};
pub use figures::{coverage_png, power_png};
pub(crate) use options::{PowerOptions, StudyOptions, VALUES_HELP};
#[cfg(feature = "python")]
pub(crate) use options::{Values, parse_values};
pub use point::{Background, Point, point};
pub use power::{Needed, Power, needed, power};
pub(crate) use report::{CoverageReport, PowerReport};
pub use study::{Case, Study, spaced};
pub use table::{Table, TableFormat};
