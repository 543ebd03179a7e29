//! What the null skies' maxima say about a local significance.

use super::SkyRange;
use super::maxima::Maxima;
use crate::Result;
use crate::stats::PValue;
use serde::Serialize;

/// A sky's maximum ties with a hot spot within this times max(1, |Z|): twice the back ends' tolerance.
const TIE: f64 = 2e-5;
/// A level of Z is quoted only if this many skies are expected to pass it.
const ENOUGH_SKIES: f64 = 10.0;

/// A significance after trials, from the k of N null skies that reach it somewhere.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Post {
    /// (k + 1) / (N + 1).
    pub p_post: f64,
    /// The Monte Carlo error of `p_post`; NaN for a bound.
    pub p_post_err: f64,
    /// `p_post` as a one-sided significance; -inf if every sky reaches the hot spot.
    pub z_post: f64,
    /// The Monte Carlo error of `z_post`; NaN for a bound.
    pub z_post_err: f64,
    /// Whether no sky reached the hot spot, so that `p_post` is an upper bound and `z_post` a lower one.
    pub post_is_bound: bool,
}

impl std::fmt::Display for Post {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (p_post, z_post) = (PValue { log10: self.p_post.log10() }, self.z_post);
        if self.post_is_bound {
            f.write_str("p_post <= ")?;
            // Rounded so that both stay bounds. The nudge keeps a round number as it is.
            p_post.write(f, 3, |digits| (digits - 1e-9).ceil())?;
            write!(f, ", z_post >= {:.2}", (z_post * 100.0).floor() / 100.0)
        } else if self.p_post == 1.0 {
            f.write_str("p_post 1")
        } else {
            write!(f, "p_post {p_post} +- ")?;
            PValue { log10: self.p_post_err.log10() }.write(f, 2, f64::round)?;
            write!(f, ", z_post {z_post:.2} +- {:.2}", self.z_post_err)
        }
    }
}

/// What the null skies show.
#[derive(Clone, Debug, Serialize)]
pub struct TrialsSummary {
    /// The number of skies, including merged ones.
    pub skies: usize,
    /// The skies' seeds and numbers.
    pub ranges: Vec<SkyRange>,
    /// Whether the skies are drawn from a model of the background, as they are for a ring.
    pub approximate: bool,
    /// The number of independent tests that would reach `effective_trials_z` as often. NaN with too few skies.
    pub effective_trials: f64,
    /// The Z_Bi that a tenth of the skies reach.
    pub effective_trials_z: f32,
    /// The highest Z_Bi of any sky.
    pub highest_z: f32,
    /// The local Z_Bi needed for a global 3 and 5 sigma.
    pub needed: [Needed; 2],
    /// The time spent simulating this run's skies.
    pub seconds: f64,
}

/// The local Z_Bi needed for a global significance.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Needed {
    /// The global significance.
    pub global_z: f64,
    /// The Z_Bi to exceed; NaN with fewer skies than `skies_to_tell`.
    pub local_z: f64,
    /// The Monte Carlo error of `local_z`.
    pub local_z_err: f64,
    /// The effective number of trials at `local_z`.
    pub effective_trials: f64,
    /// The Bonferroni bound on `local_z`, which holds however the tests are correlated. NaN for a fit.
    pub local_z_at_most: f64,
    /// The number of skies needed to measure `local_z`: ten of them are expected to reach it.
    pub skies_to_tell: u64,
}

/// The null skies' maxima, highest first. There is at least one.
pub struct Distribution(pub Vec<f32>);

impl Distribution {
    pub(super) fn new(maxima: &Maxima) -> Result<Self> {
        let mut all = vec![];
        for (_, values) in &maxima.0 {
            all.try_reserve(values.len())?;
            all.extend(values);
        }
        all.sort_unstable_by(|one: &f32, other| other.total_cmp(one));
        Ok(Self(all))
    }

    fn reaching(&self, z_bi: f32) -> usize {
        let least = f64::from(z_bi) - TIE * f64::from(z_bi).abs().max(1.0);
        self.0.partition_point(|&maximum| f64::from(maximum) >= least)
    }

    pub fn post(&self, z_bi: f32) -> Post {
        let (reaching, skies) = (self.reaching(z_bi) as f64, self.0.len() as f64);
        let p_post = (reaching + 1.0) / (skies + 1.0);
        let p_post_err = if reaching > 0.0 { (p_post * (1.0 - p_post) / skies).sqrt() } else { f64::NAN };
        let z_post = 0.0 - xsf::ndtri(p_post);
        let density = (-z_post * z_post / 2.0).exp() / std::f64::consts::TAU.sqrt();
        Post { p_post, p_post_err, z_post, z_post_err: p_post_err / density, post_is_bound: reaching == 0.0 }
    }

    fn effective_trials(&self, z_bi: f32) -> f64 {
        let share = self.reaching(z_bi) as f64 / self.0.len() as f64;
        if share < 1.0 { (-share).ln_1p() / xsf::log_ndtr(f64::from(z_bi)) } else { f64::NAN }
    }

    fn needed(&self, global_z: f64, tests: Option<usize>) -> Needed {
        let chance = PValue::of(global_z).value();
        let skies_to_tell = (ENOUGH_SKIES / chance).ceil() as u64;
        let local_z_at_most = tests.map_or(f64::NAN, |tests| -xsf::ndtri(chance / tests.max(1) as f64));
        let (mut local_z, mut local_z_err, mut effective_trials) = (f64::NAN, f64::NAN, f64::NAN);
        if self.0.len() as u64 >= skies_to_tell {
            // The most skies that may reach a hot spot whose p_post is this chance or less.
            let allowed = (chance * (self.0.len() + 1) as f64) as usize - 1;
            let spread = allowed.isqrt();
            local_z = self.0[allowed].into();
            local_z_err = f64::from(self.0[allowed - spread] - self.0[allowed + spread]) / 2.0;
            effective_trials = self.effective_trials(self.0[allowed]);
        }
        Needed { global_z, local_z, local_z_err, effective_trials, local_z_at_most, skies_to_tell }
    }

    pub(super) fn summary(
        &self,
        ranges: Vec<SkyRange>,
        approximate: bool,
        tests: Option<usize>,
        seconds: f64,
    ) -> TrialsSummary {
        let level = self.0[self.0.len() / 10];
        TrialsSummary {
            skies: self.0.len(),
            ranges,
            approximate,
            effective_trials: if self.0.len() as f64 >= 10.0 * ENOUGH_SKIES {
                self.effective_trials(level)
            } else {
                f64::NAN
            },
            effective_trials_z: level,
            highest_z: self.0[0],
            needed: [3.0, 5.0].map(|global_z| self.needed(global_z, tests)),
            seconds,
        }
    }
}
