//! Comparing the mean and the width of Z_PL with those of an empty sky.

use super::BackgroundCheck;
use super::Moments;
use super::diagnosis::{too_wide_alarm, with_diagnosis};
use super::expected_moments::{ExpectedMoments, OffCounts, expected_moments, kind};
use super::faint_sources::FaintSources;
use super::source_mask::SourceMask;
use crate::Result;
use crate::backend::Measurement;
use crate::fit::NullMoments;
use crate::maps::Geometry;
use std::f64::consts::FRAC_1_SQRT_2;

/// Standard errors beyond which a difference is no accident.
const SIGNIFICANT: f64 = 5.0;
/// Standard errors beyond which a difference is reported, with a rescaled Z.
const NOTICEABLE: f64 = 3.0;
/// The smallest faults that raise an alarm: a shift of the mean; a smaller shift that implies this relative
/// error in alpha, which larger discs would magnify; and a relative change of the width.
const MEAN_MATTERS: f64 = 0.25;
const ALPHA_MATTERS: f64 = 0.12;
const WIDTH_MATTERS: f64 = 0.15;
/// A map with a smaller width is a noiseless model, as in a sensitivity study, so its width raises no alarm.
const NOISELESS_BELOW: f64 = 0.3;
/// The share of the map that hot spots may cover together with their margins.
const MOST_WITH_MARGINS: f64 = 0.8;
/// The fewest sampled pixels for any alarm, and the fewest independent discs to judge a share or a width.
const FEWEST: f64 = 30.0;

/// Checks all planes together, and each plane of a cube alone. `area` is that of a disc, in pixels.
/// `source_mask` is `None` if the job's exclusion already says what to leave out.
pub fn check_background(
    mut moments: Moments,
    source_mask: Option<&SourceMask>,
    area: f64,
    geometry: &Geometry,
) -> Result<BackgroundCheck> {
    // Sort, so that the result does not depend on which thread sampled each pixel.
    moments.samples.sort_unstable_by_key(|&(_, pixel)| (kind(pixel), pixel.n_on.to_bits()));
    let is_near = |cell| source_mask.is_some_and(|regions| regions.touch(cell));
    let check = Check { moments: &moments, is_near: &is_near, source_mask, geometry, area };
    let cover_most = source_mask.is_some_and(|regions| regions.cover_most);
    if geometry.planes() > 1 && !cover_most {
        // Faults in different planes can cancel, and a plane with few counts can be swamped by the rest.
        return super::by_plane::check(check);
    }
    let found = check.compare(cover_most || check.covers_most())?;
    Ok(BackgroundCheck { alarm: found.alarm.or_else(|| check.find_too_wide()), ..found })
}

#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub moments: &'a Moments,
    /// Whether a cell is left out for being near a source.
    pub is_near: &'a dyn Fn(u32) -> bool,
    pub source_mask: Option<&'a SourceMask>,
    pub geometry: &'a Geometry,
    pub area: f64,
}

