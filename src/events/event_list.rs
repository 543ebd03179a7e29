//! Reading a run's events, and finding the bin of each one that is selected.

use super::field::{Coverage, View};
use super::good_times::time_unit;
use super::parts::Found;
use super::run::Run;
use super::scratch::{Kept, Scratch};
use crate::Result;
use crate::error::{Context, misuse};
use crate::fits::Array;
use crate::job::Events;
use crate::observer::Control;
use crate::parallel::{chunks, try_map};
use crate::sky::{Locator, direction, dot};

const ROWS_TOGETHER: usize = 1 << 15;
const SAMPLE: usize = 64;
/// So many events that all stay clear of a limit by this factor show that their list was cut.
const MANY: usize = 500;
const GAP: f64 = 1.1;

/// The bins of a cube: its planes, and its pixels in each. Off counts are in a second cube after it.
pub struct Bins<'a> {
    pub locator: &'a Locator,
    pub coverage: &'a Coverage,
    pub pixels: usize,
    /// In TeV. They rise, and each ends where the next starts.
    pub planes: &'a [[f64; 2]],
    pub phases: &'a Phases,
}

/// The events of one run that were selected.
pub struct Selected {
    pub bins: Vec<Kept<u32>>,
    /// Those at the selected energies and times, whether on the map or not.
    candidates: usize,
    /// Their lowest energy, and their highest.
    pub extremes: [f64; 2],
    /// That of the largest offset among them.
    least_cosine: f64,
    /// The least hashes of the events. Lists that share many events share one of these.
    pub sample: Vec<u64>,
}

impl Selected {
    const NONE: Self = Self {
        bins: vec![],
        candidates: 0,
        extremes: [f64::INFINITY, 0.0],
        least_cosine: 1.0,
        sample: vec![],
    };

    pub fn count(&self) -> usize {
        self.bins.iter().map(|part| part.len).sum()
    }

    fn joined(mut self, other: Self) -> Self {
        self.bins.extend(other.bins);
        self.sample.extend(other.sample);
        Self {
            candidates: self.candidates + other.candidates,
            extremes: hull(self.extremes, other.extremes),
            least_cosine: self.least_cosine.min(other.least_cosine),
            ..self.thinned()
        }
    }

    fn thinned(mut self) -> Self {
        if self.sample.len() > SAMPLE {
            self.sample = self.sample.select_nth_unstable(SAMPLE).0.to_vec();
        }
        self
    }

    /// A list may have been cut with no note of it, and the tables must not expect events beyond that cut.
    pub fn narrow_energies(&self, run: &mut Run) {
        if self.candidates >= MANY && run.energies[0] > 0.0 && self.extremes[0] > GAP * run.energies[0] {
            run.cut_energies([self.extremes[0], f64::INFINITY]);
        }
    }

    /// In degrees, where the events end, if that is well within the run's field.
    pub fn early_end(&self, run: &Run) -> Option<f64> {
        // Rounding gives runs with one cut the same field.
        let end = (self.least_cosine.min(1.0).acos().to_degrees() * 20.0).round().max(1.0) / 20.0;
        (self.candidates >= MANY && GAP * end < run.max_offset).then_some(end)
    }
}

