//! A job as the command and Python take it: one option after another. The comments here are the command's help.

use super::event_options::{BackgroundOptions, EventOptions};
use super::parse::{factor, map, parse_energies, parse_planes, ring, whole};
use super::{
    Alpha, Counts, Factor, Fit, Iteration, Job, Off, OffPixels, Planes, PsfSpec, Quantity, Ring, Trials,
    Widening,
};
use crate::backend::Choice;
use crate::error::misuse;
use crate::maps::MapSpec;
use crate::sky::{Frame, Radius};
use crate::{Result, lists};
use clap::builder::TypedValueParser;
use std::num::NonZeroUsize;
use std::path::PathBuf;

const DISCS: &str = "Discs and rings";
const FITS: &str = "PSF fits";
const FLUXES: &str = "Fluxes";
const TRIALS: &str = "Significance after trials";

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Options {
    /// Counts in the on region
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub on: Option<MapSpec>,

    /// Counts in the off region
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub off: Option<MapSpec>,

    /// The background alpha x n_off, as HAWC and IceCube store it, in place of --off
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub background: Option<MapSpec>,

    /// On exposure over off exposure
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    pub alpha: Option<Factor>,

    /// 1 / alpha, in place of --alpha
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    pub tau: Option<Factor>,

    /// The acceptance of the on region; over --acceptance-off it gives alpha. With --ring it is the shape of the
    /// background: 1 declares it flat, which invents sources in a pointed telescope's data
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    pub acceptance_on: Option<Factor>,

    /// The acceptance of the off region: alpha is --acceptance-on over this
    #[arg(long, value_name = "NUMBER|MAP", value_parser = factor(), allow_negative_numbers = true)]
    pub acceptance_off: Option<Factor>,

    /// The counts expected with no source, taken as exact, in place of --off and --alpha. Z_PL is then the Cash
    /// significance and Z_BI the exact Poisson one
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub model: Option<MapSpec>,

    /// A gammapy MapDatasetOnOff or MapDataset, in place of all the above. Several on one grid are added up
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub dataset: Vec<PathBuf>,

    /// The fractional systematic uncertainty of alpha, such as 0.02
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pub alpha_systematic: Option<f64>,

    /// The fractional systematic uncertainty of the model, such as 0.02
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pub model_systematic: Option<f64>,

    /// The frame of HEALPix maps that have no COORDSYS, or of the grid for --events
    #[arg(long, value_enum, ignore_case = true)]
    pub frame: Option<Frame>,

    /// Analyse only the pixels where this map is not 0
    #[arg(long, value_name = "MAP", value_parser = map())]
    pub mask: Option<MapSpec>,

    /// First add up a cube's planes: all, or A to B counted from 1
    #[arg(long, value_name = "A-B", value_parser = parse_planes, num_args = 0..=1, default_missing_value = "all")]
    pub sum_planes: Option<Planes>,

    /// Take the events, or first add up the planes, within these energies, such as 500GeV:10TeV. Either end may be empty
    #[arg(long, value_name = "LO:HI", value_parser = parse_energies)]
    pub energy: Option<Planes>,

    #[command(flatten)]
    pub events: EventOptions,

    /// Sum over a disc of this radius round each pixel: 0.1deg, 6arcmin or 5px; a bare number is degrees.
    /// Separate several by commas
    #[arg(long, value_name = "R", value_delimiter = ',', allow_hyphen_values = true, help_heading = DISCS)]
    pub radius: Vec<Radius>,

    /// What each off pixel holds. Required with --radius, unless alpha is a number, which implies independent
    #[arg(long, value_name = "KIND", value_enum, ignore_case = true, help_heading = DISCS)]
    pub off_pixels: Option<OffPixels>,

    /// Take the off counts from the on map, between these distances from each pixel. Needs --acceptance-on,
    /// --dataset or --events
    #[arg(long, value_name = "R_IN,R_OUT", value_parser = ring, help_heading = DISCS)]
    pub ring: Option<[Radius; 2]>,

    /// Widen each ring up to this outer radius, until alpha is small enough [default: 2.5 times its own]
    #[arg(long, value_name = "R", allow_hyphen_values = true, help_heading = DISCS)]
    pub ring_max: Option<Radius>,

    /// Widen each ring until alpha is at most this [default: four times that of a whole ring]
    #[arg(long, value_name = "A", allow_negative_numbers = true, help_heading = DISCS)]
    pub max_alpha: Option<f64>,

    /// What to leave out of rings and of the background check: the pixels where a map is 0, as in gammapy; DS9
    /// regions (.reg); or a catalogue (.csv, .ecsv or FITS)
    #[arg(long, value_name = "FILE", value_parser = map(), help_heading = DISCS)]
    pub exclusion: Option<MapSpec>,

    /// With --ring, also exclude pixels whose Z_Bi exceeds this (at least 3), and repeat until stable.
    /// The final mask is written as EXCLUSION_MASK
    #[arg(long, value_name = "Z", allow_negative_numbers = true, help_heading = DISCS)]
    pub exclude_above: Option<f32>,

    /// How far round each catalogue entry, or with --exclude-above each significant pixel, to exclude
    /// [default: twice the largest radius, or 2px]
    #[arg(long, value_name = "R", help_heading = DISCS)]
    pub exclude_margin: Option<Radius>,

    /// Fit a source at each pixel, in place of --radius: auto for the data's own PSF, a Gaussian's sigma such as 0.07deg
    /// or 2px, or a file with a kernel or a gtpsf table. All planes are fitted together
    #[arg(long, value_name = "auto|SIGMA|FILE", value_parser = map().map(PsfSpec::parse), allow_hyphen_values = true, help_heading = FITS)]
    pub psf: Option<PsfSpec>,

    /// Where the kernel is cut [default: where that loses under 1% of Z]
    #[arg(long, value_name = "R", allow_hyphen_values = true, help_heading = FITS)]
    pub psf_radius: Option<Radius>,

    /// Try Gaussian sources of these sigmas, separated by commas; 0 is a point
    #[arg(long, value_name = "SIGMA", value_delimiter = ',', allow_hyphen_values = true, help_heading = FITS)]
    pub extension: Vec<Radius>,

    /// The effective area times the live time, on the counts' pixels. A dataset has its own
    #[arg(long, value_name = "MAP", value_parser = map(), help_heading = FLUXES)]
    pub exposure: Option<MapSpec>,

    /// Fluxes are for a spectrum E^-G [default: 2]
    #[arg(long, value_name = "G", allow_negative_numbers = true, help_heading = FLUXES)]
    pub index: Option<f64>,

    /// Simulate N source-free skies, such as 10000 or 35e6, for each hot spot's post-trials p_post and z_post
    #[arg(long, value_name = "N", value_parser = whole, allow_negative_numbers = true, help_heading = TRIALS)]
    pub trials: Option<u64>,

    /// Seed for the simulated skies [default: 0]
    #[arg(long, value_name = "S", value_parser = whole, allow_negative_numbers = true, help_heading = TRIALS)]
    pub seed: Option<u64>,

    /// The number of the first simulated sky, so that several runs can share the work [default: 0]
    #[arg(long, value_name = "I", value_parser = whole, allow_negative_numbers = true, help_heading = TRIALS)]
    pub first_sky: Option<u64>,

    /// Write each simulated sky's highest Z_Bi to a FITS file, for --merge-maxima
    #[arg(long, value_name = "FILE", help_heading = TRIALS)]
    pub save_maxima: Option<PathBuf>,

    /// Also count the skies in these files, written by --save-maxima for the same inputs
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = TRIALS)]
    pub merge_maxima: Vec<PathBuf>,

    /// The FITS file to write
    #[arg(short, long, value_name = "FILE", default_value = Job::OUTPUT, help_heading = "Output")]
    pub output: PathBuf,

    /// Replace outputs that exist
    #[arg(long, help_heading = "Output")]
    pub overwrite: bool,

    /// The maps to write, separated by commas. all is those that suit the job [default: z_pl,z_bi]
    #[arg(long, value_name = "LIST", value_parser = lists::some_of::<Quantity>(), value_delimiter = ',', ignore_case = true, help_heading = "Output")]
    pub maps: Vec<&'static [Quantity]>,

    /// The confidence level of upper_limit and flux_ul, in sigma [default: 2]
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = "Output")]
    pub limit_sigma: Option<f64>,

    /// Write all hot spots, as .ecsv, .csv, .fits or DS9 .reg. Repeat the option for several files
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub sources: Vec<PathBuf>,

    /// The local Z_Bi that a hot spot must reach
    #[arg(long, value_name = "Z", default_value_t = Job::THRESHOLD, allow_negative_numbers = true, help_heading = "Output")]
    pub threshold: f32,

    /// How far Z_Bi must drop on every path from a hot spot to a higher pixel
    #[arg(long, value_name = "Z", default_value_t = Job::PROMINENCE, allow_negative_numbers = true, help_heading = "Output")]
    pub prominence: f32,

    /// Also list the places that are as far below the background
    #[arg(long, help_heading = "Output")]
    pub deficits: bool,

    /// Draw the map, its hot spots and the distribution of Z
    #[arg(long, value_name = "FILE.png", help_heading = "Output")]
    pub plot: Option<PathBuf>,

    /// Where to compute
    #[arg(long, value_enum, default_value_t, help_heading = "Computing")]
    pub backend: Choice,

    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Computing")]
    pub threads: Option<NonZeroUsize>,

    /// Recompute every pixel with the f64 reference and report the largest difference
    #[arg(long, help_heading = "Computing")]
    pub verify: bool,
}

