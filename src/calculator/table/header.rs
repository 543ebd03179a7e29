//! Finding a table's header, its separator and its columns.

use super::line_at;
use crate::Result;
use crate::error::bad;
use csv::StringRecord;

/// The header may follow so many lines of titles and comments.
const MAX_TITLE_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Role {
    NOn,
    NOff,
    Alpha,
    Tau,
    Background,
    BackgroundError,
}

impl Role {
    pub const COUNT: usize = 6;

    /// Case, spaces, punctuation and a unit in brackets do not count.
    fn of(name: &str) -> Option<Self> {
        let name = name.split(['(', '[']).next().unwrap_or_default().to_lowercase();
        let is_ratio = name.contains(['/', '*', '^', '%']);
        match name.chars().filter(|character| character.is_alphanumeric()).collect::<String>().as_str() {
            _ if is_ratio => None,
            "non" | "on" | "oncounts" | "countson" => Some(Self::NOn),
            "noff" | "off" | "offcounts" | "countsoff" => Some(Self::NOff),
            "alpha" | "α" => Some(Self::Alpha),
            "tau" | "τ" => Some(Self::Tau),
            "background" => Some(Self::Background),
            "backgrounderror" => Some(Self::BackgroundError),
            _ => None,
        }
    }
}

pub(super) struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// Those that are used, with their columns.
    pub roles: Vec<(Role, usize)>,
    /// Its own first byte in the text.
    start: usize,
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// Columns that are lined up by spaces have no empty cells.
fn tidy(row: &mut StringRecord, delimiter: u8) {
    if delimiter == b' ' {
        *row = row.iter().filter(|cell| !cell.is_empty()).collect();
    }
}

impl Header {
    pub fn find(text: &str) -> Result<Self> {
        let lines = text
            .split_inclusive(['\r', '\n'])
            .scan(0, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
        let mut fault = None;
        for (start, _) in lines.filter(|(_, line)| !line.trim().is_empty()).take(MAX_TITLE_LINES) {
            for delimiter in *b",\t;| " {
                let Some(Ok(mut row)) = reader(&text[start..], delimiter).into_records().next() else {
                    continue;
                };
                tidy(&mut row, delimiter);
                match Self::new(&row, delimiter, start) {
                    // A title may use the same words, so a header between spaces must have nothing like a title's.
                    Ok(Some(header)) if delimiter != b' ' || header.fits_next_row(text) => return Ok(header),
                    Err(error) if delimiter != b' ' => {
                        _ = fault.get_or_insert(bad!("line {}: {error}", line_at(text, start)))
                    }
                    _ => {}
                }
            }
        }
        Err(fault.unwrap_or_else(|| bad!("no line names the columns n_on, n_off and alpha or tau")))
    }

    /// `None` if the row does not name n_on.
    fn new(row: &StringRecord, delimiter: u8, start: usize) -> Result<Option<Self>> {
        let mut roles: Vec<_> =
            row.iter().enumerate().filter_map(|(column, name)| Some((Role::of(name)?, column))).collect();
        let count =
            |roles: &[(Role, usize)], wanted| roles.iter().filter(|&&(role, _)| role == wanted).count();
        let has = |wanted| count(&roles, wanted) > 0;
        let wanted: &[Role] = match (
            has(Role::NOff),
            has(Role::Alpha) || has(Role::Tau),
            has(Role::Background) && has(Role::BackgroundError),
        ) {
            _ if !has(Role::NOn) || row.len() < 2 => return Ok(None),
            (true, true, _) => &[Role::NOn, Role::NOff, Role::Alpha, Role::Tau],
            (.., true) => &[Role::NOn, Role::Background, Role::BackgroundError],
            (true, ..) => return Err(bad!("there is no column alpha or tau")),
            _ => return Err(bad!("there is no column n_off, nor background and background_error")),
        };
        roles.retain(|(role, _)| wanted.contains(role));
        if let Some(role) = wanted.iter().find(|&&role| count(&roles, role) > 1) {
            return Err(bad!("several columns are named {role}"));
        }
        let mut names: Vec<String> = row.iter().map(|name| name.trim().into()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Ok(Some(Self { delimiter, names, roles, start }))
    }

    fn fits_next_row(&self, text: &str) -> bool {
        reader(&text[self.start..], self.delimiter).into_records().nth(1).and_then(Result::ok).is_some_and(
            |mut row| {
                tidy(&mut row, self.delimiter);
                row.len() == self.names.len()
                    && self.roles.iter().all(|&(_, column)| row[column].parse::<f64>().is_ok())
            },
        )
    }

    /// Skips empty rows, the header itself wherever it stands, and comments.
    pub fn each_row(&self, text: &str, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let (mut reader, mut row) = (reader(&text[self.start..], self.delimiter), StringRecord::new());
        loop {
            let byte = self.start + reader.position().byte() as usize;
            if !reader.read_record(&mut row).map_err(|error| bad!("{error}"))? {
                return Ok(());
            }
            tidy(&mut row, self.delimiter);
            let is_header = self
                .roles
                .iter()
                .all(|&(_, column)| row.get(column).map(str::trim) == Some(&self.names[column]));
            let has_number = |&(_, column): &(Role, usize)| {
                row.get(column).is_some_and(|cell| cell.trim().starts_with(char::is_numeric))
            };
            let is_comment =
                row.get(0).is_some_and(|cell| cell.starts_with('#')) && !self.roles.iter().all(has_number);
            if !is_header && !is_comment && row.iter().any(|cell| !cell.trim().is_empty()) {
                visit(&row).map_err(|error| bad!("line {}: {error}", line_at(text, byte)))?;
            }
        }
    }
}
