//! Finding a table's header, its separator and its columns.

use super::line_at;
use crate::Result;
use crate::error::bad;
use csv::StringRecord;
use std::borrow::Cow;

/// The most lines of titles and comments that may precede the header.
const MAX_TITLE_LINES: usize = 200;
/// Units in a column's name that leave its values unscaled. Any other, such as `rel` or `Hz`, may not.
const PLAIN_UNITS: &str = "count counts ct cts cnt cnts event events evt evts photon photons ph n no num number of \
                           raw total observed obs measured expected estimated abs absolute stat ratio none unitless \
                           dimensionless";

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Role {
    NOn,
    NOff,
    Alpha,
    Tau,
    Background,
    BackgroundError,
    Model,
}

impl Role {
    pub const COUNT: usize = 7;

    /// The role that a column's name indicates, and whether the name implies unscaled values.
    /// Matching ignores case, spaces, punctuation and a unit in brackets.
    fn of(name: &str) -> Option<(Self, bool)> {
        let name = name.to_lowercase();
        let (bare, unit) = name.split_once(['(', '[']).unwrap_or((&name, ""));
        let role =
            match bare.chars().filter(|character| character.is_alphanumeric()).collect::<String>().as_str() {
                "non" | "on" | "oncounts" | "countson" => Self::NOn,
                "noff" | "off" | "offcounts" | "countsoff" => Self::NOff,
                "alpha" | "α" => Self::Alpha,
                "tau" | "τ" => Self::Tau,
                "background" => Self::Background,
                "backgrounderror" => Self::BackgroundError,
                "model" => Self::Model,
                _ => return None,
            };
        let is_scaled =
            name.contains(|character: char| "/*^%‰×".contains(character) || character.is_numeric());
        let mut words = unit.split(|character: char| !character.is_alphabetic());
        Some((
            role,
            !is_scaled
                && words.all(|word| PLAIN_UNITS.split(' ').any(|plain| plain == word) || word.is_empty()),
        ))
    }
}

pub(super) struct Header {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The role and index of each column that the measurement is read from.
    pub roles: Vec<(Role, usize)>,
    /// Redundant columns, such as a background beside n_off and alpha. They must agree with those in `roles`.
    pub repeats: Vec<(Role, usize)>,
    /// The most cells that a row may have. Cells beyond the named columns must be empty.
    pub most_cells: usize,
    /// The byte offset just after the header's line.
    end: usize,
}

const DELIMITERS: [char; 5] = [',', '\t', ';', '|', ' '];

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// Drops the empty cells that runs of spaces produce in a space-separated table.
fn tidy(row: &mut StringRecord, delimiter: u8) {
    if delimiter == b' ' {
        *row = row.iter().filter(|cell| !cell.is_empty()).collect();
    }
}

/// Each line, with the byte offset of its end.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive(['\r', '\n']).scan(0, |end, line| {
        *end += line.len();
        Some((*end, line))
    })
}

/// Whether a line is a comment. `#1` may be a label and `#N/A` a spreadsheet's cell, so neither is.
fn is_comment(line: &str) -> bool {
    line.strip_prefix('#').is_some_and(|rest| rest.starts_with([' ', '#']) || rest.trim().is_empty())
}

fn has_numbers(line: &str) -> bool {
    line.split(DELIMITERS).filter(|cell| cell.trim().trim_matches('"').parse::<f64>().is_ok()).count() >= 2
}

/// Replaces comments by spaces, so that a quote in one opens no cell and byte offsets stay the same.
pub(super) fn without_comments(text: &str) -> Cow<'_, str> {
    if !text.contains('#') {
        return text.into();
    }
    let blank = |line: &str| {
        " ".repeat(line.trim_end_matches(['\r', '\n']).len())
            + line.trim_start_matches(|c| !matches!(c, '\r' | '\n'))
    };
    lines(text)
        .map(|(_, line)| if is_comment(line) { blank(line).into() } else { Cow::from(line) })
        .collect::<String>()
        .into()
}

impl Header {
    /// The header is the last line before the numbers that names the columns, since a title may name them too.
    /// The header may be commented out.
    pub fn find(text: &str) -> Result<Self> {
        let mut found = None;
        for (end, line) in lines(text).filter(|(_, line)| !line.trim().is_empty()).take(MAX_TITLE_LINES + 1) {
            let is_commented = is_comment(line);
            let candidates = DELIMITERS.iter().filter_map(|&delimiter| {
                let words = if is_commented { line.trim_start_matches(['#', ' ']) } else { line };
                let mut row = reader(words, delimiter as u8).into_records().next()?.ok()?;
                tidy(&mut row, delimiter as u8);
                // Split at spaces, a sentence can look like a header with a missing column, so ignore such errors.
                Self::new(&row, delimiter as u8, end)
                    .transpose()
                    .filter(|header| header.is_ok() || delimiter != ' ')
            });
            match candidates.min_by_key(Result::is_err) {
                Some(_) if is_commented && matches!(found, Some((Ok(_), false))) => {}
                Some(header) => {
                    found = Some((
                        header.map_err(|error| bad!("line {}: {error}", line_at(text, end - line.len()))),
                        is_commented,
                    ))
                }
                None if found.is_some() && !is_commented && has_numbers(line) => break,
                None => {}
            }
        }
        found.map_or_else(
            || Err(bad!("no line names the columns n_on, n_off and alpha or tau")),
            |(header, _)| header,
        )
    }

