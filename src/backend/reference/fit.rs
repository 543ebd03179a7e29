//! PSF fits in f64, by the likelihood as it is written and a search for each root.

use super::annuli;
use crate::Result;
use crate::backend::fit::{FIT_GROUP, FitTile, Fitted, Group, RingSums};
use crate::stats::{root_between, root_from};

/// One pixel of a kernel.
#[derive(Clone, Copy)]
struct Pixel {
    counts: f64,
    background: f64,
    weight: f64,
}

pub(super) fn fit(tile: &FitTile, out: &mut [Fitted]) -> Result<()> {
    for (slot, out) in out.iter_mut().enumerate() {
        let (sky, group) = (slot / tile.slots(), &tile.kernels.groups[slot % tile.slots() / FIT_GROUP]);
        if slot % FIT_GROUP < group.len as usize {
            let (rises, lane) = (tile.rises(sky).map(f64::from), slot % FIT_GROUP);
            let ring = tile.rings.get(slot).filter(|ring| ring.ring_background > 0.0);
            *out = if tile.layers.has_off_pixels {
                annuli::fit(&annuli::annuli(tile, sky, group, lane), rises)
            } else {
                fit_one(&pixels(tile, sky, group, lane), ring, rises)
            };
            tile.control.proceed()?;
        }
    }
    Ok(())
}

/// For one of a group's centres, each pixel's index among the places of all layers, and its share of the PSF.
pub(super) fn kernel_pixels<'a>(
    tile: &'a FitTile,
    group: &'a Group,
    lane: usize,
    layer: usize,
) -> impl Iterator<Item = (usize, f32)> + 'a {
    let runs = tile.kernels.runs(group.kernel).iter();
    let offsets = runs.flat_map(|run| (0..run.len as i32).map(|step| (run.row, run.column + step)));
    offsets.zip(tile.kernels.shares(group.kernel, layer)).filter_map(move |((row, column), &share)| {
        let column = (group.column as usize + lane).checked_add_signed(column as isize)?;
        Some((layer * tile.layers.len() + tile.layers.row(group.row, row)?.nth(column)?, share))
    })
}

fn pixels(tile: &FitTile, sky: usize, group: &Group, lane: usize) -> Vec<Pixel> {
    let ((weights, backgrounds), (counts, residuals)) = (tile.layers.planes(), tile.sky(sky));
    let pixel = |(index, share): (usize, f32)| {
        let (background, residual) = (f64::from(backgrounds[index]), f64::from(residuals[index]));
        // Large counts are rounded in f32, but their residuals are not.
        let counts =
            if residual.abs() < 0.5 * background { background + residual } else { counts[index].into() };
        Pixel { counts, background, weight: f64::from(share) * f64::from(weights[index]) }
    };
    (0..tile.layers.count).flat_map(|layer| kernel_pixels(tile, group, lane, layer)).map(pixel).collect()
}

fn fit_one(pixels: &[Pixel], ring: Option<&RingSums>, [limit_rise, sensitivity_rise]: [f64; 2]) -> Fitted {
    let source_counts: f64 = pixels.iter().map(|pixel| pixel.weight * pixel.background).sum();
    if source_counts == 0.0 {
        return Fitted::default();
    }
    let largest = pixels.iter().map(|pixel| pixel.weight).fold(0.0, f64::max);
    let (mean, linear) = ring.map_or((0.0, source_counts), |ring| (source_counts / ring.background, 0.0));
    let per_count = ring.filter(|ring| ring.counts > 0.0).map_or(0.0, |ring| ring.counts.recip());
    let mut events: Vec<_> = pixels.iter().map(|pixel| (pixel.counts, pixel.weight - mean)).collect();
    events.extend(ring.map(|ring| (ring.ring_counts, -mean)));
    events.retain(|&(counts, _)| counts > 0.0);
    let sum =
        |term: &dyn Fn(f64) -> f64| events.iter().map(|&(counts, weight)| counts * term(weight)).sum::<f64>();
    let ln_l = |at: f64| sum(&|weight| (at * weight).ln_1p()) - at * linear;
    let slope = |at: f64| sum(&|weight| weight / (1.0 + at * weight)) - linear;

    let inside = 1.0 - 1e-12;
    let (lowest, highest) = (-inside / (largest - mean), inside / mean.max(1e-100 * largest));
    let first_step = (1.0 / (source_counts * largest)).sqrt();
    let best = if slope(0.0) > 0.0 {
        root_from(&|at| -slope(at), 0.0, first_step, highest)
    } else {
        root_between(&|at| -slope(at), lowest, 0.0)
    };

    let curvature = sum(&|weight| (weight / (1.0 + best * weight)).powi(2));
    let expected = source_counts * ring.map_or(1.0, |ring| ring.counts / ring.background);
    let explained = sum(&|weight| (weight + mean) / (1.0 + best * weight)) / expected;
    let error = explained * (curvature - slope(best).powi(2) * per_count).max(0.0).sqrt() / curvature;
    let mut fitted = Fitted {
        z: (2.0 * ln_l(best).max(0.0)).sqrt().copysign(best) as f32,
        amplitude: best as f32,
        error: error.max(0.0) as f32,
        source_counts: source_counts as f32,
        converged: 1.0,
        ..Fitted::default()
    };
    if limit_rise > 0.0 {
        let rest = |at: f64| limit_rise - (ln_l(best) - ln_l(at));
        let beyond = |at: f64| {
            let surplus = (-at * slope(at) * per_count).max(-inside);
            (if per_count > 0.0 { (surplus - surplus.ln_1p()) / per_count } else { 0.0 }) - rest(at)
        };
        let limit = root_from(&beyond, best, first_step, highest);
        (fitted.limit, fitted.limit_rest) = (limit as f32, rest(limit) as f32);
    }
    if sensitivity_rise > 0.0 {
        let rise = |share: f64| (1.0 + share) * share.ln_1p() - share;
        let beyond = |at: f64| {
            let known: f64 = pixels.iter().map(|pixel| pixel.background * rise(at * pixel.weight)).sum();
            ring.map_or(known, |ring| ring.ring_scale() * (known - ring.background * rise(at * mean)))
                - sensitivity_rise
        };
        fitted.sensitivity = root_from(&beyond, 0.0, first_step, f64::MAX) as f32;
    }
    fitted
}
