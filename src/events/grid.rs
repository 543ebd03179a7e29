//! The grid and the planes that events are binned on.

use super::event_list::hull;
use super::field::View;
use super::run::Run;
use super::select::Cone;
use crate::Result;
use crate::error::{Context, bad, misuse};
use crate::fits::Card;
use crate::flux::energies;
use crate::job::{Events, check_option};
use crate::maps::Geometry;
use crate::sky::{Direction, Frame, FrameAxes, degrees, direction, dot};
use std::f64::consts::TAU;

pub const PIXEL: f64 = 0.02;
/// A wider map is CAR. At the sides of this one, TAN stretches lengths by 3%.
const WIDEST_TAN: f64 = 20.0;
/// A fit's planes: so many in a decade, up to so many in all. The last takes all higher energies, where counts are few
/// and BKG tables poor. After a low threshold they are wider, so that it starts no lower than this many TeV.
const PLANES_IN_DECADE: f64 = 4.0;
const MAX_PLANES: usize = 7;
const LAST_PLANE: f64 = 3.0;

/// Fails if the job's grid is out of range, or given twice.
pub fn check(events: &Events) -> Result<()> {
    let own = [
        ("center", events.center.is_some()),
        ("width", events.width.is_some()),
        ("pixel", events.pixel.is_some()),
    ];
    let map =
        events.like.as_ref().map(|_| "like".into()).or(events.given_map().map(|(role, _)| role.to_string()));
    if let Some(((name, _), map)) = own.into_iter().find(|&(_, is_given)| is_given).zip(map) {
        return Err(misuse!("`{name}` cannot be used with `{map}`, whose grid the events are binned on"));
    }
    let ranges = [
        ("the RA of `center`", events.center.map(|[ra, _]| ra), -360.0, 360.0),
        ("the Dec of `center`", events.center.map(|[_, dec]| dec), -90.0, 90.0),
        ("`width`", events.width.map(|[width, _]| width), 1e-4, 360.0),
        ("the height in `width`", events.width.map(|[_, height]| height), 1e-4, 360.0),
        ("`pixel`", events.pixel, 1e-4, 10.0),
        ("`max_offset`", events.max_offset, 0.01, 30.0),
    ];
    for (name, value, least, most) in ranges {
        let wanted = format!("from {least} to {most} degrees");
        value.map_or(Ok(()), |value| check_option(name, value, least..f64::next_up(most), &wanted))?;
    }
    let is_backwards =
        events.time.is_some_and(|[start, stop]| start.partial_cmp(&stop) != Some(std::cmp::Ordering::Less));
    if is_backwards { Err(misuse!("`time` must start before it stops")) } else { Ok(()) }
}

pub fn centre(events: &Events) -> Option<Direction> {
    events.center.map(|[ra, dec]| direction(ra.to_radians(), dec.to_radians()))
}

/// A cone that holds a map, to within the gaps between a sample of its pixels.
pub fn cone_round(geometry: &Geometry) -> Result<Cone> {
    let (locator, pixels) = (geometry.locator()?, geometry.plane_pixels());
    let sample = (0..pixels).step_by((pixels / 20_011) | 1).map(|pixel| locator.direction(pixel));
    let sample: Vec<_> = sample.filter(|direction| direction[0].is_finite()).collect();
    let axis = mean(&sample);
    Ok(Cone {
        axis,
        degrees: sample.iter().map(|&own| dot(axis, own)).fold(1.0, f64::min).max(-1.0).acos().to_degrees(),
    })
}

fn mean(directions: &[Direction]) -> Direction {
    let [longitude, latitude] = degrees([0, 1, 2].map(|part| directions.iter().map(|own| own[part]).sum()));
    direction(longitude.to_radians(), latitude.to_radians())
}

