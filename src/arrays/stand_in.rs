//! An array as a FITS file, so that the job reads it like any other map.

use super::operand::Operand;
use crate::Result;

use crate::error::{bad, try_resize};
use crate::fits::{Card, NewHdu, Output, Table};
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use crate::sky::Healpix;
use crate::target::{Staged, Target};
use std::path::Path;

/// The array is broadcast to `shape`, whose last axis is a row. With an `ordering`, that is a whole HEALPix sky.
pub(crate) fn write_stand_in(
    path: &Path,
    (array, shape): (&dyn Operand, &[usize]),
    (cards, ordering): (&[u8], Option<&str>),
    control: Control,
) -> Result<()> {
    let (len, is_wide) = (shape.iter().product::<usize>(), !array.fits_f32());
    let axes: Vec<_> = shape.iter().rev().copied().collect();
    let mut hdus = vec![NewHdu::image(true, &axes, is_wide)];
    if let Some(ordering) = ordering {
        let Some(nside) = Healpix::nside_of(len).filter(|_| axes.len() == 1) else {
            return Err(bad!(
                "a HEALPix array must be 1-D with 12 NSIDE² values, not of the shape {shape:?}"
            ));
        };
        hdus[0].cards = Table::cards(&[("VALUE".into(), if is_wide { 'D' } else { 'E' })], len);
        hdus[0].cards.push(Card::size("NSIDE", nside));
        hdus[0].cards.extend(Card::text("ORDERING", ordering.as_bytes(), ""));
        hdus.insert(0, NewHdu::image(true, &[], false));
    }
    let last = hdus.len() - 1;
    hdus[last]
        .cards
        .extend(cards.chunks(80).map(Card::from_bytes).take_while(|card| card.keyword() != "END"));

    let target = Target::check(path, false, [])?;
    let output = Output::create(&target, hdus)?;
    let value_bytes = if is_wide { size_of::<f64>() } else { size_of::<f32>() };
    try_fold(
        chunks(0..len, 1 << 15),
        control.threads,
        |(buffer, wide, bytes): &mut (_, _, Vec<u8>), range| {
            let values = array.read(shape, range.clone(), buffer)?;
            values.copy_to(try_resize(wide, range.len())?);
            let values = wide[..range.len()].iter();
            bytes.clear();
            if is_wide {
                bytes.extend(values.flat_map(|value| value.to_be_bytes()));
            } else {
                bytes.extend(values.flat_map(|&value| (value as f32).to_be_bytes()));
            }
            output.write(last, (range.start * value_bytes) as u64, bytes)?;
            control.proceed()
        },
    )?;
    Staged::publish(vec![output.finish(control)?])
}
