//! The arguments as typed.

use super::calculator::PointArguments;
use crate::calculator::{PowerOptions, StudyOptions, VALUES_HELP};
use crate::job::Options;
use crate::lists;
use crate::selftest::Part;

const AFTER_HELP: &str = "\
A MAP is a FITS file, plain or compressed, with an image, a cube or a HEALPix table. Where a file
holds several, choose one as 'FILE[HDU]' by name or number, or as 'FILE[HDU][COLUMN]'.

Examples:
  skymap --on on.fits --off off.fits --alpha 0.2
  skymap --on on.fits --off off.fits --alpha 0.2 --radius 0.1deg --sources spots.ecsv --plot map.png
  skymap --events runs/ --plot map.png --sources spots.ecsv
  skymap --dataset crab.fits.gz --radius 0.1 --off-pixels ring --maps all -o crab.fits
  skymap --on on.fits --ring 0.5,0.8 --acceptance-on model.fits --radius 0.1 --exclude-above 5
  skymap --on counts.fits --model background.fits --radius 0.1 --energy 1TeV:
  skymap --on on.fits --off off.fits --alpha 0.2 --radius 0.1 --trials 10000
  skymap point --on 4 --off 5 --tau 5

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
    override_usage = "skymap --on <MAP> --off <MAP> --alpha <NUMBER|MAP> [OPTIONS]\n       skymap --on <MAP> --ring <R_IN,R_OUT> --acceptance-on <NUMBER|MAP> [OPTIONS]\n       skymap --on <MAP> --model <MAP> [OPTIONS]\n       skymap --dataset <FILE>... [OPTIONS]\n       skymap --events <PATH>... [OPTIONS]\n       skymap <COMMAND> [OPTIONS]"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Print one JSON document in place of the summary
    #[arg(long, global = true)]
    pub json: bool,

    #[command(flatten)]
    pub job: Options,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// The significance by every recipe, for one measurement or for each row of a table
    Point(PointArguments),
    /// The true significance of a claimed one: how often background alone reaches the claim
    #[command(after_help = VALUES_HELP)]
    Coverage(StudyOptions),
    /// The chance that a signal reaches a claimed significance, and the signal or exposure needed
    #[command(after_help = VALUES_HELP)]
    Power(PowerOptions),
    /// Show the GPU adapters and the CPU's instruction sets
    Devices,
    /// Check every shader against the f64 reference on the GPU at hand
    Selftest {
        /// Also time the GPU against the CPU, on all parts of the work or on those listed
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
