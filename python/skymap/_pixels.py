"""The two significances, element by element."""

import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import statistic


def z_pl(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, threads: int | None = None) -> Any:
    """Li & Ma's significance (equation 17), with the sign of the excess.

    The arguments broadcast, and the result is float32, within 1e-5 max(1, |Z|) of exact. It is NaN where
    an argument is not finite or an array of alpha has 0; masked where one is masked; and lazy if one is
    a dask array. Large arrays take all cores, or at most `threads`.

    >>> print(f"{z_pl(5, 0, 0.2):.4f}")
    4.2329
    """
    z = statistic(False, n_on, n_off, alpha, threads)
    return converted(False, n_on, n_off, alpha, threads=threads) if z is None else z


def z_bi(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, threads: int | None = None) -> Any:
    """The exact binomial significance, which never overstates. It is -inf where `n_on` is 0.

    In all else it is like `z_pl`, but right only to 1e-4 max(1, |Z|) where a count is a fraction below 8.

    >>> print(f"{z_bi(1000, 100, 0.2):.3f}")
    54.280
    """
    z = statistic(True, n_on, n_off, alpha, threads)
    return converted(True, n_on, n_off, alpha, threads=threads) if z is None else z


def converted(is_binomial: bool, n_on: Any, n_off: Any, alpha: Any, *, threads: int | None) -> Any:
    operands = {"n_on": n_on, "n_off": n_off, "alpha": alpha}
    if (dask := sys.modules.get("dask.array")) and any(isinstance(x, dask.Array) for x in operands.values()):
        # Dask has its own threads.
        on_block = partial(converted, is_binomial, threads=threads or 1)
        lazy = [x if isinstance(x, dask.Array) else with_mask(name, x) for name, x in operands.items()]
        return dask.core.elemwise(on_block, *lazy, dtype=np.float32)

    on, off, ratio = (plain(name, x) for name, x in operands.items())
    masks = [mask for x in operands.values() if (mask := mask_of(x)) is not None]
    # A scalar that is masked is no data, not a bad alpha.
    is_hidden = ratio.ndim == 0 and bool(mask_of(alpha))
    z = statistic(is_binomial, on, off, 1.0 if is_hidden else ratio, threads)
    if not masks:
        return z
    hidden = np.zeros(np.shape(z), bool)
    for mask in masks:
        hidden |= mask
    return np.ma.MaskedArray(z, hidden)[()]


def mask_of(values: Any) -> NDArray[np.bool_] | None:
    """That of numpy's masked arrays or of astropy's."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.getmaskarray(values)
    return np.asarray(values.mask) if hasattr(values, "unmasked") else None


def with_mask(name: str, values: Any) -> NDArray[Any]:
    mask = mask_of(values)
    return plain(name, values) if mask is None else np.ma.MaskedArray(plain(name, values), mask)


def plain(name: str, values: Any) -> NDArray[Any]:
    """An array that the engine can read in place, with NaN for what is masked. It is no copy if it can be."""
    mask, values = mask_of(values), getattr(values, "unmasked", values)
    array = np.asarray(values)
    if array.dtype.kind not in "biufO" or array.ndim > 32:
        raise ValueError(f"{name} must be real numbers on at most 32 axes, not {array.ndim}-D {array.dtype}")
    if array.dtype.char in "?egO":
        try:
            array = array.astype(np.float32 if array.dtype.char in "?e" else np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be real numbers: {error}") from None
    array = np.require(array, array.dtype.newbyteorder("="), ["ALIGNED", "ENSUREARRAY"])
    # Such as per cent, or hours over seconds.
    unit: Any = getattr(values, "unit", None)
    if hasattr(unit, "is_equivalent") and unit != "":
        if unit.is_equivalent(""):
            array = np.asarray(array.astype(np.float64) * unit.to(""))
        elif name in ("alpha", "tau"):
            raise ValueError(f"{name} must have no unit, not {unit}")
    return array if mask is None else np.where(mask, np.nan, array)
