"""Counts against a background model: the kernel, the whole command, discs and null skies."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
import trials
from cpu import PIXELS, kernel_times
from files import write_image
from measure import Command, Counts, cat, fastest, heading, peak_mib, program, race, ratio, row


def sky(mean: float, pixels: int) -> tuple[Counts, Counts]:
    """Counts, and a model that varies by a tenth from pixel to pixel. Beyond 2^22 pixels they repeat."""
    random = np.random.default_rng(1)
    model = (mean * random.uniform(0.9, 1.1, min(pixels, 1 << 22))).astype(np.float32)
    return np.resize(random.poisson(model).astype(np.float32), pixels), np.resize(model, pixels)


def write_sky(mean: float, side: int) -> tuple[Counts, Counts]:
    on, model = sky(mean, side * side)
    write_image("on.fits", on)
    write_image("model.fits", model)
    return on.reshape(side, side), model.reshape(side, side)


def skymap(*options: str) -> Command:
    return [program("skymap"), "--on", "on.fits", "--model", "model.fits", "-o", "out.fits", *options]


def cash(n_on: Counts, model: Counts, out: Counts) -> None:
    for index in range(n_on.size):
        n, b = np.float64(n_on[index]), np.float64(model[index])
        half_square = b - n + (n * math.log(n / b) if n > 0 else 0.0)
        out[index] = math.copysign(math.sqrt(max(2 * half_square, 0.0)), n - b)


def poisson_z(n_on: Any, model: Any) -> Any:
    from scipy import special

    return -special.ndtri(special.gammainc(n_on, model))


def kernel() -> None:
    import numba

    compiled: Any = numba.njit(cash)
    heading(
        "Both statistics against a model, one core, ns a pixel", "Model", "numba + scipy", "skymap", "lead"
    )
    for mean in [0.1, 30, 1e3]:
        on, model = sky(mean, PIXELS)
        peers = [partial(compiled, on, model, np.empty_like(on)), partial(poisson_z, on.astype(float), model)]
        theirs = sum(map(fastest, peers)) * 1e9 / PIXELS
        ours = next(
            ns for (*_, statistics), ns in kernel_times("model", on, model).items() if statistics == "both"
        )
        row(f"{mean:g}", theirs, ours, ratio(theirs, ours))


def whole_command() -> None:
    heading("Whole command with a model", "Side", "Model", "cat, s", "skymap, s", "skymap / cat", "Peak MiB")
    for side, mean in [(8192, 0.1), (8192, 30), (8192, 1e3), (25905, 30)]:
        write_sky(mean, side)
        copy, ours = race([cat("on.fits", "model.fits"), skymap()], times=7 if side < 10_000 else 3)
        row(side, f"{mean:g}", copy, ours, ratio(ours, copy), peak_mib(skymap()))


def dataset(side: int) -> Any:
    from gammapy.datasets import MapDataset
    from gammapy.irf import PSFMap
    from gammapy.maps import Map, MapAxis, WcsGeom

    geom = WcsGeom.create(npix=side, binsz=0.002, axes=[MapAxis.from_energy_bounds(1, 10, 1, unit="TeV")])
    on, model = (Map.from_geom(geom, data=values[None]) for values in write_sky(0.4, side))
    exposure = Map.from_geom(geom.as_energy_true, data=model.data * 1e9, unit="m2 s")
    rad = MapAxis.from_bounds(0, 0.05, 66, unit="deg", name="rad")
    psf = PSFMap.from_gauss(exposure.geom.axes[0], rad, 0.006 * rad.unit)
    return MapDataset(counts=on, background=model, exposure=exposure, psf=psf)


def discs() -> None:
    """gammapy's limits take a millisecond a pixel, so they are timed on 64² and scaled."""
    from gammapy.estimators import ExcessMapEstimator

    heading("2048² with a 5-pixel disc and a PSF, s", "Maps", "ExcessMapEstimator", "skymap", "lead")
    small, large = dataset(64), dataset(2048)
    large.write("dataset.fits", overwrite=True)
    with warnings.catch_warnings(action="ignore"):
        fluxes = fastest(partial(ExcessMapEstimator("0.01 deg").run, large))
        limits = [
            fastest(partial(ExcessMapEstimator("0.01 deg", selection_optional=more).run, small), times=2)
            for more in [["ul", "sensitivity"], []]
        ]
    peers = {"z_pl,flux,flux_err": fluxes}
    peers["z_pl,flux,flux_err,flux_ul,sensitivity"] = fluxes + (limits[0] - limits[1]) * (2048 / 64) ** 2
    for maps, peer in peers.items():
        options = ["--dataset", "dataset.fits", "--radius", "0.01", "--maps", maps, "-o", "out.fits"]
        [ours] = race([[program("skymap"), *options]])
        row(maps, peer, ours, ratio(peer, ours))


def numpy_skies(model: Counts) -> float:
    """Skies a second. It finds each sky's best disc by the normal limit, and takes the exact Z only there."""
    sums, random = trials.flat_discs(np), np.random.default_rng(1)
    background = sums(model.astype(float)).ravel()
    mean, per_sigma = background.astype(np.float32), (background**-0.5).astype(np.float32)

    def one_sky() -> None:
        n_on = sums(random.poisson(model).astype(np.int32)).ravel()
        best = ((n_on.astype(np.float32) - mean) * per_sigma).argmax()
        poisson_z(n_on[best], background[best])

    return 1 / fastest(one_sky, times=20)


def null_skies() -> None:
    heading("Poisson null skies of 512² a second, one thread", "Model", "numpy", "skymap", "lead")
    for mean in [0.1, 30, 1e3]:
        theirs = numpy_skies(write_sky(mean, 512)[1])
        ours = trials.skies_a_second(skymap("--radius", "5px", "--backend", "cpu", "--threads", "1"))
        row(f"{mean:g}", theirs, ours, ratio(ours, theirs))


def run() -> None:
    kernel()
    discs()
    null_skies()
    whole_command()
