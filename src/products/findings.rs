//! From what the sinks have gathered to hot spots, flags, alarms and the summary.

use super::background_check::{Gathered, Moments, check_background, holes_alarm, off_pixels_alarm};
use super::deficits::{self, DeficitFinder};
use super::flags::Inspector;
use super::fluxes::fluxes;
use super::peaks::{PeakPixel, PeakSearch, Tally};
use super::{
    AtRadius, BackgroundCheck, BackgroundChecker, Extension, FitSummary, Flag, Flags, Flux, GlobalBound,
    Peak, PeakFinder, RingSummary, Summary, Test,
};
use crate::backend::{Measurement, is_noise};
use crate::background::{Background, Widener};
use crate::estimator::{Estimation, Estimator};
use crate::flux::FluxMethod;
use crate::job::Job;
use crate::maps::{Geometry, PlaneSpan};
use crate::trials::{Distribution, Simulated};
use crate::{Result, stats};
use rustc_hash::FxHashMap;

/// How many hot spots a summary lists.
const LISTED: usize = 10;
/// How many of the strongest hot spots can raise an alarm by their flags, whatever a table keeps.
const JUDGED: usize = 100;

pub struct Findings {
    pub estimator: Estimator,
    pub geometry: Geometry,
    /// By plane, or empty.
    pub spans: Vec<PlaneSpan>,
    counts_without_model: f64,
    fit: Option<FitSummary>,
    tally: Tally,
    ring: Option<RingSummary>,
    /// One for each hypothesis.
    checks: Vec<BackgroundCheck>,
    hot_spot_count: usize,
    /// Strongest first.
    pub hot_spots: Vec<PeakPixel>,
    /// `None` unless deficits were looked for.
    deficit_count: Option<usize>,
    /// Deepest first. Their `z_bi` is their depth.
    pub deficits: Vec<PeakPixel>,
    /// The flags of the hot spots and of each hypothesis's highest pixel, keyed by pixel and hypothesis.
    flags: FxHashMap<(usize, u32), Flags>,
    /// `None` if no exposure is known.
    pub flux_method: Option<FluxMethod>,
    /// Keyed like `flags`.
    fluxes: FxHashMap<(usize, u32), Flux>,
    has_whole_counts: bool,
    /// Set once the null skies have been simulated.
    pub trials: Option<Simulated>,
}

