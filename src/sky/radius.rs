//! A radius as users give it.

use crate::fits::Card;
use serde::ser::SerializeStruct;
use std::fmt;
use std::str::FromStr;

/// The size of a disc.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Radius {
    /// An angle on the sky.
    Degrees(f64),
    /// A distance on an image's grid, or a multiple of a HEALPix grid's mean spacing.
    Pixels(f64),
}

impl Radius {
    /// The number, in [`Self::unit`].
    pub fn value(self) -> f64 {
        let (Self::Degrees(value) | Self::Pixels(value)) = self;
        value
    }

    /// `deg` or `px`.
    pub fn unit(self) -> &'static str {
        if let Self::Degrees(_) = self { "deg" } else { "px" }
    }

    /// A header card for this radius. Its comment gives the unit and the option that set it.
    pub(crate) fn card(self, keyword: &str, option: &str) -> Card {
        Card::real(keyword, self.value(), &format!("[{}] {option}", self.unit()))
    }

    /// As two fields with these names: the number and the unit.
    pub(crate) fn serialize_as<S: serde::Serializer>(
        self,
        [value, unit]: [&'static str; 2],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Radius", 2)?;
        fields.serialize_field(value, &self.value())?;
        fields.serialize_field(unit, self.unit())?;
        fields.end()
    }

    /// This radius multiplied by `factor`.
    pub fn times(self, factor: f64) -> Self {
        match self {
            Self::Degrees(value) => Self::Degrees(value * factor),
            Self::Pixels(value) => Self::Pixels(value * factor),
        }
    }
}

impl FromStr for Radius {
    type Err = &'static str;

    /// A number and a unit, such as `0.1deg`, `6 arcmin` or `5px`. A bare number is degrees.
    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write a number and perhaps a unit, such as 0.1, 0.1deg, 6arcmin, 30arcsec or 5px";
        let typed = typed.trim().to_lowercase();
        let number = typed.trim_end_matches(char::is_alphabetic).trim_end_matches('°');
        let value: f64 = number.trim().parse().map_err(|_| HINT)?;
        Ok(match &typed[number.len()..] {
            "" | "°" | "deg" | "degree" | "degrees" => Self::Degrees(value),
            "arcmin" => Self::Degrees(value / 60.0),
            "arcsec" => Self::Degrees(value / 3600.0),
            "px" | "pix" | "pixel" | "pixels" => Self::Pixels(value),
            _ => return Err(HINT),
        })
    }
}

impl serde::Serialize for Radius {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_as(["radius", "radius_unit"], serializer)
    }
}

impl fmt::Display for Radius {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.value() as f32, self.unit())
    }
}