    /// `None` if the row does not name n_on.
    fn new(row: &StringRecord, delimiter: u8, end: usize) -> Result<Option<Self>> {
        let named = |wanted: bool| {
            let roles = row.iter().enumerate().filter_map(|(column, name)| Some((Role::of(name)?, column)));
            roles
                .filter(move |&((_, is_plain), _)| is_plain == wanted)
                .map(|((role, _), column)| (role, column))
        };
        let roles: Vec<_> = named(true).collect();
        let count =
            |roles: &[(Role, usize)], wanted| roles.iter().filter(|&&(role, _)| role == wanted).count();
        let has = |wanted| count(&roles, wanted) > 0;
        // The background's error is always needed: ignoring that column would overstate the significance.
        let is_needed = |role| match role {
            Role::NOn | Role::BackgroundError => true,
            Role::NOff | Role::Background | Role::Model => !has(Role::NOff) && !has(Role::Background),
            Role::Alpha | Role::Tau => !has(Role::Alpha) && !has(Role::Tau) && !has(Role::BackgroundError),
        };
        let is_header = row.len() > 1
            && (has(Role::NOn) || named(false).any(|(role, _)| role == Role::NOn) && !roles.is_empty());
        if let Some((role, column)) =
            named(false).find(|&(role, _)| is_header && !has(role) && is_needed(role))
        {
            return Err(bad!(
                "the unit of '{}' may change its meaning; give {role} unscaled, under that name",
                row[column].trim()
            ));
        }
        let wanted: &[Role] =
            match (has(Role::NOff), has(Role::Background), has(Role::Alpha) || has(Role::Tau)) {
                _ if !has(Role::NOn) || row.len() < 2 => return Ok(None),
                (true, _, true) => &[Role::NOn, Role::NOff, Role::Alpha, Role::Tau],
                (_, true, _) if has(Role::BackgroundError) => {
                    &[Role::NOn, Role::Background, Role::BackgroundError]
                }
                (_, true, true) => &[Role::NOn, Role::Background, Role::Alpha, Role::Tau],
                (false, false, false) if has(Role::Model) => &[Role::NOn, Role::Model],
                (false, false, _) => return Err(bad!("there is no column n_off or background")),
                _ => return Err(bad!("there is no column alpha or tau that holds them unscaled")),
            };
        let (roles, mut repeats): (Vec<_>, _) =
            roles.into_iter().partition(|(role, _)| wanted.contains(role));
        // Beside another background, a column named model is a label or a source's model.
        repeats.retain(|&(role, _)| role != Role::Model);
        if let Some(role) = wanted.iter().find(|&&role| count(&roles, role) > 1) {
            return Err(bad!("several columns are named {role}"));
        }
        let mut names: Vec<String> = row.iter().map(|name| name.trim().into()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        // A comma inside a number adds a cell. An empty last column would hide that, so limit the cells.
        let ends_with_number = roles.iter().any(|&(_, column)| column + 1 == names.len());
        let most_cells = if ends_with_number || delimiter != b',' { usize::MAX } else { row.len() };
        Ok(Some(Self { delimiter, names, roles, repeats, most_cells, end }))
    }

    /// Calls `visit` on each row, except empty ones and repeated headers. Pass `text` through `without_comments` first.
    pub fn each_row(&self, text: &str, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        let (mut reader, mut row) = (reader(&text[self.end..], self.delimiter), StringRecord::new());
        loop {
            let byte = self.end + reader.position().byte() as usize;
            if !reader.read_record(&mut row).map_err(|error| bad!("{error}"))? {
                return Ok(());
            }
            tidy(&mut row, self.delimiter);
            let is_header = self
                .roles
                .iter()
                .all(|&(_, column)| row.get(column).map(str::trim) == Some(&self.names[column]));
            let has_break = row.as_slice().bytes().any(|byte| matches!(byte, b'\r' | b'\n'));
            let outcome =
                if has_break && row.iter().any(|cell| cell.split(['\r', '\n']).skip(1).any(has_numbers)) {
                    Err(bad!("a quote opens here and takes in the next rows; close it or remove it"))
                } else if is_header || row.iter().all(|cell| cell.trim().is_empty()) {
                    Ok(())
                } else {
                    visit(&row)
                };
            outcome.map_err(|error| bad!("line {}: {error}", line_at(text, byte)))?;
        }
    }
}