impl Findings {
    /// Keeps the strongest `keep` hot spots, or `JUDGED` of them if that is more.
    pub fn new(
        estimation: &Estimation,
        peaks: PeakFinder,
        deficits: Option<DeficitFinder>,
        checker: BackgroundChecker,
        keep: usize,
    ) -> Result<Self> {
        let (estimator, geometry, reader) =
            (estimation.estimator, &estimation.dataset.geometry, estimation.reader());
        let (tally, search) = (peaks.tally(), PeakSearch::new(&peaks.map, reader.control));
        let find = |search: &PeakSearch| {
            search.hot_spots(estimator.threshold, estimator.prominence, keep.max(JUDGED))
        };
        let (hot_spot_count, hot_spots) = find(&search)?;
        let deficits = deficits.map(|finder| find(&PeakSearch::new(&finder.depths.map, reader.control)));
        let (deficit_count, deficits) = deficits.transpose()?.unzip();
        let deficits = deficits.unwrap_or_default();

        let radii: Vec<_> =
            estimator.hypotheses.iter().map(|hypothesis| geometry.in_pixels(hypothesis.radius())).collect();
        let nominal = checker.nominal_map.as_ref().map_or(search, |map| PeakSearch::new(map, reader.control));
        let source_mask =
            nominal.source_mask(reader, radii.iter().copied().fold(0.0, f64::max), tally.valid_pixels)?;
        let inspector = Inspector::new(estimator, reader, &source_mask);
        let spots: Vec<_> = hot_spots
            .iter()
            .chain(tally.highest.iter().flatten())
            .chain(&deficits)
            .chain(&tally.lowest)
            .copied()
            .collect();
        let flags =
            spots.iter().map(|spot| (spot.index, spot.hypothesis)).zip(inspector.flags(&spots)?).collect();

        let Gathered { mut moments, pixels_with_data, excluded } = checker.gathered();
        let fit = estimation.fitter.map(|fitter| {
            let (unconverged, null) = fitter.tally();
            moments.iter_mut().zip(null).for_each(|(moments, null)| moments.simulated = null);
            FitSummary {
                psf: fitter.psf.clone(),
                kernel_radii: fitter.sources.iter().map(|source| source.cut).collect(),
                unconverged,
            }
        });
        let on_counts =
            moments[0].on_counts().chain(spots.iter().take(JUDGED).map(|spot| spot.measurement[0]));
        // Allow for the rounding noise that an FFT leaves on whole counts, which a disc sums up.
        let has_whole_counts =
            { on_counts }.all(|count| stats::is_whole(count) || is_noise((count - count.round()).abs()));
        let is_implied = matches!(estimator.background, Background::OffCounts { is_implied: true });
        let stated_off_pixels = estimator.off_pixels().filter(|_| !is_implied);
        let check = |(moments, radius): (Moments, f64)| {
            let area = (std::f64::consts::PI * radius * radius).max(1.0);
            let check = check_background(
                moments,
                (!estimation.has_exclusion()).then_some(&source_mask),
                area,
                geometry,
            )?;
            let misread =
                stated_off_pixels.and_then(|kind| off_pixels_alarm(kind, inspector.off_sample(), area));
            Ok(BackgroundCheck { alarm: misread.or(check.alarm), ..check })
        };
        let mut findings = Self {
            estimator: estimator.clone(),
            geometry: geometry.clone(),
            spans: estimation.dataset.spans(),
            counts_without_model: estimation.dataset.counts_without_model(reader.control)?,
            ring: estimator.background.ring().map(|ring| RingSummary {
                radii: [ring.inner, ring.outer],
                empty: pixels_with_data - tally.valid_pixels,
                excluded,
                iterations: ring.iteration.map(|_| estimation.exclusion.iterations),
                exclude_above: ring.iteration.map(|iteration| iteration.threshold),
                widening: estimation.widener.as_ref().map(Widener::summary),
            }),
            fit,
            tally,
            checks: moments.into_iter().zip(radii).map(check).collect::<Result<_>>()?,
            hot_spot_count,
            hot_spots,
            deficit_count,
            deficits,
            flags,
            flux_method: estimation.response.map(|response| response.method),
            fluxes: fluxes(estimation, &spots)?,
            has_whole_counts,
            trials: None,
        };
        findings.report_holes(geometry);
        Ok(findings)
    }

    fn flags_of(&self, spot: &PeakPixel) -> Flags {
        self.flags.get(&(spot.index, spot.hypothesis)).copied().unwrap_or_default()
    }

    fn report_holes(&mut self, geometry: &Geometry) {
        let judged = self
            .hot_spots
            .iter()
            .take(JUDGED)
            .copied()
            .chain(self.peak().filter(|peak| peak.z_bi >= Job::THRESHOLD));
        let in_holes: Vec<_> =
            judged.filter(|spot| self.flags_of(spot).contains(Flag::NoOffCounts)).collect();
        // A hole explains any earlier alarm, so replace that. The strongest spot goes last, so its alarm stays.
        for spot in in_holes.into_iter().rev() {
            let plane = geometry.locate((spot.index / geometry.plane_pixels(), 0)).plane;
            self.checks.iter_mut().for_each(|check| check.raise(holes_alarm(), plane));
        }
    }

    /// The pixels with data, in all planes and under all hypotheses.
    pub fn tests(&self) -> usize {
        self.tally.valid_pixels.saturating_mul(self.checks.len())
    }

    /// The strongest hot spot, or without one the highest pixel.
    pub fn peak(&self) -> Option<PeakPixel> {
        self.hot_spots.first().copied().or(self
            .tally
            .highest
            .iter()
            .flatten()
            .copied()
            .min_by(PeakPixel::rank))
    }

