//! The whole job on two images.

use super::operand::{Number, Operand};
use super::pixels::require_fit;
use super::stand_in::write_stand_in;
use super::stored::{Layer, Stored};
use crate::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off, OffPixels, Radius, Summary, run};
use crate::error::bad;
use crate::observer::Control;
use crate::{Error, Result};
use ndarray::{Array2, ArrayView, ArrayView2, Dimension};
use std::os::unix::fs::FileExt;

/// What [`significance`] finds.
#[derive(Clone, Debug)]
pub struct SignificanceMaps {
    /// Li & Ma's significance.
    pub z_pl: Array2<f32>,
    /// The binomial significance.
    pub z_bi: Array2<f32>,
    /// The hot spots and the check of the background, whose alarm should be heeded.
    pub summary: Summary,
}

/// Sums a disc of so many pixels round each pixel of two images, indexed by row and column, whose off pixels
/// are independent. `alpha` is broadcast. For every other option, give [`run`] a [`Job`].
///
/// ```
/// use ndarray::{Array2, aview0};
///
/// let (mut n_on, n_off) = (Array2::from_elem((40, 60), 2), Array2::from_elem((40, 60), 10));
/// n_on[[10, 20]] += 100;
/// let maps = skymap::significance(n_on.view(), n_off.view(), aview0(&0.2), 1.0)?;
/// assert!((f64::from(maps.z_bi[[10, 21]]) - skymap::stats::z_bi(110.0, 50.0, 0.2)).abs() < 1e-4);
/// let place = maps.summary.hot_spots[0].location;
/// assert_eq!((place.x, place.y), (Some(20), Some(10)));
/// # Ok::<(), skymap::Error>(())
/// ```
pub fn significance(
    n_on: ArrayView2<impl Number>,
    n_off: ArrayView2<impl Number>,
    alpha: ArrayView<impl Number, impl Dimension>,
    radius: f64,
) -> Result<SignificanceMaps> {
    let (folder, shape) = (tempfile::tempdir()?, n_on.shape());
    let control = Control { observer: &(), threads: crate::parallel::cores().get() };
    let mut stand_ins = std::collections::HashMap::new();
    let mut map = |name: &str, array: &dyn Operand| {
        require_fit(name, array, shape)?;
        write_stand_in(&folder.path().join(name), (array, shape), (&[], None), control)?;
        stand_ins.insert(name.into(), folder.path().join(name));
        Ok::<_, Error>(MapSpec { path: name.into(), hdu: None, column: None })
    };
    let (on, off) = (map("n_on", &n_on)?, Off::Counts(map("n_off", &n_off)?));
    let alpha = match alpha.first() {
        Some(number) if alpha.ndim() == 0 => Factor::Number(number.as_()),
        _ => Factor::Map(map("alpha", &alpha)?),
    };
    let job = Job {
        stand_ins,
        radii: vec![Radius::Pixels(radius)],
        off_pixels: Some(OffPixels::Independent),
        output: folder.path().join("maps"),
        ..Job::new(Counts::Maps { on, off, alpha: Box::new(Alpha::Alpha(alpha)) })
    };
    let summary = Summary { output: None, ..run(&job, &())? };

    let stored = Stored::open(&job.output, control)?;
    let image = |layer: &Layer| {
        let mut values = vec![0.0_f32; n_on.len()];
        stored.file.bytes.read_exact_at(bytemuck::cast_slice_mut(&mut values), layer.offset)?;
        values.iter_mut().for_each(|value| *value = f32::from_be_bytes(value.to_ne_bytes()));
        Array2::from_shape_vec(n_on.dim(), values).map_err(|cause| bad!("{cause}"))
    };
    Ok(SignificanceMaps { z_pl: image(&stored.layers[0])?, z_bi: image(&stored.layers[1])?, summary })
}
