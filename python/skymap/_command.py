"""Keywords as the command's arguments, so that its checks, defaults and messages serve here too."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._arrays import numbers, unit_of


class SkymapWarning(UserWarning):
    """What the command says on standard error, such as the alarm of the background check."""


class Report(dict[str, Any]):
    """The command's JSON, but with NaN and infinity in place of null. Printed, it is the command's text."""

    text = ""

    def __str__(self) -> str:
        return self.text.rstrip()


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, SkymapWarning, stacklevel=level)


def typed(value: object) -> str:
    """As on the command line, with commas between several values."""
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable):
        return ",".join(map(typed, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e18 else value)


def arguments(options: Mapping[str, object]) -> list[str]:
    """None and False leave an option out, and True gives it with no value."""
    given = {
        f"--{name.replace('_', '-')}": numbers(name, value)[0] if unit_of(value) else value
        for name, value in options.items()
    }
    return [
        option if value is True else f"{option}={typed(value)}"
        for option, value in given.items()
        if value is not None and value is not False
    ]


def run(
    words: list[str],
    stand_ins: dict[str, str] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Report:
    fields, text = _native.answer(["skymap", *words], stand_ins or {}, progress)
    report = Report(fields)
    report.text = text
    return report
