//! From what each thread has watched to the summary.

use super::exclusion::Excluded;
use super::flow::Results;
use super::source::Source;
use super::summary::{AtRadius, GlobalBound, RingSummary};
use super::trials::Distribution;
use super::watch::{
    Inspector, Picture, Relief, Search, Spot, Spread, Strip, Surveyor, Tally, check_background, holes_alarm,
    off_pixels_alarm,
};
use super::{Flag, Flags, Job, Null, Peak, Summary, TrialsSummary, Verification};
use crate::backend::{Backend, Measurement, Outcomes, Reference, is_noise};
use crate::maps::Geometry;
use crate::observer::Control;
use crate::{Result, stats};
use rustc_hash::FxHashMap;

/// The hot spots that a summary lists.
const LISTED: usize = 10;
/// Those whose flags can raise the alarm, whether or not a table wants the rest.
const JUDGED: usize = 100;

/// One thread's.
#[derive(Default)]
pub(super) struct Watchers {
    tally: Tally,
    /// By radius.
    spreads: Vec<Spread>,
    /// One for each relief.
    surveyors: [Surveyor; 2],
    verification: Verification,
    reference: Outcomes,
    /// With a ring: the pixels that have data, even if their rings do not, and those of them that are excluded.
    pixels_with_data: usize,
    excluded: usize,
}

impl Watchers {
    /// A second relief is at the nominal alpha, for the background check.
    pub fn watch(
        &mut self,
        job: &Job,
        results: &Results,
        reliefs: &[Relief],
        picture: Option<&Picture>,
        control: Control,
    ) -> Result<()> {
        let (geometry, Results { block, by_radius, nominal, summed }) = (reliefs[0].geometry, results);
        for strip in Strip::all(block, geometry, by_radius) {
            self.tally.watch(&strip);
            reliefs[0].watch(&strip, &mut self.surveyors[0])?;
            picture.inspect(|picture| picture.watch(&strip));
        }
        self.spreads.resize_with(by_radius.len(), Spread::default);
        for strip in Strip::all(block, geometry, if nominal.is_empty() { by_radius } else { nominal }) {
            for (radius, spread) in self.spreads.iter_mut().enumerate() {
                spread.watch(&strip, radius, geometry);
            }
            reliefs.get(1).map_or(Ok(()), |relief| relief.watch(&strip, &mut self.surveyors[1]))?;
        }
        if let Some((band, window)) = summed.filter(|_| job.ring().is_some()) {
            for (&has_data, &usable) in band.has_data(window).iter().zip(band.usable(window)) {
                self.pixels_with_data += usize::from(has_data);
                self.excluded += usize::from(has_data & !usable);
            }
        }
        if job.verify {
            summed.map_or(Ok(()), |(band, window)| Reference::sum(band, window, &mut self.reference))?;
            for (radius, found) in by_radius.iter().enumerate() {
                let exact = self.reference.by_radius.get(radius).map(|exact| exact.results().0);
                let Some(pixels) = exact.or(found.sums.all()) else { continue };
                self.verification.watch(
                    geometry,
                    block,
                    pixels,
                    ([found.z_pl, found.z_bi], job.alpha_systematic),
                    control,
                )?;
            }
        }
        Ok(())
    }
}

pub(super) struct Findings {
    tally: Tally,
    verification: Verification,
    pixels_with_data: usize,
    excluded: usize,
    /// By radius.
    nulls: Vec<Null>,
    hot_spot_count: usize,
    /// Strongest first.
    pub hot_spots: Vec<Spot>,
    /// Those of the hot spots, and of the highest pixel at each radius, by index and radius.
    flags: FxHashMap<(usize, u32), Flags>,
    has_whole_counts: bool,
    /// Once the null skies have been simulated.
    pub maxima: Option<Distribution>,
}

impl Findings {
    /// Keeps at most so many hot spots.
    pub fn new(
        job: &Job,
        source: Source,
        watchers: Vec<Watchers>,
        reliefs: &[Relief],
        keep: usize,
    ) -> Result<Self> {
        let mut all = Watchers::default();
        all.spreads.resize_with(job.radius_count(), Spread::default);
        for part in watchers {
            all.tally.merge(&part.tally);
            all.spreads.iter_mut().zip(part.spreads).for_each(|(spread, part)| spread.merge(part));
            all.surveyors
                .iter_mut()
                .zip(part.surveyors)
                .for_each(|(all, part)| all.entries.extend(part.entries));
            all.verification.merge(&part.verification);
            all.pixels_with_data += part.pixels_with_data;
            all.excluded += part.excluded;
        }
        let searches: Vec<_> = reliefs
            .iter()
            .zip(all.surveyors)
            .map(|(relief, surveyor)| Search::new(relief, surveyor.entries, source.control))
            .collect();
        let (hot_spot_count, hot_spots) =
            searches[0].hot_spots(job.threshold, job.prominence, keep.max(JUDGED))?;

        let radii: Vec<_> =
            (0..job.radius_count()).map(|radius| source.geometry.in_pixels(job.radius(radius))).collect();
        let largest = radii.iter().copied().fold(0.0, f64::max);
        let surroundings = searches[searches.len() - 1].surroundings(source, largest, all.tally.valid)?;
        let inspector = Inspector::new(job, source, &surroundings);
        let spots: Vec<_> = hot_spots.iter().chain(all.tally.highest.iter().flatten()).copied().collect();
        let flags =
            spots.iter().map(|spot| (spot.index, spot.radius)).zip(inspector.flags(&spots)?).collect();
        let on_counts =
            all.spreads[0].on_counts().chain(spots.iter().take(JUDGED).map(|spot| spot.measurement[0]));
        // A sum over a disc also adds up what an FFT left on whole counts.
        let has_whole_counts =
            { on_counts }.all(|count| stats::is_whole(count) || is_noise((count - count.round()).abs()));

        let check = |(spread, radius): (Spread, f64)| {
            let area = (std::f64::consts::PI * radius * radius).max(1.0);
            let left_out = (!job.has_exclusion()).then_some(&surroundings);
            let null = check_background(spread, left_out, area, source.geometry)?;
            let misread = job
                .off_pixels
                .and(job.off_pixels_in_force())
                .and_then(|kind| off_pixels_alarm(kind, inspector.off_sample(), area));
            Ok(Null { alarm: misread.or(null.alarm), ..null })
        };
        let Watchers { tally, spreads, verification, pixels_with_data, excluded, .. } = all;
        let mut findings = Self {
            tally,
            verification,
            pixels_with_data,
            excluded,
            nulls: spreads.into_iter().zip(radii).map(check).collect::<Result<_>>()?,
            hot_spot_count,
            hot_spots,
            flags,
            has_whole_counts,
            maxima: None,
        };
        findings.report_holes(source.geometry);
        Ok(findings)
    }

