//! Options that take a list.

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

/// In order of first mention. For short lists.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = vec![];
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// The choices that a word stands for: one by its name, or `all`.
pub fn named<T: ValueEnum>(word: &str) -> Option<&'static [T]> {
    let all = T::value_variants();
    let one =
        all.iter().find(|choice| choice.to_possible_value().is_some_and(|value| value.matches(word, true)));
    one.map(std::slice::from_ref).or(word.eq_ignore_ascii_case("all").then_some(all))
}

/// [`named`] for the command, whose help lists the words.
pub fn some_of<T: ValueEnum + Send + Sync + 'static>() -> impl TypedValueParser<Value = &'static [T]> {
    let names = T::value_variants().iter().filter_map(T::to_possible_value);
    let all = PossibleValue::new("all").help("Every one of these");
    PossibleValuesParser::new(names.chain([all])).map(|word| named(&word).unwrap_or_default())
}

/// `None` if there are no values.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(values[values.len().checked_sub(1)? / 2].midpoint(values[values.len() / 2]))
}
