//! Borrowing numpy's arrays as they are.

use crate::operand::Operand;
use numpy::{
    PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt};

/// The numpy crate panics beyond this.
const MAX_AXES: usize = 32;

macro_rules! borrowed {
    ($($variant:ident: $type:ty = $kind:literal),*) => {
        pub enum Borrowed<'py> {
            Number(f64),
            $($variant(PyReadonlyArrayDyn<'py, $type>),)*
        }

        impl<'py> Borrowed<'py> {
            /// `None` unless `object` is a Python number or a plain array that Rust can read in place.
            /// Subclasses are refused, since they may have a mask or a unit.
            pub fn new(object: &Bound<'py, PyAny>) -> Option<Self> {
                if object.is_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
                    return object.extract().ok().map(Self::Number);
                }
                let array = object.cast::<PyUntypedArray>().ok()?;
                if !array.is_aligned() || array.ndim() > MAX_AXES {
                    return None;
                }
                let dtype = array.dtype();
                $(if (dtype.kind(), dtype.itemsize()) == ($kind, size_of::<$type>()) {
                    return object.cast_exact::<PyArrayDyn<$type>>().ok()?.try_readonly().ok().map(Self::$variant);
                })*
                None
            }

            pub fn operand(&self, transposed: bool) -> Box<dyn Operand + '_> {
                match self {
                    Self::Number(number) => Box::new(ndarray::aview0(number)),
                    $(Self::$variant(array) => Box::new(if transposed { array.as_array().reversed_axes() } else { array.as_array() }),)*
                }
            }

            /// Whether it is a scalar, or has all these axes in Fortran's order.
            pub fn reads_well_transposed(&self, axes: usize) -> bool {
                match self {
                    Self::Number(_) => true,
                    $(Self::$variant(array) => array.ndim() == 0 || array.ndim() == axes && array.is_fortran_contiguous(),)*
                }
            }
        }
    };
}

borrowed! {
    F64: f64 = b'f', F32: f32 = b'f',
    I64: i64 = b'i', I32: i32 = b'i', I16: i16 = b'i', I8: i8 = b'i',
    U64: u64 = b'u', U32: u32 = b'u', U16: u16 = b'u', U8: u8 = b'u'
}

/// The shape that the arrays broadcast to. Whether they all fit it is checked later.
pub fn broadcast(arrays: &[Borrowed; 3]) -> Vec<usize> {
    let operands = arrays.each_ref().map(|array| array.operand(false));
    let mut shape = vec![1; operands.iter().map(|operand| operand.lens().len()).fold(0, usize::max)];
    for operand in operands {
        let pairs = shape.iter_mut().rev().zip(operand.lens().iter().rev());
        pairs.filter(|(len, _)| **len == 1).for_each(|(len, &own)| *len = own);
    }
    shape
}

/// Calls `numpy.empty`, which raises MemoryError where the numpy crate would panic.
pub fn empty<'py, T: numpy::Element>(
    py: Python<'py>,
    shape: &[usize],
    in_fortran_order: bool,
) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
    static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let order = if in_fortran_order { "F" } else { "C" };
    Ok(EMPTY.import(py, "numpy", "empty")?.call1((shape, numpy::dtype::<T>(py), order))?.cast_into()?)
}