    fn flags_of(&self, spot: &Spot) -> Flags {
        self.flags.get(&(spot.index, spot.radius)).copied().unwrap_or_default()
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
        // A hole explains whatever else the check found, and the strongest is named last.
        for spot in in_holes.into_iter().rev() {
            let plane = geometry.locate((spot.index / geometry.plane_pixels(), 0)).plane;
            self.nulls.iter_mut().for_each(|null| null.raise(holes_alarm(), plane));
        }
    }

    /// The pixels with data, in all planes and at all radii.
    pub fn tests(&self) -> usize {
        self.tally.valid.saturating_mul(self.nulls.len())
    }

    pub fn verifies(&self) -> bool {
        self.verification.mismatches == 0
    }

    /// The strongest hot spot, or without one the highest pixel.
    pub fn peak(&self) -> Option<Spot> {
        self.hot_spots.first().copied().or(self.tally.highest.iter().flatten().copied().min_by(Spot::rank))
    }

    /// As it is before any file is written. `stored` has the output's pixels.
    pub fn summary(
        &self,
        job: &Job,
        [geometry, stored]: [&Geometry; 2],
        (backend, excluded): (&dyn Backend, &Excluded),
        trials: Option<TrialsSummary>,
    ) -> Summary {
        let peak = self.peak();
        let at_radius = |(radius, null): (usize, &Null)| {
            let highest = peak.filter(|peak| peak.radius as usize == radius).or(self.tally.highest[radius]);
            AtRadius {
                radius: job.radius(radius),
                radius_px: geometry.in_pixels(job.radius(radius)),
                peak: highest.map(|spot| self.describe(&spot, job, geometry)),
                null: null.clone(),
            }
        };
        Summary {
            backend: backend.kind(),
            device: backend.device().into(),
            shape: stored.to_string(),
            pixels: geometry.whole().len(),
            valid_pixels: self.tally.valid,
            peak: peak.map(|spot| self.describe(&spot, job, geometry)),
            global: peak
                .filter(|_| self.has_whole_counts)
                .map(|peak| GlobalBound::new(peak.z_bi, self.tests())),
            trials,
            threshold: job.threshold,
            hot_spot_count: self.hot_spot_count,
            hot_spots: self
                .hot_spots
                .iter()
                .take(LISTED)
                .map(|spot| self.describe(spot, job, geometry))
                .collect(),
            null: self.nulls[0].clone(),
            radii: self.nulls.iter().enumerate().take(job.radii.len()).map(at_radius).collect(),
            off_pixels: job.off_pixels_in_force(),
            ring: job.ring().map(|ring| RingSummary {
                radii: [ring.inner, ring.outer],
                empty: self.pixels_with_data - self.tally.valid,
                excluded: self.excluded,
                iterations: ring.iteration.map(|_| excluded.iterations),
            }),
            alpha_systematic: job.alpha_systematic,
            verify: job.verify.then_some(self.verification),
            output: None,
            maps: job.distinct_maps(),
            sources: vec![],
            plot: None,
            maxima: None,
            seconds: 0.0,
        }
    }

    pub fn describe(&self, spot: &Spot, job: &Job, geometry: &Geometry) -> Peak {
        let ([n_on, n_off, alpha], pixels) = (spot.measurement, geometry.plane_pixels());
        let z_rescaled = self.nulls[spot.radius as usize].rescale(spot.z_bi);
        let p_post = |maxima: &Distribution| {
            if z_rescaled.is_nan() { f64::NAN } else { maxima.post(z_rescaled).p_post }
        };
        Peak {
            z_rescaled,
            p_post_rescaled: self.maxima.as_ref().map(p_post),
            flags: self.flags_of(spot),
            location: geometry.locate((spot.index / pixels, spot.index % pixels)),
            position: geometry.position(spot.index % pixels),
            radius: job.radius(spot.radius as usize),
            measurement: Measurement { n_on, n_off, alpha },
            excess: stats::excess(n_on, n_off, alpha),
            z_pl: spot.z_pl,
            z_bi: spot.z_bi,
            post: self.maxima.as_ref().map(|maxima| maxima.post(spot.z_bi)),
        }
    }
}
