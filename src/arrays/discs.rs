//! The whole job on two images.

use super::pixels::require_fit;
use crate::Result;
use crate::analysis::{Keep, Summary, analyse};
use crate::error::{bad, try_resize};
use crate::fits::FitsFile;
use crate::job::{Alpha, Counts, Factor, Job, Off, OffPixels};
use crate::maps::{ArrayImage, InputFiles, MapFile, MapSpec};
use crate::operand::{Number, Operand};
use crate::sky::Radius;
use ndarray::{Array2, ArrayView, ArrayView2, Dimension};

/// What [`significance`] finds.
#[derive(Clone, Debug)]
pub struct SignificanceMaps {
    /// Li & Ma's significance.
    pub z_pl: Array2<f32>,
    /// The binomial significance.
    pub z_bi: Array2<f32>,
    /// The hot spots and the background check. Look at the check's alarm before trusting the maps.
    pub summary: Summary,
}

/// The significance in a disc of `radius` pixels round each pixel of two images, indexed by row and column. Off
/// pixels must be independent; `alpha` is broadcast. For other options, give [`crate::analysis::run`] a [`Job`].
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
    let (mut files, shape) = (InputFiles::default(), n_on.shape());
    let images: [(_, &dyn Operand); 3] = [("n_on", &n_on), ("n_off", &n_off), ("alpha", &alpha)];
    for (name, values) in images {
        require_fit(name, values, shape)?;
        files.insert(
            name,
            MapFile::new(FitsFile::empty()?).with_image(ArrayImage { values, shape: shape.into() }, "")?,
        );
    }
    let [on, off, alphas] = images.map(|(name, _)| MapSpec::parse(name));
    let alpha = match alpha.first() {
        Some(number) if alpha.ndim() == 0 => Factor::Number(number.as_()),
        _ => Factor::Map(alphas),
    };
    let job = Job {
        radii: vec![Radius::Pixels(radius)],
        off_pixels: Some(OffPixels::Independent),
        ..Job::new(Counts::Maps { on, off: Off::Counts(off), alpha: Box::new(Alpha::Alpha(alpha)) })
    };
    let results = analyse(&job, files, Keep::Memory { writes_maps: false, may_draw: false }, None, &())?;

    let image = |layer| {
        let mut values = vec![];
        results.read_layer(layer, try_resize(&mut values, n_on.len())?)?;
        Array2::from_shape_vec(n_on.dim(), values).map_err(|cause| bad!("{cause}"))
    };
    Ok(SignificanceMaps { z_pl: image(0)?, z_bi: image(1)?, summary: results.summary })
}
