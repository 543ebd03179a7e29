//! Reading an array block by block, as if it had been broadcast and copied.

use crate::Result;
use crate::backend::Values;
use crate::error::{bad, try_resize};
use crate::fits::Sample;
use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView, Axis, Dimension, Ix2};
use num_traits::AsPrimitive;
use std::ops::Range;

/// The types that counts and alpha may have: the integers, `f32` and `f64`.
pub trait Number: AsPrimitive<f32> + AsPrimitive<f64> + Sync {
    /// Whether f32 holds every value exactly.
    const FITS_F32: bool;

    /// An integer as an f32, and whether that is sure to be exact.
    fn narrow(self) -> (f32, bool) {
        (0.0, false)
    }

    /// Borrows the values without a copy, if the back ends take this type.
    fn lend(_: &[Self]) -> Option<Values<'_>> {
        None
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            const FITS_F32: bool = Self::BITS <= 16;

            #[inline(always)]
            fn narrow(self) -> (f32, bool) {
                (self as i32 as f32, self as u64 >> f32::MANTISSA_DIGITS == 0)
            }
        }
    )*};
}
integers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);

impl Number for f32 {
    const FITS_F32: bool = true;

    fn lend(values: &[Self]) -> Option<Values<'_>> {
        Some(Values::F32(values))
    }
}

impl Number for f64 {
    const FITS_F32: bool = false;

    fn lend(values: &[Self]) -> Option<Values<'_>> {
        Some(Values::F64(values))
    }
}

pub(crate) trait Operand: Sync {
    fn lens(&self) -> &[usize];

    fn fits_f32(&self) -> bool;

    /// The values in `range`, in row-major order after broadcasting to `shape`, which must be possible.
    fn read<'a>(
        &'a self,
        shape: &[usize],
        range: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<Values<'a>>;

    /// Like [`Self::read`], from the value at `start` on, but always a copy of the type that is asked for.
    fn copy_f32(&self, shape: &[usize], start: usize, out: &mut [f32]) -> Result<()>;

    fn copy_f64(&self, shape: &[usize], start: usize, out: &mut [f64]) -> Result<()>;

    /// The values at `indices`. The array must be contiguous.
    fn pick(&self, indices: &[u64]) -> Result<Vec<f64>>;
}

impl<T: Number, D: Dimension> Operand for ArrayView<'_, T, D> {
    fn lens(&self) -> &[usize] {
        self.shape()
    }

    fn fits_f32(&self) -> bool {
        T::FITS_F32
    }

    fn read<'a>(
        &'a self,
        shape: &[usize],
        range: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> Result<Values<'a>> {
        let whole = self.as_slice().filter(|values| values.len() == shape.iter().product::<usize>());
        let part = whole.map(|values| &values[range.clone()]);
        if let Some(&[only]) = self.as_slice() {
            return Ok(Values::Scalar(only.as_()));
        } else if let Some(lent) = part.and_then(T::lend) {
            return Ok(lent);
        }
        let room = try_resize(buffer, range.len())?;
        // Most counts are small, and all later steps are faster in f32.
        if part.is_some_and(|part| narrow_all(part, bytemuck::cast_slice_mut(room))) {
            return Ok(Values::F32(&bytemuck::cast_slice(room)[..range.len()]));
        }
        Ok(if T::FITS_F32 {
            let room = &mut bytemuck::cast_slice_mut(room)[..range.len()];
            self.copy_f32(shape, range.start, room)?;
            Values::F32(room)
        } else {
            self.copy_f64(shape, range.start, room)?;
            Values::F64(room)
        })
    }

    fn copy_f32(&self, shape: &[usize], start: usize, out: &mut [f32]) -> Result<()> {
        copy(self, shape, start, out)
    }

    fn copy_f64(&self, shape: &[usize], start: usize, out: &mut [f64]) -> Result<()> {
        copy(self, shape, start, out)
    }

    fn pick(&self, indices: &[u64]) -> Result<Vec<f64>> {
        let values = self.as_slice().unwrap_or_default();
        let picked = indices.iter().map(|&index| Some(values.get(index as usize)?.as_()));
        picked.collect::<Option<_>>().ok_or_else(|| bad!("a HEALPix array must be contiguous"))
    }
}

/// Converts `values` to f32 in `out`, and returns whether all were exact.
fn narrow_all<T: Number>(values: &[T], out: &mut [f32]) -> bool {
    dispatch!(Level::new(), _ => {
        let mut inexact = 0_u32;
        for (out, value) in out.iter_mut().zip(values) {
            let (narrow, is_exact) = value.narrow();
            (*out, inexact) = (narrow, inexact | u32::from(!is_exact));
        }
        inexact == 0
    })
}

/// Copies the broadcast values from `start` on: in one go if the array is contiguous and full size, else by rows.
fn copy<T: AsPrimitive<U>, U: Sample>(
    array: &ArrayView<T, impl Dimension>,
    shape: &[usize],
    mut start: usize,
    mut rest: &mut [U],
) -> Result<()> {
    if let Some(values) = array.as_slice().filter(|values| values.len() == shape.iter().product::<usize>()) {
        dispatch!(Level::new(), _ => rest.iter_mut().zip(&values[start..]).for_each(|(out, value)| *out = value.as_()));
        return Ok(());
    }
    let view = array.broadcast(shape).ok_or_else(|| bad!("the shapes differ"))?.insert_axis(Axis(0));
    let outer = view.ndim() - 2;
    let [height, width] = [outer, outer + 1].map(|axis| view.len_of(Axis(axis)));
    while !rest.is_empty() {
        let (mut plane, mut number) = (view.view(), start / width / height);
        for axis in (0..outer).rev().map(Axis) {
            plane.index_axis_inplace(axis, number % view.len_of(axis));
            number /= view.len_of(axis);
        }
        let plane = plane.into_dimensionality::<Ix2>().map_err(|cause| bad!("{cause}"))?;
        let (first_row, mut column) = (start / width % height, start % width);
        for row in first_row..height.min(first_row + (column + rest.len()).div_ceil(width)) {
            let part = rest.split_off_mut(..rest.len().min(width - column)).unwrap_or_default();
            let values = plane.row(row);
            part.iter_mut().zip(column..).for_each(|(out, column)| *out = values[column].as_());
            (start, column) = (start + part.len(), 0);
        }
    }
    Ok(())
}
