//! The summary for people.

use crate::analysis::{Null, OffPixels, Peak, Position, RingSummary, Summary};
use crate::backend::Measurement;
use std::fmt;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "map       {}: {} pixels, {} with data", self.shape, self.pixels, self.valid_pixels)?;
        writeln!(f, "back end  {} ({})", self.backend, self.device)?;
        if let Some(off_pixels) = self.off_pixels {
            let meaning = match off_pixels {
                OffPixels::Independent => "independent pixels, summed over each disc",
                OffPixels::Ring => "ring sums, not summed again",
            };
            writeln!(f, "off map   {meaning}")?;
        }
        if let Some(RingSummary { radii: [inner, outer], empty, iterations }) = self.ring {
            writeln!(f, "ring      {inner} to {outer}, empty for {empty} pixels")?;
            iterations
                .map_or(Ok(()), |count| writeln!(f, "          exclusion stable after iteration {count}"))?;
        }
        if self.radii.is_empty() {
            write_findings(f, self.peak, self.null)?;
        }
        for found in &self.radii {
            writeln!(f, "radius    {}", found.radius)?;
            write_findings(f, found.peak, found.null)?;
        }
        if let Some(verification) = self.verify {
            let verdict = if verification.mismatches == 0 { "passed" } else { "FAILED" };
            writeln!(f, "verify    {verdict} against the f64 reference")?;
            for (name, worst) in [("Z_PL", verification.z_pl), ("Z_Bi", verification.z_bi)] {
                let place = worst.location.map(|location| format!(" at {location}")).unwrap_or_default();
                writeln!(f, "          largest difference in {name} {:.1e}{place}", worst.max_error)?;
            }
        }
        if let Some(output) = &self.output {
            let maps: Vec<_> = self.maps.iter().map(ToString::to_string).collect();
            writeln!(f, "wrote     {output} ({})", maps.join(", "))?;
        }
        writeln!(f, "time      {:.3} s", self.seconds)
    }
}

fn write_findings(f: &mut fmt::Formatter, peak: Option<Peak>, null: Null) -> fmt::Result {
    if let Some(peak) = peak {
        let Measurement { n_on, n_off, alpha } = peak.measurement;
        let [n_on, n_off, alpha, excess] = [n_on, n_off, alpha, peak.excess].map(brief);
        writeln!(f, "peak      Z_Bi {:.2}, Z_PL {:.2} (local) at {}", peak.z_bi, peak.z_pl, peak.location)?;
        let Position { ra, dec, glon, glat } = peak.position;
        if ra.is_finite() {
            writeln!(f, "          RA {ra:.4}, Dec {dec:.4}; l {glon:.4}, b {glat:.4}")?;
        }
        writeln!(f, "          n_on {n_on}, n_off {n_off}, alpha {alpha}, excess {excess}")?;
    } else {
        writeln!(f, "peak      none: no pixel with data has an on count")?;
    }
    if null.pixels > 0 {
        writeln!(
            f,
            "Z_PL      mean {:.3}, std {:.3} over {} pixels with counts",
            null.mean, null.std, null.pixels
        )?;
    }
    Ok(())
}

/// Whole numbers in full, and others to five digits.
fn brief(value: f64) -> f64 {
    if value.abs() >= 1e4 { value.round() } else { format!("{value:.4e}").parse().unwrap_or(value) }
}
