//! What a cube's planes stand for: usually energy bands, in a table beside it.

use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{Card, FitsFile, Hdu, Table};
use crate::sky::require_same;
use std::sync::Arc;

/// Far more than any real cube has.
pub(super) const MAX_PLANES: usize = 1 << 20;
const MAX_TABLE_BYTES: usize = 1 << 28;

/// Whatever is known of the planes.
#[derive(Clone, Default)]
pub(super) struct Bands {
    pub table: Option<Arc<BandsTable>>,
    /// In keV: each plane's lower edge, then each plane's upper edge.
    edges: Option<[Vec<f64>; 2]>,
    /// The type and unit of a third WCS axis, and its value at the first plane and its step.
    wcs_axis: Option<(String, [f64; 2])>,
    pub nside: Option<usize>,
}

/// A table as it goes into the output.
pub(super) struct BandsTable {
    pub name: String,
    pub rows: usize,
    pub cards: Vec<Card>,
    pub data: Vec<u8>,
}

impl Bands {
    /// The bands of a map with so many planes, or with any number if that is unknown.
    pub fn find(file: &FitsFile, map: &Hdu, planes: Option<usize>) -> Result<Self> {
        let header = &map.header;
        let mut bands = Self::default();
        if let (Some(kind), Some(value)) = (header.text("CTYPE3"), header.real("CRVAL3")?) {
            let step = header.real("CD3_3")?.or(header.real("CDELT3")?).unwrap_or(1.0);
            let first = value + step * (1.0 - header.real("CRPIX3")?.unwrap_or(0.0));
            bands.wcs_axis =
                Some((format!("{kind} {}", header.word("CUNIT3")).to_uppercase(), [first, step]));
        }

        let usual = [format!("{}_BANDS", map.name()), "BANDS".into(), "EBOUNDS".into(), "ENERGIES".into()];
        let names = header.text("BANDSHDU").into_iter().chain(usual);
        for hdu in names.filter_map(|name| file.named(&name).find(|hdu| hdu.is_table())) {
            let rows = hdu.header.size("NAXIS2", None)?;
            if planes.map_or((1..=MAX_PLANES).contains(&rows), |planes| planes == rows) {
                bands
                    .read_table(file, hdu, map.is_image())
                    .about(format_args!("its table {}", hdu.name()))?;
                break;
            }
        }
        Ok(bands)
    }

    fn read_table(&mut self, file: &FitsFile, hdu: &Hdu, of_image: bool) -> Result<()> {
        if hdu.data_bytes() > MAX_TABLE_BYTES as u64 {
            return Err(bad!("it exceeds the limit of {} MiB", MAX_TABLE_BYTES >> 20));
        }
        let table = Table::new(hdu)?;
        // For HEALPix, NPIX may count a sparse band's entries.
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

        let edges = table.column(&["E_MIN", "ENERGY_MIN"]).zip(table.column(&["E_MAX", "ENERGY_MAX"]));
        let scale = edges.and_then(|(low, _)| {
            ["eV", "keV", "MeV", "GeV", "TeV", "PeV"]
                .iter()
                .position(|unit| unit.eq_ignore_ascii_case(&low.unit))
        });
        if let Some(((low, high), scale)) = edges.zip(scale) {
            let in_kev = |values: Vec<f64>| {
                values.into_iter().map(|value| value * 1e3_f64.powi(scale as i32 - 1)).collect()
            };
            self.edges = Some([in_kev(low.values(file)?), in_kev(high.values(file)?)]);
        }

        let is_stale = |card: &&Card| matches!(card.keyword(), "CHECKSUM" | "DATASUM");
        let mut cards: Vec<Card> = hdu.header.cards().filter(|card| !is_stale(card)).cloned().collect();
        if let Some((low, high)) = edges.filter(|_| hdu.header.text("AXCOLS1").is_none()) {
            cards.extend(Card::text("AXCOLS1", format!("{},{}", low.name, high.name).as_bytes(), ""));
        }
        self.table =
            Some(Arc::new(BandsTable { name: hdu.name(), rows: table.rows, cards, data: file.data(hdu)? }));
        Ok(())
    }

    pub fn require_same(&self, other: &Self) -> Result<()> {
        let close = |ours: f64, theirs: f64| ours == theirs || (ours - theirs).abs() <= 1e-4 * ours.abs();
        if let Some(([low, high], [other_low, other_high])) = self.edges.as_ref().zip(other.edges.as_ref()) {
            for (plane, (ours, theirs)) in
                (1..).zip(low.iter().zip(high).zip(other_low.iter().zip(other_high)))
            {
                let [our_band, their_band] = [ours, theirs].map(|(low, high)| {
                    std::fmt::from_fn(move |f| write!(f, "{:.4e} to {:.4e} TeV", low / 1e9, high / 1e9))
                });
                let same = close(*ours.0, *theirs.0) && close(*ours.1, *theirs.1);
                require_same(same, format_args!("the energy band of plane {plane}"), our_band, their_band)?;
            }
        } else if let Some(((kind, ours), (other_kind, theirs))) =
            self.wcs_axis.as_ref().zip(other.wcs_axis.as_ref())
        {
            let same = kind != other_kind || (close(ours[0], theirs[0]) && close(ours[1], theirs[1]));
            require_same(
                same,
                "the third axis's start and step",
                format_args!("{ours:?}"),
                format_args!("{theirs:?}"),
            )?;
        }
        Ok(())
    }
}

impl BandsTable {
    /// A table that only numbers the planes, since gammapy opens no cube without one.
    pub fn numbering(axes: &[usize]) -> Self {
        let rows: usize = axes.iter().product();
        let stems: Vec<_> = (1..=axes.len())
            .map(|axis| if axis == 1 { "PLANE".into() } else { format!("AXIS{}", axis + 2) })
            .collect();
        let columns =
            stems.iter().flat_map(|stem| [(format!("{stem}_MIN"), 'D'), (format!("{stem}_MAX"), 'D')]);
        let mut cards = Table::cards(&columns.collect::<Vec<_>>(), rows);
        cards.push(Card::word("EXTNAME", "BANDS", ""));
        cards.extend(
            (1..).zip(&stems).map(|(axis, stem)| {
                Card::word(&format!("AXCOLS{axis}"), &format!("{stem}_MIN,{stem}_MAX"), "")
            }),
        );

        let mut data = vec![];
        for mut plane in 0..rows {
            for &len in axes {
                data.extend([0.5, 1.5].iter().flat_map(|edge| ((plane % len) as f64 + edge).to_be_bytes()));
                plane /= len;
            }
        }
        Self { name: "BANDS".into(), rows, cards, data }
    }
}
