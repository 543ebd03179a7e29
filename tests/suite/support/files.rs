//! FITS files byte by byte, so that tests can write what a library would refuse to.

/// Cards as `KEY=value`, separated by semicolons.
pub const TAN: &str = "CTYPE1='RA---TAN'; CTYPE2='DEC--TAN'; CRVAL1=83.633333; CRVAL2=22.0145; CRPIX1=3.5; CRPIX2=2.5; CDELT1=-0.02; CDELT2=0.02";

#[derive(Clone)]
pub struct Hdu {
    cards: Vec<(String, String)>,
    pub data: Vec<u8>,
}

fn stored(bitpix: i32, value: f64) -> Vec<u8> {
    match bitpix {
        8 => vec![value as u8],
        16 => (value as i16).to_be_bytes().into(),
        32 => (value as i32).to_be_bytes().into(),
        64 => (value as i64).to_be_bytes().into(),
        -32 => (value as f32).to_be_bytes().into(),
        _ => value.to_be_bytes().into(),
    }
}

fn new(kind: &str, bitpix: i32, axes: &[usize], data: Vec<u8>) -> Hdu {
    let hdu = Hdu { cards: vec![], data }
        .with(&format!("XTENSION='{kind:8}'; BITPIX={bitpix}; NAXIS={}", axes.len()));
    (1..)
        .zip(axes)
        .fold(hdu, |hdu, (axis, len)| hdu.with(&format!("NAXIS{axis}={len}")))
        .with("PCOUNT=0; GCOUNT=1")
}

pub fn image(bitpix: i32, axes: &[usize], values: &[f64]) -> Hdu {
    new("IMAGE", bitpix, axes, values.iter().flat_map(|&value| stored(bitpix, value)).collect())
}

pub fn empty_primary() -> Hdu {
    image(8, &[], &[])
}

/// Each column has a name, a type code and all its values, which are spread evenly over the rows.
pub fn table(rows: usize, columns: &[(&str, char, &[f64])]) -> Hdu {
    let bitpix = |code| [8, 8, 16, 32, 64, -32, -64]["LBIJKED".find(code).unwrap()];
    let mut data = vec![];
    for row in 0..rows {
        for &(_, code, values) in columns {
            data.extend(
                values
                    .chunks(values.len() / rows)
                    .nth(row)
                    .unwrap()
                    .iter()
                    .flat_map(|&value| stored(bitpix(code), value)),
            );
        }
    }
    let hdu =
        new("BINTABLE", 8, &[data.len() / rows, rows], data).with(&format!("TFIELDS={}", columns.len()));
    (1..).zip(columns).fold(hdu, |hdu, (number, (name, code, values))| {
        hdu.with(&format!("TTYPE{number}='{name}'; TFORM{number}='{}{code}'", values.len() / rows))
    })
}

impl Hdu {
    /// Sets cards, or with `KEY=` removes them.
    pub fn with(mut self, cards: &str) -> Self {
        for (key, value) in cards.split(';').filter_map(|card| card.trim().split_once('=')) {
            match self.cards.iter_mut().find(|(existing, _)| existing == key) {
                Some(card) => card.1 = value.into(),
                None => self.cards.push((key.into(), value.into())),
            }
        }
        self.cards.retain(|(_, value)| !value.is_empty());
        self
    }

    pub fn file(hdus: &[Self]) -> Vec<u8> {
        let mut bytes = vec![];
        for (number, hdu) in hdus.iter().enumerate() {
            for (key, value) in &hdu.cards {
                let card = match (number, key.as_str()) {
                    (0, "XTENSION") => format!("SIMPLE  = {:>20}", "T"),
                    (0, "PCOUNT" | "GCOUNT") => continue,
                    _ if value.starts_with('\'') => format!("{key:8}= {value}"),
                    _ => format!("{key:8}= {value:>20}"),
                };
                bytes.extend(format!("{card:80}").bytes());
            }
            bytes.extend(b"END");
            bytes.resize(bytes.len().next_multiple_of(2880), b' ');
            bytes.extend(&hdu.data);
            bytes.resize(bytes.len().next_multiple_of(2880), 0);
        }
        bytes
    }
}
