from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Final, final

from numpy.typing import NDArray

from ._memory import MemoryFile

__all__ = [
    "VERSION",
    "Results",
    "analyse",
    "check_outputs",
    "coverage",
    "fit_tile",
    "main",
    "point",
    "power",
    "split_map",
    "statistic",
    "write_file",
]

_Report = tuple[dict[str, Any], str]

VERSION: Final[str]

@final
class Results:
    @property
    def inputs(self) -> list[Path]: ...
    def hot_spots(self) -> tuple[list[tuple[str, str, Any]], tuple[float, float, str]]: ...
    def layers(self) -> list[str]: ...
    def pixels(self) -> NDArray[Any] | None: ...
    def read(self, layers: list[int]) -> NDArray[Any]: ...
    def render(self, product: str) -> bytes: ...
    def summary(self) -> _Report: ...

def analyse(
    keywords: dict[str, Any],
    files: list[tuple[str, MemoryFile]],
    progress: Callable[[float], object] | None,
    submit: Callable[..., object] | None = None,
) -> Results: ...
def check_outputs(keywords: dict[str, Any]) -> None: ...
def coverage(keywords: dict[str, Any]) -> _Report: ...
def fit_tile(layers: tuple[int, bool], lists: list[bytes], rises: list[float]) -> bytes: ...
def main(arguments: list[str]) -> int: ...
def point(keywords: dict[str, Any]) -> _Report: ...
def power(keywords: dict[str, Any]) -> _Report: ...
def split_map(typed: str) -> tuple[str, str | None, str | None]: ...
def statistic(
    is_binomial: bool,
    n_on: object,
    n_off: object,
    alpha: object,
    hidden: NDArray[Any] | None,
    threads: int | None,
) -> Any: ...
def write_file(path: str | PathLike[str], bytes: bytes, overwrite: bool, inputs: list[Path]) -> None: ...
