//! Plots the power (the chance of reaching a claimed significance) against the signal.

use super::axis::{Axis, draw_axes};
use super::canvas::{Canvas, Colour, Panel, Text};
use std::io;

const GUIDE: Colour = [150, 150, 155, 255];

pub struct PowerFigure<'a> {
    pub title: String,
    /// Each curve's name and its points, as signal and power.
    pub curves: Vec<(String, Vec<[f64; 2]>)>,
    /// The largest signal.
    pub end: f64,
    /// Signals and powers to draw lines at.
    pub marks: [&'a [f64]; 2],
}

impl PowerFigure<'_> {
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let panel = Panel { left: 110.0, top: 76.0, width: 860.0, height: 560.0 };
        let legend = if self.curves.len() > 1 { 400.0 } else { 0.0 };
        let mut canvas = Canvas::new(panel.right() + 40.0 + legend, panel.bottom() + 84.0)?;
        let style = Text { size: 26.0, ..Text::LABEL.anchored(0.0) };
        canvas.text(
            &self.title,
            [30.0, 34.0],
            canvas.fitted(&self.title, style, panel.right() + legend - 20.0),
        );
        let at = |[signal, power]: [f64; 2]| panel.at([signal / self.end, power]);
        canvas.lines(self.marks[0].iter().map(|&signal| [[signal, 0.0], [signal, 1.0]].map(at)), 1.0, GUIDE);
        canvas.lines(
            self.marks[1].iter().map(|&power| [[0.0, power], [self.end, power]].map(at)),
            1.0,
            GUIDE,
        );

        let colours = colorous::CATEGORY10.into_iter().chain(colorous::DARK2.into_iter().rev());
        for ((row, (name, points)), colour) in (0_u8..).zip(&self.curves).zip(colours) {
            let colour = [colour.r, colour.g, colour.b, 255];
            canvas.lines(points.array_windows().map(|pair: &[_; 2]| pair.map(at)), 2.8, colour);
            let (x, y) = (panel.right() + 24.0, panel.top + 14.0 + 32.0 * f32::from(row));
            if legend > 0.0 {
                canvas.lines([[[x, y], [x + 30.0, y]]], 2.8, colour);
                canvas.text(
                    name,
                    [x + 40.0, y],
                    canvas.fitted(name, Text::TICK.anchored(0.0), legend - 40.0),
                );
            }
        }
        let axes = [
            (Axis::Linear([0.0, self.end]), "Mean signal in the on region (counts)"),
            (Axis::Linear([0.0, 1.0]), "Power"),
        ];
        draw_axes(&mut canvas, panel, axes.map(|(axis, name)| (axis.ticks(), name)));
        canvas.png()
    }
}
