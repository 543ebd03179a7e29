//! Options for coverage and power, shared by the command and Python. Field comments are the command's help.

use super::report::{CoverageReport, PowerReport};
use super::{Study, coverage, coverage_png, needed, power, power_png, spaced};
use crate::job::one_of;
use crate::lists::{self, distinct};
use crate::observer::Control;
use crate::output_file::{OutputFile, Staged};
use crate::stats::Recipe;
use crate::{Error, Observer, Result};
use clap::ValueEnum;
use std::path::PathBuf;

pub const VALUES_HELP: &str = "\
VALUES is a number, a list such as 1,5,20, or a range FIRST:LAST[:COUNT] such as 0.5:1000:50. A range
has 50 values unless told, spaced evenly in the logarithm, or evenly if it starts at 0.";

const DEFAULT_COUNT: usize = 50;
const MAX_RANGE_LEN: usize = 10_000;

#[derive(Clone)]
pub struct Values(pub Vec<f64>);

/// Parses numbers and `FIRST:LAST[:COUNT]` ranges, separated by commas.
pub fn parse_values(typed: &str) -> Result<Values, &'static str> {
    const HINT: &str =
        "write a number, a list such as 1,5,20, or a range such as 0.5:1000:50 with 2 to 10000 values";
    let number = |text: &str| text.trim().parse::<f64>().map_err(|_| HINT);
    let part = |text: &str| match text.split(':').collect::<Vec<_>>()[..] {
        [only] => Ok(vec![number(only)?]),
        [first, last] => Ok(spaced([number(first)?, number(last)?], DEFAULT_COUNT)),
        [first, last, count] => match count.trim().parse() {
            Ok(count @ 2..=MAX_RANGE_LEN) => Ok(spaced([number(first)?, number(last)?], count)),
            _ => Err(HINT),
        },
        _ => Err(HINT),
    };
    Ok(Values(typed.split(',').map(part).collect::<Result<Vec<_>, _>>()?.concat()))
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct StudyOptions {
    /// The true mean background in the on region
    #[arg(long, value_name = "VALUES", value_parser = parse_values)]
    pub background: Values,

    /// Off exposure divided by on exposure
    #[arg(long, value_name = "VALUES", value_parser = parse_values)]
    pub tau: Option<Values>,

    /// 1 / tau, in place of --tau
    #[arg(long, value_name = "VALUES", value_parser = parse_values)]
    pub alpha: Option<Values>,

    /// The significance to reach, in sigma
    #[arg(long, value_name = "VALUES", value_parser = parse_values, default_value = StudyOptions::CLAIM)]
    pub claim: Values,

    /// Significance formulas, separated by commas [default: all for coverage, and z_bi,z_pl for power]
    #[arg(long, alias = "recipe", value_name = "LIST", value_parser = lists::some_of::<Recipe>(), value_delimiter = ',', ignore_case = true)]
    pub recipes: Vec<&'static [Recipe]>,

    /// Plot the result in this PNG file
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,

    /// Replace the --plot file if it exists
    #[arg(long)]
    pub overwrite: bool,
}

#[derive(clap::Args)]
pub struct PowerOptions {
    /// The true mean signal in the on region. If omitted, only the signal needed for --power is reported
    #[arg(long, value_name = "VALUES", value_parser = parse_values)]
    pub signal: Option<Values>,

    /// Chances of reaching the claim, between 0 and 1; reports the signal and exposure needed for each
    #[arg(long, value_name = "VALUES", value_parser = parse_values, default_value = PowerOptions::POWERS)]
    pub power: Values,

    #[command(flatten)]
    pub study: StudyOptions,
}

impl StudyOptions {
    pub const CLAIM: &str = "5";

    fn study(&self, default_recipes: &[Recipe]) -> Result<(Study, Option<OutputFile>)> {
        let from_alphas =
            self.alpha.as_ref().map(|alphas| alphas.0.iter().map(|alpha| alpha.recip()).collect());
        let study = Study {
            recipes: if self.recipes.is_empty() {
                default_recipes.into()
            } else {
                distinct(self.recipes.concat())
            },
            backgrounds: self.background.0.clone(),
            taus: one_of([("`tau`", self.tau.clone().map(|taus| taus.0)), ("`alpha`", from_alphas)])?,
            claims: self.claim.0.clone(),
        };
        let output = self.plot.as_ref().map(|path| OutputFile::check(path, self.overwrite, [])?.for_png());
        Ok((study, output.transpose()?))
    }

    pub fn coverage(self, observer: &dyn Observer) -> Result<CoverageReport> {
        let (study, output) = self.study(Recipe::value_variants())?;
        let results = coverage(&study, observer)?;
        output.map_or(Ok(()), |output| publish(&output, &coverage_png(&study, &results, observer)?))?;
        Ok(CoverageReport { results })
    }
}

impl PowerOptions {
    pub const POWERS: &str = "0.5,0.9";

    pub fn run(self, observer: &dyn Observer) -> Result<PowerReport> {
        let (study, output) = self.study.study(&Recipe::RECOMMENDED)?;
        let (signals, powers) = (self.signal.map_or_default(|signals| signals.0), self.power.0);
        let picture = output
            .map(|output| Ok::<_, Error>((output, power_png(&study, &signals, &powers, observer)?)))
            .transpose()?;
        let needed = needed(&study, &signals, &powers, observer)?;
        let results = power(&study, &signals, observer)?;
        picture.map_or(Ok(()), |(output, png)| publish(&output, &png))?;
        Ok(PowerReport::new(results, needed, signals))
    }
}

fn publish(output: &OutputFile, bytes: &[u8]) -> Result<()> {
    Staged::publish(vec![output.stage_with(Control::SILENT, |out| Ok(out.write_all(bytes)?))?])
}
