//! The non-sky axes of an exposure, a dispersion or a PSF, from the table of bands beside it.

use super::bands::table_of_bands;
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{FitsFile, Hdu, Table, Unit};

#[derive(Clone, Copy, PartialEq)]
pub enum AxisKind {
    /// Reconstructed energy.
    Energy,
    TrueEnergy,
    /// The angle from the source.
    Rad,
    /// Reconstructed over true energy.
    Migra,
    Other,
}

/// Energies are in TeV, and angles in radians.
#[derive(Clone)]
pub struct Axis {
    pub kind: AxisKind,
    /// Each bin's lower and upper edge.
    pub bins: Vec<[f64; 2]>,
    /// Where the values were taken, if they are samples of a curve and not means over the bins.
    pub nodes: Option<Vec<f64>>,
}

impl Axis {
    /// The axes of a map with so many planes, fastest first. Empty if no table describes them.
    pub fn all(file: &FitsFile, map: &Hdu, planes: usize) -> Result<Vec<Self>> {
        let Some(hdu) = table_of_bands(file, map, Some(planes))? else { return Ok(vec![]) };
        let table = Table::new(hdu)?;
        let mut names: Vec<_> = (1..).map_while(|axis| hdu.header.text(&format!("AXCOLS{axis}"))).collect();
        if names.is_empty() {
            // Fermi's tools name no axes.
            names.extend(table.column(&["E_MIN"]).map(|_| "E_MIN,E_MAX".into()));
            names.extend(table.column(&["ENERGY"]).filter(|_| names.is_empty()).map(|_| "ENERGY".into()));
        }
        let (mut axes, mut stride) = (vec![], 1);
        for name in names {
            let axis = Self::read(file, &table, &name.to_uppercase(), stride);
            let axis = axis.about(format_args!("its table {}", hdu.name()))?;
            stride *= axis.bins.len();
            axes.push(axis);
        }
        Ok(if stride == planes { axes } else { vec![] })
    }

    /// `columns` has the names of the two edges, or of the nodes. The axis moves on every `stride` rows.
    fn read(file: &FitsFile, table: &Table, columns: &str, stride: usize) -> Result<Self> {
        let first = columns.split(',').next().unwrap_or_default().trim();
        let stem = first.trim_end_matches("_MIN");
        let (kind, unit, usual_unit) = match stem {
            "E" | "ENERGY" => (AxisKind::Energy, "TeV", "MeV"),
            "ENERGY_TRUE" => (AxisKind::TrueEnergy, "TeV", "MeV"),
            "RAD" => (AxisKind::Rad, "rad", "deg"),
            "MIGRA" => (AxisKind::Migra, "", ""),
            _ => {
                return Ok(Self {
                    kind: AxisKind::Other,
                    bins: vec![[0.0; 2]; table.rows / stride],
                    nodes: None,
                });
            }
        };
        let values = |name: &str| -> Result<Option<Vec<f64>>> {
            let Some(column) = table.column(&[name]).filter(|column| column.len == table.rows) else {
                return Ok(None);
            };
            // Only the ENERGIES table of Fermi's tools has a unit by convention.
            let own = if column.unit.is_empty() && name == "ENERGY" { usual_unit } else { &column.unit };
            let scale = Unit::parse(own).ratio(&Unit::parse(unit));
            let scale =
                scale.ok_or_else(|| bad!("{name} has the unit '{own}', which is not like '{usual_unit}'"))?;
            let mut values: Vec<_> =
                column.values(file)?.iter().step_by(stride).map(|value| value * scale).collect();
            let repeats_at = values.iter().skip(1).position(|&value| value == values[0]);
            values.truncate(repeats_at.map_or(usize::MAX, |place| place + 1));
            let is_in_range = |value: &f64| value.is_finite() && (*value > 0.0 || unit != "TeV");
            if !values.iter().all(is_in_range) || !values.is_sorted_by(|one, next| one < next) {
                return Err(bad!("{name} does not rise from row to row, or is out of range"));
            }
            Ok(Some(values))
        };
        let nodes = if first == stem { values(stem)? } else { None };
        let edges = values(&format!("{stem}_MIN"))?.zip(values(&format!("{stem}_MAX"))?);
        let bins: Vec<_> = match (edges, &nodes) {
            (Some((low, high)), _) => low.into_iter().zip(high).map(<[_; 2]>::from).collect(),
            (None, Some(nodes)) => bins_round(nodes),
            (None, None) => vec![],
        };
        let is_whole = !bins.is_empty() && nodes.as_ref().is_none_or(|nodes| nodes.len() == bins.len());
        if !is_whole || bins.iter().any(|[low, high]| low > high) {
            return Err(bad!("its columns {columns} make no axis"));
        }
        Ok(Self { kind, bins, nodes })
    }

    pub fn of_nodes(kind: AxisKind, nodes: Vec<f64>) -> Self {
        Self { kind, bins: bins_round(&nodes), nodes: Some(nodes) }
    }

    pub fn is_energy(&self) -> bool {
        matches!(self.kind, AxisKind::Energy | AxisKind::TrueEnergy)
    }

    pub fn range(&self) -> [f64; 2] {
        [self.bins[0][0], self.bins[self.bins.len() - 1][1]]
    }

    /// Where a bin's value is typical, on an axis of energy.
    pub fn centre(&self, bin: usize) -> f64 {
        self.nodes.as_ref().map_or((self.bins[bin][0] * self.bins[bin][1]).sqrt(), |nodes| nodes[bin])
    }
}

/// Bins that meet at the nodes' geometric means, and end at the first and the last node.
fn bins_round(nodes: &[f64]) -> Vec<[f64; 2]> {
    let between = |one: usize, other: usize| (nodes[one] * nodes[other.min(nodes.len() - 1)]).sqrt();
    (0..nodes.len()).map(|node| [between(node, node.saturating_sub(1)), between(node, node + 1)]).collect()
}
