//! A HEALPix grid, and the part of it that a map covers.

use super::frame::{ECLIPTIC, Frame, GALACTIC, ICRS};
use super::rings::Ring;
use super::wcs::{Direction, direction};
use super::{PixelList, require_same};
use crate::Result;
use crate::error::bad;
use crate::fits::{Card, Header};
use std::ops::Range;
use std::sync::Arc;

/// Pixel numbers are read as f64, which holds them exactly up to this NSIDE.
const MAX_NSIDE: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Ordering {
    Ring,
    Nested,
}

#[derive(Clone, Debug)]
pub struct Healpix {
    pub nside: usize,
    pub ordering: Ordering,
    /// The ordering of pixel numbers shown to users. `ordering` is the one used internally, and may differ.
    pub numbering: Ordering,
    frame: Option<String>,
    /// The number of each pixel of a partial map, in the map's own order.
    pub listed: Option<Arc<PixelList>>,
}

impl Healpix {
    /// The NSIDE of a full sky with this number of pixels, if there is one.
    pub fn nside_of(pixels: usize) -> Option<usize> {
        Some((pixels / 12).isqrt()).filter(|nside| 12 * nside * nside == pixels)
    }

    /// The full-sky grid that a header describes. `implied_nside` is used if the header has no NSIDE.
    pub fn new(header: &Header, implied_nside: Option<usize>) -> Result<Self> {
        let ordering = match header.word("ORDERING").as_str() {
            "RING" => Ordering::Ring,
            "NESTED" | "NEST" => Ordering::Nested,
            "" => return Err(bad!("the header lacks ORDERING, so its pixels could be RING or NESTED")),
            other => return Err(bad!("HEALPix ordering '{other}' is not supported")),
        };
        let nside_of_order =
            header.integer("ORDER")?.filter(|order| (0..30).contains(order)).map(|order| 1 << order);
        let nside = header.size("NSIDE", implied_nside.or(nside_of_order))?;
        if !(1..=MAX_NSIDE).contains(&nside) {
            return Err(bad!("NSIDE {nside} is outside the limits of 1 to {MAX_NSIDE}"));
        } else if ordering == Ordering::Nested && !nside.is_power_of_two() {
            return Err(bad!("NSIDE {nside} is no power of two, which NESTED ordering needs"));
        }
        let frame = header.text("COORDSYS").map(|system| match system.to_uppercase().as_str() {
            "C" | "Q" | "CEL" | "EQU" | "CELESTIAL" | "EQUATORIAL" | "ICRS" | "FK5" | "J2000" => ICRS.into(),
            "G" | "GAL" | "GALACTIC" => GALACTIC.into(),
            "E" | "ECL" | "ECLIPTIC" => ECLIPTIC.into(),
            other => other.into(),
        });
        let frame = frame.filter(|frame| frame != "UNKNOWN");
        Ok(Self { nside, ordering, numbering: ordering, frame, listed: None })
    }

    pub fn sky_pixels(&self) -> usize {
        12 * self.nside * self.nside
    }

    /// How many pixels the map holds.
    pub fn pixels(&self) -> usize {
        self.listed.as_ref().map_or(self.sky_pixels(), |listed| listed.len())
    }

    /// The HEALPix numbers of the map's pixels at these positions.
    pub fn numbers(&self, range: Range<usize>) -> Vec<u64> {
        let mut numbers = Vec::with_capacity(range.len());
        match &self.listed {
            Some(listed) => listed.numbers(range).for_each(|run| numbers.extend(run)),
            None => numbers.extend(range.start as u64..range.end as u64),
        }
        numbers
    }

    /// A full-sky grid of the same NSIDE in another ordering, for use with `renumber`.
    pub(super) fn in_ordering(&self, ordering: Ordering) -> Self {
        Self { ordering, frame: None, listed: None, ..*self }
    }

    /// The unit vector of a pixel's centre, in the map's frame.
    pub fn direction(&self, number: u64) -> Direction {
        let mut numbers = [number];
        self.renumber(&mut numbers, Ordering::Ring);
        let ring = Ring::of(self.nside, numbers[0]);
        direction(ring.longitude(numbers[0]), ring.latitude)
    }

    /// Likewise its four corners, in turn.
    pub fn corners(&self, number: u64) -> [Direction; 4] {
        let mut numbers = [number];
        self.renumber(&mut numbers, Ordering::Ring);
        cdshealpix::ring::vertices(self.nside as u32, numbers[0])
            .map(|(longitude, latitude)| direction(longitude, latitude))
    }

    pub fn frame(&self) -> Option<&str> {
        self.frame.as_deref()
    }

    /// Sets the frame. Fails if the map already states a different one.
    pub fn set_frame(&mut self, frame: Frame) -> Result<()> {
        let (given, own) = (frame.name(), self.frame.get_or_insert(frame.name().into()));
        require_same(own == given, "the frame", own, format_args!("`frame={given}`"))
    }

    /// The side of a square as large as a pixel, in radians.
    pub fn spacing(&self) -> f64 {
        (4.0 * std::f64::consts::PI / self.sky_pixels() as f64).sqrt()
    }

    /// Whether both have the same pixels in the same order.
    pub fn is_in_step_with(&self, other: &Self) -> bool {
        self.ordering == other.ordering && self.listed == other.listed
    }

    /// Fails if NSIDE or the frame differs. Ordering and coverage may differ, as pixels are matched by position.
    pub fn require_same(&self, other: &Self) -> Result<()> {
        require_same(self.nside == other.nside, "NSIDE", self.nside, other.nside)?;
        self.frame
            .as_ref()
            .zip(other.frame.as_ref())
            .map_or(Ok(()), |(ours, theirs)| require_same(ours == theirs, "the frame", ours, theirs))
    }

    /// Takes another map's frame if this one states none, and says whether it did.
    pub fn adopt_frame(&mut self, other: &Self) -> bool {
        let lacked = self.frame.is_none();
        self.frame = self.frame.take().or_else(|| other.frame.clone());
        lacked && self.frame.is_some()
    }

    /// The cards that healpy and gammapy both need.
    pub fn cards(&self) -> Vec<Card> {
        let (scheme, object) =
            if self.listed.is_some() { ("EXPLICIT", "PARTIAL") } else { ("IMPLICIT", "FULLSKY") };
        let mut cards = vec![
            Card::word("PIXTYPE", "HEALPIX", ""),
            Card::word("ORDERING", &self.ordering.to_string(), ""),
            Card::size("NSIDE", self.nside),
            Card::word("INDXSCHM", scheme, ""),
            Card::word("OBJECT", object, ""),
            Card::size("FIRSTPIX", 0),
            Card::size("LASTPIX", self.sky_pixels() - 1),
            Card::word("HPX_CONV", "GADF", ""),
        ];
        let system = |frame| match frame {
            ICRS => "CEL",
            GALACTIC => "GAL",
            ECLIPTIC => "E",
            other => other,
        };
        cards
            .extend(self.frame.iter().flat_map(|frame| Card::text("COORDSYS", system(frame).as_bytes(), "")));
        cards
    }
}
