//! What a job found.

use super::{BackgroundCheck, Flags, Flux, Verification};
use crate::backend::{Kind, Measurement};
use crate::background::WideningSummary;
use crate::events::EventsSummary;
use crate::flux::FluxMethod;
use crate::job::{OffPixels, Quantity, Spelling};
use crate::maps::{Location, PlaneSpan};
use crate::sky::{Position, Radius};
use crate::stats::PValue;
use crate::trials::{Post, TrialsSummary};
use serde::Serialize;

/// The outcome of a job. Serialised, it is the command's JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The back end that made the output.
    pub backend: Kind,
    /// The back end's GPU adapter or instruction set.
    pub device: String,
    /// What `z_pl` and `z_bi` are.
    pub test: Test,
    /// The runs, if the counts came from event lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<EventsSummary>,
    /// The output's shape, in words.
    pub shape: String,
    /// The number of pixels in all planes.
    pub pixels: usize,
    /// The number of pixels with data in every input, and in their ring if there is one.
    pub valid_pixels: usize,
    /// The counts that were left out because the model is 0 there; `None` without a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts_without_model: Option<f64>,
    /// What the planes that were added up cover.
    #[serde(flatten)]
    pub summed_planes: PlaneSpan,
    /// The highest Z_Bi at any radius; `None` if no pixel has an on count.
    pub peak: Option<Peak>,
    /// A bound on the peak's global p-value; `None` if the on counts are not whole.
    pub global: Option<GlobalBound>,
    /// What the null skies show, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials: Option<TrialsSummary>,
    /// The Z_Bi that a hot spot must reach.
    pub threshold: f32,
    /// How many hot spots there are.
    pub hot_spot_count: usize,
    /// The ten strongest hot spots.
    pub hot_spots: Vec<Peak>,
    /// The lowest Z_PL at any radius, as a deficit: its `z_bi` is the normal quantile of the chance of so few counts.
    pub lowest: Option<Peak>,
    /// How many deficits there are, if they were looked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deficit_count: Option<usize>,
    /// The ten deepest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deficits: Option<Vec<Peak>>,
    /// The background check, at the first radius.
    pub null: BackgroundCheck,
    /// The results at each radius; empty without discs.
    pub radii: Vec<AtRadius>,
    /// What the off map's pixels were taken to hold, if discs were summed.
    pub off_pixels: Option<OffPixels>,
    /// The ring background, if there was one.
    pub ring: Option<RingSummary>,
    /// `None` unless a PSF was fitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<FitSummary>,
    /// How fluxes were found; `None` if no exposure is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fluxes: Option<FluxMethod>,
    /// The fraction to which alpha is known.
    pub alpha_systematic: f64,
    /// The fraction to which the model is known.
    pub model_systematic: f64,
    /// The comparison with the reference, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// The file written; `None` if verification failed.
    pub output: Option<String>,
    /// The maps in the output.
    pub maps: Vec<Quantity>,
    /// The tables of hot spots that were written.
    pub sources: Vec<String>,
    /// The picture, if one was written.
    pub plot: Option<String>,
    /// The null skies' maxima, if they were saved.
    pub maxima: Option<String>,
    /// The binned events, if they were saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dataset: Option<String>,
    /// The job's wall-clock time.
    pub seconds: f64,
}

/// The pair of significances that a job gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// Against off counts: Li & Ma's, and the exact binomial one.
    OnOff,
    /// Against a model: Cash's, and the exact Poisson one.
    Poisson,
}

impl Summary {
    /// Rewrites the option names in the alarms as the command or Python spells them.
    pub(crate) fn spelt(mut self, spelling: Spelling) -> Self {
        for check in self.radii.iter_mut().map(|at| &mut at.null).chain([&mut self.null]) {
            check.alarm = check.alarm.as_ref().map(|alarm| spelling.apply(alarm));
        }
        self
    }

    /// The name of what hot spots are ranked by.
    pub(crate) fn ranked_by(&self) -> &'static str {
        if self.fit.is_some() { "Z_PL" } else { "Z_Bi" }
    }

    /// What to say if verification failed.
    pub(crate) fn mismatch(&self) -> Option<String> {
        let count = self.verify.map(|verification| verification.mismatches).filter(|&count| count > 0)?;
        Some(format!("{count} pixels differ from the reference, so nothing was written"))
    }

    /// Reasons to distrust the result, for the user.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.events.as_ref().map_or_default(EventsSummary::warnings);
        if let Some(RingSummary { empty, excluded, iterations, .. }) = self.ring {
            let with_data = empty + self.valid_pixels;
            if iterations.is_some_and(|count| count > 0) && 2 * excluded > with_data {
                warnings.push(format!("exclusion has spread to {excluded} of {with_data} pixels, so the significances cannot be trusted. Is the map large enough for the ring, and does the acceptance have the background's shape?"));
            } else if 2 * empty > with_data {
                let cause = if 2 * excluded > with_data {
                    "Does `exclusion` have ctools' sense? Here 0 is excluded"
                } else {
                    "Is it larger than the map, or thinner than a pixel?"
                };
                warnings.push(format!("the ring is empty for {empty} of {with_data} pixels. {cause}"));
            }
        }
        if let Some(counts) = self.counts_without_model.filter(|&counts| counts > 0.0) {
            warnings
                .push(format!("{} counts lie where the model is 0, and are left out", super::brief(counts)));
        }
        if let Some(FitSummary { unconverged: count @ 1.., .. }) = self.fit {
            warnings.push(format!("{count} fits did not converge, and are NaN"));
        }
        if self.valid_pixels == 0 && warnings.is_empty() {
            warnings.push("no pixel has data in every input".into());
        }
        if self.peak.is_some() && self.global.is_none() && self.fit.is_none() {
            warnings.push("the on counts are not whole. Weighted, smoothed or scaled counts have no exact test, so Z_Bi is only a guide and there is no global p-value".into());
        }
        let is_unguarded = self.ring.is_some_and(|ring| ring.excluded == 0) && self.hot_spot_count > 0;
        let hint = if is_unguarded {
            ". A source in the rings does this too; give `exclusion` or `exclude_above`"
        } else {
            ""
        };
        let at_radii = self.radii.iter().map(|at| (format!(" at {}", at.size()), &at.null));
        let mut checks = at_radii.chain([(String::new(), &self.null)]);
        warnings.extend(checks.find_map(|(radius, check)| {
            Some(format!("the background check failed{radius}: {}{hint}", check.alarm.as_ref()?))
        }));
        warnings
    }
}

