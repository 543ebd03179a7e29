//! Lays pixels out as shaders/significance.wgsl reads them.

use crate::backend::Pixels;
use crate::backend::grid::Grid;
use crate::backend::lanes::{LANES, Lanes, Remainder, prepare};
use fearless_simd::{Level, dispatch, prelude::*};
use wgpu::WriteOnly;

/// The shader's `Parameters`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Parameters {
    pub pixels: u32,
    alpha: f32,
    n_on_limit: f32,
    n_off_limit: f32,
}

impl Parameters {
    pub fn new(pixels: Pixels, len: usize, table: Option<Grid>) -> Self {
        Self {
            // A scalar 0 would stand for a plane of alphas. Its pixels are all no data, so any other value will do.
            alpha: pixels
                .scalar_alpha()
                .map_or_default(|alpha| if alpha.is_normal() { alpha as f32 } else { 1.0 }),
            n_on_limit: table.map_or_default(|grid| grid.n_on_limit as f32),
            n_off_limit: table.map_or_default(|grid| grid.n_off_limit as f32),
            ..Self::with_alpha_plane(len)
        }
    }

    pub fn with_alpha_plane(len: usize) -> Self {
        Self { pixels: len.next_multiple_of(LANES) as u32, ..Self::default() }
    }

    fn planes(self) -> usize {
        if self.alpha == 0.0 { 4 } else { 3 }
    }

    pub fn input_bytes(self) -> u64 {
        (self.planes() * size_of::<f32>()) as u64 * u64::from(self.pixels)
    }

    /// Writes the shader's `inputs`, straight into mapped memory.
    pub fn write_inputs(self, pixels: Pixels, len: usize, inputs: &mut WriteOnly<[u8]>) {
        dispatch!(Level::new(), simd => {
            for group in 0..len / LANES {
                self.write_group(simd, &pixels, group * LANES, group * LANES, inputs);
            }
            if !len.is_multiple_of(LANES) {
                self.write_group(simd, &Remainder::new(pixels, len).pixels(), 0, len - len % LANES, inputs);
            }
        });
    }

    #[inline(always)]
    fn write_group<S: Simd>(
        self,
        simd: S,
        pixels: &Pixels,
        from: usize,
        to: usize,
        inputs: &mut WriteOnly<[u8]>,
    ) {
        let pixel = prepare(simd, pixels, from);
        let n_on = pixel.valid.select(pixel.n_on, Lanes::splat(simd, -1.0));
        for (plane, values) in
            [n_on, pixel.n_off, pixel.excess, pixel.alpha][..self.planes()].iter().enumerate()
        {
            let bytes: &[u8] = bytemuck::cast_slice(values.as_slice());
            let offset = (plane * self.pixels as usize + to) * size_of::<f32>();
            inputs.slice(offset..offset + bytes.len()).copy_from_slice(bytes);
        }
    }
}
