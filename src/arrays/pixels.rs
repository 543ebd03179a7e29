//! One statistic for each element of some arrays.

use crate::Result;
use crate::backend::{Backend, Cpu, Pixels, Significances, Values};
use crate::dataset::validation::{Field, check_scalar_alpha, first_fault};
use crate::error::{bad, try_resize};
use crate::observer::Control;
use crate::operand::{Number, Operand};
use crate::parallel::{cores, try_fold};
use fearless_simd::{Level, dispatch};
use ndarray::{Array, ArrayView, Dimension};
use std::sync::LazyLock;

/// Small enough that a block's inputs stay in a core's cache from their use to their check.
const BLOCK: usize = 1 << 14;
/// Fewer blocks than this do not repay a thread.
const BLOCKS_IN_TASK: usize = 4;
const NAMES: [(Field, &str); 3] = [(Field::On, "n_on"), (Field::Off, "n_off"), (Field::Alpha, "alpha")];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Statistic {
    ZPl,
    ZBi,
}

/// Li & Ma's significance of each element, on all cores and by the command's rules. `n_off` and `alpha` are
/// broadcast to the shape of `n_on`.
pub fn z_pl<D: Dimension>(
    n_on: ArrayView<impl Number, D>,
    n_off: ArrayView<impl Number, impl Dimension>,
    alpha: ArrayView<impl Number, impl Dimension>,
) -> Result<Array<f32, D>> {
    in_shape(Statistic::ZPl, [&n_on, &n_off, &alpha], n_on.raw_dim())
}

/// Like [`z_pl`], for the binomial significance, which is -inf where `n_on` is 0.
pub fn z_bi<D: Dimension>(
    n_on: ArrayView<impl Number, D>,
    n_off: ArrayView<impl Number, impl Dimension>,
    alpha: ArrayView<impl Number, impl Dimension>,
) -> Result<Array<f32, D>> {
    in_shape(Statistic::ZBi, [&n_on, &n_off, &alpha], n_on.raw_dim())
}

fn in_shape<D: Dimension>(
    statistic: Statistic,
    arrays: [&dyn Operand; 3],
    shape: D,
) -> Result<Array<f32, D>> {
    let (mut values, operands) =
        (vec![], Operands { arrays, hidden: None, shape: shape.slice(), are_transposed: false });
    operands.evaluate(
        statistic,
        try_resize(&mut values, shape.size())?,
        Control { observer: &(), threads: cores().get() },
    )?;
    Array::from_shape_vec(shape, values).map_err(|cause| bad!("{cause}"))
}

/// Fails unless `operand` can be broadcast to `shape`.
pub(super) fn require_fit(name: &str, operand: &dyn Operand, shape: &[usize]) -> Result<()> {
    let lens = operand.lens();
    let mut pairs = lens.iter().rev().zip(shape.iter().rev());
    (lens.len() <= shape.len() && pairs.all(|(&len, &wanted)| len == wanted || len == 1))
        .ok_or_else(|| bad!("{name} of shape {lens:?} does not fit the shape {shape:?}"))
}

pub(crate) struct Operands<'a> {
    /// n_on, n_off and alpha.
    pub arrays: [&'a dyn Operand; 3],
    /// A byte for each result, non-zero if it is masked.
    pub hidden: Option<&'a [u8]>,
    /// The shape of the result.
    pub shape: &'a [usize],
    /// Whether the arrays and the results come with their axes reversed.
    pub are_transposed: bool,
}

#[derive(Default)]
struct Buffers {
    read: [Vec<f64>; 3],
    masked: Vec<f64>,
    z_pl: Vec<f32>,
}

impl Operands<'_> {
    pub fn evaluate(&self, statistic: Statistic, out: &mut [f32], control: Control) -> Result<()> {
        let shape = &self.as_stored(self.shape.to_vec());
        NAMES.iter().zip(self.arrays).try_for_each(|((_, name), array)| require_fit(name, array, shape))?;
        let [_, _, alpha] = self.arrays;
        if alpha.lens().is_empty() {
            check_scalar_alpha(alpha.read(&[], 0..1, &mut vec![])?.get(0))?;
        }
        let tasks = (0..).step_by(BLOCK * BLOCKS_IN_TASK).zip(out.chunks_mut(BLOCK * BLOCKS_IN_TASK));
        try_fold(tasks, control.threads, |buffers, (start, out)| {
            for (start, out) in (start..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
                self.evaluate_block(statistic, shape, start, out, buffers)?;
            }
            control.proceed()
        })
        .map(drop)
    }

    fn evaluate_block(
        &self,
        statistic: Statistic,
        shape: &[usize],
        start: usize,
        out: &mut [f32],
        Buffers { read: [on, off, alphas], masked, z_pl }: &mut Buffers,
    ) -> Result<()> {
        // Static, so that its tables for small counts last from call to call.
        static CPU: LazyLock<Cpu> = LazyLock::new(Cpu::default);
        let ([n_on, n_off, alpha], range) = (self.arrays, start..start + out.len());
        let mut pixels = Pixels {
            n_on: n_on.read(shape, range.clone(), on)?,
            n_off: n_off.read(shape, range.clone(), off)?,
            alpha: alpha.read(shape, range.clone(), alphas)?,
        };
        if let Some(hidden) = self.hidden {
            pixels.n_on = blanked(pixels.n_on, &hidden[range.clone()], try_resize(masked, range.len())?);
        }
        match (statistic, pixels.alpha) {
            // A one-element alpha array may mean no data, but a back end needs a valid scalar alpha.
            (_, Values::Scalar(alpha)) if check_scalar_alpha(alpha).is_err() => out.fill(f32::NAN),
            (Statistic::ZPl, _) => CPU.evaluate(pixels, Significances { z_pl: out, z_bi: None })?,
            (Statistic::ZBi, _) => {
                CPU.evaluate(pixels, Significances { z_pl: try_resize(z_pl, out.len())?, z_bi: Some(out) })?;
            }
        }
        // Checking comes second, because the kernel's work hides the wait for memory and a check would not.
        let Some(fault) = first_fault(pixels, range.len()) else { return Ok(()) };
        let name = NAMES.iter().find(|(field, _)| *field == fault.field).map_or_default(|(_, name)| *name);
        let places = self.as_stored(subscript(start + fault.index, shape));
        Err(if places.is_empty() { bad!("{name}: {fault}") } else { bad!("{name}{places:?}: {fault}") })
    }

    /// From the caller's order of axes to that in memory, or back.
    fn as_stored(&self, mut axes: Vec<usize>) -> Vec<usize> {
        if self.are_transposed {
            axes.reverse();
        }
        axes
    }
}

/// Copies `counts` into `room` with NaN where `hidden` is non-zero, which makes those pixels no data.
fn blanked<'a>(counts: Values, hidden: &[u8], room: &'a mut [f64]) -> Values<'a> {
    if let Values::F32(counts) = counts {
        let room = &mut bytemuck::cast_slice_mut(room)[..counts.len()];
        dispatch!(Level::new(), _ => for ((out, &count), &hidden) in room.iter_mut().zip(counts).zip(hidden) {
            *out = if hidden == 0 { count } else { f32::NAN };
        });
        return Values::F32(room);
    }
    counts.copy_to(room);
    dispatch!(Level::new(), _ => for (count, &hidden) in room.iter_mut().zip(hidden) {
        *count = if hidden == 0 { *count } else { f64::NAN };
    });
    Values::F64(room)
}

fn subscript(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut places = shape.to_vec();
    for place in places.iter_mut().rev() {
        (*place, index) = (index % *place, index / *place);
    }
    places
}
