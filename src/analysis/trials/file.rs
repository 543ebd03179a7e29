//! The file of maxima: one FITS image of float32 for each range of skies.

use super::maxima::Maxima;
use super::{MAX_SKY, SkyRange};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, FitsFile, Hdu, NewHdu, Output};
use crate::observer::Control;
use crate::target::{Staged, Target};
use std::path::Path;

const NAME: &str = "SKY_MAXIMA";
/// Rises whenever a seed and a sky's number come to mean another sky.
const VERSION: usize = 1;

pub(super) fn stage<'a>(
    target: &'a Target,
    maxima: &Maxima,
    fingerprint: &str,
    control: Control,
) -> Result<Staged<'a>> {
    let hdus = maxima.ranges().enumerate().map(|(place, range)| {
        let mut hdu = NewHdu::image(place == 0, &[range.skies as usize], false);
        hdu.cards.extend([
            Card::word("EXTNAME", NAME, "each null sky's highest Z_Bi"),
            Card::size("EXTVER", place + 1),
            crate::analysis::record::creator(),
            Card::size("MAXIMVER", VERSION),
            Card::size("RANGES", maxima.0.len()),
            Card::word("INPUTS", fingerprint, "a hash of inputs and options"),
            // As text, since FITS readers hold no whole number beyond 2^63.
            Card::word("SEED", &range.seed.to_string(), ""),
            Card::integer("FIRSTSKY", range.first_sky),
        ]);
        hdu
    });
    let output = Output::create(target, hdus.collect())?;
    for (hdu, (_, values)) in maxima.0.iter().enumerate() {
        for (offset, part) in (0..).step_by(size_of::<f32>() << 16).zip(values.chunks(1 << 16)) {
            output.write(hdu, offset, &part.iter().flat_map(|z| z.to_be_bytes()).collect::<Vec<_>>())?;
        }
    }
    output.finish(control)
}

pub(super) fn read(path: &Path, fingerprint: &str, control: Control) -> Result<Vec<(SkyRange, Vec<f32>)>> {
    let file = FitsFile::open(path, control)?;
    let Some(first) = file.named(NAME).next() else {
        return Err(bad!("not a file from --save-maxima: it has no HDU {NAME}"));
    };
    if first.header.size("MAXIMVER", None)? != VERSION {
        return Err(bad!("its maxima are in a format that this version of skymap does not know"));
    } else if first.header.size("RANGES", None)? != file.named(NAME).count() {
        return Err(bad!("some of its ranges are missing, so it has been edited or cut short"));
    }
    let read_range = |hdu: &Hdu| {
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
        Ok((SkyRange { seed, first_sky, skies: values.len() as u64 }, values))
    };
    file.named(NAME).map(read_range).collect()
}
