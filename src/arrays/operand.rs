//! Reading an array block by block, as if it had been broadcast and copied.

use crate::backend::Values;
use crate::error::try_resize;
use crate::fits::Sample;
use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView, ArrayViewD, Axis, Dimension};
use num_traits::AsPrimitive;
use std::ops::Range;

/// The types that counts and alpha may have: the integers, `f32` and `f64`.
pub trait Number: AsPrimitive<f32> + AsPrimitive<f64> + Sync {
    /// Whether f32 holds every value exactly.
    const FITS_F32: bool;

    /// The values as they are, if the back ends take them so.
    fn lend(_: &[Self]) -> Option<Values<'_>> {
        None
    }
}

macro_rules! integers {
    ($($type:ty),*) => { $(impl Number for $type { const FITS_F32: bool = Self::BITS <= 16; })* };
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

    /// Some values in row-major order, after broadcasting to `shape`, which must be possible.
    fn read<'a>(
        &'a self,
        shape: &[usize],
        range: Range<usize>,
        buffer: &'a mut Vec<f64>,
    ) -> crate::Result<Values<'a>>;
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
    ) -> crate::Result<Values<'a>> {
        let whole = self.as_slice().filter(|values| values.len() == shape.iter().product::<usize>());
        if let Some(&[only]) = self.as_slice() {
            return Ok(Values::Scalar(only.as_()));
        } else if let Some(lent) = whole.and_then(|values| T::lend(&values[range.clone()])) {
            return Ok(lent);
        }
        let flat = whole.map(|values| ndarray::aview1(values).into_dyn());
        let view =
            flat.or_else(|| self.broadcast(shape)).ok_or_else(|| crate::error::bad!("the shapes differ"))?;
        let room = try_resize(buffer, range.len())?;
        Ok(if T::FITS_F32 {
            Values::F32(copy(view, range.start, &mut bytemuck::cast_slice_mut(room)[..range.len()]))
        } else {
            Values::F64(copy(view, range.start, room))
        })
    }
}

/// Row by row. `view` has at least one axis.
fn copy<'a, T: AsPrimitive<U>, U: Sample>(
    view: ArrayViewD<T>,
    mut start: usize,
    out: &'a mut [U],
) -> &'a [U] {
    let (last, mut rest) = (view.ndim() - 1, &mut *out);
    let width = view.len_of(Axis(last));
    while !rest.is_empty() {
        let (mut row, mut number) = (view.view(), start / width);
        for axis in (0..last).rev().map(Axis) {
            row.collapse_axis(axis, number % view.len_of(axis));
            number /= view.len_of(axis);
        }
        let columns = start % width..width.min(start % width + rest.len());
        let part = rest.split_off_mut(..columns.len()).unwrap_or_default();
        row.slice_axis_inplace(Axis(last), columns.into());
        for values in row.rows() {
            match values.as_slice() {
                Some(values) => {
                    dispatch!(Level::new(), _ => part.iter_mut().zip(values).for_each(|(out, value)| *out = value.as_()))
                }
                None => part.iter_mut().zip(values).for_each(|(out, value)| *out = value.as_()),
            }
        }
        start += part.len();
    }
    out
}
