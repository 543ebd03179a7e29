//! Disc sums, Z_PL, Z_Bi, PSF fits and null skies: on a GPU, in SIMD, or in plain f64.

mod choice;
mod constants;
mod cpu;
pub(crate) mod fit;
mod gpu;
pub(crate) mod grid;
mod lanes;
pub(crate) mod null_fits;
mod patch_list;
mod pixels;
mod reference;
pub(crate) mod runs;
pub(crate) mod sums;
pub(crate) mod systematic;
pub(crate) mod trials;

pub use choice::Choice;
pub use cpu::Cpu;
pub use fit::{FitTile, Fitted};
#[cfg(feature = "test-hooks")]
pub use gpu::hooks;
pub use gpu::{Adapter, Gpu};
pub use pixels::{MAX_ALPHA, MAX_COUNT, MIN_ALPHA, MIN_MODEL, MODEL_ALPHA, Pixels, Significances, Values};
pub use reference::{Measurement, Reference, TOLERANCE};
pub(crate) use reference::{is_noise, relative_error};

pub(crate) use sums::{Tile, UploadedTile, Wanted, WindowResults};
pub use trials::{NullTile, Skies};

use crate::Result;

/// Evaluates pixels. Each result depends on its own pixel alone, so any split of the work gives the
/// same bits. Several threads may call at once.
pub trait Backend: Send + Sync {
    /// Which of the three this is.
    fn kind(&self) -> Kind;

    /// The adapter or instruction set, for people to read.
    fn device(&self) -> &str;

    /// Fills `out`.
    ///
    /// # Panics
    /// If a slice in `pixels` or `out` is shorter than `out.z_pl`.
    fn evaluate(&self, pixels: Pixels, out: Significances) -> Result<()>;

    #[doc(hidden)]
    /// Takes in a tile of rows, so as to sum discs on it. By default the sums are made in SIMD and go to
    /// [`Self::evaluate`].
    fn upload<'a>(&'a self, tile: &'a Tile) -> Result<Box<dyn UploadedTile + 'a>> {
        Ok(Box::new(cpu::SimdTile { backend: self, level: fearless_simd::Level::new(), tile }))
    }

    /// Raises each sky's maximum to its highest Z_Bi on the tile. By default that is done in SIMD.
    fn simulate(&self, tile: &NullTile, skies: Skies) -> Result<()> {
        cpu::simulate(fearless_simd::Level::new(), tile, skies)
    }

    #[doc(hidden)]
    /// Fits a source at each centre of each sky. By default that is done in SIMD.
    fn fit(&self, tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
        Cpu::default().fit(tile, out)
    }

    #[doc(hidden)]
    /// `None` if the null skies of fits are to be drawn on the host, and go to [`Self::fit`].
    fn refitter(&self) -> Option<&dyn null_fits::Refit> {
        None
    }

    /// How best to feed this back end with at most so many threads.
    fn schedule(&self, threads: usize) -> Schedule {
        // A block stays in a core's cache from read to write, and all together hold at most 2^21
        // pixels, however many cores there are.
        let threads = threads.clamp(1, 512);
        Schedule { threads, block_pixels: ((1 << 21) / threads.next_power_of_two()).min(1 << 15) }
    }
}

/// How work is split. It changes the time and the memory, never a result.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Each thread takes a block at a time from read to write.
    pub threads: usize,
    /// The most pixels in a block.
    pub block_pixels: usize,
}

/// The three back ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// The compute shader.
    Gpu,
    /// Its twin in SIMD.
    Cpu,
    /// Plain f64, by another method.
    Reference,
}
