//! The background check of each of a cube's planes alone.

use super::BackgroundCheck;
use super::compare::Check;
use super::moments::{cell_bits, planes_in_part};
use crate::Result;
use crate::parallel::chunks;

/// The moments are the whole cube's. The alarm is the first failing plane's, or else the whole cube's.
pub fn check(whole: Check) -> Result<BackgroundCheck> {
    let geometry = whole.geometry;
    let (plane_pixels, bits) = (geometry.plane_pixels(), cell_bits(geometry.whole().len()));
    let ends = |cell: u32| [0, (1 << bits) - 1].map(|end| ((cell as usize) << bits) + end);
    let together = planes_in_part(geometry);
    let groups = chunks(0..geometry.planes(), together);
    let part_of = |cell: u32| {
        let [first, last] = ends(cell).map(|pixel| pixel / (together * plane_pixels));
        (first == last && last < groups.len()).then_some(first)
    };
    let (parts, is_near) = (whole.moments.split(groups.len(), part_of), whole.is_near);
    let covered: Vec<_> = parts.iter().map(|moments| Check { moments, ..whole }.covers_most()).collect();

    // Mask a source in all planes: where it is too faint to be found, it may still fail the check.
    let places = |cell: u32| ends(cell).map(|pixel| (pixel % plane_pixels) >> bits);
    let mut has_source = vec![false; plane_pixels.div_ceil(1 << bits)];
    for cell in (0..geometry.whole().len().div_ceil(1 << bits) as u32)
        .filter(|&cell| is_near(cell) && part_of(cell).is_some_and(|part| !covered[part]))
    {
        places(cell).into_iter().for_each(|place| has_source[place] = true);
    }
    let is_near_any = |cell| is_near(cell) || places(cell).into_iter().any(|place| has_source[place]);
    let mut found = Check { is_near: &is_near_any, ..whole }.compare(whole.covers_most())?;

    let mut first_alarm = None;
    for ((moments, covered), planes) in parts.iter().zip(covered).zip(groups.clone()) {
        let own = Check { moments, ..whole };
        let compared = Check { is_near: &is_near_any, ..own }.compare(covered)?;
        if let Some(alarm) = compared.alarm.or_else(|| own.find_too_wide()) {
            let place = match planes.len() {
                1 => format!("plane {}", planes.end),
                _ => format!("planes {} to {}", planes.start + 1, planes.end),
            };
            first_alarm.get_or_insert(format!("in {place}, {alarm}"));
            found.failed_planes.extend(planes.map(|plane| plane + 1));
        }
    }
    if let Some(alarm) = first_alarm {
        let (failed, all) = (found.failed_planes.len(), geometry.planes());
        found.alarm =
            Some(if failed > together { format!("{failed} of {all} planes fail; {alarm}") } else { alarm });
    }
    Ok(found)
}