/// The value of the one option that was given. Fails if none or several were.
pub(crate) fn one_of<T, const N: usize>(options: [(&str, Option<T>); N]) -> Result<T> {
    let names = options.each_ref().map(|(name, _)| *name).join(" or ");
    let mut given = options.into_iter().filter_map(|(name, value)| Some((name, value?)));
    match (given.next(), given.next()) {
        (Some((_, value)), None) => Ok(value),
        (Some((one, _)), Some((other, _))) => Err(misuse!("{one} cannot be used with {other}")),
        (None, _) => Err(misuse!("{names} is required")),
    }
}

/// Fails if one of the other options was given.
pub(super) fn refuse(chosen: &str, others: &[(&str, bool)]) -> Result<()> {
    match others.iter().find(|(_, is_given)| *is_given) {
        Some((other, _)) => Err(misuse!("`{chosen}` cannot be used with `{other}`")),
        None => Ok(()),
    }
}

impl Options {
    fn counts(&mut self) -> Result<Counts> {
        let [alpha, tau] = [self.alpha.take().map(Alpha::Alpha), self.tau.take().map(Alpha::Tau)];
        let [off, background] =
            [self.off.take().map(Off::Counts), self.background.take().map(Off::Background)];
        // Each way to give the counts refuses the options of the others.
        let for_off_maps = [
            ("off", off.is_some()),
            ("background", background.is_some()),
            ("alpha", alpha.is_some()),
            ("tau", tau.is_some()),
            ("acceptance_off", self.acceptance_off.is_some()),
        ];
        self.events.require_events()?;
        if !self.events.events.is_empty() {
            refuse(
                "events",
                &[&[("on", self.on.is_some()), ("dataset", !self.dataset.is_empty())], &for_off_maps[..]]
                    .concat(),
            )?;
            let (model, acceptance_on) = (self.model.take(), self.acceptance_on.take());
            let others = BackgroundOptions {
                model,
                acceptance_on,
                ring: self.ring,
                exclude_above: self.exclude_above,
            };
            return self.events.take(others).map(|events| Counts::Events(events.into()));
        }
        let iteration =
            self.exclude_above.map(|threshold| Iteration { threshold, margin: self.exclude_margin });
        let ring = self.ring.map(|[inner, outer]| Ring { inner, outer, iteration });
        let for_maps = [&for_off_maps[..], &[("acceptance_on", self.acceptance_on.is_some())]].concat();
        if !self.dataset.is_empty() {
            refuse(
                "dataset",
                &[&[("on", self.on.is_some()), ("model", self.model.is_some())], &for_maps[..]].concat(),
            )?;
            let counts = |path| match ring {
                Some(ring) => Counts::DatasetWithRing(path, ring),
                None => Counts::Dataset(path),
            };
            return Ok(Counts::Several(self.dataset.drain(..).map(counts).collect()));
        }
        let on = self.on.take().ok_or_else(|| misuse!("`events`, `on` or `dataset` is required"))?;
        if let Some(model) = self.model.take() {
            if ring.is_some() {
                return Err(misuse!(
                    "`model` cannot be used with `ring`; give it as `acceptance_on`, for its shape"
                ));
            }
            return refuse("model", &for_maps).map(|()| Counts::Model { on, model });
        }
        if let Some(ring) = ring {
            refuse("ring", &for_off_maps)?;
            let acceptance = self.acceptance_on.take().ok_or_else(|| {
                misuse!(
                    "`ring` needs `acceptance_on`: a map of the background's shape, or 1 to declare it flat, which \
                     invents sources in a pointed telescope's data"
                )
            })?;
            return Ok(Counts::Ring { on, acceptance, ring });
        }
        let off =
            one_of([("`off`", off), ("`background`", background), ("`model`", None), ("`ring`", None)])?;
        let acceptances = match (self.acceptance_on.take(), self.acceptance_off.take()) {
            (Some(_), None) if alpha.is_some() || tau.is_some() => {
                return Err(misuse!("`acceptance_on` cannot be used with `alpha` or `tau`"));
            }
            (Some(_), None) => return Err(misuse!("`acceptance_on` needs `acceptance_off`, or else `ring`")),
            (None, Some(_)) => return Err(misuse!("`acceptance_off` needs `acceptance_on`")),
            (on, off) => on.zip(off).map(|(on, off)| Alpha::Acceptances(on, off)),
        };
        let alpha = one_of([("`alpha`", alpha), ("`tau`", tau), ("`acceptance_on`", acceptances)])?;
        Ok(Counts::Maps { on, off, alpha: Box::new(alpha) })
    }

