"""The GPU against CuPy, and `auto` against each back end. `skymap selftest --bench` has the CPU beside it."""

import json
import subprocess
import sys

import trials
from files import write_healpix
from measure import ALPHA, Counts, fastest, heading, poisson_pair, program, race, ratio, row, skymap

# Those of the self-test.
PIXELS = 1 << 25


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


def null_skies() -> None:
    import cupy
    from cupyx.scipy import special

    trials.compare("CuPy", cupy, special, {name: ["--backend", name] for name in ["gpu", "cpu"]})


def run() -> None:
    adapters = json.loads(subprocess.check_output([program("skymap"), "devices", "--json"]))["adapters"]
    if not (adapters and adapters[0]["hardware"]):
        sys.exit("no hardware GPU: a software adapter's speed says nothing about one")

    test = json.loads(subprocess.check_output([program("skymap"), "selftest", "--json", "--bench", "pixels"]))
    ours, peer = test["timings"][0]["gpu_seconds"] * 1e9 / PIXELS, cupy_ns(*poisson_pair(30, PIXELS))
    heading(f"Shader on {test['device']}, Gpixel/s", "CuPy Z_Bi", "skymap both, alpha map", "lead")
    row(1 / peer, 1 / ours, ratio(peer, ours))
    null_skies()

    backends = ["cpu", "gpu", "auto"]
    heading("Whole command, seconds", "Work", *backends)
    for name, values in zip(["on.fits", "off.fits"], poisson_pair(2, 12 * 2048**2), strict=True):
        write_healpix(name, 2048, values)
    for options in [[], ["--radius", "0.5,1,2,3"]]:
        commands = [skymap("--backend", name, *options) for name in backends]
        row(" ".join(["NSIDE 2048", *options]), *race(commands, times=2))
