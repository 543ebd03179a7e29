//! Adding up a cube's planes, and several datasets, as independent pixels.

use super::Columns;
use super::input_maps::{InputMaps, OffKind, ReadBuffers};
use crate::backend::sums::{MAX_TERMS, Rule, Summand, Summands};
use crate::backend::{MAX_COUNT, Measurement, Pixels, Values};
use crate::error::{Context, bad};
use crate::job::Planes;
use crate::maps::{Block, Geometry, MapSpec};
use crate::observer::Control;
use crate::parallel::chunks;
use crate::{Observer, Result};
use fearless_simd::{Level, dispatch};
use std::ops::Range;

/// Values read at a time.
const PART: usize = 1 << 15;

/// Users round the edges that they type, so a plane may stick out of their range by this share of its energy, but by
/// no more than this share of its width.
const SLACK_OF_ENERGY: f64 = 0.01;
const SLACK_OF_WIDTH: f64 = 0.1;

impl Planes {
    /// The range of planes, counted from 0. Fails if the cube `on` lacks any of them.
    pub(crate) fn resolve(
        &self,
        geometry: &Geometry,
        on: &MapSpec,
        observer: &dyn Observer,
    ) -> Result<Range<usize>> {
        let planes = geometry.planes();
        match self {
            Self::All => Ok(0..planes),
            Self::Range(range) if !range.is_empty() && *range.start() >= 1 && *range.end() <= planes => {
                Ok(range.start() - 1..*range.end())
            }
            Self::Range(range) => {
                Err(bad!("{on}: cannot sum planes {} to {} of {planes}", range.start(), range.end()))
            }
            Self::Energies(range) => within([*range.start(), *range.end()], geometry, observer).about(on),
        }
    }
}

/// The planes that lie wholly within these energies.
fn within([low, high]: [f64; 2], geometry: &Geometry, observer: &dyn Observer) -> Result<Range<usize>> {
    let edges = |plane| {
        let span = geometry.span(plane..plane + 1);
        span.e_min.zip(span.e_max)
    };
    let edges: Vec<_> = (0..geometry.planes()).map(edges).collect::<Option<_>>().ok_or_else(|| {
        bad!("`energy` needs a table of the planes' energies, and it has none; give `sum_planes`")
    })?;
    let narrowed = |&(from, to): &(f64, f64)| {
        let slack = |edge: f64| (SLACK_OF_ENERGY * edge).min(SLACK_OF_WIDTH * (to - from));
        (from + slack(from), to - slack(to))
    };
    let edges: Vec<_> = edges.iter().map(narrowed).collect();
    let is_inside = |&(from, to): &(f64, f64)| from >= low && to <= high;
    let (Some(first), Some(last)) = (edges.iter().position(is_inside), edges.iter().rposition(is_inside))
    else {
        return Err(bad!(
            "none of its {} planes, of {}, lies wholly within `energy`",
            edges.len(),
            geometry.span(0..edges.len())
        ));
    };
    if !edges[first..last].iter().all(is_inside) {
        return Err(bad!("the planes within `energy` are not consecutive"));
    }
    if edges.iter().any(|edges @ &(from, to)| !is_inside(edges) && to > low && from < high) {
        let used = geometry.span(first..last + 1);
        observer.warn(&format!(
            "`energy` cuts through a plane, which is left out; the planes of {used} are used"
        ));
    }
    Ok(first..last + 1)
}

/// One thread's memory for summing.
#[derive(Default)]
pub struct PlaneSums {
    part: Columns,
    own_acceptance: Vec<f64>,
    n_on: Vec<f64>,
    n_off: Vec<f64>,
    /// Each pixel's alpha in the latest plane where it has data, or 0.
    alpha: Vec<f64>,
    /// Empty unless alpha can differ from plane to plane.
    mixtures: Vec<Mixture>,
    /// This and `usable` are empty unless needed. A pixel is usable if it is so in all planes with data.
    acceptance: Vec<f64>,
    usable: Vec<bool>,
}

/// The sums that one pixel needs if its alpha varies.
#[derive(Clone, Copy, Default)]
struct Mixture {
    varies: bool,
    sums: [f64; MAX_TERMS],
}

