//! The one loop over a map: read, sum and evaluate it, a piece at a time on each thread.
//!
//! Without discs a piece is a block of pixels, which goes straight to the back end. With discs it is a tile: some rows
//! of centres and all the rows that their discs reach, which for a large enough disc is the whole plane.

use crate::backend::sums::{Evaluated, Extent, MAX_TERMS, Region, Rule, Summands, Sums, TileMemory};
use crate::backend::{Backend, Gpu, Significances, Tile, Wanted, WindowResults};
use crate::error::try_resize;
use crate::maps::{Block, Geometry};
use crate::observer::Control;
use crate::parallel::{try_fold, try_fold_into, try_map};
use crate::sky::{Discs, Footprint, Reach, Rows, Window};
use crate::{Result, memory};
use std::ops::Range;

/// Pixels that are read, or whose reach is found, at a time.
const PART: usize = 1 << 15;
/// Tiles are taken side by side only while they all fit in this. Otherwise threads share a tile.
const SIDE_BY_SIDE_BYTES: usize = 1 << 29;
/// Digits of sums in one window, which a GPU must be able to bind.
const MAX_WINDOW_DIGITS: usize = Gpu::MAX_BINDING_BYTES / size_of::<i32>();
const MAX_WINDOW_PIXELS: usize = 1 << 20;

pub struct Tiling<'a> {
    rule: Rule,
    geometry: &'a Geometry,
    pub rows: Rows,
    /// One for each hypothesis. Empty if nothing is summed.
    discs: Vec<Discs>,
    /// The rule's ring or centre.
    background: Option<Discs>,
    /// All rows, in small groups that tiles are made of.
    groups: Vec<TilePlan>,
    /// About how many centres a window has, if not as many as suit the back end.
    pub window_pixels: Option<usize>,
    control: Control<'a>,
}

/// A tile's rows of centres, and what their discs and rings reach.
#[derive(Clone)]
pub struct TilePlan {
    pub rows: Range<usize>,
    discs: Reach,
    background: Reach,
}

/// What one pass over the map does. Each thread has its own `Buffers` to read into.
pub struct Pass<'a, Buffers> {
    pub backend: &'a dyn Backend,
    pub wanted: Wanted,
    /// It may be asked for a pixel more than once.
    pub read: &'a (dyn for<'b> Fn(&Block, &'b mut Buffers) -> Result<Summands<'b>> + Sync),
    /// It is shown each pixel once, from any thread.
    pub visit: &'a (dyn Fn(&EvaluatedBlock) -> Result<()> + Sync),
}

/// The results for some pixels.
pub struct EvaluatedBlock<'a> {
    pub block: &'a Block,
    pub by_hypothesis: &'a [Evaluated<'a>],
    /// The same without any systematic on alpha.
    pub nominal: &'a [Evaluated<'a>],
    /// Empty unless the significances are those of a fit. That has no Z_Bi, so Z_PL stands in both places.
    pub fits: &'a [Fits],
    /// What the discs were summed on, if there are any.
    pub summed_on: Option<(&'a Tile<'a>, &'a Window)>,
}

/// The PSF fits of consecutive pixels under one hypothesis. All is NaN where there is no data, or no convergence.
pub struct Fits {
    pub z: Vec<f32>,
    /// In the order of `Quantity::FLUXES`. Only those that were wanted mean anything.
    pub fluxes: [Vec<f32>; 4],
}

enum Piece<'a> {
    Pixels(Block),
    Tile { plan: &'a TilePlan, plane: usize },
}

/// The memory for one piece at a time. Several threads may share the work on a tile.
#[derive(Default)]
struct Workspace<Buffers> {
    buffers: Buffers,
    z_pl: Vec<f32>,
    z_bi: Vec<f32>,
    tile: TileMemory,
    /// By thread, with the bits that the terms use in what it has read.
    readers: Vec<(Buffers, [Extent; MAX_TERMS])>,
    /// By thread.
    results: Vec<WindowResults>,
}

impl TilePlan {
    pub fn held(&self) -> Range<usize> {
        self.discs.clone().join(self.background.clone()).rows
    }