/// An image round `centre`, or else round the middle of the fields of view. Without a size it holds them all.
pub fn image(
    frame: Frame,
    centre: Option<Direction>,
    size: Option<[f64; 2]>,
    pixel: f64,
    views: &[View],
) -> Result<Geometry> {
    let axes = FrameAxes::of(frame.name()).ok_or_else(|| bad!("the frame is not known"))?;
    let grid = |centre: Direction, projection: &str, size: [usize; 2]| {
        Geometry::image(size, cards(frame, degrees(axes.in_frame(centre)), projection, size, pixel))
    };
    let rim = views
        .iter()
        .flat_map(|view| (0..64).map(|step| view.direction((f64::from(step) * TAU / 64.0).sin_cos().into())));
    // The least and the most pixels from the centre, along each axis.
    let bounds = |centre: Direction, projection: &str| -> Result<[[f64; 2]; 2]> {
        let locator = grid(centre, projection, [1, 1])?.locator()?;
        let places = rim.clone().filter_map(|own| locator.column_and_row(own));
        Ok([0, 1].map(|axis| places.clone().map(|place| [place[axis]; 2]).reduce(hull).unwrap_or_default()))
    };
    let centre = match centre {
        Some(centre) => centre,
        None => {
            let rough = mean(&views.iter().map(|view| view.pointing).collect::<Vec<_>>());
            let [x, y] =
                bounds(rough, "CAR")?.map(|[least, most]| (least.midpoint(most) * pixel).to_radians());
            // A pixel's step along a row lowers the longitude.
            let [longitude, latitude] = degrees(axes.in_frame(rough)).map(f64::to_radians);
            let ([along, east, north], (sin, cos)) = (direction(-x, y), latitude.sin_cos());
            let turned = [along * cos - north * sin, east, along * sin + north * cos];
            let (sin, cos) = longitude.sin_cos();
            axes.in_icrs([turned[0] * cos - turned[1] * sin, turned[0] * sin + turned[1] * cos, turned[2]])
        }
    };
    let sides = |projection| {
        Ok::<_, crate::Error>(
            bounds(centre, projection)?.map(|[least, most]| (2.0 * most.max(-least)).ceil() * pixel),
        )
    };
    let projection = if size.map_or_else(|| sides("CAR"), Ok)?.iter().any(|&side| side > WIDEST_TAN) {
        "CAR"
    } else {
        "TAN"
    };
    let [width, height] = size.map_or_else(|| sides(projection), Ok)?;
    let pixels =
        |side: f64, most: f64| (side / pixel).round().min((most / pixel + 1e-6).floor()).max(1.0) as usize;
    grid(centre, projection, [pixels(width, 360.0), pixels(height, 180.0)]).about("the grid")
}

fn cards(frame: Frame, centre: [f64; 2], projection: &str, size: [usize; 2], pixel: f64) -> Vec<Card> {
    let (names, mut cards) = match frame {
        Frame::Icrs => (["RA--", "DEC-"], vec![Card::word("RADESYS", "ICRS", "")]),
        Frame::Galactic => (["GLON", "GLAT"], vec![]),
    };
    for (axis, number) in [(0, 1), (1, 2)] {
        cards.extend([
            Card::word(&format!("CTYPE{number}"), &format!("{}-{projection}", names[axis]), ""),
            Card::word(&format!("CUNIT{number}"), "deg", ""),
            // The rounding gives back a centre as it was typed.
            Card::real(&format!("CRVAL{number}"), (centre[axis] * 1e10).round() / 1e10 + 0.0, ""),
            Card::real(&format!("CRPIX{number}"), 1_f64.midpoint(size[axis] as f64), ""),
            Card::real(&format!("CDELT{number}"), [-pixel, pixel][axis], ""),
        ]);
    }
    cards
}

/// A map's own planes, if they are energies that follow each other.
pub fn planes_of(geometry: &Geometry) -> Option<Vec<[f64; 2]>> {
    let planes: Vec<_> = (0..geometry.planes())
        .map(|plane| energies(geometry.span(plane..plane + 1)))
        .collect::<Option<_>>()?;
    let follows = planes.array_windows().all(|[one, next]| (one[1] / next[0] - 1.0).abs() < 1e-4);
    (follows && planes.iter().all(|&[low, high]| 0.0 < low && low < high && high.is_finite()))
        .then_some(planes)
}

/// One plane for all the runs' energies, or with `are_split` several.
pub fn planes_for(runs: &[Run], are_split: bool) -> Vec<[f64; 2]> {
    let [low, high] = runs.iter().map(|run| run.energies).reduce(hull).unwrap_or_default();
    let decades =
        ((high.min(LAST_PLANE) / low).log10() / (MAX_PLANES - 1) as f64).max(1.0 / PLANES_IN_DECADE);
    let steps = (1..MAX_PLANES).map(|step| low * 10_f64.powf(step as f64 * decades));
    let inner = steps.filter(|&edge| are_split && low > 0.0 && 1.3 * edge < high && high.is_finite());
    [low].into_iter().chain(inner).chain([high]).collect::<Vec<_>>().array_windows().copied().collect()
}
