//! A run's acceptance from its BKG table.

use super::field::{FieldImage, View};
use super::irf_table::{Blend, Nodes, Tabled};
use super::parts::Found;
use super::run::Run;
use crate::Result;
use crate::error::bad;
use crate::sky::{direction, dot, in_icrs};
use std::f64::consts::{PI, TAU};

/// A table that turns with the sky is averaged over steps of this angle, but no more of them than this.
const TURN_STEP: f64 = 2.0 * PI / 180.0;
const MAX_TURN_STEPS: f64 = 30.0;

pub struct BackgroundTable {
    energies: Nodes,
    layout: Layout,
}

enum Layout {
    Radial(Nodes, Tabled<2>),
    /// By the field's latitude and longitude.
    Gridded([Nodes; 2], Tabled<3>),
}

/// The counts of one plane at one node of a table, and their logarithm.
type Counts = [f32; 2];

impl BackgroundTable {
    /// The offset in degrees and the energies within which a table has rates.
    pub fn reach(table: &Found) -> Result<(f64, [f64; 2])> {
        let own = Self::read(table)?;
        let (bins, nodes) = (0..own.energies.bins.len(), 0..own.nodes());
        let empty = nodes.clone().filter(|&node| bins.clone().all(|bin| own.rate(node, bin) == 0.0));
        // Towards an empty node the rate fades from the centres next to it.
        let offset = match &own.layout {
            Layout::Radial(offsets, _) => empty
                .map(|node| node.checked_sub(1).map_or(0.0, |inner| offsets.centres[inner]))
                .fold(offsets.range()[1], f64::min),
            Layout::Gridded(axes @ [latitudes, _], _) => {
                let inner = |axis: &Nodes, node: usize| {
                    (axis.centres[node].abs() - (axis.bins[node][1] - axis.bins[node][0])).max(0.0)
                };
                let rows = latitudes.bins.len();
                let sides = axes.iter().flat_map(|axis| [-axis.range()[0], axis.range()[1]]);
                empty
                    .map(|node| inner(&axes[0], node % rows).hypot(inner(&axes[1], node / rows)))
                    .chain(sides)
                    .fold(PI, f64::min)
            }
        };
        // Zeros at the highest energies only mean that events are rare there.
        let lowest = bins.into_iter().find(|&bin| nodes.clone().any(|node| own.rate(node, bin) > 0.0));
        let energies = [own.energies.bins[lowest.unwrap_or(0)][0], own.energies.range()[1]];
        // Edges are stored in f32.
        Some(((offset.to_degrees() * 1e4).round() / 1e4, energies))
            .filter(|&(offset, _)| offset > 0.0)
            .ok_or_else(|| bad!("{table}: it has no rate at the pointing; give `acceptance=data`"))
    }

    /// The counts for each steradian that are expected in the run's good time, in each of these planes.
    pub fn image(table: &Found, run: &Run, view: &View, planes: &[[f64; 2]]) -> Result<FieldImage> {
        let own = Self::read(table)?;
        let counts = own.counts(run, planes);
        if counts.iter().all(|&[counts, _]| counts == 0.0) {
            return Err(bad!(
                "{table}: it is 0 at all the energies that are selected; give `acceptance=data`"
            ));
        }
        let at_node = |node: usize| &counts[node * planes.len()..][..planes.len()];
        Ok(match &own.layout {
            Layout::Radial(offsets, _) => FieldImage::new(planes.len(), |place, out| {
                add(
                    offsets.interpolated(view.offset(place)).map(|(node, weight)| (at_node(node), weight)),
                    1.0,
                    out,
                );
            }),
            Layout::Gridded([latitudes, longitudes], _) => {
                let turns = field_axes(table, run, view)?;
                // Across one bin these are as good as the angles, and a direction gives them with no trigonometry.
                let (sines, tangents) = (latitudes.by(f64::sin), longitudes.by(f64::tan));
                FieldImage::new(planes.len(), |place, out| {
                    let [east, north] = place.map(|part| part * view.radius);
                    let along = (1.0 - east * east - north * north).max(1e-9).sqrt();
                    for [side, up] in turns.iter().map(|axes| axes.map(|[x, y]| x * east + y * north)) {
                        let (rows, columns): (Blend, Blend) =
                            (sines.extrapolated(up), tangents.extrapolated(side / along));
                        let corners = [0, 1, 2, 3].map(|corner| {
                            let ((row, up), (column, across)) = (rows[corner / 2], columns[corner % 2]);
                            (at_node(column * latitudes.bins.len() + row), up * across)
                        });
                        add(corners, 1.0 / turns.len() as f32, out);
                    }
                })
            }
        })
    }

