//! What a cube's planes stand for: usually energy bands, in a table beside it.

use super::{Axis, AxisKind};
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{Card, Column, FitsFile, Hdu, Table, Unit};
use crate::sky::require_same;
use std::ops::Range;
use std::sync::Arc;

/// Far more than any real cube has.
pub(super) const MAX_PLANES: usize = 1 << 20;
const MAX_TABLE_BYTES: usize = 1 << 28;

/// What the file says about a cube's planes. Any part may be missing.
#[derive(Clone, Default)]
pub(super) struct Bands {
    pub table: Option<Arc<BandsTable>>,
    /// What the third axis measures: `energy`, `phase` and so on.
    kind: Option<&'static str>,
    /// In TeV, each plane's lower and upper edge.
    edges: Option<Vec<[f64; 2]>>,
    /// In MJD, each plane's start and stop.
    times: Option<Vec<[f64; 2]>>,
    /// A third WCS axis: its unit, its value at the first plane, and its step.
    wcs_axis: Option<(Unit, [f64; 2])>,
    pub nside: Option<usize>,
}

/// The energies and the times that some planes cover, as far as their file says.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct PlaneSpan {
    /// The lowest energy, in TeV.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub e_min: Option<f64>,
    /// The highest energy, in TeV.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub e_max: Option<f64>,
    /// The earliest time, in MJD on the file's time scale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub t_start: Option<f64>,
    /// The latest time, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub t_stop: Option<f64>,
}

impl PlaneSpan {
    /// False if either's are not known.
    pub(crate) fn has_other_energies_than(self, other: Self) -> bool {
        let pairs = [self.e_min.zip(other.e_min), self.e_max.zip(other.e_max)];
        pairs.into_iter().flatten().any(|(ours, theirs)| (ours - theirs).abs() > 1e-4 * ours)
    }
}

impl std::fmt::Display for PlaneSpan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let four_digits = |energy: f64| format!("{energy:.3e}").parse().unwrap_or(energy);
        let energies = self
            .e_min
            .zip(self.e_max)
            .map(|(low, high)| format!("{} to {} TeV", four_digits(low), four_digits(high)));
        let times = self.t_start.zip(self.t_stop).map(|(start, stop)| format!("MJD {start:.5} to {stop:.5}"));
        f.write_str(&Vec::from_iter(energies.into_iter().chain(times)).join(", "))
    }
}

/// A table of bands, ready to be written to the output.
pub(super) struct BandsTable {
    pub name: String,
    pub rows: usize,
    pub cards: Vec<Card>,
    pub data: Vec<u8>,
}

impl Bands {
    /// Finds a map's bands. A table of bands must have `planes` rows, if that is given.
    pub fn find(file: &FitsFile, map: &Hdu, planes: Option<usize>) -> Result<Self> {
        let header = &map.header;
        let mut bands = Self::default();
        if let Some((kind, value)) = header.text("CTYPE3").zip(header.real("CRVAL3")?) {
            let scaled = header.real("CDELT3")?.unwrap_or(1.0) * header.real("PC3_3")?.unwrap_or(1.0);
            let step = header.real("CD3_3")?.unwrap_or(scaled);
            let first = value + step * (1.0 - header.real("CRPIX3")?.unwrap_or(0.0));
            bands.kind = axis_kind(&kind);
            bands.wcs_axis = Some((Unit::parse(&header.text("CUNIT3").unwrap_or_default()), [first, step]));
        }

        if let Some(hdu) = table_of_bands(file, map, planes)? {
            bands.read_table(file, hdu, map.is_image()).about(format_args!("its table {}", hdu.name()))?;
        }
        Ok(bands)
    }

    /// As gammapy writes them.
    pub fn of_axes(name: &str, axes: &[&Axis]) -> Self {
        let describe = |axis: &&Axis| {
            let (stem, unit, scale) = match axis.kind {
                AxisKind::TrueEnergy => ("ENERGY_TRUE", "TeV", 1.0),
                AxisKind::Rad => ("RAD", "deg", 1_f64.to_degrees()),
                _ => ("E", "TeV", 1.0),
            };
            (stem.into(), unit, axis.bins.iter().map(|bin| bin.map(|edge| edge * scale)).collect())
        };
        let table = BandsTable::new(name, &axes.iter().map(describe).collect::<Vec<_>>());
        let edges = if let [only] = axes { only.is_energy().then(|| only.bins.clone()) } else { None };
        Self { table: Some(table.into()), kind: edges.as_ref().map(|_| "energy"), edges, ..Self::default() }
    }

