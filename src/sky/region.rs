//! The pixels of a gammapy `HPX_REG` region.

use super::{Healpix, Ordering, PixelList};
use crate::Result;
use crate::error::bad;

/// 8 GiB of pixel numbers.
const MAX_REGION_PIXELS: f64 = (1_u64 << 30) as f64;

/// The region's pixels in ascending order. A sparse map omits zeros, so only its region tells 0 from no data.
pub fn region_pixels(grid: &Healpix, region: &str) -> Result<PixelList> {
    let unsupported =
        || bad!("a sparse map of the region '{region}' is not supported; write it with sparse=False");
    let arguments =
        region.strip_prefix("DISK(").and_then(|rest| rest.strip_suffix(')')).ok_or_else(unsupported)?;
    let degrees: Option<Vec<f64>> = arguments.split(',').map(|number| number.trim().parse().ok()).collect();
    let Some(&[longitude @ -720.0..=720.0, latitude @ -90.0..=90.0, radius @ 1e-9..180.0]) =
        degrees.as_deref()
    else {
        return Err(unsupported());
    };
    let expected = grid.sky_pixels() as f64 * (radius / 2.0).to_radians().sin().powi(2);
    if !grid.nside.is_power_of_two() || expected > MAX_REGION_PIXELS {
        return Err(unsupported());
    }

    let [longitude, latitude, radius] = [longitude.rem_euclid(360.0), latitude, radius].map(f64::to_radians);
    let disc =
        cdshealpix::nested::cone_coverage_centers(grid.nside.ilog2() as u8, longitude, latitude, radius);

    let mut pixels = vec![];
    pixels.try_reserve_exact(disc.deep_size())?;
    pixels.extend(disc.flat_iter());
    grid.in_ordering(Ordering::Nested).renumber(&mut pixels, grid.ordering);
    pixels.sort_unstable();
    PixelList::new(&pixels)
}
