//! When a run was taking data.

use super::parts::Found;
use crate::Result;
use crate::error::bad;
use crate::fits::Unit;

const DAY: f64 = 86_400.0;

/// What the times in a table are counted from.
#[derive(Clone, Copy)]
pub struct Clock {
    /// In MJD. `None` if the header does not say.
    pub zero: Option<f64>,
    /// TIMEZERO, in seconds.
    pub shift: f64,
}

impl Clock {
    pub fn of(table: &Found) -> Result<Self> {
        let [whole, fraction, days] = ["MJDREFI", "MJDREFF", "MJDREF"].map(|keyword| table.real(keyword));
        let fraction = fraction?.unwrap_or(0.0);
        let seconds = Unit::parse(&time_unit(table)).ratio(&Unit::parse("s")).unwrap_or(1.0);
        Ok(Self {
            zero: whole?.map(|whole| whole + fraction).or(days?),
            shift: table.real("TIMEZERO")?.unwrap_or(0.0) * seconds,
        })
    }

    pub fn mjd(self, seconds: f64) -> f64 {
        self.zero.unwrap_or(0.0) + seconds / DAY
    }

    pub fn seconds(self, mjd: f64) -> f64 {
        (mjd - self.zero.unwrap_or(0.0)) * DAY
    }
}

/// That of a column of times which states none.
pub fn time_unit(table: &Found) -> String {
    table.hdu.header.text("TIMEUNIT").unwrap_or("s".into())
}

/// Intervals in seconds from the zero of the events' clock. They are in order, and do not touch.
#[derive(Clone)]
pub struct GoodTimes(pub Vec<[f64; 2]>);

impl GoodTimes {
    pub fn read(table: &Found, clock: Clock) -> Result<Self> {
        let [starts, stops] = ["START", "STOP"].map(|name| table.values(&[name], &time_unit(table), "s"));
        let own = Clock::of(table)?;
        let shift =
            own.shift + own.zero.filter(|_| clock.zero.is_some()).map_or(0.0, |zero| clock.seconds(zero));
        let intervals: Vec<_> =
            starts?.into_iter().zip(stops?).map(|(start, stop)| [start + shift, stop + shift]).collect();
        if !intervals.iter().all(|&[start, stop]| start <= stop && start.abs().max(stop.abs()) < 1e15) {
            return Err(bad!("{table}: an interval ends before it starts, or its times are not valid"));
        }
        Some(Self::joined(intervals))
            .filter(|times| !times.0.is_empty())
            .ok_or_else(|| bad!("{table}: the run has no good time"))
    }

    pub fn joined(mut intervals: Vec<[f64; 2]>) -> Self {
        intervals.retain(|[start, stop]| start < stop);
        intervals.sort_by(|one, other| one[0].total_cmp(&other[0]));
        intervals.dedup_by(|next, earlier| {
            let overlaps = next[0] <= earlier[1];
            earlier[1] = if overlaps { earlier[1].max(next[1]) } else { earlier[1] };
            overlaps
        });
        Self(intervals)
    }

    pub fn within(&self, [from, to]: [f64; 2]) -> Self {
        Self::joined(self.0.iter().map(|&[start, stop]| [start.max(from), stop.min(to)]).collect())
    }

    /// The first start and the last stop.
    pub fn span(&self) -> [f64; 2] {
        self.0.first().zip(self.0.last()).map_or_default(|(first, last)| [first[0], last[1]])
    }

    pub fn seconds(&self) -> f64 {
        self.0.iter().map(|[start, stop]| stop - start).sum()
    }

    /// Both ends count, since some writers end an interval at its last event.
    pub fn contains(&self, time: f64) -> bool {
        self.0.get(self.0.partition_point(|&[_, stop]| stop < time)).is_some_and(|&[start, _]| start <= time)
    }

    /// The time by which this share of the good time has passed.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.seconds();
        let reached = self.0.iter().find(|[start, stop]| {
            left -= stop - start;
            left <= 0.0
        });
        reached.map_or(self.span()[1], |[_, stop]| stop + left)
    }
}
