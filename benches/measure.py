"""What all benchmarks share: the programs, the counts, the clocks and the tables."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.2
MEANS = [2, 30, 1e3, 1e7]
ROOT = Path(__file__).parents[1]
Counts = NDArray[np.float32]
Command = Sequence[str | Path]


@cache
def program(name: str) -> str:
    """Builds `skymap` or `kernel`, unless SKYMAP_PROGRAMS names a folder that has them."""
    if folder := os.environ.get("SKYMAP_PROGRAMS"):
        return str(Path(folder, name))
    target = "--bin" if name == "skymap" else "--bench"
    command = ["cargo", "build", "--quiet", "--release", "--message-format=json", target, name]
    built = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(str(m["executable"]) for m in built if m.get("executable") and m["target"]["name"] == name)


def poisson_pair(mean_off: float, pixels: int) -> tuple[Counts, Counts]:
    """On and off counts of an empty sky. Beyond 2^22 pixels they repeat."""
    random = np.random.default_rng(1)
    on, off = (random.poisson(mean, min(pixels, 1 << 22)) for mean in (ALPHA * mean_off, mean_off))
    return np.resize(on.astype(np.float32), pixels), np.resize(off.astype(np.float32), pixels)


def fastest(run: Callable[[], object], times: int = 3) -> float:
    """In seconds, after one run to warm up."""
    run()
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def race(commands: Sequence[Command], times: int = 7) -> list[float]:
    """Each command's median seconds. They take turns, with warm caches and no out.fits."""
    os.sync()
    seconds: list[list[float]] = [[] for _ in commands]
    for _ in range(1 + times):
        for command, own in zip(commands, seconds, strict=True):
            Path("out.fits").unlink(missing_ok=True)
            started = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            own.append(time.perf_counter() - started)
    return [statistics.median(own[1:]) for own in seconds]


def peak_mib(command: Command) -> float:
    """From GNU time: a child of this process would start with this process's own peak."""
    Path("out.fits").unlink(missing_ok=True)
    result = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(result.stderr.splitlines()[-1]) / 1024


def skymap(*options: str, on: str = "on.fits", off: str = "off.fits", alpha: object = ALPHA) -> Command:
    return [program("skymap"), "--on", on, "--off", off, "--alpha", str(alpha), "-o", "out.fits", *options]


def cat(*names: str) -> Command:
    return ["sh", "-c", 'cat "$@" > out.fits', "sh", *names]


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*("---" for _ in columns))


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def ratio(slow: float, fast: float) -> str:
    return f"{slow / fast:.2f}x" if slow < 10 * fast else f"{slow / fast:.0f}x"
