//! Linear and logarithmic axes.

use super::canvas::{Canvas, INK, Panel, Text, number, round_step};

#[derive(Clone, Copy)]
pub enum Axis {
    Linear([f64; 2]),
    Logarithmic([f64; 2]),
}

impl Axis {
    pub fn fraction(self, value: f64) -> f64 {
        match self {
            Self::Linear([low, high]) => (value - low) / (high - low),
            Self::Logarithmic([low, high]) => (value / low).ln() / (high / low).ln(),
        }
    }

    /// Each tick's position, as a fraction of the axis, and its label.
    pub fn ticks(self) -> Vec<(f64, String)> {
        let values: Vec<_> = match self {
            Self::Linear([low, high]) => {
                let step = round_step(high - low, 9.0);
                ((low / step).ceil() as i64..=(high / step + 1e-9) as i64)
                    .map(|multiple| (multiple as f64 * step, step))
                    .collect()
            }
            Self::Logarithmic([low, high]) if high < 4.0 * low => {
                let step = round_step((high - low).max(1e-9 * high), 4.0);
                ((low / step).ceil() as i64..=(high / step) as i64)
                    .map(|multiple| (multiple as f64 * step, step))
                    .collect()
            }
            Self::Logarithmic([low, high]) => {
                let decades = (high / low).log10();
                let factors: &[f64] = if decades < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
                let powers = (-10..=10).step_by(1 + decades as usize / 6).map(|power| 10_f64.powi(power));
                powers
                    .flat_map(|decade| factors.iter().map(move |factor| (factor * decade, decade)))
                    .collect()
            }
        };
        let label = |value: f64, step: f64| {
            if value.abs() < 1e6 && step > 1e-5 { number(value, step) } else { format!("{:e}", value as f32) }
        };
        let ticks = values.into_iter().map(|(value, step)| (self.fraction(value), label(value, step)));
        ticks.filter(|(place, _)| (-1e-9..=1.0 + 1e-9).contains(place)).collect()
    }
}

/// Draws a panel's frame, and the ticks and name of each axis.
pub fn draw_axes(canvas: &mut Canvas, panel: Panel, [across, up]: [(Vec<(f64, String)>, &str); 2]) {
    canvas.frame(panel);
    for (place, label) in across.0 {
        let [x, y] = panel.at([place, 0.0]);
        canvas.lines([[[x, y], [x, y + 7.0]]], 1.0, INK);
        canvas.text(&label, [x, y + 22.0], Text::TICK);
    }
    for (place, label) in up.0 {
        let [x, y] = panel.at([0.0, place]);
        canvas.lines([[[x - 7.0, y], [x, y]]], 1.0, INK);
        canvas.text(&label, [x - 12.0, y], Text::TICK.anchored(1.0));
    }
    canvas.text(across.1, [panel.left + panel.width / 2.0, panel.bottom() + 56.0], Text::LABEL);
    canvas.text(
        up.1,
        [panel.left - 70.0, panel.top + panel.height / 2.0],
        Text { is_vertical: true, ..Text::LABEL },
    );
}
