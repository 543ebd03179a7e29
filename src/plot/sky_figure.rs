//! A significance map with its hot spots, and beside it the distribution of its values.

use super::canvas::{Canvas, Colour, INK, Panel, Text, WHITE};
use super::colour_bar::Scale;
use super::grid::{self, Coordinates};
use super::{HISTOGRAM_BINS, Maxima, histogram};
use std::io;

/// The largest width and height of the drawn map, in pixels.
pub const MAP_ROOM: [usize; 2] = [960, 720];

const NO_DATA: Colour = [190, 192, 196, 255];
const MARK: Colour = [90, 235, 255, 255];
const ALARM: Colour = [190, 30, 30, 255];
const NUMBERED_MARKS: usize = 10;

/// Places on the map are fractions of its width and height, from the bottom left.
pub struct SkyFigure<'a> {
    pub title: String,
    /// Lines under the title.
    pub notes: Vec<String>,
    pub alarm: Option<&'a str>,
    /// The map's width and height in picture pixels. `cells` is the width and height of `values`.
    pub drawn: [usize; 2],
    pub cells: [usize; 2],
    /// Row by row from the bottom, with NaN for no data.
    pub values: Vec<f32>,
    /// The significance's name, for the colour bar.
    pub statistic: &'a str,
    /// Whether deficits matter as much as excesses.
    pub is_residual: bool,
    pub coordinates: Coordinates<'a>,
    pub is_sky: bool,
    pub axes: [&'a str; 2],
    /// Hot spots, with their ranks from 0.
    pub marks: Vec<(usize, [f64; 2])>,
    /// The summing disc: its half-axes as fractions of the map's size, and its radius as text.
    pub disc: Option<([f64; 2], String)>,
    pub histogram: [usize; HISTOGRAM_BINS],
    pub maxima: Option<Maxima<'a>>,
}

impl SkyFigure<'_> {
    pub fn png(&self) -> io::Result<Vec<u8>> {
        let [width, height] = self.drawn.map(|len| len as f32);
        let top = 78.0 + 28.0 * (self.notes.len() + usize::from(self.alarm.is_some())) as f32;
        let least_height = if self.maxima.is_some() { 660.0 } else { 480.0 };
        let bar =
            Panel { left: 146.0 + width.max(360.0), top, width: 26.0, height: height.max(least_height) };
        let map = Panel {
            left: bar.left - 26.0 - width,
            top: top + ((bar.height - height) / 2.0).round(),
            width,
            height,
        };
        let side = Panel { left: bar.right() + 200.0, width: 440.0, ..bar };
        let mut canvas = Canvas::new(side.right() + 30.0, side.bottom() + 126.0)?;

        let lines = self
            .notes
            .iter()
            .map(|note| (note.as_str(), 20.0, INK))
            .chain(self.alarm.map(|alarm| (alarm, 20.0, ALARM)));
        for (row, (words, size, colour)) in
            (0_u8..).zip([(self.title.as_str(), 28.0, INK)].into_iter().chain(lines))
        {
            let style = Text { size, colour, ..Text::LABEL.anchored(0.0) };

            let y = if row == 0 { 34.0 } else { 44.0 + 28.0 * f32::from(row) };
            canvas.text(words, [30.0, y], canvas.fitted(words, style, side.right() - 30.0));
        }

        let scale = if self.is_residual { Scale::diverging(&self.values) } else { Scale::new(&self.values) };
        let has_holes = self.draw_map(&mut canvas, map, &scale);
        scale.draw(&mut canvas, bar, &format!("Local significance, {} (σ)", self.statistic));
        let mut upper = side;
        if let Some(maxima) = &self.maxima {
            upper.height = ((side.height - 96.0) / 2.0).round();
            maxima.draw(&mut canvas, Panel { top: side.bottom() - upper.height, ..upper });
        }
        histogram::draw(&mut canvas, upper, &self.histogram, "Significance (σ)");
        self.draw_key(&mut canvas, map, has_holes);
        canvas.png()
    }

    /// Draws the map, and returns whether any cell on the sky has no data.
    fn draw_map(&self, canvas: &mut Canvas, map: Panel, scale: &Scale) -> bool {
        let ([columns, rows], [width, height]) = (self.cells, self.drawn);
        let is_on_sky = |cell: usize| {
            (self.coordinates)([
                ((cell % columns) as f64 + 0.5) / columns as f64,
                ((cell / columns) as f64 + 0.5) / rows as f64,
            ])
            .is_some()
        };
        let colour = |(cell, z): (usize, &f32)| {
            if !z.is_nan() {
                scale.colour(*z)
            } else if is_on_sky(cell) {
                NO_DATA
            } else {
                WHITE
            }
        };
        let colours: Vec<_> = self.values.iter().enumerate().map(colour).collect();
        canvas.shade(map, |x, y| colours[y * rows / height * columns + x * columns / width]);
        grid::draw(canvas, map, self.coordinates, self.is_sky);
        if (self.coordinates)([0.0, 0.0]).is_some() {
            canvas.frame(map);
        }
        canvas.text(self.axes[0], [map.left + map.width / 2.0, map.bottom() + 56.0], Text::LABEL);
        canvas.text(
            self.axes[1],
            [map.left - 96.0, map.top + map.height / 2.0],
            Text { is_vertical: true, ..Text::LABEL },
        );

        // Hot spot markers are wide enough to leave the source visible inside.
        let size = self.disc_in(map).map_or_default(|[across, _]| 1.8 * across).clamp(13.0, 36.0);
        for &(rank, place) in self.marks.iter().rev() {
            let [x, y] = map.at(place);
            canvas.ellipse([x, y], [size; 2], MARK);
            if rank < NUMBERED_MARKS {
                let style = Text { colour: MARK, size: 24.0, ..Text::ON_MAP };
                canvas.text(&(rank + 1).to_string(), [x + 0.72 * size + 10.0, y - 0.72 * size - 10.0], style);
            }
        }
        colours.contains(&NO_DATA)
    }

    fn disc_in(&self, map: Panel) -> Option<[f32; 2]> {
        self.disc.as_ref().map(|([across, up], _)| [*across as f32 * map.width, *up as f32 * map.height])
    }

    fn draw_key(&self, canvas: &mut Canvas, map: Panel, has_holes: bool) {
        let (mut x, y) = (map.left.min(120.0), map.bottom() + 98.0);
        let mut entry = |canvas: &mut Canvas, words: &str| {
            let style = Text::TICK.anchored(0.0);
            canvas.text(words, [x + 30.0, y], style);
            let place = [x + 10.0, y];
            x += canvas.length(words, style) + 64.0;
            place
        };
        if let Some(([across, up], (_, radius))) = self
            .disc_in(map)
            .zip(self.disc.as_ref())
            .filter(|([across, up], _)| 2.5 * across < map.width && 2.5 * up < map.height)
        {
            canvas.ellipse(
                [map.left + across + 12.0, map.bottom() - up - 12.0],
                [across, up].map(|len| len.max(1.0)),
                WHITE,
            );
            let place = entry(canvas, &format!("{radius} disc, to scale at lower left"));
            canvas.ellipse(place, [9.0; 2], WHITE);
        }
        if !self.marks.is_empty() {
            let place = entry(canvas, "hot spot");
            canvas.ellipse(place, [9.0; 2], MARK);
        }
        if has_holes {
            let [x, y] = entry(canvas, "no data");
            canvas.fill([x - 10.0, y - 10.0], [x + 10.0, y + 10.0], NO_DATA);
        }
    }
}
