"""Awkward maps and options against the plain float32 job, on one thread and on all."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from astropy.io import fits
from measure import ALPHA, heading, poisson_pair, race, ratio, row, skymap

SIDE = 4096
SHAPE = (SIDE, SIDE)


def cases() -> Iterator[tuple[str, dict[str, Any], list[str]]]:
    """Each with the maps that replace the plain ones, and its options."""
    random = np.random.default_rng(3)
    on, off = (counts.reshape(SHAPE) for counts in poisson_pair(30, SIDE * SIDE))

    def draw(mean_off: Any, alpha: Any = ALPHA, dtype: str = "f4") -> dict[str, Any]:
        means = {"on": mean_off * alpha, "off": mean_off}
        return {name: random.poisson(mean, SHAPE).astype(dtype) for name, mean in means.items()}

    yield "Plain: float32, mean n_off 30", {}, []
    for name, shape in [("4099 x 4093", (4093, 4099)), ("One row", (1, -1)), ("One column", (-1, 1))]:
        size = int(np.prod(shape)) if -1 not in shape else on.size
        yield name, {"on": np.resize(on, size).reshape(shape), "off": np.resize(off, size).reshape(shape)}, []
    yield "2^20 planes of 4 x 4", {"on": on.reshape(-1, 4, 4), "off": off.reshape(-1, 4, 4)}, []
    alpha = random.uniform(0.1, 0.3, SHAPE).astype("f4")
    for mean in [0.1, 2, 30, 1e3]:
        yield f"alpha map, mean n_off {mean:g}", draw(mean, alpha) | {"alpha": alpha}, []
    yield "Counts from 0.1 to 1e7, at random", draw(10 ** random.uniform(-1, 7, SHAPE)), []
    yield "Fractional off counts", {"off": off * random.uniform(0.9, 1.1, SHAPE).astype("f4")}, []
    yield "Fractional on and off counts", {name: v * np.float32(0.9) for name, v in draw(2).items()}, []
    yield "Half the pixels blank", {"on": np.where(random.random(SHAPE) < 0.5, on, np.nan)}, []
    yield "Half masked", {"mask": (random.random(SHAPE) < 0.5).astype("u1")}, ["--mask", "mask.fits"]
    yield "1e10 counts, float64", draw(1e10, dtype="f8"), []
    yield (
        "`--sum-planes`, 16 planes",
        {"on": on.reshape(16, 1024, -1), "off": off.reshape(16, 1024, -1)},
        ["--sum-planes"],
    )
    yield "`--alpha-systematic`", {}, ["--alpha-systematic", "0.02"]
    yield "A hot spot in every 1,000 pixels", {"on": on + 60 * (random.random(SHAPE) < 1e-3).astype("f4")}, []
    yield "alpha too low by 10%: mean Z 1.3", draw(1e3, 1.1 * ALPHA), []
    yield "alpha too low by half: mean Z 11", draw(1e3, 2 * ALPHA), []
    yield "`--maps all`", {}, ["--maps", "all"]
    yield "`--verify`", {}, ["--verify"]


def run() -> None:
    for name, counts in zip(["on", "off"], poisson_pair(30, SIDE * SIDE), strict=True):
        fits.writeto(f"plain_{name}.fits", counts.reshape(SHAPE))
    threads = [["--threads", str(count)] for count in (1, os.cpu_count())]
    columns = ["One thread, s", "Over plain", "All threads, s", "Over plain"]
    heading("Corners, 2^24 pixels", "Case", *columns)
    for name, maps, options in cases():
        for role, values in maps.items():
            fits.writeto(f"{role}.fits", values, overwrite=True)
        plain = {role: f"plain_{role}.fits" for role in ["on", "off"]}
        files = plain | {role: f"{role}.fits" for role in maps if role != "mask"}
        commands = [
            command for own in threads for command in (skymap(*own, **plain), skymap(*own, *options, **files))
        ]
        base, one, all_base, every = race(commands, times=3)
        row(name, one, ratio(one, base), every, ratio(every, all_base))
