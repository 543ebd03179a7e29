//! The arguments as typed.

use crate::analysis::{
    Alpha, Counts, Factor, Frame, Iteration, Job, MapSpec, Off, OffPixels, Planes, Quantity, Radius, Ring,
    Trials,
};
use crate::backend::Choice;
use crate::selftest::Part;
use crate::{Error, Result};

use super::calculator::{PointArguments, PowerArguments, StudyArguments, VALUES_HELP};
use super::lists;
use clap::ArgGroup;
use clap::builder::{OsStringValueParser, TypedValueParser};
use std::num::NonZeroUsize;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
A MAP is a FITS file, plain or compressed, with an image, a cube or a HEALPix table. Where a file
holds several, choose one as 'FILE[HDU]' by name or number, or as 'FILE[HDU][COLUMN]'.

Examples:
  skymap --on on.fits --off off.fits --alpha 0.2
  skymap --on on.fits --off off.fits --alpha 0.2 --radius 0.1deg --sources spots.ecsv --plot map.png
  skymap --dataset crab.fits.gz --radius 0.1 --off-pixels ring --maps all -o crab.fits
  skymap --on on.fits --ring 0.5,0.8 --acceptance-on model.fits --radius 0.1 --exclude-above 5
  skymap --on on.fits --off off.fits --alpha 0.2 --radius 0.1 --trials 10000
  skymap point --on 4 --off 5 --tau 5

Exit status: 0 done, 1 bad input or a failure, 2 bad usage, 3 --verify found a mismatch.";

const NO_ACCEPTANCE: &str = "--ring needs --acceptance-on: a map of the background's shape, or 1 to declare it \
                             flat, which invents sources in a pointed telescope's data";

const DISCS: &str = "Discs and rings";
const TRIALS: &str = "Significance after trials";

/// Significance maps from on and off counts: Li & Ma's Z_PL and the exact binomial Z_Bi
#[derive(clap::Parser)]
#[command(name = "skymap", version, after_help = AFTER_HELP, max_term_width = 100)]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    args_conflicts_with_subcommands = true
)]
#[command(
    override_usage = "skymap --on <MAP> --off <MAP> --alpha <NUMBER|MAP> [OPTIONS]\n       skymap --on <MAP> --ring <R_IN,R_OUT> --acceptance-on <NUMBER|MAP> [OPTIONS]\n       skymap --dataset <FILE> [OPTIONS]\n       skymap <COMMAND> [OPTIONS]"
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
    /// Every recipe's significance for one measurement, or for each row of a table
    Point(PointArguments),
    /// What a claimed significance is really worth
    #[command(after_help = VALUES_HELP)]
    Coverage(StudyArguments),
    /// The chance that a signal reaches a claim, and the signal or exposure that is needed
    #[command(after_help = VALUES_HELP)]
    Power(PowerArguments),
    /// Show the GPU adapters and the CPU's instruction sets
    Devices,
    /// Check every shader against the f64 reference on the GPU at hand
    Selftest {
        /// Also time the GPU against the CPU: all parts, or these
        #[arg(long, value_name = "PARTS", value_parser = lists::some_of::<Part>(), value_delimiter = ',', num_args = 0..=1, default_missing_value = "all")]
        bench: Vec<&'static [Part]>,
    },
    /// Print a shell's completions, as in: source <(skymap completions bash)
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, as in: skymap man | man -l -
    Man,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("any_off").args(["off", "background", "ring"])))]
#[command(group(ArgGroup::new("any_alpha").args(["alpha", "tau", "acceptance_on"])))]
#[command(next_help_heading = "Input")]
pub struct JobArguments {
    /// Counts in the on region
    #[arg(long, value_name = "MAP", value_parser = map(), required_unless_present = "dataset", requires = "any_off")]
    on: Option<MapSpec>,

    /// Counts in the off region
    #[arg(long, value_name = "MAP", value_parser = map(), requires = "any_alpha")]
    off: Option<MapSpec>,

    /// alpha x n_off in place of --off, as HAWC and IceCube store it
    #[arg(long, value_name = "MAP", value_parser = map(), requires = "any_alpha")]
    background: Option<MapSpec>,

    /// On exposure over off exposure
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    alpha: Option<Factor>,

    /// 1 / alpha, in place of --alpha
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    tau: Option<Factor>,

