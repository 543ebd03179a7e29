//! `skymap point`, `skymap coverage` and `skymap power`.

use super::calculator_report::{CoverageReport, PowerReport};
use super::{Answer, lists};
use crate::analysis::Job;
use crate::calculator::{self, Background, Study, Table, TableFormat};
use crate::distinct::distinct;
use crate::error::Context;
use crate::stats::Recipe;
use crate::target::{Staged, Target};
use crate::{Error, Observer, Result};
use clap::{ArgGroup, ValueEnum};
use std::io::Read;
use std::path::{Path, PathBuf};

pub const VALUES_HELP: &str = "\
VALUES is a number, a list such as 1,5,20, or a range FIRST:LAST[:COUNT] such as 0.5:1000:50. A range
has 50 values unless told, spaced evenly in the logarithm, or evenly if it starts at 0.";

#[derive(clap::Args)]
#[command(group(ArgGroup::new("estimate").args(["off", "background"])))]
#[command(group(ArgGroup::new("ratio").args(["alpha", "tau", "background_error"])))]
#[command(allow_negative_numbers = true)]
pub struct PointArguments {
    /// Counts in the on region
    #[arg(long, value_name = "N", required_unless_present = "table", requires_all = ["estimate", "ratio"])]
    on: Option<f64>,

    /// Counts in the off region
    #[arg(long, value_name = "N")]
    off: Option<f64>,

    /// On exposure over off exposure
    #[arg(long, value_name = "NUMBER")]
    alpha: Option<f64>,

    /// 1 / alpha, in place of --alpha
    #[arg(long, value_name = "NUMBER")]
    tau: Option<f64>,

    /// The estimate b = alpha x n_off, in place of --off
    #[arg(long, value_name = "B")]
    background: Option<f64>,

    /// Its error, in place of --alpha: tau = b / error² and n_off = b tau
    #[arg(long, value_name = "ERROR", conflicts_with = "off")]
    background_error: Option<f64>,

    /// In place of all the above, each row of a CSV or TSV file with columns n_on, n_off and alpha or tau. - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "estimate", "ratio"])]
    table: Option<PathBuf>,

    /// Write the table to this file, and not to standard output. A name that ends in .tsv gets tabs
    #[arg(short, long, value_name = "FILE", conflicts_with = "on")]
    output: Option<PathBuf>,

    /// Replace that file if it exists
    #[arg(long)]
    overwrite: bool,

    /// The recipes, separated by commas
    #[arg(long, alias = "recipe", value_name = "LIST", value_parser = lists::some_of::<Recipe>(), value_delimiter = ',', ignore_case = true, default_value = "all")]
    recipes: Vec<&'static [Recipe]>,

    /// The upper limit is this many sigma above the excess
    #[arg(long, value_name = "N", default_value_t = Job::LIMIT_SIGMA)]
    limit_sigma: f64,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("ratio").args(["alpha", "tau"]).required(true)))]
#[command(allow_negative_numbers = true)]
pub struct StudyArguments {
    /// The true mean background in the on region
    #[arg(long, value_name = "VALUES", value_parser = lists::values)]
    background: lists::Values,

    /// Off exposure over on exposure
    #[arg(long, value_name = "VALUES", value_parser = lists::values)]
    tau: Option<lists::Values>,

    /// 1 / tau, in place of --tau
    #[arg(long, value_name = "VALUES", value_parser = lists::values)]
    alpha: Option<lists::Values>,

    /// The significance that is claimed
    #[arg(long, value_name = "VALUES", value_parser = lists::values, default_value = "5")]
    claim: lists::Values,

    /// The recipes, separated by commas [default: all for coverage, and z_bi,z_pl for power]
    #[arg(long, alias = "recipe", value_name = "LIST", value_parser = lists::some_of::<Recipe>(), value_delimiter = ',', ignore_case = true)]
    recipes: Vec<&'static [Recipe]>,

    /// Draw the result
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,

    /// Replace the picture if it exists
    #[arg(long)]
    overwrite: bool,
}

#[derive(clap::Args)]
pub struct PowerArguments {
    /// The true mean signal in the on region. Without it, only the signal that is needed is found
    #[arg(long, value_name = "VALUES", value_parser = lists::values)]
    signal: Option<lists::Values>,

