"""Hot spots, the picture, and errors and limits, against gammapy."""

import sys
import warnings

import numpy as np
from astropy.io import fits
from astropy.table import Table
from discs import write_images
from gammapy.stats import WStatCountsStatistic
from measure import ALPHA, cat, fastest, heading, peak_mib, poisson_pair, race, ratio, row, skymap

GAMMAPY_SCRIPT = f"""
import astropy.units as u
import matplotlib.pyplot as plt
from gammapy.datasets import MapDatasetOnOff
from gammapy.estimators import ExcessMapEstimator
from gammapy.estimators.utils import find_peaks
from gammapy.maps import Map, MapAxis
axes = [MapAxis.from_energy_bounds(1 * u.TeV, 10 * u.TeV, 1)]
on, off = (Map.read(name).to_cube(axes) for name in ["on.fits", "off.fits"])
ones = Map.from_geom(on.geom, data=1.0)
dataset = MapDatasetOnOff(
    counts=on, counts_off=off, acceptance=ones, acceptance_off=ones / {ALPHA}, mask_safe=ones > 0
)
z = ExcessMapEstimator("0.1 deg", correlate_off=True).run(dataset)["sqrt_ts"]
z.write("out.fits")
find_peaks(z, 5, "0.2 deg").write("theirs.ecsv", overwrite=True)
z.plot(add_cbar=True)
plt.savefig("theirs.png")
"""


def whole_job() -> None:
    write_images((250, 250), 0.02)
    with fits.open("on.fits", mode="update") as hdus:
        hdus[0].data[100:103, 60:63] += 10
    ours = skymap("--radius", "0.1", "--sources", "ours.ecsv", "--plot", "ours.png", "--overwrite")
    theirs, seconds = race([[sys.executable, "-W", "ignore", "-c", GAMMAPY_SCRIPT], ours], 3)
    assert len(Table.read("ours.ecsv")) == 1
    np.testing.assert_allclose(
        Table.read("ours.ecsv")["z_pl"], Table.read("theirs.ecsv")["value"][0], rtol=1e-4
    )
    row(
        "250²: map, hot spots and picture",
        f"{theirs:.2f} s",
        f"{seconds * 1e3:.0f} ms",
        ratio(theirs, seconds),
    )


def intervals(mean: float) -> None:
    side, sample = 2048, 200
    on, off = poisson_pair(mean, side * side)
    for name, counts in [("on.fits", on), ("off.fits", off)]:
        fits.writeto(name, counts.reshape(side, side), overwrite=True)
    peer = WStatCountsStatistic(on[:sample].astype(float), off[:sample].astype(float), np.full(sample, ALPHA))
    theirs = (
        fastest(lambda: (peer.compute_errn(), peer.compute_errp(), peer.compute_upper_limit(2)), 2) / sample
    )
    (seconds,) = race([skymap("--maps", "err_lo,err_hi,upper_limit", "--threads", "1")], 3)
    limits = fits.getdata("out.fits", "UPPER_LIMIT").ravel()[:sample]
    np.testing.assert_allclose(limits, peer.compute_upper_limit(2), rtol=1e-4, atol=1e-4)
    ours = seconds / on.size
    work = f"Errors and limit of a pixel at a mean n_off of {mean:g}, one thread"
    row(work, f"{theirs * 1e3:.2f} ms", f"{ours * 1e9:.0f} ns", ratio(theirs, ours))


def large_maps() -> None:
    side = 8192
    for name, counts in zip(["on.fits", "off.fits"], poisson_pair(1e3, side * side), strict=True):
        counts[:: side * side // 97] += 200 * (name == "on.fits")
        fits.writeto(name, counts.reshape(side, side), overwrite=True)
    cases = {
        "A hundred sources": skymap(),
        "`--sources --plot`": skymap("--sources", "ours.ecsv", "--plot", "ours.png", "--overwrite"),
        "`--alpha-systematic`": skymap("--alpha-systematic", "0.01"),
        "Every pixel above the threshold": skymap("--sources", "ours.fits", "--overwrite", alpha=0.1),
    }
    heading("8192² at a mean n_off of 1000", "Case", "skymap, s", "skymap / cat", "Peak MiB")
    copying, *seconds = race([cat("on.fits", "off.fits"), *cases.values()], 3)
    for (name, command), own in zip(cases.items(), seconds, strict=True):
        row(name, own, ratio(own, copying), peak_mib(command))


def run() -> None:
    warnings.simplefilter("ignore")
    heading("Whole command against gammapy", "Work", "gammapy", "skymap", "lead")
    whole_job()
    for mean in [2, 30, 1e3]:
        intervals(mean)
    large_maps()
