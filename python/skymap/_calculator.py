"""The command's calculator."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from . import _native
from ._arrays import numbers, plain
from ._report import Report, report

Recipes = str | Sequence[str] | None


def point(
    n_on: float,
    n_off: float | None = None,
    alpha: float | None = None,
    *,
    tau: float | None = None,
    background: float | None = None,
    background_error: float | None = None,
    model: float | None = None,
    recipes: Recipes = None,
    limit_sigma: float | None = None,
) -> Report:
    """Every recipe's significance for one measurement, with the excess, its errors and its upper limit.

    `tau` is 1 / alpha. `background` takes the place of `n_off`, and its error that of `alpha`. `model` is a
    background that is known exactly, in place of both.

    >>> round(point(4, 5, tau=5)["z_bi"], 2)
    1.66
    """
    return report(*_native.point({name: plain(name, value) for name, value in locals().items()}))


def coverage(
    background: ArrayLike,
    tau: ArrayLike | None = None,
    claim: ArrayLike | None = None,
    *,
    alpha: ArrayLike | None = None,
    recipes: Recipes = None,
    plot: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """The true significance of a claim (by default 5 sigma), for every combination of the values.

    Each of "results" has `recipe`, `background`, `tau`, `claim` and `z_true`.

    >>> round(coverage(10, 1, recipes="z_pl")["results"][0]["z_true"], 4)
    4.9366
    """
    return report(*_native.coverage(as_lists(locals())))


def power(
    background: ArrayLike,
    signal: ArrayLike | None = None,
    tau: ArrayLike | None = None,
    claim: ArrayLike | None = None,
    *,
    alpha: ArrayLike | None = None,
    power: ArrayLike | None = None,
    recipes: Recipes = None,
    plot: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """The chance that a signal reaches a claim, under "results".

    Under "needed" are the signal and the exposure that have each `power`: by default 0.5 and 0.9.

    >>> round(power(10, 20, 1, recipes="z_bi")["results"][0]["power"], 5)
    0.02094
    """
    return report(*_native.power(as_lists(locals())))


def as_lists(options: dict[str, Any]) -> dict[str, Any]:
    """With a list for each keyword that takes numbers."""
    given = {name: options.get(name) for name in ["background", "signal", "tau", "alpha", "claim", "power"]}
    return options | {
        name: numbers(name, values)[0].astype(float).ravel().tolist()
        for name, values in given.items()
        if values is not None and not isinstance(values, str)
    }
