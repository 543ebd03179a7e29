//! The arguments as typed.

use crate::Result;
use crate::analysis::{Alpha, Counts, Factor, Job, MapSpec, Off, Planes, Quantity};
use crate::backend::Choice;
use crate::error::bad;
use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, ValueEnum};
use std::num::NonZeroUsize;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
A MAP is a FITS file, plain or compressed, with an image, a cube or a HEALPix table. Where a file
holds several, choose one as 'FILE[HDU]' by name or number, or as 'FILE[HDU][COLUMN]'.

Examples:
  skymap --on on.fits --off off.fits --alpha 0.2
  skymap --dataset crab.fits.gz --sum-planes --maps all -o crab-significance.fits

Exit status: 0 done, 1 bad input or a failure, 2 bad usage, 3 --verify found a mismatch.";

/// Significance maps from on and off counts: Li & Ma's Z_PL and the exact binomial Z_Bi
#[derive(clap::Parser)]
#[command(name = "skymap", version, after_help = AFTER_HELP, max_term_width = 100)]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    args_conflicts_with_subcommands = true
)]
#[command(
    override_usage = "skymap --on <MAP> --off <MAP> --alpha <NUMBER|MAP> [OPTIONS]\n       skymap --dataset <FILE> [OPTIONS]\n       skymap devices"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Print one JSON document in place of the summary
    #[arg(long, global = true)]
    pub json: bool,

    #[command(flatten)]
    pub job: JobArguments,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the GPU adapters and the CPU's instruction sets
    Devices,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("any_off").args(["off", "background"])))]
#[command(group(ArgGroup::new("any_alpha").args(["alpha", "tau", "acceptance_on"])))]
#[command(next_help_heading = "Input")]
pub struct JobArguments {
    /// Counts in the on region
    #[arg(long, value_name = "MAP", value_parser = map(), required_unless_present = "dataset", requires_all = ["any_off", "any_alpha"])]
    on: Option<MapSpec>,

    /// Counts in the off region
    #[arg(long, value_name = "MAP", value_parser = map())]
    off: Option<MapSpec>,

    /// alpha x n_off in place of --off, as HAWC and IceCube store it
    #[arg(long, value_name = "MAP", value_parser = map())]
    background: Option<MapSpec>,

    /// On exposure over off exposure
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    alpha: Option<Factor>,

    /// 1 / alpha, in place of --alpha
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    tau: Option<Factor>,

    /// With --acceptance-off, alpha as a ratio
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true, requires = "acceptance_off")]
    acceptance_on: Option<Factor>,

    /// The denominator of that ratio
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true, requires = "acceptance_on", conflicts_with_all = ["alpha", "tau"])]
    acceptance_off: Option<Factor>,

    /// A gammapy MapDatasetOnOff, in place of all the above
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "any_off", "any_alpha", "acceptance_off"])]
    dataset: Option<PathBuf>,

    /// Non-zero is data; zero is no data
    #[arg(long, value_name = "MAP", value_parser = map())]
    mask: Option<MapSpec>,

    /// First add up a cube's planes: all, or A to B counted from 1
    #[arg(long, value_name = "A-B", value_parser = planes, num_args = 0..=1, default_missing_value = "all")]
    sum_planes: Option<Planes>,

    /// The FITS file to write
    #[arg(short, long, value_name = "FILE", default_value = "significance.fits", help_heading = "Output")]
    output: PathBuf,

    /// Replace the output if it exists
    #[arg(long, help_heading = "Output")]
    overwrite: bool,

    /// The maps to write, separated by commas
    #[arg(long, value_name = "LIST", value_parser = quantities(), value_delimiter = ',', ignore_case = true, default_value = "z_pl,z_bi", help_heading = "Output")]
    maps: Vec<&'static [Quantity]>,

    /// What computes the significances
    #[arg(long, value_enum, default_value_t, help_heading = "Computing")]
    backend: Choice,

    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Computing")]
    threads: Option<NonZeroUsize>,

    /// Recompute every pixel with the f64 reference and report the largest difference
    #[arg(long, help_heading = "Computing")]
    verify: bool,
}

impl JobArguments {
    pub fn into_job(self) -> Result<Job> {
        let acceptances =
            self.acceptance_on.zip(self.acceptance_off).map(|(on, off)| Alpha::Acceptances(on, off));
        let alpha = self.alpha.map(Alpha::Alpha).or(self.tau.map(Alpha::Tau)).or(acceptances).map(Box::new);
        let off = self.off.map(Off::Counts).or(self.background.map(Off::Background));
        let maps = self.on.zip(off).zip(alpha).map(|((on, off), alpha)| Counts::Maps { on, off, alpha });
        let counts = self
            .dataset
            .map(Counts::Dataset)
            .or(maps)
            .ok_or_else(|| bad!("give --on, --off and --alpha, or --dataset"))?;
        Ok(Job {
            counts,
            mask: self.mask,
            sum_planes: self.sum_planes,
            maps: self.maps.concat(),
            output: self.output,
            overwrite: self.overwrite,
            backend: self.backend,
            threads: self.threads.unwrap_or_else(crate::parallel::cores),
            verify: self.verify,
        })
    }
}

fn map() -> impl TypedValueParser<Value = MapSpec> {
    OsStringValueParser::new().try_map(|typed| {
        if typed.is_empty() { Err("the file name is empty") } else { Ok(MapSpec::parse(typed)) }
    })
}

fn factor() -> impl TypedValueParser<Value = Factor> {
    map().try_map(|spec| {
        let typed = spec.to_string();
        let looks_numeric = typed.chars().all(|character| "0123456789.,+-/:% ".contains(character));
        match typed.trim().parse() {
            Ok(number) => Ok(Factor::Number(number)),
            Err(_) if looks_numeric && !spec.path.exists() => {
                Err("write a number such as 0.2, or a map's file name")
            }
            Err(_) => Ok(Factor::Map(spec)),
        }
    })
}

fn planes(typed: &str) -> Result<Planes, &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    match (first.trim().parse(), last.trim().parse()) {
        _ if typed == "all" => Ok(Planes::All),
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Planes::Range(first..=last)),
        _ => Err("write the first and the last plane, counted from 1, such as 2-5"),
    }
}

fn quantities() -> impl TypedValueParser<Value = &'static [Quantity]> {
    let all = Quantity::value_variants();
    let names = all
        .iter()
        .filter_map(Quantity::to_possible_value)
        .chain([PossibleValue::new("all").help("Every one of these")]);
    PossibleValuesParser::new(names).map(move |name| {
        all.iter()
            .find(|quantity| quantity.to_string().eq_ignore_ascii_case(&name))
            .map_or(all, std::slice::from_ref)
    })
}
