//! DS9's region files.

use super::angles::{coordinate, number, position, size};
use super::{Region, Shape};
use crate::Result;
use crate::error::{Context, bad};
use crate::sky::{ECLIPTIC, GALACTIC, ICRS, Radius};

/// These cover no area.
const ANNOTATIONS: [&str; 8] =
    ["global", "text", "line", "vector", "ruler", "compass", "projection", "segment"];

/// What earlier statements have set.
struct Settings {
    frame: Option<&'static str>,
    /// Whether pixels are DS9's "physical" ones, which they are until a frame is named.
    is_physical: bool,
    is_negated: bool,
}

pub(super) fn parse(text: &str, has_physical_pixels: bool) -> Result<Vec<Region>> {
    let (mut regions, mut settings) =
        (vec![], Settings { frame: None, is_physical: true, is_negated: false });
    for (number, line) in (1..).zip(text.to_lowercase().replace("\r\n", "\n").split(['\n', '\r'])) {
        // Labels in braces may hold any character.
        let line: String = line.split(['{', '}']).step_by(2).collect();
        let negates = line
            .split([' ', '\t', '#', ';'])
            .find_map(|word| Some(["0", "false"].contains(&word.strip_prefix("include=")?)));
        if line.trim_start().starts_with("global") {
            settings.is_negated = negates.unwrap_or(settings.is_negated);
        }
        for statement in line.split('#').next().unwrap_or_default().split(';') {
            let read = read(statement, &mut settings).and_then(|region| match region {
                Some(_) if negates.unwrap_or(settings.is_negated) || statement.trim_start().starts_with('-') => {
                    Err(bad!("a negated region is ambiguous here; list what to exclude with no minus sign and no include=0"))
                }
                Some(_) if settings.is_physical && has_physical_pixels => {
                    Err(bad!("the map's physical coordinates are not its pixels; save the regions in image or sky coordinates"))
                }
                region => Ok(region),
            });
            regions.extend(read.about(format_args!("line {number}"))?);
        }
    }
    Ok(regions)
}

fn read(statement: &str, settings: &mut Settings) -> Result<Option<Region>> {
    let is_separator = |character: char| character.is_whitespace() || "(),|".contains(character);
    let words: Vec<_> = statement.split(is_separator).filter(|word| !word.is_empty()).collect();
    // A point may start with its symbol, as in `cross point`.
    let start = usize::from(words.get(1) == Some(&"point"));
    let Some((&name, values)) = words[start..].split_first() else { return Ok(None) };
    settings.frame = match name {
        "image" | "physical" => None,
        "icrs" | "fk5" | "j2000" => Some(ICRS),
        "fk4" | "b1950" => Some("FK4 at equinox 1950"),
        "galactic" => Some(GALACTIC),
        "ecliptic" => Some(ECLIPTIC),
        _ if ANNOTATIONS.contains(&name) => return Ok(None),
        _ => return region(name.trim_start_matches(['+', '-']), values, settings.frame).map(Some),
    };
    settings.is_physical = name == "physical";
    Ok(None)
}

fn region(name: &str, values: &[&str], frame: Option<&'static str>) -> Result<Region> {
    let place = |&[x, y]: &[&str; 2]| match frame {
        Some(frame) => position([x, y], ![GALACTIC, ECLIPTIC].contains(&frame)),
        // DS9 counts pixels from 1.
        None => Ok([number(x)? - 1.0, number(y)? - 1.0]),
    };
    let size = |text| size(text, frame.is_some());
    let angle = |rest: &[&str]| rest.first().map_or(Ok(0.0), |text| coordinate(text, false));
    let unknown = || {
        bad!(
            "'{name}' with {} values is no known frame, nor a plain circle, annulus, ellipse, box, polygon or point",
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
