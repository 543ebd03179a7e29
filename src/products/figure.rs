//! The `--plot` figure: its title, notes and marks.

use super::{BackgroundCheck, Extension, Findings, Picture, Summary};
use crate::Result;
use crate::estimator::Sink;
use crate::plot::{MAP_ROOM, Maxima, SkyFigure};
use crate::trials::Post;

/// The most hot spots that are marked; more would hide the map.
pub const MAX_MARKS: usize = 100;

/// A PNG of the peak's plane under the peak's hypothesis, titled with `name`.
///
/// `picture` must already hold the first plane. If the peak is in another plane, or a HEALPix map needs a zoom,
/// `show_plane` is called to feed that plane to a new picture.
pub fn draw<'a>(
    findings: &'a Findings,
    summary: &Summary,
    name: &str,
    mut picture: Picture<'a>,
    show_plane: impl FnOnce(usize, &dyn Sink) -> Result<()>,
) -> Result<Vec<u8>> {
    let Findings { geometry, estimator, .. } = findings;
    let (plane, hypothesis) = findings
        .peak()
        .map_or((0, 0), |peak| (peak.index / geometry.plane_pixels(), peak.hypothesis as usize));
    let values = picture.values(hypothesis);
    let zoomed = picture.view.zoomed_on((0..values.len()).filter(|&cell| !values[cell].is_nan()), MAP_ROOM);
    if zoomed.is_some() || plane > 0 {
        picture =
            Picture::of_plane(geometry, zoomed.unwrap_or(picture.view), plane, estimator.hypotheses.len());
        show_plane(plane, &picture)?;
    }

    let (view, found, name) =
        (&picture.view, summary.radii.get(hypothesis), name.replace(char::is_control, " "));
    let plane = (geometry.planes() > 1).then(|| format!(", plane {} of {}", plane + 1, geometry.planes()));
    let disc = match found.map(|found| (found.radius, found.extension)) {
        None => "single pixels".into(),
        Some((radius, None)) => format!("discs of radius {radius}"),
        Some((_, Some(Extension(sigma)))) if sigma.value() > 0.0 => format!("a fit of extension {sigma}"),
        Some(_) => "a fit of a point source".into(),
    };
    let scale = estimator.background.scale_name();
    let [exact, likelihood] =
        if estimator.background.is_model() { ["Poisson", "Cash"] } else { ["binomial", "Li & Ma"] };
    let likelihood = if estimator.is_fit { "√TS" } else { likelihood };
    let systematic = (estimator.alpha_systematic > 0.0)
        .then(|| format!(", with {scale} known to {}%", (estimator.alpha_systematic * 100.0) as f32));

    let mut notes = vec![];
    notes.extend(summary.peak.map(|peak| {
        let is_approximate = summary.trials.as_ref().is_some_and(|trials| trials.approximate);
        // If no null sky reaches the peak, the bound from the number of tests may be the tighter one.
        let says_more = |post: &Post| summary.global.is_some_and(|global| global.p_at_most < post.p_post);
        let post = peak.post.filter(|post| !(post.post_is_bound && says_more(post)));
        let simulated =
            post.map(|post| format!("{post}{}", if is_approximate { " (approximate)" } else { "" }));
        let global =
            simulated.or(summary.global.map(|global| global.to_string())).unwrap_or("p unknown".into());
        let global = global.replace("<=", "≤").replace(">=", "≥").replace("+-", "±");
        let (count, threshold) = (summary.hot_spot_count, summary.threshold);
        let spots = format!("{count} hot spot{} of {threshold}σ or more", if count == 1 { "" } else { "s" });
        let spots =
            spots + &summary.deficit_count.map_or_default(|count| format!(", and {count} as far below"));
        let local = if estimator.is_fit {
            String::new()
        } else {
            format!(" by the {exact} test, {:.1}σ by {likelihood}", peak.z_pl)
        };
        format!("Peak {:.1}σ local{local}; global {global}; {spots}", peak.z())
    }));
    let check = found.map_or(&summary.null, |found| &found.null);
    notes.extend((check.expected_mean.is_finite()).then(|| {
        let planes = if geometry.planes() > 1 { " in all planes" } else { "" };
        let nominal = if estimator.alpha_systematic > 0.0 { " without the systematic" } else { "" };
        let BackgroundCheck { mean, std, expected_mean, expected_std, .. } = check;
        format!(
            "Background{planes}{nominal}: mean {mean:.2} and width {std:.2}, where an empty sky gives \
             {expected_mean:.2} and {expected_std:.2}"
        )
    }));
    let alarm = check.alarm.as_ref().map(|_| match check.failed_planes[..] {
        [] => "The background check failed, so these significances cannot be trusted".into(),
        [only] => format!("The background check failed in plane {only}, whose significances cannot be trusted"),
        [first, .., last] => format!("The background check failed in {} planes from {first} to {last}, whose significances cannot be trusted", check.failed_planes.len()),
    });
    let in_plane =
        findings.hot_spots.iter().enumerate().filter(|(_, spot)| picture.pixels.contains(&{ spot.index }));
    Ok(SkyFigure {
        title: format!(
            "{name}{}: significance in {disc}{}",
            plane.unwrap_or_default(),
            systematic.unwrap_or_default()
        ),
        notes: notes.iter().map(|note| note.replace("-0.00", "0.00").replace(" -", " −")).collect(),
        alarm: alarm.as_deref(),
        drawn: view.drawn,
        cells: view.cells,
        values: picture.values(hypothesis),
        statistic: likelihood,
        is_residual: estimator.background.is_model() || summary.deficits.is_some(),
        coordinates: &|place| view.coordinates(place),
        is_sky: view.frame().is_some(),
        axes: view.axis_names().each_ref().map(String::as_str),
        marks: in_plane
            .take(MAX_MARKS)
            .map(|(rank, spot)| (rank, view.place(spot.index - picture.pixels.start)))
            .collect(),
        disc: found.map(|found| (view.fractions(geometry.in_pixels(found.radius)), found.radius.to_string())),
        histogram: picture.histogram(hypothesis),
        maxima: findings
            .trials
            .as_ref()
            .map(|trials| Maxima { values: &trials.distribution.0, peak: summary.peak.map(|peak| peak.z()) }),
    }
    .png()?)
}
