//! Drawing lines, boxes and text, with the font built in. Places are in pixels from the top left.

use ab_glyph::{Font, FontRef, OutlineCurve, Point};
use std::io;
use tiny_skia::{FillRule, Paint, PathBuilder, Pixmap, Rect, Stroke, Transform};

/// Red, green, blue and opacity.
pub type Colour = [u8; 4];
pub type Place = [f32; 2];

pub const INK: Colour = [25, 25, 30, 255];
pub const WHITE: Colour = [255; 4];

#[derive(Clone, Copy)]
pub struct Text {
    /// The font's em, in pixels.
    pub size: f32,
    pub colour: Colour,
    /// Alignment: 0 starts the text at its position, 0.5 centres it, 1 ends it there. Its height is always centred.
    pub anchor: f32,
    /// Rotated to read from bottom to top.
    pub is_vertical: bool,
    /// With a dark edge, to stand out on a map.
    pub outlined: bool,
}

impl Text {
    pub const LABEL: Self =
        Self { size: 22.0, colour: INK, anchor: 0.5, is_vertical: false, outlined: false };
    pub const TICK: Self = Self { size: 19.0, ..Self::LABEL };
    pub const ON_MAP: Self = Self { size: 17.0, colour: WHITE, outlined: true, ..Self::LABEL };

    pub fn anchored(self, anchor: f32) -> Self {
        Self { anchor, ..self }
    }
}

/// A box in which places are fractions of its width and height, from the bottom left.
#[derive(Clone, Copy)]
pub struct Panel {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Panel {
    pub fn at(self, [x, y]: [f64; 2]) -> Place {
        [self.left + x as f32 * self.width, self.top + (1.0 - y as f32) * self.height]
    }

    /// The inverse of [`Self::at`].
    pub fn place(self, [x, y]: Place) -> [f64; 2] {
        [(x - self.left) / self.width, (self.bottom() - y) / self.height].map(f64::from)
    }

    pub fn right(self) -> f32 {
        self.left + self.width
    }

    pub fn bottom(self) -> f32 {
        self.top + self.height
    }
}

pub struct Canvas {
    pixmap: Pixmap,
    font: FontRef<'static>,
}

fn paint([red, green, blue, opacity]: Colour) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, opacity);
    paint
}

impl Canvas {
    pub fn new(width: f32, height: f32) -> io::Result<Self> {
        let mut pixmap = Pixmap::new(width as u32, height as u32).ok_or(io::ErrorKind::InvalidInput)?;
        pixmap.data_mut().fill(255);
        Ok(Self { pixmap, font: FontRef::try_from_slice(dejavu::sans::regular()).map_err(io::Error::other)? })
    }

    /// Colours each pixel of a panel, given its column and its row from the bottom.
    pub fn shade(&mut self, panel: Panel, mut colour: impl FnMut(usize, usize) -> Colour) {
        let [left, top, width, height] =
            [panel.left, panel.top, panel.width, panel.height].map(|len| len as usize);
        let stride = self.pixmap.width() as usize;
        let rows = self.pixmap.data_mut().as_chunks_mut().0.chunks_exact_mut(stride).skip(top);
        for (y, row) in (0..height).rev().zip(rows) {
            (0..width).zip(row.iter_mut().skip(left)).for_each(|(x, pixel)| *pixel = colour(x, y));
        }
    }

    pub fn fill(&mut self, [left, top]: Place, [right, bottom]: Place, colour: Colour) {
        if let Some(rectangle) = Rect::from_ltrb(left, top, right, bottom) {
            self.pixmap.fill_rect(rectangle, &paint(colour), Transform::identity(), None);
        }
    }

    pub fn lines(&mut self, segments: impl IntoIterator<Item = [Place; 2]>, width: f32, colour: Colour) {
        let (mut path, mut end) = (PathBuilder::new(), None);
        for [from, to] in segments {
            if end.replace(to) != Some(from) {
                path.move_to(from[0], from[1]);
            }
            path.line_to(to[0], to[1]);
        }
        self.stroke(path.finish(), width, colour);
    }

