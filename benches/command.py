"""The whole command, against copying its inputs and against gammapy."""

import sys

from astropy.io import fits
from astropy.wcs import WCS
from measure import ALPHA, MEANS, cat, heading, peak_mib, poisson_pair, race, ratio, row, skymap

GAMMAPY_SCRIPT = f"""
from gammapy.maps import Map
from gammapy.stats import WStatCountsStatistic
on, off = Map.read("on.fits"), Map.read("off.fits")
z_pl = WStatCountsStatistic(on.data, off.data, {ALPHA}).sqrt_ts
Map.from_geom(on.geom, data=z_pl.astype("f4")).write("out.fits")
"""


def write_images(mean: float, side: int) -> None:
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.cdelt = ["RA---TAN", "DEC--TAN"], [-0.001, 0.001]
    for name, counts in zip(["on.fits", "off.fits"], poisson_pair(mean, side * side), strict=True):
        fits.writeto(name, counts.reshape(side, side), wcs.to_header(), overwrite=True)


def run() -> None:
    heading("Whole command, float32", "Side", "Mean n_off", "cat, s", "skymap, s", "skymap / cat", "Peak MiB")
    # The last has ten times the pixels.
    for side, mean in [*((8192, mean) for mean in MEANS), (25905, 1e3)]:
        write_images(mean, side)
        command = skymap("--backend", "cpu")
        copying, ours = race([cat("on.fits", "off.fits"), command], times=7 if side == 8192 else 3)
        row(side, f"{mean:g}", copying, ours, ratio(ours, copying), peak_mib(command))

    heading("Whole command, 250 x 250, Z_PL", "Mean n_off", "gammapy, s", "skymap, ms", "lead")
    for mean in MEANS:
        write_images(mean, 250)
        gammapy, ours = race(
            [[sys.executable, "-W", "ignore", "-c", GAMMAPY_SCRIPT], skymap("--maps", "z_pl")], 3
        )
        row(f"{mean:g}", gammapy, ours * 1e3, ratio(gammapy, ours))
