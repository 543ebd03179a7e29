"""Exact significance maps for gamma-ray astronomy: Li & Ma's Z_PL and the binomial Z_Bi.

`z_pl` and `z_bi` work element by element, `significance` does the command's whole job, and `point`,
`coverage` and `power` are its calculator. Bad input raises ValueError or OSError.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION

if TYPE_CHECKING:
    from ._calculator import coverage, point, power
    from ._job import significance
    from ._pixels import z_bi, z_pl
    from ._report import Report, SkymapWarning
    from ._result import Result

__all__ = ["Report", "Result", "SkymapWarning", "coverage", "point", "power", "significance", "z_bi", "z_pl"]
__version__ = VERSION


def __getattr__(name: str) -> object:
    # The command starts here too, and importing numpy would take longer than most of its jobs.
    if name in __all__:
        for module in ["_calculator", "_report", "_job", "_pixels", "_result"]:
            names = vars(import_module(f".{module}", __name__))
            globals().update({public: names[public] for public in __all__ if public in names})
        return globals()[name]
    raise AttributeError(f"module 'skymap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
