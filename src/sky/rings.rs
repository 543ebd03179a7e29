//! HEALPix as rings of equal latitude, after Górski et al. (2005). Numbers here are in RING order.

use super::{Healpix, Ordering, PixelList};
use crate::Result;
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::iter::successors;
use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Ring {
    /// The number of its first pixel.
    pub first: u64,
    pub len: u64,
    pub latitude: f64,
    /// [`Self::columns_east`] of its first pixel.
    shift: f64,
}

impl Ring {
    /// The ring that holds a pixel.
    pub fn of(nside: usize, number: u64) -> Self {
        let nside = nside as u64;
        let (sky, cap) = (12 * nside * nside, 2 * nside * (nside - 1));
        if (cap..sky - cap).contains(&number) {
            let (len, below_cap) = (4 * nside, (number - cap) / (4 * nside));
            let height = (nside as f64 - below_cap as f64) / (1.5 * nside as f64);
            let shift = if below_cap.is_multiple_of(2) { 0.5 } else { 0.0 };
            return Self { first: cap + below_cap * len, len, latitude: height.asin(), shift };
        }
        let from_pole = (1 + 2 * number.min(sky - 1 - number)).isqrt().div_ceil(2);
        let (len, inside) = (4 * from_pole, 2 * from_pole * (from_pole - 1));
        let latitude = FRAC_PI_2 - 2.0 * (from_pole as f64 / (nside as f64 * 6_f64.sqrt())).asin();
        let (first, latitude) =
            if number < cap { (inside, latitude) } else { (sky - inside - len, -latitude) };
        Self { first, len, latitude, shift: 0.5 }
    }

    pub fn end(self) -> u64 {
        self.first + self.len
    }

    /// How far a pixel is from longitude 0, in pixels.
    pub fn columns_east(self, number: u64) -> f64 {
        (number - self.first) as f64 + self.shift
    }

    pub fn longitude(self, number: u64) -> f64 {
        self.columns_east(number) * TAU / self.len as f64
    }
}

impl Healpix {
    /// The same pixels in order along the rings. Short gaps in a ring are filled, so that a ring is in
    /// few parts.
    pub(crate) fn along_rings(&self, control: Control) -> Result<Self> {
        let mut rings = self.clone();
        rings.ordering = Ordering::Ring;
        if self.listed.is_none() {
            return Ok(rings);
        }
        let parts =
            try_fold(chunks(0..self.pixels(), 1 << 16), control.threads, |parts: &mut Vec<_>, range| {
                let mut numbers = self.numbers(range);
                self.renumber(&mut numbers, Ordering::Ring);
                let own = self.join(numbers.into_iter().map(|number| number..number + 1).collect());
                parts.try_reserve(own.len())?;
                parts.extend(own);
                control.proceed()
            })?;
        rings.listed = Some(PixelList::from_ranges(&self.join(parts.concat()))?.into());
        Ok(rings)
    }

    /// The pixels within `radius` radians of pixel `number`. All numbers are in this grid's ordering.
    pub(super) fn disc(&self, number: u64, radius: f64) -> Vec<u64> {
        let mut numbers = vec![number];
        self.renumber(&mut numbers, Ordering::Ring);
        let own = Ring::of(self.nside, numbers[0]);
        let longitude = own.longitude(numbers.remove(0));
        let ring_at = |number: u64| (number < self.sky_pixels() as u64).then(|| Ring::of(self.nside, number));
        let is_near = |ring: &Ring| (ring.latitude - own.latitude).abs() <= radius;
        let north = successors(Some(own), |ring| ring_at(ring.first.wrapping_sub(1))).take_while(is_near);
        let south = successors(ring_at(own.end()), |ring| ring_at(ring.end())).take_while(is_near);
        let haversine = |angle: f64| (angle.min(PI) / 2.0).sin().powi(2);
        for ring in north.chain(south) {
            let left = haversine(radius) - haversine((ring.latitude - own.latitude).abs());
            let half =
                2.0 * (left / (ring.latitude.cos() * own.latitude.cos())).clamp(0.0, 1.0).sqrt().asin();
            let column = |longitude: f64| longitude / TAU * ring.len as f64 - ring.shift;
            let columns = (column(longitude - half) - 1e-6).ceil() as i64
                ..=(column(longitude + half) + 1e-6).floor() as i64;
            numbers.extend(
                columns
                    .take(ring.len as usize)
                    .map(|column| ring.first + column.rem_euclid(ring.len as i64) as u64),
            );
        }
        self.in_ordering(Ordering::Ring).renumber(&mut numbers, self.ordering);
        numbers
    }

    fn join(&self, mut parts: Vec<Range<u64>>) -> Vec<Range<u64>> {
        parts.sort_unstable_by_key(|part| part.start);
        let mut ring = Ring::of(self.nside, 0);
        parts.dedup_by(|next, part| {
            if part.start >= ring.end() {
                ring = Ring::of(self.nside, part.start);
            }
            let joins = next.start < ring.end().min(part.end + (ring.len / 32).clamp(64, 1024));
            part.end = if joins { part.end.max(next.end) } else { part.end };
            joins
        });
        parts
    }

    /// Each stretch of consecutive pixels within one ring, in a grid from [`Self::along_rings`].
    pub(super) fn ring_parts(&self) -> Vec<(Ring, Range<u64>)> {
        let whole = std::iter::once(0..self.sky_pixels() as u64).collect();
        let mut parts = vec![];
        for mut run in self.listed.as_ref().map_or(whole, |listed| listed.ranges().collect::<Vec<_>>()) {
            while !run.is_empty() {
                let ring = Ring::of(self.nside, run.start);
                parts.push((ring, run.start..ring.end().min(run.end)));
                run.start = ring.end();
            }
        }
        parts
    }
}
