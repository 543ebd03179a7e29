//! The summary for people.

use crate::analysis::Summary;
use std::fmt;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "map       {}: {} pixels, {} with data", self.shape, self.pixels, self.valid_pixels)?;
        writeln!(f, "back end  {} ({})", self.backend, self.device)?;
        if let Some(peak) = self.peak {
            let [n_on, n_off, alpha, excess] =
                [peak.measurement.n_on, peak.measurement.n_off, peak.measurement.alpha, peak.excess]
                    .map(brief);
            writeln!(
                f,
                "peak      Z_Bi {:.2}, Z_PL {:.2} (local) at {}",
                peak.z_bi, peak.z_pl, peak.location
            )?;
            writeln!(f, "          n_on {n_on}, n_off {n_off}, alpha {alpha}, excess {excess}")?;
        } else {
            writeln!(f, "peak      none: no pixel with data has an on count")?;
        }
        if self.null.pixels > 0 {
            writeln!(
                f,
                "Z_PL      mean {:.3}, std {:.3} over the {} pixels with counts",
                self.null.mean, self.null.std, self.null.pixels
            )?;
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

/// Whole numbers in full, and others to five digits.
fn brief(value: f64) -> f64 {
    if value.abs() >= 1e4 { value.round() } else { format!("{value:.4e}").parse().unwrap_or(value) }
}
