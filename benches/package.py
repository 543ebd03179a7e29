"""The Python package against its peers. The Crab dataset is in the folder that SKYMAP_MAPS names."""

import os
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter, methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import skymap
from cpu import PIXELS, li_ma, scipy_ns
from files import write_image
from measure import ALPHA, MEANS, fastest, heading, poisson_pair, race, ratio, row
from measure import skymap as skymap_command


def both_ns(on: Any, off: Any, alpha: Any = ALPHA) -> float:
    calls = [partial(function, on, off, alpha, threads=1) for function in (skymap.z_pl, skymap.z_bi)]
    return sum(fastest(call, times=20) for call in calls) * 1e9 / PIXELS


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=2000, repeat=7)) / 2000 * 1e6


def numpy_z_pl(on: Any, off: Any, alpha: float) -> Any:
    total = (on + off) / (1 + alpha)
    half_square = on * np.log(on / (alpha * total)) + off * np.log(off / total)
    return np.sign(on - alpha * off) * np.sqrt(2 * half_square)


def scipy_z_bi(on: Any, off: Any, alpha: float) -> Any:
    from scipy import special

    return -special.ndtri(special.betainc(on, off + 1, alpha / (1 + alpha)))


def run() -> None:
    import numba

    compiled: Any = numba.njit(li_ma)
    types = ["float32", "float64", "int64", ">f4"]
    columns = [column for name in types for column in (name, "lead")]
    heading("z_pl and then z_bi, ns a pixel", "Mean n_off", "numba + scipy", *columns)
    for mean in MEANS:
        on, off = poisson_pair(mean, PIXELS)
        peers = fastest(partial(compiled, on, off, ALPHA, np.empty_like(on))) * 1e9 / PIXELS + scipy_ns(
            on, off
        )
        ours = [both_ns(on.astype(name), off.astype(name)) for name in types]
        row(f"{mean:g}", round(peers), *(cell for ns in ours for cell in (ns, ratio(peers, ns))))

    heading("z_bi on other arrays at a mean n_off of 30", "Case", "ns a pixel", "Over the first")
    on, off = (counts.reshape(1024, -1) for counts in poisson_pair(30, PIXELS))
    cases: dict[str, tuple[Any, ...]] = {
        "float32": (on, off, ALPHA),
        "Transposed": (on.T, off.T, ALPHA),
        "Rows of two, broadcast": (on.reshape(-1, 2), off[0, :2], ALPHA),
        "Masked": (np.ma.array(on, mask=off < 30), off, ALPHA),
        "alpha array": (on, off, np.full(on.shape, ALPHA)),
    }
    times = {name: fastest(partial(skymap.z_bi, *arguments, threads=1)) for name, arguments in cases.items()}
    for name, seconds in times.items():
        row(name, seconds * 1e9 / PIXELS, ratio(seconds, times["float32"]))

    heading("Ten values, µs a call", "Mean n_off", "numpy Z_PL", "z_pl", "scipy Z_Bi", "z_bi")
    for mean in [2, 30, 1e3]:
        on, off = (counts.astype(float) + 1 for counts in poisson_pair(mean, 10))
        functions: list[Any] = [numpy_z_pl, skymap.z_pl, scipy_z_bi, skymap.z_bi]
        row(f"{mean:g}", *(microseconds(partial(function, on, off, ALPHA)) for function in functions))

    whole_jobs()


def whole_jobs() -> None:
    title = "significance() on arrays with a 5-pixel disc, and reading Z_Bi, ms"
    heading(title, "Side", "The command on files", "Python", "With the picture")
    for side in [250, 4096]:
        on, off = (counts.reshape(side, side) for counts in poisson_pair(2, side * side))
        write_image("on.fits", on)
        write_image("off.fits", off)
        job = partial(skymap.significance, on, off, ALPHA, radius="5px")
        [command] = race([skymap_command("--radius", "5px")])
        uses: list[Any] = [attrgetter("z_bi"), methodcaller("_repr_png_")]
        row(side, 1e3 * command, *(1e3 * fastest(partial(used, job, use), times=7) for use in uses))

    from gammapy.datasets import MapDatasetOnOff
    from gammapy.estimators import ExcessMapEstimator

    dataset = MapDatasetOnOff.read(Path(os.environ["SKYMAP_MAPS"], "hess/crab/dataset.fits.gz"))
    heading("The 250² Crab dataset in memory, ms", "Disc", "ExcessMapEstimator.run", "significance", "lead")
    # gammapy's default is a disc of 0.1 degrees, and skymap's is none.
    with warnings.catch_warnings(action="ignore"):
        peer = fastest(partial(ExcessMapEstimator().run, dataset), times=20)
    cases: dict[str, dict[str, Any]] = {"None": {}, "0.1 deg": {"radius": 0.1, "off_pixels": "ring"}}
    for name, options in cases.items():
        job = partial(skymap.significance, dataset, **options)
        ours = fastest(partial(used, job, attrgetter("z_bi")), times=20)
        row(name, 1e3 * peer, 1e3 * ours, ratio(peer, ours))


def used(job: Callable[[], Any], use: Callable[[Any], object]) -> object:
    return use(job())
