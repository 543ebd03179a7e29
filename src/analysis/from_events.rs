//! A job on event lists becomes one on the dataset that they are binned into.

use crate::backend::Cpu;
use crate::dataset::{BackgroundSpecs, BlockBuffers, BlockReader, Dataset, InputSpecs};
use crate::error::misuse;
use crate::estimator::{Estimation, Estimator};
use crate::events::{Binned, EventsSummary, Listing, SourceFinder, Stacked};
use crate::fits::FitsFile;
use crate::job::{
    Alpha, Counts, EventBackground, Events, Factor, Iteration, Job, Off, OffPixels, Planes, Quantity, Ring,
    Widening,
};
use crate::maps::{Block, Geometry, InputFiles, MapFile, MapSpec};
use crate::observer::Control;
use crate::parallel::chunks;
use crate::sky::Radius;
use crate::{Observer, Result};

/// In degrees.
const DISC: f64 = 0.1;
const RING: [f64; 2] = [0.5, 0.8];
const EXCLUDE_ABOVE: f32 = 5.0;
/// What messages call the dataset.
const NAME: &str = "the binned events";

/// Refuses at once what would fail after the events are read.
pub(super) fn check(job: &Job, events: &Events) -> Result<()> {
    events.check()?;
    if job.off_pixels.is_some() {
        return Err(misuse!("`off_pixels` cannot be used with `events`"));
    } else if matches!(job.sum_planes, Some(Planes::Range(_)))
        && events.like.is_none()
        && events.given_map().is_none()
    {
        return Err(misuse!("`events` have no planes for `sum_planes` to choose; give `energy`"));
    }
    // No check depends on the size of a pixel.
    let job = on_dataset(job, events, 0.02, false);
    let (any, one) = (MapSpec::parse(NAME), Factor::Number(1.0));
    let background = match (job.counts.ring(), &events.background) {
        (Some(ring), _) => BackgroundSpecs::Ring(ring, one),
        (_, EventBackground::Model(_)) => BackgroundSpecs::Model(any),
        _ => BackgroundSpecs::Off(Off::Counts(any), Alpha::Alpha(one).into()),
    };
    Estimator::new(&job, &background).map(drop)
}

/// Returns the job on the dataset, which is added to `files`.
pub(super) fn bin(
    job: &Job,
    events: &Events,
    listing: Listing,
    files: &mut InputFiles,
    control: Control,
) -> Result<(Job, FitsFile, EventsSummary)> {
    let binned = Binned::read(job, events, listing, files, control)?;
    let job = on_dataset(
        job,
        events,
        binned.plan.geometry.in_degrees(Radius::Pixels(1.0)),
        binned.plan.has_given_planes,
    );
    let geometry = binned.plan.geometry.clone();
    let finder = SourceFinder {
        has_masks: job.exclusion.is_some() || job.mask.is_some(),
        is_iterated: job.counts.ring().is_some_and(|ring| ring.iteration.is_some()),
        find: &|file, is_searched| find_sources(&job, (file, &geometry), is_searched, files, control),
    };
    let Stacked { file, summary } = binned.stack(events, files, &finder)?;
    files.insert(NAME, MapFile::new(file.clone()));
    Ok((job, file, summary))
}

