//! Numbers as spreadsheets write them. `1,234` and `1.234` can each mean two things, so the rest of the
//! table has to show which mark is its decimal one.

use crate::Result;
use crate::error::bad;
use std::borrow::Cow;

/// Characters that can only be thousands separators.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub(super) struct Style {
    /// Whether some number has shown that the decimal mark is a point; `comma` likewise.
    point: bool,
    comma: bool,
    /// Whether a point may mark thousands. Locales that write so do not separate cells by commas.
    doubts_points: bool,
}

/// Whether the text is digits in groups of three, separated by any of `marks`.
fn is_grouped(text: &str, marks: &[char]) -> bool {
    let mut groups = text.split(marks);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups.next().is_some_and(|first| {
        (1..=3).contains(&first.len())
            && first.len() < text.len()
            && !first.starts_with('0')
            && is_digits(first)
    }) && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// The mark that must be the decimal one, if the text shows it.
fn decimal_mark(text: &str) -> Option<char> {
    let last = char::from(text.bytes().rfind(|byte| matches!(byte, b'.' | b','))?);
    match is_grouped(text, &[last]) {
        false => Some(last),
        true => (text.matches(last).count() > 1).then_some(if last == '.' { ',' } else { '.' }),
    }
}

impl Style {
    pub fn new(delimiter: u8) -> Self {
        Self { point: false, comma: false, doubts_points: delimiter != b',' }
    }

    pub fn learn(&mut self, text: &str) {
        let mark = decimal_mark(text);
        self.point |= mark == Some('.');
        self.comma |= mark == Some(',');
    }

    /// The value, and its text with a decimal point and no thousands marks.
    pub fn parse<'a>(&self, text: &'a str) -> Result<(f64, Cow<'a, str>)> {
        let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
        let trusts_points = !self.comma && (self.point || !self.doubts_points);
        if let Some(value) = finite(text).filter(|_| trusts_points || !text.contains('.')) {
            return Ok((value, text.into()));
        }
        let mark = match decimal_mark(text) {
            Some(mark) => mark,
            None if self.point != self.comma => {
                if self.point {
                    '.'
                } else {
                    ','
                }
            }
            None if text.contains(['.', ',']) => {
                return Err(bad!(
                    "{text} may have decimals or thousands; write it without a thousands mark, or with a fourth decimal"
                ));
            }
            None => '.',
        };
        let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
        let thousands = [&SPACERS[..], &[if mark == '.' { ',' } else { '.' }]].concat();
        let whole =
            if is_grouped(whole, &thousands) { whole.replace(&thousands[..], "") } else { whole.into() };
        let plain = whole + &fraction.replacen(mark, ".", 1);
        match finite(&plain) {
            Some(value) => Ok((value, plain.into())),
            None if text.is_empty() => Err(bad!("the cell is empty")),
            None => Err(bad!("'{}' is not a number", text.chars().take(40).collect::<String>())),
        }
    }
}
