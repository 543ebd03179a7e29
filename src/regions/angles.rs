//! Coordinates and sizes as region files and catalogues write them.

use crate::Result;
use crate::error::bad;
use crate::sky::Radius;

pub(super) fn number(text: &str) -> Result<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| bad!("'{text}' is no number"))
}

/// In degrees, from `83.63`, `83.63d`, `1.46r`, `05h34m32s`, `22d00m52s` or `22:00:52`. Colons may mean hours.
pub(super) fn coordinate(text: &str, colons_mean_hours: bool) -> Result<f64> {
    if let Some(radians) = text.strip_suffix('r') {
        return number(radians).map(f64::to_degrees);
    }
    let parts: Vec<_> = text.split([':', 'h', 'd', 'm', 's', ' ']).filter(|part| !part.is_empty()).collect();
    if !(1..=3).contains(&parts.len()) {
        return number(text);
    }
    let is_hours = text.contains('h') || (colons_mean_hours && parts.len() > 1 && !text.contains('d'));
    let mut degrees = 0.0;
    for (part, share) in parts.into_iter().zip([1.0, 60.0, 3600.0]) {
        let value = number(part).or_else(|_| number(text))?.abs();
        let most = if share > 1.0 {
            60.0
        } else if is_hours {
            24.0
        } else {
            f64::INFINITY
        };
        (value <= most)
            .ok_or_else(|| bad!("'{text}' has more than 24 hours, or more than 60 minutes or seconds"))?;
        degrees += value / share;
    }
    Ok(degrees * if is_hours { 15.0 } else { 1.0 } * if text.starts_with('-') { -1.0 } else { 1.0 })
}

/// The longitude and the latitude.
pub(super) fn position([longitude, latitude]: [&str; 2], is_equatorial: bool) -> Result<[f64; 2]> {
    on_sphere([coordinate(longitude, is_equatorial)?, coordinate(latitude, false)?])
}

pub(super) fn on_sphere([longitude, latitude]: [f64; 2]) -> Result<[f64; 2]> {
    (longitude.is_finite() && latitude.abs() <= 90.0)
        .then_some([longitude, latitude])
        .ok_or_else(|| bad!("{longitude}, {latitude} is no place on the sky"))
}

/// With one of DS9's units. A bare number is in degrees on the sky, and in pixels otherwise.
pub(super) fn size(text: &str, is_on_sky: bool) -> Result<Radius> {
    let digits = text.strip_suffix(['"', '\'', 'd', 'r', 'i', 'p']).unwrap_or(text);
    let value = Some(number(digits)?)
        .filter(|&value| value >= 0.0)
        .ok_or_else(|| bad!("the size {text} is negative"))?;
    Ok(match &text[digits.len()..] {
        "\"" => Radius::Degrees(value / 3600.0),
        "'" => Radius::Degrees(value / 60.0),
        "r" => Radius::Degrees(value.to_degrees()),
        "d" => Radius::Degrees(value),
        "" if is_on_sky => Radius::Degrees(value),
        _ => Radius::Pixels(value),
    })
}

#[cfg(test)]
mod tests {
    use super::position;

    #[test]
    fn a_position_is_the_same_in_every_spelling() {
        for typed in
            [["82.5", "-0.51"], ["82.5d", "-0d30m36s"], ["05:30:00", "-00:30:36"], ["5h30m", "-0 30 36"]]
        {
            let [longitude, latitude] = position(typed, true).unwrap();
            assert!((longitude - 82.5).abs() + (latitude + 0.51).abs() < 1e-12, "{typed:?}");
        }
        assert_eq!(position(["05:30:00", "0"], false).unwrap(), [5.5, 0.0]);
        assert!(
            [["1", "91"], ["", "0"], ["1,5", "0"], ["83:48:00", "0"], ["1", "22:72:00"], ["nan", "0"]]
                .iter()
                .all(|&typed| position(typed, true).is_err())
        );
    }
}
