//! The summary as text.

use super::{AtRadius, BackgroundCheck, FitSummary, Flux, Peak, RingSummary, Summary, Test};
use crate::backend::Measurement;
use crate::background::WideningSummary;
use crate::flux::{FLUX_UNIT, FluxMethod};
use crate::job::{OffPixels, Quantity};
use crate::maps::PlaneSpan;
use crate::sky::{Position, Radius};
use crate::stats::PValue;
use crate::trials::Needed;
use std::fmt::{self, Formatter};

/// How many hot spots are printed.
const SHOWN: usize = 5;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_method(f)?;
        self.write_peak(f)?;
        self.write_spots(
            f,
            "hot spots",
            self.hot_spot_count,
            &self.hot_spots,
            &format!("{} or more", self.threshold),
        )?;
        if let Some(lowest) = &self.lowest {
            writeln!(f, "lowest      Z_PL {:.2} (local) at {}", lowest.z_pl, self.place(lowest))?;
        }
        if let Some((count, deficits)) = self.deficit_count.zip(self.deficits.as_ref()) {
            self.write_spots(f, "deficits", count, deficits, &format!("{} or less", -self.threshold))?;
        }
        self.write_trials(f)?;
        if self.radii.len() > 1 {
            self.radii.iter().try_for_each(|at| write_check(f, &format!("at {}, ", at.size()), &at.null))?;
        } else {
            write_check(f, "", &self.null)?;
        }
        if let Some(verification) = self.verify {
            let verdict = if verification.mismatches == 0 { "passed" } else { "FAILED" };
            writeln!(f, "verify      {verdict} against the f64 reference")?;
            for (name, worst) in [("Z_PL", verification.z_pl)]
                .into_iter()
                .chain(self.fit.is_none().then_some(("Z_Bi", verification.z_bi)))
            {
                let place = worst.location.map_or_default(|location| format!(" at {location}"));
                writeln!(f, "            largest difference in {name} {:.1e}{place}", worst.max_error)?;
            }
        }
        if let Some(output) = &self.output {
            let mask = self.ring.and_then(|ring| ring.iterations).map(|_| "EXCLUSION_MASK".into());
            let maps: Vec<_> = self.maps.iter().map(ToString::to_string).chain(mask).collect();
            write!(f, "wrote       {output} ({})", maps.join(", "))?;
            self.sources
                .iter()
                .chain(&self.plot)
                .chain(&self.maxima)
                .chain(&self.dataset)
                .try_for_each(|name| write!(f, ", {name}"))?;
            writeln!(f)?;
        }
        writeln!(f, "time        {:.3} s", self.seconds)
    }
}

impl Summary {
    fn write_method(&self, f: &mut Formatter) -> fmt::Result {
        self.events.iter().try_for_each(|events| write!(f, "{events}"))?;
        writeln!(f, "map         {}: {} pixels, {} with data", self.shape, self.pixels, self.valid_pixels)?;
        writeln!(f, "back end    {} ({})", self.backend, self.device)?;
        if let Some(FitSummary { psf, kernel_radii, .. }) = &self.fit {
            let listed =
                |sizes: Vec<Radius>| sizes.iter().map(Radius::to_string).collect::<Vec<_>>().join(", ");
            writeln!(
                f,
                "test        a PSF fit ({psf}), cut at {}: Z_PL is the signed root of TS",
                listed(kernel_radii.clone())
            )?;
            let extensions: Vec<_> = self.radii.iter().filter_map(|at| Some(at.extension?.0)).collect();
            if extensions.iter().any(|sigma| sigma.value() > 0.0) {
                writeln!(f, "extensions  {}", listed(extensions))?;
            }
        } else if self.test == Test::Poisson {
            writeln!(
                f,
                "test        against a model: Z_PL is Cash's significance, and Z_Bi the exact Poisson one"
            )?;
        }
        if self.summed_planes != PlaneSpan::default() {
            writeln!(
                f,
                "planes      {}, {}",
                self.summed_planes,
                if self.fit.is_some() { "fitted together" } else { "added up" }
            )?;
        }
        if !self.radii.is_empty() {
            let both = |at: &AtRadius| match at.radius {
                Radius::Degrees(_) => format!("{} ({} px)", at.radius, brief(at.radius_px)),
                Radius::Pixels(_) => at.radius.to_string(),
            };
            let radii: Vec<_> = self.radii.iter().map(both).collect();
            let off_pixels = match self.off_pixels {
                _ if self.fit.is_some() => "; only for the counts that are given",
                Some(OffPixels::Independent) => "; off pixels are independent, and summed too",
                Some(OffPixels::Ring) => "; off pixels are ring sums, and not summed again",
                None => "",
            };
            writeln!(f, "discs       {}{off_pixels}", radii.join(", "))?;
        }
        if let Some(RingSummary {
            radii: [inner, outer],
            empty,
            excluded,
            iterations,
            exclude_above,
            widening,
        }) = self.ring
        {
            let stable = iterations
                .zip(exclude_above)
                .map(|(count, z)| format!(", stable after iteration {count} at a Z_Bi of {z}"));
            writeln!(
                f,
                "ring        {inner} to {outer}, empty for {empty} pixels; {excluded} excluded{}",
                stable.unwrap_or_default()
            )?;
            if let Some(WideningSummary { ring_max, max_alpha, widened }) = widening {
                writeln!(
                    f,
                    "            widened for {widened} pixels, up to {ring_max}, until alpha is at most {max_alpha}"
                )?;
            }
        }
        if let Some(FluxMethod { index, psf, .. }) = self.fluxes {
            let without_psf = if psf || self.fit.is_some() {
                ""
            } else {
                "; no PSF is known, so it is taken to lie wholly in the disc"
            };
            writeln!(f, "fluxes      for a spectrum E^-{index}{without_psf}")?;
        } else if self.maps.iter().copied().any(Quantity::is_flux) {
            writeln!(f, "fluxes      in counts, since no exposure is known")?;
        }
        let systematics = [("alpha", self.alpha_systematic), ("the model", self.model_systematic)];
        for (name, fraction) in systematics.into_iter().filter(|&(_, fraction)| fraction > 0.0) {
            let has_intervals = self.maps.iter().copied().any(Quantity::is_interval);
            let intervals = if has_intervals { "; errors and limits allow for that" } else { "" };
            writeln!(f, "systematic  {name} is known to {}%{intervals}", brief(100.0 * fraction))?;
        }
        Ok(())
    }