    /// No disc or ring has more.
    pub fn most_pixels(&self) -> usize {
        self.discs.pixels.max(self.background.pixels)
    }
}

impl<'a> Tiling<'a> {
    pub fn new(
        rule: Rule,
        geometry: &'a Geometry,
        rows: Rows,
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
            control.proceed().map(|()| TilePlan { rows, discs, background })
        })?;
        let tiling = Self { rule, geometry, rows, discs, background, groups, window_pixels: None, control };
        memory::require(tiling.bytes(&tiling.tiles(0)), "the rows under one disc")?;
        Ok(tiling)
    }

    /// For a job that sums nothing.
    pub fn pixels(rule: Rule, geometry: &'a Geometry, control: Control<'a>) -> Self {
        let rows = Rows::Even { width: geometry.plane_pixels(), height: 1 };
        Self {
            rule,
            geometry,
            rows,
            discs: vec![],
            background: None,
            groups: vec![],
            window_pixels: None,
            control,
        }
    }

    /// At least what the largest tile takes.
    fn bytes(&self, tiles: &[TilePlan]) -> usize {
        TileMemory::least_bytes(
            self.rule,
            tiles.iter().map(|tile| self.rows.pixels(tile.held()).len()).fold(1, usize::max),
        )
    }

    /// Each has at least `aim` centres, and twice as many as the pixels that it holds beside them.
    pub fn tiles(&self, aim: usize) -> Vec<TilePlan> {
        let len = |rows: Range<usize>| self.rows.pixels(rows).len();
        let mut tiles = self.groups.clone();
        tiles.dedup_by(|next, tile| {
            let is_small = len(tile.rows.clone()) < aim && tile.rows.len() < aim / 64;
            let grows = is_small || 3 * len(tile.rows.clone()) < 2 * len(tile.held());
            if grows {
                tile.rows.end = next.rows.end;
                tile.discs = tile.discs.clone().join(next.discs.clone());
                tile.background = tile.background.clone().join(next.background.clone());
            }
            grows
        });
        tiles
    }

    /// Goes over these planes, and tells the observer how far it has come.
    pub fn run<Buffers: Default + Send>(&self, planes: Range<usize>, pass: Pass<Buffers>) -> Result<()> {
        let Control { observer, threads } = self.control;
        // A tile's digits set the last bit of a fractional sum, so its size must not depend on threads.
        let tiles = self
            .tiles(4 * self.window_pixels.unwrap_or(pass.backend.schedule(threads).block_pixels).max(PART));
        observer.start(planes.len() * self.geometry.plane_pixels());
        let visit =
            |results: &EvaluatedBlock| (pass.visit)(results).map(|()| observer.advance(results.block.len()));
        self.run_tiles(&tiles, planes, Pass { visit: &visit, ..pass }, self.control)
    }

    /// Like [`Self::run`] on some tiles, with no report of progress.
    pub fn run_tiles<Buffers: Default + Send>(
        &self,
        tiles: &[TilePlan],
        planes: Range<usize>,
        pass: Pass<Buffers>,
        control: Control,
    ) -> Result<()> {
        let schedule = pass.backend.schedule(control.threads);
        let (pieces, side_by_side): (Box<dyn Iterator<Item = Piece> + Send>, _) = if self.discs.is_empty() {
            let blocks =
                self.geometry.split(Block { planes, ..self.geometry.whole() }, schedule.block_pixels);
            (Box::new(blocks.map(Piece::Pixels)), schedule.threads)
        } else {
            let count = tiles.len() * planes.len();
            // In the order of the file: a table keeps a pixel's planes together, and an image a plane's pixels.
            let piece = move |number: usize| match self.rows {
                Rows::Even { .. } => Piece::Tile {
                    plan: &tiles[number % tiles.len()],
                    plane: planes.start + number / tiles.len(),
                },
                Rows::Uneven(_) => Piece::Tile {
                    plan: &tiles[number / planes.len()],
                    plane: planes.start + number % planes.len(),
                },
            };
            (
                Box::new((0..count).map(piece)),
                (count / 4).min(SIDE_BY_SIDE_BYTES / self.bytes(tiles)).clamp(1, schedule.threads),
            )
        };
        let control = Control { threads: schedule.threads / side_by_side, ..control };

        try_fold(pieces, side_by_side, |workspace: &mut Workspace<Buffers>, piece| match piece {
            Piece::Pixels(block) => {
                let Summands { pixels, usable, .. } = (pass.read)(&block, &mut workspace.buffers)?;
                let z_pl = try_resize(&mut workspace.z_pl, block.len())?;
                let z_bi = try_resize(&mut workspace.z_bi, block.len())?;
                pass.backend.evaluate(pixels, Significances { z_pl, z_bi: Some(z_bi) })?;
                pass.show(
                    &block,
                    &[Evaluated { sums: Sums::All(pixels), z_pl, z_bi, is_clear: usable }],
                    None,
                    control,
                )
            }
            Piece::Tile { plan, plane } => {
                let block = |pixels| Block { planes: plane..plane + 1, pixels };
                let parts = workspace.tile.parts(self.rule, self.rows.pixels(plan.held()), PART)?;
                try_fold_into(&mut workspace.readers, parts, control.threads, |(buffers, extents), part| {
                    let summands = (pass.read)(&block(part.pixels.clone()), buffers)?;
                    part.fill(self.rule, summands, extents);
                    control.proceed()
                })?;
                let tile = self.finish_tile(plan, &mut workspace.tile, &mut workspace.readers, control)?;

                let uploaded = pass.backend.upload(&tile)?;
                let most = MAX_WINDOW_PIXELS.min(MAX_WINDOW_DIGITS / tile.memory.digit_count().max(1));
                let windows = self.rows.windows(
                    plan.rows.clone(),
                    self.window_pixels.unwrap_or(schedule.block_pixels),
                    most,
                );
                try_fold_into(&mut workspace.results, windows.iter(), control.threads, |results, window| {
                    uploaded.evaluate(window, pass.wanted, results)?;
                    let evaluated: Vec<_> =
                        results.by_hypothesis.iter().map(|one| one.evaluated(&tile, window)).collect();
                    pass.show(&block(window.pixels.clone()), &evaluated, Some((&tile, window)), control)
                })
            }
        })
        .map(drop)
    }

    /// Makes the prefix sums of a tile that the readers have filled.
    fn finish_tile<'b, Buffers>(
        &'b self,
        plan: &TilePlan,
        memory: &'b mut TileMemory,
        readers: &mut [(Buffers, [Extent; MAX_TERMS])],
        control: Control<'b>,
    ) -> Result<Tile<'b>> {
        let terms = self.rule.regions().iter().enumerate().map(|(term, region)| {
            let extents = readers.iter_mut().map(|(_, extents)| std::mem::take(&mut extents[term]));
            let reach = if *region == Region::Disc { &plan.discs } else { &plan.background };
            (extents.fold(Extent::default(), Extent::join), reach.pixels)
        });
        memory.accumulate(&self.rows, plan.held(), terms, control)?;
        let (discs, background) = self.footprints(plan);
        Ok(Tile { rule: self.rule, rows: &self.rows, held: plan.held(), discs, background, memory, control })
    }

    /// For each radius, and for the rule's ring or centre.
    pub fn footprints<'b>(&'b self, plan: &TilePlan) -> (Vec<Footprint<'b>>, Option<Footprint<'b>>) {
        let within = |discs: &'b Discs| discs.within(&self.rows, plan.held());
        (self.discs.iter().map(within).collect(), self.background.as_ref().map(within))
    }
}

impl<Buffers> Pass<'_, Buffers> {
    fn show(
        &self,
        block: &Block,
        results: &[Evaluated],
        summed_on: Option<(&Tile, &Window)>,
        control: Control,
    ) -> Result<()> {
        (self.visit)(&EvaluatedBlock {
            block,
            by_hypothesis: results,
            nominal: results,
            fits: &[],
            summed_on,
        })?;
        control.proceed()
    }
}
