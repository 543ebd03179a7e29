//! Going over a map band by band, summing discs. A band is some rows and all that their discs reach,
//! which for a large enough disc is the whole plane.

use crate::backend::sums::{Extent, MAX_TERMS, Outcome, Region, Rule, Stored, Summands};
use crate::backend::{Backend, Band, Gpu, Outcomes, Wanted, Window};
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::{try_fold, try_fold_into, try_map};
use crate::sky::{Discs, Footprint, Reach, Rows};
use crate::{Error, Result, memory};
use std::ops::Range;

/// Pixels that are read, or whose reach is found, at a time.
const PART: usize = 1 << 15;
/// Bands are taken side by side only while they all fit in this. Otherwise threads share a band.
const SIDE_BY_SIDE_BYTES: usize = 1 << 29;
/// Digits of sums in one window, which a GPU must be able to bind.
const MAX_WINDOW_DIGITS: usize = Gpu::MAX_BINDING_BYTES / size_of::<i32>();
const MAX_WINDOW_PIXELS: usize = 1 << 20;

pub(super) struct Sweep<'a> {
    rule: Rule,
    pub rows: &'a Rows,
    discs: Vec<Discs>,
    /// The rule's ring or centre.
    background: Option<Discs>,
    /// All rows, in small groups.
    groups: Vec<Plan>,
    control: Control<'a>,
}

/// Some rows of centres.
#[derive(Clone)]
pub(super) struct Plan {
    pub rows: Range<usize>,
    discs: Reach,
    background: Reach,
}

/// One window's results.
pub(super) struct Visit<'a> {
    pub block: Block,
    pub band: &'a Band<'a>,
    pub window: &'a Window,
    /// By radius.
    pub outcomes: &'a [Outcome],
}

/// The memory of one band, and of the threads that work on it.
#[derive(Default)]
struct Crew<Reading, Watcher> {
    stored: Stored,
    readers: Vec<(Reading, [Extent; MAX_TERMS])>,
    watchers: Vec<(Outcomes, Watcher)>,
}

impl Plan {
    pub fn held(&self) -> Range<usize> {
        self.discs.clone().join(self.background.clone()).rows
    }

    /// No disc or ring has more.
    pub fn most_pixels(&self) -> usize {
        self.discs.pixels.max(self.background.pixels)
    }
}

impl<'a> Sweep<'a> {
    pub fn new(
        rule: Rule,
        rows: &'a Rows,
        discs: Vec<Discs>,
        ring: Option<Discs>,
        control: Control<'a>,
    ) -> Result<Self> {
        let background = ring.or(rule.regions().contains(&Region::Centre).then_some(Discs::CENTRES));
        let groups = rows.groups(0..rows.count(), PART).into_iter();
        let groups = try_map(groups, control.threads, |rows| {
            let [discs, background] = [&discs[..], background.as_slice()].map(|all| {
                all.iter()
                    .map(|discs| discs.reach(rows.clone()))
                    .fold(Discs::CENTRES.reach(rows.clone()), Reach::join)
            });
            control.proceed().map(|()| Plan { rows, discs, background })
        })?;
        let sweep = Self { rule, rows, discs, background, groups, control };
        memory::require(sweep.bytes(&sweep.bands(0)), "the rows under one disc")?;
        Ok(sweep)
    }

    /// At least what the largest band takes.
    fn bytes(&self, bands: &[Plan]) -> usize {
        Stored::least_bytes(
            self.rule,
            bands.iter().map(|band| self.rows.pixels(band.held()).len()).fold(1, usize::max),
        )
    }

    /// Each has at least `aim` centres, and twice as many as the pixels that it holds beside them.
    pub fn bands(&self, aim: usize) -> Vec<Plan> {
        let len = |rows: Range<usize>| self.rows.pixels(rows).len();
        let mut bands = self.groups.clone();
        bands.dedup_by(|next, band| {
            let is_small = len(band.rows.clone()) < aim && band.rows.len() < aim / 64;
            let grows = is_small || 3 * len(band.rows.clone()) < 2 * len(band.held());
            if grows {
                band.rows.end = next.rows.end;
                band.discs = band.discs.clone().join(next.discs.clone());
                band.background = band.background.clone().join(next.background.clone());
            }
            grows
        });
        bands
    }

