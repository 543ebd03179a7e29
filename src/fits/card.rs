//! One line of a header.

use std::fmt::Write;

pub const CARD_BYTES: usize = 80;

/// Always 80 printable ASCII characters.
#[derive(Clone, Debug)]
pub struct Card(String);

impl Card {
    /// Bytes that FITS forbids become spaces, and the keyword goes into capitals.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let printable =
            bytes.iter().map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { ' ' });
        let mut text: String = printable.chain(std::iter::repeat(' ')).take(CARD_BYTES).collect();
        text[..8].make_ascii_uppercase();
        Self(text)
    }

    fn new(keyword: &str, value: &str, comment: &str) -> Self {
        let separator = if comment.is_empty() { "" } else { " / " };
        Self::from_bytes(format!("{keyword:8}= {value:20}{separator}{comment}").as_bytes())
    }

    pub fn integer(keyword: &str, value: impl Into<i128>) -> Self {
        Self::new(keyword, &format!("{:20}", value.into()), "")
    }

    pub fn size(keyword: &str, value: usize) -> Self {
        Self::integer(keyword, value as u64)
    }

    /// A card for a float, with every digit needed to read the same f64 back.
    pub fn real(keyword: &str, value: f64, comment: &str) -> Self {
        let digits = format!("{value:?}").to_uppercase();
        let digits = if digits.contains('.') { digits } else { digits.replace('E', ".0E") };
        Self::new(keyword, &format!("{digits:>20}"), comment)
    }

    pub fn creator() -> Self {
        Self::word("CREATOR", concat!("skymap ", env!("CARGO_PKG_VERSION")), "")
    }

    pub fn yes(keyword: &str) -> Self {
        Self::new(keyword, &format!("{:>20}", "T"), "")
    }

    /// A string card. `value` is not escaped, so it must fit on one card and hold no quote.
    pub fn word(keyword: &str, value: &str, comment: &str) -> Self {
        Self::new(keyword, &format!("'{value:8}'"), comment)
    }

    /// Any bytes as text, over as many `CONTINUE` cards as it takes. What is not printable ASCII is
    /// written as `\xNN`.
    pub fn text(keyword: &str, value: &[u8], comment: &str) -> Vec<Self> {
        const ROOM: usize = CARD_BYTES - "KEYWORD = '&'".len() - 1;
        let mut pieces = vec![];
        let mut piece = String::new();
        for &byte in value {
            if piece.len() + r"\xNN".len() > ROOM {
                pieces.push(std::mem::take(&mut piece) + "&");
            }
            match byte {
                b'\'' => piece.push_str("''"),
                b' '..=b'~' => piece.push(char::from(byte)),
                _ => _ = write!(piece, "\\x{byte:02x}"),
            }
        }
        // A trailing `&` in the value would be read as a continuation mark, so end with an empty card.
        if piece.ends_with('&') {
            pieces.push(std::mem::take(&mut piece) + "&");
        }
        let mut cards: Vec<_> = pieces.iter().map(|piece| Self::word(keyword, piece, "")).collect();
        let fits = piece.len().max(18) + comment.len() + "KEYWORD = '' / ".len() <= CARD_BYTES;
        cards.push(Self::new(keyword, &format!("'{piece}'"), if fits { comment } else { "" }));
        for card in &mut cards[1..] {
            card.0.replace_range(..10, "CONTINUE  ");
        }
        cards
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn keyword(&self) -> &str {
        self.0[..8].trim_end()
    }

    /// The value without its quotes, comment and padding. `None` if the card has none.
    pub fn value(&self) -> Option<String> {
        let field = self.0[8..].strip_prefix('=')?.trim_start();
        let Some(quoted) = field.strip_prefix('\'') else {
            return field
                .split('/')
                .next()
                .map(str::trim)
                .filter(|value| !value.is_empty())
                .map(String::from);
        };
        let mut text = String::new();
        let mut characters = quoted.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '\'' && characters.next_if_eq(&'\'').is_none() {
                break;
            }
            text.push(character);
        }
        Some(text.trim().into())
    }
}