impl Bins<'_> {
    pub fn select(&self, list: &Found, run: &Run, scratch: &Scratch, control: Control) -> Result<Selected> {
        let energy_unit = list.hdu.header.text("EUNIT").unwrap_or("TeV".into());
        let wanted = [
            ("RA", "deg", "rad"),
            ("DEC", "deg", "rad"),
            ("ENERGY", &energy_unit, "TeV"),
            ("TIME", &time_unit(list), "s"),
        ];
        let (mut arrays, mut scales) = (vec![], vec![]);
        for (name, usual, unit) in wanted {
            let column = list.column(&[name])?;
            arrays.push(list.numbers(column)?);
            scales.push(list.scale(column, usual, unit)?);
        }
        if !self.phases.on.is_empty() {
            arrays.push(list.numbers(list.column(&["PHASE", "PULSE_PHASE"])?)?);
        }
        let view = View::of(run);
        let parts = try_map(chunks(0..list.table.rows, ROWS_TOGETHER), control.threads, |rows| {
            let (mut columns, mut bins) = (vec![0.0_f64; arrays.len() * rows.len()], vec![]);
            let mut own = Selected::NONE;
            Array::read(&arrays, &*list.file.bytes, rows.clone(), &mut vec![], &mut columns).about(list)?;
            for row in 0..rows.len() {
                let [ra, dec, energy, time] =
                    [0, 1, 2, 3].map(|column| columns[column * rows.len() + row] * scales[column]);
                let cube =
                    columns.get(4 * rows.len() + row).map_or(Some(0), |&phase| self.phases.cube(phase));
                let is_selected = energy > 0.0
                    && (run.energies[0]..run.energies[1]).contains(&energy)
                    && run.is_good_time(time)
                    && dec.abs() <= std::f64::consts::FRAC_PI_2 + 1e-7;
                let Some(cube) = cube.filter(|_| is_selected) else { continue };
                let place = direction(ra, dec);
                own.candidates += 1;
                own.extremes = hull(own.extremes, [energy; 2]);
                own.least_cosine = view.map_or(-1.0, |view| dot(view.pointing, place)).min(own.least_cosine);
                if let Some(pixel) = self.locator.index(place) {
                    let plane = self.planes.partition_point(|&[low, _]| low <= energy).saturating_sub(1);
                    bins.push(((cube * self.planes.len() + plane) * self.pixels + pixel) as u32);
                    own.sample.push([time, energy, ra, dec].iter().fold(0, |hash: u64, value| {
                        (hash.rotate_left(29) ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    }));
                }
            }
            // The offset is cut at the pixel's centre, exactly as the acceptance is. In a loop of their own, these reads
            // wait for memory together.
            if let Some(view) = view {
                bins.retain(|bin| {
                    view.contains(self.coverage.directions[(bin % self.pixels as u32) as usize])
                });
            }
            control.proceed()?;
            Ok::<_, crate::Error>(Selected { bins: vec![scratch.keep(&bins)?], ..own.thinned() })
        })?;
        Ok(parts.into_iter().fold(Selected::NONE, Selected::joined))
    }
}

/// The least range that holds both.
pub fn hull(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [one[0].min(other[0]), one[1].max(other[1])]
}

/// Each range is its start and its length, in turns.
pub struct Phases {
    on: Vec<[f64; 2]>,
    off: Vec<[f64; 2]>,
}

impl Phases {
    pub fn new(events: &Events) -> Result<Self> {
        let range = |&[start, end]: &[f64; 2]| {
            let length = if end < start { end - start + 1.0 } else { end - start };
            let is_valid = length > 0.0 && length <= 1.0 && start.abs() <= 2.0;
            is_valid
                .then(|| [start.rem_euclid(1.0), length])
                .ok_or_else(|| misuse!("{start}:{end} is no range of phase, such as 0.95:0.05"))
        };
        let [on, off] = [&events.on_phase, events.off_phase()]
            .map(|ranges| ranges.iter().map(range).collect::<Result<Vec<_>>>());
        let phases = Self { on: on?, off: off? };
        let all = [&phases.on[..], &phases.off].concat();
        let starts_in = |one: usize, other: usize| {
            one != other && (all[one][0] - all[other][0]).rem_euclid(1.0) < all[other][1] - 1e-9
        };
        if phases.on.is_empty() && !phases.off.is_empty() {
            Err(misuse!("`off_phase` needs `on_phase`"))
        } else if (0..all.len()).any(|one| (0..all.len()).any(|other| starts_in(one, other))) {
            Err(misuse!("the ranges of `on_phase` and `off_phase` must not overlap"))
        } else {
            Ok(phases)
        }
    }

    /// The shares of a turn that are on and off.
    pub fn shares(&self) -> [f64; 2] {
        let share = |ranges: &[[f64; 2]]| ranges.iter().map(|[_, length]| length).sum();
        [if self.on.is_empty() { 1.0 } else { share(&self.on) }, share(&self.off)]
    }

    /// 0 for on, and 1 for off.
    fn cube(&self, phase: f64) -> Option<usize> {
        [&self.on, &self.off]
            .iter()
            .position(|ranges| ranges.iter().any(|[start, length]| (phase - start).rem_euclid(1.0) < *length))
    }
}