    fn read(table: &Found) -> Result<Self> {
        let (energies, names, units) =
            (Nodes::energies(table)?, ["BKG", "BGD"], ["MeV-1 s-1 sr-1", "TeV-1 s-1 sr-1"]);
        let layout = if is_radial(table) {
            let offsets = Nodes::angles(table, "THETA")?;
            let rates = Tabled::read(table, &names, units, [&energies, &offsets])?;
            Layout::Radial(offsets, rates)
        } else {
            // Unless CREF or the shape says otherwise, DETY runs fastest, as gammapy reads and H.E.S.S. writes it.
            let axes = [Nodes::angles(table, "DETY")?, Nodes::angles(table, "DETX")?];
            let rates = Tabled::read(table, &names, units, [&axes[0], &axes[1], &energies])?;
            Layout::Gridded(axes, rates)
        };
        Ok(Self { energies, layout })
    }

    /// Across the field.
    fn nodes(&self) -> usize {
        match &self.layout {
            Layout::Radial(offsets, _) => offsets.bins.len(),
            Layout::Gridded([latitudes, longitudes], _) => latitudes.bins.len() * longitudes.bins.len(),
        }
    }

    #[inline]
    fn rate(&self, node: usize, bin: usize) -> f64 {
        match &self.layout {
            Layout::Radial(_, rates) => rates.at([bin, node]),
            Layout::Gridded([latitudes, _], rates) => {
                rates.at([node % latitudes.bins.len(), node / latitudes.bins.len(), bin])
            }
        }
    }

    /// For each node of the field, and then each plane.
    fn counts(&self, run: &Run, planes: &[[f64; 2]]) -> Vec<Counts> {
        let pieces: Vec<_> = planes.iter().map(|&plane| self.pieces(run.energies_in(plane))).collect();
        let (seconds, mut rates, mut counts) = (run.good_times.seconds(), vec![], vec![]);
        for node in 0..self.nodes() {
            rates.clear();
            rates.extend((0..self.energies.bins.len()).map(|bin| self.rate(node, bin)));
            let planes = pieces
                .iter()
                .map(|pieces| seconds * pieces.iter().map(|piece| piece.integral(&rates)).sum::<f64>());
            counts.extend(planes.map(|counts| [counts as f32, (counts as f32).ln()]));
        }
        counts
    }

    /// Splits some energies at the table's centres.
    fn pieces(&self, [low, high]: [f64; 2]) -> Vec<Piece> {
        let (Nodes { bins, centres, .. }, last) = (&self.energies, self.energies.bins.len() - 1);
        let piece = |above: usize| {
            let nodes = [above.saturating_sub(1), above.min(last)];
            let mut ends = nodes.map(|node| centres[node].exp());
            let whole = ends;
            ends[0] = if above == 0 { bins[0][0] } else { ends[0] }.max(low);
            ends[1] = if above > last { bins[last][1] } else { ends[1] }.min(high);
            let logarithms = ends.map(|end| (end / whole[0]).ln());
            let step = centres[nodes[1]] - centres[nodes[0]];
            (ends[0] < ends[1]).then(|| Piece {
                nodes,
                ends,
                logarithms,
                step,
                is_whole: ends == whole,
                edge: bins[nodes[0]][1],
            })
        };
        (0..=last + 1).filter_map(piece).collect()
    }
}

/// Some of the energies between two neighbouring centres, or beyond the first or the last.
struct Piece {
    nodes: [usize; 2],
    ends: [f64; 2],
    /// Of each end over the lower centre, and of the upper centre over that.
    logarithms: [f64; 2],
    step: f64,
    is_whole: bool,
    /// Between the two bins.
    edge: f64,
}

