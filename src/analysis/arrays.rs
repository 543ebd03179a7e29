//! The job on arrays in memory.

use super::limits::{Field, check_scalar_alpha, first_fault};
use crate::Result;
use crate::backend::{Backend, Pixels, Significances, Values};
use crate::error::bad;
use crate::parallel::{chunks, cores, try_fold};
use ndarray::{Array, ArrayView, Dimension};

/// Both significances, in the shape of the counts.
#[derive(Clone, Debug)]
pub struct SignificanceMaps<D: Dimension> {
    /// Li & Ma's significance.
    pub z_pl: Array<f32, D>,
    /// The binomial significance.
    pub z_bi: Array<f32, D>,
}

/// Evaluates every pixel on all cores, by the command's rules. `n_off` and `alpha` are broadcast to
/// the shape of `n_on`.
///
/// ```
/// use ndarray::{array, aview0};
///
/// let (n_on, n_off) = (array![[5.0, 0.0], [1000.0, f64::NAN]], array![[0.0, 10.0], [100.0, 7.0]]);
/// let cpu = skymap::backend::Cpu::default();
/// let maps = skymap::significance(&cpu, n_on.view(), n_off.view(), aview0(&0.2))?;
/// assert!((maps.z_pl[[0, 0]] - 4.232918).abs() < 1e-4);
/// assert!((maps.z_bi[[1, 0]] - 54.27952).abs() < 1e-3);
/// assert_eq!(maps.z_bi[[0, 1]], f32::NEG_INFINITY);
/// assert!(maps.z_pl[[1, 1]].is_nan());
/// # Ok::<(), skymap::Error>(())
/// ```
pub fn significance<D: Dimension>(
    backend: &dyn Backend,
    n_on: ArrayView<f64, D>,
    n_off: ArrayView<f64, impl Dimension>,
    alpha: ArrayView<f64, impl Dimension>,
) -> Result<SignificanceMaps<D>> {
    let shape = n_on.raw_dim();
    let misfit = |name, other: &[usize]| {
        bad!("{name} of shape {other:?} does not fit n_on of shape {:?}", n_on.shape())
    };
    let full_off = n_off.broadcast(shape.clone()).ok_or_else(|| misfit("n_off", n_off.shape()))?;
    let full_alpha = alpha.broadcast(shape.clone()).ok_or_else(|| misfit("alpha", alpha.shape()))?;
    let (on, off, alphas);
    (on, off) = (n_on.as_standard_layout(), full_off.as_standard_layout());
    let alpha = if let Some(&alpha) = alpha.first().filter(|_| alpha.ndim() == 0) {
        check_scalar_alpha(alpha)?;
        Values::Scalar(alpha)
    } else {
        alphas = full_alpha.as_standard_layout();
        Values::F64(alphas.as_slice().unwrap_or_default())
    };
    let [n_on, n_off] = [&on, &off].map(|counts| Values::F64(counts.as_slice().unwrap_or_default()));
    let pixels = Pixels { n_on, n_off, alpha };

    let mut maps = SignificanceMaps { z_pl: Array::zeros(shape.clone()), z_bi: Array::zeros(shape) };
    let schedule = backend.schedule(cores().get());
    let [z_pl, z_bi] = [&mut maps.z_pl, &mut maps.z_bi]
        .map(|map| map.as_slice_mut().unwrap_or_default().chunks_mut(schedule.block_pixels));
    let blocks = chunks(0..on.len(), schedule.block_pixels).zip(z_pl.zip(z_bi));
    try_fold(blocks, schedule.threads, |(), (range, (z_pl, z_bi))| {
        let pixels = pixels.slice(range.clone());
        if let Some(fault) = first_fault(pixels, range.len()) {
            let name = match fault.field {
                Field::On => "n_on",
                Field::Off => "n_off",
                Field::Alpha => "alpha",
            };
            return Err(bad!("{name}: element {}: {fault}", range.start + fault.index));
        }
        backend.evaluate(pixels, Significances { z_pl, z_bi: Some(z_bi) })
    })?;
    Ok(maps)
}
