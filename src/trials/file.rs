//! The file of maxima: one FITS image of float32 for each range of skies.

use super::maxima::Maxima;
use super::{MAX_SKY, SkyRange};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, FitsFile, Hdu, NewHdu, write_file};
use crate::observer::Control;
use std::io::{self, Write};

const NAME: &str = "SKY_MAXIMA";
/// Raise this whenever the same seed and sky number would give a different sky.
const VERSION: usize = 1;

/// The maxima, with the fingerprint of the inputs that they are for.
pub struct SavedMaxima {
    pub(super) maxima: Maxima,
    pub(super) fingerprint: String,
}

impl SavedMaxima {
    /// The maxima, in order of seed and sky.
    pub fn values(&self) -> impl Iterator<Item = f32> {
        self.maxima.0.iter().flat_map(|(_, values)| values).copied()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { maxima, fingerprint } = self;
        let hdus = maxima.0.iter().enumerate().map(|(place, (range, values))| {
            let mut cards = NewHdu::image(place == 0, &[values.len()], false).cards;
            cards.extend([
                Card::word("EXTNAME", NAME, "each null sky's highest Z_Bi"),
                Card::size("EXTVER", place + 1),
                Card::creator(),
                Card::size("MAXIMVER", VERSION),
                Card::size("RANGES", maxima.0.len()),
                Card::word("INPUTS", fingerprint, "a hash of inputs and options"),
                // As text, since FITS readers hold no whole number beyond 2^63.
                Card::word("SEED", &range.seed.to_string(), ""),
                Card::integer("FIRSTSKY", range.first_sky),
            ]);
            (cards, values.iter().flat_map(|z| z.to_be_bytes()).collect())
        });
        write_file(hdus, out)
    }
}

/// Adds a file's skies to `maxima`.
pub(super) fn read(file: &FitsFile, fingerprint: &str, maxima: &mut Maxima, control: Control) -> Result<()> {
    let Some(first) = file.named(NAME).next() else {
        return Err(bad!("not a file from `save_maxima`: it has no HDU {NAME}"));
    };
    if first.header.size("MAXIMVER", None)? != VERSION {
        return Err(bad!("its maxima are in a format that this version of skymap does not know"));
    } else if first.header.size("RANGES", None)? != file.named(NAME).count() {
        return Err(bad!("some of its ranges are missing, so it has been edited or cut short"));
    }
    let add_range = |hdu: &Hdu| {
        if hdu.header.text("INPUTS").as_deref() != Some(fingerprint) {
            return Err(bad!(
                "its skies were simulated for other inputs: the counts, alpha, the masks, the planes, the radii or \
                 the systematic differ"
            ));
        }
        let data = file.data(hdu)?;
        let values: Vec<_> = data.as_chunks().0.iter().copied().map(f32::from_be_bytes).collect();
        let seed = hdu.header.text("SEED").and_then(|seed| seed.parse().ok());
        let first_sky = hdu.header.size("FIRSTSKY", None)? as u64;
        let is_sound = file.wrong_checksum(hdu, control)?.is_none()
            && hdu.header.integer("BITPIX")? == Some(-32)
            && first_sky < MAX_SKY
            && !values.is_empty()
            && values.iter().all(|&z| z < f32::INFINITY);
        let seed = seed.filter(|_| is_sound).ok_or_else(|| bad!("it has been edited or damaged"))?;
        maxima.add(SkyRange { seed, first_sky, skies: values.len() as u64 }, values)
    };
    file.named(NAME).try_for_each(add_range)
}
