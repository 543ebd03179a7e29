//! A run's effective area, dispersion and PSF, on the axes of the dataset.

use super::files::Parts;
use super::irf_table::{Integral, Nodes, Tabled};
use super::parts::{Found, Part};
use super::run::Run;
use super::scratch::{Kept, Scratch};
use crate::Result;
use crate::error::bad;
use crate::flux::middle;
use crate::lists::median;
use crate::maps::{Axis, AxisKind};
use std::f64::consts::PI;

const TRUE_BINS_IN_DECADE: f64 = 10.0;
/// The true energies reach so far beyond the selected ones, for the dispersion.
const BELOW: f64 = 4.0;
const ABOVE: f64 = 2.0;
/// The PSF's bins are finest in its core, and end at this many degrees.
const RAD_BINS: usize = 56;
const MAX_RAD: f64 = 1.0;
/// The median integral of a dispersion must be within these.
const DISPERSION_TOTALS: std::ops::Range<f64> = 0.7..1.3;

pub struct ResponseAxes {
    pub true_energies: Axis,
    /// `None` if no PSF is wanted.
    pub rad: Option<Axis>,
}

impl ResponseAxes {
    pub fn new([low, high]: [f64; 2], has_psf: bool) -> Self {
        let axis = |kind, edges: Vec<f64>| Axis {
            kind,
            bins: edges.array_windows().copied().collect(),
            nodes: None,
        };
        let [first, last] = [low / BELOW, high * ABOVE].map(|energy| energy.log10() * TRUE_BINS_IN_DECADE);
        let energies = (first.floor() as i32..=last.ceil() as i32)
            .map(|step| 10_f64.powf(f64::from(step) / TRUE_BINS_IN_DECADE));
        let angles =
            (0..=RAD_BINS).map(|edge| MAX_RAD.to_radians() * (edge as f64 / RAD_BINS as f64).powi(2));
        Self {
            true_energies: axis(AxisKind::TrueEnergy, energies.collect()),
            rad: has_psf.then(|| axis(AxisKind::Rad, angles.collect())),
        }
    }

    fn centres(&self) -> impl Iterator<Item = f64> {
        self.true_energies.bins.iter().copied().map(middle)
    }
}

/// Values by a table's own offsets, then by true energy, and then by any further axis.
pub struct ByOffset {
    pub offsets: Nodes,
    pub values: Kept<f32>,
    /// Whether zeros along all of the further axis mean that it is not known there.
    pub has_gaps: bool,
}

pub struct RunResponse {
    /// In m2 s.
    pub exposure: ByOffset,
    /// The chance to be selected in each plane.
    pub dispersion: ByOffset,
    /// In sr-1.
    pub psf: Option<ByOffset>,
}

impl RunResponse {
    pub fn read(
        parts: &mut Parts,
        run: &Run,
        planes: &[[f64; 2]],
        axes: &ResponseAxes,
        scratch: &Scratch,
    ) -> Result<Self> {
        let keep = |(offsets, values): (Nodes, Vec<f32>)| {
            Ok::<_, crate::Error>(ByOffset { offsets, values: scratch.keep(&values)?, has_gaps: false })
        };
        Ok(Self {
            exposure: keep(exposure(&parts.require(Part::Area)?, run, axes)?)?,
            dispersion: keep(dispersion(&parts.require(Part::Dispersion)?, run, planes, axes)?)?,
            psf: axes
                .rad
                .as_ref()
                .map(|rad| keep(psf(&parts.require(Part::Psf)?, rad, axes)?))
                .transpose()?
                .map(|psf| ByOffset { has_gaps: true, ..psf }),
        })
    }
}