    fn write_peak(&self, f: &mut Formatter) -> fmt::Result {
        let Some(peak) = self.peak else {
            return writeln!(f, "peak        none: no pixel with data has an on count");
        };
        let z_bi = if self.fit.is_some() { String::new() } else { format!("Z_Bi {:.2}, ", peak.z_bi) };
        writeln!(f, "peak        {z_bi}Z_PL {:.2} (local) at {}", peak.z_pl, self.place(&peak))?;
        let Position { ra, dec, glon, glat } = peak.position;
        if ra.is_finite() {
            writeln!(f, "            RA {ra:.4}, Dec {dec:.4}; l {glon:.4}, b {glat:.4}")?;
        }
        let Measurement { n_on, n_off, alpha } = peak.measurement;
        let [n_on, n_off, alpha, model, excess] =
            [n_on, n_off, alpha, peak.background, peak.excess].map(brief);
        match self.test {
            Test::OnOff => {
                writeln!(f, "            n_on {n_on}, n_off {n_off}, alpha {alpha}, excess {excess}")?
            }
            Test::Poisson => writeln!(f, "            n_on {n_on}, model {model}, excess {excess}")?,
        }
        match peak.flux {
            Some(Flux { flux, .. }) if flux.is_nan() => {
                writeln!(f, "            no flux: there is no exposure or no PSF there")?
            }
            Some(Flux { flux, flux_err, .. }) => {
                writeln!(f, "            flux {flux:.2e} +- {flux_err:.1e} {FLUX_UNIT}")?
            }
            None => {}
        }
        if let Some(global) = self.global {
            writeln!(f, "            global {global} ({} tests x p_Bi)", global.tests)?;
        }
        if let Some(post) = peak.post {
            let note = if post.post_is_bound { " (a bound: no null sky reached it)" } else { "" };
            writeln!(f, "            {post}{note}")?;
        }
        if let Some(rescaled) = self.rescaled(&peak) {
            writeln!(f, "            {rescaled}, for the background's measured mean and width")?;
        }
        if !peak.flags.is_empty() {
            writeln!(f, "            flags {}", peak.flags)?;
        }
        Ok(())
    }

    /// The text for the rescaled significance, if the background at the peak's radius is not as expected.
    fn rescaled(&self, peak: &Peak) -> Option<String> {
        let check = self.radii.iter().find(|at| at.radius == peak.radius).map_or(&self.null, |at| &at.null);
        let after_trials = peak.post.zip(peak.p_post_rescaled).map(|(post, chance)| {
            let sign = if post.post_is_bound && chance == post.p_post { "<= " } else { "" };
            format!(", p_post_rescaled {sign}{}", PValue { log10: chance.log10() })
        });
        check.is_off.then(|| format!("z_rescaled {:.2}{}", peak.z_rescaled, after_trials.unwrap_or_default()))
    }

