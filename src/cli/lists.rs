//! Options that take several values.

use crate::calculator::spaced;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

const DEFAULT_COUNT: usize = 50;
const MAX_COUNT: usize = 10_000;

#[derive(Clone)]
pub struct Values(pub Vec<f64>);

/// Numbers and ranges, separated by commas.
pub fn values(typed: &str) -> Result<Values, &'static str> {
    const HINT: &str =
        "write a number, a list such as 1,5,20, or a range such as 0.5:1000:50 with 2 to 10000 values";
    let number = |text: &str| text.trim().parse::<f64>().map_err(|_| HINT);
    let part = |text: &str| match text.split(':').collect::<Vec<_>>()[..] {
        [only] => Ok(vec![number(only)?]),
        [first, last] => Ok(spaced([number(first)?, number(last)?], DEFAULT_COUNT)),
        [first, last, count] => match count.trim().parse() {
            Ok(count @ 2..=MAX_COUNT) => Ok(spaced([number(first)?, number(last)?], count)),
            _ => Err(HINT),
        },
        _ => Err(HINT),
    };
    Ok(Values(typed.split(',').map(part).collect::<Result<Vec<_>, _>>()?.concat()))
}

/// One variant by its name, or `all`.
pub fn some_of<T: ValueEnum + Send + Sync + 'static>() -> impl TypedValueParser<Value = &'static [T]> {
    let all = T::value_variants();
    let names = all
        .iter()
        .filter_map(T::to_possible_value)
        .chain([PossibleValue::new("all").help("Every one of these")]);
    PossibleValuesParser::new(names).map(move |name| {
        let is_named =
            |variant: &&T| variant.to_possible_value().is_some_and(|value| value.matches(&name, true));
        all.iter().find(is_named).map_or(all, std::slice::from_ref)
    })
}
