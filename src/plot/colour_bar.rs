//! A colour scale that is linear in the noise and logarithmic in a bright source.

use super::canvas::{Canvas, Colour, INK, Panel, Text, number, round_step};

/// The Z at which the scale turns from linear to logarithmic.
const KNEE: f32 = 3.0;

pub struct Scale {
    /// The lowest and highest Z on the scale.
    ends: [f32; 2],
    shade: fn(f64) -> Colour,
}

impl Scale {
    /// A scale that spans the values and at least Z = -4 to 7, so that pure noise does not look like sources.
    pub fn new(values: &[f32]) -> Self {
        let ends = [values.iter().copied().fold(-4.0, f32::min), values.iter().copied().fold(7.0, f32::max)];
        Self { ends, shade: |fraction| opaque(colorous::INFERNO.eval_continuous(fraction)) }
    }

    /// The same, but symmetric about white at 0, so that a deficit stands out as much as an excess.
    pub fn diverging(values: &[f32]) -> Self {
        let [low, high] = Self::new(values).ends;
        let end = high.max(-low);
        Self {
            ends: [-end, end],
            shade: |fraction| opaque(colorous::RED_BLUE.eval_continuous(1.0 - fraction)),
        }
    }

    fn fraction(&self, z: f32) -> f64 {
        let [z, low, high] = [z, self.ends[0], self.ends[1]].map(|z| (z / KNEE).asinh());
        f64::from((z - low) / (high - low))
    }

    pub fn colour(&self, z: f32) -> Colour {
        (self.shade)(self.fraction(z))
    }

    pub fn draw(&self, canvas: &mut Canvas, bar: Panel, label: &str) {
        let decades = (1..20).flat_map(|power| [1.0, 2.0, 5.0].map(|factor| factor * 10_f32.powi(power)));
        let mut ticks: Vec<(f64, String)> = vec![];
        // Include a round tick near the top, to show how strong the peak is.
        let step = round_step(self.ends[1].into(), 10.0) as f32;
        let first = [0.0, 5.0, (self.ends[1] / step).floor() * step, 3.0];
        for z in first.into_iter().chain(decades).chain([7.0, 1.0]).flat_map(|z| [z, -z]) {
            let is_clear = ticks
                .iter()
                .all(|(other, _)| (other - self.fraction(z)).abs() * f64::from(bar.height) > 26.0);
            if (self.ends[0]..=self.ends[1]).contains(&z) && is_clear {
                let words = if z.abs() < 1e4 {
                    number(z.into(), 1.0)
                } else {
                    format!("{z:.1e}").replace('-', "−")
                };
                ticks.push((self.fraction(z), words));
            }
        }
        draw_bar(canvas, bar, self.shade, ticks, label);
    }
}

/// Draws a colour bar. The argument of `shade` and the ticks' positions are fractions of the bar's height.
pub fn draw_bar(
    canvas: &mut Canvas,
    bar: Panel,
    shade: fn(f64) -> Colour,
    ticks: Vec<(f64, String)>,
    label: &str,
) {
    canvas.shade(bar, |_, y| shade(y as f64 / f64::from(bar.height)));
    canvas.frame(bar);
    for (fraction, words) in ticks {
        let [x, y] = bar.at([1.0, fraction]);
        canvas.lines([[[x, y], [x + 6.0, y]]], 1.0, INK);
        canvas.text(&words, [x + 10.0, y], Text::TICK.anchored(0.0));
    }
    canvas.text(
        label,
        [bar.right() + 80.0, bar.top + bar.height / 2.0],
        Text { is_vertical: true, ..Text::LABEL },
    );
}

fn opaque(colour: colorous::Color) -> Colour {
    [colour.r, colour.g, colour.b, 255]
}
