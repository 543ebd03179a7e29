//! Options' values as users type them.

use super::{Factor, Planes};
use crate::fits::Unit;
use crate::maps::MapSpec;
use crate::sky::Radius;
use clap::builder::{OsStringValueParser, TypedValueParser};

pub(super) fn map() -> impl TypedValueParser<Value = MapSpec> {
    OsStringValueParser::new().try_map(|typed| {
        if typed.is_empty() { Err("the file name is empty") } else { Ok(MapSpec::parse(typed)) }
    })
}

pub(super) fn factor() -> impl TypedValueParser<Value = Factor> {
    map().try_map(|spec| {
        let typed = spec.to_string();
        let looks_numeric = typed.chars().all(|character| "0123456789.,+-/:% ".contains(character));
        match typed.trim().parse() {
            Ok(number) => Ok(Factor::Number(number)),
            Err(_) if looks_numeric && !spec.path.exists() => {
                Err("write a number such as 0.2, or a map's file name")
            }
            Err(_) => Ok(Factor::Map(spec)),
        }
    })
}

/// `number` as an integer; `None` if it is negative, fractional, or so large that it may have been rounded.
pub(crate) fn exactly_whole(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..1e15).contains(&number)).then_some(number as u64)
}

pub(super) fn whole(typed: &str) -> Result<u64, &'static str> {
    typed
        .parse()
        .ok()
        .or_else(|| exactly_whole(typed.parse().ok()?))
        .ok_or("write a whole number from 0, such as 10000 or 1e4; from 1e15 on, in full")
}

pub(super) fn ring(typed: &str) -> Result<[Radius; 2], &'static str> {
    let radii: Vec<Radius> = typed.split(',').map(str::parse).collect::<Result<_, _>>()?;
    radii.try_into().map_err(|_| "write the inner and the outer radius, such as 0.5,0.8 or 20px,30px")
}

pub(crate) fn parse_planes(typed: &str) -> Result<Planes, &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    match (first.trim().parse(), last.trim().parse()) {
        _ if typed == "all" => Ok(Planes::All),
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Planes::Range(first..=last)),
        _ => Err("write the first and the last plane, counted from 1, such as 2-5"),
    }
}

pub(crate) fn parse_energies(typed: &str) -> Result<Planes, &'static str> {
    let in_tev = |text: &str, if_empty: f64| {
        let text = text.trim();
        let number = if text.starts_with("inf") { "inf" } else { text.trim_end_matches(char::is_alphabetic) };
        let scale = Unit::parse(&text[number.len()..]).ratio(&Unit::parse("TeV"));
        if text.is_empty() { Some(if_empty) } else { Some(number.trim().parse::<f64>().ok()? * scale?) }
    };
    let ends =
        typed.split_once(':').and_then(|(low, high)| in_tev(low, 0.0).zip(in_tev(high, f64::INFINITY)));
    ends.filter(|&(low, high)| 0.0 <= low && low < high)
        .map(|(low, high)| Planes::Energies(low..=high))
        .ok_or("write the lower and the higher energy with units, such as 500GeV:10TeV or 1TeV:")
}

/// Either end may be empty, and is then infinite.
pub(crate) fn parse_span(typed: &str) -> Result<[f64; 2], &'static str> {
    let end = |text: &str, if_empty: f64| {
        if text.trim().is_empty() { Some(if_empty) } else { text.trim().parse().ok() }
    };
    let ends = typed
        .split_once(':')
        .and_then(|(low, high)| Some([end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?]));
    ends.ok_or(
        "write two numbers with a colon between them, such as 0.95:0.05 for phases or 53343.9:53344 for MJD",
    )
}

pub(crate) fn parse_center(typed: &str) -> Result<[f64; 2], &'static str> {
    let degrees =
        |text: &str| text.parse().ok().filter(|size: &Radius| size.unit() == "deg").map(Radius::value);
    let both = typed.split_once(',').and_then(|(ra, dec)| Some([degrees(ra)?, degrees(dec)?]));
    both.ok_or("write RA and Dec in degrees, such as 83.633,22.014")
}
