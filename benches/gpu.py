"""The shader on resident data against CuPy, and the whole command on each back end."""

import json
import subprocess
import sys

import numpy as np
from cpu import kernel_times
from measure import ALPHA, MEANS, Counts, fastest, heading, poisson_pair, program, race, ratio, row, skymap

PIXELS = 1 << 26


def cupy_ns(on: Counts, off: Counts) -> float:
    import cupy
    from cupyx.scipy import special

    a, b = cupy.asarray(on, dtype=float), cupy.asarray(off, dtype=float) + 1

    def z_bi() -> None:
        special.ndtri(special.betainc(a, b, ALPHA / (1 + ALPHA)))
        cupy.cuda.Device().synchronize()

    return fastest(z_bi) * 1e9 / on.size


def write_image(name: str, values: Counts) -> None:
    """Without astropy, which a machine with a GPU may lack."""
    side = round(values.size**0.5)
    cards = {"SIMPLE": "T", "BITPIX": -32, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    with open(name, "wb") as file:
        file.write(header.ljust(2880).encode())
        values.astype(">f4").tofile(file)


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
