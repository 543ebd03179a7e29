//! `skymap point`.

use super::Answer;
use crate::calculator::{self, Background, Table, TableFormat};
use crate::error::Context;
use crate::job::Job;
use crate::lists::{self, distinct};
use crate::output_file::{OutputFile, Staged};
use crate::stats::Recipe;
use crate::{Observer, Result};
use clap::ArgGroup;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("estimate").args(["off", "background", "model"])))]
#[command(group(ArgGroup::new("ratio").args(["alpha", "tau", "background_error", "model"])))]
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

    /// The background estimate b = alpha x n_off, in place of --off
    #[arg(long, value_name = "B")]
    background: Option<f64>,

    /// The error on --background, in place of --alpha: tau = b / error² and n_off = b tau
    #[arg(long, value_name = "ERROR", conflicts_with = "off")]
    background_error: Option<f64>,

    /// The counts expected with no source, taken as exact, in place of --off and --alpha
    #[arg(long, value_name = "B")]
    model: Option<f64>,

    /// Evaluate each row of a CSV or TSV file with columns n_on, n_off and alpha or tau, in place of the options
    /// above. - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "estimate", "ratio"])]
    table: Option<PathBuf>,

    /// Write the table to this file, and not to standard output. A name that ends in .tsv gets tabs
    #[arg(short, long, value_name = "FILE", conflicts_with = "on")]
    output: Option<PathBuf>,

    /// Replace the output file if it exists
    #[arg(long)]
    overwrite: bool,

    /// The recipes (ways to compute the significance) to use, separated by commas
    #[arg(long, alias = "recipe", value_name = "LIST", value_parser = lists::some_of::<Recipe>(), value_delimiter = ',', ignore_case = true, default_value = "all")]
    recipes: Vec<&'static [Recipe]>,

    /// The confidence level of the upper limit, in sigma
    #[arg(long, value_name = "N", default_value_t = Job::LIMIT_SIGMA)]
    limit_sigma: f64,
}

impl PointArguments {
    pub fn run(self, json: bool, observer: &dyn Observer) -> Result<Answer> {
        let recipes = distinct(self.recipes.concat());
        if let Some(path) = &self.table {
            return self.run_table(path, &recipes, json, observer);
        }
        let background = Background::from_parts([
            self.off,
            self.alpha,
            self.tau,
            self.background,
            self.background_error,
            self.model,
        ]);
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
        let output = self
            .output
            .as_ref()
            .map(|output| OutputFile::check(output, self.overwrite, [path]))
            .transpose()?;
        let input: Box<dyn Read> = if path == "-" {
            Box::new(std::io::stdin())
        } else {
            Box::new(std::fs::File::open(path).about(path.display())?)
        };
        let mut bytes = vec![];
        input.take(Table::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).about(path.display())?;
        let table = Table::parse(&bytes).about(path.display())?;
        let format = match &output {
            None if json => TableFormat::Json,
            Some(output) if output.ends_with(".tsv") => TableFormat::Tsv,
            _ => TableFormat::Csv,
        };
        drop(bytes);
        let Some(output) = output else {
            let mut text = vec![];
            table.evaluate(recipes, self.limit_sigma, format, observer, &mut text)?;
            return Ok(Answer::Bytes(text));
        };
        let staged = output.stage()?;
        table.evaluate(recipes, self.limit_sigma, format, observer, &*staged.file).about(&output)?;
        Staged::publish(vec![staged])?;
        let note =
            serde_json::json!({ "output": output.to_string(), "rows_written": table.measurements().len() });
        Ok(Answer::Bytes(if json { format!("{note}\n").into_bytes() } else { vec![] }))
    }
}
