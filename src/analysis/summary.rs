//! What a job found.

use super::{OffPixels, Quantity, Verification};
use crate::backend::{Kind, Measurement};
use crate::maps::Location;
use crate::sky::{Position, Radius};
use serde::Serialize;

/// The outcome of a job. Serialised, it is the command's JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// The back end that made the output.
    pub backend: Kind,
    /// Its adapter or instruction set.
    pub device: String,
    /// The output's shape, in words.
    pub shape: String,
    /// In all planes together.
    pub pixels: usize,
    /// Those with data in every input.
    pub valid_pixels: usize,
    /// The highest Z_Bi at any radius; `None` if no pixel has an on count.
    pub peak: Option<Peak>,
    /// How Z_PL is spread, at the first radius.
    pub null: Null,
    /// Empty without discs.
    pub radii: Vec<AtRadius>,
    /// How an off map was taken, if it was summed.
    pub off_pixels: Option<OffPixels>,
    /// If there was one.
    pub ring: Option<RingSummary>,
    /// If it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verification>,
    /// The file written; `None` if verification failed.
    pub output: Option<String>,
    /// Its maps.
    pub maps: Vec<Quantity>,
    /// From start to finish.
    pub seconds: f64,
}

/// One pixel. Its significances are local: they do not allow for the number of places searched.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Peak {
    /// Where it is.
    #[serde(flatten)]
    pub location: Location,
    /// The same on the sky. NaN if the map does not say.
    #[serde(flatten)]
    pub position: Position,
    /// 0 without a disc.
    #[serde(flatten)]
    pub radius: Radius,
    /// Its counts and alpha.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// n_on - alpha n_off.
    pub excess: f64,
    /// Li & Ma's significance.
    pub z_pl: f32,
    /// The binomial significance.
    pub z_bi: f32,
}

/// Z_PL over the pixels that hold any count and are not excluded. NaN if there are none.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Null {
    /// How many there are.
    pub pixels: usize,
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub std: f32,
}

/// What was found at one radius.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct AtRadius {
    /// The disc's.
    #[serde(flatten)]
    pub radius: Radius,
    /// The highest Z_Bi.
    pub peak: Option<Peak>,
    /// How Z_PL is spread.
    pub null: Null,
}

/// How the off counts were made from the on map.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RingSummary {
    /// The inner and the outer one.
    pub radii: [Radius; 2],
    /// Pixels that have data, but no usable pixel in their ring.
    pub empty: usize,
    /// How often iterated exclusion found more to exclude, if it was asked for.
    pub iterations: Option<usize>,
}