/// One pixel. `z_pl` and `z_bi` are local: they do not allow for the number of places searched.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Peak {
    /// The pixel's place in the map.
    #[serde(flatten)]
    pub location: Location,
    /// Its sky coordinates; NaN if the map has none.
    #[serde(flatten)]
    pub position: Position,
    /// The disc's radius; 0 without a disc.
    #[serde(flatten)]
    pub radius: Radius,
    /// `None` unless a PSF was fitted.
    #[serde(flatten)]
    pub extension: Option<Extension>,
    /// What its plane covers.
    #[serde(flatten)]
    pub span: PlaneSpan,
    /// Its counts and alpha. With a model, n_off and alpha are NaN.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// alpha n_off, or the model.
    pub background: f64,
    /// n_on less the background.
    pub excess: f64,
    /// `None` if no exposure is known.
    #[serde(flatten)]
    pub flux: Option<Flux>,
    /// Li & Ma's significance.
    pub z_pl: f32,
    /// The binomial significance; NaN in a fit.
    pub z_bi: f32,
    /// The significance after trials, if there were null skies.
    #[serde(flatten)]
    pub post: Option<Post>,
    /// Z_Bi after allowing for the mean and the width that the background check measured, and never more than
    /// Z_Bi. NaN if it measured none.
    pub z_rescaled: f32,
    /// The `p_post` of `z_rescaled`, if there were null skies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_post_rescaled: Option<f64>,
    /// Signs that it may not be a real source.
    pub flags: Flags,
}

impl Peak {
    /// What it is ranked by: Z_Bi, or in a fit Z_PL.
    pub fn z(&self) -> f32 {
        if self.extension.is_some() { self.z_pl } else { self.z_bi }
    }
}

/// The sigma of a fitted Gaussian source; 0 for a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extension(pub Radius);

impl Serialize for Extension {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_as(["extension", "extension_unit"], serializer)
    }
}

/// How a PSF was fitted.
#[derive(Clone, Debug, Serialize)]
pub struct FitSummary {
    /// `auto`, a Gaussian's sigma, or a file's name.
    pub psf: String,
    /// For each extension, where its kernel is cut.
    pub kernel_radii: Vec<Radius>,
    /// The fits that did not converge. They are NaN.
    pub unconverged: usize,
}

/// The chance that an empty sky reaches a Z_Bi anywhere is at most the number of tests times p_Bi.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct GlobalBound {
    /// The pixels with data, in all planes and at all radii.
    pub tests: usize,
    /// The bound on the global p-value, which may underflow to 0.
    pub p_at_most: f64,
    /// The bound's base 10 logarithm, which does not underflow.
    pub log10_p_at_most: f64,
}

impl GlobalBound {
    pub(super) fn new(z_bi: f32, tests: usize) -> Self {
        let log10 = (PValue::of(z_bi.into()).log10 + (tests as f64).log10()).min(0.0);
        Self { tests, p_at_most: PValue { log10 }.value(), log10_p_at_most: log10 }
    }
}

impl std::fmt::Display for GlobalBound {
    /// Rounded up, so that it stays a bound.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("p <= ")?;
        PValue { log10: self.log10_p_at_most }.write(f, 2, f64::ceil)
    }
}

/// What was found at one radius.
#[derive(Clone, Debug, Serialize)]
pub struct AtRadius {
    /// The disc's radius.
    #[serde(flatten)]
    pub radius: Radius,
    /// `None` unless a PSF was fitted.
    #[serde(flatten)]
    pub extension: Option<Extension>,
    /// The radius in pixels, by their size at the map's reference point.
    pub radius_px: f64,
    /// The highest Z_Bi.
    pub peak: Option<Peak>,
    /// The background check at this radius.
    pub null: BackgroundCheck,
}

impl AtRadius {
    /// What sets it apart from the others: its radius, or in a fit its extension.
    pub(super) fn size(&self) -> Radius {
        self.extension.map_or(self.radius, |sigma| sigma.0)
    }
}

/// How the off counts were made from the on map.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RingSummary {
    /// The ring's inner and outer radius.
    pub radii: [Radius; 2],
    /// Pixels that have data, but no usable pixel in their ring.
    pub empty: usize,
    /// Pixels that have data, but are not usable as background.
    pub excluded: usize,
    /// The number of passes of iterated exclusion that excluded more, if it was asked for.
    pub iterations: Option<usize>,
    /// The Z_Bi above which it excluded pixels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude_above: Option<f32>,
    /// `None` unless rings were let grow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub widening: Option<WideningSummary>,
}