fn exposure(table: &Found, run: &Run, axes: &ResponseAxes) -> Result<(Nodes, Vec<f32>)> {
    let (energies, offsets) = (Nodes::energies(table)?, Nodes::angles(table, "THETA")?);
    let areas = Tabled::read(table, &["EFFAREA"], ["m2", "m2"], [&energies, &offsets])?;
    let ([low, high], seconds, mut values) = (energies.range(), run.live_seconds(), vec![]);
    for (offset, energy) in
        (0..offsets.bins.len()).flat_map(|offset| axes.centres().map(move |energy| (offset, energy)))
    {
        let area: f64 = energies
            .extrapolated(energy.ln())
            .iter()
            .map(|&(node, weight)| weight * areas.at([node, offset]))
            .sum();
        values.push(if (low..=high).contains(&energy) { (seconds * area.max(0.0)) as f32 } else { 0.0 });
    }
    if values.iter().all(|&value| value == 0.0) {
        Err(bad!("{table}: it is 0 at all the energies that are selected"))
    } else {
        Ok((offsets, values))
    }
}

fn dispersion(
    table: &Found,
    run: &Run,
    planes: &[[f64; 2]],
    axes: &ResponseAxes,
) -> Result<(Nodes, Vec<f32>)> {
    let (energies, ratios, offsets) =
        (Nodes::energies(table)?, Nodes::ratios(table, "MIGRA")?, Nodes::angles(table, "THETA")?);
    let densities = Tabled::read(table, &["MATRIX"], ["", ""], [&energies, &ratios, &offsets])?;
    let (mut integral, mut values) = (Integral::new(ratios.bins.clone()), vec![]);
    let totals: Vec<Vec<_>> = (0..energies.bins.len())
        .map(|energy| {
            (0..offsets.bins.len())
                .map(|offset| integral.load(|bin| densities.at([energy, bin, offset])))
                .collect()
        })
        .collect();
    let filled: Vec<_> = totals.concat().into_iter().filter(|&total| total > 0.0).collect();
    if let Some(usual) = median(filled).filter(|usual| !DISPERSION_TOTALS.contains(usual)) {
        return Err(bad!("{table}: it must be a density in MIGRA, but its integral is {usual:.2} and not 1"));
    }
    for (offset, energy) in
        (0..offsets.bins.len()).flat_map(|offset| axes.centres().map(move |energy| (offset, energy)))
    {
        // Where the table is empty, the nearest offset with a dispersion stands in.
        let nearest = |node: usize| {
            let filled = (0..offsets.bins.len()).filter(|&own| totals[node][own] > 0.0);
            filled.min_by_key(|own| own.abs_diff(offset)).unwrap_or(offset)
        };
        let nodes = energies.interpolated(energy.ln()).map(|(node, weight)| (node, nearest(node), weight));
        integral.load(|bin| {
            nodes.iter().map(|&(node, offset, weight)| weight * densities.at([node, bin, offset])).sum()
        });
        let chance = |[low, high]: [f64; 2]| integral.up_to(high / energy) - integral.up_to(low / energy);
        values.extend(planes.iter().map(|&plane| chance(run.energies_in(plane)).max(0.0) as f32));
    }
    let is_empty = values.iter().all(|&value| value == 0.0);
    if is_empty {
        Err(bad!("{table}: it is 0 at all the energies that are selected"))
    } else {
        Ok((offsets, values))
    }
}

/// Fills a list with the share of the PSF within each angle of another, at a node of energy and one of offset. It is all
/// zeros where the table has no PSF.
type Containment = Box<dyn FnMut([usize; 2], &[f64], &mut [f64])>;

