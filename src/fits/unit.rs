//! Just enough of FITS units to convert exposures, energies and angles, and to tell a rate from counts.

use std::collections::BTreeMap;

const DEGREE: f64 = std::f64::consts::PI / 180.0;

/// Each unit's name, size and base unit. Any other word is a base unit of its own.
const KNOWN: [(&str, f64, &str); 17] = [
    ("min", 60.0, "s"),
    ("h", 3600.0, "s"),
    ("d", 86_400.0, "s"),
    ("yr", 31_557_600.0, "s"),
    ("ks", 1e3, "s"),
    ("ms", 1e-3, "s"),
    ("cm", 1e-2, "m"),
    ("km", 1e3, "m"),
    ("kev", 1e3, "ev"),
    ("mev", 1e6, "ev"),
    ("gev", 1e9, "ev"),
    ("tev", 1e12, "ev"),
    ("pev", 1e15, "ev"),
    ("erg", 6.241_509_074e11, "ev"),
    ("deg", DEGREE, "rad"),
    ("arcmin", DEGREE / 60.0, "rad"),
    ("arcsec", DEGREE / 3600.0, "rad"),
];

#[derive(Clone, Debug)]
pub struct Unit {
    scale: f64,
    powers: BTreeMap<String, i32>,
}

impl Unit {
    /// Parses a unit such as `cm2 s`, `m**2*h`, `h / s`, `10**-2` or `%`.
    pub fn parse(text: &str) -> Self {
        let text = text
            .trim()
            .replace("**", "^")
            .replace("percent", "%")
            .replace('%', "0.01")
            .replace(['(', ')'], "");
        let (first, rest) = text.split_once([' ', '*']).unwrap_or((&text, ""));
        let factor = first.replace("10^", "1e").parse().ok();
        let mut unit = Self { scale: factor.unwrap_or(1.0), powers: BTreeMap::new() };
        let text = factor.map_or(&*text, |_| rest).replace('^', "");
        for (position, part) in text.split('/').enumerate() {
            for word in part.split([' ', '*', '.']).filter(|word| !["", "1"].contains(word)) {
                let (name, power) = word
                    .split_at(word.find(|character: char| !character.is_alphabetic()).unwrap_or(word.len()));
                let (name, power) = match power.parse::<i8>() {
                    Ok(power) if !name.is_empty() => (name, power),
                    _ => (word, 1),
                };
                let power = i32::from(power) * if position == 0 { 1 } else { -1 };
                // Ignore case, as headers often do, except that `Ms` (megasecond) is not `ms`.
                let name = if name == "Ms" { name.into() } else { name.to_lowercase() };
                let (name, power) = if name == "sr" { ("rad".into(), 2 * power) } else { (name, power) };
                let (size, base) = KNOWN
                    .iter()
                    .find(|known| known.0 == name)
                    .map_or((1.0, name.as_str()), |known| (known.1, known.2));
                unit.scale *= size.powi(power);
                *unit.powers.entry(base.into()).or_default() += power;
            }
        }
        unit.powers.retain(|_, power| *power != 0);
        unit
    }

    /// False if the unit has a scale factor, or involves time, length, energy or angle. Any other may mean counts.
    pub fn may_be_counts(&self) -> bool {
        const PHYSICAL: [&str; 14] = [
            "s", "sec", "second", "seconds", "minute", "hr", "hour", "day", "hz", "cps", "m", "ev", "rad",
            "degree",
        ];
        self.scale == 1.0 && !self.powers.keys().any(|base| PHYSICAL.contains(&base.as_str()))
    }

    /// The factor that converts this unit to `other`, if both have the same dimensions.
    pub fn ratio(&self, other: &Self) -> Option<f64> {
        (self.powers == other.powers).then(|| self.scale / other.scale).filter(|ratio| ratio.is_normal())
    }
}