    /// Fails if options do not go together, or if one would have no effect.
    pub fn into_job(mut self) -> Result<Job> {
        let has_events = !self.events.events.is_empty();
        let may_have_fluxes = self.exposure.is_some() || !self.dataset.is_empty() || has_events;
        let is_all = |named: &[Quantity]| named.len() > 1;
        let (names_z_bi, has_fit) = (self.maps.contains(&&[Quantity::ZBi][..]), self.psf.is_some());
        let suits_any_job = |named: &&'static [Quantity]| {
            named
                .iter()
                .copied()
                .filter(|&map| !is_all(named) || !(map.is_flux() || map == Quantity::Ts))
                .collect::<Vec<_>>()
        };
        let maps: Vec<_> = if self.maps.is_empty() {
            Quantity::SIGNIFICANCES.into()
        } else {
            self.maps.iter().flat_map(suits_any_job).collect()
        };
        let counts = self.counts()?;
        let needs = [
            (
                self.exclude_above.is_some() && self.ring.is_none() && !has_events,
                "`exclude_above` works only with `ring`",
            ),
            (self.energy.is_some() && self.sum_planes.is_some(), "`energy` cannot be used with `sum_planes`"),
            (self.psf_radius.is_some() && !has_fit, "`psf_radius` needs `psf`"),
            (!self.extension.is_empty() && !has_fit, "`extension` needs `psf`"),
            (names_z_bi && has_fit, "a fit has no z_bi; leave it out of `maps`"),
            (self.seed.is_some() && self.trials.is_none(), "`seed` needs `trials`"),
            (self.first_sky.is_some() && self.trials.is_none(), "`first_sky` needs `trials`"),
            (
                self.limit_sigma.is_some()
                    && !may_have_fluxes
                    && !maps.iter().copied().any(Quantity::is_limit),
                "`limit_sigma` has no effect unless `maps` has upper_limit or flux_ul",
            ),
        ];
        needs
            .into_iter()
            .find(|&(is_unmet, _)| is_unmet)
            .map_or(Ok(()), |(_, need)| Err(misuse!("{need}")))?;
        let has_trials = self.trials.is_some() || self.save_maxima.is_some() || !self.merge_maxima.is_empty();
        let trials = has_trials.then(|| Trials {
            count: self.trials.unwrap_or(0),
            seed: self.seed.unwrap_or(0),
            first_sky: self.first_sky.unwrap_or(0),
            merge: self.merge_maxima,
            save: self.save_maxima,
        });
        Ok(Job {
            counts,
            trials,
            frame: self.frame,
            mask: self.mask,
            exclusion: self.exclusion,
            exclusion_margin: self.exclude_margin,
            widening: Some(Widening { ring_max: self.ring_max, max_alpha: self.max_alpha })
                .filter(|&widening| widening != Widening::default()),
            radii: self.radius,
            fit: self.psf.map(|psf| Fit {
                psf,
                radius: self.psf_radius,
                extensions: lists::distinct(self.extension),
            }),
            off_pixels: self.off_pixels,
            sum_planes: self.sum_planes.or(self.energy),
            alpha_systematic: self.alpha_systematic.unwrap_or(0.0),
            model_systematic: self.model_systematic.unwrap_or(0.0),
            exposure: self.exposure,
            index: self.index,
            threshold: self.threshold,
            prominence: self.prominence,
            deficits: self.deficits,
            limit_sigma: self.limit_sigma.unwrap_or(Job::LIMIT_SIGMA),
            sources: self.sources,
            plot: self.plot,
            maps,
            adds_suitable_maps: self.maps.iter().any(|named| is_all(named)),
            output: self.output,
            overwrite: self.overwrite,
            backend: self.backend,
            threads: self.threads.unwrap_or_else(crate::parallel::cores),
            verify: self.verify,
        })
    }
}