fn psf(table: &Found, rad: &Axis, axes: &ResponseAxes) -> Result<(Nodes, Vec<f32>)> {
    let (energies, offsets) = (Nodes::energies(table)?, Nodes::angles(table, "THETA")?);
    let (mut containment, mut values) = (containment(table, &energies, &offsets)?, vec![]);
    let edges: Vec<_> = rad.bins.iter().map(|&[_, outer]| outer).collect();
    for offset in 0..offsets.bins.len() {
        let mut by_energy = vec![0.0; energies.bins.len() * edges.len()];
        by_energy
            .chunks_mut(edges.len())
            .enumerate()
            .for_each(|(node, out)| containment([node, offset], &edges, out));
        let at = |node: usize| &by_energy[node * edges.len()..][..edges.len()];
        let filled: Vec<_> = (0..energies.bins.len()).filter(|&node| at(node).last() > Some(&0.0)).collect();
        for energy in axes.centres() {
            // Where the table is empty, the nearest energy with a PSF stands in.
            let nearest =
                |node: usize| filled.iter().copied().min_by_key(|own| own.abs_diff(node)).unwrap_or(node);
            let [(below, lower), (above, upper)] =
                energies.interpolated(energy.ln()).map(|(node, weight)| (at(nearest(node)), weight));
            let mut inside = 0.0;
            values.extend(rad.bins.iter().enumerate().map(|(bin, &[inner, outer])| {
                let within = lower * below[bin] + upper * above[bin];
                ((within - std::mem::replace(&mut inside, within)).max(0.0)
                    / (PI * (outer * outer - inner * inner))) as f32
            }));
        }
    }
    let is_empty = values.iter().all(|&value| value == 0.0);
    if is_empty { Err(bad!("{table}: the PSF is 0 everywhere")) } else { Ok((offsets, values)) }
}

fn containment(table: &Found, energies: &Nodes, offsets: &Nodes) -> Result<Containment> {
    let parameter = |name: &str, units| Tabled::read(table, &[name], units, [energies, offsets]);
    let has = |name| table.table.column(&[name]).is_some();
    let (angle, number) = (["deg", "rad"], ["", ""]);
    Ok(if has("SIGMA_1") {
        let sigmas =
            [parameter("SIGMA_1", angle)?, parameter("SIGMA_2", angle)?, parameter("SIGMA_3", angle)?];
        let amplitudes = [parameter("AMPL_2", number)?, parameter("AMPL_3", number)?];
        Box::new(move |nodes, edges, out| {
            let (variances, amplitudes) = (
                sigmas.each_ref().map(|sigma| sigma.at(nodes).powi(2)),
                amplitudes.each_ref().map(|own| own.at(nodes)),
            );
            let weights = [variances[0], amplitudes[0] * variances[1], amplitudes[1] * variances[2]];
            for (weight, variance) in weights.into_iter().zip(variances).filter(|&(weight, _)| weight > 0.0) {
                let share = weight / weights.iter().sum::<f64>();
                out.iter_mut()
                    .zip(edges)
                    .for_each(|(out, edge)| *out -= share * (-0.5 * edge * edge / variance).exp_m1());
            }
        })
    } else if has("GAMMA") {
        let (gammas, sigmas) = (parameter("GAMMA", number)?, parameter("SIGMA", angle)?);
        Box::new(move |nodes, edges, out| {
            let (gamma, sigma) = (gammas.at(nodes), sigmas.at(nodes));
            for (out, edge) in out.iter_mut().zip(edges).filter(|_| gamma > 1.0 && sigma > 0.0) {
                *out = 1.0 - (1.0 + (edge / sigma).powi(2) / (2.0 * gamma)).powf(1.0 - gamma);
            }
        })
    } else {
        table.column(&["RPSF"])?;
        let angles = Nodes::angles(table, "RAD")?;
        let densities = Tabled::read(table, &["RPSF"], ["sr-1", "sr-1"], [energies, offsets, &angles])?;
        let mut integral =
            Integral::new(angles.bins.iter().map(|bin| bin.map(|edge| edge.max(0.0).powi(2))).collect());
        Box::new(move |[energy, offset], edges, out| {
            // Tables are scaled to 1, since near the threshold some hold only a part of that.
            let total = integral.load(|bin| densities.at([energy, offset, bin]));
            out.iter_mut()
                .zip(edges)
                .filter(|_| total > 0.0)
                .for_each(|(out, edge)| *out = integral.up_to(edge * edge) / total);
        })
    })
}
