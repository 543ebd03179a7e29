//! What the picture says.

use super::findings::Findings;
use super::watch::Picture;
use super::{Job, Null, Post, Summary};
use crate::maps::Geometry;
use crate::plot::{Maxima, SkyFigure};
use std::io;

/// More would hide the map.
pub(super) const MAX_MARKS: usize = 100;

/// The picture is of the peak's plane, and is drawn at the peak's radius.
pub(super) fn figure_png(
    (job, geometry, summary): (&Job, &Geometry, &Summary),
    (picture, radius): (&Picture, usize),
    findings: &Findings,
) -> io::Result<Vec<u8>> {
    let (view, found) = (&picture.view, summary.radii.get(radius));
    let name =
        job.paths()[0].file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, " ");
    let plane = (geometry.planes() > 1).then(|| {
        format!(", plane {} of {}", picture.pixels.start / picture.pixels.len() + 1, geometry.planes())
    });
    let disc = found.map_or("single pixels".into(), |found| format!("discs of radius {}", found.radius));
    let systematic = (job.alpha_systematic > 0.0)
        .then(|| format!(", with alpha known to {}%", (job.alpha_systematic * 100.0) as f32));

    let mut notes = vec![];
    notes.extend(summary.peak.map(|peak| {
        let is_approximate = summary.trials.as_ref().is_some_and(|trials| trials.approximate);
        // Where no sky reaches the peak, the bound from the number of tests may say more.
        let says_more = |post: &Post| summary.global.is_some_and(|global| global.p_at_most < post.p_post);
        let post = peak.post.filter(|post| !(post.post_is_bound && says_more(post)));
        let simulated =
            post.map(|post| format!("{post}{}", if is_approximate { " (approximate)" } else { "" }));
        let global =
            simulated.or(summary.global.map(|global| global.to_string())).unwrap_or("p unknown".into());
        let global = global.replace("<=", "≤").replace(">=", "≥").replace("+-", "±");
        let (count, threshold) = (summary.hot_spot_count, summary.threshold);
        let spots = format!("{count} hot spot{} of {threshold}σ or more", if count == 1 { "" } else { "s" });
        format!(
            "Peak {:.1}σ local by the binomial test, {:.1}σ by Li & Ma; global {global}; {spots}",
            peak.z_bi, peak.z_pl
        )
    }));
    let null = found.map_or(&summary.null, |found| &found.null);
    notes.extend((null.expected_mean.is_finite()).then(|| {
        let planes = if geometry.planes() > 1 { " in all planes" } else { "" };
        let nominal = if job.alpha_systematic > 0.0 { " at the nominal alpha" } else { "" };
        let Null { mean, std, expected_mean, expected_std, .. } = null;
        format!(
            "Background{planes}{nominal}: mean {mean:.2} and width {std:.2}, where an empty sky gives \
             {expected_mean:.2} and {expected_std:.2}"
        )
    }));
    let alarm = null.alarm.as_ref().map(|_| match null.failed_planes[..] {
        [] => "The background check failed, so these significances cannot be trusted".into(),
        [only] => format!("The background check failed in plane {only}, whose significances cannot be trusted"),
        [first, .., last] => format!("The background check failed in {} planes from {first} to {last}, whose significances cannot be trusted", null.failed_planes.len()),
    });
    let in_plane =
        findings.hot_spots.iter().enumerate().filter(|(_, spot)| picture.pixels.contains(&{ spot.index }));
    SkyFigure {
        title: format!(
            "{name}{}: significance in {disc}{}",
            plane.unwrap_or_default(),
            systematic.unwrap_or_default()
        ),
        notes: notes.iter().map(|note| note.replace("-0.00", "0.00").replace(" -", " −")).collect(),
        alarm: alarm.as_deref(),
        drawn: view.drawn,
        cells: view.cells,
        values: picture.values(radius),
        coordinates: &|place| view.coordinates(place),
        is_sky: view.frame().is_some(),
        axes: view.axis_names().each_ref().map(String::as_str),
        marks: in_plane
            .take(MAX_MARKS)
            .map(|(rank, spot)| (rank, view.place(spot.index - picture.pixels.start)))
            .collect(),
        disc: found.map(|found| (view.fractions(geometry.in_pixels(found.radius)), found.radius.to_string())),
        histogram: picture.histogram(radius),
        maxima: findings
            .maxima
            .as_ref()
            .map(|maxima| Maxima { values: &maxima.0, peak: summary.peak.map(|peak| peak.z_bi) }),
    }
    .png()
}
