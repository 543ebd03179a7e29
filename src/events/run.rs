//! What a run's headers say, and the cuts that follow for its events.

use super::background_table::BackgroundTable;
use super::files::{Parts, RunFiles};
use super::good_times::{Clock, GoodTimes};
use super::irf_table::Nodes;
use super::parts::{Found, Part, is_point_like};
use super::store::Listed;
use crate::Result;
use crate::error::{Context, bad};
use crate::fits::{Header, Unit};
use crate::job::Events;
use crate::sky::{Direction, direction};

/// A word of its TELESCOP or INSTRUME, the offset in degrees that is usually analysed, and its longitude and latitude.
const TELESCOPES: [(&str, f64, Option<[f64; 2]>); 7] = [
    ("HESS", 2.3, Some([16.500, -23.272])),
    ("MAGIC", 1.2, Some([-17.890, 28.762])),
    ("VERITAS", 1.75, Some([-110.952, 31.675])),
    ("LST1", 2.0, Some([-17.892, 28.762])),
    ("NORTH", MAX_USUAL_OFFSET, Some([-17.892, 28.762])),
    ("SOUTH", MAX_USUAL_OFFSET, Some([-70.316, -24.683])),
    ("CTA", MAX_USUAL_OFFSET, None),
];
pub const MAX_USUAL_OFFSET: f64 = 3.5;
const OTHER_OFFSET: f64 = 2.0;

/// The tables beside the events that a job looks at.
#[derive(Clone, Copy)]
pub struct Wants {
    pub background: bool,
    /// The effective area and the dispersion.
    pub exposure: bool,
    pub psf: bool,
}

pub struct Run {
    /// With what the header of its events says.
    pub listed: Listed,
    /// Its TELESCOP and its INSTRUME.
    pub telescope: String,
    /// Its longitude and latitude, in degrees.
    pub site: Option<[f64; 2]>,
    pub rows: usize,
    pub clock: Clock,
    pub time_scale: String,
    /// Its first and last good time, before any are selected.
    pub mjd: [f64; 2],
    /// Those that are selected.
    pub good_times: GoodTimes,
    /// Events count too if they come in this time after the last good one.
    pub grace: [f64; 2],
    /// The live time over the good time.
    pub live_share: f64,
    /// In TeV. An end that is not known is 0 or infinite.
    pub safe_energies: [f64; 2],
    /// Those that are selected.
    pub energies: [f64; 2],
    /// The offset in degrees and the energies that its effective area covers.
    pub area: Option<(f64, [f64; 2])>,
    /// In degrees.
    pub max_offset: f64,
    /// The offset and the energies that its BKG table covers, if that was wanted and is there.
    pub background: Option<(f64, [f64; 2])>,
    /// Whether its BKG table's longitude runs with RA, against the specification.
    pub is_mirrored: bool,
    /// What it lacks for fluxes, if they were wanted.
    lack: Option<String>,
}

impl AsRef<Listed> for Listed {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl AsRef<Listed> for Run {
    fn as_ref(&self) -> &Listed {
        &self.listed
    }
}

impl Run {
    /// `energy` is the job's, with 0 or infinity for an end that it leaves to the run.
    pub fn open(
        listed: &Listed,
        events: &Events,
        energy: [f64; 2],
        wants: Wants,
        files: &RunFiles,
    ) -> Result<Self> {
        let mut parts = files.of(listed);
        let list = parts.require(Part::Events)?;
        let (header, clock) = (&list.hdu.header, Clock::of(&list)?);
        let all_times = GoodTimes::read(&parts.require(Part::GoodTimes)?, clock)?;
        if events.time.is_some() && clock.zero.is_none() {
            return Err(bad!("{list}: the header lacks MJDREFI, which `time` needs"));
        }
        let telescope =
            format!("{} {}", header.word("TELESCOP"), header.word("INSTRUME")).replace(['.', '-'], "");
        let known = TELESCOPES.iter().find(|(word, ..)| telescope.contains(word));
        let pointing = pointing(header).about(&list)?;

        let area = parts.get(Part::Area)?;
        let safe_energies = area.as_ref().map_or(Ok([0.0, f64::INFINITY]), safe_energies)?;
        let background = if wants.background { parts.get(Part::Background)? } else { None };
        let ([low, high], [least, most]) = (energy, listed_energies(header));
        let is_from_sash = header.word("CREATOR") == "SASH FITS::EVENTLISTWRITER";
        let good_times = events
            .time
            .map_or(all_times.clone(), |time| all_times.within(time.map(|mjd| clock.seconds(mjd))));
        // H.E.S.S. rounds a run's end down to a whole second.
        let end =
            list.real("TSTOP")?.filter(|&end| is_from_sash && (end - good_times.span()[1]).abs() < 1e-3);
        Ok(Self {
            listed: Listed {
                pointing,
                object: header.text("OBJECT").or(listed.object.clone()),
                ..listed.clone()
            },
            telescope,
            site: site(&list)?.or(known.and_then(|&(.., site)| site)),
            rows: list.table.rows,
            clock,
            time_scale: header.text("TIMESYS").map_or("TT".into(), |scale| scale.to_uppercase()),
            mjd: all_times.span().map(|seconds| clock.mjd(seconds)),
            good_times,
            grace: end.map_or_default(|end| [end, end + 1.0]),
            live_share: if pointing.is_some() { live_share(&list)? } else { 1.0 },
            safe_energies,
            energies: [
                if low > 0.0 { low } else { safe_energies[0] }.max(least),
                if high.is_finite() { high } else { safe_energies[1] }.min(most),
            ],
            area: area.as_ref().map(area_reach).transpose()?,
            max_offset: events.max_offset.unwrap_or(known.map_or(OTHER_OFFSET, |&(_, offset, _)| offset)),
            background: background.as_ref().map(BackgroundTable::reach).transpose()?,
            // H.E.S.S.'s first public release.
            is_mirrored: is_from_sash && header.word("HDUVERS") == "0.2",
            lack: if wants.exposure { lack(&mut parts, area, wants, pointing)? } else { None },
        })
    }