    pub fn frame(&mut self, panel: Panel) {
        let rectangle =
            Rect::from_xywh(panel.left - 0.5, panel.top - 0.5, panel.width + 1.0, panel.height + 1.0);
        self.stroke(rectangle.map(PathBuilder::from_rect), 1.0, INK);
    }

    /// Draws an ellipse with a dark edge, to stand out on a map.
    pub fn ellipse(&mut self, [x, y]: Place, [across, up]: [f32; 2], colour: Colour) {
        let path = Rect::from_ltrb(x - across, y - up, x + across, y + up).and_then(PathBuilder::from_oval);
        self.stroke(path.clone(), 3.6, INK);
        self.stroke(path, 1.8, colour);
    }

    fn stroke(&mut self, path: Option<tiny_skia::Path>, width: f32, colour: Colour) {
        let stroke = Stroke { width, line_join: tiny_skia::LineJoin::Round, ..Stroke::default() };
        path.inspect(|path| {
            self.pixmap.stroke_path(path, &paint(colour), &stroke, Transform::identity(), None)
        });
    }

    pub fn length(&self, words: &str, style: Text) -> f32 {
        let advances =
            words.chars().map(|character| self.font.h_advance_unscaled(self.font.glyph_id(character)));
        advances.sum::<f32>() * self.scale(style)
    }

    /// `style`, shrunk if needed so that `words` fit in `length` pixels.
    pub fn fitted(&self, words: &str, style: Text, length: f32) -> Text {
        Text { size: style.size * (length / self.length(words, style)).min(1.0), ..style }
    }

    fn scale(&self, style: Text) -> f32 {
        style.size / self.font.units_per_em().unwrap_or(2048.0)
    }

    pub fn text(&mut self, words: &str, [x, y]: Place, style: Text) {
        let (mut path, mut pen, mut end) = (PathBuilder::new(), 0.0, None);
        for glyph in words.chars().map(|character| self.font.glyph_id(character)) {
            for curve in self.font.outline(glyph).into_iter().flat_map(|outline| outline.curves) {
                // A TrueType font has no cubic curves.
                let (from, control, to) = match curve {
                    OutlineCurve::Line(from, to) | OutlineCurve::Cubic(from, _, _, to) => (from, from, to),
                    OutlineCurve::Quad(from, control, to) => (from, control, to),
                };
                let [from, control, to] = [from, control, to].map(|Point { x, y }| [x + pen, y]);
                if end.replace(to) != Some(from) {
                    path.move_to(from[0], from[1]);
                }
                path.quad_to(control[0], control[1], to[0], to[1]);
            }
            pen += self.font.h_advance_unscaled(glyph);
        }
        let scale = self.scale(style);
        let placed = Transform::from_scale(scale, -scale)
            .post_translate(-style.anchor * pen * scale, 0.36 * style.size)
            .post_rotate(if style.is_vertical { -90.0 } else { 0.0 })
            .post_translate(x, y);
        let path = path.finish().and_then(|path| path.transform(placed));
        self.stroke(path.clone().filter(|_| style.outlined), 3.0, INK);
        path.inspect(|path| {
            self.pixmap.fill_path(path, &paint(style.colour), FillRule::Winding, Transform::identity(), None)
        });
    }

    pub fn png(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![];
        let mut encoder = png::Encoder::new(&mut bytes, self.pixmap.width(), self.pixmap.height());
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixmap.data())?;
        writer.finish()?;
        Ok(bytes)
    }
}

/// The smallest step of 1, 2 or 5 times a power of ten that cuts `range` into at most `parts` parts.
pub fn round_step(range: f64, parts: f64) -> f64 {
    let decade = 10_f64.powf((range / parts).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|factor| factor * decade)
        .into_iter()
        .find(|step| range <= step * parts)
        .unwrap_or(10.0 * decade)
}

/// Formats a tick value with as many decimals as `step` needs, and a typographic minus sign.
pub fn number(value: f64, step: f64) -> String {
    let decimals = (-step.log10()).ceil().max(0.0) as usize;
    format!("{:.decimals$}", value + 0.0).replace('-', "−")
}
