//! Which of a file's HDUs, or of a table's columns, is meant. Taking the first would read a
//! significance or an excess as counts, so any doubt is an error.

use super::healpix_table::is_healpix;
use crate::Result;
use crate::error::bad;
use crate::fits::{FitsFile, Hdu};

/// What a map is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    On,
    Off,
    Background,
    Model,
    Alpha,
    Tau,
    AcceptanceOn,
    AcceptanceOff,
    Mask,
    Exclusion,
    Exposure,
    Psf,
    /// Only its grid is used.
    Like,
}

impl Role {
    /// The HDU and column names that identify this role.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::On => &["ON", "COUNTS", "N_ON", "COUNTS_ON", "DATA MAP"],
            Self::Off => &["OFF", "COUNTS_OFF", "N_OFF"],
            Self::Background => &["BACKGROUND", "BACKGROUND MAP"],
            Self::Model => &["MODEL", "BACKGROUND", "NPRED"],
            Self::Alpha => &["ALPHA"],
            Self::Tau => &["TAU"],
            Self::AcceptanceOn => &["ACCEPTANCE", "ACCEPTANCE_ON", "ONEXPOSURE"],
            Self::AcceptanceOff => &["ACCEPTANCE_OFF", "OFFEXPOSURE"],
            Self::Mask => &["MASK", "MASK_SAFE"],
            // Not ctools' EXCLUSION, which has the reverse sense.
            Self::Exclusion => &["EXCLUSION_MASK"],
            Self::Exposure => &["EXPOSURE", "HPXEXPOSURES"],
            Self::Psf => &["PSF", "PSF_KERNEL"],
            Self::Like => &["COUNTS", "Z_PL"],
        }
    }

    pub fn is_counts(self) -> bool {
        matches!(self, Self::On | Self::Off | Self::Background | Self::Model)
    }

    /// The role whose map is easily passed for this one by mistake, giving plausible but wrong results.
    fn mistaken_for(self) -> Option<Self> {
        match self {
            Self::On | Self::Background | Self::Model => Some(Self::Off),
            Self::Off => Some(Self::Background),
            Self::Alpha => Some(Self::Tau),
            Self::Tau => Some(Self::Alpha),
            Self::AcceptanceOn => Some(Self::AcceptanceOff),
            Self::AcceptanceOff | Self::Mask | Self::Exclusion | Self::Exposure | Self::Psf | Self::Like => {
                None
            }
        }
    }

    /// The only candidate, or the only one named for this role. `syntax` shows the user how to choose one.
    pub(super) fn choose<T: Copy>(
        self,
        candidates: &[T],
        name: impl Fn(T) -> String,
        syntax: &str,
    ) -> Result<Option<T>> {
        let is_for = |role: Self, candidate: T| role.names().contains(&name(candidate).as_str());
        let named: Vec<T> = candidates.iter().copied().filter(|&candidate| is_for(self, candidate)).collect();
        match (candidates, &named[..], self.mistaken_for()) {
            (&[only], _, Some(other)) if is_for(other, only) => Err(bad!(
                "its map is named {}, which suits `{other}`, not `{self}`; if it is meant, choose it as {syntax}",
                name(only)
            )),
            (&[only], ..) | (_, &[only], _) => Ok(Some(only)),
            _ => Ok(None),
        }
    }
}

/// Joins the first few names, so that a message stays one readable line.
pub(super) fn list(names: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 16;
    let more = (names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN));
    names.take(SHOWN).chain(more).collect::<Vec<_>>().join(", ")
}

pub fn is_map(hdu: &Hdu) -> bool {
    hdu.is_image() || is_healpix(hdu)
}

pub(super) fn select_hdu<'a>(file: &'a FitsFile, wanted: Option<&str>, role: Role) -> Result<&'a Hdu> {
    let maps: Vec<&Hdu> = file.hdus.iter().filter(|hdu| is_map(hdu)).collect();
    let listed =
        |hdus: &[&Hdu]| list(hdus.iter().map(|hdu| format!("[{}] {}", hdu.number, hdu.name()).trim().into()));
    if maps.is_empty() {
        let sparse = file
            .hdus
            .iter()
            .any(|hdu| hdu.header.text("WCSSHAPE").is_some() && hdu.header.word("TTYPE1") == "PIX");
        return Err(bad!(
            "{}",
            if sparse {
                "an image stored as a sparse table is not supported"
            } else {
                "it holds no image or HEALPix map"
            }
        ));
    }
    let Some(wanted) = wanted else {
        return role
            .choose(&maps, Hdu::name, "FILE[HDU]")?
            .ok_or_else(|| bad!("it holds several maps ({}); choose one as FILE[HDU]", listed(&maps)));
    };
    let matches: Vec<&Hdu> = match wanted.parse::<usize>() {
        Ok(number) => file.hdus.get(number).into_iter().collect(),
        Err(_) if wanted.eq_ignore_ascii_case("PRIMARY") => file.hdus.iter().take(1).collect(),
        Err(_) => file.named(wanted).collect(),
    };
    match matches[..] {
        [hdu] if is_map(hdu) => Ok(hdu),
        [_] => Err(bad!("that HDU is no image or HEALPix map; the maps are {}", listed(&maps))),
        [] => Err(bad!("there is no such HDU; the maps are {}", listed(&maps))),
        _ => Err(bad!("several HDUs have that name ({}); choose one by number", listed(&matches))),
    }
}