    /// With --acceptance-off, alpha as a ratio. With --ring, the shape of the background; 1 declares it
    /// flat, which invents sources in a pointed telescope's data
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    acceptance_on: Option<Factor>,

    /// The denominator of that ratio
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true, requires = "acceptance_on", conflicts_with_all = ["alpha", "tau", "ring"])]
    acceptance_off: Option<Factor>,

    /// A gammapy MapDatasetOnOff, in place of all the above
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "any_off", "any_alpha", "acceptance_off"])]
    dataset: Option<PathBuf>,

    /// alpha is known only to within this fraction, such as 0.02
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    alpha_systematic: Option<f64>,

    /// The frame of HEALPix maps that have no COORDSYS
    #[arg(long, value_enum, ignore_case = true)]
    frame: Option<Frame>,

    /// Non-zero is data; zero is no data
    #[arg(long, value_name = "MAP", value_parser = map())]
    mask: Option<MapSpec>,

    /// First add up a cube's planes: all, or A to B counted from 1
    #[arg(long, value_name = "A-B", value_parser = planes, num_args = 0..=1, default_missing_value = "all")]
    sum_planes: Option<Planes>,

    /// Sum over a disc round each pixel, such as 0.1deg, 6arcmin or 5px; a bare number is degrees. Separate several by commas
    #[arg(long, value_name = "R", value_delimiter = ',', allow_hyphen_values = true, help_heading = DISCS)]
    radius: Vec<Radius>,

    /// What each off pixel holds. --radius needs this unless alpha is a number, which implies independent
    #[arg(long, value_name = "KIND", value_enum, ignore_case = true, help_heading = DISCS)]
    off_pixels: Option<OffPixels>,

    /// In place of --off, take the on counts between these distances from each pixel. Needs --acceptance-on
    #[arg(long, value_name = "R_IN,R_OUT", value_parser = ring, conflicts_with_all = ["alpha", "tau"], help_heading = DISCS)]
    ring: Option<[Radius; 2]>,

    /// Non-zero is usable as background, as in gammapy; zero is left out of rings and of the background check
    #[arg(long, value_name = "MAP", value_parser = map(), help_heading = DISCS)]
    exclusion: Option<MapSpec>,

    /// With --ring, also exclude where Z_Bi exceeds this (at least 3), and repeat until stable. The final mask is written as EXCLUSION_MASK
    #[arg(long, value_name = "Z", allow_negative_numbers = true, help_heading = DISCS)]
    exclude_above: Option<f32>,

    /// How far round such pixels to exclude [default: twice the largest radius, or 2px]
    #[arg(long, value_name = "R", requires = "exclude_above", help_heading = DISCS)]
    exclude_margin: Option<Radius>,

    /// Simulate so many null skies, such as 10000 or 35e6, and give each hot spot its p_post and z_post
    #[arg(long, value_name = "N", value_parser = whole, allow_negative_numbers = true, help_heading = TRIALS)]
    trials: Option<u64>,

    /// Of their random numbers
    #[arg(long, value_name = "S", value_parser = whole, default_value_t, requires = "trials", allow_negative_numbers = true, help_heading = TRIALS)]
    seed: u64,

    /// The number of the first sky, so that several runs can share the work
    #[arg(long, value_name = "I", value_parser = whole, default_value_t, requires = "trials", allow_negative_numbers = true, help_heading = TRIALS)]
    first_sky: u64,

    /// Write each sky's highest Z_Bi to a FITS file
    #[arg(long, value_name = "FILE", help_heading = TRIALS)]
    save_maxima: Option<PathBuf>,

    /// Also count the skies in these files, which were saved for the same inputs
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = TRIALS)]
    merge_maxima: Vec<PathBuf>,

    /// The FITS file to write
    #[arg(short, long, value_name = "FILE", default_value = Job::OUTPUT, help_heading = "Output")]
    output: PathBuf,

    /// Replace outputs that exist
    #[arg(long, help_heading = "Output")]
    overwrite: bool,

    /// The maps to write, separated by commas
    #[arg(long, value_name = "LIST", value_parser = lists::some_of::<Quantity>(), value_delimiter = ',', ignore_case = true, default_value = "z_pl,z_bi", help_heading = "Output")]
    maps: Vec<&'static [Quantity]>,

    /// The map upper_limit is this many sigma above the excess [default: 2]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Output")]
    limit_sigma: Option<f64>,

    /// Write all hot spots, as .ecsv, .csv, .fits or DS9 .reg. Give it again for another file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    sources: Vec<PathBuf>,

    /// The local Z_Bi that a hot spot must reach
    #[arg(long, value_name = "Z", default_value_t = Job::THRESHOLD, allow_negative_numbers = true, help_heading = "Output")]
    threshold: f32,

    /// How far Z_Bi must drop on every path from a hot spot to a higher pixel
    #[arg(long, value_name = "Z", default_value_t = Job::PROMINENCE, allow_negative_numbers = true, help_heading = "Output")]
    prominence: f32,

    /// Draw the map, its hot spots and the distribution of Z
    #[arg(long, value_name = "FILE.png", help_heading = "Output")]
    plot: Option<PathBuf>,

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
        let iteration =
            self.exclude_above.map(|threshold| Iteration { threshold, margin: self.exclude_margin });
        let ring = self.ring.map(|[inner, outer]| Ring { inner, outer, iteration });
        if iteration.is_some() && ring.is_none() {
            return Err(Error::Usage("--exclude-above works only with --ring".into()));
        }
        let acceptances =
            self.acceptance_on.clone().zip(self.acceptance_off).map(|(on, off)| Alpha::Acceptances(on, off));
        let alpha = self.alpha.map(Alpha::Alpha).or(self.tau.map(Alpha::Tau)).or(acceptances).map(Box::new);
        let off = self.off.map(Off::Counts).or(self.background.map(Off::Background));
        let counts = match (self.dataset, self.on, off.zip(alpha), ring.zip(self.acceptance_on)) {
            (Some(path), ..) => Counts::Dataset(path),
            (_, Some(on), Some((off, alpha)), _) => Counts::Maps { on, off, alpha },
            (_, Some(on), _, Some((ring, acceptance))) => Counts::Ring { on, acceptance, ring },
            _ if ring.is_some() => return Err(Error::Usage(NO_ACCEPTANCE.into())),
            _ => return Err(Error::Usage("--acceptance-on needs --acceptance-off, or else --ring".into())),
        };
        let maps = self.maps.concat();
        if self.limit_sigma.is_some() && !maps.contains(&Quantity::UpperLimit) {
            return Err(Error::Usage("--limit-sigma has no effect unless --maps has upper_limit".into()));
        }
        let has_trials = self.trials.is_some() || self.save_maxima.is_some() || !self.merge_maxima.is_empty();
        let trials = has_trials.then(|| Trials {
            count: self.trials.unwrap_or(0),
            seed: self.seed,
            first_sky: self.first_sky,
            merge: self.merge_maxima,
            save: self.save_maxima,
        });
        Ok(Job {
            counts,
            stand_ins: Default::default(),
            trials,
            frame: self.frame,
            mask: self.mask,
            exclusion: self.exclusion,
            radii: self.radius,
            off_pixels: self.off_pixels,
            sum_planes: self.sum_planes,
            alpha_systematic: self.alpha_systematic.unwrap_or(0.0),
            threshold: self.threshold,
            prominence: self.prominence,
            limit_sigma: self.limit_sigma.unwrap_or(Job::LIMIT_SIGMA),
            sources: self.sources,
            plot: self.plot,
            maps,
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

fn whole(typed: &str) -> Result<u64, &'static str> {
    let is_exact = |number: &f64| number.fract() == 0.0 && (0.0..1e15).contains(number);
    let in_powers = || typed.parse().ok().filter(is_exact).map(|number| number as u64);
    typed
        .parse()
        .ok()
        .or_else(in_powers)
        .ok_or("write a whole number from 0, such as 10000 or 1e4; from 1e15 on, in full")
}

fn ring(typed: &str) -> Result<[Radius; 2], &'static str> {
    let radii: Vec<Radius> = typed.split(',').map(str::parse).collect::<Result<_, _>>()?;
    radii.try_into().map_err(|_| "write the inner and the outer radius, such as 0.5,0.8 or 20px,30px")
}

fn planes(typed: &str) -> Result<Planes, &'static str> {
    let (first, last) = typed.split_once('-').unwrap_or((typed, typed));
    match (first.trim().parse(), last.trim().parse()) {
        _ if typed == "all" => Ok(Planes::All),
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Planes::Range(first..=last)),
        _ => Err("write the first and the last plane, counted from 1, such as 2-5"),
    }
}
