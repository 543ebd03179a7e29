//! Reads a CSV or TSV table of measurements, and writes it back with results added.

mod header;
mod numbers;
mod write;

pub use write::TableFormat;

use super::Background;
use crate::Result;
use crate::backend::Measurement;
use crate::error::{Context, bad};
use csv::StringRecord;
use header::{Header, Role};
use numbers::Style;
use std::borrow::Cow;

/// Measurements, with all the cells of their rows.
pub struct Table {
    names: Vec<String>,
    /// All cells, row after row. Numbers in the `used` columns have a decimal point and no thousands marks.
    cells: StringRecord,
    /// The columns that were read as numbers.
    used: Vec<usize>,
    measurements: Vec<Measurement>,
    /// The running sums of alpha and of tau, to recognise a row of totals.
    ratio_sums: [f64; 2],
}

impl Table {
    /// The most bytes that a table may have.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Parses CSV or TSV. Errors give the line number.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(bad!("it exceeds the limit of 1 GiB for a table"));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            let line = line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
            return Err(bad!("line {line} is not UTF-8 text; save the table as CSV in UTF-8"));
        }
        let header = Header::find(&text)?;
        let text = header::without_comments(&text);
        let used: Vec<_> = header.roles.iter().map(|&(_, column)| column).collect();
        let mut style = Style::new(header.delimiter);
        // In a comma-separated table, only a quoted number can contain a comma.
        if header.delimiter != b',' || text.contains('"') {
            header.each_row(&text, |row| {
                used.iter().filter_map(|&column| row.get(column)).for_each(|cell| style.learn(cell.trim()));
                Ok(())
            })?;
        }

        let mut table = Self {
            names: header.names.clone(),
            cells: StringRecord::new(),
            used,
            measurements: vec![],
            ratio_sums: [0.0; 2],
        };
        header.each_row(&text, |row| table.push(&header, &style, row))?;
        Ok(table)
    }

    /// The measurement in each row.
    pub fn measurements(&self) -> &[Measurement] {
        &self.measurements
    }

    /// Whether this alpha, or 1 / alpha, equals the sum over the earlier rows, as in a row of totals.
    fn is_column_sum(&self, alpha: f64) -> bool {
        let is_sum = |(sum, value): (&f64, f64)| (sum / value - 1.0).abs() < 1e-3;
        self.measurements.len() > 1 && self.ratio_sums.iter().zip([alpha, alpha.recip()]).any(is_sum)
    }

    fn push(&mut self, header: &Header, style: &Style, row: &StringRecord) -> Result<()> {
        let width = self.names.len();
        // With too few or too many cells, there is no telling which column each cell belongs to.
        if !(width..=header.most_cells).contains(&row.len())
            || row.iter().skip(width).any(|cell| !cell.trim().is_empty())
        {
            return Err(bad!("it has {} cells, and the header has {width}", row.len()));
        }
        let mut values = [None; Role::COUNT];
        for (column, cell) in row.iter().take(width).enumerate() {
            let Some(&(role, _)) = header.roles.iter().find(|&&(_, own)| own == column) else {
                self.cells.push_field(cell);
                continue;
            };
            let (value, plain) = style.parse(cell.trim()).about(&self.names[column])?;
            values[role as usize] = Some(value);
            self.cells.push_field(&plain);
        }
        let [n_on, n_off, alpha, tau, estimate, error, model] = values;
        if let Some((alpha, tau)) = alpha.zip(tau).filter(|(alpha, tau)| (alpha * tau - 1.0).abs() > 1e-6) {
            return Err(bad!("alpha, {alpha}, is not 1 over tau, {tau}; keep one of the two columns"));
        }
        let background = Background::from_parts([n_off, alpha, tau, estimate, error, model]);
        let measurement = background.measurement(n_on.unwrap_or(0.0))?;
        for &(role, column) in &header.repeats {
            style
                .parse(row[column].trim())
                .map_or(Ok(()), |stated| require_agreement(role, stated, measurement))?;
        }
        let is_total = |label: &str| {
            ["total", "sum"].iter().any(|word| {
                label.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
            })
        };
        if is_total(&row[0]) && self.is_column_sum(measurement.alpha) {
            return Err(bad!(
                "it adds up the column of alpha or tau, which gives no measurement; delete the row"
            ));
        }
        self.ratio_sums =
            [self.ratio_sums[0] + measurement.alpha, self.ratio_sums[1] + measurement.alpha.recip()];
        self.measurements.push(measurement);
        Ok(())
    }
}

/// Fails if a redundant column disagrees with the measurement. The cell's `text` shows how far it was rounded.
fn require_agreement(role: Role, (stated, text): (f64, Cow<str>), measurement: Measurement) -> Result<()> {
    let Measurement { n_on, n_off, alpha } = measurement;
    let implied = match role {
        Role::NOn => n_on,
        Role::NOff => n_off,
        Role::Alpha => alpha,
        Role::Tau => alpha.recip(),
        Role::Background | Role::Model => alpha * n_off,
        Role::BackgroundError => alpha * n_off.sqrt(),
    };
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let decimals = digits.split_once('.').map_or_default(|(_, decimals)| decimals.len());
    let last_digit = 10_f64.powf(exponent.parse().unwrap_or(0.0) - decimals as f64);
    // Allow for rounding in the other columns too. Errors are usually rounded the most.
    let slack = if role == Role::Background { 0.02 } else { 0.05 };
    if (stated - implied).abs() <= last_digit / 2.0 + slack * implied {
        return Ok(());
    }
    Err(bad!(
        "{role} is {stated}, but the other columns make it {}; keep one way of giving the background",
        implied as f32
    ))
}

/// The line number, from 1, at this byte offset. Line breaks at the offset are skipped first.
fn line_at(text: &str, byte: usize) -> usize {
    let rest = text.get(byte..).unwrap_or_default().trim_start_matches(['\r', '\n']);
    let before = &text[..text.len() - rest.len()];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}
