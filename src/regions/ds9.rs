//! DS9's region files.

use super::angles::{number, position, size};
use super::{Region, Shape};
use crate::Result;
use crate::error::{Context, bad};
use crate::sky::{ECLIPTIC, GALACTIC, ICRS, Radius};

/// These cover no area.
const ANNOTATIONS: [&str; 8] =
    ["global", "text", "line", "vector", "ruler", "compass", "projection", "segment"];

pub(super) fn parse(text: &str) -> Result<Vec<Region>> {
    // Until a frame is named, DS9 takes pixels.
    let (mut regions, mut frame) = (vec![], None);
    for (number, line) in (1..).zip(text.to_lowercase().replace("\r\n", "\n").split(['\n', '\r'])) {
        let (statements, properties) = line.split_once('#').unwrap_or((line, ""));
        let is_negated = !statements.trim().is_empty() && properties.replace(' ', "").contains("include=0");
        for statement in statements.split(';') {
            regions.extend(read(statement, is_negated, &mut frame).about(format_args!("line {number}"))?);
        }
    }
    Ok(regions)
}

fn read(statement: &str, is_negated: bool, frame: &mut Option<&'static str>) -> Result<Option<Region>> {
    let is_separator = |character: char| character.is_whitespace() || "(),|".contains(character);
    let words: Vec<_> = statement.split(is_separator).filter(|word| !word.is_empty()).collect();
    // A point may start with its symbol, as in `cross point`.
    let start = usize::from(words.get(1) == Some(&"point"));
    let Some((&name, values)) = words[start..].split_first() else { return Ok(None) };
    *frame = match name {
        "image" | "physical" => None,
        "icrs" | "fk5" | "j2000" => Some(ICRS),
        "fk4" | "b1950" => Some("FK4 at equinox 1950"),
        "galactic" => Some(GALACTIC),
        "ecliptic" => Some(ECLIPTIC),
        _ if ANNOTATIONS.contains(&name) => return Ok(None),
        _ if is_negated || words[0].starts_with('-') => {
            return Err(bad!(
                "a negated region is ambiguous here; list the regions to exclude without a minus sign"
            ));
        }
        _ => return region(name.trim_start_matches('+'), values, *frame).map(Some),
    };
    Ok(None)
}

fn region(name: &str, values: &[&str], frame: Option<&'static str>) -> Result<Region> {
    let place = |&[x, y]: &[&str; 2]| match frame {
        Some(frame) => position([x, y], ![GALACTIC, ECLIPTIC].contains(&frame)),
        // DS9 counts pixels from 1.
        None => Ok([number(x)? - 1.0, number(y)? - 1.0]),
    };
    let size = |text| size(text, frame.is_some());
    let angle = |rest: &[&str]| rest.first().map_or(Ok(0.0), |text| number(text.trim_end_matches('d')));
    let unknown = || {
        bad!(
            "'{name}' with {} values is no circle, annulus, ellipse, box, polygon, point or known frame",
            values.len()
        )
    };
    let (centre, sizes) = values.split_first_chunk().ok_or_else(unknown)?;
    let shape = match (name, sizes) {
        ("point", []) => Shape::Source(0.0),
        ("circle", [radius]) => Shape::Annulus([Radius::Degrees(0.0), size(radius)?]),
        ("annulus", [inner, .., outer]) if !outer.contains('=') => {
            Shape::Annulus([size(inner)?, size(outer)?])
        }
        ("ellipse", [a, b, rest @ ..]) if rest.len() < 2 => {
            Shape::Ellipse([size(a)?, size(b)?], angle(rest)?)
        }
        ("box", [width, height, rest @ ..]) if rest.len() < 2 => {
            Shape::Box([size(width)?.times(0.5), size(height)?.times(0.5)], angle(rest)?)
        }
        ("polygon", _) if values.len() >= 6 && values.len().is_multiple_of(2) => {
            Shape::Polygon(values.as_chunks().0.iter().map(place).collect::<Result<_>>()?)
        }
        _ => return Err(unknown()),
    };
    Ok(Region { frame, centre: place(centre)?, shape })
}
