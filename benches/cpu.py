"""The CPU kernel on one core, against numba and scipy."""

import json
import math
import subprocess
from functools import partial
from typing import Any

import numpy as np
from measure import ALPHA, MEANS, Counts, fastest, heading, poisson_pair, program, ratio, row

PIXELS = 1 << 20


def kernel_times(background: str, on: Counts, off: Counts) -> dict[tuple[str, str, str], float]:
    """Nanoseconds a pixel by device, form of alpha and statistics, the fastest device first."""
    on.tofile("on.f32")
    off.tofile("off.f32")
    lines = subprocess.check_output([program("kernel"), background, "on.f32", "off.f32"]).splitlines()
    return {(r["device"], r["alpha"], r["statistics"]): r["ns"] for r in map(json.loads, lines)}


def li_ma(n_on: Counts, n_off: Counts, alpha: float, out: Counts) -> None:
    for index in range(n_on.size):
        on, off = np.float64(n_on[index]), np.float64(n_off[index])
        half_square = 0.0
        if on > 0:
            half_square += on * math.log((1 + alpha) / alpha * on / (on + off))
        if off > 0:
            half_square += off * math.log((1 + alpha) * off / (on + off))
        out[index] = math.copysign(math.sqrt(max(2 * half_square, 0.0)), on - alpha * off)


def scipy_ns(on: Counts, off: Counts) -> float:
    from scipy import special

    a, b = on[: 1 << 17].astype(float), off[: 1 << 17] + np.float64(1)
    return fastest(lambda: -special.ndtri(special.betainc(a, b, ALPHA / (1 + ALPHA)))) * 1e9 / a.size


def run() -> None:
    import numba

    compiled: Any = numba.njit(li_ma)
    columns = [
        "numba",
        "skymap Z_PL",
        "lead",
        "numba + scipy",
        "skymap both",
        "lead",
        "both, alpha map",
        "lead",
    ]
    heading("CPU kernel, one core, ns a pixel", "Mean n_off", *columns)
    levels: dict[str, list[float]] = {}
    for mean in MEANS:
        on, off = poisson_pair(mean, PIXELS)
        numba_ns = fastest(partial(compiled, on, off, ALPHA, np.empty_like(on))) * 1e9 / PIXELS
        peers_ns = numba_ns + scipy_ns(on, off)
        ns = kernel_times("off", on, off)
        best = next(iter(ns))[0]
        z_pl, both, varying = ns[best, "scalar", "z_pl"], ns[best, "scalar", "both"], ns[best, "map", "both"]
        row(
            f"{mean:g}",
            numba_ns,
            z_pl,
            ratio(numba_ns, z_pl),
            round(peers_ns),
            both,
            ratio(peers_ns, both),
            varying,
            ratio(peers_ns, varying),
        )
        for (level, *case), value in ns.items():
            if case[1] == "both":
                levels.setdefault(level + ", alpha map" * (case[0] == "map"), []).append(value)

    heading("Both statistics by instruction set, ns a pixel", "Mean n_off", *(f"{mean:g}" for mean in MEANS))
    for level, values in levels.items():
        row(level, *values)
