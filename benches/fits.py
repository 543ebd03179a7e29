"""PSF fits: how often empty skies reach 3 and 4 sigma, and the timings beside gammapy and numba."""

import math
import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from files import write_image
from measure import Command, Counts, fastest, heading, peak_mib, program, race, ratio, row


def skymap(*options: str) -> Command:
    return [program("skymap"), "-o", "out.fits", *options]


def chance_rates() -> None:
    from scipy import special
    from skymap import significance

    kinds = ["Model", "Ring", "Off pixels", "Off pixels, Li & Ma in a disc"]
    heading("Rates of 3 and 4 sigma over their nominal ones, sigma of 2 pixels", "Counts a pixel", *kinds)
    random, side = np.random.default_rng(1), 4000
    for level in [0.003, 0.03, 0.3, 30]:
        mean = np.full((side, side), level, np.float32)
        on, off = random.poisson(mean), random.poisson(5 * mean)
        jobs: list[dict[str, Any]] = [
            {"model": mean, "psf": "2px"},
            {"acceptance_on": 1, "ring": "7px,12px", "psf": "2px"},
            {"off": off, "alpha": 0.2, "psf": "2px"},
            {"off": off, "alpha": 0.2, "radius": "3.2px"},
        ]
        maps = (significance(on, plot=False, **job).z_pl for job in jobs)
        row(
            f"{level:g}",
            *(", ".join(f"{np.mean(z > n) / special.ndtr(-n):.2f}" for n in [3, 4]) for z in maps),
        )


def fermi() -> None:
    import astropy.units as u
    from astropy.io import fits
    from gammapy.datasets import MapDataset
    from gammapy.estimators import TSMapEstimator

    path = Path(os.environ["SKYMAP_MAPS"]) / "fermi_gc/fermi-3fhl-gc.fits.gz"
    dataset, estimator = (
        MapDataset.read(path),
        partial(TSMapEstimator, kernel_width="1 deg", sum_over_energy_groups=False),
    )
    small = dataset.cutout(dataset.counts.geom.center_skydir, 2 * u.deg)
    fits.writeto("kernel.fits", estimator().estimate_kernel(dataset).data, overwrite=True)
    command = partial(skymap, "--dataset", str(path), "--psf", "kernel.fits", "--maps")
    plain, *longer = race(
        [command(maps) for maps in ["z_pl,flux", "z_pl,flux,flux_ul", "z_pl,flux,sensitivity"]]
    )
    heading("The Fermi cube with a 21 x 21 kernel, s", "Work", "TSMapEstimator", "skymap", "lead")
    with warnings.catch_warnings(action="ignore"):
        whole = fastest(partial(estimator(selection_optional=[]).run, dataset), times=1)
        row("Whole command", whole, plain, ratio(whole, plain))
        least, *extras = (
            fastest(partial(estimator(selection_optional=more).run, small), times=1)
            for more in [[], ["ul"], ["sensitivity"]]
        )
    scale = dataset.mask_image.data.sum() / small.mask_image.data.sum()
    for name, theirs, ours in zip(["Limits alone", "Sensitivity alone"], extras, longer, strict=True):
        row(name, (theirs - least) * scale, ours - plain, ratio((theirs - least) * scale, ours - plain))


def loop(on: Counts, model: Counts, kernel: Counts, out: Counts) -> None:
    half = len(kernel) // 2
    counts, weights = np.empty(kernel.size), np.empty(kernel.size)
    for y in range(half, len(on) - half):
        for x in range(half, len(on) - half):
            events, total, largest = 0, 0.0, 0.0
            for j in range(len(kernel)):
                for i in range(len(kernel)):
                    weight = kernel[j, i] / model[y + j - half, x + i - half]
                    total, largest = total + kernel[j, i], max(largest, weight)
                    if on[y + j - half, x + i - half] > 0:
                        counts[events], weights[events] = on[y + j - half, x + i - half], weight
                        events += 1
            flux = 0.0 if events else -1 / largest
            for _ in range(20 if events else 0):
                slope = curvature = 0.0
                for event in range(events):
                    term = weights[event] / (1 + flux * weights[event])
                    slope, curvature = slope + counts[event] * term, curvature + counts[event] * term * term
                before = flux
                flux = max(flux + (slope - total) * slope / (curvature * total), -0.999999 / largest)
                if abs((flux - before) * (slope - total)) < 1e-6:
                    break
            rise = -flux * total
            for event in range(events):
                rise += counts[event] * math.log1p(flux * weights[event])
            out[y, x] = math.copysign(math.sqrt(2 * max(rise, 0.0)), flux)


def one_core() -> None:
    import numba
    from astropy.io import fits

    compiled: Any = numba.njit(loop)
    heading(
        "One core, 21 x 21 kernel, ns a pixel", "Counts a pixel", "numba", "skymap, whole command", "lead"
    )
    kernel = np.exp(-0.5 * np.hypot(*np.mgrid[-10:11, -10:11]) ** 2 / 4**2).astype(np.float32)
    fits.writeto("kernel.fits", kernel / kernel.sum(), overwrite=True)
    random, side, part = np.random.default_rng(1), 2048, 320
    for level in [0.03, 3]:
        model = (level * random.uniform(0.9, 1.1, (side, side))).astype(np.float32)
        on = random.poisson(model).astype(np.float32)
        write_image("on.fits", on.ravel())
        write_image("model.fits", model.ravel())
        corner = [values[:part, :part].copy() for values in [on, model, on]]
        theirs = fastest(partial(compiled, *corner[:2], kernel / kernel.sum(), corner[2])) / (part - 20) ** 2
        [ours] = race(
            [
                skymap(
                    "--on",
                    "on.fits",
                    "--model",
                    "model.fits",
                    "--psf",
                    "kernel.fits",
                    "--threads",
                    "1",
                    "--backend",
                    "cpu",
                )
            ],
            times=3,
        )
        row(f"{level:g}", theirs * 1e9, ours / side**2 * 1e9, ratio(theirs, ours / side**2))


def survey() -> None:
    import healpy

    heading("10 planes, 1% filled, a kernel of 17 pixels in radius", "NSIDE", "s", "ns a pixel", "Peak MiB")
    random = np.random.default_rng(1)
    for nside in [512, 1024]:
        pixels, names = 12 * nside**2, [f"CHANNEL{plane}" for plane in range(1, 11)]
        write = partial(healpy.write_map, column_names=names, coord="C", overwrite=True, dtype=np.float32)
        write("on.fits", list(random.poisson(0.01, (10, pixels)).astype(np.float32)))
        write("model.fits", [np.full(pixels, 0.01, np.float32)] * 10)
        sigma = 0.35 * 1024 / nside
        command = skymap(
            "--on",
            "on.fits",
            "--model",
            "model.fits",
            "--psf",
            f"{sigma}",
            "--psf-radius",
            f"{1024 / nside}",
            "--backend",
            "cpu",
        )
        [seconds] = race([command], times=1)
        row(nside, seconds, seconds / pixels * 1e9, peak_mib(command))


def run() -> None:
    chance_rates()
    fermi()
    one_core()
    survey()
