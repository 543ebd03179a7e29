//! The null skies' counts in f64, with no table and no series.

use super::Reference;
use crate::backend::constants::{EXTREME_WORDS, SKIES};
use crate::backend::cpu::Random;
use crate::backend::trials::Binomial;
use crate::stats::{z_bi, z_pl};
use fearless_simd::Fallback;

impl Reference {
    /// The highest count whose Z_Bi is at most the normal variate of this seed, sky and sampler.
    pub(crate) fn draw(Binomial { events, alpha }: Binomial, seed: u64, sky: u64, sampler: u64) -> f64 {
        let place = sky as usize % SKIES;
        let random = Random { seed, first_sky: sky - place as u64 };
        let word_at = |depth| random.words(Fallback::new(), sampler, depth)[place % 4][place / 4];
        let word = word_at(0);
        let beyond = if word < 0 { word - i32::MIN } else { i32::MAX - word };
        let fraction = if beyond < EXTREME_WORDS {
            (f64::from(word_at(1) & i32::MAX) + 0.5) / 2_f64.powi(31)
        } else {
            0.5
        };
        let normal = xsf::ndtri((f64::from(beyond) + fraction) / 2_f64.powi(32)).copysign(word.into());

        // Z_Bi lies between Z_PL at the same count and at one less.
        let (mut low, mut high) = (0.0, events.min(2_f64.powi(52)));
        while low < high {
            let middle = ((low + high + 1.0) / 2.0).floor();
            (low, high) = if z_pl(middle, events - middle, alpha) <= normal {
                (middle, high)
            } else {
                (low, middle - 1.0)
            };
        }
        if low < events && z_bi(low + 1.0, events - low - 1.0, alpha) <= normal { low + 1.0 } else { low }
    }
}