impl Mixture {
    #[inline(always)]
    fn add(&mut self, [on, off, alpha]: [f64; 3], previous_alpha: f64) {
        if Measurement::new(on, off, alpha).is_some() {
            self.varies |= previous_alpha > 0.0 && alpha != previous_alpha;
            let terms = Rule::VaryingAlpha.terms(Summand { on, off, alpha, acceptance: 0.0, usable: true });
            self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
}

impl PlaneSums {
    /// Adds up all inputs in the block, and with `as_one_plane` also its planes.
    pub fn sum(
        &mut self,
        all: &[InputMaps],
        block: &Block,
        as_one_plane: bool,
        buffers: &mut ReadBuffers,
        control: Control,
    ) -> Result<Summands<'_>> {
        let (first, len) = (&all[0], if as_one_plane { block.pixels.len() } else { block.len() });
        for sums in [&mut self.n_on, &mut self.n_off, &mut self.alpha] {
            sums.clear();
            sums.resize(len, 0.0);
        }
        self.mixtures.clear();
        let is_one_alpha =
            if all.len() > 1 { scalar_alpha(all).is_some() } else { !first.alpha_varies_by_plane() };
        // With a ring, alpha is 1 wherever there is data.
        let is_mixed = !is_one_alpha && first.off.is_some();
        self.mixtures.resize(if is_mixed { len } else { 0 }, Mixture::default());

        self.acceptance.clear();
        self.acceptance.resize(if first.sums_acceptance { len } else { 0 }, 0.0);
        self.usable.clear();
        self.usable.resize(if first.exclusion.is_some() { len } else { 0 }, true);

        let mut scalar_alpha = None;
        for (inputs, part) in all
            .iter()
            .flat_map(|inputs| inputs.geometry.split(block.clone(), PART).map(move |part| (inputs, part)))
        {
            control.proceed()?;
            let summands = inputs.read(&part, buffers)?;
            scalar_alpha = summands.pixels.scalar_alpha().filter(|_| is_one_alpha);
            self.part.fill(summands.pixels, part.len());
            // A model for the sum of the planes is wrong for some of them alone.
            let missing =
                if let OffKind::Model { shared_by: 2.. } = inputs.off_kind { f64::NAN } else { 0.0 };
            for (plane, from) in part.planes.clone().zip(chunks(0..part.len(), part.pixels.len())) {
                let before = if as_one_plane { 0 } else { (plane - block.planes.start) * block.pixels.len() };
                let to = before + part.pixels.start - block.pixels.start;
                dispatch!(Level::new(), _ => self.add_plane(from.clone(), to..to + from.len(), missing));
                if first.sums_acceptance || first.exclusion.is_some() {
                    let weight = inputs.plane_weights.get(plane).copied().unwrap_or(1.0);
                    dispatch!(Level::new(), _ => self.add_for_rings(summands, weight, from, to));
                }
            }
        }

        for (index, mixture) in self.mixtures.iter().enumerate().filter(|(_, mixture)| mixture.varies) {
            [_, self.n_off[index], self.alpha[index]] = Rule::VaryingAlpha.combine(mixture.sums);
        }
        for (index, (n_on, (&n_off, &alpha))) in
            self.n_on.iter_mut().zip(self.n_off.iter().zip(&self.alpha)).enumerate()
        {
            if n_on.max(if first.has_model() { alpha * n_off } else { n_off }) > MAX_COUNT {
                let location = first.geometry.without_planes().locate((0, block.position(index).1));
                return Err(bad!(
                    "{}: {location}: the summed counts are over the limit of {MAX_COUNT:e}",
                    first.on.spec
                ));
            }
            *n_on = if alpha > 0.0 { *n_on } else { f64::NAN };
        }
        let alpha = scalar_alpha.map_or(Values::F64(&self.alpha), Values::Scalar);
        let pixels = Pixels { n_on: Values::F64(&self.n_on), n_off: Values::F64(&self.n_off), alpha };
        let acceptance =
            if first.sums_acceptance { Values::F64(&self.acceptance) } else { Values::Scalar(1.0) };
        Ok(Summands { pixels, acceptance, usable: &self.usable })
    }

    #[inline(always)]
    fn add_for_rings(&mut self, summands: Summands, weight: f64, from: Range<usize>, to: usize) {
        let has_data = || {
            self.part.iter(from.clone()).map(|[on, off, alpha]| Measurement::new(on, off, alpha).is_some())
        };
        if let Some(sums) = self.acceptance.get_mut(to..to + from.len()) {
            self.own_acceptance.resize(from.len(), 0.0);
            summands.acceptance.slice(from.clone()).copy_to(&mut self.own_acceptance);
            for ((sum, own), has_data) in sums.iter_mut().zip(&self.own_acceptance).zip(has_data()) {
                *sum += if has_data { weight * own } else { 0.0 };
            }
        }
        if let Some(usable) = self.usable.get_mut(to..to + from.len()) {
            for ((usable, own), has_data) in
                usable.iter_mut().zip(&summands.usable[from.clone()]).zip(has_data())
            {
                *usable &= own | !has_data;
            }
        }
    }

    /// `missing` is added to the on counts of a pixel with no data.
    #[inline(always)]
    fn add_plane(&mut self, from: Range<usize>, to: Range<usize>, missing: f64) {
        let mixtures = self.mixtures.get_mut(to.clone()).unwrap_or_default();
        for ((mixture, values), &previous_alpha) in
            mixtures.iter_mut().zip(self.part.iter(from.clone())).zip(&self.alpha[to.clone()])
        {
            mixture.add(values, previous_alpha);
        }
        let sums = self.n_on[to.clone()].iter_mut().zip(&mut self.n_off[to.clone()]).zip(&mut self.alpha[to]);
        for (((n_on, n_off), latest_alpha), [on, off, alpha]) in sums.zip(self.part.iter(from)) {
            let has_data = Measurement::new(on, off, alpha).is_some();
            *n_on += if has_data { on } else { missing };
            *n_off += if has_data { off } else { 0.0 };
            *latest_alpha = if has_data { alpha } else { *latest_alpha };
        }
    }
}

/// alpha, if it is one number for all inputs.
pub(super) fn scalar_alpha(all: &[InputMaps]) -> Option<f64> {
    all[0].scalar_alpha().filter(|&alpha| all.iter().all(|other| other.scalar_alpha() == Some(alpha)))
}
