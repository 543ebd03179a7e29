//! From what each thread has watched to the summary.

use super::exclusion::Excluded;
use super::flow::Results;
use super::summary::{AtRadius, GlobalBound, RingSummary};
use super::trials::Distribution;
use super::watch::{Picture, Relief, Search, Spot, Spread, Strip, Surveyor, Tally, check_background};
use super::{Job, Null, Peak, Summary, TrialsSummary, Verification};
use crate::backend::{Backend, Measurement, Outcomes, Reference};
use crate::maps::Geometry;
use crate::observer::Control;
use crate::{Result, stats};

/// The hot spots that a summary lists.
const LISTED: usize = 10;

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
                let pixels =
                    self.reference.by_radius.get(radius).map_or(found.pixels, |exact| exact.results().0);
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
    /// Once the null skies have been simulated.
    pub maxima: Option<Distribution>,
}

impl Findings {
    /// Keeps at most so many hot spots.
    pub fn new(
        job: &Job,
        watchers: Vec<Watchers>,
        reliefs: &[Relief],
        keep: usize,
        control: Control,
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
            .map(|(relief, surveyor)| Search::new(relief, surveyor.entries, control))
            .collect();
        let (hot_spot_count, hot_spots) = searches[0].hot_spots(job.threshold, job.prominence, keep)?;

        let radii =
            || (0..job.radius_count()).map(|radius| reliefs[0].geometry.in_pixels(job.radius(radius)));
        let margin = (radii().fold(0.0, f64::max).ceil() as usize).saturating_add(2);
        let surroundings = if job.has_exclusion() {
            Default::default()
        } else {
            searches[searches.len() - 1].surroundings(margin, all.tally.valid)?
        };
        let areas = radii().map(|radius| (std::f64::consts::PI * radius * radius).max(1.0));
        let nulls = all
            .spreads
            .into_iter()
            .zip(areas)
            .map(|(spread, area)| check_background(spread, &surroundings, area, reliefs[0].geometry));
        let nulls = nulls.collect::<Result<_>>()?;
        let Watchers { tally, verification, pixels_with_data, excluded, .. } = all;
        Ok(Self {
            tally,
            verification,
            pixels_with_data,
            excluded,
            nulls,
            hot_spot_count,
            hot_spots,
            maxima: None,
        })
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
            global: peak.map(|peak| GlobalBound::new(peak.z_bi, self.tests())),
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
        Peak {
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
