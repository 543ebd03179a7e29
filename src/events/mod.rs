//! From DL3 event lists to a dataset. docs/events.md has the method.
//!
//! `store` lists the runs and `plan` chooses among them. Each is then read once, into a scratch file. From that,
//! `acceptance` and `response_maps` add them up, and `dataset_file` writes what the engine reads.

mod acceptance;
mod background_table;
mod dataset_file;
mod event_list;
mod field;
mod files;
mod good_times;
mod grid;
mod irf_table;
mod parts;
mod plan;
mod radial;
mod response;
mod response_maps;
mod run;
mod scratch;
mod select;
mod stack;
mod store;
mod summary;

pub use stack::{SourceFinder, Stacked};
pub use store::Listing;
pub use summary::{EventsSummary, LeftOut, Reason, RunFlag, RunSummary};

use crate::Result;
use crate::job::{AcceptanceSource, Events, Job};
use crate::maps::InputFiles;
use crate::observer::Control;
use crate::parallel::try_map;
use background_table::BackgroundTable;
use event_list::{Bins, Phases, Selected};
use field::View;
use files::RunFiles;
use parts::Part;
use plan::Plan;
use response::RunResponse;
use run::Run;
use scratch::{Kept, Scratch};

/// Runs that have been read, and are yet to be added up.
pub struct Binned<'a> {
    /// At least one.
    runs: Vec<BinnedRun>,
    left_out: Vec<LeftOut>,
    pub plan: Plan,
    pixels: usize,
    /// The shares of all phases that are on and off.
    phase_shares: [f64; 2],
    scratch: Scratch,
    control: Control<'a>,
}

struct BinnedRun {
    run: Run,
    selected: Selected,
    /// A field image, if the acceptance is from tables.
    background: Option<Kept<f32>>,
    response: Option<RunResponse>,
}

impl AsRef<store::Listed> for BinnedRun {
    fn as_ref(&self) -> &store::Listed {
        &self.run.listed
    }
}

impl Events {
    /// Fails with [`crate::Error::Usage`] if an option is out of range, or if some do not go together.
    pub(crate) fn check(&self) -> Result<()> {
        grid::check(self).and(Phases::new(self)).map(drop)
    }
}

impl<'a> Binned<'a> {
    /// `inputs` must hold the maps that the job names, and any runs that are in memory.
    pub fn read(
        job: &Job,
        events: &Events,
        listing: Listing,
        inputs: &InputFiles,
        control: Control<'a>,
    ) -> Result<Self> {
        let (files, phases, scratch) =
            (RunFiles::new(inputs, control), Phases::new(events)?, Scratch::new()?);
        let (plan, runs, mut selection) = Plan::new(job, events, listing, inputs, &files)?;
        let Plan { locator, coverage, planes, acceptance, response_axes, .. } = &plan;
        let pixels = plan.geometry.plane_pixels();
        let bins = Bins { locator, coverage, pixels, planes, phases: &phases };
        // A few long lists share the threads by rows.
        let for_rows = Control { threads: control.threads.div_ceil(runs.len()), ..control };
        control.observer.start(runs.len());
        let mut runs = try_map(runs.into_iter(), control.threads, |mut run| {
            let listed = run.listed.clone();
            let mut parts = files.of(&listed);
            let list = parts.require(Part::Events)?;
            let mut selected = bins.select(&list, &run, &scratch, for_rows)?;
            selected.narrow_energies(&mut run);
            if let Some(end) = selected.early_end(&run).filter(|_| acceptance.is_some()) {
                run.max_offset = end;
                selected = bins.select(&list, &run, &scratch, for_rows)?;
            }
            let (mut background, mut response) = (None, None);
            if let Some(view) = View::of(&run).filter(|_| selected.count() > 0) {
                if *acceptance == Some(AcceptanceSource::Table) {
                    let image =
                        BackgroundTable::image(&parts.require(Part::Background)?, &run, &view, planes)?;
                    background = Some(scratch.keep(&image.0)?);
                }
                let read = |axes| RunResponse::read(&mut parts, &run, planes, axes, &scratch);
                response = response_axes.as_ref().map(read).transpose()?;
            }
            parts.require_unchanged()?;
            control.observer.advance(1);
            Ok::<_, crate::Error>(BinnedRun { run, selected, background, response })
        })?;
        selection.sift(&mut runs, |run| (run.selected.count() == 0).then_some(Reason::NoEvent));
        selection.require_some(&runs, events)?;
        select::require_own_events(&runs)?;
        Ok(Self {
            runs,
            left_out: selection.left_out,
            plan,
            pixels,
            phase_shares: phases.shares(),
            scratch,
            control,
        })
    }
}