    fn read_table(&mut self, file: &FitsFile, hdu: &Hdu, of_image: bool) -> Result<()> {
        if hdu.data_bytes > MAX_TABLE_BYTES as u64 {
            return Err(bad!("it exceeds the limit of {} MiB", MAX_TABLE_BYTES >> 20));
        }
        let table = Table::new(hdu)?;
        // NPIX is not checked for HEALPix, where it may count a sparse band's entries and so differ between bands.
        let grid: &[&str] = if of_image { &["NPIX", "CDELT", "CRPIX"] } else { &["NSIDE"] };
        for column in table.columns.iter().filter(|column| grid.contains(&column.name.as_str())) {
            let values = column.values(file)?;
            let (first_row, _) = values.split_at(values.len() / table.rows);
            if values.iter().zip(first_row.iter().cycle()).any(|(value, first)| value != first) {
                return Err(bad!("a different grid for each band is not supported ({} varies)", column.name));
            }
            if column.name == "NSIDE" {
                self.nside = values.first().map(|&nside| nside as usize);
            }
        }

        let edges = table.column(&["E_MIN", "ENERGY_MIN", "ENERGY_TRUE_MIN"]).zip(table.column(&[
            "E_MAX",
            "ENERGY_MAX",
            "ENERGY_TRUE_MAX",
        ]));
        let in_unit =
            |columns: Option<(&Column, &Column)>, unit: &str, zero: f64| -> Result<Option<Vec<_>>> {
                let scaled = columns.and_then(|(low, high)| {
                    Some((low, high, Unit::parse(&low.unit).ratio(&Unit::parse(unit))?))
                });
                let Some((low, high, scale)) = scaled else { return Ok(None) };
                let pairs = low.values(file)?.into_iter().zip(high.values(file)?);
                Ok(Some(pairs.map(|(low, high)| [zero + low * scale, zero + high * scale]).collect()))
            };
        self.edges = in_unit(edges, "TeV", 0.0)?;
        let [whole_days, fraction, days] =
            ["MJDREFI", "MJDREFF", "MJDREF"].map(|name| hdu.header.real(name).ok().flatten());
        if let Some(zero) = whole_days.map(|whole| whole + fraction.unwrap_or(0.0)).or(days) {
            self.times = in_unit(table.column(&["TIME_MIN"]).zip(table.column(&["TIME_MAX"])), "d", zero)?;
        }
        let first_axis = hdu.header.text("AXCOLS1").or(edges.map(|(low, _)| low.name.clone()));
        self.kind = first_axis.and_then(|columns| axis_kind(&columns)).or(self.kind);

        let is_stale = |card: &&Card| matches!(card.keyword(), "CHECKSUM" | "DATASUM");
        let mut cards: Vec<Card> =
            hdu.header.all_cards().iter().filter(|card| !is_stale(card)).cloned().collect();
        if let Some((low, high)) = edges.filter(|_| hdu.header.text("AXCOLS1").is_none()) {
            cards.extend(Card::text("AXCOLS1", format!("{},{}", low.name, high.name).as_bytes(), ""));
        }
        self.table =
            Some(Arc::new(BandsTable { name: hdu.name(), rows: table.rows, cards, data: file.data(hdu)? }));
        Ok(())
    }

    pub fn span(&self, planes: Range<usize>) -> PlaneSpan {
        let ends = |all: &Option<Vec<[f64; 2]>>| {
            let ends = all.as_ref()?.get(planes.clone())?.as_flattened().iter().copied();
            ends.clone().reduce(f64::min).zip(ends.reduce(f64::max))
        };
        let ((e_min, e_max), (t_start, t_stop)) = (ends(&self.edges).unzip(), ends(&self.times).unzip());
        PlaneSpan { e_min, e_max, t_start, t_stop }
    }