impl Check<'_> {
    /// How many pixels are in the cells, and the sums of their Z_PL and of its square.
    fn sums(self, is_wanted: impl Fn(u32) -> bool) -> [f64; 3] {
        let cells = self.moments.cells.iter().flatten().filter(|cell| is_wanted(cell.number));
        cells.fold([0.0; 3], |[pixels, sum, squares], cell| {
            [pixels + f64::from(cell.pixels), sum + cell.sum, squares + cell.sum_of_squares]
        })
    }

    fn sample(self, is_wanted: impl Fn(u32) -> bool) -> Vec<Measurement> {
        self.moments.samples.iter().filter(|(cell, _)| is_wanted(*cell)).map(|&(_, pixel)| pixel).collect()
    }

    pub fn covers_most(self) -> bool {
        let (near, all) = (self.sums(self.is_near)[0], self.sums(|_| true)[0]);
        near > MOST_WITH_MARGINS * all && all >= FEWEST * self.area
    }

    /// Compares the moments. After an alarm, tries again without the patches that may be faint sources.
    pub fn compare(self, cover_most: bool) -> Result<BackgroundCheck> {
        let found = self.compare_kept(cover_most)?;
        if found.alarm.is_none() || cover_most || self.source_mask.is_none() {
            return Ok(found);
        }
        let kept = self.moments.cells.iter().flatten().filter(|cell| !(self.is_near)(cell.number));
        let Some(patches) = FaintSources::find(kept, found.expected_mean.into(), self.area, self.geometry)
        else {
            return Ok(found);
        };
        let rest = Check { is_near: &|cell| (self.is_near)(cell) || patches.touch(cell), ..self }
            .compare_kept(false)?;
        Ok(if rest.alarm.is_none() { rest } else { found })
    }

    /// With `cover_most` nothing is masked, since only the low end of the distribution would remain.
    fn compare_kept(self, cover_most: bool) -> Result<BackgroundCheck> {
        let is_kept = |cell: u32| cover_most || !(self.is_near)(cell);
        let ([pixels, sum, squares], sample) = (self.sums(is_kept), self.sample(is_kept));
        let (mean, std) = (sum / pixels, (squares / pixels - (sum / pixels).powi(2)).abs().sqrt());
        let (discs, samples) = ((pixels / self.area).max(1.0), sample.len() as f64);
        // The expected mean has a sampling error too; 0.5 bounds its scatter from pixel to pixel.
        let NullMoments([simulated, powers @ ..]) = self.moments.simulated;
        let sampling =
            if simulated > 0.0 { self.area / simulated } else { 0.25 / samples * (1.0 - samples / pixels) };
        let error = (1.0 / discs + sampling).sqrt();
        let found = Found { mean, std, discs, error };

        let mut expected = expected_moments(&sample, OffCounts::Events)?;
        // Fractional off counts may be weighted events or a model, so accept a match with either.
        let may_be_model = sample.iter().all(|pixel| pixel.n_on.fract() == 0.0)
            && 2 * sample.iter().filter(|pixel| pixel.n_off.fract() != 0.0).count() > sample.len();
        if simulated > 0.0 {
            [expected.mean, expected.square, expected.fourth_power] = powers.map(|sum| sum / simulated);
        } else if may_be_model && found.differs_from(&expected) {
            let modelled = expected_moments(&sample, OffCounts::Model)?;
            expected = if found.differs_from(&modelled) { expected } else { modelled };
        }

        let fault = if cover_most {
            Some("hot spots cover most of the map".into())
        } else {
            found.differs_from(&expected).then(|| {
                format!(
                    "Z_PL has mean {mean:.2} and width {std:.2}, where an empty sky gives {:.2} and {:.2}",
                    expected.mean,
                    expected.std()
                )
            })
        };
        let is_shifted = found.is_shifted_from(&expected);
        let alarm =
            fault.filter(|_| samples >= FEWEST).map(|fault| with_diagnosis(fault, &sample, is_shifted));
        let is_off = samples >= FEWEST && found.is_noticeably_off(&expected, self.area);
        let [mean, std, expected_mean, expected_std] =
            [mean, std, expected.mean, expected.std()].map(|value| value as f32);
        let (pixels, near_sources) = (pixels as usize, self.sums(|cell| !is_kept(cell))[0] as usize);
        Ok(BackgroundCheck {
            pixels,
            near_sources,
            mean,
            std,
            expected_mean,
            expected_std,
            is_off,
            alarm,
            failed_planes: vec![],
        })
    }

    /// An alarm if a region that was masked as a source is too wide to be one.
    pub fn find_too_wide(self) -> Option<String> {
        let is_wide = |cell| self.source_mask.is_some_and(|regions| regions.is_wide_in(cell));
        let has_cell = |number| self.moments.cells.iter().flatten().any(|cell| cell.number == number);
        let own = self.source_mask?.wide_shares.iter().filter(|&&(cell, _)| has_cell(cell));
        let share: f64 = own.map(|(_, share)| share).sum();
        (share > 0.0).then(|| too_wide_alarm(share.min(1.0), &self.sample(is_wide)))
    }
}

/// The measured moments of Z_PL.
struct Found {
    mean: f64,
    std: f64,
    /// The number of independent discs.
    discs: f64,
    /// The standard error of the mean less the expected mean, for a width of 1.
    error: f64,
}

impl Found {
    /// Whether the mean is more than `errors` standard errors from the expected mean.
    fn mean_is_beyond(&self, errors: f64, expected: &ExpectedMoments) -> bool {
        // Where on counts are rare, a few extra ones would be many standard errors, so allow for them.
        let few_counts = 4.0 * (expected.fourth_power / expected.square).sqrt() / self.discs;
        (self.mean - expected.mean).abs() > errors * self.error * expected.std() + few_counts
    }

    /// The width's change as a fraction, and in standard errors.
    fn change_of_width(&self, expected: &ExpectedMoments) -> (f64, f64) {
        // Where on counts are rare, a few pixels make most of the width, which is then less certain.
        let scatter =
            (expected.fourth_power - expected.square.powi(2)).sqrt() / (2.0 * expected.std().powi(2));
        let change = (self.std / expected.std() - 1.0).abs();
        (change, change / (self.error * scatter.max(FRAC_1_SQRT_2)))
    }

    fn is_shifted_from(&self, expected: &ExpectedMoments) -> bool {
        let shift = (self.mean - expected.mean).abs();
        (shift > MEAN_MATTERS || shift / expected.slope.abs() > ALPHA_MATTERS)
            && self.mean_is_beyond(SIGNIFICANT, expected)
    }

    fn differs_from(&self, expected: &ExpectedMoments) -> bool {
        let (change, errors) = self.change_of_width(expected);
        let is_misshapen = self.discs >= FEWEST
            && self.std > NOISELESS_BELOW
            && change > WIDTH_MATTERS
            && errors > SIGNIFICANT;
        is_misshapen || self.is_shifted_from(expected)
    }

    fn is_noticeably_off(&self, expected: &ExpectedMoments, area: f64) -> bool {
        // The squares of Z in overlapping discs are correlated over only half a disc's area.
        let errors = self.change_of_width(expected).1 * if area > 1.0 { 1.4 } else { 1.0 };
        (self.discs >= FEWEST && errors > NOTICEABLE) || self.mean_is_beyond(NOTICEABLE, expected)
    }
}
