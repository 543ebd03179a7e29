//! Which maps a job's counts consist of. For a gammapy dataset, that depends on the HDUs in its file.

use crate::Result;
use crate::error::{bad, misuse};
use crate::fits::FitsFile;
use crate::job::{Alpha, Counts, Factor, Off, Ring};
use crate::maps::{InputFiles, MapSpec};
use crate::observer::Control;
use std::path::Path;

/// The maps of one observation or dataset.
pub struct InputSpecs {
    pub on: MapSpec,
    pub background: BackgroundSpecs,
    pub masks: Vec<MapSpec>,
    pub response: ResponseSpecs,
}

/// What fluxes are found with.
#[derive(Default)]
pub struct ResponseSpecs {
    pub exposure: Option<MapSpec>,
    pub dispersion: Option<MapSpec>,
    pub psf: Option<MapSpec>,
}

pub enum BackgroundSpecs {
    Off(Off, Box<Alpha>),
    /// With the on acceptance.
    Ring(Ring, Factor),
    Model(MapSpec),
}

impl InputSpecs {
    /// At least one, and all with the same kind of background. It opens the files of datasets.
    pub fn of(counts: &Counts, files: &mut InputFiles, control: Control) -> Result<Vec<Self>> {
        let datasets = counts
            .each()
            .into_iter()
            .filter(|counts| matches!(counts, Counts::Dataset(_) | Counts::DatasetWithRing(..)));
        files.open(datasets.flat_map(Counts::paths).collect(), control)?;
        let mut all = vec![];
        Self::add(counts, files, &mut all)?;
        let first = all.first().ok_or_else(|| misuse!("`on` or `dataset` is required"))?;
        for (place, other) in all.iter().enumerate().skip(1) {
            let [ours, theirs] = [first, other].map(|specs| specs.background.kind());
            if ours != theirs {
                let [first, other] = [first, other].map(|specs| specs.on.path.display());
                return Err(bad!(
                    "{first} has {} and {other} has {}, so they cannot be added up",
                    ours.0,
                    theirs.0
                ));
            }
            if all[..place].iter().any(|earlier| earlier.is_same_counts(other)) {
                return Err(bad!(
                    "{}: it is given twice, which would count its events twice",
                    other.on.path.display()
                ));
            }
        }
        Ok(all)
    }

    fn add(counts: &Counts, files: &InputFiles, all: &mut Vec<Self>) -> Result<()> {
        let unmasked =
            |on, background| Self { on, background, masks: vec![], response: ResponseSpecs::default() };
        all.push(match counts.clone() {
            Counts::Several(each) => return each.iter().try_for_each(|counts| Self::add(counts, files, all)),
            Counts::Events(_) => return Err(misuse!("`events` cannot be added to other counts")),
            Counts::Maps { on, off, alpha } => unmasked(on, BackgroundSpecs::Off(off, alpha)),
            Counts::Ring { on, acceptance, ring } => unmasked(on, BackgroundSpecs::Ring(ring, acceptance)),
            Counts::Model { on, model } => unmasked(on, BackgroundSpecs::Model(model)),
            Counts::Dataset(path) | Counts::DatasetWithRing(path, _) => {
                Self::in_dataset(&path, &files.get(&path)?.fits, counts.ring())?
            }
        });
        Ok(())
    }

    fn in_dataset(path: &Path, file: &FitsFile, ring: Option<Ring>) -> Result<Self> {
        let part = |name: &str| {
            file.named(name).next().map(|_| MapSpec {
                path: path.into(),
                hdu: Some(name.into()),
                column: None,
            })
        };
        let lacks = |name| {
            bad!("{}: not a gammapy MapDatasetOnOff or MapDataset: it has no HDU {name}", path.display())
        };
        let required = |name| part(name).ok_or_else(|| lacks(name));
        let on = required("COUNTS")?;
        let background = match (ring, part("COUNTS_OFF"), part("BACKGROUND")) {
            (Some(ring), _, background) => {
                let shape =
                    part("ACCEPTANCE").or(background).ok_or_else(|| lacks("ACCEPTANCE or BACKGROUND"))?;
                BackgroundSpecs::Ring(ring, Factor::Map(shape))
            }
            (None, Some(off), _) => {
                let [on, off_acceptance] =
                    [required("ACCEPTANCE")?, required("ACCEPTANCE_OFF")?].map(Factor::Map);
                BackgroundSpecs::Off(Off::Counts(off), Box::new(Alpha::Acceptances(on, off_acceptance)))
            }
            // With acceptances it is an on/off dataset, whose background is no exact model.
            (None, None, Some(model)) if part("ACCEPTANCE_OFF").is_none() => BackgroundSpecs::Model(model),
            (None, None, Some(_)) => return Err(lacks("COUNTS_OFF")),
            (None, None, None) => return Err(lacks("COUNTS_OFF or BACKGROUND")),
        };
        let response =
            ResponseSpecs { exposure: part("EXPOSURE"), dispersion: part("EDISP"), psf: part("PSF") };
        Ok(Self {
            on,
            background,
            masks: ["MASK_SAFE", "MASK_FIT"].into_iter().filter_map(part).collect(),
            response,
        })
    }

    fn is_same_counts(&self, other: &Self) -> bool {
        let place = |MapSpec { path, hdu, column }: &MapSpec| {
            (path.canonicalize().unwrap_or(path.clone()), hdu.clone(), column.clone())
        };
        place(&self.on) == place(&other.on)
    }
}

impl BackgroundSpecs {
    /// In words, and its ring.
    fn kind(&self) -> (&'static str, Option<Ring>) {
        match *self {
            Self::Off(..) => ("off counts", None),
            Self::Ring(ring, _) => ("a ring of its own", Some(ring)),
            Self::Model(_) => ("a background model", None),
        }
    }
}
