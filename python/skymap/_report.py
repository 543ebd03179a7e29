"""Reports and warnings."""

import sys
import warnings
from typing import Any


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


def report(fields: dict[str, Any], text: str) -> Report:
    made = Report(fields)
    made.text = text
    return made
