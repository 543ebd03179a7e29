//! The engine on ndarray views, of any numeric type and any strides.
//!
//! ```
//! use ndarray::{array, aview0};
//!
//! let (n_on, n_off) = (array![[5, 0], [1000, 12]], array![[0.0, 10.0], [100.0, f64::NAN]]);
//! let z_pl = skymap::z_pl(n_on.view(), n_off.view(), aview0(&0.2))?;
//! let z_bi = skymap::z_bi(n_on.view(), n_off.view(), aview0(&0.2))?;
//! assert!((z_pl[[0, 0]] - 4.232918).abs() < 1e-4 && (z_bi[[1, 0]] - 54.27952).abs() < 1e-3);
//! assert!(z_bi[[0, 1]] == f32::NEG_INFINITY && z_bi[[1, 1]].is_nan());
//! # Ok::<(), skymap::Error>(())
//! ```

mod discs;
mod pixels;

pub use crate::operand::Number;
pub use discs::{SignificanceMaps, significance};
#[cfg(feature = "python")]
pub(crate) use pixels::{Operands, Statistic};
pub use pixels::{z_bi, z_pl};
