//! Plots the true significance minus the claimed one, over background and tau.

use super::axis::{Axis, draw_axes};
use super::canvas::{Canvas, Colour, Panel, Text, WHITE};
use super::colour_bar::draw_bar;
use std::io;

const SIZE: [f32; 2] = [400.0, 320.0];
const PITCH: [f32; 2] = [475.0, 410.0];
/// Larger differences have the darkest colour, or they would hide the small ones that matter.
const MAX_RANGE: f64 = 1.5;

pub struct CoverageFigure<'a> {
    /// The backgrounds and the taus, in any order.
    pub axes: [&'a [f64]; 2],
    /// Each panel's title and values. The background varies fastest, then tau.
    pub panels: Vec<(String, Vec<f64>)>,
    pub mark: Option<[f64; 2]>,
}

impl CoverageFigure<'_> {
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let columns = self.panels.len().min(if self.panels.len() > 6 { 4 } else { 3 });
        let [width, height] =
            [columns as f32 * PITCH[0], self.panels.len().div_ceil(columns) as f32 * PITCH[1]];
        let mut canvas = Canvas::new(width + 190.0, height + 110.0)?;
        canvas.text(
            "What a claimed significance is worth",
            [30.0, 34.0],
            Text { size: 28.0, ..Text::LABEL.anchored(0.0) },
        );
        canvas.text(
            "Red: the recipe overstates. Blue: it understates",
            [30.0, 68.0],
            Text::TICK.anchored(0.0),
        );

        let range = self
            .panels
            .iter()
            .flat_map(|(_, values)| values)
            .map(|value| value.abs())
            .fold(0.1, f64::max)
            .min(MAX_RANGE);
        let scale = Axis::Linear([-range, range]);
        let ends = self
            .axes
            .map(|values| [f64::min, f64::max].map(|end| values.iter().copied().reduce(end).unwrap_or(1.0)));
        let axes = ends.map(|[low, high]| Axis::Logarithmic([low / 1.0001, high * 1.0001]));
        // The index of the nearest background for each pixel column, and of the nearest tau for each pixel row.
        let [across, up] = [0, 1].map(|axis| {
            let places: Vec<_> = self.axes[axis]
                .iter()
                .map(|&value| axes[axis].fraction(value) * f64::from(SIZE[axis]))
                .collect();
            let away = |index: usize, pixel: usize| (places[index] - pixel as f64).abs();
            let nearest = |pixel| {
                (0..places.len()).min_by(|&one, &other| away(one, pixel).total_cmp(&away(other, pixel)))
            };
            (0..SIZE[axis] as usize).filter_map(nearest).collect::<Vec<_>>()
        });
        for (index, (title, values)) in self.panels.iter().enumerate() {
            let (left, top) =
                (110.0 + (index % columns) as f32 * PITCH[0], 124.0 + (index / columns) as f32 * PITCH[1]);
            let panel = Panel { left, top, width: SIZE[0], height: SIZE[1] };
            canvas.shade(panel, |x, y| shade(scale.fraction(values[up[y] * self.axes[0].len() + across[x]])));
            let (is_lowest, is_first) = (index + columns >= self.panels.len(), index % columns == 0);
            let names = [
                if is_lowest { "Background in the on region" } else { "" },
                if is_first { "tau" } else { "" },
            ];
            draw_axes(&mut canvas, panel, [0, 1].map(|axis| (axes[axis].ticks(), names[axis])));
            canvas.text(title, [left + SIZE[0] / 2.0, top - 17.0], canvas.fitted(title, Text::TICK, SIZE[0]));
            self.mark.inspect(|mark| {
                canvas.ellipse(panel.at([0, 1].map(|axis| axes[axis].fraction(mark[axis]))), [7.0; 2], WHITE)
            });
        }
        let bar = Panel { left: width + 60.0, top: 124.0, width: 26.0, height: (height - 90.0).min(730.0) };
        draw_bar(&mut canvas, bar, shade, scale.ticks(), "True less claimed (σ)");
        canvas.png()
    }
}

fn shade(fraction: f64) -> Colour {
    let colour = colorous::RED_BLUE.eval_continuous(fraction.clamp(0.0, 1.0));
    [colour.r, colour.g, colour.b, 255]
}
