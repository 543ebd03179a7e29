//! Computes each row's results, and writes them after the row's input cells.

use super::Table;
use crate::backend::{Backend, Cpu, Measurement, Pixels, Significances, Values};
use crate::calculator::point::{p_key, suitable};
use crate::observer::Control;
use crate::parallel::{chunks, cores, try_map};
use crate::stats::{self, CHUNK, PValue, Recipe};
use crate::{Error, Observer, Result};
use std::fmt::Write;
use std::ops::Range;

const ROWS_AT_A_TIME: usize = 2048;
/// The most rows whose output is held in memory at once.
const BATCH_ROWS: usize = 128 * ROWS_AT_A_TIME;

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableFormat {
    /// Separated by commas. An undefined value is an empty cell.
    Csv,
    /// Separated by tabs. An undefined value is an empty cell.
    Tsv,
    /// One document, whose `rows` are objects. A value that is not finite is null.
    Json,
}

/// A column of results.
struct Added {
    /// With `is_chance`, these are the log10 of p-values.
    values: Vec<f64>,
    is_chance: bool,
}

impl Table {
    /// Writes the table with each recipe, the excess, its errors and its limit added.
    pub fn evaluate(
        &self,
        recipes: &[Recipe],
        limit_sigma: f64,
        format: TableFormat,
        observer: &dyn Observer,
        mut out: impl std::io::Write,
    ) -> Result<()> {
        crate::job::check_limit_sigma(limit_sigma)?;
        let recipes =
            &self.measurements.first().map_or(Ok(recipes.into()), |&first| suitable(recipes, first))?;
        let control = Control { observer, threads: cores().get() };
        let added = recipes.iter().flat_map(|&recipe| [Some(recipe.to_string()), p_key(recipe)]).flatten();
        let added: Vec<_> =
            added.chain(["excess", "err_lo", "err_hi", "upper_limit"].map(String::from)).collect();
        let mut names: Vec<String> = vec![];
        for name in &self.names {
            let mut name = name.clone();
            while added.contains(&name) || names.contains(&name) {
                name += "_input";
            }
            names.push(name);
        }
        names.extend(added);

        let [head, tail] = if format == TableFormat::Json {
            [b"{\"rows\": [".into(), b"\n]}\n".into()]
        } else {
            let mut writer = writer(format);
            writer.write_record(names.iter().map(|name| as_text(name).into_owned())).map_err(failed)?;
            [writer.into_inner().map_err(failed)?, vec![]]
        };
        let text = |rows: Range<usize>| {
            let added = results(&self.measurements[rows.clone()], recipes, limit_sigma)?;
            let bytes = match format {
                TableFormat::Json => self.json_rows(rows.clone(), &names, &added),
                _ => self.text_rows(rows.clone(), &added, format),
            };
            observer.advance(rows.len());
            control.proceed().and(bytes)
        };
        observer.start(self.measurements.len());
        out.write_all(&head)?;
        for batch in chunks(0..self.measurements.len(), BATCH_ROWS) {
            let parts = try_map(chunks(batch, ROWS_AT_A_TIME), control.threads, text)?;
            parts.iter().try_for_each(|part| out.write_all(part))?;
        }
        Ok(out.write_all(&tail)?)
    }

    fn row(&self, row: usize) -> impl Iterator<Item = &str> {
        (row * self.names.len()..(row + 1) * self.names.len()).map(|cell| &self.cells[cell])
    }

    fn text_rows(&self, rows: Range<usize>, added: &[Added], format: TableFormat) -> Result<Vec<u8>> {
        let (mut writer, mut text) = (writer(format), String::new());
        for (index, row) in rows.enumerate() {
            self.row(row)
                .try_for_each(|cell| writer.write_field(as_text(cell).as_bytes()))
                .map_err(failed)?;
            for column in added {
                text.clear();
                _ = match column.values[index] {
                    value if value.is_nan() => Ok(()),
                    log10 if column.is_chance => write!(text, "{}", PValue { log10 }),
                    value => text.write_str(zmij::Buffer::new().format(value as f32)),
                };
                writer.write_field(&text).map_err(failed)?;
            }
            writer.write_record(None::<&[u8]>).map_err(failed)?;
        }
        writer.into_inner().map_err(failed)
    }