    /// The summary, without the outputs' names, the verification or the time, which the caller adds.
    pub fn summary(&self, estimation: &Estimation) -> Summary {
        let (Self { estimator, geometry, .. }, backend, peak) = (self, estimation.backend, self.peak());
        let at_radius = |(hypothesis, &radius): (usize, _)| {
            let highest =
                peak.filter(|peak| peak.hypothesis as usize == hypothesis).or(self.tally.highest[hypothesis]);
            AtRadius {
                radius,
                extension: estimator.hypotheses[hypothesis].extension().map(Extension),
                radius_px: geometry.in_pixels(radius),
                peak: highest.map(|spot| self.describe(&spot)),
                null: self.checks[hypothesis].clone(),
            }
        };
        let is_model = estimator.background.is_model();
        let summed = self.spans.first().filter(|_| estimation.dataset.summed_planes.is_some());
        Summary {
            test: if is_model { Test::Poisson } else { Test::OnOff },
            counts_without_model: is_model.then_some(self.counts_without_model),
            summed_planes: summed.copied().unwrap_or_default(),
            backend: backend.kind(),
            device: backend.device().into(),
            shape: estimation.dataset.output_geometry.to_string(),
            pixels: geometry.whole().len(),
            valid_pixels: self.tally.valid_pixels,
            peak: peak.map(|spot| self.describe(&spot)),
            global: peak
                .filter(|_| self.has_whole_counts && !estimator.is_fit)
                .map(|peak| GlobalBound::new(peak.z_bi, self.tests())),
            trials: self.trials.as_ref().map(|trials| trials.summary.clone()),
            threshold: estimator.threshold,
            hot_spot_count: self.hot_spot_count,
            hot_spots: self.hot_spots.iter().take(LISTED).map(|spot| self.describe(spot)).collect(),
            lowest: self.tally.lowest.map(|spot| {
                let z_bi = if estimator.is_fit {
                    -spot.z_pl
                } else {
                    deficits::depth(spot.measurement, estimator.alpha_systematic)
                };
                self.describe_deficit(&PeakPixel { z_bi, ..spot })
            }),
            deficit_count: self.deficit_count,
            deficits: self
                .deficit_count
                .map(|_| self.deficits.iter().take(LISTED).map(|spot| self.describe_deficit(spot)).collect()),
            null: self.checks[0].clone(),
            radii: estimator.radii.iter().enumerate().map(at_radius).collect(),
            off_pixels: estimator.off_pixels(),
            ring: self.ring,
            fit: self.fit.clone(),
            fluxes: self.flux_method,
            alpha_systematic: if is_model { 0.0 } else { estimator.alpha_systematic },
            model_systematic: if is_model { estimator.alpha_systematic } else { 0.0 },
            verify: None,
            output: None,
            maps: estimator.maps.clone(),
            sources: vec![],
            plot: None,
            maxima: None,
            events: None,
            dataset: None,
            seconds: 0.0,
        }
    }

    /// A fit has no Z_Bi.
    fn shown(&self, z_bi: f32) -> f32 {
        if self.estimator.is_fit { f32::NAN } else { z_bi }
    }

    /// Null skies are searched for their maxima alone, so a deficit has no significance after trials.
    pub fn describe_deficit(&self, spot: &PeakPixel) -> Peak {
        let z_bi = -spot.z_bi;
        let z_rescaled = self.checks[spot.hypothesis as usize].rescale_deficit(z_bi);
        Peak { z_bi: self.shown(z_bi), z_rescaled, post: None, p_post_rescaled: None, ..self.describe(spot) }
    }

    pub fn describe(&self, spot: &PeakPixel) -> Peak {
        let (geometry, distribution) =
            (&self.geometry, self.trials.as_ref().map(|trials| &trials.distribution));
        let ([n_on, n_off, alpha], pixels) = (spot.measurement, geometry.plane_pixels());
        let z_rescaled = self.checks[spot.hypothesis as usize].rescale(spot.z_bi);
        let p_post = |maxima: &Distribution| {
            if z_rescaled.is_nan() { f64::NAN } else { maxima.post(z_rescaled).p_post }
        };
        Peak {
            z_rescaled,
            p_post_rescaled: distribution.map(p_post),
            flags: self.flags_of(spot),
            location: geometry.locate((spot.index / pixels, spot.index % pixels)),
            position: geometry.position(spot.index % pixels),
            radius: self.estimator.hypotheses[spot.hypothesis as usize].radius(),
            extension: self.estimator.hypotheses[spot.hypothesis as usize].extension().map(Extension),
            span: self.spans.get(spot.index / pixels).copied().unwrap_or_default(),
            measurement: Measurement { n_on, n_off, alpha }.shown(),
            background: alpha * n_off,
            excess: stats::excess(n_on, n_off, alpha),
            flux: self.fluxes.get(&(spot.index, spot.hypothesis)).copied(),
            z_pl: spot.z_pl,
            z_bi: self.shown(spot.z_bi),
            post: distribution.map(|maxima| maxima.post(spot.z_bi)),
        }
    }
}