    /// Find the signal and the exposure that have these chances of reaching the claim
    #[arg(long, value_name = "VALUES", value_parser = lists::values, default_value = "0.5,0.9")]
    power: lists::Values,

    #[command(flatten)]
    study: StudyArguments,
}

impl PointArguments {
    pub fn run(self, json: bool, observer: &dyn Observer) -> Result<Answer> {
        let recipes = distinct(self.recipes.concat());
        if let Some(path) = &self.table {
            return self.run_table(path, &recipes, json, observer);
        }
        let background =
            Background::from_parts([self.off, self.alpha, self.tau, self.background, self.background_error]);
        calculator::point(self.on.unwrap_or(f64::NAN), background, &recipes, self.limit_sigma)
            .map(Answer::Point)
    }

    fn run_table(
        &self,
        path: &Path,
        recipes: &[Recipe],
        json: bool,
        observer: &dyn Observer,
    ) -> Result<Answer> {
        let target =
            self.output.as_ref().map(|output| Target::check(output, self.overwrite, [path])).transpose()?;
        let input: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path).about(path.display())?)
        };
        let mut bytes = vec![];
        input.take(Table::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).about(path.display())?;
        let table = Table::parse(&bytes).about(path.display())?;
        let format = match &target {
            None if json => TableFormat::Json,
            Some(target) if target.ends_with(".tsv") => TableFormat::Tsv,
            _ => TableFormat::Csv,
        };
        drop(bytes);
        let Some(target) = target else {
            let mut text = vec![];
            table.evaluate(recipes, self.limit_sigma, format, observer, &mut text)?;
            return Ok(Answer::Bytes(text));
        };
        let staged = target.stage()?;
        table.evaluate(recipes, self.limit_sigma, format, observer, staged.file()).about(&target)?;
        Staged::publish(vec![staged])?;
        let note =
            serde_json::json!({ "output": target.to_string(), "rows_written": table.measurements().len() });
        Ok(Answer::Bytes(if json { format!("{note}\n").into_bytes() } else { vec![] }))
    }
}

impl StudyArguments {
    fn study(&self, default_recipes: &[Recipe]) -> Result<(Study, Option<Target>)> {
        let from_alphas = self.alpha.iter().flat_map(|alphas| alphas.0.iter().map(|alpha| alpha.recip()));
        let study = Study {
            recipes: if self.recipes.is_empty() {
                default_recipes.into()
            } else {
                distinct(self.recipes.concat())
            },
            backgrounds: self.background.0.clone(),
            taus: self.tau.iter().flat_map(|taus| taus.0.clone()).chain(from_alphas).collect(),
            claims: self.claim.0.clone(),
        };
        let target = self.plot.as_ref().map(|path| Target::check(path, self.overwrite, [])?.for_png());
        Ok((study, target.transpose()?))
    }

    pub fn coverage(self, observer: &dyn Observer) -> Result<CoverageReport> {
        let (study, target) = self.study(Recipe::value_variants())?;
        let results = calculator::coverage(&study, observer)?;
        target.map_or(Ok(()), |target| {
            publish(&target, &calculator::coverage_png(&study, &results, observer)?)
        })?;
        Ok(CoverageReport { results })
    }
}

impl PowerArguments {
    pub fn run(self, observer: &dyn Observer) -> Result<PowerReport> {
        let (study, target) = self.study.study(&Recipe::RECOMMENDED)?;
        let (signals, powers) = (self.signal.map(|signals| signals.0).unwrap_or_default(), self.power.0);
        let picture = target
            .map(|target| {
                Ok::<_, Error>((target, calculator::power_png(&study, &signals, &powers, observer)?))
            })
            .transpose()?;
        let needed = calculator::needed(&study, &signals, &powers, observer)?;
        let results = calculator::power(&study, &signals, observer)?;
        picture.map_or(Ok(()), |(target, png)| publish(&target, &png))?;
        Ok(PowerReport::new(results, needed, signals))
    }
}

fn publish(target: &Target, bytes: &[u8]) -> Result<()> {
    Staged::publish(vec![target.stage_with(|out| out.write_all(bytes))?])
}
