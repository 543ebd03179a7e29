"""The shader on resident data against CuPy, and the whole command on each back end."""

import json
import os
import subprocess
import sys

import numpy as np
import trials
from cpu import kernel_times
from files import write_healpix, write_image
from measure import ALPHA, MEANS, Counts, fastest, heading, poisson_pair, program, race, ratio, row, skymap

PIXELS = 1 << 26


def cupy_ns(on: Counts, off: Counts) -> float:
    import cupy
    from cupyx.scipy import special

    a, b = cupy.asarray(on, dtype=float), cupy.asarray(off, dtype=float) + 1

    def z_bi() -> None:
        special.ndtri(special.betainc(a, b, ALPHA / (1 + ALPHA)))
        cupy.cuda.Device().synchronize()

    seconds = fastest(z_bi)
    a = b = None
    cupy.get_default_memory_pool().free_all_blocks()
    return seconds * 1e9 / on.size


def discs(backends: list[str], nside: int = 2048) -> None:
    heading(f"Discs at NSIDE {nside}, seconds", "Radii, deg", "Threads", *backends, "cpu / gpu")
    for name, values in zip(["on.fits", "off.fits"], poisson_pair(2, 12 * nside**2), strict=True):
        write_healpix(name, nside, values)
    for radii in ["0.5", "0.5,1,2,3"]:
        for threads in sorted({2, os.cpu_count() or 2}):
            options = ("--radius", radii, "--threads", str(threads))
            seconds = race([skymap("--backend", name, *options) for name in backends], times=2)
            row(radii, threads, *seconds, ratio(seconds[0], seconds[1]))


def null_skies() -> None:
    import cupy
    from cupyx.scipy import special

    trials.compare("CuPy", cupy, special, {name: ["--backend", name] for name in ["gpu", "cpu"]})


def run() -> None:
    adapters = json.loads(subprocess.check_output([program("skymap"), "devices", "--json"]))["adapters"]
    if not (adapters and adapters[0]["hardware"]):
        sys.exit("no hardware GPU: a software adapter's speed says nothing about one")

    columns = ["CuPy Z_Bi", "skymap both", "lead", "both, alpha map", "lead"]
    heading(f"Shader on {adapters[0]['name']}, Gpixel/s", "Mean n_off", *columns)
    for mean in MEANS:
        on, off = poisson_pair(mean, PIXELS)
        peer = cupy_ns(on, off)
        scalar, varying = kernel_times("gpu", on, off).values()
        row(f"{mean:g}", 1 / peer, 1 / scalar, ratio(peer, scalar), 1 / varying, ratio(peer, varying))

    backends = ["cpu", "gpu", "auto"]
    heading("Whole command at a mean n_off of 30, seconds", "Side", "alpha", "Threads", *backends)
    for side in [256, 4096, 16384]:
        on, off = poisson_pair(30, side * side)
        for name, values in [("on.fits", on), ("off.fits", off), ("alpha.fits", np.full_like(on, ALPHA))]:
            write_image(name, values)
        for alpha, threads in [(ALPHA, 2), ("alpha.fits", 2), ("alpha.fits", 16)]:
            commands = [
                skymap("--backend", name, "--threads", str(threads), alpha=alpha) for name in backends
            ]
            row(side, alpha, threads, *race(commands, times=2))

    discs(backends)
    null_skies()
