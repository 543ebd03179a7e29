//! Sharing a power law among a dataset's planes and true energies.

use crate::maps::Axis;

/// With no dispersion, a plane is integrated over this many bands.
const BANDS_IN_PLANE: usize = 32;

/// A value between two planes of a map: each one's number and weight.
pub type Blend = [(usize, f64); 2];

/// A narrow range of true energy from which photons reach one plane of the counts.
#[derive(Clone, Copy)]
pub struct Band {
    /// Its part of unit flux.
    pub flux: f64,
    pub exposure: Blend,
    pub psf: Blend,
}

/// The integral of E^-index.
pub fn power_law([low, high]: [f64; 2], index: f64) -> f64 {
    let (width, power) = ((high / low).ln(), 1.0 - index);
    if power == 0.0 { width } else { low.powf(power) * (power * width).exp_m1() / power }
}

/// A plane's energies, in equal steps of their logarithm.
pub fn subdivided([low, high]: [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
    let edge = move |step: usize| low * (high / low).powf(step as f64 / BANDS_IN_PLANE as f64);
    (0..BANDS_IN_PLANE).map(move |step| [edge(step), edge(step + 1)])
}

pub fn only(plane: usize) -> Blend {
    [(plane, 1.0), (plane, 0.0)]
}

/// Linear in the logarithm of energy between the centres of an axis, and constant beyond them.
pub fn interpolated(axis: &Axis, energy: f64) -> Blend {
    let last = axis.bins.len() - 1;
    match (0..=last).position(|bin| axis.centre(bin) > energy) {
        None => only(last),
        Some(0) => only(0),
        Some(above) => {
            let [low, high] = [above - 1, above].map(|bin| axis.centre(bin));
            match (energy / low).ln() / (high / low).ln() {
                // Files round their energies, and a neighbour that hardly counts need not be read.
                ..1e-5 => only(above - 1),
                0.99999.. => only(above),
                share => [(above - 1, 1.0 - share), (above, share)],
            }
        }
    }
}

/// As [`interpolated`] between samples, but a mean over a bin holds for all of that bin.
pub fn looked_up(axis: &Axis, energy: f64) -> Blend {
    let bin = || axis.bins.partition_point(|&[_, high]| high <= energy).min(axis.bins.len() - 1);
    if axis.nodes.is_some() { interpolated(axis, energy) } else { only(bin()) }
}

/// Whether the first range includes the second, allowing for edges that were rounded.
pub fn covers([low, high]: [f64; 2], [from, to]: [f64; 2]) -> bool {
    low <= from * 1.001 && high >= to * 0.999
}
