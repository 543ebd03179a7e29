"""The two significances, element by element."""

import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import is_a, numbers, unmasked
from ._native import statistic


def z_pl(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, threads: int | None = None) -> Any:
    """Li & Ma's significance (equation 17), with the sign of the excess.

    The arguments broadcast, and the result is float32, within 1e-5 max(1, |Z|) of exact. It is NaN where
    an argument is not finite or an array of alpha has 0; masked where one is masked; and lazy if one is
    a dask array. Large arrays take all cores, or at most `threads`.

    >>> print(f"{z_pl(5, 0, 0.2):.4f}")
    4.2329
    """
    z = statistic(False, n_on, n_off, alpha, None, threads)
    return converted(False, n_on, n_off, alpha, threads=threads) if z is None else z


def z_bi(n_on: ArrayLike, n_off: ArrayLike, alpha: ArrayLike, *, threads: int | None = None) -> Any:
    """The exact binomial significance, which never overstates. It is -inf where `n_on` is 0.

    In all else it is like `z_pl`, but right only to 1e-4 max(1, |Z|) where a count is a fraction below 8.

    >>> print(f"{z_bi(1000, 100, 0.2):.3f}")
    54.280
    """
    z = statistic(True, n_on, n_off, alpha, None, threads)
    return converted(True, n_on, n_off, alpha, threads=threads) if z is None else z


def converted(is_binomial: bool, n_on: Any, n_off: Any, alpha: Any, *, threads: int | None) -> Any:
    operands = {"n_on": n_on, "n_off": n_off, "alpha": alpha}
    if any(is_lazy(values) for values in operands.values()):
        # Dask has its own threads.
        on_block = partial(converted, is_binomial, threads=threads or 1)
        arrays = [
            values if is_lazy(values) else masked(*numbers(name, values)) for name, values in operands.items()
        ]
        return sys.modules["dask.array"].core.elemwise(on_block, *arrays, dtype=np.float32)

    (on, off, ratio), masks = zip(*(unmasked(name, values) for name, values in operands.items()), strict=True)
    if all(mask is None for mask in masks):
        return statistic(is_binomial, on, off, ratio, None, threads)
    hidden = np.zeros(np.broadcast(on, off, ratio).shape, bool)
    for mask in masks:
        if mask is not None:
            hidden |= mask
    # A scalar that is masked is no data, not a bad alpha.
    ratio = 1.0 if ratio.ndim == 0 and masks[2] else ratio
    z = statistic(is_binomial, on, off, ratio, hidden.reshape(-1).view(np.uint8), threads)
    return masked(z, hidden) if hidden.ndim else masked(z, hidden)[()]


def is_lazy(values: object) -> bool:
    return is_a(values, "dask.array", "Array")


def masked(values: Any, mask: Any) -> Any:
    return values if mask is None else np.ma.MaskedArray(values, mask)
