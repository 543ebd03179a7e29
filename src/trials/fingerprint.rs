//! Reads the inputs before any sky is drawn, to check that the counts are whole and to hash them.

use crate::Result;
use crate::backend::sums::Summand;
use crate::background::{Background, NullModel, Widener};
use crate::dataset::{Dataset, OffKind};
use crate::error::bad;
use crate::fit::Fitter;
use crate::parallel::{chunks, try_map};
use crate::sky::{Position, Radius};
use crate::stats::is_whole;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// A hash of all that the null skies depend on. Names and forms of files play no part in it.
pub(super) fn of(null: &NullModel, fitter: Option<&Fitter>) -> Result<String> {
    let (geometry, layers) = (&null.reader.dataset.geometry, null.layer_count());
    let parts = chunks(0..geometry.plane_pixels(), NullModel::PART / layers);
    let parts = (0..geometry.planes()).flat_map(|plane| parts.clone().map(move |pixels| (plane, pixels)));
    let hashes = try_map(parts, null.reader.control.threads, |(plane, pixels)| {
        let observed = null.read(plane, pixels.clone())?;
        let mut bytes = Vec::with_capacity(observed.len() * size_of::<Summand>());
        for (index, &Summand { on, off, alpha, acceptance, usable }) in observed.iter().enumerate() {
            let (off, shape) = match null.background {
                Background::Ring(_) => (off, acceptance),
                Background::Model => (0.0, alpha * off),
                _ => (off, alpha),
            };
            if !(is_whole(on) && is_whole(off)) {
                let plane = null.layers().map_or(plane, |planes| planes.start + index % layers);
                return Err(blame(null, (plane, pixels.start + index / layers), [on, off]));
            }
            let counts = [on, off].map(|count| if count.is_nan() { -1 } else { count.round() as i64 });
            bytes.extend(counts.into_iter().flat_map(i64::to_le_bytes).chain(shape.to_le_bytes()));
            bytes.push(usable.into());
        }
        Ok(xxh3_128(&bytes))
    })?;
    let mut hash = Xxh3::new();
    hashes.into_iter().for_each(|part| hash.update(&part.to_le_bytes()));
    hash.update(options(null).as_bytes());
    hash.update(fitter.map(Fitter::describe).transpose()?.unwrap_or_default().as_bytes());
    Ok(format!("{:032x}", hash.digest128()))
}

/// The options and the geometry as text to hash. Numbers are rounded, since machines differ in a sine's last digits.
fn options(null: &NullModel) -> String {
    let Dataset { geometry, surface, .. } = null.reader.dataset;
    let size = |radius: &Radius| {
        format!("{:.12e} {:.6e} {};", radius.value(), geometry.in_pixels(*radius), radius.unit())
    };
    let mut radii: Vec<_> = null.radii.iter().map(size).collect();
    radii.sort();
    radii.dedup();
    let mut ring: String =
        null.background.ring().iter().flat_map(|ring| [&ring.inner, &ring.outer].map(size)).collect();
    if let Some(widening) = null.widener.map(Widener::summary) {
        ring += &format!("{} {:.6e};", size(&widening.ring_max), widening.max_alpha);
    }
    let places = (0..=7).filter(|_| surface.is_some()).map(|step| {
        let index = step * (geometry.plane_pixels() - 1) / 7;
        let (Position { ra, dec, .. }, location) = (geometry.position(index), geometry.locate((0, index)));
        format!("{:?} {:?} {ra:.4} {dec:.4};", location.x, location.y)
    });
    let (radii, places) = (radii.concat(), places.collect::<String>());
    let test = if null.background.is_model() { "model " } else { "" };
    format!(
        "{test}{} {} {}|{radii}|{ring}|{places}",
        geometry.planes(),
        null.layer_count(),
        null.alpha_systematic
    )
}

fn blame(null: &NullModel, place: (usize, usize), [on, off]: [f64; 2]) -> crate::Error {
    let inputs = null.reader.dataset.maps();
    let geometry = if null.layers().is_some() { &inputs.geometry } else { &null.reader.dataset.geometry };
    let (map, count) =
        inputs.off.as_ref().filter(|_| is_whole(on)).map_or((&inputs.on, on), |map| (map, off));
    let subject = if is_whole(on) && inputs.off_kind == OffKind::Background {
        "the off count, which is this over alpha,"
    } else {
        "the count"
    };
    bad!(
        "{}: {}: {subject} is {}, but `trials` draws whole events and cannot simulate counts that are weighted, \
             smoothed or modelled. Give the raw counts; or leave `trials` out, and if the on counts are whole \
             quote the bound on the global p-value",
        map.spec,
        geometry.locate(place),
        count as f32
    )
}
