//! Looking up a header's values.

use super::Card;
use crate::Result;
use crate::error::bad;
use std::collections::HashMap;

/// A value is parsed only when asked for, so a broken card that skymap does not need does no harm.
#[derive(Clone, Debug, Default)]
pub struct Header {
    cards: Vec<Card>,
    /// The index of the first card with each keyword. Later duplicates are ignored.
    first: HashMap<String, usize>,
}

impl Header {
    pub fn new(cards: Vec<Card>) -> Self {
        let first =
            cards.iter().enumerate().rev().map(|(index, card)| (card.keyword().into(), index)).collect();
        Self { cards, first }
    }

    /// The first card with each keyword, in header order.
    pub fn cards(&self) -> impl Iterator<Item = &Card> {
        let is_first = |&(index, card): &(usize, &Card)| self.first.get(card.keyword()) == Some(&index);
        self.cards.iter().enumerate().filter(is_first).map(|(_, card)| card)
    }

    /// Every card, including comments and duplicates.
    pub fn all_cards(&self) -> &[Card] {
        &self.cards
    }

    /// A keyword's value as text, or `None` if it is absent or blank.
    pub fn text(&self, keyword: &str) -> Option<String> {
        self.cards[*self.first.get(keyword)?].value().filter(|text| !text.is_empty())
    }

    /// The text in capitals, or "" if absent.
    pub fn word(&self, keyword: &str) -> String {
        self.text(keyword).unwrap_or_default().to_uppercase()
    }

    pub fn real(&self, keyword: &str) -> Result<Option<f64>> {
        self.parse(keyword, "a number", parse_real)
    }

    /// An equinox, which may be text that starts with J or B. `None` if it is no number.
    pub fn year(&self, keyword: &str) -> Option<f64> {
        parse_real(self.text(keyword)?.trim_start_matches(['J', 'B']))
    }

    pub fn integer(&self, keyword: &str) -> Result<Option<i64>> {
        self.parse(keyword, "a whole number", |text| {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
        })
    }

    /// A count or length, required unless there is a default.
    pub fn size(&self, keyword: &str, default: Option<usize>) -> Result<usize> {
        match self.integer(keyword)? {
            Some(value) => usize::try_from(value).map_err(|_| bad!("{keyword} = {value} is negative")),
            None => default.ok_or_else(|| bad!("the header lacks {keyword}")),
        }
    }

    /// The lengths that `NAXIS` or `ZNAXIS` and its numbered cards give.
    pub fn axes(&self, stem: &str) -> Result<Vec<usize>> {
        (1..=self.size(stem, None)?).map(|axis| self.size(&format!("{stem}{axis}"), None)).collect()
    }

    fn parse<T>(&self, keyword: &str, kind: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        self.text(keyword)
            .map(|text| parse(&text).ok_or_else(|| bad!("{keyword} = {text} is not {kind}")))
            .transpose()
    }
}

fn parse_real(text: &str) -> Option<f64> {
    text.replace(['D', 'd'], "E").parse().ok().filter(|value: &f64| value.is_finite())
}