/// With the defaults for events. `pixel` is in degrees.
fn on_dataset(job: &Job, events: &Events, pixel: f64, has_given_planes: bool) -> Job {
    let mut job = Job { frame: None, ..job.clone() };
    job.sum_planes = job.sum_planes.filter(|_| has_given_planes).or(Some(Planes::All));
    let given_ring = if let EventBackground::Ring { radii, .. } = events.background { radii } else { None };
    // A ring and its discs must have one unit.
    let is_in_pixels =
        matches!(given_ring.iter().flatten().chain(&job.radii).next(), Some(Radius::Pixels(_)));
    let size =
        |degrees: f64| if is_in_pixels { Radius::Pixels(degrees / pixel) } else { Radius::Degrees(degrees) };
    let degrees =
        |size: &Radius| if let Radius::Pixels(pixels) = size { pixels * pixel } else { size.value() };
    if job.radii.is_empty() && job.fit.is_none() {
        job.radii.push(size(DISC));
    }
    job.counts = match events.background {
        EventBackground::Model(_) => Counts::Dataset(NAME.into()),
        EventBackground::OffPhase(_) => {
            job.off_pixels = Some(OffPixels::Independent);
            Counts::Dataset(NAME.into())
        }
        EventBackground::Ring { radii, exclude_above, .. } => {
            // The default ring moves out to clear a large source.
            let discs = job.radii.iter().map(|radius| 2.0 * degrees(radius));
            let kernels = job.fit.iter().flat_map(|fit| {
                let extended = fit.extensions.iter().map(|sigma| 0.3 + 3.0 * degrees(sigma));
                extended.chain(fit.radius.iter().map(|cut| 1.25 * degrees(cut)))
            });
            let inner = discs.chain(kernels).chain([3.0 * pixel]).fold(RING[0], f64::max);
            let [inner, outer] = radii.unwrap_or(RING.map(|radius| size(radius * (inner / RING[0]))));
            job.widening = job.widening.or(radii.is_none().then(Widening::default));
            let threshold =
                exclude_above.or((radii.is_none() || job.exclusion.is_none()).then_some(EXCLUDE_ABOVE));
            let iteration = threshold.map(|threshold| Iteration { threshold, margin: job.exclusion_margin });
            Counts::DatasetWithRing(NAME.into(), Ring { inner, outer, iteration })
        }
    };
    job
}

/// Passes on nothing but the wish to stop.
struct Quiet<'a>(&'a dyn Observer);

impl Observer for Quiet<'_> {
    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}

/// The pixels of `geometry` that the job excludes or masks; if `is_searched`, also those near a source that its ring finds.
fn find_sources(
    job: &Job,
    (file, geometry): (FitsFile, &Geometry),
    is_searched: bool,
    files: &InputFiles,
    control: Control,
) -> Result<Vec<usize>> {
    let (Some(ring), control) =
        (job.counts.ring(), Control { observer: &Quiet(control.observer), ..control })
    else {
        return Ok(vec![]);
    };

    let job = Job {
        radii: if job.fit.is_some() { vec![ring.inner.times(DISC / RING[0])] } else { job.radii.clone() },
        fit: None,
        widening: None,
        maps: Quantity::SIGNIFICANCES.into(),
        ..job.clone()
    };
    let mut files = files.clone();
    files.insert(NAME, MapFile::new(file));
    let specs = InputSpecs::of(&job.counts, &mut files, control)?;
    let estimator = Estimator::new(&job, &specs[0].background)?;
    let mut dataset = Dataset::open(&job, &specs, &files, true, control)?;
    estimator.background.prepare(&mut dataset, control)?;
    let backend = Cpu::default();
    let estimation =
        is_searched.then(|| estimator.start(&dataset, (None, None), &backend, control)).transpose()?;

    let reader = estimation
        .as_ref()
        .map_or(BlockReader { dataset: &dataset, excluded: &[], control }, Estimation::reader);
    let (mut buffers, mut found) = (BlockBuffers::default(), vec![]);
    for pixels in chunks(0..dataset.geometry.plane_pixels(), 1 << 15) {
        let summands = reader.read(&Block { planes: 0..1, pixels: pixels.clone() }, &mut buffers)?;
        let is_no_background = |&index: &usize| {
            summands.usable.get(index) == Some(&false) || summands.pixels.n_on.get(index).is_nan()
        };
        found.extend((0..pixels.len()).filter(is_no_background).map(|index| pixels.start + index));
    }
    if !geometry.is_healpix() {
        return Ok(found);
    }
    // HEALPix is read along its rings.
    let (from, to) = (dataset.geometry.locator()?, geometry.locator()?);
    Ok(found.into_iter().filter_map(|pixel| to.index(from.direction(pixel))).collect())
}