    fn write_spots(
        &self,
        f: &mut Formatter,
        title: &str,
        count: usize,
        spots: &[Peak],
        level: &str,
    ) -> fmt::Result {
        let strongest = if count > SHOWN { "; the strongest:" } else { "" };
        let name = self.ranked_by();
        writeln!(f, "{title:12}{count} with a local {name} of {level}{strongest}")?;
        for (rank, spot) in (1..=SHOWN).zip(spots) {
            let Position { ra, dec, .. } = spot.position;
            let sky = if ra.is_finite() { format!("RA {ra:8.4}, Dec {dec:8.4}  ") } else { String::new() };
            let flags = (!spot.flags.is_empty()).then(|| format!("flags {}", spot.flags));
            let notes =
                [Some(self.place(spot)), spot.post.map(|post| post.to_string()), self.rescaled(spot), flags];
            let notes: Vec<_> = notes.into_iter().flatten().collect();
            writeln!(f, "            {rank}  {name} {:6.2}  {sky}{}", spot.z(), notes.join("; "))?;
        }
        Ok(())
    }

    fn write_trials(&self, f: &mut Formatter) -> fmt::Result {
        let Some(trials) = &self.trials else { return Ok(()) };
        let name = self.ranked_by();
        let basis = if trials.approximate {
            "approximate, since they are drawn from a model of the background"
        } else if self.test == Test::Poisson {
            "the model is taken as exact"
        } else {
            "off pixels are taken as independent"
        };
        writeln!(f, "trials      {} null skies; {basis}", trials.skies)?;
        if trials.effective_trials.is_finite() {
            let (count, z) = (trials.effective_trials, trials.effective_trials_z);
            let decimals = usize::from(count < 100.0);
            writeln!(
                f,
                "            effective number of trials {count:.decimals$}, at a local {name} of {z:.2}"
            )?;
        }
        for Needed { global_z, local_z, local_z_err, local_z_at_most, skies_to_tell, .. } in trials.needed {
            write!(f, "            a global {global_z} sigma needs a local {name} ")?;
            if local_z.is_nan() && local_z_at_most.is_nan() {
                writeln!(f, "that {skies_to_tell} skies would measure")?;
            } else if local_z.is_nan() {
                let at_most = (local_z_at_most * 100.0).ceil() / 100.0;
                writeln!(f, "of at most {at_most:.2}; {skies_to_tell} skies would measure it")?;
            } else {
                writeln!(f, "above {local_z:.3} +- {local_z_err:.3}")?;
            }
        }
        Ok(())
    }

    fn place(&self, peak: &Peak) -> String {
        let has_span = peak.location.plane.is_some() && peak.span != PlaneSpan::default();
        let span = if has_span { format!(" ({})", peak.span) } else { String::new() };
        let size = peak
            .extension
            .map_or(format!(", radius {}", peak.radius), |sigma| format!(", extension {}", sigma.0));
        let radius = if self.radii.len() > 1 { size } else { String::new() };
        format!("{}{span}{radius}", peak.location)
    }
}

fn write_check(f: &mut Formatter, radius: &str, check: &BackgroundCheck) -> fmt::Result {
    let BackgroundCheck { pixels, near_sources, mean, std, expected_mean, expected_std, alarm, .. } = check;
    if *pixels == 0 {
        return match alarm {
            Some(alarm) => writeln!(f, "background  {radius}ALARM: {alarm}"),
            None => writeln!(
                f,
                "background  {radius}not checked: no pixel with counts is clear of hot spots and exclusion"
            ),
        };
    }
    write!(f, "background  {radius}Z_PL has mean {mean:.3} and width {std:.3} over {pixels} pixels")?;
    if expected_mean.is_finite() {
        write!(f, "; expected {expected_mean:.3} and {expected_std:.3}")?;
    }
    writeln!(f)?;
    if *near_sources > pixels / 9 {
        writeln!(
            f,
            "            that leaves out {}% of the pixels, near hot spots",
            100 * near_sources / (near_sources + pixels)
        )?;
    }
    alarm.as_ref().map_or(Ok(()), |alarm| writeln!(f, "            ALARM: {alarm}"))
}

/// Rounds for display: to five digits, or to a whole number from 10,000 on.
pub fn brief(value: f64) -> f64 {
    if value.abs() >= 1e4 { value.round() } else { format!("{value:.4e}").parse().unwrap_or(value) }
}
