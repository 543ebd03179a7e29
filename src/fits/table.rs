//! The columns of a binary table.

use super::encoding::{Encoding, Format};
use super::{Array, Card, FitsFile, Hdu};
use crate::Result;
use crate::error::{bad, try_resize};
use std::fmt::Display;

pub struct Table {
    pub rows: usize,
    pub(super) row_bytes: usize,
    pub columns: Vec<Column>,
}

pub struct Column {
    /// `TTYPE`, in capitals.
    pub name: String,
    pub unit: String,
    /// The number of values in all rows together.
    pub len: usize,
    /// From 1, as in the keywords that describe it.
    pub number: usize,
    /// Of the table's data in the file.
    start: u64,
    form: String,
    /// The column's byte offset within a row.
    pub(super) offset: usize,
    array: Option<Array>,
}

impl Table {
    pub fn new(hdu: &Hdu) -> Result<Self> {
        let header = &hdu.header;
        let (&[row_bytes, rows], Some(8)) = (&header.axes("NAXIS")?[..], header.integer("BITPIX")?) else {
            return Err(bad!("a table must have BITPIX = 8 and NAXIS = 2"));
        };
        let mut columns = vec![];
        let mut offset = 0_usize;
        for number in 1..=header.size("TFIELDS", None)? {
            let keyword = |stem: &str| format!("{stem}{number}");
            let form = header.word(&keyword("TFORM"));
            let (repeat, code, bytes) =
                parse_form(&form).ok_or_else(|| bad!("TFORM{number} = '{form}' is no column format"))?;
            let end = offset.checked_add(bytes).filter(|&end| end <= row_bytes);
            let end = end.ok_or_else(|| bad!("the table's columns are wider than its rows"))?;
            let keywords = ["TSCAL", "TZERO", "TNULL"].map(keyword);
            let array = |format| -> Result<Array> {
                let encoding = Encoding::new(format, header, keywords.each_ref().map(String::as_str))?;
                let start = hdu.data_start + offset as u64;
                let is_alone = bytes == row_bytes;
                Ok(if is_alone {
                    Array::contiguous(start, encoding)
                } else {
                    Array { start, repeat, row_bytes, encoding }
                })
            };
            columns.push(Column {
                name: header.word(&keyword("TTYPE")),
                unit: header.text(&keyword("TUNIT")).unwrap_or_default(),
                len: rows.saturating_mul(repeat),
                number,
                start: hdu.data_start,
                form,
                offset,
                array: number_format(code).filter(|_| repeat > 0).map(array).transpose()?,
            });
            offset = end;
        }
        if offset != row_bytes {
            return Err(bad!("the table's columns are narrower than its rows"));
        }
        Ok(Self { rows, row_bytes, columns })
    }

    /// The structural header cards of a table whose columns have these names and `TFORM`s.
    pub fn cards(columns: &[(String, impl Display)], rows: usize) -> Vec<Card> {
        let row_bytes = columns
            .iter()
            .filter_map(|(_, form)| parse_form(&form.to_string()))
            .map(|(.., bytes)| bytes)
            .sum();
        let mut cards = vec![Card::word("XTENSION", "BINTABLE", "")];
        let sizes = [
            ("BITPIX", 8),
            ("NAXIS", 2),
            ("NAXIS1", row_bytes),
            ("NAXIS2", rows),
            ("PCOUNT", 0),
            ("GCOUNT", 1),
            ("TFIELDS", columns.len()),
        ];
        cards.extend(sizes.map(|(keyword, size)| Card::size(keyword, size)));
        for (number, (name, code)) in (1..).zip(columns) {
            cards.push(Card::word(&format!("TTYPE{number}"), name, ""));
            cards.push(Card::word(&format!("TFORM{number}"), &code.to_string(), ""));
        }
        cards
    }

    /// A column of text, without its padding.
    pub fn texts(&self, column: &Column, file: &FitsFile) -> Result<Vec<Vec<u8>>> {
        let Some((_, 'A', width)) = parse_form(&column.form).filter(|&(.., width)| width > 0) else {
            return Err(bad!("column {} holds no text", column.name));
        };
        let mut data = vec![];
        file.bytes.read_exact_at(try_resize(&mut data, self.rows * self.row_bytes)?, column.start)?;
        let text = |row: &[u8]| {
            row[column.offset..][..width]
                .split(|&byte| byte == 0)
                .next()
                .unwrap_or_default()
                .trim_ascii()
                .to_vec()
        };
        Ok(data.chunks_exact(self.row_bytes).map(text).collect())
    }

    /// The first column with one of these names.
    pub fn column(&self, names: &[&str]) -> Option<&Column> {
        self.columns.iter().find(|column| names.iter().any(|name| column.name.eq_ignore_ascii_case(name)))
    }
}

impl Column {
    pub fn holds_numbers(&self) -> bool {
        self.array.is_some()
    }

    pub fn array(&self) -> Result<Array> {
        self.array.ok_or_else(|| bad!("column {} holds no plain numbers", self.name))
    }

    /// For a variable-length column, the sizes in bytes of a descriptor word and of an array element.
    pub(super) fn descriptor(&self) -> Option<(usize, usize)> {
        let mut codes = self.form.strip_prefix('1').unwrap_or(&self.form).chars();
        let word = [('P', 4), ('Q', 8)].into_iter().find(|&(code, _)| codes.as_str().starts_with(code))?.1;
        Some((word, number_format(codes.nth(1)?)?.bytes()))
    }

    /// The whole column.
    pub fn values(&self, file: &FitsFile) -> Result<Vec<f64>> {
        let mut values = vec![];
        Array::read(
            &[self.array()?],
            &*file.bytes,
            0..self.len,
            &mut vec![],
            try_resize(&mut values, self.len)?,
        )?;
        Ok(values)
    }
}

fn number_format(code: char) -> Option<Format> {
    Some(match code {
        'L' => Format::Logical,
        'B' => Format::U8,
        'I' => Format::I16,
        'J' => Format::I32,
        'K' => Format::I64,
        'E' => Format::F32,
        'D' => Format::F64,
        _ => return None,
    })
}

/// A `TFORM`'s repeat count, type code and width in bytes.
fn parse_form(form: &str) -> Option<(usize, char, usize)> {
    let (digits, rest) = form.split_at(form.find(|character: char| !character.is_ascii_digit())?);
    let repeat: usize = if digits.is_empty() { 1 } else { digits.parse().ok()? };
    let code = rest.chars().next()?;
    let bytes = match code {
        'X' => repeat.div_ceil(8),
        'A' => repeat,
        'C' | 'P' => repeat.checked_mul(8)?,
        'M' | 'Q' => repeat.checked_mul(16)?,
        _ => repeat.checked_mul(number_format(code)?.bytes())?,
    };
    Some((repeat, code, bytes))
}