    /// Shows `watch` each window of these planes once. `read` may be asked for a pixel more than once.
    pub fn run<Reading: Default + Send, Watcher: Default + Send, E: From<Error> + Send>(
        &self,
        backend: &dyn Backend,
        planes: Range<usize>,
        wanted: Wanted,
        read: impl for<'b> Fn(&Block, &'b mut Reading) -> Result<Summands<'b>> + Sync,
        watch: impl Fn(&mut Watcher, Visit) -> Result<(), E> + Sync,
    ) -> Result<Vec<Watcher>, E> {
        // A band's digits set the last bit of a fractional sum, so its size must not depend on threads.
        let bands = self.bands(4 * backend.schedule(self.control.threads).block_pixels.max(PART));
        self.control.observer.start(planes.len() * self.rows.start(self.rows.count()));
        self.run_bands((backend, self.control), (&bands, planes), wanted, read, |watcher, visit| {
            let pixels = visit.block.len();
            watch(watcher, visit).map(|()| self.control.observer.advance(pixels))
        })
    }

    /// Like [`Self::run`] on some bands, with no report of progress.
    pub fn run_bands<Reading: Default + Send, Watcher: Default + Send, E: From<Error> + Send>(
        &self,
        (backend, control): (&dyn Backend, Control),
        (bands, planes): (&[Plan], Range<usize>),
        wanted: Wanted,
        read: impl for<'b> Fn(&Block, &'b mut Reading) -> Result<Summands<'b>> + Sync,
        watch: impl Fn(&mut Watcher, Visit) -> Result<(), E> + Sync,
    ) -> Result<Vec<Watcher>, E> {
        let schedule = backend.schedule(control.threads);
        let (first_plane, planes) = (planes.start, planes.len());
        let tasks = bands.len() * planes;
        let crews = (tasks / 4).min(SIDE_BY_SIDE_BYTES / self.bytes(bands)).clamp(1, schedule.threads);
        let control = Control { threads: schedule.threads / crews, ..control };
        // A table keeps a pixel's planes together, and an image a plane's pixels.
        let task = |task: usize| match self.rows {
            Rows::Even { .. } => (&bands[task % bands.len()], task / bands.len()),
            Rows::Uneven(_) => (&bands[task / planes], task % planes),
        };

        let crews =
            try_fold((0..tasks).map(task), crews, |crew: &mut Crew<Reading, Watcher>, (plan, plane)| {
                let block = |pixels| Block { planes: first_plane + plane..first_plane + plane + 1, pixels };
                let parts = crew.stored.parts(self.rule, self.rows.pixels(plan.held()), PART)?;
                try_fold_into(&mut crew.readers, parts, control.threads, |(reading, extents), part| {
                    let summands = read(&block(part.pixels.clone()), reading)?;
                    part.fill(self.rule, summands, extents);
                    control.proceed()
                })?;
                let band = self.band(plan, &mut crew.stored, &mut crew.readers, control)?;

                let summer = backend.hold(&band)?;
                let most = MAX_WINDOW_PIXELS.min(MAX_WINDOW_DIGITS / band.stored.digit_count().max(1));
                let windows = self.rows.windows(plan.rows.clone(), schedule.block_pixels, most);
                try_fold_into(
                    &mut crew.watchers,
                    windows.iter(),
                    control.threads,
                    |(outcomes, watcher), window| {
                        summer.evaluate(window, wanted, outcomes)?;
                        let outcomes = &outcomes.by_radius;
                        watch(
                            watcher,
                            Visit { block: block(window.pixels.clone()), band: &band, window, outcomes },
                        )?;

                        Ok::<_, E>(control.proceed()?)
                    },
                )
            })?;
        Ok(crews.into_iter().flat_map(|crew| crew.watchers).map(|(_, watcher)| watcher).collect())
    }

    /// Finishes a band whose parts the readers have filled.
    fn band<'b, Reading>(
        &'b self,
        plan: &Plan,
        stored: &'b mut Stored,
        readers: &mut [(Reading, [Extent; MAX_TERMS])],
        control: Control<'b>,
    ) -> Result<Band<'b>> {
        let terms = self.rule.regions().iter().enumerate().map(|(term, region)| {
            let extents = readers.iter_mut().map(|(_, extents)| std::mem::take(&mut extents[term]));
            let reach = if *region == Region::Disc { &plan.discs } else { &plan.background };
            (extents.fold(Extent::default(), Extent::join), reach.pixels)
        });
        stored.accumulate((self.rows, plan.held()), terms, control)?;
        let (discs, background) = self.footprints(plan);
        Ok(Band { rule: self.rule, rows: self.rows, held: plan.held(), discs, background, stored, control })
    }

    /// For each radius, and for the rule's ring or centre.
    pub fn footprints<'b>(&'b self, plan: &Plan) -> (Vec<Footprint<'b>>, Option<Footprint<'b>>) {
        let within = |discs: &'b Discs| discs.within(self.rows, plan.held());
        (self.discs.iter().map(within).collect(), self.background.as_ref().map(within))
    }
}