    pub fn path(&self) -> std::path::Display<'_> {
        self.listed.path.display()
    }

    /// Why it gives no fluxes, if it does not.
    pub fn no_fluxes(&self) -> Option<String> {
        let reach = self.area.map(|(reach, _)| reach).filter(|&reach| reach < 0.999 * self.max_offset);
        self.lack
            .clone()
            .or(reach
                .map(|reach| format!("its effective area ends at {reach:.2} deg, short of `max_offset`")))
    }

    /// `time` is as its event list has it.
    pub fn is_good_time(&self, time: f64) -> bool {
        let time = time + self.clock.shift;
        self.good_times.contains(time) || (self.grace[0]..self.grace[1]).contains(&time)
    }

    pub fn live_seconds(&self) -> f64 {
        self.good_times.seconds() * self.live_share
    }

    pub fn cut_energies(&mut self, [low, high]: [f64; 2]) {
        self.energies = [self.energies[0].max(low), self.energies[1].min(high)];
    }

    /// The part of a plane that it covers. It may be empty.
    pub fn energies_in(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        let low = low.max(self.energies[0]);
        [low, high.min(self.energies[1]).max(low)]
    }
}

/// `None` for an instrument that has none, such as Fermi.
pub fn pointing(header: &Header) -> Result<Option<Direction>> {
    let (system, equinox) = (header.word("RADESYS") + &header.word("RADECSYS"), header.year("EQUINOX"));
    if system.contains("FK4") || (!system.contains("ICRS") && equinox.is_some_and(|year| year != 2000.0)) {
        return Err(bad!("its coordinates are neither ICRS nor FK5 at J2000"));
    }
    match (header.real("RA_PNT")?, header.real("DEC_PNT")?) {
        _ if header.word("OBS_MODE") == "DRIFT" => Ok(None),
        (None, None) => Ok(None),
        (Some(ra), Some(dec)) if dec.abs() <= 90.0 => Ok(Some(direction(ra.to_radians(), dec.to_radians()))),
        _ => Err(bad!("RA_PNT and DEC_PNT give no pointing")),
    }
}

fn site(list: &Found) -> Result<Option<[f64; 2]>> {
    let pair = |[longitude, latitude]: [&str; 2]| {
        Ok::<_, crate::Error>(list.real(longitude)?.zip(list.real(latitude)?))
    };
    Ok(pair(["GEOLON", "GEOLAT"])?.or(pair(["OBSGEO-L", "OBSGEO-B"])?).map(Into::into))
}

fn live_share(list: &Found) -> Result<f64> {
    let by_times = list.real("LIVETIME")?.zip(list.real("ONTIME")?).map(|(live, on)| live / on);
    match list.real("DEADC")?.or(by_times).unwrap_or(1.0) {
        share if share > 0.0 && share < 1.001 => Ok(share),
        share => Err(bad!("{list}: its live time is {share} of its good time, by DEADC or else LIVETIME")),
    }
}

/// In TeV, those that the list was cut to, by its data subspace keywords.
fn listed_energies(header: &Header) -> [f64; 2] {
    let cut = |number: usize| {
        (header.word(&format!("DSTYP{number}")) == "ENERGY").then_some(())?;
        let unit = header.text(&format!("DSUNI{number}")).unwrap_or("TeV".into());
        let (scale, range) =
            (Unit::parse(&unit).ratio(&Unit::parse("TeV"))?, header.text(&format!("DSVAL{number}"))?);
        let (low, high) = range.split_once(':')?;
        Some(
            [(low, 0.0), (high, f64::INFINITY)].map(|(end, open)| scale * end.trim().parse().unwrap_or(open)),
        )
    };
    (1..10).filter_map(cut).find(|[low, high]| low < high).unwrap_or([0.0, f64::INFINITY])
}

fn area_reach(area: &Found) -> Result<(f64, [f64; 2])> {
    Ok((Nodes::angles(area, "THETA")?.range()[1].to_degrees(), Nodes::energies(area)?.range()))
}

fn safe_energies(area: &Found) -> Result<[f64; 2]> {
    // They are in TeV, whatever the unit of the table's energies.
    let [low, high] =
        [area.real("LO_THRES")?.unwrap_or(0.0), area.real("HI_THRES")?.unwrap_or(f64::INFINITY)];
    if low < high {
        Ok([low.max(0.0), high])
    } else {
        Err(bad!("{area}: LO_THRES, {low}, is not below HI_THRES, {high}"))
    }
}

fn lack(
    parts: &mut Parts,
    area: Option<Found>,
    wants: Wants,
    pointing: Option<Direction>,
) -> Result<Option<String>> {
    Ok(match area {
        None => Some(format!("it has no {}", Part::Area)),
        Some(area) if is_point_like(&area.hdu) => {
            Some("its IRFs are point-like, and hold for one position only".into())
        }
        _ if pointing.is_none() => Some("it has no pointing".into()),
        _ if parts.get(Part::Dispersion)?.is_none() => Some(format!("it has no {}", Part::Dispersion)),
        _ if wants.psf && parts.get(Part::Psf)?.is_none() => Some(format!("it has no {}", Part::Psf)),
        _ => None,
    })
}
