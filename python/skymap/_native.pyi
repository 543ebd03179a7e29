from collections.abc import Callable
from os import PathLike
from typing import Any, Final

__all__ = [
    "VERSION",
    "answer",
    "check_output",
    "main",
    "read_output",
    "split_map",
    "statistic",
    "write_array",
    "write_file",
]

_Path = str | PathLike[str]

VERSION: Final[str]

def answer(
    arguments: list[str], stand_ins: dict[str, str], progress: Callable[[float], object] | None
) -> tuple[dict[str, Any], str]: ...
def check_output(path: _Path, overwrite: bool, inputs: list[str]) -> None: ...
def main(arguments: list[str]) -> int: ...
def read_output(path: _Path) -> tuple[bytes, list[dict[str, Any]]]: ...
def split_map(typed: str) -> tuple[str, str]: ...
def statistic(is_binomial: bool, n_on: object, n_off: object, alpha: object, threads: int | None) -> Any: ...
def write_array(
    path: _Path, array: object, shape: tuple[int, ...], cards: str, ordering: str | None
) -> None: ...
def write_file(path: _Path, bytes: bytes, overwrite: bool, inputs: list[str]) -> None: ...