    /// Fails if the kind of axis or the energies differ. Times and phases may differ between on and off maps.
    pub fn require_same(&self, other: &Self) -> Result<()> {
        if let Some((ours, theirs)) = self.kind.zip(other.kind) {
            require_same(ours == theirs, "the third axis", ours, theirs)?;
        }
        let close = |ours: &[f64; 2], theirs: [f64; 2]| {
            ours.iter()
                .zip(theirs)
                .all(|(&ours, theirs)| ours == theirs || (ours - theirs).abs() <= 1e-4 * ours.abs())
        };
        let shown = |values: [f64; 2]| values.map(|value| value as f32);
        if let Some((ours, theirs)) = self.edges.as_ref().zip(other.edges.as_ref()) {
            let mut differing =
                (1..).zip(ours.iter().zip(theirs)).filter(|(_, (ours, theirs))| !close(ours, **theirs));
            if let Some((plane, (&ours, &theirs))) = differing.next() {
                return Err(bad!(
                    "the energy band of plane {plane} is {:?} against {:?} TeV",
                    shown(ours),
                    shown(theirs)
                ));
            }
        } else if let Some(((unit, ours), (other_unit, theirs))) =
            self.wcs_axis.as_ref().zip(other.wcs_axis.as_ref())
        {
            let theirs = theirs.map(|value| value * other_unit.ratio(unit).unwrap_or(1.0));
            if self.kind == Some("energy") && !close(ours, theirs) {
                return Err(bad!(
                    "the energy axis's start and step are {:?} against {:?}",
                    shown(*ours),
                    shown(theirs)
                ));
            }
        }
        Ok(())
    }

    /// Fills in what is not known from a map with the same planes.
    pub fn adopt(&mut self, other: &Self) {
        self.table = self.table.take().or_else(|| other.table.clone());
        self.kind = self.kind.or(other.kind);
        self.edges = self.edges.take().or_else(|| other.edges.clone());
        self.times = self.times.take().or_else(|| other.times.clone());
        self.wcs_axis = self.wcs_axis.take().or_else(|| other.wcs_axis.clone());
    }
}

/// The table that describes a map's planes. It must have `planes` rows, if that is given.
pub(super) fn table_of_bands<'a>(
    file: &'a FitsFile,
    map: &Hdu,
    planes: Option<usize>,
) -> Result<Option<&'a Hdu>> {
    let usual = [format!("{}_BANDS", map.name()), "BANDS".into(), "EBOUNDS".into(), "ENERGIES".into()];
    let names = map.header.text("BANDSHDU").into_iter().chain(usual);
    for hdu in names.filter_map(|name| file.named(&name).find(|hdu| hdu.is_table())) {
        let rows = hdu.header.size("NAXIS2", None)?;
        if planes.map_or((1..=MAX_PLANES).contains(&rows), |planes| planes == rows) {
            return Ok(Some(hdu));
        }
    }
    Ok(None)
}

/// What an axis measures, judged from `CTYPE3` or a table's column names. `None` if the name does not tell.
fn axis_kind(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    let kinds =
        [("ener", "energy"), ("time", "time"), ("mjd", "time"), ("phase", "phase"), ("freq", "frequency")];
    let kind = kinds.into_iter().find(|(word, _)| name.contains(word)).map(|(_, kind)| kind);
    kind.or(name.starts_with("e_").then_some("energy"))
}

impl BandsTable {
    /// A table that only numbers the planes, since gammapy opens no cube without one.
    pub fn numbering(axes: &[usize]) -> Self {
        let describe = |(axis, &len): (usize, &usize)| {
            let stem = if axis == 0 { "PLANE".into() } else { format!("AXIS{}", axis + 3) };
            (stem, "", (0..len).map(|plane| [0.5, 1.5].map(|edge| plane as f64 + edge)).collect())
        };
        Self::new("BANDS", &axes.iter().enumerate().map(describe).collect::<Vec<_>>())
    }

    /// Each axis has the stem of its columns' names, its unit and its bins.
    fn new(name: &str, axes: &[(String, &str, Vec<[f64; 2]>)]) -> Self {
        let rows: usize = axes.iter().map(|(.., bins)| bins.len()).product();
        let columns =
            axes.iter().flat_map(|(stem, ..)| [(format!("{stem}_MIN"), 'D'), (format!("{stem}_MAX"), 'D')]);
        let mut cards = Table::cards(&columns.collect::<Vec<_>>(), rows);
        cards.push(Card::word("EXTNAME", name, ""));
        for (axis, (stem, unit, _)) in (1..).zip(axes) {
            cards.push(Card::word(&format!("AXCOLS{axis}"), &format!("{stem}_MIN,{stem}_MAX"), ""));
            if !unit.is_empty() {
                cards.extend(
                    [2 * axis - 1, 2 * axis].map(|column| Card::word(&format!("TUNIT{column}"), unit, "")),
                );
                cards.push(Card::word(
                    &format!("INTERP{axis}"),
                    if *unit == "TeV" { "log" } else { "lin" },
                    "",
                ));
            }
        }
        let mut data = vec![];
        for mut plane in 0..rows {
            for (.., bins) in axes {
                data.extend(bins[plane % bins.len()].into_iter().flat_map(f64::to_be_bytes));
                plane /= bins.len();
            }
        }
        Self { name: name.into(), rows, cards, data }
    }
}
