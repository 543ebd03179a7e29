//! Weights that scale each plane's acceptance to its counts before planes are summed. Without them the sum is
//! not the background's shape, if the planes differ in shape or in their masks.

use crate::Result;
use crate::backend::Measurement;
use crate::dataset::input_maps::{InputMaps, ReadBuffers};
use crate::maps::Block;
use crate::observer::Control;
use crate::parallel::{chunks, try_fold};
use std::ops::Range;

/// A plane is cut into cells of consecutive pixels, so that those with a source can be left out.
const MAX_CELLS: usize = 1 << 12;
const MAX_CELLS_IN_CUBE: usize = 1 << 20;
const MIN_CELL_PIXELS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The acceptance summed over all pixels with data.
    coverage: f64,
    /// This and `background` are summed only over the pixels that are usable as background.
    acceptance: f64,
    background: f64,
}

/// Computes [`InputMaps::plane_weights`]. Empty if all planes have one shape, or if the acceptance already has
/// the spectrum of the counts. One of several datasets always has weights, which bring it to the scale of its counts.
pub fn find(
    inputs: &InputMaps,
    planes: Range<usize>,
    is_one_of_several: bool,
    control: Control,
) -> Result<Vec<f64>> {
    let cells = read_cells(inputs, planes.clone(), control)?;
    let by_plane = || cells.chunks(cells.len() / planes.len());
    let coverage = |plane: &[Cell]| plane.iter().map(|cell| cell.coverage).sum::<f64>();
    let mut covered = by_plane().map(|plane| (plane, coverage(plane))).filter(|&(_, total)| total > 0.0);
    let Some((first, first_total)) = covered.next() else { return Ok(vec![]) };
    let have_one_shape = covered.all(|(plane, total)| {
        let mut shares =
            plane.iter().zip(first).map(|(own, first)| (own.coverage / total, first.coverage / first_total));
        shares.all(|(own, first)| (own - first).abs() <= 1e-6 * first)
    });

    let totals: Vec<_> = by_plane().map(without_sources).collect();
    let sum = |part: usize| totals.iter().map(|total| total[part]).sum::<f64>();
    let scale = sum(0) / sum(1);
    let misfit =
        |&[counts, acceptance]: &[f64; 2]| (counts - scale * acceptance).powi(2) / (scale * acceptance + 1.0);
    let freedom = totals.len() as f64;
    let has_spectrum = totals.iter().map(misfit).sum::<f64>() < freedom + 5.0 * (2.0 * freedom).sqrt();
    // Planes of one shape still need their own weights where each is added to other datasets' planes.
    if (have_one_shape && !is_one_of_several) || !scale.is_normal() || has_spectrum {
        let overall = (sum(0) + 0.5) / sum(1);
        return Ok(if is_one_of_several && overall.is_normal() { vec![overall; planes.end] } else { vec![] });
    }
    let [unit, unmeasured] = if is_one_of_several { [1.0, scale] } else { [scale, 1.0] };
    // Half a count keeps a plane that has none from losing its pixels.
    let weight = |&[counts, acceptance]: &[f64; 2]| {
        if acceptance > 0.0 { (counts + 0.5) / acceptance / unit } else { unmeasured }
    };
    Ok(std::iter::repeat_n(1.0, planes.start).chain(totals.iter().map(weight)).collect())
}

/// The cells of each plane in turn.
fn read_cells(inputs: &InputMaps, planes: Range<usize>, control: Control) -> Result<Vec<Cell>> {
    let pixels = inputs.geometry.plane_pixels();
    let size = pixels.div_ceil((MAX_CELLS_IN_CUBE / planes.len()).clamp(1, MAX_CELLS)).max(MIN_CELL_PIXELS);
    let in_plane = pixels.div_ceil(size);
    let blocks = inputs.geometry.split(Block { planes: planes.clone(), pixels: 0..pixels }, 1 << 15);
    let by_thread =
        try_fold(blocks, control.threads, |(buffers, parts): &mut (ReadBuffers, Vec<_>), block| {
            let summands = inputs.read(&block, buffers)?;
            for (plane, indices) in block.planes.clone().zip(chunks(0..block.len(), block.pixels.len())) {
                for number in block.pixels.start / size..block.pixels.end.div_ceil(size) {
                    let own =
                        block.pixels.start.max(number * size)..block.pixels.end.min((number + 1) * size);
                    let mut cell = Cell::default();
                    for index in own.clone().map(|pixel| indices.start + pixel - block.pixels.start) {
                        let Some(pixel) = Measurement::at(summands.pixels, index) else { continue };
                        cell.coverage += summands.acceptance.get(index);
                        if summands.usable.get(index).is_none_or(|&usable| usable) {
                            cell.acceptance += summands.acceptance.get(index);
                            cell.background +=
                                if inputs.off.is_some() { pixel.alpha * pixel.n_off } else { pixel.n_on };
                        }
                    }
                    parts.push(((plane - planes.start) * in_plane + number, own.start, cell));
                }
            }
            control.proceed()
        })?;
    // The order of the additions must not depend on the threads.
    let mut parts: Vec<_> = by_thread.into_iter().flat_map(|(_, parts)| parts).collect();
    parts.sort_unstable_by_key(|&(number, first, _)| (number, first));
    let mut cells = vec![Cell::default(); planes.len() * in_plane];
    for (number, _, part) in parts {
        cells[number].coverage += part.coverage;
        cells[number].acceptance += part.acceptance;
        cells[number].background += part.background;
    }
    Ok(cells)
}

/// The total counts and acceptance of the cells, leaving out those far above the mean rate.
fn without_sources(cells: &[Cell]) -> [f64; 2] {
    let total = |scale: f64| {
        let is_plain = |cell: &&Cell| {
            let mean = scale * cell.acceptance;
            scale.is_nan() || cell.background <= 1.25 * mean + 4.0 * mean.sqrt() + 2.0
        };
        let plain = cells.iter().filter(is_plain);
        plain.fold([0.0; 2], |[counts, acceptance], cell| {
            [counts + cell.background, acceptance + cell.acceptance]
        })
    };
    (0..4).fold(total(f64::NAN), |[counts, acceptance], _| total(counts / acceptance))
}