    fn json_rows(&self, rows: Range<usize>, names: &[String], added: &[Added]) -> Result<Vec<u8>> {
        let mut bytes = vec![];
        for (index, row) in rows.enumerate() {
            let own = self.row(row).enumerate().map(|(column, cell)| match cell.parse::<f64>() {
                Ok(number) if self.used.contains(&column) => serde_json::json!(number),
                _ => cell.into(),
            });
            let logarithms =
                names[self.names.len()..].iter().zip(added).filter(|(_, column)| column.is_chance);
            let logarithms =
                logarithms.map(|(name, column)| (format!("log10_{name}"), column.values[index].into()));
            let added = added.iter().map(|Added { values, is_chance }| {
                serde_json::json!(if *is_chance {
                    PValue { log10: values[index] }.value()
                } else {
                    values[index]
                })
            });
            bytes.extend(if row == 0 { &b"\n"[..] } else { b",\n" });
            let object: serde_json::Map<_, _> =
                names.iter().cloned().zip(own.chain(added)).chain(logarithms).collect();
            serde_json::to_writer(&mut bytes, &object).map_err(failed)?;
        }
        Ok(bytes)
    }
}

fn results(rows: &[Measurement], recipes: &[Recipe], limit_sigma: f64) -> Result<Vec<Added>> {
    let exact = |recipe: Recipe, row: &Measurement| {
        let Measurement { n_on, n_off, alpha } = row.at_limit();
        recipe.z(n_on, n_off, alpha)
    };
    let column = |value: &dyn Fn(&Measurement) -> f64| rows.iter().map(value).collect::<Vec<_>>();
    let inputs = [column(&|row| row.n_on), column(&|row| row.n_off), column(&|row| row.alpha)];
    let [n_on, n_off, alpha] = inputs.each_ref().map(|values| Values::F64(values));
    let (mut z_pl, mut z_bi) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
    Cpu::default()
        .evaluate(Pixels { n_on, n_off, alpha }, Significances { z_pl: &mut z_pl, z_bi: Some(&mut z_bi) })?;

    let mut added = vec![];
    for &recipe in recipes {
        let values: Vec<_> = match recipe {
            // Above Z = 30, the kernel's f32 rounding would show in the p-value's third digit, so use f64.
            Recipe::ZBi => rows
                .iter()
                .zip(&z_bi)
                .map(|(row, &z)| if z < 30.0 { z.into() } else { exact(recipe, row) })
                .collect(),
            _ => column(&|row| exact(recipe, row)),
        };
        let chances = p_key(recipe).map(|_| values.iter().map(|&z| PValue::of(z).log10).collect());
        added.push(Added { values, is_chance: false });
        added.extend(chances.map(|values| Added { values, is_chance: true }));
    }
    let distances = |sigmas: f64| {
        let chunk = |part: Range<usize>| {
            inputs
                .each_ref()
                .map(|values| std::array::from_fn(|lane| values[(part.start + lane).min(part.end - 1)]))
        };
        chunks(0..rows.len(), CHUNK)
            .flat_map(|part| stats::profile_distances(chunk(part), sigmas))
            .collect::<Vec<_>>()
    };
    let excess = column(&|row| stats::excess(row.n_on, row.n_off, row.alpha));
    let limits =
        excess.iter().zip(distances(limit_sigma)).map(|(excess, distance)| excess + distance).collect();
    added.extend(
        [excess, distances(-1.0), distances(1.0), limits].map(|values| Added { values, is_chance: false }),
    );
    Ok(added)
}

fn writer(format: TableFormat) -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new()
        .delimiter(if format == TableFormat::Tsv { b'\t' } else { b',' })
        .from_writer(vec![])
}

/// Prefixes `'` to a cell that a spreadsheet would run as a formula. Signed numbers and declinations are kept.
fn as_text(cell: &str) -> std::borrow::Cow<'_, str> {
    let start = cell.trim_start();
    let is_formula =
        start.starts_with(['=', '@']) || (start.starts_with(['+', '-']) && cell.contains(['(', '|', '!']));
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Input(cause.to_string())
}