impl Piece {
    /// A power law between the centres. Beside a zero and at the table's ends, each bin's own rate holds: tables have
    /// zeros in their outer bins, and to extrapolate a logarithm there invents sources.
    fn integral(&self, rates: &[f64]) -> f64 {
        let ([lower, upper], [from, to]) = (self.nodes.map(|node| rates[node]), self.ends);
        if lower == 0.0 || upper == 0.0 || self.step == 0.0 {
            let edge = self.edge.max(from).min(to);
            return lower * (edge - from) + upper * (to - edge);
        }
        let power = f64::from(((upper / lower) as f32).ln()) / self.step;
        let [first, last] = if self.is_whole {
            [lower, upper]
        } else {
            self.logarithms.map(|logarithm| lower * (power * logarithm).exp())
        };
        if (power + 1.0).abs() < 1e-3 {
            first * from * (self.logarithms[1] - self.logarithms[0])
        } else {
            (last * to - first * from) / (power + 1.0)
        }
    }
}

fn is_radial(table: &Found) -> bool {
    table.table.column(&["DETX_LO"]).is_none() && table.table.column(&["THETA_LO"]).is_some()
}

/// Adds `share` of the value between some nodes. Its logarithm is interpolated, unless a node has none.
#[inline(always)]
fn add<const N: usize>(nodes: [(&[Counts], f64); N], share: f32, out: &mut [f32]) {
    for (plane, out) in out.iter_mut().enumerate() {
        let between = |form: usize| {
            nodes.iter().map(|&(counts, weight)| weight as f32 * counts[plane][form]).sum::<f32>()
        };
        *out += share
            * Some(between(1))
                .filter(|logarithm| logarithm.is_finite())
                .map_or_else(|| between(0).max(0.0), f32::exp);
    }
}

/// The table's axes of longitude and of latitude by their parts along east and north, at even steps of the good time.
fn field_axes(table: &Found, run: &Run, view: &View) -> Result<Vec<[[f64; 2]; 2]>> {
    let site = match table.hdu.header.word("FOVALIGN").as_str() {
        "RADEC" if !run.is_mirrored => return Ok(vec![[[-1.0, 0.0], [0.0, 1.0]]]),
        "RADEC" | "REVERSE_LON_RADEC" => return Ok(vec![[[1.0, 0.0], [0.0, 1.0]]]),
        "" | "ALTAZ" => run.site.filter(|_| run.clock.zero.is_some()),
        other => return Err(bad!("{table}: FOVALIGN is '{other}', and neither RADEC nor ALTAZ")),
    };
    let site = site.ok_or_else(|| {
        bad!(
            "{}: its BKG table is aligned with the horizon, but the events lack GEOLON, GEOLAT or MJDREFI",
            run.path()
        )
    })?;
    let angle_at = |share: f64| parallactic_angle(run, view, site, run.good_times.quantile(share));
    let angles: Vec<_> = (0..=8).map(|step| angle_at(f64::from(step) / 8.0)).collect();
    let turn: f64 =
        angles.array_windows().map(|[one, next]| ((next - one + PI).rem_euclid(TAU) - PI).abs()).sum();
    let steps = (turn / TURN_STEP).ceil().clamp(1.0, MAX_TURN_STEPS);
    let axes = (0..steps as usize).map(|step| angle_at((step as f64 + 0.5) / steps).sin_cos());
    Ok(axes.map(|(sin, cos)| [[cos, -sin], [sin, cos]]).collect())
}

/// From north towards east, to the zenith. Nutation and the seconds between time scales are far below a table's bins.
fn parallactic_angle(run: &Run, view: &View, [longitude, latitude]: [f64; 2], time: f64) -> f64 {
    let behind = if run.time_scale == "TT" { 67.0 } else { 0.0 };
    let days = run.clock.mjd(time - behind) - 51_544.5;
    let sidereal = 280.460_618_37 + 360.985_647_366_29 * days + longitude;
    let of_date = direction(sidereal.to_radians(), latitude.to_radians());
    let zenith = in_icrs(&format!("FK5 at equinox {}", 2000.0 + days / 365.25), of_date).unwrap_or(of_date);
    dot(zenith, view.east).atan2(dot(zenith, view.north))
}
